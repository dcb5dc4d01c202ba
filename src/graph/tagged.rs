//! The calls that take any type of node in one tagged structure.

#![expect(unsafe_code, reason = "it reads the program's union, and follows the pointers in it")]

use super::description::{self, Description, shared_fields};
use super::memory;
use super::{Work, edges, get, node, update};
use crate::prelude::*;

/// The work of a node that can also be changed later.
///
/// # Safety
/// The member that the type names must be what CUDA documents, here and in the functions below.
unsafe fn work(call: &Call, given: &CUgraphNodeParams) -> Result<Work> {
    let (members, none) = (&given.anonymous, CUcontext::NULL);
    // SAFETY: the caller's promise.
    unsafe {
        match given.r#type {
            CU_GRAPH_NODE_TYPE_KERNEL => {
                shared_fields!(members.kernel => kernel CUDA_KERNEL_NODE_PARAMS { kern, ctx }).work(call, none)
            }
            CU_GRAPH_NODE_TYPE_MEMCPY => members.memcpy.copyParams.work(call, members.memcpy.copyCtx),
            CU_GRAPH_NODE_TYPE_MEMSET => {
                let fill = shared_fields!(members.memset => CUDA_MEMSET_NODE_PARAMS {
                    dst, pitch, value, elementSize, width, height
                });
                fill.work(call, members.memset.ctx)
            }
            CU_GRAPH_NODE_TYPE_HOST => {
                shared_fields!(members.host => CUDA_HOST_NODE_PARAMS { r#fn, userData }).work(call, none)
            }
            CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => {
                let batch = shared_fields!(members.memOp => CUDA_BATCH_MEM_OP_NODE_PARAMS {
                    ctx, count, paramArray, flags
                });
                batch.work(call, none)
            }
            CU_GRAPH_NODE_TYPE_GRAPH if members.graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE => {
                Ok(Work::Child(super::Owned::new(get(members.graph.graph)?.clone())))
            }
            CU_GRAPH_NODE_TYPE_GRAPH => Work::child(members.graph.graph),
            CU_GRAPH_NODE_TYPE_EVENT_RECORD => Work::event(call, members.eventRecord.event, given.r#type),
            CU_GRAPH_NODE_TYPE_WAIT_EVENT => Work::event(call, members.eventWait.event, given.r#type),
            CU_GRAPH_NODE_TYPE_CONDITIONAL => Err(Error::unsupported("HIP's graphs have no conditional nodes")),
            CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL | CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT => {
                Err(Error::unsupported("external semaphores cannot be imported"))
            }
            _ => Err(Error::invalid_value("no node of this type has parameters that can be set")),
        }
    }
}

pub unsafe fn add(
    call: &Call,
    out: Out<CUgraphNode>,
    graph: CUgraph,
    after: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
    parameters: Out<CUgraphNodeParams>,
) -> Result {
    let mut given = parameters.read()?;
    // SAFETY: the caller's promise.
    let described = || unsafe {
        match given.r#type {
            CU_GRAPH_NODE_TYPE_EMPTY => Ok(Work::Empty),
            CU_GRAPH_NODE_TYPE_MEM_FREE => memory::freeing(given.anonymous.free.dptr),
            CU_GRAPH_NODE_TYPE_MEM_ALLOC => {
                let request = shared_fields!(given.anonymous.alloc => CUDA_MEM_ALLOC_NODE_PARAMS {
                    poolProps, accessDescs, accessDescCount, bytesize
                });
                let memory = description::allocate(call, request)?;
                given.anonymous.alloc.dptr = memory.address();
                parameters.write(given).map(|()| Work::Allocate(memory))
            }
            CU_GRAPH_NODE_TYPE_GRAPH if given.anonymous.graph.graph == graph => {
                Err(Error::invalid_value("a graph cannot be its own child"))
            }
            _ => work(call, &given),
        }
    };
    edges::check_data(data).and_then(|()| node::add_with(out, graph, after, described))
}

pub unsafe fn set(call: &Call, node: CUgraphNode, parameters: Out<CUgraphNodeParams>) -> Result {
    let given = parameters.read()?;
    node::of_kind(node, given.r#type)?;
    // SAFETY: the caller's promise.
    node::set_work(node, unsafe { work(call, &given)? })
}

pub unsafe fn set_in(
    call: &Call,
    handle: CUgraphExec,
    node: CUgraphNode,
    parameters: Out<CUgraphNodeParams>,
) -> Result {
    let given = parameters.read()?;
    node::of_kind(node, given.r#type)?;
    // SAFETY: the caller's promise.
    update::set_work(call, handle, node, unsafe { work(call, &given)? })
}
