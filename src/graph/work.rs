//! What a node does, in CUDA's terms and in HIP's.

use super::memory::{Freed, GraphMemory};
use super::{Owned, get};
use crate::context;
use crate::event::{self, Event};
use crate::launch::{Arguments, Launch, Shape};
use crate::memop::Batch;
use crate::memory::{Fill, Rectangle};
use crate::module::{self, Function};
use crate::prelude::*;

pub enum Work {
    Empty,
    Kernel(Kernel),
    Copy(Box<Transfer>),
    Fill(CUDA_MEMSET_NODE_PARAMS),
    /// Only in executables.
    FillByKernel(Kernel),
    Host(CUDA_HOST_NODE_PARAMS),
    Record(Arc<Event>),
    Wait(Arc<Event>),
    /// Memory operations, and our kernel that performs them.
    Batch(Kernel, Box<[CUstreamBatchMemOpParams]>),
    // To HIP the rest are empty nodes. An executable has a child's nodes in its place, and memory is allocated early.
    Child(Owned),
    Allocate(Arc<GraphMemory>),
    Free(Freed),
}

// SAFETY: the pointers lead into the value's own buffers, which never change, or are the program's and only passed on.
unsafe impl Send for Work {}
// SAFETY: as above.
unsafe impl Sync for Work {}

pub struct Transfer {
    pub given: CUDA_MEMCPY3D,
    checked: Rectangle,
}

/// A launch with its own copy of the arguments.
pub struct Kernel {
    pub function: Arc<Function>,
    pub context: CUcontext,
    /// The handle by which the program named the function, if that was a `CUkernel`.
    library_kernel: CUkernel,
    hip: hipFunction_t,
    shape: Shape,
    addresses: Box<[*mut c_void]>,
    _arguments: Box<[u128]>,
}

impl Kernel {
    pub fn new(launch: &Launch, context: &Context) -> Result<Self> {
        let function = &launch.function;
        if function.needs.grid_sync && launch.is_cooperative() {
            return Err(grid_sync_in_graph());
        }
        let mut arguments =
            vec![0_u128; (function.parameter_bytes as usize).div_ceil(size_of::<u128>())].into_boxed_slice();
        let start = arguments.as_mut_ptr().cast::<c_void>();
        // SAFETY: each argument was checked to have its parameter's size, and each parameter lies within the buffer.
        let copy = |(parameter, source): (&cuhip_jit::ptx::Parameter, *mut c_void)| unsafe {
            let target = start.add(parameter.offset as usize);
            target.copy_from_nonoverlapping(source, parameter.size as usize);
            target
        };
        Ok(Self {
            function: function.function().clone(),
            context: context.handle,
            library_kernel: CUkernel::NULL,
            hip: function.hip,
            shape: launch.shape,
            addresses: function.parameters.iter().zip(launch.argument_addresses()).map(copy).collect(),
            _arguments: arguments,
        })
    }

    pub fn describe(&self) -> CUDA_KERNEL_NODE_PARAMS {
        let ([x, y, z], [width, height, depth]) = (self.shape.grid, self.shape.block);
        CUDA_KERNEL_NODE_PARAMS {
            func: self.function.handle,
            gridDimX: x,
            gridDimY: y,
            gridDimZ: z,
            blockDimX: width,
            blockDimY: height,
            blockDimZ: depth,
            sharedMemBytes: self.shape.shared_bytes,
            kernelParams: if self.addresses.is_empty() {
                std::ptr::null_mut()
            } else {
                self.addresses.as_ptr().cast_mut()
            },
            extra: std::ptr::null_mut(),
            kern: self.library_kernel,
            ctx: self.context,
        }
    }

    fn to_hip(&self) -> hipKernelNodeParams {
        let dimensions = |[x, y, z]: [u32; 3]| dim3 { x, y, z };
        hipKernelNodeParams {
            blockDim: dimensions(self.shape.block),
            extra: std::ptr::null_mut(),
            func: self.hip.0 as _,
            gridDim: dimensions(self.shape.grid),
            kernelParams: self.describe().kernelParams,
            sharedMemBytes: self.shape.shared_bytes,
        }
    }
}

pub fn grid_sync_in_graph() -> Error {
    Error::unsupported("HIP's graphs cannot launch cooperatively, which this kernel needs to synchronise its grid")
}

/// The parameters of one kind of node, as a program gives them.
pub trait Description: Copy {
    /// The structure that HIP takes for that kind.
    type Hip;

    /// Checks them. `context` may be null, for the current one.
    ///
    /// # Safety
    /// Their pointers must be what CUDA documents.
    unsafe fn work(self, call: &Call, context: CUcontext) -> Result<Work>;

    fn to_hip(work: &Work) -> Self::Hip;
}

impl Description for CUDA_KERNEL_NODE_PARAMS {
    type Hip = hipKernelNodeParams;

