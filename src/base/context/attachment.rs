//! The use counts of CUDA 3, by which PyCUDA still ends its contexts.

use parking_lot::Mutex;

use super::stack;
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
    let current = call.thread.current().filter(|context| context.handle == handle).map(|context| context.clone());
    let context = current.ok_or(Error::new(CUDA_ERROR_INVALID_CONTEXT, "only the current context can be detached"))?;
    let attachments = context.state::<Attachments>();
    let mut count = attachments.0.lock();
    match count.checked_sub(1) {
        Some(fewer) => *count = fewer,
        None => stack::destroy(call, handle)?,
    }
    Ok(())
}
