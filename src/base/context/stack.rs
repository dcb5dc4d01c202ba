//! Creating and destroying contexts, and each thread's stack of them.

use super::{CONTEXTS, Context, settings};
use crate::call::no_context;
use crate::prelude::*;
use crate::{context, device};

pub fn create(call: &Call, out: Out<CUcontext>, flags: u32, ordinal: CUdevice) -> Result {
    out.check()?;
    let device = device::get(ordinal)?;
    super::prepare_for(call, device)?;
    settings::apply_flags(flags)?;
    call.thread.change_stack(|stack| {
        let context = Context::create(device, false, flags)?;
        stack.push(context.clone());
        out.write(context.handle)
    })?
}

pub fn create_with_affinity(call: &Call, out: Out<CUcontext>, count: i32, flags: u32, ordinal: CUdevice) -> Result {
    require(count >= 0, "the number of affinity parameters is negative")?;
    if count > 0 {
        let reason = "a context cannot be limited to some of the multiprocessors";
        return Err(Error::new(CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY, reason).loud());
    }
    create(call, out, flags, ordinal)
}

pub fn create_with_parameters(
    call: &Call,
    out: Out<CUcontext>,
    parameters: Out<CUctxCreateParams>,
    flags: u32,
    ordinal: CUdevice,
) -> Result {
    let parameters = parameters.read().unwrap_or_default();
    if !parameters.cigParams.is_null() {
        return Err(Error::unsupported("a context cannot share a graphics queue"));
    }
    create_with_affinity(call, out, parameters.numExecAffinityParams, flags, ordinal)
}

pub fn destroy(call: &Call, handle: CUcontext) -> Result {
    require(handle != CUcontext::NULL, "the context is null")?;
    if context::get(handle)?.is_primary {
        return Err(Error::new(CUDA_ERROR_INVALID_CONTEXT, "a primary context is released, not destroyed"));
    }
    call.thread.change_stack(|stack| stack.pop_if(|top| top.handle == handle))?;
    CONTEXTS.remove(handle).ok_or_else(|| CONTEXTS.invalid(handle, CUDA_ERROR_INVALID_CONTEXT))?.tear_down(call)
}

pub fn push(call: &Call, handle: CUcontext) -> Result {
    require(handle != CUcontext::NULL, "the context is null")?;
    let context = context::get(handle)?;
    call.thread.change_stack(|stack| stack.push(context.clone()))
}

pub fn pop(call: &Call, out: Out<CUcontext>) -> Result {
    out.write_if_given(call.thread.change_stack(Vec::pop)?.ok_or_else(no_context)?.handle);
    Ok(())
}

/// Replaces the top of the stack. Null only pops it.
pub fn set_current(call: &Call, handle: CUcontext) -> Result {
    if call.thread.current().is_some_and(|current| current.handle == handle) {
        return Ok(());
    }
    let context = (handle != CUcontext::NULL).then(|| context::get(handle)).transpose()?;
    call.thread.change_stack(|stack| {
        stack.pop();
        stack.extend(context.as_deref().cloned());
    })
}

pub fn current(call: &Call, out: Out<CUcontext>) -> Result {
    out.write(call.thread.current().map_or(CUcontext::NULL, |context| context.handle))
}
