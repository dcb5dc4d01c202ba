//! The nodes and edges of one graph. Nothing here recurses along edges, or looks at all nodes to change one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Work;
use super::node::{NODES, Node};
use crate::prelude::*;

pub struct Vertex {
    pub node: Arc<Node>,
    /// Both in the order in which the edges were made.
    pub dependencies: Vec<CUgraphNode>,
    pub dependents: Vec<CUgraphNode>,
}

/// The node that comes first, and the one that waits for it.
pub type Edge = (CUgraphNode, CUgraphNode);

#[derive(Default)]
pub struct Structure {
    vertices: FxHashMap<CUgraphNode, Vertex>,
    /// In a clone, the node for each of the original's.
    twins: FxHashMap<CUgraphNode, CUgraphNode>,
    allocates: bool,
    freed: FxHashSet<CUdeviceptr>,
}

const STRANGER: &str = "a node is not one of this graph";

fn are_distinct<T: std::hash::Hash + Eq>(items: &[T]) -> bool {
    items.len() < 2 || items.iter().collect::<FxHashSet<_>>().len() == items.len()
}

impl Structure {
    pub fn vertex(&self, node: CUgraphNode) -> Result<&Vertex> {
        self.vertices.get(&node).ok_or(Error::invalid_value(STRANGER))
    }

    /// In the order in which they were added.
    pub fn vertices(&self) -> Vec<&Vertex> {
        let mut vertices: Vec<_> = self.vertices.values().collect();
        vertices.sort_unstable_by_key(|vertex| vertex.node.serial);
        vertices
    }

    pub fn edges(&self) -> impl Iterator<Item = Edge> {
        self.vertices().into_iter().flat_map(|from| from.dependents.iter().map(|&to| (from.node.handle, to)))
    }

    pub fn check_members(&self, nodes: &[CUgraphNode]) -> Result {
        require(nodes.iter().all(|node| self.vertices.contains_key(node)), STRANGER)?;
        require(are_distinct(nodes), "a node is listed twice")
    }

    pub fn add(&mut self, graph: CUgraph, work: Arc<Work>, after: &[CUgraphNode]) -> Result<Arc<Node>> {
        self.check_members(after)?;
        if let Work::Free(freed) = &*work {
            require(self.freed.insert(freed.address()), "the graph frees this memory already")?;
        }
        self.allocates |= matches!(*work, Work::Allocate(_));
        let node = Node::new(graph, work)?;
        self.vertices.insert(node.handle, Vertex { node: node.clone(), dependencies: vec![], dependents: vec![] });
        after.iter().for_each(|&earlier| self.link((earlier, node.handle)));
        Ok(node)
    }

    /// Gives back the node, which the caller drops once the graph is unlocked.
    pub fn remove(&mut self, node: CUgraphNode) -> Result<Arc<Node>> {
        self.check_has_no_memory()?;
        let vertex = self.vertices.remove(&node).ok_or(Error::invalid_value(STRANGER))?;
        vertex.dependencies.iter().for_each(|&earlier| self.unlink((earlier, node)));
        vertex.dependents.iter().for_each(|&later| self.unlink((node, later)));
        NODES.remove(node);
        Ok(vertex.node)
    }

    /// Adds all of the edges or none.
    pub fn connect(&mut self, edges: &[Edge]) -> Result {
        require(are_distinct(edges), "an edge is listed twice")?;
        for &edge in edges {
            require(!self.has(edge)? && edge.0 != edge.1, "an edge exists already, or leads back to its node")?;
        }
        edges.iter().for_each(|&edge| self.link(edge));
        Ok(())
    }

    /// Removes all of the edges or none.
    pub fn disconnect(&mut self, edges: &[Edge]) -> Result {
        self.check_has_no_memory()?;
        edges.iter().try_for_each(|&edge| require(self.has(edge)?, "the graph has no such edge"))?;
        edges.iter().for_each(|&edge| self.unlink(edge));
        Ok(())
    }

    fn has(&self, (from, to): Edge) -> Result<bool> {
        let (leaving, arriving) = (&self.vertex(from)?.dependents, &self.vertex(to)?.dependencies);
        Ok(if leaving.len() < arriving.len() { leaving.contains(&to) } else { arriving.contains(&from) })
    }

    fn link(&mut self, (from, to): Edge) {
        self.vertices.entry(from).and_modify(|vertex| vertex.dependents.push(to));
        self.vertices.entry(to).and_modify(|vertex| vertex.dependencies.push(from));
    }

    fn unlink(&mut self, (from, to): Edge) {
        self.vertices.entry(from).and_modify(|vertex| vertex.dependents.retain(|&other| other != to));
        self.vertices.entry(to).and_modify(|vertex| vertex.dependencies.retain(|&other| other != from));
    }

    fn check_has_no_memory(&self) -> Result {
        if self.allocates || !self.freed.is_empty() {
            let reason = "a graph that allocates or frees cannot be cloned or nested, or lose nodes or edges";
            return Err(Error::new(CUDA_ERROR_NOT_SUPPORTED, reason));
        }
        Ok(())
    }

    /// The same structure for another graph.
    pub fn duplicate(&self, graph: CUgraph) -> Result<Self> {
        self.check_has_no_memory()?;
        let (mut clone, vertices) = (Self::default(), self.vertices());
        for Vertex { node, .. } in &vertices {
            let work = match &*node.work() {
                Work::Child(child) => Arc::new(Work::Child(child.0.duplicate()?)),
                _ => node.work(),
            };
            let twin = clone.add(graph, work, &[])?;
            twin.attributes.lock().clone_from(&node.attributes.lock());
            clone.twins.insert(node.handle, twin.handle);
        }
        for Vertex { node, dependencies, .. } in vertices {
            dependencies.iter().for_each(|earlier| clone.link((clone.twins[earlier], clone.twins[&node.handle])));
        }
        Ok(clone)
    }

    pub fn twin(&self, original: CUgraphNode) -> Result<CUgraphNode> {
        let twin = self.twins.get(&original).filter(|twin| self.vertices.contains_key(twin));
        twin.copied().ok_or(Error::invalid_value("the graph has no clone of the node"))
    }
}

impl Drop for Structure {
    fn drop(&mut self) {
        self.vertices.keys().for_each(|&node| drop(NODES.remove(node)));
    }
}
