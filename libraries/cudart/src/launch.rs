//! Kernel launches, and the configuration that `<<<>>>` passes to a stub.

use std::cell::{Cell, RefCell};

use crate::alike::StartOf;
use crate::generated::major;
use crate::prelude::*;
use crate::{context, function};

#[derive(Clone, Copy)]
struct Configuration {
    grid: dim3,
    block: dim3,
    shared_bytes: usize,
    stream: CUstream,
}

/// A stack, since computing a launch's arguments may launch. It holds no memory while it is empty.
pub struct Configurations {
    top: Cell<Option<Configuration>>,
    below: RefCell<Vec<Configuration>>,
}

impl Configurations {
    pub const fn new() -> Self {
        Self { top: Cell::new(None), below: RefCell::new(Vec::new()) }
    }

    // Both cold paths work on `top` in place. Copying it whole would stall on the narrower stores that have just filled it.
    #[cold]
    fn lower_top(&self) {
        self.below.borrow_mut().extend(self.top.take());
    }

    #[cold]
    fn raise_next(&self) {
        let mut below = self.below.borrow_mut();
        self.top.set(below.pop());
        if below.is_empty() {
            below.shrink_to_fit();
        }
    }
}

#[inline]
pub fn push(call: &Call, grid: dim3, block: dim3, shared_bytes: usize, stream: CUstream) -> Result {
    let stack = &call.thread.configurations;
    if stack.top.get().is_some() {
        stack.lower_top();
    }
    stack.top.set(Some(Configuration { grid, block, shared_bytes, stream }));
    Ok(())
}

#[inline]
pub fn pop(call: &Call, grid: Out<dim3>, block: Out<dim3>, shared_bytes: Out<usize>, stream: Out<CUstream>) -> Result {
    let stack = &call.thread.configurations;
    if stack.top.get().is_none() {
        stack.raise_next();
    }
    let Some(popped) = stack.top.take() else {
        return Err(Error::new(cudaErrorMissingConfiguration, "a kernel's stub was called without <<<>>>"));
    };
    grid.write(popped.grid)?;
    block.write(popped.block)?;
    shared_bytes.write(popped.shared_bytes)?;
    stream.write(popped.stream)
}

/// The driver launches a kernel's handle in the stream's context.
#[inline(always)]
fn launchable(call: &Call, given: *const c_void) -> Result<CUfunction> {
    function::kernel(call, given).map(|kernel| CUfunction(kernel.0))
}

/// A size beyond 32 bits stays too large.
#[inline(always)]
fn clamped(shared_bytes: usize) -> u32 {
    shared_bytes.try_into().unwrap_or(u32::MAX)
}

/// CUDA 12 has a code of its own for a shape that no kernel can have.
#[cold]
fn explained(call: &Call, error: Error, grid: dim3, block: dim3) -> Error {
    let fits = || -> Result<bool> {
        let device = context::device(call)?;
        let threads = block.x.saturating_mul(block.y).saturating_mul(block.z);
        let sizes = [threads, block.x, block.y, block.z, grid.x, grid.y, grid.z];
        (CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK..).zip(sizes).try_fold(true, |fits, (attribute, size)| {
            // SAFETY: the output is valid to write.
            let most = ask(|most| unsafe { cuDeviceGetAttribute(most, attribute, device) })?;
            Ok(fits && (1..=most as u32).contains(&size))
        })
    };
    let is_shape = major() == 12 && error.code == cudaErrorInvalidValue && matches!(fits(), Ok(false));
    if is_shape { error.with_code(cudaErrorInvalidConfiguration) } else { error }
}

/// # Safety
/// `arguments` must fit the kernel.
#[inline(always)]
pub unsafe fn plain(
    call: &Call,
    kernel: *const c_void,
    grid: dim3,
    block: dim3,
    arguments: Out<*mut c_void>,
    shared_bytes: usize,
    stream: CUstream,
) -> Result {
    let (dim3 { x, y, z }, shared, stream) = (grid, clamped(shared_bytes), call.stream(stream));
    let launch = || {
        let (function, arguments) = (launchable(call, kernel)?, arguments.as_ptr());
        // SAFETY: the caller's promise.
        unsafe { cuLaunchKernel(function, x, y, z, block.x, block.y, block.z, shared, stream, arguments, null_mut()) }
    };
    context::bound(call, launch).map_err(|error| explained(call, error, grid, block))
}

/// # Safety
/// `arguments` must fit the kernel.
#[inline(always)]
pub unsafe fn by_handle(
    call: &Call,
    kernel: CUkernel,
    grid: dim3,
    block: dim3,
    arguments: Out<*mut c_void>,
    shared_bytes: usize,
    stream: CUstream,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { plain(call, kernel.0 as _, grid, block, arguments, shared_bytes, stream) }
}

/// # Safety
/// `arguments` must fit the kernel.
pub unsafe fn cooperative(
    call: &Call,
    kernel: *const c_void,
    grid: dim3,
    block: dim3,
    arguments: Out<*mut c_void>,
    shared_bytes: usize,
    stream: CUstream,
) -> Result {
    let (function, shared, stream) = (launchable(call, kernel)?, clamped(shared_bytes), call.stream(stream));
    let (dim3 { x, y, z }, arguments) = (grid, arguments.as_ptr());
    // SAFETY: the caller's promise.
    unsafe { cuLaunchCooperativeKernel(function, x, y, z, block.x, block.y, block.z, shared, stream, arguments) }
        .map_err(|error| explained(call, error, grid, block))
}

/// # Safety
/// `arguments` must fit the kernel, and the configuration must have as many attributes as it says.
pub unsafe fn with_attributes(
    call: &Call,
    given: In<impl StartOf<cudaLaunchConfig_t>>,
    kernel: *const c_void,
    arguments: Out<*mut c_void>,
) -> Result {
    let cudaLaunchConfig_t { gridDim: grid, blockDim: block, dynamicSmemBytes, stream, attrs, numAttrs } =
        given.read()?.extended();
    let configuration = CUlaunchConfig {
        gridDimX: grid.x,
        gridDimY: grid.y,
        gridDimZ: grid.z,
        blockDimX: block.x,
        blockDimY: block.y,
        blockDimZ: block.z,
        sharedMemBytes: clamped(dynamicSmemBytes),
        hStream: call.stream(stream),
        attrs: attrs.cast(),
        numAttrs,
    };
    // SAFETY: the caller's promises. Both APIs lay out and number attributes alike.
    unsafe { cuLaunchKernelEx(&configuration, launchable(call, kernel)?, arguments.as_ptr(), null_mut()) }
        .map_err(|error| explained(call, error, grid, block))
}

/// The mode only says how the thread that runs a host function should wait.
pub fn check_sync_mode(_: &Call, mode: u32) -> Result {
    require(mode <= cudaHostTaskSpinWait, "CUDA has no such mode for a host function")
}
