//! Nodes: adding them, and reading and changing their parameters.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::attributes::Attributes;
use super::description::{Answer, Described};
use super::memory;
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
pub(super) fn add_with(
    out: Out<CUgraphNode>,
    graph: CUgraph,
    after: List<CUgraphNode>,
    work: impl FnOnce() -> Result<Work>,
) -> Result {
    let (graph, after) = (super::get(graph)?, after.get()?);
    out.check().and_then(|()| graph.check_members(after))?;
    out.write(graph.add(Arc::new(work()?), after)?.handle)
}

pub fn add(
    _: &Call,
    out: Out<CUgraphNode>,
    graph: CUgraph,
    after: List<CUgraphNode>,
    work: impl Described,
    context: CUcontext,
) -> Result {
    add_with(out, graph, after, || work(context))
}

pub fn add_empty(_: &Call, out: Out<CUgraphNode>, graph: CUgraph, after: List<CUgraphNode>) -> Result {
    add_with(out, graph, after, || Ok(Work::Empty))
}

pub fn add_event(
    call: &Call,
    out: Out<CUgraphNode>,
    graph: CUgraph,
    after: List<CUgraphNode>,
    event: CUevent,
    kind: CUgraphNodeType,
) -> Result {
    add_with(out, graph, after, || Work::event(call, event, kind))
}

pub fn add_child(_: &Call, out: Out<CUgraphNode>, graph: CUgraph, after: List<CUgraphNode>, child: CUgraph) -> Result {
    require(graph != child, "a graph cannot be its own child")?;
    add_with(out, graph, after, || Work::child(child))
}

pub fn add_free(
    _: &Call,
    out: Out<CUgraphNode>,
    graph: CUgraph,
    after: List<CUgraphNode>,
    address: CUdeviceptr,
) -> Result {
    add_with(out, graph, after, || memory::freeing(address))
}

pub(super) fn set_work(node: CUgraphNode, work: Work) -> Result {
    let node = of_kind(node, work.kind())?;
    let _old = std::mem::replace(&mut *node.work.lock(), Arc::new(work));
    Ok(())
}

pub fn set(_: &Call, node: CUgraphNode, work: impl Described) -> Result {
    let context = get(node)?.work().context();
    set_work(node, work(context)?)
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
