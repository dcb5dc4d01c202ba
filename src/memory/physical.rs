//! Physical memory for the virtual memory functions.
//!
//! HIP 6 does not count the reference that retaining a handle gives, so all counting is done here.

use std::os::fd::RawFd;

use parking_lot::Mutex;

use super::location;
use super::mapping::HipPhysical;
use super::range::Pointer;
use super::reservation::PAGE;
use super::table::{self, Origin};
use crate::device::Device;
use crate::prelude::*;
use crate::readiness;

pub struct Physical {
    pub handle: CUmemGenericAllocationHandle,
    pub hip: HipPhysical,
    pub size: usize,
    pub device: &'static Device,
    pub properties: CUmemAllocationProp,
    uses: Mutex<Uses>,
}

#[derive(Default, PartialEq)]
pub struct Uses {
    /// Those that the program has yet to release.
    references: usize,
    pub mappings: usize,
}

static PHYSICAL: Table<CUmemGenericAllocationHandle, Physical> = Table::new(Kind::PhysicalMemory);

impl Physical {
    /// Changes the counts. The handle goes stale once both are 0.
    pub fn count(&self, change: impl FnOnce(&mut Uses) -> Result) -> Result {
        let mut uses = self.uses.lock();
        require(*uses != Uses::default(), "the handle has been released")?;
        change(&mut uses)?;
        if *uses == Uses::default() {
            PHYSICAL.remove(self.handle);
        }
        Ok(())
    }
}

impl Argument for Pinned<Physical> {
    type Backend = hipMemGenericAllocationHandle_t;

    fn pass(&mut self) -> Self::Backend {
        self.hip.raw()
    }
}

pub fn get(handle: CUmemGenericAllocationHandle) -> Result<Pinned<Physical>> {
    PHYSICAL.find(handle).ok_or_else(|| PHYSICAL.invalid(handle, CUDA_ERROR_INVALID_VALUE))
}

pub fn resolve(_: &Call, handle: CUmemGenericAllocationHandle) -> Result<Pinned<Physical>> {
    get(handle)
}

pub fn hip_properties(_: &Call, properties: In<CUmemAllocationProp>) -> Result<ByPointer<hipMemAllocationProp>> {
    let properties = properties.read()?;
    require(properties.r#type == CU_MEM_ALLOCATION_TYPE_PINNED, "the type of the allocation must be PINNED")?;
    require(properties.win32HandleMetaData.is_null(), "handle metadata exists only on Windows")?;
    let mut converted = hipMemAllocationProp {
        r#type: hipMemAllocationTypePinned,
        location: location::to_hip(location::device(properties.location)?),
        ..Default::default()
    };
    converted.anonymous.requestedHandleType = location::handle_types(properties.requestedHandleTypes)?;
    Ok(ByPointer(converted))
}

fn adopted(
    out: Out<CUmemGenericAllocationHandle>,
    size: usize,
    properties: CUmemAllocationProp,
) -> Result<impl Argument<Backend = *mut hipMemGenericAllocationHandle_t>> {
    let device = location::device(properties.location)?;
    out.check()?;
    Ok(HipPhysical::output(move |hip| {
        let uses = Mutex::new(Uses { references: 1, mappings: 0 });
        out.write(PHYSICAL.insert(|handle| Physical { handle, hip, size, device, properties, uses })?.handle)
    }))
}

pub fn created(
    _: &Call,
    out: Out<CUmemGenericAllocationHandle>,
    size: usize,
    properties: In<CUmemAllocationProp>,
) -> Result<impl Argument<Backend = *mut hipMemGenericAllocationHandle_t>> {
    let mut properties = properties.read()?;
    require(size > 0 && size.is_multiple_of(PAGE), "the size must be a multiple of the granularity")?;
    if properties.allocFlags.usage != 0 {
        return Err(Error::unsupported("tile pools and hardware decompression need NVIDIA's hardware"));
    }
    // Compression is a hint, and the properties tell the program whether it was granted.
    properties.allocFlags = Default::default();
    adopted(out, size, properties)
}

/// HIP takes imported memory to be on the current device.
pub fn imported(
    call: &Call,
    out: Out<CUmemGenericAllocationHandle>,
    file: *mut c_void,
) -> Result<impl Argument<Backend = *mut hipMemGenericAllocationHandle_t>> {
    let device = call.thread.current().map_or_else(|| crate::device::get(0), |context| Ok(context.device))?;
    call.thread.select(device)?;
    let properties = CUmemAllocationProp {
        r#type: CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        location: location::of_ordinal(device.ordinal),
        ..Default::default()
    };
    adopted(out, super::pool::shared_size(file)?, properties)
}

/// A file descriptor to import. Before 7.1 HIP takes its address where CUDA takes its number.
pub struct Descriptor(RawFd);

impl Argument for Descriptor {
    type Backend = *mut c_void;

    fn pass(&mut self) -> *mut c_void {
        if readiness::hip_version().takes_descriptors_by_pointer() { (&raw mut self.0).cast() } else { self.0 as _ }
    }
}

pub fn descriptor(_: &Call, file: *mut c_void) -> Result<Descriptor> {
    Ok(Descriptor(file.address() as RawFd))
}

pub fn properties(_: &Call, out: Out<CUmemAllocationProp>, handle: CUmemGenericAllocationHandle) -> Result {
    out.write(get(handle)?.properties)
}

pub fn retain(_: &Call, out: Out<CUmemGenericAllocationHandle>, pointer: *mut c_void) -> Result {
    let Origin::Mapped { physical, .. } = table::get(pointer.address())?.origin else {
        return Err(Error::invalid_value("the pointer is not in a range that cuMemMap has mapped"));
    };
    get(physical)?.count(|uses| out.write(physical).map(|()| uses.references += 1))
}

pub fn release(_: &Call, handle: CUmemGenericAllocationHandle) -> Result {
    get(handle)?
        .count(|uses| require(uses.references > 0, "the handle has been released").map(|()| uses.references -= 1))
}
