//! The structures in which a program describes a node's work, and reads it back.

#![expect(unsafe_code, reason = "it follows the pointers in the program's descriptions")]

use super::kernel::Kernel;
use super::memory::GraphMemory;
use super::work::{Filling, Work};
use crate::launch::{Arguments, Launch, Shape};
use crate::memop::Batch;
use crate::memory::Fill;
use crate::prelude::*;
use crate::{context, module, program};

/// The parameters of one kind of node, as a program gives them.
pub trait Description: Copy {
    /// Checks them. `context` may be null, for the current one.
    ///
    /// # Safety
    /// Their pointers must be what CUDA documents.
    unsafe fn work(self, call: &Call, context: CUcontext) -> Result<Work>;
}

/// What gives a node's work in a context. It runs once the other arguments are known to be good.
pub trait Described: FnOnce(CUcontext) -> Result<Work> {}

impl<F: FnOnce(CUcontext) -> Result<Work>> Described for F {}

/// # Safety
/// The parameters must be what CUDA documents, here and in the two functions below.
pub unsafe fn work(call: &Call, parameters: In<impl Description>) -> impl Described {
    // SAFETY: the caller's promise.
    move |context| unsafe { parameters.read()?.work(call, context) }
}

pub unsafe fn allocation(call: &Call, parameters: Out<CUDA_MEM_ALLOC_NODE_PARAMS>) -> impl Described {
    move |_| {
        let given = parameters.read()?;
        // SAFETY: the caller's promise.
        let memory = unsafe { allocate(call, given)? };
        parameters.write(CUDA_MEM_ALLOC_NODE_PARAMS { dptr: memory.address(), ..given })?;
        Ok(Work::Allocate(memory))
    }
}

pub(super) unsafe fn allocate(call: &Call, request: CUDA_MEM_ALLOC_NODE_PARAMS) -> Result<Arc<GraphMemory>> {
    // SAFETY: the caller's promise.
    let access = unsafe { program::list(call, In::new(request.accessDescs), request.accessDescCount) };
    GraphMemory::described(call, request.poolProps, request.bytesize, access)
}

impl Description for CUDA_KERNEL_NODE_PARAMS {
    unsafe fn work(self, call: &Call, _: CUcontext) -> Result<Work> {
        let (handle, context) = match self.func {
            CUfunction::NULL => (CUfunction(self.kern.0), context::named(call, self.ctx)?),
            function => (function, context::named(call, module::context_of(function))?),
        };
        let (grid, block) =
            ([self.gridDimX, self.gridDimY, self.gridDimZ], [self.blockDimX, self.blockDimY, self.blockDimZ]);
        let (function, shape) =
            (module::resolve(handle, &context)?, Shape { grid, block, shared_bytes: self.sharedMemBytes });
        // SAFETY: the caller's promise.
        let launch = unsafe { Launch::new(function, shape, Arguments::new(self.kernelParams, self.extra)?)? };
        let mut kernel = Kernel::new(&launch, &context)?;
        kernel.library_kernel = if kernel.function.handle == handle { CUkernel::NULL } else { CUkernel(handle.0) };
        Ok(Work::Kernel(kernel))
    }
}

/// Copies the fields that two versions of a structure share.
macro_rules! shared_fields {
    ($from:expr => $to:ident { $($field:ident),* }) => {{
        let from = $from;
        #[allow(clippy::needless_update)]
        $to { $($field: from.$field,)* ..Default::default() }
    }};
    ($from:expr => kernel $to:ident { $($field:ident),* }) => {
        shared_fields!($from => $to {
            func, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, kernelParams, extra $(, $field)*
        })
    };
}
pub(super) use shared_fields;

impl Description for CUDA_KERNEL_NODE_PARAMS_v1 {
    unsafe fn work(self, call: &Call, context: CUcontext) -> Result<Work> {
        // SAFETY: the caller's promise.
        unsafe { shared_fields!(self => kernel CUDA_KERNEL_NODE_PARAMS {}).work(call, context) }
    }
}

impl Description for CUDA_BATCH_MEM_OP_NODE_PARAMS {
    unsafe fn work(self, call: &Call, _: CUcontext) -> Result<Work> {
        require(self.ctx != CUcontext::NULL, "the context is null")?;
        let context = context::named(call, self.ctx)?;
        // SAFETY: the caller's promise.
        let operations = unsafe { program::list(call, In::new(self.paramArray), self.count) };
        Work::batch(&Batch::from_cuda(operations, self.flags)?, &context)
    }
}

impl Description for CUDA_MEMCPY3D {
    unsafe fn work(self, call: &Call, context: CUcontext) -> Result<Work> {
        Work::copy(self, context::named(call, context)?.handle)
    }
}

impl Description for CUDA_MEMSET_NODE_PARAMS {
    unsafe fn work(self, call: &Call, context: CUcontext) -> Result<Work> {
        let context = context::named(call, context)?.handle;
        let (address, element_bytes) = (self.dst, self.elementSize as usize);
        let fill = Fill {
            address,
            pitch: self.pitch,
            value: self.value,
            element_bytes,
            width: self.width,
            height: self.height,
        };
        require(fill.check()?.is_some(), "the fill is empty").map(|()| Work::Fill(Filling { given: self, context }))
    }
}

impl Description for CUDA_HOST_NODE_PARAMS {
    unsafe fn work(self, _: &Call, _: CUcontext) -> Result<Work> {
        require(self.r#fn.is_some(), "the function is null").map(|()| Work::Host(self))
    }
}

/// A structure that describes one kind of node to the program.
pub trait Answer: Copy {
    fn of(work: &Work) -> Option<Self>;
}

macro_rules! answers {
    ($($ty:ty: $pattern:pat => $answer:expr,)*) => {$(
        impl Answer for $ty {
            fn of(work: &Work) -> Option<Self> {
                if let $pattern = work { Some($answer) } else { None }
            }
        }
    )*};
}

answers! {
    CUDA_KERNEL_NODE_PARAMS: Work::Kernel(kernel) => kernel.describe(),
    CUDA_KERNEL_NODE_PARAMS_v1: Work::Kernel(kernel) => shared_fields!(kernel.describe() => kernel CUDA_KERNEL_NODE_PARAMS_v1 {}),
    CUDA_MEMCPY3D: Work::Copy(copy) => copy.given,
    CUDA_MEMSET_NODE_PARAMS: Work::Fill(fill) => fill.given,
    CUDA_HOST_NODE_PARAMS: Work::Host(host) => *host,
    CUDA_MEM_ALLOC_NODE_PARAMS: Work::Allocate(memory) => memory.describe(),
    CUDA_BATCH_MEM_OP_NODE_PARAMS: Work::Batch(kernel, operations) =>
        Self { ctx: kernel.context, count: operations.len() as u32, paramArray: operations.as_ptr().cast_mut(), flags: 0 },
    CUdeviceptr: Work::Free(freed) => freed.address(),
    CUgraph: Work::Child(child) => child.0.handle,
    CUevent: Work::Record(event) | Work::Wait(event) => event.handle,
}
