//! Nodes: adding them, and reading and changing their parameters.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::attributes::Attributes;
use super::description::{Answer, Description};
use super::memory::{self, GraphMemory};
use super::{Graph, Work};
use crate::prelude::*;

pub struct Node {
    pub handle: CUgraphNode,
    graph: CUgraph,
    /// Orders nodes by age.
    pub(super) serial: u64,
    work: Mutex<Arc<Work>>,
    pub(super) attributes: Mutex<Attributes>,
}

pub(super) static NODES: Table<CUgraphNode, Node> = Table::new(Kind::GraphNode);

impl Node {
    pub(super) fn new(graph: CUgraph, work: Arc<Work>) -> Result<Arc<Self>> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (serial, work) = (NEXT.fetch_add(1, Relaxed), Mutex::new(work));
        NODES.insert(|handle| Self { handle, graph, serial, work, attributes: Mutex::default() })
    }

    pub(super) fn work(&self) -> Arc<Work> {
        self.work.lock().clone()
    }
}

pub(super) fn get(handle: CUgraphNode) -> Result<Pinned<Node>> {
    NODES.find(handle).ok_or_else(|| NODES.invalid(handle, CUDA_ERROR_INVALID_VALUE))
}

pub(super) fn of_kind(handle: CUgraphNode, kind: CUgraphNodeType) -> Result<Pinned<Node>> {
    get(handle).and_then(|node| node.work().check_kind(kind).map(|()| node))
}

pub(super) fn owner(handle: CUgraphNode) -> Result<Pinned<Graph>> {
    super::get(get(handle)?.graph)
}

/// Adds a node. `work` runs once the other arguments are known to be good, since it may take memory or a graph.
///
/// # Safety
/// `after` must be null or lead to `count` nodes, and parameters must be what CUDA documents, here and below.
pub(super) unsafe fn add_with(
    out: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
    work: impl FnOnce() -> Result<Work>,
) -> Result {
    // SAFETY: the caller's promise.
    let (graph, after) = (super::get(graph)?, unsafe { after.slice(count)? });
    out.check().and_then(|()| graph.check_members(after))?;
    out.write(graph.add(Arc::new(work()?), after)?.handle)
}

pub unsafe fn add(
    call: &Call,
    out: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
    parameters: In<impl Description>,
    context: CUcontext,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { add_with(out, graph, after, count, || parameters.read()?.work(call, context)) }
}

pub unsafe fn add_empty(
    _: &Call,
    out: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { add_with(out, graph, after, count, || Ok(Work::Empty)) }
}

pub unsafe fn add_event(
    call: &Call,
    out: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
    event: CUevent,
    kind: CUgraphNodeType,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { add_with(out, graph, after, count, || Work::event(call, event, kind)) }
}

pub unsafe fn add_child(
    _: &Call,
    out: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
    child: CUgraph,
) -> Result {
    require(graph != child, "a graph cannot be its own child")?;
    // SAFETY: the caller's promise.
    unsafe { add_with(out, graph, after, count, || Work::child(child)) }
}

pub unsafe fn add_allocation(
    call: &Call,
    out: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
    parameters: Out<CUDA_MEM_ALLOC_NODE_PARAMS>,
) -> Result {
    let allocate = || {
        let given = parameters.read()?;
        let memory = GraphMemory::described(call, given)?;
        parameters.write(CUDA_MEM_ALLOC_NODE_PARAMS { dptr: memory.address(), ..given })?;
        Ok(Work::Allocate(memory))
    };
    // SAFETY: the caller's promise.
    unsafe { add_with(out, graph, after, count, allocate) }
}

pub unsafe fn add_free(
    _: &Call,
    out: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
    address: CUdeviceptr,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { add_with(out, graph, after, count, || memory::freeing(address)) }
}

pub(super) fn set_work(node: CUgraphNode, work: Work) -> Result {
    let node = of_kind(node, work.kind())?;
    let _old = std::mem::replace(&mut *node.work.lock(), Arc::new(work));
    Ok(())
}

pub unsafe fn set(call: &Call, node: CUgraphNode, parameters: In<impl Description>) -> Result {
    let context = get(node)?.work().context();
    // SAFETY: the caller's promise.
    set_work(node, unsafe { parameters.read()?.work(call, context)? })
}

pub fn set_event(call: &Call, node: CUgraphNode, event: CUevent, kind: CUgraphNodeType) -> Result {
    set_work(node, Work::event(call, event, kind)?)
}

pub fn parameters<A: Answer>(_: &Call, node: CUgraphNode, out: Out<A>) -> Result {
    out.write(A::of(&get(node)?.work()).ok_or(Error::invalid_value("the node is of another type"))?)
}

pub fn event(call: &Call, node: CUgraphNode, out: Out<CUevent>, kind: CUgraphNodeType) -> Result {
    of_kind(node, kind).and_then(|_| parameters(call, node, out))
}

pub fn kind(_: &Call, node: CUgraphNode, out: Out<CUgraphNodeType>) -> Result {
    out.write(get(node)?.work().kind())
}

pub fn find_in_clone(_: &Call, out: Out<CUgraphNode>, original: CUgraphNode, clone: CUgraph) -> Result {
    get(original)?;
    out.write(super::get(clone)?.structure.lock().twin(original)?)
}

pub fn destroy(_: &Call, node: CUgraphNode) -> Result {
    let _removed = owner(node)?.structure.lock().remove(node)?;
    Ok(())
}
