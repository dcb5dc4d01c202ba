//! The addresses that a program may use: its variables in LDS and on the stack, and its objects in global memory.

use std::ops::Range;

use crate::simd::{LANES, Row};
use crate::{Device, Object, Space};

/// The global objects that are kept at hand.
const REMEMBERED: usize = 16;

#[derive(Default)]
pub struct Objects {
    /// The bytes that were asked for, which the hardware rounds up.
    lds_bytes: u64,
    shared: Vec<Range<u64>>,
    /// For each warp, the variables with the lanes that have them. The newest is last.
    stacks: Vec<Vec<(Range<u64>, u32)>>,
    global: [Range<u64>; REMEMBERED],
    /// How many of those were ever looked up, and the [`Device::frees`] at which they were right.
    lookups: usize,
    frees: u64,
}

impl Objects {
    pub fn start(&mut self, threads: usize, lds_bytes: u32) {
        self.lds_bytes = lds_bytes.into();
        self.shared.clear();
        self.stacks.resize(threads.next_multiple_of(2 * LANES) / LANES, Vec::new());
        self.stacks.iter_mut().for_each(Vec::clear);
    }

    #[inline(always)]
    pub fn add_shared(&mut self, start: u64, size: u64) {
        let range = start..start.saturating_add(size).min(self.lds_bytes);
        if !self.shared.contains(&range) {
            self.shared.push(range);
        }
    }

    /// A variable takes the place of any that it overlaps. One of no bytes only ends the one that starts there.
    #[inline(always)]
    pub fn place_on_stack(&mut self, warp: usize, mut left: u32, starts: &Row, sizes: &Row) {
        while left != 0 {
            let first = left.trailing_zeros() as usize % LANES;
            let lanes =
                left & starts.lanes_where(|it| it == starts[first]) & sizes.lanes_where(|it| it == sizes[first]);
            let (start, size) = (u64::from(starts[first]), u64::from(sizes[first]));
            self.stacks[warp].retain_mut(|(old, owners)| {
                if old.start < start + size.max(1) && start < old.end {
                    *owners &= !lanes;
                }
                *owners != 0
            });
            self.stacks[warp].extend((size != 0).then_some((start..start + size, lanes)));
            left &= !lanes;
        }
    }

    /// Code that names no variable may use all.
    #[inline(always)]
    pub fn in_lds(&self, address: u64) -> Range<u64> {
        let found = self.shared.iter().find(|range| range.contains(&address)).cloned();
        found.unwrap_or(0..if self.shared.is_empty() { self.lds_bytes } else { 0 })
    }

    /// It comes with the lanes that have the same.
    #[inline(always)]
    pub fn on_stack(&self, thread: usize, address: u64) -> (Range<u64>, u32) {
        let holds =
            |(range, owners): &&(Range<u64>, u32)| range.contains(&address) && owners >> (thread % LANES) & 1 != 0;
        self.stacks[thread / LANES].iter().rfind(holds).cloned().unwrap_or_default()
    }

    #[inline(always)]
    pub fn in_allocation(&mut self, device: &dyn Device, allocation: &Range<u64>, address: u64) -> Range<u64> {
        let frees = device.frees();
        if std::mem::replace(&mut self.frees, frees) != frees {
            self.global = Default::default();
        }
        let known = self.global.iter().find(|range| range.contains(&address)).cloned();
        known.unwrap_or_else(|| self.look_up(device, allocation, address))
    }

    #[cold]
    fn look_up(&mut self, device: &dyn Device, allocation: &Range<u64>, address: u64) -> Range<u64> {
        let range = device.object(address).map_or(allocation.clone(), |it| if it.is_freed { 0..0 } else { it.range });
        self.global[self.lookups % REMEMBERED] = range.clone();
        self.lookups += 1;
        range
    }

    /// For a report.
    pub fn nearest(&self, device: &dyn Device, space: Space, thread: usize, address: u64) -> Option<Object> {
        let own = self.stacks[thread / LANES].iter().filter(|(_, owners)| owners >> (thread % LANES) & 1 != 0);
        let ranges: Vec<_> = match space {
            Space::Global => return device.object(address),
            Space::Lds => self.shared.iter().collect(),
            Space::Scratch => own.map(|(range, _)| range).collect(),
        };
        // These addresses wrap at 32 bits.
        let address = i64::from(address as i32);
        let distance = |range: &&Range<u64>| (range.start as i64 - address).max(address + 1 - range.end as i64);
        ranges.into_iter().min_by_key(distance).map(|range| Object { range: range.clone(), is_freed: false })
    }
}
