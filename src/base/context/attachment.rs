//! The use counts of CUDA 3, by which PyCUDA still ends its contexts.

use parking_lot::Mutex;

use super::stack;
use crate::call::no_context;
use crate::prelude::*;

/// The uses besides that of the context's creator.
#[derive(Default)]
struct Attachments(Mutex<usize>);

pub fn attach(call: &Call, out: Out<CUcontext>, flags: u32) -> Result {
    let context = call.context()?;
    require(flags == 0, "the flags must be 0")?;
    out.write(context.handle).map(|()| *context.state::<Attachments>().0.lock() += 1)
}

pub fn detach(call: &Call, handle: CUcontext) -> Result {
    let context = call.thread.current().ok_or_else(no_context)?.clone();
    if context.handle != handle {
        context.check()?;
        return Err(Error::new(CUDA_ERROR_INVALID_CONTEXT, "only the current context can be detached"));
    }
    let attachments = context.state::<Attachments>();
    let mut count = attachments.0.lock();
    match count.checked_sub(1) {
        Some(fewer) => *count = fewer,
        None if context.is_primary => {}
        None => stack::destroy(call, handle)?,
    }
    Ok(())
}
