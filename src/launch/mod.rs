//! Kernel launches.

mod arguments;
pub mod attributes;
pub mod hooks;
mod shape;
pub mod stored;
pub mod timing;

use cuhip_host::environment;
use once_cell::sync::Lazy;
use smallvec::SmallVec;

use crate::areas::Hook;
use crate::capture;
use crate::module::{self, Launchable, Runnable};
use crate::prelude::*;
use crate::stream::{self, Resolved};
use crate::trace;

pub use arguments::Arguments;
pub use attributes::with_attributes;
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
            runnable: function.runnable(shape.shared_bytes)?,
            function,
            shape,
            arguments,
            _padded,
            is_cooperative: false,
        })
    }

    /// Checks that all blocks can run at once.
    pub fn check_cooperative(&self, context: &Context) -> Result {
        if !context.device.has_cooperative_launch {
            return Err(Error::unsupported("this GPU has no cooperative launch"));
        }
        let (threads, shared_bytes) = (self.shape.threads_per_block() as i32, self.shape.shared_bytes as usize);
        let room =
            self.function.active_blocks(threads, shared_bytes)? as u64 * u64::from(context.device.multiprocessors);
        if self.shape.blocks() > room {
            let reason = format!("the GPU can hold {room} of the {} blocks at once", self.shape.blocks());
            return Err(Error::new(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, reason));
        }
        Ok(())
    }

    /// The address of each argument, whichever form they came in.
    pub fn argument_addresses(&self) -> SmallVec<[*mut c_void; 16]> {
        // SAFETY: `new` has checked them.
        unsafe { self.arguments.addresses(&self.function) }
    }

    /// Queues the kernel, unseen by hooks. That suits the driver's own kernels.
    #[inline(always)]
    pub fn enqueue(&self, stream: hipStream_t) -> Result {
        let ([x, y, z], [width, height, depth]) = (self.shape.grid, self.shape.block);
        let Runnable { hip: function, shared_bytes: shared } = self.runnable;
        // SAFETY: the function is loaded, and the shape and the arguments were checked against it.
        unsafe {
            if self.is_cooperative {
                let mut addresses = self.argument_addresses();
                let pointers = addresses.as_mut_ptr();
                return hipModuleLaunchCooperativeKernel(
                    function, x, y, z, width, height, depth, shared, stream, pointers,
                );
            }
            self.arguments.for_hip(|pointers, extra| {
                hipModuleLaunchKernel(function, x, y, z, width, height, depth, shared, stream, pointers, extra)
            })
        }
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
        if capture::is_any_active() && CAPTURE(self, stream)? { Ok(()) } else { self.enqueue(stream.hip()) }
    }

    pub fn is_cooperative(&self) -> bool {
        self.is_cooperative
    }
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
    // SAFETY: the caller's promise.
    let mut launch = unsafe { Launch::new(function, shape, Arguments::new(pointers.as_ptr(), extra.as_ptr())?)? };
    if is_cooperative {
        launch.check_cooperative(stream.context())?;
        launch.is_cooperative = true;
    }
    launch.submit(&stream)
}
