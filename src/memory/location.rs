//! The places where memory can live, in CUDA's terms and HIP's.

use crate::device::{self, Device};
use crate::prelude::*;

pub const ON_HOST: CUmemLocation = CUmemLocation { r#type: CU_MEM_LOCATION_TYPE_HOST, id: CU_DEVICE_CPU };

/// The location that the older functions name by an ordinal.
pub fn of_ordinal(ordinal: CUdevice) -> CUmemLocation {
    if ordinal == CU_DEVICE_CPU { ON_HOST } else { CUmemLocation { r#type: CU_MEM_LOCATION_TYPE_DEVICE, id: ordinal } }
}

/// The device of a location, or nothing for the host.
pub fn device_or_host(location: CUmemLocation) -> Result<Option<&'static Device>> {
    match location.r#type {
        CU_MEM_LOCATION_TYPE_DEVICE => device::get(location.id).map(Some),
        CU_MEM_LOCATION_TYPE_HOST | CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT => Ok(None),
        CU_MEM_LOCATION_TYPE_HOST_NUMA if location.id >= 0 => Ok(None),
        _ => Err(Error::invalid_value("CUDA has no such location")),
    }
}

/// For pools and virtual memory.
pub fn device(location: CUmemLocation) -> Result<&'static Device> {
    device_or_host(location)?
        .ok_or(Error::unsupported("HIP keeps pools and virtual memory on a device, never on the host"))
}

/// For the calls that take a bad device for a bad value.
pub fn as_value<T>(found: Result<T>) -> Result<T> {
    found.map_err(
        |error| if error.code == CUDA_ERROR_INVALID_DEVICE { Error::invalid_value(error.reason) } else { error },
    )
}

pub fn to_hip(device: &Device) -> hipMemLocation {
    hipMemLocation { r#type: hipMemLocationTypeDevice, id: device.hip }
}

pub fn converted(_: &Call, location: Out<CUmemLocation>) -> Result<ByPointer<hipMemLocation>> {
    Ok(ByPointer(to_hip(as_value(device(location.read()?))?)))
}

/// Grants of access, as HIP takes them.
pub struct AccessList(pub Vec<hipMemAccessDesc>);

impl Argument for AccessList {
    type Backend = *const hipMemAccessDesc;

    fn pass(&mut self) -> Self::Backend {
        self.0.as_ptr()
    }
}

pub fn access_list(_: &Call, list: List<CUmemAccessDesc>) -> Result<AccessList> {
    let convert = |access: &CUmemAccessDesc| {
        let flags = crate::generated::CUmemAccess_flags_MAP.to_backend(access.flags)?;
        Ok(hipMemAccessDesc { location: to_hip(device(access.location)?), flags })
    };
    list.get()?.iter().map(convert).collect::<Result<_>>().map(AccessList)
}

/// HIP's form of the handle types that memory can be shared through.
pub fn handle_types(types: CUmemAllocationHandleType) -> Result<hipMemAllocationHandleType> {
    match types {
        CU_MEM_HANDLE_TYPE_NONE => Ok(hipMemHandleTypeNone),
        CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR => Ok(hipMemHandleTypePosixFileDescriptor),
        CU_MEM_HANDLE_TYPE_FABRIC..16 => Err(Error::unsupported("fabric handles need NVIDIA's NVLink")),
        _ => Err(Error::invalid_value("Linux shares memory only through file descriptors")),
    }
}
