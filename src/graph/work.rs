//! What a node does.

use std::sync::atomic::Ordering::Relaxed;

use super::description::shared_fields;
use super::foreign::Foreign;
use super::kernel::Kernel;
use super::memory::{Freed, GraphMemory};
use super::{Owned, get};
use crate::allocation;
use crate::event::{self, Event};
use crate::memop::Batch;
use crate::memory::Rectangle;
use crate::prelude::*;
use crate::stream::callback::Guarded;

pub enum Work {
    Empty,
    Kernel(Kernel),
    /// From a call of one of AMD's libraries.
    Foreign(Foreign),
    Copy(Box<Transfer>),
    Fill(Filling),
    /// Only in executables: a fill, or a note for a debugger.
    ByKernel(Kernel),
    Host(CUDA_HOST_NODE_PARAMS),
    /// Only in executables.
    GuardedHost(Guarded),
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
    pub context: CUcontext,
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
            Self::Fill(_) | Self::ByKernel(_) => CU_GRAPH_NODE_TYPE_MEMSET,
            Self::Host(_) | Self::GuardedHost(_) => CU_GRAPH_NODE_TYPE_HOST,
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

    /// What CUDA asks of new parameters for one node of an executable.
    pub fn check_replacement(&self, new: &Self) -> Result {
        self.check_kind(new.kind())?;
        let can_become = |old: [usize; 3], new: [usize; 3]| old == new || old[1..] == [1, 1] && new[1..] == [1, 1];
        let owner = |fill: &Filling| allocation::table::find(fill.given.dst).map(|allocation| allocation.context);
        let (has_context, has_shape) = match (self, new) {
            (Self::Kernel(old), Self::Kernel(new)) => (old.context == new.context, true),
            (Self::Batch(old, before), Self::Batch(new, after)) => {
                (old.context == new.context, before.len() == after.len())
            }
            (Self::Record(old), Self::Record(new)) | (Self::Wait(old), Self::Wait(new)) => {
                (old.context == new.context, true)
            }
            (Self::Fill(old), Self::Fill(new)) => {
                let is_same = |(old, new)| old == new || [old, new].contains(&CUcontext::NULL);
                let extent = |fill: &Filling| [fill.given.width, fill.given.height, 1];
                (owner(old).zip(owner(new)).is_none_or(is_same), can_become(extent(old), extent(new)))
            }
            (Self::Copy(old), Self::Copy(new)) => {
                let extent = |copy: &Transfer| [copy.given.WidthInBytes, copy.given.Height, copy.given.Depth];
                (true, can_become(extent(old), extent(new)))
            }
            _ => (true, true),
        };
        require(has_context, "a node of an executable cannot move to another context")?;
        require(has_shape, "in an executable, only a copy or fill of one row can change its size")
    }

    pub fn kernel(&self) -> Option<&Kernel> {
        if let Self::Kernel(kernel) | Self::Batch(kernel, _) | Self::ByKernel(kernel) = self {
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
