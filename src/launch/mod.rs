//! Kernel launches.

#![expect(unsafe_code, reason = "it hands the program's arguments to HIP")]

mod arguments;
#[deny(unsafe_code)]
pub mod attributes;
pub mod hooks;
#[deny(unsafe_code)]
mod shape;
#[deny(unsafe_code)]
pub mod stored;
#[deny(unsafe_code)]
pub mod timing;

use cuhip_host::environment;
use once_cell::sync::Lazy;
use smallvec::SmallVec;

use crate::areas::Hook;
use crate::module::{self, Launchable, Runnable};
use crate::prelude::*;
use crate::stream::{self, Resolved};
use crate::unions::LaunchAttribute;
use crate::{capture, context, event, trace};

pub use arguments::Arguments;
pub use shape::Shape;

/// Adds a launch to the capture of its stream, and says whether there is one.
pub static CAPTURE: Hook<fn(&Launch, &Resolved) -> Result<bool>> = Hook::new();
static IS_BLOCKING: Lazy<bool> = Lazy::new(|| environment::flag("CUDA_LAUNCH_BLOCKING"));

/// A launch that CUDA allows and that HIP can be trusted with.
pub struct Launch {
    pub function: Launchable,
    pub shape: Shape,
    pub runnable: Runnable,
    arguments: Arguments,
    _padded: Vec<u8>,
    is_cooperative: bool,
}

impl Launch {
    /// # Safety
    /// `arguments` must fit the function, and stay valid while the result exists.
    #[inline(always)]
    pub unsafe fn new(function: Launchable, shape: Shape, mut arguments: Arguments) -> Result<Self> {
        shape.check(&function)?;
        // SAFETY: the caller's promise.
        let _padded = unsafe { arguments.complete(&function)? };
        Ok(Self {
            runnable: function.runnable(&shape.block, shape.shared_bytes)?,
            function,
            shape,
            arguments,
            _padded,
            is_cooperative: false,
        })
    }

    /// Lends a launch whose arguments are all in `buffer`.
    #[inline(always)]
    pub fn with_buffer<R>(
        function: Launchable,
        shape: Shape,
        buffer: &[u8],
        body: impl FnOnce(&Self) -> Result<R>,
    ) -> Result<R> {
        let arguments = Arguments::Buffer { data: buffer.as_ptr().cast_mut(), size: buffer.len() };
        // SAFETY: the buffer has that size, is only read, and outlives the launch.
        body(&unsafe { Self::new(function, shape, arguments)? })
    }

    /// The address of each argument, whichever form they came in.
    fn argument_addresses(&self) -> SmallVec<[*mut c_void; 16]> {
        // SAFETY: `new` has checked them.
        unsafe { self.arguments.addresses(&self.function) }
    }

    /// The bytes of each argument.
    pub fn argument_values(&self) -> impl Iterator<Item = &[u8]> {
        let sizes = self.function.parameters.iter().map(|parameter| parameter.size as usize);
        // SAFETY: `new` has checked that none is null, and its caller vouches for their sizes.
        self.argument_addresses()
            .into_iter()
            .zip(sizes)
            .map(|(start, size)| unsafe { std::slice::from_raw_parts(start.cast(), size) })
    }

    /// Queues the kernel, unseen by hooks. That suits the driver's own kernels.
    #[inline(always)]
    pub fn enqueue(&self, stream: LiveStream) -> Result {
        let stream = stream.raw();
        let ([x, y, z], [width, height, depth]) = (self.shape.grid, self.shape.block);
        let Runnable { hip: function, shared_bytes: shared } = self.runnable;
        // SAFETY: the function is loaded, and the shape and the arguments were checked against it.
        let queued = unsafe {
            if self.is_cooperative {
                let mut addresses = self.argument_addresses();
                let pointers = addresses.as_mut_ptr();
                hipModuleLaunchCooperativeKernel(function, x, y, z, width, height, depth, shared, stream, pointers)
            } else {
                self.arguments.for_hip(|pointers, extra| {
                    hipModuleLaunchKernel(function, x, y, z, width, height, depth, shared, stream, pointers, extra)
                })
            }
        };
        unless_faulted(queued)
    }

