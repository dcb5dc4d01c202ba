//! The caches that other compute units' writes do not reach. Code that relies on them being fresh gets old values.

use std::ops::Range;
use std::sync::atomic::{Ordering, fence};

use super::bus::{Bus, Window};
use crate::instruction::{Step, step};
use crate::syntax::Statement;

const LINE_BYTES: u64 = 64;
const SCALAR_LINES: usize = 64;
/// The most arguments of a kernel that are tried as pointers.
const PREFETCHED_ARGUMENTS: usize = 16;

/// The part of a line that lies within its region.
#[derive(Clone, Copy)]
struct Line {
    start: u64,
    len: usize,
    bytes: [u8; LINE_BYTES as usize],
}

impl Line {
    const EMPTY: Self = Self { start: 0, len: 0, bytes: [0; LINE_BYTES as usize] };

    #[inline(always)]
    fn from(&self, address: u64) -> Option<&[u8]> {
        self.bytes[..self.len].get(address.wrapping_sub(self.start) as usize..).filter(|rest| !rest.is_empty())
    }
}

/// It may hold any memory for a whole dispatch, since only `s_dcache_inv` empties it.
#[derive(Clone)]
pub struct ScalarCache([Line; SCALAR_LINES]);

impl Default for ScalarCache {
    fn default() -> Self {
        Self([Line::EMPTY; SCALAR_LINES])
    }
}

impl Bus<'_> {
    /// The cached bytes from `address` to the end of its line. `None` if it is not mapped.
    #[inline(always)]
    pub(super) fn scalar_line(&mut self, address: u64) -> Option<&[u8]> {
        // Allocations start on a page, so the page's number takes part.
        let index = (address / LINE_BYTES + (address >> 12) * 5) as usize % SCALAR_LINES;
        if self.scalar_cache.0[index].from(address).is_none() {
            self.fill_scalar_line(address, index)?;
        }
        self.scalar_cache.0[index].from(address)
    }

    #[cold]
    fn fill_scalar_line(&mut self, address: u64, index: usize) -> Option<()> {
        let (window, line) = (self.window(address)?, &mut self.scalar_cache.0[index]);
        line.start = window.start.max(address & !(LINE_BYTES - 1));
        line.len = window.read(line.start, &mut line.bytes[..(LINE_BYTES - line.start % LINE_BYTES) as usize]);
        Some(())
    }

    /// Caches the lines that a kernel's arguments point to, as an earlier wave might have. So a scalar load of what
    /// changes during the dispatch is stale even if it is the first.
    pub fn prefetch_arguments(&mut self, address: u64, len: usize) {
        let mut arguments = [[0; 8]; PREFETCHED_ARGUMENTS];
        self.read(address, &mut arguments.as_flattened_mut()[..len.min(8 * PREFETCHED_ARGUMENTS)]);
        for pointer in arguments.map(u64::from_le_bytes).into_iter().filter(|pointer| pointer >> 32 != 0) {
            self.scalar_line(pointer);
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    address: u64,
    size: u32,
    words: [u32; 4],
}

/// The last few values that a workgroup loaded in a plain way, with all lanes at one address: flags and counters.
#[derive(Default)]
pub struct VectorCache {
    entries: [Entry; 8],
    /// How many were ever added.
    added: usize,
}

impl VectorCache {
    #[inline(always)]
    pub(super) fn load(&mut self, window: &Window, address: u64, size: u32) -> [u32; 4] {
        if let Some(entry) = self.entries.iter().find(|entry| (entry.address, entry.size) == (address, size)) {
            return entry.words;
        }
        let mut bytes = [[0; 4]; 4];
        window.read(address, &mut bytes.as_flattened_mut()[..size as usize]);
        let words = bytes.map(u32::from_le_bytes);
        self.entries[self.added % self.entries.len()] = Entry { address, size, words };
        self.added += 1;
        words
    }

    /// Forgets the lines that overlap a range, which the workgroup writes or reads afresh.
    #[inline(always)]
    pub(super) fn evict(&mut self, range: Range<u64>) {
        if self.added != 0 {
            let lines = (range.start & !(LINE_BYTES - 1)).saturating_sub(15)..range.end.next_multiple_of(LINE_BYTES);
            self.entries.iter_mut().filter(|entry| lines.contains(&entry.address)).for_each(|entry| entry.size = 0);
        }
    }
}

pub fn decode_cache_control(statement: &Statement) -> Option<Step> {
    // Compilers put the vector ones in every fence, and other workgroups run on other host threads.
    Some(match statement.name {
        "s_dcache_inv" | "s_dcache_inv_vol" => step(|_, bus| {
            bus.scalar_cache = ScalarCache::default();
            Ok(())
        }),
        "buffer_gl0_inv" | "buffer_inv" | "buffer_wbinvl1" | "buffer_wbinvl1_vol" | "global_inv" => step(|_, bus| {
            fence(Ordering::SeqCst);
            bus.vector_cache = VectorCache::default();
            Ok(())
        }),
        "buffer_gl1_inv" | "buffer_invl2" | "buffer_wbl2" | "global_wb" => step(|_, _| {
            fence(Ordering::SeqCst);
            Ok(())
        }),
        _ => return None,
    })
}
