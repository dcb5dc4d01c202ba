//! Reserved ranges of virtual addresses.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use parking_lot::{Mutex, MutexGuard};

use super::mapping::HipRange;
use super::table::{self, Allocation};
use crate::prelude::*;
use crate::readiness;

/// What sizes and addresses must be multiples of, and all that HIP 6 aligns a reservation to.
pub const PAGE: usize = 4096;

const MOST_HELD_RANGES: usize = 256;
const MOST_HELD_BYTES: usize = 1 << 40;

struct Reservation {
    end: u64,
    /// HIP's range is larger when an aligned one had to be cut from it.
    hip: HipRange,
}

static RESERVATIONS: Mutex<BTreeMap<u64, Reservation>> = Mutex::new(BTreeMap::new());
/// The ranges that the program has freed and HIP still has, by their starts, with the oldest first.
static HELD: Mutex<VecDeque<(u64, Reservation)>> = Mutex::new(VecDeque::new());

/// Held by every call that maps, unmaps or frees, since HIP checks nothing and crashes if a range has gone meanwhile.
pub fn one_at_a_time() -> MutexGuard<'static, ()> {
    static CHANGING: Mutex<()> = Mutex::new(());
    CHANGING.lock()
}

pub fn is_supported() -> bool {
    readiness::hip_version().has_virtual_memory()
}

pub fn holding(address: u64) -> Option<Range<u64>> {
    let all = RESERVATIONS.lock();
    all.range(..=address).next_back().map(|(&start, found)| start..found.end).filter(|range| range.contains(&address))
}

/// The reservation that a mapping lies in.
pub fn around(allocation: &Allocation) -> Option<Range<u64>> {
    allocation.is_mapping().then(|| holding(allocation.start))?
}

pub fn reserve(
    _: &Call,
    out: Out<CUdeviceptr>,
    size: usize,
    alignment: usize,
    hint: CUdeviceptr,
    flags: u64,
) -> Result {
    if !is_supported() {
        return Err(Error::unsupported(
            "virtual memory needs ROCm 6.2; HIP 6.1 maps a whole reservation when asked for part",
        ));
    }
    require(hint.is_multiple_of(PAGE as u64), "the address must be a multiple of the granularity")?;
    require(size > 0 && size.is_multiple_of(PAGE), "the size must be a multiple of the granularity")?;
    require(alignment == 0 || alignment.is_power_of_two(), "the alignment must be 0 or a power of two")?;
    out.check().and(require(flags == 0, "the flags must be 0"))?;
    let (_turn, alignment) = (one_at_a_time(), alignment.max(PAGE));
    let (start, reservation) = take_back(hint, size, alignment).map_or_else(|| cut(hint, size, alignment), Ok)?;
    RESERVATIONS.lock().insert(start, reservation);
    out.write(start)
}

/// A freed range that the program asks for again by its address.
fn take_back(hint: u64, size: usize, alignment: usize) -> Option<(u64, Reservation)> {
    let mut held = HELD.lock();
    let index = held.iter().position(|(start, range)| *start == hint && range.end - start == size as u64)?;
    hint.is_multiple_of(alignment as u64).then(|| held.remove(index))?
}

/// HIP 6 ignores the alignment, so an aligned range is cut from a larger one.
fn cut(hint: u64, size: usize, alignment: usize) -> Result<(u64, Reservation)> {
    let too_large = Error::new(CUDA_ERROR_OUT_OF_MEMORY, "the range does not fit in the address space");
    let hip = HipRange::reserve(size.checked_add(alignment - PAGE).ok_or(too_large)?, hint)?;
    let start = hip.start().next_multiple_of(alignment as u64);
    Ok((start, Reservation { end: start + size as u64, hip }))
}

/// Frees a range for the program, and in HIP only once many others have been freed.
///
/// HIP's own threads drop its record of an old range some time after the last command that used it. When that goes, it
/// takes the record of any new range at its address along, and HIP crashes at the next use of that.
pub fn free(_: &Call, start: CUdeviceptr, size: usize) -> Result {
    let _turn = one_at_a_time();
    let found = RESERVATIONS.lock().get(&start).map(|found| found.end).filter(|end| end - start == size as u64);
    let end = found.ok_or(Error::invalid_value("the range is not one that cuMemAddressReserve gave"))?;
    require(!table::any_starts_in(start..end), "part of the range is still mapped")?;
    let reservation = RESERVATIONS.lock().remove_entry(&start);

    let mut held = HELD.lock();
    while held.len() >= MOST_HELD_RANGES || held.iter().map(|(_, old)| old.hip.size()).sum::<usize>() > MOST_HELD_BYTES
    {
        held.pop_front();
    }
    held.extend(reservation);
    Ok(())
}
