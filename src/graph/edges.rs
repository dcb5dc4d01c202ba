//! The calls that take or give lists of nodes and edges.

use super::structure::{Edge, Structure, Vertex};
use super::{get, node};
use crate::prelude::*;

/// Every edge here waits for the whole of its node, which also satisfies one that asks for less.
///
/// # Safety
/// `data` must be null or lead to `count` values.
pub unsafe fn check_data(data: In<CUgraphEdgeData>, count: usize) -> Result {
    // SAFETY: the caller's promise.
    let data = unsafe { data.slice(if data.is_null() { 0 } else { count })? };
    let is_known = |edge: &CUgraphEdgeData| {
        u32::from(edge.from_port) <= CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER
            && edge.to_port == 0
            && u32::from(edge.r#type) <= CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC
    };
    require(data.iter().all(is_known), "an edge has an unknown port or type")
}

/// # Safety
/// Each list must be null or have `count` values, here and in the two functions below.
unsafe fn given(
    from: In<CUgraphNode>,
    to: In<CUgraphNode>,
    data: In<CUgraphEdgeData>,
    count: usize,
) -> Result<Vec<Edge>> {
    // SAFETY: the caller's promise.
    let (from, to) = unsafe { check_data(data, count).and_then(|()| Ok((from.slice(count)?, to.slice(count)?)))? };
    Ok(from.iter().copied().zip(to.iter().copied()).collect())
}

pub unsafe fn add(
    _: &Call,
    graph: CUgraph,
    from: In<CUgraphNode>,
    to: In<CUgraphNode>,
    data: In<CUgraphEdgeData>,
    count: usize,
) -> Result {
    // SAFETY: the caller's promise.
    get(graph)?.structure.lock().connect(&unsafe { given(from, to, data, count)? })
}

pub unsafe fn remove(
    _: &Call,
    graph: CUgraph,
    from: In<CUgraphNode>,
    to: In<CUgraphNode>,
    data: In<CUgraphEdgeData>,
    count: usize,
) -> Result {
    // SAFETY: the caller's promise.
    get(graph)?.structure.lock().disconnect(&unsafe { given(from, to, data, count)? })
}

/// Gives as many nodes as fit and pads the rest, or gives their number if there is no list.
///
/// # Safety
/// Each list must be null or have room for as many as `count` says, here and in the functions below.
unsafe fn answer(
    found: &[CUgraphNode],
    list: Out<CUgraphNode>,
    data: Out<CUgraphEdgeData>,
    count: Out<usize>,
) -> Result {
    if list.is_null() {
        return require(data.is_null(), "edge data needs a list of nodes").and_then(|()| count.write(found.len()));
    }
    let capacity = count.read()?;
    let written = found.len().min(capacity);
    // SAFETY: the caller's promise.
    unsafe {
        list.write_all(found.iter().copied().chain(std::iter::repeat(CUgraphNode::NULL)).take(capacity))?;
        data.write_all(std::iter::repeat_n(CUgraphEdgeData::default(), if data.is_null() { 0 } else { written }))?;
    }
    count.write(written)
}

fn chosen(structure: &Structure, accepts: fn(&Vertex) -> bool) -> Vec<CUgraphNode> {
    structure.vertices().into_iter().filter(|vertex| accepts(vertex)).map(|vertex| vertex.node.handle).collect()
}

pub unsafe fn nodes(_: &Call, graph: CUgraph, list: Out<CUgraphNode>, count: Out<usize>) -> Result {
    // SAFETY: the caller's promise.
    unsafe { answer(&chosen(&get(graph)?.structure.lock(), |_| true), list, Out::default(), count) }
}

pub unsafe fn roots(_: &Call, graph: CUgraph, list: Out<CUgraphNode>, count: Out<usize>) -> Result {
    let roots = chosen(&get(graph)?.structure.lock(), |vertex| vertex.dependencies.is_empty());
    // SAFETY: the caller's promise.
    unsafe { answer(&roots, list, Out::default(), count) }
}

pub unsafe fn dependencies(
    _: &Call,
    node: CUgraphNode,
    list: Out<CUgraphNode>,
    data: Out<CUgraphEdgeData>,
    count: Out<usize>,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { answer(&node::owner(node)?.structure.lock().vertex(node)?.dependencies, list, data, count) }
}

pub unsafe fn dependents(
    _: &Call,
    node: CUgraphNode,
    list: Out<CUgraphNode>,
    data: Out<CUgraphEdgeData>,
    count: Out<usize>,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { answer(&node::owner(node)?.structure.lock().vertex(node)?.dependents, list, data, count) }
}

pub unsafe fn all(
    _: &Call,
    graph: CUgraph,
    from: Out<CUgraphNode>,
    to: Out<CUgraphNode>,
    data: Out<CUgraphEdgeData>,
    count: Out<usize>,
) -> Result {
    require(from.is_null() == to.is_null(), "only one of the two lists is null")?;
    let (earlier, later): (Vec<_>, Vec<_>) = get(graph)?.structure.lock().edges().unzip();
    let mut capacity = count.read()?;
    // SAFETY: the caller's promise, and `capacity` outlives the call.
    unsafe {
        answer(&earlier, from, Out::default(), Out::new(&mut capacity)).and_then(|()| answer(&later, to, data, count))
    }
}
