//! Advice and prefetches for managed memory.
//!
//! HIP acts on them, but can report them only where the kernel supports shared virtual memory. So they are kept here.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;

use super::table::{self, Allocation};
use super::{batch, location, range};
use crate::prelude::*;
use crate::stream::{self, Resolved};

/// Hints apply to whole pages.
const PAGE: u64 = 4096;

type Location = (CUmemLocationType, i32);

#[derive(Clone, Copy, Default, PartialEq)]
struct Hints {
    read_mostly: bool,
    preferred: Option<Location>,
    last_prefetch: Option<Location>,
    /// Bit 0 is the host, and bit `n + 1` is device `n`.
    accessed_by: u128,
}

/// Each entry holds from its address up to the next.
static STEPS: Mutex<BTreeMap<u64, Hints>> = Mutex::new(BTreeMap::new());

fn in_force(steps: &BTreeMap<u64, Hints>, address: u64) -> Hints {
    steps.range(..=address).next_back().map(|(_, hints)| *hints).unwrap_or_default()
}

fn change(bytes: Range<u64>, change: impl Fn(&mut Hints)) {
    let mut steps = STEPS.lock();
    for edge in [bytes.start, bytes.end] {
        let hints = in_force(&steps, edge);
        steps.insert(edge, hints);
    }
    steps.range_mut(bytes.clone()).for_each(|(_, hints)| change(hints));
    let mut previous = in_force(&steps, bytes.start - 1);
    let repeats = |_: &u64, hints: &mut Hints| std::mem::replace(&mut previous, *hints) == *hints;
    steps.extract_if(bytes.start..=bytes.end, repeats).for_each(drop);
}

pub fn forget(allocation: &Allocation) {
    if allocation.is_managed() {
        change(allocation.start..allocation.end(), |hints| *hints = Hints::default());
    }
}

/// The part of a managed allocation that shares pages with the bytes.
fn pages(start: u64, size: usize) -> Result<Range<u64>> {
    let (allocation, bytes) = (table::get(start)?, range::span(start, size)?);
    require(allocation.is_managed(), "the memory is not managed")?;
    require(size > 0 && bytes.end <= allocation.end(), "the range is empty or runs past its allocation")?;
    Ok((start / PAGE * PAGE).max(allocation.start)..bytes.end.next_multiple_of(PAGE).min(allocation.end()))
}

pub fn check_attachment(_: &Call, stream: &Resolved, start: CUdeviceptr, size: usize, flags: u32) -> Result {
    let allocation = table::get(start)?;
    let is_whole = start == allocation.start && (size == 0 || size == allocation.size);
    require(allocation.is_managed() && is_whole, "the range must be a whole managed allocation")?;
    let is_legacy = matches!(stream, Resolved::Legacy(_));
    require(flags != CU_MEM_ATTACH_SINGLE || !is_legacy, "memory cannot be attached to the legacy stream alone")
}

/// A location, in the form of either version of a function.
pub trait Whereabouts: Copy {
    fn location(self) -> CUmemLocation;

    fn key(self) -> Location {
        match self.location() {
            CUmemLocation { r#type: kind @ (CU_MEM_LOCATION_TYPE_DEVICE | CU_MEM_LOCATION_TYPE_HOST_NUMA), id } => {
                (kind, id)
            }
            _ => (CU_MEM_LOCATION_TYPE_HOST, CU_DEVICE_CPU),
        }
    }
}

impl Whereabouts for CUdevice {
    fn location(self) -> CUmemLocation {
        location::of_ordinal(self)
    }
}

impl Whereabouts for CUmemLocation {
    fn location(self) -> CUmemLocation {
        self
    }
}

fn ordinal((kind, id): Location) -> CUdevice {
    if kind == CU_MEM_LOCATION_TYPE_DEVICE { id } else { CU_DEVICE_CPU }
}

fn hip_device(place: impl Whereabouts) -> Result<i32> {
    Ok(location::device_or_host(place.location())?.map_or(hipCpuDeviceId, |device| device.hip))
}

