//! Linear memory: allocating, describing, sharing, copying and filling it.
//!
//! HIP owns the memory and moves the bytes. `table` knows every range, so that only valid ones reach HIP.

pub mod attributes;
pub mod batch;
pub mod copy;
pub mod device;
pub mod fill;
pub mod hints;
pub mod host;
pub mod ipc;
pub mod location;
pub mod mapping;
pub mod physical;
pub mod pool;
pub mod rectangle;
pub mod reservation;
mod staging;

use crate::allocation::{range, table};
use crate::device::Device;
use crate::prelude::*;

pub use device::release;
pub use fill::Fill;
pub use rectangle::Rectangle;

/// Whether an address is one of the GPU's or of the host's.
pub fn memory_type(address: u64) -> CUmemorytype {
    if table::find(address).is_some_and(|found| !found.is_page_locked()) {
        CU_MEMORYTYPE_DEVICE
    } else {
        CU_MEMORYTYPE_HOST
    }
}

/// The device attributes that describe memory.
pub fn device_attribute(attribute: CUdevice_attribute, device: &Device) -> Option<u32> {
    let hip_has = |feature| u32::from(safe::device_attribute(feature, device.hip).is_ok_and(|value| value != 0));
    Some(match attribute {
        // Where pages cannot migrate, HIP makes managed memory from page-locked memory, which both sides always reach.
        CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY
        | CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS
        | CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED => 1,
        CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM => {
            hip_has(hipDeviceAttributeCanUseHostPointerForRegisteredMem)
        }
        CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED => hip_has(hipDeviceAttributeMemoryPoolsSupported),
        CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES => {
            hip_has(hipDeviceAttributeMemoryPoolsSupported) * CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
        }
        CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
        | CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED => {
            hip_has(hipDeviceAttributeVirtualMemoryManagementSupported) * u32::from(reservation::is_supported())
        }
        _ => return None,
    })
}
