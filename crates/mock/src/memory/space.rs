//! The address space that all GPUs share: which region holds an address.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;

use super::region::{Backing, Region};
use super::{freed, objects, svm};

struct Space {
    /// By start. These never overlap.
    regions: BTreeMap<u64, Arc<Region>>,
    /// Locked ranges may overlap each other, and pinned memory. There are few.
    locked: Vec<Arc<Region>>,
    /// By start. A range stays after it is freed, until its addresses are used again.
    managed: BTreeMap<u64, Arc<Region>>,
}

static SPACE: RwLock<Space> =
    RwLock::new(Space { regions: BTreeMap::new(), locked: Vec::new(), managed: BTreeMap::new() });

pub fn insert(region: Region) {
    let mut space = SPACE.write();
    if matches!(region.backing, Backing::Locked { .. }) {
        return space.locked.push(Arc::new(region));
    }
    while let Some((&start, _)) =
        space.managed.range(..region.end()).next_back().filter(|(_, old)| old.end() > region.start)
    {
        space.managed.remove(&start);
    }
    let map = if matches!(region.backing, Backing::Managed(_)) { &mut space.managed } else { &mut space.regions };
    map.insert(region.start, Arc::new(region));
}

/// Removes the region that starts at `start`, if `accept` agrees. A running kernel may hold it a little longer.
pub fn remove(start: u64, accept: impl FnOnce(&Backing) -> bool) -> Option<Arc<Region>> {
    let mut space = SPACE.write();
    accept(&space.regions.get(&start)?.backing).then(|| space.regions.remove(&start))?
}

/// HIP 6 frees managed memory without a word, and HIP 7 leads here.
pub fn forget_managed(start: u64) {
    SPACE.write().managed.remove(&start);
}

/// Removes one lock that starts at `start`. The call does not say which, so the others keep the longest.
pub fn unlock(start: u64) -> Option<Arc<Region>> {
    let mut space = SPACE.write();
    let locks = space.locked.iter().enumerate().filter(|(_, region)| region.start == start);
    let (index, _) = locks.min_by_key(|(_, region)| region.len)?;
    Some(space.locked.swap_remove(index))
}

pub fn find(address: u64) -> Option<Arc<Region>> {
    let space = SPACE.read();
    let holds = |region: &&Arc<Region>| (region.begin()..region.end()).contains(&address);
    let owned = space.regions.range(..=address).next_back().map(|(_, region)| region).filter(holds);
    let locked = || space.locked.iter().filter(holds).max_by_key(|region| (region.is_writable(), region.end()));
    let managed = || space.managed.range(..=address).next_back().map(|(_, region)| region).filter(holds);
    owned.or_else(locked).or_else(|| managed().filter(|region| svm::is_mapped(region))).cloned()
}

/// The exact range that was locked, nearest to an address.
pub fn nearest_lock(address: u64) -> Option<Range<u64>> {
    let space = SPACE.read();
    space
        .locked
        .iter()
        .map(|lock| lock.start..lock.start + lock.len)
        .min_by_key(|range| objects::distance(range, address))
}

/// The regions that overlap a range, locks aside, in order.
pub fn overlapping(start: u64, end: u64) -> Vec<Arc<Region>> {
    let space = SPACE.read();
    let before_end = space.regions.range(..end).map(|(_, region)| region);
    let mut found: Vec<_> = before_end.rev().take_while(|region| region.end() > start).cloned().collect();
    found.reverse();
    found
}

/// Says where a faulting address lies in relation to the nearest allocation.
pub fn describe_surroundings(address: u64) -> String {
    if let Some((start, len)) = freed::find(address) {
        return format!("the address is at offset {} of {len} bytes at {start:#x}, which were freed", address - start);
    }
    let space = SPACE.read();
    let distance = |region: &&Arc<Region>| address.abs_diff(address.clamp(region.start, region.start + region.len));
    let candidates = space
        .regions
        .values()
        .chain(&space.locked)
        .chain(space.managed.values().filter(|region| svm::is_mapped(region)));
    let Some(region) =
        candidates.filter(|region| !matches!(region.backing, Backing::Runtime { .. })).min_by_key(distance)
    else {
        return "there is no allocation".into();
    };
    let place = describe_place(address.wrapping_sub(region.start) as i64, region.len);
    format!(
        "nearest allocation: {} bytes of {} at {:#x}; the address is {place}",
        region.len,
        region.kind(),
        region.start
    )
}

/// Says where an offset lies in relation to `len` bytes.
pub fn describe_place(offset: i64, len: u64) -> String {
    match u64::try_from(offset) {
        Err(_) => format!("{} bytes before its start", offset.unsigned_abs()),
        Ok(offset) if offset >= len => format!("{} bytes past its end", offset - len),
        Ok(offset) => format!("at offset {offset}"),
    }
}
