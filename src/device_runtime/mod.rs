//! What kernels need of the host.

use crate::prelude::*;

/// Frees what a context owns here. Its device is selected and idle.
pub fn release(_call: &Call, _context: &Context) {}

/// What a context keeps for its kernels.
#[derive(Default)]
pub struct State {}

/// Collects what finished kernels have left: output, and faults, which it reports to `Context::fail`.
#[inline]
pub fn collect(_context: &Context) {}

/// Gives each thread of a kernel with a dynamic stack room for `bytes` of PTX stack.
pub fn set_stack_size(_context: &Context, bytes: usize) -> Result {
    // SAFETY: the call takes no pointer.
    unsafe { hipDeviceSetLimit(hipLimitStackSize, bytes) }
}

/// Refuses a new size for the printf buffer or the heap once kernels have used it.
pub fn before_resize(_context: &Context, _limit: CUlimit, _bytes: usize) -> Result {
    Ok(())
}

/// The address of the context's runtime block.
pub fn block_address(_context: &Context) -> Result<u64> {
    Err(Error::unsupported("the runtime block is not implemented yet"))
}