    /// Queues one of the program's kernels.
    #[inline(always)]
    fn submit(&self, stream: &Resolved) -> Result {
        if hooks::exist() | trace::is_on() {
            self.enqueue_observed(stream)?;
        } else {
            self.enqueue_or_record(stream)?;
        }
        if *IS_BLOCKING && !stream.is_capturing() { stream.synchronize() } else { Ok(()) }
    }

    #[cold]
    fn enqueue_observed(&self, stream: &Resolved) -> Result {
        hooks::around(self, stream, || timing::around(self, stream, || self.enqueue_or_record(stream)))
    }

    #[inline(always)]
    fn enqueue_or_record(&self, stream: &Resolved) -> Result {
        if capture::is_any_active() && CAPTURE(self, stream)? { Ok(()) } else { self.enqueue(stream.live()) }
    }

    pub fn is_cooperative(&self) -> bool {
        self.is_cooperative
    }
}

/// HIP 7's launch reports the kernel's own fault if that comes soon enough. CUDA leaves it to the next call.
#[inline(always)]
pub fn unless_faulted(queued: Result) -> Result {
    queued.or_else(|error| if context::is_fault(error.code) { Ok(()) } else { Err(error) })
}

/// # Safety
/// The arguments must be what `cuLaunchKernel` documents.
#[inline(always)]
#[expect(clippy::too_many_arguments, reason = "they are CUDA's")]
pub unsafe fn kernel(
    call: &Call,
    function: CUfunction,
    x: u32,
    y: u32,
    z: u32,
    width: u32,
    height: u32,
    depth: u32,
    shared_bytes: u32,
    stream: CUstream,
    pointers: Out<*mut c_void>,
    extra: Out<*mut c_void>,
    is_cooperative: bool,
) -> Result {
    let stream = stream::resolve(call, stream)?;
    let function = module::resolve(function, stream.context())?;
    let shape = Shape { grid: [x, y, z], block: [width, height, depth], shared_bytes };
    if is_cooperative && shared_bytes > function.max_dynamic_shared_bytes() {
        return Err(Error::new(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "no block can have that much shared memory"));
    }
    // SAFETY: the caller's promise.
    let mut launch = unsafe { Launch::new(function, shape, Arguments::new(pointers.as_ptr(), extra.as_ptr())?)? };
    if is_cooperative {
        shape.check_cooperative(&launch.function, stream.context())?;
        launch.is_cooperative = true;
    }
    launch.submit(&stream)
}

/// # Safety
/// The arguments must be what `cuLaunchKernelEx` documents.
pub unsafe fn with_attributes(
    call: &Call,
    config: In<CUlaunchConfig>,
    function: CUfunction,
    pointers: Out<*mut c_void>,
    extra: Out<*mut c_void>,
) -> Result {
    let config = config.read()?;
    let mut requests = attributes::Requests::default();
    // SAFETY: the caller's promise.
    unsafe {
        In::new(config.attrs)
            .slice(config.numAttrs as usize)?
            .iter()
            .try_for_each(|one| requests.add(LaunchAttribute::of(one)))?
    };

    let stream = stream::resolve(call, config.hStream)?;
    requests.events.iter().try_for_each(|&event| event::resolve(call, event)?.check_context(stream.context()))?;

    let CUlaunchConfig { gridDimX: x, gridDimY: y, gridDimZ: z, sharedMemBytes: shared, hStream: handle, .. } = config;
    let CUlaunchConfig { blockDimX: width, blockDimY: height, blockDimZ: depth, .. } = config;
    // SAFETY: the caller's promise.
    unsafe {
        kernel(
            call,
            function,
            x,
            y,
            z,
            width,
            height,
            depth,
            shared,
            handle,
            pointers,
            extra,
            requests.is_cooperative,
        )?;
    }
    requests.events.iter().try_for_each(|&event| event::record(call, event, handle))
}
