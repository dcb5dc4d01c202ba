//! Reserved ranges of virtual addresses.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use parking_lot::{Mutex, MutexGuard};

use super::range::Pointer;
use super::table::{self, Address, Allocation};
use crate::prelude::*;
use crate::{activity, driver};

/// What sizes and addresses must be multiples of, and all that HIP 6 aligns a reservation to.
pub const PAGE: usize = 4096;

const MOST_HELD_RANGES: usize = 256;
const MOST_HELD_BYTES: usize = 1 << 40;

#[derive(Clone, Copy)]
struct Reservation {
    end: u64,
    /// HIP's range is larger when an aligned one had to be cut from it.
    hip_start: u64,
    hip_size: usize,
}

static RESERVATIONS: Mutex<BTreeMap<u64, Reservation>> = Mutex::new(BTreeMap::new());

/// Held by every call that maps, unmaps or frees, since HIP checks nothing and crashes if a range has gone meanwhile.
pub fn one_at_a_time(_: &Call) -> Result<MutexGuard<'static, ()>> {
    static CHANGING: Mutex<()> = Mutex::new(());
    Ok(CHANGING.lock())
}

pub fn check_supported(_: &Call) -> Result {
    let refusal =
        Error::unsupported("virtual memory needs ROCm 6.2; HIP 6.1 maps a whole reservation when asked for part");
    if is_supported() { Ok(()) } else { Err(refusal) }
}

pub fn is_supported() -> bool {
    driver::hip_version() >= Version::new(6, 2)
}

pub fn holding(address: u64) -> Option<Range<u64>> {
    let all = RESERVATIONS.lock();
    all.range(..=address).next_back().map(|(&start, found)| start..found.end).filter(|range| range.contains(&address))
}

/// The reservation that a mapping lies in.
pub fn around(allocation: &Allocation) -> Option<Range<u64>> {
    allocation.is_mapping().then(|| holding(allocation.start))?
}

/// A size that leaves room to align the start.
pub fn padded_size(_: &Call, size: usize, alignment: usize) -> Result<usize> {
    require(size > 0 && size.is_multiple_of(PAGE), "the size must be a multiple of the granularity")?;
    require(alignment == 0 || alignment.is_power_of_two(), "the alignment must be 0 or a power of two")?;
    let padded = size.checked_add(alignment.saturating_sub(PAGE));
    padded.ok_or(Error::new(CUDA_ERROR_OUT_OF_MEMORY, "the range does not fit in the address space"))
}

pub fn check_hint(_: &Call, address: CUdeviceptr) -> Result {
    require(address.is_multiple_of(PAGE as u64), "the address must be a multiple of the granularity")
}

pub fn reserved(
    call: &Call,
    out: Out<CUdeviceptr>,
    size: usize,
    alignment: usize,
) -> Result<impl Argument<Hip = *mut *mut c_void>> {
    out.check()?;
    let hip_size = padded_size(call, size, alignment)?;
    Ok(Output::new(std::ptr::null_mut(), move |_, hip_start: *mut c_void| {
        let (hip_start, alignment) = (hip_start.address(), alignment.max(PAGE) as u64);
        let start = hip_start.next_multiple_of(alignment);
        RESERVATIONS.lock().insert(start, Reservation { end: start + size as u64, hip_start, hip_size });
        out.write(start)
    }))
}

fn exactly(start: u64, size: usize) -> Result<Reservation> {
    let found = RESERVATIONS.lock().get(&start).copied().filter(|found| found.end - start == size as u64);
    found.ok_or(Error::invalid_value("the range is not one that cuMemAddressReserve gave"))
}

pub fn freed(_: &Call, start: CUdeviceptr, size: usize) -> Result<impl Argument<Hip = *mut c_void>> {
    let reservation = exactly(start, size)?;
    require(!table::any_starts_in(start..reservation.end), "part of the range is still mapped")?;
    Ok(Address::new(reservation.hip_start, move || {
        RESERVATIONS.lock().remove(&start);
        Ok(())
    }))
}

/// Frees a range for the program but not yet in HIP, if other threads use the driver, and says whether it did.
///
/// Their calls may keep HIP's record of an old mapping alive. When that goes, it takes any new one at its address along.
pub fn held_back(call: &Call, start: CUdeviceptr, size: usize) -> Result<bool> {
    static HELD: Mutex<VecDeque<Reservation>> = Mutex::new(VecDeque::new());
    if activity::is_alone() {
        return Ok(false);
    }
    let (_turn, reservation) = (one_at_a_time(call)?, exactly(start, size)?);
    freed(call, start, size)?.finish(call)?;
    let mut held = HELD.lock();
    held.push_back(reservation);
    while held.len() > MOST_HELD_RANGES || held.iter().map(|range| range.hip_size).sum::<usize>() > MOST_HELD_BYTES {
        let Some(oldest) = held.pop_front() else { break };
        // SAFETY: the range is HIP's, and nothing is mapped in it.
        unsafe { hipMemAddressFree(oldest.hip_start as _, oldest.hip_size)? };
    }
    Ok(true)
}

pub fn hip_size(_: &Call, start: CUdeviceptr, size: usize) -> Result<usize> {
    Ok(exactly(start, size)?.hip_size)
}
