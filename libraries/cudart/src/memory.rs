//! Allocation, where the runtime accepts a size of 0 and a null pointer, and the attributes of pointers.

use crate::alike::StartOf;
use crate::prelude::*;

/// The driver wants one of three sizes, and gives the same pitch for each.
const ELEMENT_BYTES: u32 = 4;

fn unless_empty(out: Out<*mut c_void>, size: usize, allocate: impl FnOnce(*mut CUdeviceptr) -> Result) -> Result {
    if size == 0 { out.write(null_mut()) } else { out.check().and_then(|()| allocate(out.as_ptr().cast())) }
}

pub fn allocate(_: &Call, out: Out<*mut c_void>, size: usize) -> Result {
    // SAFETY: the output is valid to write.
    unless_empty(out, size, |out| unsafe { cuMemAlloc_v2(out, size) })
}

pub fn allocate_managed(_: &Call, out: Out<*mut c_void>, size: usize, flags: u32) -> Result {
    // SAFETY: the output is valid to write.
    unless_empty(out, size, |out| unsafe { cuMemAllocManaged(out, size, flags) })
}

pub fn allocate_on_host(_: &Call, out: Out<*mut c_void>, size: usize, flags: u32) -> Result {
    // SAFETY: the output is valid to write.
    unless_empty(out, size, |out| unsafe { cuMemHostAlloc(out.cast(), size, flags) })
}

fn pitched(width: usize, rows: usize) -> Result<(*mut c_void, usize)> {
    let (mut start, mut pitch) = (0, 0);
    if width != 0 && rows != 0 {
        // SAFETY: both outputs are valid to write.
        unsafe { cuMemAllocPitch_v2(&mut start, &mut pitch, width, rows, ELEMENT_BYTES)? };
    }
    Ok((start as _, pitch))
}

pub fn allocate_rows(_: &Call, start: Out<*mut c_void>, pitch: Out<usize>, width: usize, height: usize) -> Result {
    start.check().and(pitch.check())?;
    let made = pitched(width, height)?;
    start.write(made.0).and(pitch.write(made.1))
}

pub fn allocate_box(_: &Call, out: Out<cudaPitchedPtr>, cudaExtent { width, height, depth }: cudaExtent) -> Result {
    out.check()?;
    let (ptr, pitch) = pitched(width, height.saturating_mul(depth))?;
    out.write(cudaPitchedPtr { ptr, pitch, xsize: width, ysize: height })
}

pub fn free(_: &Call, start: *mut c_void) -> Result {
    // SAFETY: the driver checks the address.
    if start.is_null() { Ok(()) } else { unsafe { cuMemFree_v2(start as _) } }
}

pub fn free_on_host(_: &Call, start: *mut c_void) -> Result {
    // SAFETY: the driver checks the address.
    if start.is_null() { Ok(()) } else { unsafe { cuMemFreeHost(start) } }
}

/// CUDA 12 also names a place by a device's number.
pub fn location(_: &Call, device: i32) -> Result<CUmemLocation> {
    Ok(if device == cudaCpuDeviceId {
        CUmemLocation { r#type: CU_MEM_LOCATION_TYPE_HOST, id: 0 }
    } else {
        CUmemLocation { r#type: CU_MEM_LOCATION_TYPE_DEVICE, id: device }
    })
}

pub fn attributes<T: StartOf<cudaPointerAttributes>>(_: &Call, out: Out<T>, pointer: *const c_void) -> Result {
    out.check()?;
    let (mut found, mut kind, mut is_managed) = (cudaPointerAttributes::default(), 0_u32, 0_u32);
    let wanted: [(_, *mut c_void); _] = [
        (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut kind).cast()),
        (CU_POINTER_ATTRIBUTE_IS_MANAGED, (&raw mut is_managed).cast()),
        (CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut found.device).cast()),
        (CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (&raw mut found.devicePointer).cast()),
        (CU_POINTER_ATTRIBUTE_HOST_POINTER, (&raw mut found.hostPointer).cast()),
    ];
    let (mut names, mut places) = (wanted.map(|it| it.0), wanted.map(|it| it.1));
    // SAFETY: each place has the type of its attribute.
    unsafe { cuPointerGetAttributes(wanted.len() as u32, names.as_mut_ptr(), places.as_mut_ptr(), pointer as _)? };
    (found.r#type, found.device) = match kind {
        _ if is_managed != 0 => (cudaMemoryTypeManaged, found.device),
        CU_MEMORYTYPE_HOST => (cudaMemoryTypeHost, found.device),
        CU_MEMORYTYPE_DEVICE => (cudaMemoryTypeDevice, found.device),
        _ => (cudaMemoryTypeUnregistered, cudaInvalidDeviceId),
    };
    out.write(T::cut_from(found))
}