    unsafe fn work(self, call: &Call, _: CUcontext) -> Result<Work> {
        let (handle, context) = match self.func {
            CUfunction::NULL => (CUfunction(self.kern.0), context::named(call, self.ctx)?),
            function => (function, context::named(call, module::context_of(function))?),
        };
        require(handle != CUfunction::NULL, "the function is null")?;
        let (grid, block) =
            ([self.gridDimX, self.gridDimY, self.gridDimZ], [self.blockDimX, self.blockDimY, self.blockDimZ]);
        let (function, shape) =
            (module::resolve(handle, &context)?, Shape { grid, block, shared_bytes: self.sharedMemBytes });
        // SAFETY: the caller's promise.
        let launch = unsafe { Launch::new(function, shape, Arguments::new(self.kernelParams, self.extra)?)? };
        let kernel = Kernel::new(&launch, &context)?;
        let library_kernel = if kernel.function.handle == handle { CUkernel::NULL } else { CUkernel(handle.0) };
        Ok(Work::Kernel(Kernel { library_kernel, ..kernel }))
    }

    fn to_hip(work: &Work) -> Self::Hip {
        if let Work::Kernel(kernel) | Work::Batch(kernel, _) = work { kernel.to_hip() } else { Self::Hip::default() }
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
    type Hip = hipKernelNodeParams;

    unsafe fn work(self, call: &Call, context: CUcontext) -> Result<Work> {
        // SAFETY: the caller's promise.
        unsafe { shared_fields!(self => kernel CUDA_KERNEL_NODE_PARAMS {}).work(call, context) }
    }

    fn to_hip(work: &Work) -> Self::Hip {
        CUDA_KERNEL_NODE_PARAMS::to_hip(work)
    }
}

impl Description for CUDA_BATCH_MEM_OP_NODE_PARAMS {
    type Hip = hipKernelNodeParams;

    unsafe fn work(self, call: &Call, _: CUcontext) -> Result<Work> {
        let context = context::named(call, self.ctx)?;
        // SAFETY: the caller's promise.
        Work::batch(&unsafe { Batch::from_cuda(In::new(self.paramArray), self.count, self.flags) }?, &context)
    }

    fn to_hip(work: &Work) -> Self::Hip {
        CUDA_KERNEL_NODE_PARAMS::to_hip(work)
    }
}

impl Description for CUDA_MEMCPY3D {
    type Hip = hipMemcpy3DParms;

    unsafe fn work(self, call: &Call, context: CUcontext) -> Result<Work> {
        context::activate(call, context)?;
        Work::copy(self)
    }

    fn to_hip(work: &Work) -> Self::Hip {
        if let Work::Copy(copy) = work { copy.checked.to_hip() } else { Self::Hip::default() }
    }
}

impl Description for CUDA_MEMSET_NODE_PARAMS {
    type Hip = hipMemsetParams;

    unsafe fn work(self, call: &Call, context: CUcontext) -> Result<Work> {
        context::activate(call, context)?;
        let (address, element_bytes) = (self.dst, self.elementSize as usize);
        let fill = Fill {
            address,
            pitch: self.pitch,
            value: self.value,
            element_bytes,
            width: self.width,
            height: self.height,
        };
        require(fill.check()?.is_some(), "the fill is empty").map(|()| Work::Fill(self))
    }

    fn to_hip(work: &Work) -> Self::Hip {
        let Work::Fill(fill) = work else { return Self::Hip::default() };
        hipMemsetParams {
            dst: fill.dst as _,
            ..shared_fields!(fill => hipMemsetParams { elementSize, height, pitch, value, width })
        }
    }
}

impl Description for CUDA_HOST_NODE_PARAMS {
    type Hip = hipHostNodeParams;

