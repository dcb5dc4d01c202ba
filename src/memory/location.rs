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
    let device = device_or_host(location).map_err(|error| Error::invalid_value(error.reason))?;
    device.ok_or(Error::unsupported("HIP keeps pools and virtual memory on a device, never on the host"))
}

pub fn to_hip(device: &Device) -> hipMemLocation {
    hipMemLocation { r#type: hipMemLocationTypeDevice, id: device.hip }
}

pub fn converted(_: &Call, location: In<CUmemLocation>) -> Result<ByPointer<hipMemLocation>> {
    Ok(ByPointer(to_hip(device(location.read()?)?)))
}

/// `converted`, where the header does not mark the location `const`.
pub fn converted_mut(call: &Call, location: Out<CUmemLocation>) -> Result<ByPointer<hipMemLocation>> {
    converted(call, location.input())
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
        _ if types & CU_MEM_HANDLE_TYPE_FABRIC != 0 => Err(Error::unsupported("fabric handles need NVIDIA's NVLink")),
        _ => Err(Error::invalid_value("Linux shares memory only through file descriptors")),
    }
}
