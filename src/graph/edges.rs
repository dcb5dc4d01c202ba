//! Lists of nodes and edges, on their way to HIP and back.

use super::node::{self, Node};
use super::{Graph, get};
use crate::prelude::*;

/// HIP's handles of the nodes in a list of the program's.
pub struct Nodes(Vec<hipGraphNode_t>);

impl Argument for Nodes {
    type Backend = *const hipGraphNode_t;

    fn pass(&mut self) -> Self::Backend {
        self.0.as_ptr()
    }
}

/// # Safety
/// `list` must be null or lead to `count` nodes.
pub unsafe fn given(_: &Call, graph: CUgraph, list: In<CUgraphNode>, count: usize) -> Result<Nodes> {
    // SAFETY: the caller's promise.
    get(graph)?.members(unsafe { list.slice(count)? }).map(Nodes)
}

/// Every edge here waits for the whole of its node, which also satisfies one that asks for less.
///
/// # Safety
/// `data` must be null or lead to `count` values.
pub unsafe fn check_data(_: &Call, data: In<CUgraphEdgeData>, count: usize) -> Result {
    // SAFETY: the caller's promise.
    let data = unsafe { data.slice(if data.is_null() { 0 } else { count })? };
    let is_known = |edge: &CUgraphEdgeData| {
        u32::from(edge.from_port) <= CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER
            && edge.to_port == 0
            && u32::from(edge.r#type) <= CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC
    };
    require(data.iter().all(is_known), "an edge has an unknown port or type")
}

/// HIP fails on an empty list.
pub fn are_none(_: &Call, graph: CUgraph, count: usize) -> Result<bool> {
    get(graph).map(|_| count == 0)
}

impl Graph {
    fn edge_count(&self) -> Result<usize> {
        let (mut count, none) = (0, std::ptr::null_mut());
        // SAFETY: the graph is live and the output is valid to write.
        unsafe { hipGraphGetEdges(self.hip, none, none, &mut count) }.map(|()| count)
    }

    /// The nodes that `node` directly depends on, in the order in which those edges were made.
    pub(super) fn dependencies(&self, node: &Node) -> Result<Vec<Arc<Node>>> {
        neighbours_of(node, hipGraphNodeGetDependencies)?.into_iter().map(|hip| self.node(hip)).collect()
    }

    /// Removes the edges that leave `node`. When HIP 6.1 destroys a node, it misses some of them.
    pub(super) fn release_dependents(&self, node: &Node) -> Result {
        neighbours_of(node, hipGraphNodeGetDependentNodes)?.iter().try_for_each(|dependent| {
            // SAFETY: the graph and both nodes are live, and each list holds one node.
            unsafe { hipGraphRemoveDependencies(self.hip, &node.hip, dependent, 1) }
        })
    }
}

fn neighbours_of(
    node: &Node,
    list: unsafe fn(hipGraphNode_t, *mut hipGraphNode_t, *mut usize) -> Result,
) -> Result<Vec<hipGraphNode_t>> {
    let mut count = 0;
    // SAFETY: the node is live and the output is valid to write.
    unsafe { list(node.hip, std::ptr::null_mut(), &mut count)? };
    let mut found = vec![hipGraphNode_t::NULL; count];
    // SAFETY: as above, and the list has room for `count` nodes.
    unsafe { list(node.hip, found.as_mut_ptr(), &mut count) }.map(|()| found)
}

/// Room for all the nodes that HIP can list. As many as fit go on to the program's list.
pub struct Listed {
    graph: Arc<Graph>,
    room: Vec<hipGraphNode_t>,
    is_by_age: bool,
    list: Out<CUgraphNode>,
    data: Out<CUgraphEdgeData>,
    capacity: usize,
    count: Out<usize>,
}

impl Listed {
    fn new(
        graph: Arc<Graph>,
        room: usize,
        list: Out<CUgraphNode>,
        data: Out<CUgraphEdgeData>,
        count: Out<usize>,
    ) -> Result<Self> {
        count.check()?;
        require(data.is_null() || !list.is_null(), "edge data needs a list of nodes")?;
        let capacity = if list.is_null() { 0 } else { count.read()? };
        Ok(Self { graph, room: vec![hipGraphNode_t::NULL; room], is_by_age: false, list, data, capacity, count })
    }
}

impl Argument for Listed {
    type Backend = *mut hipGraphNode_t;

    fn pass(&mut self) -> Self::Backend {
        self.room.as_mut_ptr()
    }

    fn finish(self, _: &Call) -> Result {
        let found = self.room.iter().take_while(|&&hip| hip != hipGraphNode_t::NULL).map(|&hip| self.graph.node(hip));
        let mut found = found.collect::<Result<Vec<_>>>()?;
        if self.is_by_age {
            found.sort_by_key(|node| node.serial);
        }
        let handles = found.iter().map(|node| node.handle).chain(std::iter::repeat(CUgraphNode::NULL));
        let written = found.len().min(self.capacity);
        // SAFETY: the functions that make this are promised that both lists have this capacity.
        unsafe {
            self.list.write_all(handles.take(self.capacity))?;
            self.data.write_all(std::iter::repeat_n(
                CUgraphEdgeData::default(),
                if self.data.is_null() { 0 } else { written },
            ))?;
        }
        self.count.write(if self.list.is_null() { found.len() } else { written })
    }
}

/// # Safety
/// Each list must be null or have room for as many as `count` says, here and in the two functions below.
pub unsafe fn nodes(_: &Call, graph: CUgraph, list: Out<CUgraphNode>, count: Out<usize>) -> Result<Listed> {
    let graph = get(graph)?.clone();
    let room = graph.nodes.lock().len();
    Ok(Listed { is_by_age: true, ..Listed::new(graph, room, list, Out::default(), count)? })
}

pub unsafe fn neighbours(
    _: &Call,
    node: CUgraphNode,
    list: Out<CUgraphNode>,
    data: Out<CUgraphEdgeData>,
    count: Out<usize>,
) -> Result<Listed> {
    let graph = node::get(node)?.owner.clone();
    let room = graph.nodes.lock().len();
    Listed::new(graph, room, list, data, count)
}

/// One end of each edge. Both ends are asked for, or neither.
pub unsafe fn ends(
    _: &Call,
    graph: CUgraph,
    list: Out<CUgraphNode>,
    other: Out<CUgraphNode>,
    data: Out<CUgraphEdgeData>,
    count: Out<usize>,
) -> Result<Listed> {
    require(list.is_null() == other.is_null(), "only one of the two lists is null")?;
    let graph = get(graph)?.clone();
    let room = graph.edge_count()?;
    Listed::new(graph, room, list, data, count)
}

pub fn room_for_nodes(_: &Call, graph: CUgraph) -> Result<ByPointer<usize>> {
    Ok(ByPointer(get(graph)?.nodes.lock().len()))
}

pub fn room_for_neighbours(call: &Call, node: CUgraphNode) -> Result<ByPointer<usize>> {
    room_for_nodes(call, node::get(node)?.graph)
}

pub fn room_for_edges(_: &Call, graph: CUgraph) -> Result<ByPointer<usize>> {
    get(graph)?.edge_count().map(ByPointer)
}
