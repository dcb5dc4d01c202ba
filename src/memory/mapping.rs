//! Physical memory mapped into reserved addresses, and who may access it.

use super::range;
use super::reservation::{self, PAGE};
use super::table::{self, Allocation, Origin};
use super::{location, physical};
use crate::allocation::Grants;
use crate::prelude::*;

/// HIP reports success whether or not it could map, so everything is checked here.
pub fn mapped(
    _: &Call,
    start: CUdeviceptr,
    size: usize,
    offset: usize,
    handle: CUmemGenericAllocationHandle,
) -> Result<impl Argument<Backend = *mut c_void>> {
    let (memory, bytes) = (physical::get(handle)?, range::span(start, size)?);
    let is_aligned = start.is_multiple_of(PAGE as u64) && size.is_multiple_of(PAGE);
    require(size > 0 && is_aligned, "the address and the size must be multiples of the granularity")?;
    if offset != 0 || size != memory.size {
        return Err(Error::new(CUDA_ERROR_NOT_SUPPORTED, "a mapping must cover all of its physical memory"));
    }
    let is_reserved = reservation::holding(start).is_some_and(|reserved| bytes.end <= reserved.end);
    require(is_reserved, "the range does not lie within one reservation")?;
    let origin = Origin::Mapped { physical: handle, grants: Grants::default() };
    let claim = Allocation::new(CUcontext::NULL, memory.device, start, size, origin).claim();
    let claim = claim.map_err(|_| Error::invalid_value("part of the range is mapped already"))?;
    Ok(claim.argument(move |_| {
        memory.count(|uses| {
            uses.mappings += 1;
            Ok(())
        })
    }))
}

/// The mappings that make up the range exactly.
fn covering(start: u64, size: usize) -> Result<Vec<Allocation>> {
    require(size > 0, "the size must not be 0")?;
    let whole = |piece: std::ops::Range<u64>| {
        let found = table::find(piece.start).filter(|found| found.is_mapping() && (found.start..found.end()) == piece);
        found.ok_or(Error::invalid_value("the range does not consist of whole mappings"))
    };
    range::pieces(range::span(start, size)?).map(whole).collect()
}

pub fn unmapped(_: &Call, start: CUdeviceptr) -> Result<impl Argument<Backend = *mut c_void>> {
    let change =
        table::withdraw(start, Allocation::is_mapping).ok_or(Error::invalid_value("nothing is mapped there"))?;
    Ok(change.argument(|allocation| match allocation.origin {
        Origin::Mapped { physical, .. } => physical::get(physical)?.count(|uses| {
            uses.mappings -= 1;
            Ok(())
        }),
        _ => Ok(()),
    }))
}

/// Checks the range, and unmaps it if it holds several mappings, which HIP 6 takes only one at a time.
pub fn unmap_several(call: &Call, start: CUdeviceptr, size: usize) -> Result<bool> {
    let _held = reservation::one_at_a_time(call)?;
    let mappings = covering(start, size)?;
    if mappings.len() == 1 {
        return Ok(false);
    }
    for mapping in mappings {
        let mut address = unmapped(call, mapping.start)?;
        // SAFETY: the range is exactly one mapping.
        unsafe { hipMemUnmap(address.pass(), mapping.size)? };
        address.finish(call)?;
    }
    Ok(true)
}

pub fn check_whole(_: &Call, start: CUdeviceptr, size: usize) -> Result {
    covering(start, size).map(drop)
}

/// # Safety
/// `list` must be null or lead to `count` values.
pub unsafe fn note_access(
    call: &Call,
    start: CUdeviceptr,
    size: usize,
    list: In<CUmemAccessDesc>,
    count: usize,
) -> Result {
    // SAFETY: the caller vouches for the count.
    let list = unsafe { location::access_list(call, list, count)? };
    for mapping in covering(start, size)? {
        table::update(mapping.start, |mapping| {
            if let Origin::Mapped { grants, .. } = &mut mapping.origin {
                list.0.iter().for_each(|access| grants.set(access));
            }
        });
    }
    Ok(())
}

/// The start of the mapping that holds `pointer`.
pub fn start(_: &Call, pointer: CUdeviceptr) -> Result<*mut c_void> {
    let allocation = table::get(pointer)?;
    require(allocation.is_mapping(), "the pointer is not in a range that cuMemMap has mapped")?;
    Ok(allocation.start as _)
}

pub fn access_flags(_: &Call, out: Out<u64>) -> Result<impl Argument<Backend = *mut u64>> {
    let convert = |flags: u64| crate::generated::CUmemAccess_flags_MAP.to_cuda(flags as u32);
    out.check().map(|()| Output::new(0, move |_, flags| out.write(convert(flags)?.into())))
}
