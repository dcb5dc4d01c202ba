//! Physical memory mapped into reserved addresses, and who may access it.

#![expect(unsafe_code, reason = "it owns HIP's address ranges and physical memory, and maps one into the other")]

use std::ops::Range;

use super::range;
use super::reservation::{self, PAGE};
use super::table::{self, Allocation, Origin};
use super::{location, physical};
use crate::allocation::{Access, Grants};
use crate::hsa;
use crate::prelude::*;

/// Owns physical memory of HIP's.
pub struct HipPhysical(hipMemGenericAllocationHandle_t);

impl HipPhysical {
    /// For the handle that HIP writes.
    pub fn output(
        deliver: impl FnOnce(Self) -> Result,
    ) -> impl Argument<Backend = *mut hipMemGenericAllocationHandle_t> {
        Output::new(hipMemGenericAllocationHandle_t::NULL, move |_, hip| deliver(Self(hip)))
    }

    pub fn raw(&self) -> hipMemGenericAllocationHandle_t {
        self.0
    }
}

impl Drop for HipPhysical {
    fn drop(&mut self) {
        // SAFETY: the handle is live and this is its owner.
        if let Err(error) = unsafe { hipMemRelease(self.0) } {
            log::debug!("physical memory could not be released: {error}");
        }
    }
}

/// Owns addresses that HIP has reserved.
pub struct HipRange(Range<u64>);

impl HipRange {
    pub fn reserve(size: usize, hint: u64) -> Result<Self> {
        let mut start = std::ptr::null_mut();
        // SAFETY: the output is valid to write, and the hint is only a number.
        unsafe { hipMemAddressReserve(&mut start, size, 0, hint as _, 0)? };
        Ok(Self(start as u64..start as u64 + size as u64))
    }

    pub fn start(&self) -> u64 {
        self.0.start
    }

    pub fn size(&self) -> usize {
        (self.0.end - self.0.start) as usize
    }
}

impl Drop for HipRange {
    fn drop(&mut self) {
        let freed = require(!table::any_starts_in(self.0.clone()), "part of it is still mapped").and_then(|()| {
            // SAFETY: the range is HIP's, and nothing is mapped in it.
            unsafe { hipMemAddressFree(self.start() as _, self.size()) }
        });
        if let Err(error) = freed {
            log::debug!("an address range could not be freed: {error}");
        }
    }
}

/// HIP reports success whether or not it could map, so everything is checked here.
pub fn map(
    _: &Call,
    start: CUdeviceptr,
    size: usize,
    offset: usize,
    handle: CUmemGenericAllocationHandle,
    flags: u64,
) -> Result {
    let _turn = reservation::one_at_a_time();
    let (memory, bytes) = (physical::get(handle)?, range::span(start, size)?);
    require(size > 0 && start.is_multiple_of(PAGE as u64), "the size is 0, or the address is misaligned")?;
    if offset != 0 || size != memory.size {
        return Err(Error::new(CUDA_ERROR_NOT_SUPPORTED, "a mapping must cover all of its physical memory"));
    }
    let is_reserved = reservation::holding(start).is_some_and(|reserved| bytes.end <= reserved.end);
    require(is_reserved, "the range does not lie within one reservation")?;
    let origin = Origin::Mapped { physical: handle, grants: Grants::default() };
    let claim = Allocation::new(CUcontext::NULL, memory.device, start, size, origin).claim();
    let claim = claim.map_err(|_| Error::invalid_value("part of the range is mapped already"))?;
    require(flags == 0, "the flags must be 0")?;
    // SAFETY: the memory is live, and the range is reserved and free.
    unsafe { hipMemMap(start as _, size, 0, memory.hip.0, 0)? };
    claim.commit();
    memory.count(|uses| {
        uses.mappings += 1;
        Ok(())
    })
}

/// The mappings that make up the range exactly.
fn covering(start: u64, size: usize) -> Result<Vec<Allocation>> {
    require(size > 0, "the size must not be 0")?;
    let whole = |piece: Range<u64>| {
        let found = table::find(piece.start).filter(|found| found.is_mapping() && (found.start..found.end()) == piece);
        found.ok_or(Error::invalid_value("the range does not consist of whole mappings"))
    };
    range::pieces(range::span(start, size)?).map(whole).collect()
}

/// HIP 6 takes only one mapping at a time.
pub fn unmap(_: &Call, start: CUdeviceptr, size: usize) -> Result {
    let _turn = reservation::one_at_a_time();
    for mapping in covering(start, size)? {
        let change = table::withdraw(mapping.start, Allocation::is_mapping);
        // SAFETY: the range is exactly one mapping.
        unsafe { hipMemUnmap(mapping.start as _, mapping.size)? };
        if let Some(Origin::Mapped { physical, .. }) = change.map(|change| change.commit().origin) {
            physical::get(physical)?.count(|uses| {
                uses.mappings -= 1;
                Ok(())
            })?;
        }
    }
    Ok(())
}

pub fn set_access(call: &Call, start: CUdeviceptr, size: usize, list: List<CUmemAccessDesc>) -> Result {
    require(list.length() > 0, "the list of accesses is empty")?;
    let _turn = reservation::one_at_a_time();
    let devices: Vec<_> = list
        .get()?
        .iter()
        .map(|access| location::as_value(location::device(access.location)))
        .collect::<Result<_>>()?;
    let (list, mappings) = (location::access_list(call, list)?.0, covering(start, size)?);
    // SAFETY: the range is mapped, and the list has that length.
    if let Err(error) = unsafe { hipMemSetAccess(start as _, size, list.as_ptr(), list.len()) } {
        // HIP 7.2 compares the size with other mappings of the reservation, and so refuses to let a pool grow unevenly.
        let is_set_below = error.code == CUDA_ERROR_INVALID_VALUE
            && devices.iter().zip(&list).all(|(device, access)| hsa::set_access(start, size, device.pci, access.flags));
        if !is_set_below {
            return Err(error);
        }
    }
    for mapping in mappings {
        table::update(mapping.start, |mapping| {
            if let Origin::Mapped { grants, .. } = &mut mapping.origin {
                list.iter().for_each(|access| grants.set(access));
            }
        });
    }
    Ok(())
}

/// Other allocations have no grants.
pub fn get_access(_: &Call, out: Out<u64>, place: In<CUmemLocation>, pointer: CUdeviceptr) -> Result {
    let device =
        location::device(place.read()?).map_err(|error| Error::new(CUDA_ERROR_INVALID_DEVICE, error.reason))?;
    let allows = |grants: Grants, access| grants.allow_device(device, access);
    out.write(u64::from(match table::get(pointer)?.origin {
        Origin::Mapped { grants, .. } if allows(grants, Access::Write) => CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        Origin::Mapped { grants, .. } if allows(grants, Access::Read) => CU_MEM_ACCESS_FLAGS_PROT_READ,
        _ => CU_MEM_ACCESS_FLAGS_PROT_NONE,
    }))
}