/// Some advice is about no location, and then any id will do.
fn advised_device(advice: CUmem_advise, place: impl Whereabouts) -> Result<i32> {
    match advice {
        CU_MEM_ADVISE_SET_READ_MOSTLY | CU_MEM_ADVISE_UNSET_READ_MOSTLY | CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => {
            let kinds = CU_MEM_LOCATION_TYPE_DEVICE..=CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT;
            require(kinds.contains(&place.location().r#type), "CUDA has no such location").map(|()| hipCpuDeviceId)
        }
        _ => hip_device(place),
    }
}

pub fn advise(_: &Call, start: CUdeviceptr, size: usize, advice: CUmem_advise, place: impl Whereabouts) -> Result {
    let (hip_advice, device) = (crate::generated::CUmem_advise_MAP.to_backend(advice)?, advised_device(advice, place)?);
    let bytes = pages(start, size)?;
    safe::advise(start as _, size, hip_advice, device)?;
    let bit = 1u128.unbounded_shl(ordinal(place.key()).wrapping_add(1) as u32);
    change(bytes, |hints| match advice {
        CU_MEM_ADVISE_SET_READ_MOSTLY => hints.read_mostly = true,
        CU_MEM_ADVISE_UNSET_READ_MOSTLY => hints.read_mostly = false,
        CU_MEM_ADVISE_SET_PREFERRED_LOCATION => hints.preferred = Some(place.key()),
        CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => hints.preferred = None,
        CU_MEM_ADVISE_SET_ACCESSED_BY => hints.accessed_by |= bit,
        _ => hints.accessed_by &= !bit,
    });
    Ok(())
}

fn check_prefetch(start: CUdeviceptr, size: usize, flags: u32, stream: &Resolved) -> Result {
    require(flags == 0, "the flags must be 0")?;
    pages(start, size)?;
    crate::capture::refuse(stream, "a prefetch or a discard cannot be captured")
}

/// Where pages can move, HIP waits in the call for the stream and then for the move. That would never end behind work
/// which the caller is yet to release. So pages move only for an idle stream, and through a stream of our own.
fn move_pages(call: &Call, start: CUdeviceptr, size: usize, place: impl Whereabouts, stream: &Resolved) -> Result {
    let device = hip_device(place)?;
    if stream.is_idle(call)? {
        stream::private(stream.context())?.live().prefetch(start, size, device)?;
    }
    change(pages(start, size)?, |hints| hints.last_prefetch = Some(place.key()));
    Ok(())
}

pub fn prefetch(
    call: &Call,
    start: CUdeviceptr,
    size: usize,
    place: impl Whereabouts,
    flags: u32,
    stream: CUstream,
) -> Result {
    hip_device(place)?;
    let stream = stream::resolve(call, stream)?;
    check_prefetch(start, size, flags, &stream)?;
    move_pages(call, start, size, place, &stream)
}

/// The checked ranges of a batch.
fn batch_ranges(
    starts: List<CUdeviceptr>,
    sizes: List<usize>,
    flags: u64,
    stream: &Resolved,
) -> Result<Vec<(u64, usize)>> {
    require(flags == 0 && starts.length() > 0, "the flags must be 0 and the batch must not be empty")?;
    let (starts, sizes) = (starts.get()?, sizes.get()?);
    let checked = |(&start, &size)| check_prefetch(start, size, 0, stream).map(|()| (start, size));
    starts.iter().zip(sizes).map(checked).collect()
}

/// What is discarded becomes undefined, so it may as well stay as it is.
pub fn discard_batch(
    call: &Call,
    starts: List<CUdeviceptr>,
    sizes: List<usize>,
    flags: u64,
    stream: CUstream,
) -> Result {
    batch_ranges(starts, sizes, flags, &batch::stream_of(call, stream)?).map(drop)
}

pub fn prefetch_batch(
    call: &Call,
    starts: List<CUdeviceptr>,
    sizes: List<usize>,
    places: List<CUmemLocation>,
    place_starts: List<usize>,
    flags: u64,
    stream: CUstream,
) -> Result {
    let stream = batch::stream_of(call, stream)?;
    let ranges = batch_ranges(starts, sizes, flags, &stream)?;
    let places = batch::spread(places, place_starts, ranges.len())?;
    require(places.iter().all(|&place| hip_device(place).is_ok()), "CUDA has no such location")?;
    ranges.into_iter().zip(places).try_for_each(|((start, size), place)| move_pages(call, start, size, place, &stream))
}

/// What all pages of the range have in common.
fn common(start: u64, size: usize) -> Result<Hints> {
    let (bytes, steps) = (pages(start, size)?, STEPS.lock());
    Ok(steps.range(bytes.clone()).fold(in_force(&steps, bytes.start), |all, (_, next)| Hints {
        read_mostly: all.read_mostly && next.read_mostly,
        preferred: all.preferred.filter(|_| all.preferred == next.preferred),
        last_prefetch: all.last_prefetch.filter(|_| all.last_prefetch == next.last_prefetch),
        accessed_by: all.accessed_by & next.accessed_by,
    }))
}

pub fn attribute(_: &Call, out: Room<u8>, attribute: CUmem_range_attribute, start: CUdeviceptr, size: usize) -> Result {
    let (hints, data_size) = (common(start, size)?, out.length());
    let nowhere = (CU_MEM_LOCATION_TYPE_INVALID, CU_DEVICE_INVALID);
    let value = match attribute {
        CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY => {
            require(data_size > 0 && data_size.is_multiple_of(4), "the size must be a multiple of 4")?;
            let devices = (0..127).chain([CU_DEVICE_CPU]).filter(|device| hints.accessed_by >> (device + 1) & 1 != 0);
            return out.fill(devices.chain(std::iter::repeat(CU_DEVICE_INVALID)).flat_map(i32::to_ne_bytes));
        }
        CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY => hints.read_mostly.into(),
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION => hints.preferred.map_or(CU_DEVICE_INVALID, ordinal),
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE => hints.preferred.unwrap_or(nowhere).0 as i32,
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID => hints.preferred.unwrap_or(nowhere).1,
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION => hints.last_prefetch.map_or(CU_DEVICE_INVALID, ordinal),
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE => hints.last_prefetch.unwrap_or(nowhere).0 as i32,
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID => hints.last_prefetch.unwrap_or(nowhere).1,
        _ => return Err(Error::invalid_value("CUDA has no such attribute of a range")),
    };
    require(data_size == 4, "the size must be 4")?;
    out.fill(i32::to_ne_bytes(value))
}

pub fn attributes(
    call: &Call,
    outs: Result<impl Iterator<Item = Room<u8>>>,
    which: List<CUmem_range_attribute>,
    start: CUdeviceptr,
    size: usize,
) -> Result {
    require(which.length() > 0, "no attribute is asked for")?;
    outs?.zip(which.get()?).try_for_each(|(out, &which)| attribute(call, out, which, start, size))
}
