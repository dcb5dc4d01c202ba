//! The objects that allocators cut from a region, as kernels tell the checker of them: blocks of pools and of the heap.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use cuhip_emulator::Object;
use parking_lot::RwLock;

use super::{Backing, space};

static FREES: AtomicU64 = AtomicU64::new(0);

/// By start. One that spans several mappings is in each. A freed one stays until another takes its place.
#[derive(Default)]
pub struct Objects(RwLock<BTreeMap<u64, Object>>);

pub fn frees() -> u64 {
    FREES.load(Acquire)
}

/// How far an address lies from the nearest byte of a range.
pub fn distance(range: &Range<u64>, address: u64) -> u64 {
    range.start.saturating_sub(address).max(address.saturating_add(1).saturating_sub(range.end))
}

pub fn nearest(address: u64) -> Option<Object> {
    let region = space::find(address)?;
    if let Backing::Locked { .. } = region.backing {
        return space::nearest_lock(address).map(|range| Object { range, is_freed: false });
    }
    let objects = region.objects.0.read();
    let neighbours = objects.range(..=address).next_back().into_iter().chain(objects.range(address..).next());
    neighbours.map(|(_, object)| object).min_by_key(|object| distance(&object.range, address)).cloned()
}

pub fn allocate(range: Range<u64>, is_written: bool) {
    for region in space::overlapping(range.start, range.end.max(range.start.saturating_add(1))) {
        let mut objects = region.objects.0.write();
        let mut forbids = objects.is_empty();
        while let Some((&start, _)) =
            objects.range(..range.end).next_back().filter(|(_, old)| old.range.end > range.start)
        {
            forbids |= objects.remove(&start).is_some_and(|old| !old.is_freed);
        }
        objects.insert(range.start, Object { range: range.clone(), is_freed: false });
        FREES.fetch_add(forbids.into(), Release);
        let (start, end) = (range.start.max(region.start), range.end.min(region.end()));
        region.mark(start, end - start, is_written);
    }
}

/// Says whether a live object started there.
pub fn free(start: u64) -> bool {
    let Some(Object { range, .. }) = nearest(start).filter(|it| it.range.start == start && !it.is_freed) else {
        return false;
    };
    for region in space::overlapping(start, range.end.max(start + 1)) {
        region.objects.0.write().entry(start).and_modify(|object| object.is_freed = true);
    }
    FREES.fetch_add(1, Release);
    true
}
