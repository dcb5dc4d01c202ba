//! Graphs.
//!
//! Nodes and edges are ours: HIP's graphs recurse along their edges and clone in quadratic time. Each node has its
//! [`Work`], which answers in CUDA's terms and keeps alive what the node uses. HIP sees only the short pieces of an
//! executable (`part` and `segment`). It never captures a stream either: `capture` adds the nodes itself.

pub mod allocation;
pub mod attributes;
pub mod capture;
pub mod description;
pub mod dot;
pub mod edges;
pub mod executable;
mod fill;
pub mod foreign;
mod kernel;
pub mod memory;
pub mod node;
pub mod notes;
mod part;
mod pieces;
mod plan;
mod segment;
mod structure;
pub mod tagged;
pub mod update;
pub mod user_object;
pub mod work;

use parking_lot::Mutex;

use crate::prelude::*;
use node::Node;
use structure::Structure;
use user_object::Reference;
pub use work::Work;

pub struct Graph {
    pub handle: CUgraph,
    structure: Mutex<Structure>,
    user_objects: Mutex<Vec<Reference>>,
}

static GRAPHS: Table<CUgraph, Graph> = Table::new(Kind::Graph);

impl Graph {
    fn empty() -> Result<Owned> {
        GRAPHS
            .insert(|handle| Self { handle, structure: Mutex::default(), user_objects: Mutex::default() })
            .map(Owned::new)
    }

    /// Adds a node after others of this graph.
    fn add(&self, work: Arc<Work>, after: &[CUgraphNode]) -> Result<Arc<Node>> {
        self.structure.lock().add(self.handle, work, after)
    }

    /// Each node must be in this graph, and named once.
    fn check_members(&self, nodes: &[CUgraphNode]) -> Result {
        self.structure.lock().check_members(nodes)
    }

    fn duplicate(&self) -> Result<Owned> {
        let clone = Self::empty()?;
        let structure = self.structure.lock().duplicate(clone.0.handle)?;
        *clone.0.structure.lock() = structure;
        clone.0.user_objects.lock().clone_from(&self.user_objects.lock());
        Ok(clone)
    }
}

/// A graph that the driver owns. Its handle goes stale with this, unless it has been handed over.
pub struct Owned(Arc<Graph>, Option<CUgraph>);

impl Owned {
    fn new(graph: Arc<Graph>) -> Self {
        let handle = graph.handle;
        Self(graph, Some(handle))
    }

    /// Leaves it to the program to destroy the graph.
    fn hand_over(mut self) -> CUgraph {
        self.1 = None;
        self.0.handle
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.1.map(|handle| GRAPHS.remove(handle));
    }
}

fn get(handle: CUgraph) -> Result<Pinned<Graph>> {
    GRAPHS.find(handle).ok_or_else(|| GRAPHS.invalid(handle, CUDA_ERROR_INVALID_VALUE))
}

pub fn create(_: &Call, out: Out<CUgraph>, flags: u32) -> Result {
    out.check().and(require(flags == 0, "the flags must be 0"))?;
    out.write(Graph::empty()?.hand_over())
}

pub fn clone(_: &Call, out: Out<CUgraph>, original: CUgraph) -> Result {
    out.check()?;
    out.write(get(original)?.duplicate()?.hand_over())
}

pub fn destroy(_: &Call, handle: CUgraph) -> Result {
    if capture::is_building(handle) {
        return Err(Error::new(CUDA_ERROR_ILLEGAL_STATE, "a stream is being captured into the graph"));
    }
    GRAPHS.remove(handle).map(drop).ok_or_else(|| GRAPHS.invalid(handle, CUDA_ERROR_INVALID_VALUE))
}

/// Graphs outlive contexts, but captures do not.
pub fn release(_: &Call, context: &Context) {
    capture::abandon_all(context);
}