    unsafe fn work(self, _: &Call, _: CUcontext) -> Result<Work> {
        require(self.r#fn.is_some(), "the function is null").map(|()| Work::Host(self))
    }

    fn to_hip(work: &Work) -> Self::Hip {
        if let Work::Host(host) = work {
            shared_fields!(host => hipHostNodeParams { r#fn, userData })
        } else {
            Self::Hip::default()
        }
    }
}

impl Work {
    pub fn batch(batch: &Batch, context: &Arc<Context>) -> Result<Self> {
        Ok(Self::Batch(batch.with_launch(context, |launch| Kernel::new(launch, context))?, batch.to_cuda()))
    }

    pub fn copy(given: CUDA_MEMCPY3D) -> Result<Self> {
        let checked = Rectangle::new(&given)?;
        require(!checked.is_empty(), "the copy is empty").map(|()| Self::Copy(Box::new(Transfer { given, checked })))
    }

    pub fn event(call: &Call, event: CUevent, kind: CUgraphNodeType) -> Result<Self> {
        require(event != CUevent::NULL, "the event is null")?;
        let event = event::resolve(call, event)?.clone();
        Ok(if kind == CU_GRAPH_NODE_TYPE_WAIT_EVENT { Self::Wait(event) } else { Self::Record(event) })
    }

    pub fn child(graph: CUgraph) -> Result<Self> {
        get(graph)?.duplicate().map(Self::Child)
    }

    pub fn kind(&self) -> CUgraphNodeType {
        match self {
            Self::Empty => CU_GRAPH_NODE_TYPE_EMPTY,
            Self::Kernel(_) => CU_GRAPH_NODE_TYPE_KERNEL,
            Self::Copy(_) => CU_GRAPH_NODE_TYPE_MEMCPY,
            Self::Fill(_) | Self::FillByKernel(_) => CU_GRAPH_NODE_TYPE_MEMSET,
            Self::Host(_) => CU_GRAPH_NODE_TYPE_HOST,
            Self::Record(_) => CU_GRAPH_NODE_TYPE_EVENT_RECORD,
            Self::Wait(_) => CU_GRAPH_NODE_TYPE_WAIT_EVENT,
            Self::Batch(..) => CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
            Self::Child(_) => CU_GRAPH_NODE_TYPE_GRAPH,
            Self::Allocate(_) => CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Self::Free(_) => CU_GRAPH_NODE_TYPE_MEM_FREE,
        }
    }

    pub fn is_about_memory(&self) -> bool {
        matches!(self, Self::Allocate(_) | Self::Free(_))
    }

    pub(super) fn add_to(&self, graph: hipGraph_t, after: &[hipGraphNode_t]) -> Result<hipGraphNode_t> {
        let mut node = hipGraphNode_t::NULL;
        let (out, count, after) = (&raw mut node, after.len(), after.as_ptr());
        // SAFETY: the graph and the nodes are live, the parameters were checked, and the output is valid to write.
        unsafe {
            match self {
                Self::Kernel(kernel) | Self::Batch(kernel, _) | Self::FillByKernel(kernel) => {
                    hipGraphAddKernelNode(out, graph, after, count, &kernel.to_hip())
                }
                Self::Copy(copy) => hipGraphAddMemcpyNode(out, graph, after, count, &copy.checked.to_hip()),
                Self::Fill(_) => {
                    hipGraphAddMemsetNode(out, graph, after, count, &CUDA_MEMSET_NODE_PARAMS::to_hip(self))
                }
                Self::Host(_) => hipGraphAddHostNode(out, graph, after, count, &CUDA_HOST_NODE_PARAMS::to_hip(self)),
                Self::Record(event) => hipGraphAddEventRecordNode(out, graph, after, count, event.hip),
                Self::Wait(event) => hipGraphAddEventWaitNode(out, graph, after, count, event.hip),
                Self::Empty | Self::Child(_) | Self::Allocate(_) | Self::Free(_) => {
                    hipGraphAddEmptyNode(out, graph, after, count)
                }
            }
        }?;
        Ok(node)
    }

    /// Gives this work to a node of the same kind.
    pub(super) fn set(&self, node: hipGraphNode_t) -> Result {
        // SAFETY: the node is live, and the parameters were checked.
        unsafe {
            match self {
                Self::Kernel(kernel) | Self::Batch(kernel, _) | Self::FillByKernel(kernel) => {
                    hipGraphKernelNodeSetParams(node, &kernel.to_hip())
                }
                Self::Copy(copy) => hipGraphMemcpyNodeSetParams(node, &copy.checked.to_hip()),
                Self::Fill(fill) if fill.height > 1 => Ok(()),
                Self::Fill(_) => hipGraphMemsetNodeSetParams(node, &CUDA_MEMSET_NODE_PARAMS::to_hip(self)),
                Self::Host(_) => hipGraphHostNodeSetParams(node, &CUDA_HOST_NODE_PARAMS::to_hip(self)),
                Self::Record(event) => hipGraphEventRecordNodeSetEvent(node, event.hip),
                Self::Wait(event) => hipGraphEventWaitNodeSetEvent(node, event.hip),
                Self::Empty | Self::Child(_) | Self::Allocate(_) | Self::Free(_) => Ok(()),
            }
        }
    }

    /// The same for an executable's copy of the node.
    pub(super) fn set_in(&self, executable: hipGraphExec_t, node: hipGraphNode_t) -> Result {
        // SAFETY: the executable and the node are live, and the parameters were checked.
        unsafe {
            match self {
                Self::Kernel(kernel) | Self::Batch(kernel, _) | Self::FillByKernel(kernel) => {
                    hipGraphExecKernelNodeSetParams(executable, node, &kernel.to_hip())
                }
                Self::Copy(copy) => hipGraphExecMemcpyNodeSetParams(executable, node, &mut copy.checked.to_hip()),
                Self::Fill(_) => {
                    hipGraphExecMemsetNodeSetParams(executable, node, &CUDA_MEMSET_NODE_PARAMS::to_hip(self))
                }
                Self::Host(_) => hipGraphExecHostNodeSetParams(executable, node, &CUDA_HOST_NODE_PARAMS::to_hip(self)),
                Self::Record(event) => hipGraphExecEventRecordNodeSetEvent(executable, node, event.hip),
                Self::Wait(event) => hipGraphExecEventWaitNodeSetEvent(executable, node, event.hip),
                Self::Empty | Self::Child(_) | Self::Allocate(_) | Self::Free(_) => Ok(()),
            }
        }
    }
}
