//! Questions about a pointer, answered from our table. HIP lacks some answers and gives others the wrong width.

use super::range::Access;
use super::table::{self, Allocation, Origin};
use super::{physical, pool};
use crate::prelude::*;

enum Value {
    Narrow(u32),
    Wide(u64),
}

impl Value {
    unsafe fn write(self, data: *mut c_void) -> Result {
        // SAFETY: the caller vouches that there is room for the attribute's type.
        unsafe {
            match self {
                Self::Narrow(value) => Out::new(data.cast()).write(value),
                Self::Wide(value) => Out::new(data.cast()).write(value),
            }
        }
    }

    /// What stands for an attribute that the memory does not have.
    fn absent(attribute: CUpointer_attribute) -> Result<Self> {
        Ok(match attribute {
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => Self::Narrow(CU_DEVICE_INVALID as u32),
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE
            | CU_POINTER_ATTRIBUTE_SYNC_MEMOPS
            | CU_POINTER_ATTRIBUTE_IS_MANAGED
            | CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE
            | CU_POINTER_ATTRIBUTE_MAPPED
            | CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE
            | CU_POINTER_ATTRIBUTE_ACCESS_FLAGS
            | CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE => Self::Narrow(0),
            CU_POINTER_ATTRIBUTE_P2P_TOKENS => {
                return Err(Error::unsupported("peer-to-peer tokens are for NVIDIA's kernel driver"));
            }
            CU_POINTER_ATTRIBUTE_CONTEXT..=CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => Self::Wide(0),
            _ => return Err(Error::invalid_value("CUDA has no such attribute of a pointer")),
        })
    }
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
fn value(call: &Call, allocation: &Allocation, attribute: CUpointer_attribute, pointer: u64) -> Result<Option<Value>> {
    use Value::{Narrow, Wide};
    let (offset, origin) = (pointer - allocation.start, allocation.origin);
    let range = super::reservation::around(allocation).unwrap_or(allocation.start..allocation.end());
    Ok(Some(match attribute {
        CU_POINTER_ATTRIBUTE_CONTEXT => Wide(allocation.context.0),
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE if allocation.is_page_locked() => Narrow(CU_MEMORYTYPE_HOST),
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE => Narrow(CU_MEMORYTYPE_DEVICE),
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER => match origin {
            Origin::Registered { on_device, .. } => Wide(on_device + offset),
            _ => Wide(pointer),
        },
        CU_POINTER_ATTRIBUTE_HOST_POINTER => match origin {
            Origin::Alias { on_host } => Wide(on_host + offset),
            _ if allocation.is_visible_to_host() => Wide(pointer),
            _ => return Ok(None),
        },
        CU_POINTER_ATTRIBUTE_SYNC_MEMOPS => Narrow(allocation.is_synchronous.into()),
        CU_POINTER_ATTRIBUTE_BUFFER_ID | CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => Wide(allocation.id),
        CU_POINTER_ATTRIBUTE_IS_MANAGED => Narrow(allocation.is_managed().into()),
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => Narrow(allocation.device.ordinal as u32),
        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE => Narrow((origin == Origin::Device).into()),
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => Wide(range.start),
        CU_POINTER_ATTRIBUTE_RANGE_SIZE => Wide(range.end - range.start),
        CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR => Wide(allocation.start),
        CU_POINTER_ATTRIBUTE_MAPPING_SIZE => Wide(allocation.size as u64),
        CU_POINTER_ATTRIBUTE_MAPPED => Narrow(1),
        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => Narrow(access_flags(call, allocation)),
        CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES => Wide(match origin {
            Origin::Mapped { physical, .. } => physical::get(physical)?.properties.requestedHandleTypes.into(),
            Origin::Pool { pool } => pool::find(pool, allocation.device)?.map_or(0, |pool| pool.handle_types.into()),
            _ => 0,
        }),
        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => Wide(match origin {
            Origin::Pool { pool } => pool::find(pool, allocation.device)?.map_or(0, |pool| pool.handle.0),
            _ => 0,
        }),
        _ => Value::absent(attribute)?,
    }))
}

/// # Safety
/// `data` must be null or have room for the attribute's type.
pub unsafe fn one(call: &Call, data: *mut c_void, attribute: CUpointer_attribute, pointer: CUdeviceptr) -> Result {
    let value = value(call, &table::get(pointer)?, attribute, pointer)?;
    // SAFETY: the caller vouches for the room.
    unsafe { value.ok_or(Error::invalid_value("this kind of memory does not have the attribute"))?.write(data) }
}

/// Unlike `one`, it succeeds for any pointer.
///
/// # Safety
/// Both arrays must be null or have `count` entries, and each of `data` must be as `one` requires.
pub unsafe fn several(
    call: &Call,
    count: u32,
    attributes: Out<CUpointer_attribute>,
    data: Out<*mut c_void>,
    pointer: CUdeviceptr,
) -> Result {
    require(count > 0, "no attribute is asked for")?;
    // SAFETY: the caller vouches for the count.
    let (attributes, data) = unsafe { (attributes.input().slice(count as _)?, data.input().slice(count as _)?) };
    let allocation = table::find(pointer);
    for (&attribute, &data) in attributes.iter().zip(data) {
        let known = match &allocation {
            Some(allocation) => value(call, allocation, attribute, pointer)?,
            None => (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER).then_some(Value::Wide(pointer)),
        };
        // SAFETY: the caller vouches for the room.
        unsafe { known.map_or_else(|| Value::absent(attribute), Ok)?.write(data)? };
    }
    Ok(())
}

/// # Safety
/// `value` must be null or lead to an `unsigned int`.
pub unsafe fn set(_: &Call, value: *const c_void, attribute: CUpointer_attribute, pointer: CUdeviceptr) -> Result {
    require(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, "only SYNC_MEMOPS can be set")?;
    // SAFETY: the caller vouches for the value.
    let is_synchronous = unsafe { In::new(value.cast::<u32>()) }.read()? != 0;
    table::update(table::get(pointer)?.start, |allocation| allocation.is_synchronous = is_synchronous);
    Ok(())
}

pub fn address_range(_: &Call, start: Out<CUdeviceptr>, size: Out<usize>, pointer: CUdeviceptr) -> Result {
    let allocation = table::get(pointer).map_err(|error| Error::new(CUDA_ERROR_NOT_FOUND, error.reason))?;
    start.write_if_given(allocation.start);
    size.write_if_given(allocation.size);
    Ok(())
}
