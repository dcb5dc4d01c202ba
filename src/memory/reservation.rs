//! Reserved ranges of virtual addresses.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use parking_lot::{Mutex, MutexGuard};

use super::range::Pointer;
use super::table::{self, Allocation};
use crate::prelude::*;
use crate::readiness;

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
/// The ranges that the program has freed and HIP still has, by their starts, with the oldest first.
static HELD: Mutex<VecDeque<(u64, Reservation)>> = Mutex::new(VecDeque::new());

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
    readiness::hip_version() >= Version::new(6, 2)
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
) -> Result<impl Argument<Backend = *mut *mut c_void>> {
    out.check()?;
    let hip_size = padded_size(call, size, alignment)?;
    Ok(Output::new(std::ptr::null_mut(), move |_, hip_start: *mut c_void| {
        let (hip_start, alignment) = (hip_start.address(), alignment.max(PAGE) as u64);
        let start = hip_start.next_multiple_of(alignment);
        RESERVATIONS.lock().insert(start, Reservation { end: start + size as u64, hip_start, hip_size });
        out.write(start)
    }))
}

/// Frees a range for the program, and in HIP only once many others have been freed.
///
/// HIP's own threads drop its record of an old range some time after the last command that used it. When that goes, it
/// takes the record of any new range at its address along, and HIP crashes at the next use of that.
pub fn free(call: &Call, start: CUdeviceptr, size: usize) -> Result {
    let _turn = one_at_a_time(call)?;
    let found = RESERVATIONS.lock().get(&start).copied().filter(|found| found.end - start == size as u64);
    let reservation = found.ok_or(Error::invalid_value("the range is not one that cuMemAddressReserve gave"))?;
    require(!table::any_starts_in(start..reservation.end), "part of the range is still mapped")?;
    RESERVATIONS.lock().remove(&start);

    let mut held = HELD.lock();
    while held.len() >= MOST_HELD_RANGES || held.iter().map(|(_, old)| old.hip_size).sum::<usize>() > MOST_HELD_BYTES {
        let Some((_, oldest)) = held.pop_front() else { break };
        // SAFETY: the range is HIP's, and nothing is mapped in it.
        if let Err(error) = unsafe { hipMemAddressFree(oldest.hip_start as _, oldest.hip_size) } {
            log::debug!("an address range could not be freed: {error}");
        }
    }
    held.push_back((start, reservation));
    Ok(())
}

/// Gives a freed range back to a program that asks for it by its address, and says whether it did.
pub fn reused(
    call: &Call,
    out: Out<CUdeviceptr>,
    size: usize,
    alignment: usize,
    hint: CUdeviceptr,
    flags: u64,
) -> Result<bool> {
    let _turn = one_at_a_time(call)?;
    let mut held = HELD.lock();
    let found = held.iter().position(|&(start, range)| start == hint && range.end - start == size as u64);
    let Some(index) = found.filter(|_| flags == 0 && hint.is_multiple_of(alignment.max(PAGE) as u64)) else {
        return Ok(false);
    };
    padded_size(call, size, alignment)?;
    out.write(hint)?;
    RESERVATIONS.lock().extend(held.remove(index));
    Ok(true)
}
