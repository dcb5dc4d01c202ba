//! Tells a debugger of memory that is allocated and freed in the order of a stream or a graph.
//!
//! Such memory is cut from larger blocks that stay mapped, so nothing else shows where it ends or that it was freed.

use crate::launch::{Launch, Shape};
use crate::module;
use crate::prelude::*;

/// Lends the launch that notes an allocation, or with a size of 0, its end.
pub fn with_launch<R>(
    context: &Arc<Context>,
    start: u64,
    size: usize,
    body: impl FnOnce(&Launch) -> Result<R>,
) -> Result<R> {
    let kernel = module::builtin(context, include_str!("notes.ptx"), "cuhip_note_memory")?;
    Launch::with_buffer(kernel, Shape::ONE_THREAD, bytemuck::cast_slice(&[start, size as u64]), body)
}

/// It does nothing unless kernels are compiled to be debugged.
pub fn enqueue(context: &Arc<Context>, stream: LiveStream, start: u64, size: usize) -> Result {
    if cuhip_jit::debugs_kernels() && start != 0 {
        with_launch(context, start, size, |launch| launch.enqueue(stream))?;
    }
    Ok(())
}
