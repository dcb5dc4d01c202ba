//! For the checker, a mark for each byte of device memory: 0xff if it was written, and otherwise 0.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::heap::{self, Block};
use super::{Region, page_size};
use crate::abi::Result;
use crate::config;

pub struct Marks {
    block: Block,
    /// Set once another process may write the memory.
    is_abandoned: AtomicBool,
}

impl Marks {
    /// For the whole pages of this many bytes, if kernels are checked.
    pub fn new(len: u64) -> Result<Option<Arc<Self>>> {
        let new = || heap::HOST.allocate(len).map(|block| Arc::new(Self { block, is_abandoned: false.into() }));
        config::get().emulator.is_checked.then(new).transpose()
    }

    pub fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
    }
}

impl Region {
    /// The marks, and the offset in them of those of a range, which must lie within the region.
    fn marks_of(&self, address: u64, len: u64) -> Option<(&Block, u64)> {
        let (marks, offset) = self.marks.as_ref().filter(|(marks, _)| !marks.is_abandoned.load(Relaxed))?;
        assert!(self.start <= address && address + len <= self.end());
        Some((&marks.block, offset + (address - self.start)))
    }

    /// The first of the `len` marks of a range.
    pub fn marks_at(&self, address: u64, len: u64) -> Option<NonNull<u8>> {
        self.marks_of(address, len).and_then(|(block, offset)| NonNull::new((block.host() + offset) as *mut u8))
    }

    /// Tells the checker of a write that no kernel of this process makes, or that what was written no longer counts.
    pub fn mark(&self, address: u64, len: u64, is_written: bool) {
        let Some((block, start)) = self.marks_of(address, len) else { return };
        let (end, mark) = (start + len, if is_written { 0xff } else { 0 });
        // SAFETY: there is a mark for each byte of the region's pages.
        let fill =
            |from: u64, to: u64| unsafe { ((block.host() + from) as *mut u8).write_bytes(mark, (to - from) as usize) };
        let pages = start.next_multiple_of(page_size())..end - end % page_size();
        if is_written || pages.is_empty() {
            return fill(start, end);
        }
        fill(start, pages.start);
        fill(pages.end, end);
        block.discard_part(pages.start, pages.end - pages.start);
    }
}

/// Moves the marks with the bytes of a copy. If they leave the memory that has marks, it returns where eight aligned
/// bytes were not written. Fewer may be a structure's padding.
pub fn copy(target: Option<&Region>, to: u64, source: Option<&Region>, from: u64, len: u64) -> Option<u64> {
    let marks = |region: Option<&Region>, address| region?.marks_at(address, len);
    match (marks(target, to), marks(source, from)) {
        (_, None) => target?.mark(to, len, true),
        // SAFETY: both have `len` marks.
        (Some(to), Some(from)) => unsafe { from.copy_to(to, len as usize) },
        (None, Some(marks)) => {
            let words = marks.as_ptr().wrapping_sub(from as usize % 8).cast::<u64>();
            // SAFETY: marks come in whole pages, and are aligned as their bytes are.
            let is_blank = |&word: &u64| unsafe { words.add(word as usize).read() } == 0;
            return (0..(from % 8 + len).div_ceil(8)).find(is_blank).map(|word| from.max(from - from % 8 + 8 * word));
        }
    }
    None
}
