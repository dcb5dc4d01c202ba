//! Graphs.
//!
//! HIP keeps each graph's edges and runs its executables. Each node also has our record of its [`Work`], which answers
//! in CUDA's terms and keeps alive what the node uses. HIP never captures a stream: `capture` adds the nodes itself.

pub mod attributes;
pub mod capture;
pub mod edges;
pub mod executable;
mod fill;
pub mod memory;
pub mod node;
mod plan;
pub mod tagged;
pub mod user_object;
pub mod work;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::prelude::*;
use node::{NODES, Node};
use user_object::Reference;
pub use work::Work;

pub struct Graph {
    pub handle: CUgraph,
    hip: hipGraph_t,
    nodes: Mutex<FxHashMap<hipGraphNode_t, Arc<Node>>>,
    user_objects: Mutex<Vec<Reference>>,
}

static GRAPHS: Table<CUgraph, Graph> = Table::new(Kind::Graph);

impl Graph {
    fn adopt(hip: hipGraph_t) -> Result<Arc<Self>> {
        GRAPHS.insert(|handle| Self { handle, hip, nodes: Mutex::default(), user_objects: Mutex::default() })
    }

    fn empty() -> Result<Owned> {
        let mut hip = hipGraph_t::NULL;
        // SAFETY: the output is valid to write.
        unsafe { hipGraphCreate(&mut hip, 0)? };
        Self::adopt(hip).map(Owned)
    }

    /// In the order in which they were added.
    fn nodes(&self) -> Vec<Arc<Node>> {
        let mut nodes: Vec<_> = self.nodes.lock().values().cloned().collect();
        nodes.sort_by_key(|node| node.serial);
        nodes
    }

    fn node(&self, hip: hipGraphNode_t) -> Result<Arc<Node>> {
        self.nodes
            .lock()
            .get(&hip)
            .cloned()
            .ok_or(Error::new(CUDA_ERROR_UNKNOWN, "HIP named a node that we do not know"))
    }

    /// Adds a node after others of this graph.
    fn add(self: &Arc<Self>, work: Arc<Work>, after: &[CUgraphNode]) -> Result<Arc<Node>> {
        let hip = work.add_to(self.hip, &self.members(after)?)?;
        Node::adopt(self, hip, work, CUgraphNode::NULL)
    }

    /// HIP's handles of some nodes, each of which must be in this graph.
    fn members(&self, handles: &[CUgraphNode]) -> Result<Vec<hipGraphNode_t>> {
        let member = |&handle| {
            let node = node::get(handle)?;
            require(node.graph == self.handle, "a node belongs to another graph").map(|()| node.hip)
        };
        handles.iter().map(member).collect()
    }

    fn check_copyable(&self) -> Result {
        if self.nodes.lock().values().any(|node| node.work().is_about_memory()) {
            return Err(Error::new(
                CUDA_ERROR_NOT_SUPPORTED,
                "a graph that allocates or frees cannot be cloned or nested",
            ));
        }
        Ok(())
    }

    fn duplicate(&self) -> Result<Owned> {
        self.check_copyable()?;
        let mut hip = hipGraph_t::NULL;
        // SAFETY: the graph is live and the output is valid to write.
        unsafe { hipGraphClone(&mut hip, self.hip)? };
        self.adopt_clone(hip)
    }

    /// Makes the records for HIP's clone of this graph.
    fn adopt_clone(&self, hip: hipGraph_t) -> Result<Owned> {
        let clone = Owned(Self::adopt(hip)?);
        for node in self.nodes() {
            let mut twin = hipGraphNode_t::NULL;
            // SAFETY: the node and the clone are live, and the output is valid to write.
            unsafe { hipGraphNodeFindInClone(&mut twin, node.hip, hip)? };
            let work = match &*node.work() {
                Work::Child(child) => Arc::new(Work::Child(child.0.duplicate()?)),
                _ => node.work(),
            };
            Node::adopt(&clone.0, twin, work, node.handle)?.attributes.lock().clone_from(&node.attributes.lock());
        }
        clone.0.user_objects.lock().clone_from(&self.user_objects.lock());
        Ok(clone)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        self.nodes.get_mut().values().for_each(|node| drop(NODES.remove(node.handle)));
        // SAFETY: the graph is live and this is its last owner.
        if let Err(error) = unsafe { hipGraphDestroy(self.hip) } {
            log::debug!("a graph could not be destroyed: {error}");
        }
    }
}

/// A graph that the driver owns. Its handle goes stale with this.
pub struct Owned(Arc<Graph>);

impl Owned {
    /// Leaves it to the program to destroy the graph.
    fn hand_over(self) -> CUgraph {
        let graph = std::mem::ManuallyDrop::new(self);
        // SAFETY: the field is moved out of a value that is never dropped.
        unsafe { std::ptr::read(&graph.0) }.handle
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        GRAPHS.remove(self.0.handle);
    }
}

impl Argument for Pinned<Graph> {
    type Backend = hipGraph_t;

    fn pass(&mut self) -> hipGraph_t {
        self.hip
    }
}

fn get(handle: CUgraph) -> Result<Pinned<Graph>> {
    GRAPHS.find(handle).ok_or_else(|| GRAPHS.invalid(handle, CUDA_ERROR_INVALID_VALUE))
}

pub fn resolve(_: &Call, handle: CUgraph) -> Result<Pinned<Graph>> {
    get(handle)
}

pub fn created(_: &Call, out: Out<CUgraph>) -> Result<impl Argument<Backend = *mut hipGraph_t>> {
    out.check().map(|()| Output::new(hipGraph_t::NULL, move |_, hip| out.write(Graph::adopt(hip)?.handle)))
}

pub fn cloned(_: &Call, out: Out<CUgraph>, original: CUgraph) -> Result<impl Argument<Backend = *mut hipGraph_t>> {
    let original = get(original)?;
    out.check().and_then(|()| original.check_copyable())?;
    Ok(Output::new(hipGraph_t::NULL, move |_, hip| out.write(original.adopt_clone(hip)?.hand_over())))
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
