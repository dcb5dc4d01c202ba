//! Page-locked host memory, allocated or registered.

use super::device::{discard, owned, withdrawn};
use super::range::{self, Pointer};
use super::table::{self, Allocation, Origin};
use crate::prelude::*;

pub fn allocated(
    call: &Call,
    out: Out<*mut c_void>,
    size: usize,
    flags: u32,
) -> Result<impl Argument<Backend = *mut *mut c_void>> {
    owned(call, out, size, Origin::Pinned { flags: flags & CU_MEMHOSTALLOC_WRITECOMBINED })
}

pub fn freed(_: &Call, start: *mut c_void) -> Result<impl Argument<Backend = *mut c_void>> {
    withdrawn(start.address(), |origin| matches!(origin, Origin::Pinned { .. }))
}

pub fn registered(
    call: &Call,
    start: *mut c_void,
    size: usize,
    flags: u32,
) -> Result<impl Argument<Backend = *mut c_void>> {
    require(!start.is_null() && size > 0, "the range must not be null or empty")?;
    let (context, bytes) = (call.context()?, range::span(start.address(), size)?);
    let origin = Origin::Registered { flags, on_device: bytes.start };
    let claim = Allocation::new(context.handle, context.device, bytes.start, size, origin).claim();
    let claim = claim.map_err(|other| match other.origin {
        Origin::Registered { .. } => {
            Error::new(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "part of the range is registered already")
        }
        _ => Error::invalid_value("the range overlaps memory that the driver allocated"),
    })?;
    require(flags & CU_MEMHOSTREGISTER_IOMEMORY != 0 || range::is_readable(&bytes), "the range is not host memory")?;
    Ok(claim.argument(move |allocation| note_device_address(allocation, flags)))
}

/// Records where the GPU sees newly registered memory.
fn note_device_address(allocation: Allocation, flags: u32) -> Result {
    let on_host = allocation.start;
    let on_device =
        safe::device_pointer(on_host as _, 0).inspect_err(|_| discard(|other| other.id == allocation.id))?.address();
    if on_device != on_host {
        table::update(on_host, |allocation| allocation.origin = Origin::Registered { flags, on_device });
        Allocation { start: on_device, origin: Origin::Alias { on_host }, ..allocation }.insert();
    }
    Ok(())
}

pub fn unregistered(_: &Call, start: *mut c_void) -> Result<impl Argument<Backend = *mut c_void>> {
    let start = start.address();
    let change = table::withdraw(start, |allocation| matches!(allocation.origin, Origin::Registered { .. }));
    let change = change.ok_or_else(|| match table::find(start) {
        None if start != 0 => Error::new(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "the memory is not registered"),
        _ => Error::invalid_value("the pointer is not the start of a registered range"),
    })?;
    Ok(change.argument(|allocation| {
        if let Origin::Registered { on_device, .. } = allocation.origin {
            Allocation { start: on_device, ..allocation }.remove();
        }
        Ok(())
    }))
}

pub fn check_mapped(_: &Call, pointer: *mut c_void) -> Result {
    require(table::get(pointer.address())?.is_visible_to_host(), "the pointer is not in page-locked host memory")
}

/// With unified addressing all page-locked memory is mapped and portable. NVIDIA's driver reports only the first.
pub fn flags(_: &Call, out: Out<u32>, pointer: *mut c_void) -> Result {
    match table::get(pointer.address())?.origin {
        Origin::Pinned { flags } => out.write(flags | CU_MEMHOSTALLOC_DEVICEMAP),
        Origin::Registered { .. } => out.write(CU_MEMHOSTALLOC_DEVICEMAP),
        _ => Err(Error::invalid_value("the pointer is not in page-locked host memory")),
    }
}
