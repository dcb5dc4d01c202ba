//! What a node does.

use std::sync::atomic::Ordering::Relaxed;

use super::description::shared_fields;
use super::foreign::Foreign;
use super::kernel::Kernel;
use super::memory::{Freed, GraphMemory};
use super::{Owned, get};
use crate::event::{self, Event};
use crate::memop::Batch;
use crate::memory::Rectangle;
use crate::prelude::*;

pub enum Work {
    Empty,
    Kernel(Kernel),
    /// From a call of one of AMD's libraries.
    Foreign(Foreign),
    Copy(Box<Transfer>),
    Fill(Filling),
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

pub struct Transfer {
    pub given: CUDA_MEMCPY3D,
    pub checked: Rectangle,
    context: CUcontext,
}

pub struct Filling {
    pub given: CUDA_MEMSET_NODE_PARAMS,
    pub context: CUcontext,
}

impl Filling {
    pub fn to_hip(&self) -> hipMemsetParams {
        let shared = shared_fields!(self.given => hipMemsetParams { elementSize, height, pitch, value, width });
        hipMemsetParams { dst: self.given.dst as _, ..shared }
    }
}

impl Work {
    pub fn batch(batch: &Batch, context: &Arc<Context>) -> Result<Self> {
        Ok(Self::Batch(batch.with_launch(context, |launch| Kernel::new(launch, context))?, batch.to_cuda()))
    }

    pub fn copy(given: CUDA_MEMCPY3D, context: CUcontext) -> Result<Self> {
        let checked = Rectangle::new(&given)?;
        require(!checked.is_empty(), "the copy is empty")
            .map(|()| Self::Copy(Box::new(Transfer { given, checked, context })))
    }

    pub fn event(call: &Call, event: CUevent, kind: CUgraphNodeType) -> Result<Self> {
        require(event != CUevent::NULL, "the event is null")?;
        let event = event::resolve(call, event)?.clone();
        if event.is_shared() {
            return Err(Error::unsupported("a graph cannot use an event that is shared between processes"));
        }
        if kind == CU_GRAPH_NODE_TYPE_WAIT_EVENT {
            return Ok(Self::Wait(event));
        }
        // From now on it stands for the node's work.
        event.is_captured.store(false, Relaxed);
        Ok(Self::Record(event))
    }

    pub fn child(graph: CUgraph) -> Result<Self> {
        get(graph)?.duplicate().map(Self::Child)
    }

    pub fn kind(&self) -> CUgraphNodeType {
        match self {
            Self::Empty => CU_GRAPH_NODE_TYPE_EMPTY,
            Self::Kernel(_) | Self::Foreign(_) => CU_GRAPH_NODE_TYPE_KERNEL,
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

    pub fn check_kind(&self, kind: CUgraphNodeType) -> Result {
        require(self.kind() == kind, "the node is of another type")
    }

    pub fn kernel(&self) -> Option<&Kernel> {
        if let Self::Kernel(kernel) | Self::Batch(kernel, _) | Self::FillByKernel(kernel) = self {
            Some(kernel)
        } else {
            None
        }
    }

    /// The launch of a kernel of the program's, of ours, or of one of AMD's libraries.
    pub fn hip_kernel(&self) -> Option<hipKernelNodeParams> {
        if let Self::Foreign(foreign) = self { foreign.kernel } else { self.kernel().map(Kernel::to_hip) }
    }

    /// The context that a copy or a fill keeps when it changes, or else null.
    pub fn context(&self) -> CUcontext {
        match self {
            Self::Copy(copy) => copy.context,
            Self::Fill(fill) => fill.context,
            _ => CUcontext::NULL,
        }
    }

    /// Whether a change from one to the other is known to be none. Programs capture a graph anew to change a few nodes.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Empty, Self::Empty) => true,
            (Self::Kernel(one), Self::Kernel(other)) => one.is_same_as(other),
            (Self::Record(one), Self::Record(other)) | (Self::Wait(one), Self::Wait(other)) => Arc::ptr_eq(one, other),
            _ => std::ptr::eq(self, other),
        }
    }
}
