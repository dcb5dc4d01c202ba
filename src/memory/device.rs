//! Allocating and freeing device memory, plain or pitched.

#![expect(unsafe_code, reason = "it frees what it has taken out of the table of allocations")]

use super::range::Pointer;
use super::table::{self, Address, Allocation, Origin, Tentative};
use super::{hints, pool};
use crate::prelude::*;

/// What NVIDIA's driver rounds rows up to. HIP's figure comes from image hardware, which some GPUs lack.
const PITCH_ALIGNMENT: usize = 512;

/// For the address of memory that HIP allocates and the current context will own.
pub(super) fn owned<P: Pointer>(
    call: &Call,
    out: Out<P>,
    size: usize,
    origin: Origin,
) -> Result<impl Argument<Backend = *mut *mut c_void> + use<P>> {
    out.check()?;
    let (context, device) = call.context().map(|context| (context.handle, context.device))?;
    Ok(Output::new(std::ptr::null_mut(), move |_, start: *mut c_void| {
        if !start.is_null() {
            Allocation::new(context, device, start.address(), size, origin).insert();
        }
        out.write(P::from_address(start.address()))
    }))
}

pub fn allocated(call: &Call, out: Out<CUdeviceptr>, size: usize) -> Result<impl Argument<Backend = *mut *mut c_void>> {
    require(size > 0, "the size must not be 0")?;
    owned(call, out, size, Origin::Device)
}

pub fn managed(call: &Call, out: Out<CUdeviceptr>, size: usize) -> Result<impl Argument<Backend = *mut *mut c_void>> {
    require(size > 0, "the size must not be 0")?;
    owned(call, out, size, Origin::Managed)
}

pub fn pitched(
    call: &Call,
    out: Out<CUdeviceptr>,
    pitch_out: Out<usize>,
    width: usize,
    height: usize,
    element_bytes: u32,
) -> Result {
    let too_large = || Error::new(CUDA_ERROR_OUT_OF_MEMORY, "the rows do not fit in the address space");
    let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or_else(too_large)?;
    let size = pitch.checked_mul(height).ok_or_else(too_large)?;
    let mut start = allocated(call, out, size)?;
    require(matches!(element_bytes, 4 | 8 | 16), "the element size must be 4, 8 or 16").and(pitch_out.check())?;
    // SAFETY: the output is valid to write.
    unsafe { hipMalloc(start.pass(), size)? };
    start.finish(call).and_then(|()| pitch_out.write(pitch))
}

pub fn usage(_: &Call, free: Out<usize>, total: Out<usize>) -> Result {
    let (mut free_bytes, mut total_bytes) = (0, 0);
    // SAFETY: both outputs are valid to write.
    unsafe { hipMemGetInfo(&mut free_bytes, &mut total_bytes)? };
    free.write_if_given(free_bytes);
    total.write_if_given(total_bytes);
    Ok(())
}

/// The pointer of a call that frees. Null is passed on, and frees nothing.
pub(super) fn withdrawn(
    start: u64,
    accepts: fn(Origin) -> bool,
) -> Result<impl Argument<Backend = *mut c_void> + use<>> {
    let change = table::withdraw(start, |allocation| accepts(allocation.origin));
    if change.is_none() && start != 0 {
        return Err(Error::invalid_value(format!("{start:#x} is not the start of an allocation that this call frees")));
    }
    if let Some(Tentative { allocation, .. }) = &change {
        hints::forget(allocation);
    }
    Ok(Address::new(start, move || {
        change.map(Tentative::commit);
        Ok(())
    }))
}

pub fn free(call: &Call, start: CUdeviceptr) -> Result {
    let accepts = |origin| matches!(origin, Origin::Device | Origin::Managed) || pool::is_stream_ordered(origin);
    let mut start = withdrawn(start, accepts)?;
    // SAFETY: the memory has left the table, so nothing else frees it.
    unsafe { hipFree(start.pass())? };
    start.finish(call)
}

/// Takes the chosen allocations out of the table, and frees those that a context can own.
pub(super) fn discard(chosen: impl Fn(&Allocation) -> bool) {
    for allocation in table::take_all(chosen) {
        hints::forget(&allocation);
        let start = allocation.start as *mut c_void;
        // SAFETY: the allocation has left the table, so nothing else frees it.
        let freed = unsafe {
            match allocation.origin {
                Origin::Device | Origin::Managed => hipFree(start),
                Origin::Pinned { .. } => hipHostFree(start),
                Origin::Registered { .. } => hipHostUnregister(start),
                Origin::Imported { opened } => (0..opened).try_for_each(|_| hipIpcCloseMemHandle(start)),
                _ => Ok(()),
            }
        };
        if let Err(error) = freed {
            log::debug!("{start:p} could not be freed: {error}");
        }
    }
}

/// Frees what a context owns here. Its device is selected and idle.
pub fn release(_: &Call, context: &Context) {
    discard(|allocation| allocation.context == context.handle);
}
