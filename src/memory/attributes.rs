//! Questions about a pointer, answered from our table. HIP lacks some answers and gives others the wrong width.

use super::range::Access;
use super::table::{self, Allocation, Origin};
use super::{physical, pool};
use crate::prelude::*;
use crate::unions::PointerAttribute;

/// What stands for an attribute that the memory does not have.
fn absent(attribute: CUpointer_attribute) -> u64 {
    if attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL { CU_DEVICE_INVALID as u64 } else { 0 }
}

fn access_flags(call: &Call, allocation: &Allocation) -> u32 {
    let device = call.thread.current().map_or(allocation.device, |context| context.device);
    match allocation.origin {
        Origin::Mapped { grants, .. } if grants.allow_device(device, Access::Write) => {
            CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE
        }
        Origin::Mapped { grants, .. } if !grants.allow_device(device, Access::Read) => {
            CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE
        }
        Origin::Mapped { .. } => CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ,
        Origin::Registered { flags, .. } if flags & CU_MEMHOSTREGISTER_READ_ONLY != 0 => {
            CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ
        }
        _ => CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE,
    }
}

/// The attribute's value, unless this kind of memory has none.
fn value(call: &Call, allocation: &Allocation, attribute: CUpointer_attribute, pointer: u64) -> Result<Option<u64>> {
    let (offset, origin) = (pointer - allocation.start, allocation.origin);
    let range = super::reservation::around(allocation).unwrap_or(allocation.start..allocation.end());
    Ok(Some(match attribute {
        CU_POINTER_ATTRIBUTE_CONTEXT => allocation.context.0,
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE if allocation.is_page_locked() => CU_MEMORYTYPE_HOST.into(),
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE => CU_MEMORYTYPE_DEVICE.into(),
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER => match origin {
            Origin::Registered { on_device, .. } => on_device + offset,
            _ => pointer,
        },
        CU_POINTER_ATTRIBUTE_HOST_POINTER => match origin {
            Origin::Alias { on_host } => on_host + offset,
            _ if allocation.is_visible_to_host() => pointer,
            _ => return Ok(None),
        },
        CU_POINTER_ATTRIBUTE_SYNC_MEMOPS => allocation.is_synchronous.into(),
        CU_POINTER_ATTRIBUTE_BUFFER_ID | CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => allocation.id,
        CU_POINTER_ATTRIBUTE_IS_MANAGED => allocation.is_managed().into(),
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => allocation.device.ordinal as u64,
        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE => (origin == Origin::Device).into(),
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => range.start,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE => range.end - range.start,
        CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR => allocation.start,
        CU_POINTER_ATTRIBUTE_MAPPING_SIZE => allocation.size as u64,
        CU_POINTER_ATTRIBUTE_MAPPED => 1,
        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => access_flags(call, allocation).into(),
        CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES => match origin {
            Origin::Mapped { physical, .. } => physical::get(physical)?.properties.requestedHandleTypes.into(),
            Origin::Pool { pool } => pool::find(pool, allocation.device)?.map_or(0, |pool| pool.handle_types.into()),
            _ => 0,
        },
        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => match origin {
            Origin::Pool { pool } => pool::find(pool, allocation.device)?.map_or(0, |pool| pool.handle.0),
            _ => 0,
        },
        _ => absent(attribute),
    }))
}

pub fn one(call: &Call, attribute: PointerAttribute, pointer: CUdeviceptr) -> Result {
    let value = value(call, &table::get(pointer)?, attribute.id(), pointer)?;
    attribute.answer(value.ok_or(Error::invalid_value("this kind of memory does not have the attribute"))?)
}

/// Unlike `one`, it succeeds for any pointer.
pub fn several(
    call: &Call,
    attributes: Result<impl ExactSizeIterator<Item = PointerAttribute>>,
    pointer: CUdeviceptr,
) -> Result {
    let mut attributes = attributes?;
    require(attributes.len() > 0, "no attribute is asked for")?;
    let allocation = table::find(pointer);
    attributes.try_for_each(|attribute| {
        let id = attribute.id();
        let known = match &allocation {
            Some(allocation) => value(call, allocation, id, pointer)?,
            None => (id == CU_POINTER_ATTRIBUTE_HOST_POINTER).then_some(pointer),
        };
        attribute.answer(known.unwrap_or(absent(id)))
    })
}

pub fn set(_: &Call, value: In<u32>, attribute: CUpointer_attribute, pointer: CUdeviceptr) -> Result {
    require(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, "only SYNC_MEMOPS can be set")?;
    let is_synchronous = value.read()? != 0;
    table::update(table::get(pointer)?.start, |allocation| allocation.is_synchronous = is_synchronous);
    Ok(())
}

pub fn address_range(_: &Call, start: Out<CUdeviceptr>, size: Out<usize>, pointer: CUdeviceptr) -> Result {
    let allocation = table::get(pointer).map_err(|error| Error::new(CUDA_ERROR_NOT_FOUND, error.reason))?;
    start.write_if_given(allocation.start);
    size.write_if_given(allocation.size);
    Ok(())
}
