//! Each device's primary context, which keeps one handle through any number of lives.

use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::{Context, settings};
use crate::device;
use crate::prelude::*;

#[derive(Default)]
pub struct Primary(Mutex<State>);

#[derive(Default)]
struct State {
    context: Option<Arc<Context>>,
    references: usize,
    /// The flags for its first life. After that the context has them.
    flags: u32,
}

pub fn retain(call: &Call, out: Out<CUcontext>, ordinal: CUdevice) -> Result {
    let device = device::get(ordinal)?;
    out.check()?;
    let mut state = device.primary.0.lock();
    if state.context.as_ref().is_none_or(|context| context.is_destroyed()) {
        super::prepare_for(call, device)?;
    }
    let context = match state.context.clone() {
        Some(context) => context,
        None => Context::create(device, true, state.flags)?,
    };
    if context.is_destroyed() {
        context.begin_life();
    }
    state.references += 1;
    out.write(state.context.insert(context).handle)
}

pub fn release(call: &Call, ordinal: CUdevice) -> Result {
    let mut state = device::get(ordinal)?.primary.0.lock();
    let unretained = Error::new(CUDA_ERROR_INVALID_CONTEXT, "the primary context is not retained");
    state.references = state.references.checked_sub(1).ok_or(unretained)?;
    state.context.iter().filter(|_| state.references == 0).try_for_each(|context| context.tear_down(call))
}

/// Frees everything, but leaves the references to be released by those who hold them.
pub fn reset(call: &Call, ordinal: CUdevice) -> Result {
    device::get(ordinal)?.primary.0.lock().context.iter().try_for_each(|context| context.tear_down(call))
}

pub fn set_flags(call: &Call, ordinal: CUdevice, flags: u32) -> Result {
    let device = device::get(ordinal)?;
    require(flags & CU_CTX_MAP_HOST == 0, "a primary context always maps host memory, and takes no flag for that")?;
    call.thread.select(device).and_then(|()| settings::apply_flags(flags))?;
    let mut state = device.primary.0.lock();
    state.flags = flags;
    state.context.iter().for_each(|context| context.flags.store(flags, Relaxed));
    Ok(())
}

pub fn state(_: &Call, ordinal: CUdevice, flags: Out<u32>, active: Out<i32>) -> Result {
    let state = device::get(ordinal)?.primary.0.lock();
    flags.write(state.context.as_ref().map_or(state.flags, |context| context.flags.load(Relaxed)))?;
    active.write(state.context.as_ref().is_some_and(|context| !context.is_destroyed()).into())
}
