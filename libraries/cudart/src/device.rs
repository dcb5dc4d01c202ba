//! Choosing a device, and its flags.

use crate::context;
use crate::prelude::*;

/// Programs read the count even when the call fails.
pub fn count(_: &Call, count: Out<i32>) -> Result {
    count.write(0)?;
    count.write(context::start()?.len() as i32)
}

#[inline]
pub fn get(call: &Call, device: Out<i32>) -> Result {
    device.write(context::device(call)?)
}

pub fn set(call: &Call, device: i32) -> Result {
    context::select(call, device)
}

pub fn initialise(call: &Call, device: i32, device_flags: u32, flags: u32) -> Result {
    context::check_device(device)?;
    require(flags & !cudaInitDeviceFlagsAreValid == 0, "CUDA has no such flag")?;
    if flags == cudaInitDeviceFlagsAreValid {
        // SAFETY: the call takes no pointer.
        unsafe { cuDevicePrimaryCtxSetFlags_v2(device, context_flags(call, device_flags)?)? };
    }
    context::primary(call, device).map(drop)
}

/// No device is ever taken by another process, so the first of the list is the one.
///
/// # Safety
/// `devices` must have `count` elements.
pub unsafe fn set_valid(call: &Call, devices: Out<i32>, count: i32) -> Result {
    require((0..=context::start()?.len() as i32).contains(&count), "the list cannot have this length")?;
    // SAFETY: the caller's promise.
    let devices = unsafe { devices.input().slice(count as usize) }?;
    devices.iter().try_for_each(|&device| context::check_device(device))?;
    call.thread.device.set(devices.first().copied().unwrap_or(0));
    Ok(())
}

/// Host memory is always mapped, so a primary context has no flag for it.
pub fn context_flags(_: &Call, flags: u32) -> Result<u32> {
    Ok(flags & !cudaDeviceMapHost)
}

pub fn flags(call: &Call, out: Out<u32>) -> Result {
    let flags = match context::current(call)? {
        CUcontext::NULL => context::primary_state(call.thread.device.get())?.0,
        // SAFETY: the output is valid to write.
        _ => ask(|flags| unsafe { cuCtxGetFlags(flags) })?,
    };
    out.write(flags | cudaDeviceMapHost)
}

/// With no green contexts, an execution context is always a primary one.
pub fn execution_context(call: &Call, out: Out<cudaExecutionContext_t>, device: i32) -> Result {
    out.write(cudaExecutionContext_t(context::primary(call, device)?.0))
}

pub fn named_context(_: &Call, context: cudaExecutionContext_t) -> Result<CUcontext> {
    require(context.0 != 0, "the execution context is null").map(|()| CUcontext(context.0))
}

pub fn create_stream_in(
    call: &Call,
    out: Out<CUstream>,
    context: cudaExecutionContext_t,
    flags: u32,
    priority: i32,
) -> Result {
    // SAFETY: the output is null or valid to write.
    context::inside(named_context(call, context)?, || unsafe {
        cuStreamCreateWithPriority(out.as_ptr(), flags, priority)
    })
}

/// Only GPUs without doubles needed another form of them.
pub fn keep_double(_: &Call, _value: Out<f64>) -> Result {
    Ok(())
}
