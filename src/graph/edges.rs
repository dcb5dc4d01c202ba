//! The calls that take or give lists of nodes and edges.

use super::structure::{Edge, Structure, Vertex};
use super::{get, node};
use crate::prelude::*;

/// Every edge here waits for the whole of its node, which also satisfies one that asks for less.
pub fn check_data(data: List<CUgraphEdgeData>) -> Result {
    let data = if data.is_null() { &[] } else { data.get()? };
    let is_known = |edge: &CUgraphEdgeData| {
        u32::from(edge.from_port) <= CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER
            && edge.to_port == 0
            && u32::from(edge.r#type) <= CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC
    };
    require(data.iter().all(is_known), "an edge has an unknown port or type")
}

fn given(from: List<CUgraphNode>, to: List<CUgraphNode>, data: List<CUgraphEdgeData>) -> Result<Vec<Edge>> {
    let (from, to) = check_data(data).and_then(|()| Ok((from.get()?, to.get()?)))?;
    Ok(from.iter().copied().zip(to.iter().copied()).collect())
}

pub fn add(
    _: &Call,
    graph: CUgraph,
    from: List<CUgraphNode>,
    to: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
) -> Result {
    get(graph)?.structure.lock().connect(&given(from, to, data)?)
}

pub fn remove(
    _: &Call,
    graph: CUgraph,
    from: List<CUgraphNode>,
    to: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
) -> Result {
    get(graph)?.structure.lock().disconnect(&given(from, to, data)?)
}

/// Gives as many nodes as fit and pads the rest, or gives their number if there is no list.
fn answer(found: &[CUgraphNode], list: Room<CUgraphNode>, data: Room<CUgraphEdgeData>, count: Out<usize>) -> Result {
    if list.is_null() {
        return require(data.is_null(), "edge data needs a list of nodes").and_then(|()| count.write(found.len()));
    }
    let written = found.len().min(list.length());
    count.check().and_then(|()| list.fill(padded(found)))?;
    data.fill(std::iter::repeat_n(CUgraphEdgeData::default(), if data.is_null() { 0 } else { written }))?;
    count.write(written)
}

fn padded(found: &[CUgraphNode]) -> impl Iterator<Item = CUgraphNode> {
    found.iter().copied().chain(std::iter::repeat(CUgraphNode::NULL))
}

fn chosen(structure: &Structure, accepts: fn(&Vertex) -> bool) -> Vec<CUgraphNode> {
    structure.vertices().into_iter().filter(|vertex| accepts(vertex)).map(|vertex| vertex.node.handle).collect()
}

pub fn nodes(_: &Call, graph: CUgraph, list: Room<CUgraphNode>, count: Out<usize>) -> Result {
    answer(&chosen(&get(graph)?.structure.lock(), |_| true), list, Room::default(), count)
}

pub fn roots(_: &Call, graph: CUgraph, list: Room<CUgraphNode>, count: Out<usize>) -> Result {
    let roots = chosen(&get(graph)?.structure.lock(), |vertex| vertex.dependencies.is_empty());
    answer(&roots, list, Room::default(), count)
}

pub fn dependencies(
    _: &Call,
    node: CUgraphNode,
    list: Room<CUgraphNode>,
    data: Room<CUgraphEdgeData>,
    count: Out<usize>,
) -> Result {
    answer(&node::owner(node)?.structure.lock().vertex(node)?.dependencies, list, data, count)
}

pub fn dependents(
    _: &Call,
    node: CUgraphNode,
    list: Room<CUgraphNode>,
    data: Room<CUgraphEdgeData>,
    count: Out<usize>,
) -> Result {
    answer(&node::owner(node)?.structure.lock().vertex(node)?.dependents, list, data, count)
}

pub fn all(
    _: &Call,
    graph: CUgraph,
    from: Room<CUgraphNode>,
    to: Room<CUgraphNode>,
    data: Room<CUgraphEdgeData>,
    count: Out<usize>,
) -> Result {
    require(from.is_null() == to.is_null(), "only one of the two lists is null")?;
    let (earlier, later): (Vec<_>, Vec<_>) = get(graph)?.structure.lock().edges().unzip();
    if !from.is_null() {
        from.fill(padded(&earlier))?;
    }
    answer(&later, to, data, count)
}
