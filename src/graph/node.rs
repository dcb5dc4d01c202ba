//! Nodes: adding them, and reading and changing their parameters.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::attributes::Attributes;
use super::work::{Description, Work, shared_fields};
use super::{Graph, executable};
use crate::prelude::*;

pub struct Node {
    pub handle: CUgraphNode,
    pub(super) graph: CUgraph,
    pub(super) hip: hipGraphNode_t,
    /// Orders nodes by age.
    pub(super) serial: u64,
    /// The node that this is a clone of, or null.
    original: CUgraphNode,
    pub(super) work: Mutex<Arc<Work>>,
    pub(super) attributes: Mutex<Attributes>,
}

pub(super) static NODES: Table<CUgraphNode, Node> = Table::new(Kind::GraphNode);

impl Node {
    pub(super) fn adopt(
        graph: &Graph,
        hip: hipGraphNode_t,
        work: Arc<Work>,
        original: CUgraphNode,
    ) -> Result<Arc<Self>> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (serial, work, attributes) = (NEXT.fetch_add(1, Relaxed), Mutex::new(work), Mutex::default());
        let node =
            NODES.insert(|handle| Self { handle, graph: graph.handle, hip, serial, original, work, attributes })?;
        graph.nodes.lock().insert(hip, node.clone());
        Ok(node)
    }

    pub(super) fn work(&self) -> Arc<Work> {
        self.work.lock().clone()
    }

    pub(super) fn check_kind(&self, kind: CUgraphNodeType) -> Result {
        require(self.work.lock().kind() == kind, "the node is of another type")
    }
}

/// A node whose graph stays alive for the call.
pub struct Held {
    node: Pinned<Node>,
    pub(super) owner: Pinned<Graph>,
}

impl std::ops::Deref for Held {
    type Target = Arc<Node>;

    fn deref(&self) -> &Arc<Node> {
        &self.node
    }
}

impl Argument for Held {
    type Backend = hipGraphNode_t;

    fn pass(&mut self) -> hipGraphNode_t {
        self.node.hip
    }
}

pub(super) fn get(handle: CUgraphNode) -> Result<Held> {
    let node = NODES.find(handle).ok_or_else(|| NODES.invalid(handle, CUDA_ERROR_INVALID_VALUE))?;
    Ok(Held { owner: super::get(node.graph)?, node })
}

pub fn resolve(_: &Call, handle: CUgraphNode) -> Result<Held> {
    get(handle)
}

pub fn of_kind(_: &Call, handle: CUgraphNode, kind: CUgraphNodeType) -> Result<Held> {
    get(handle).and_then(|node| node.check_kind(kind).map(|()| node))
}

fn added_with(
    out: Out<CUgraphNode>,
    graph: CUgraph,
    work: Work,
) -> Result<impl Argument<Backend = *mut hipGraphNode_t>> {
    let graph = super::get(graph)?;
    out.check()?;
    Ok(Output::new(hipGraphNode_t::NULL, move |_, hip| {
        out.write(Node::adopt(&graph, hip, Arc::new(work), CUgraphNode::NULL)?.handle)
    }))
}

/// For the node that HIP adds. It is empty until `first` or `first_event` gives it its work.
pub fn added(_: &Call, out: Out<CUgraphNode>, graph: CUgraph) -> Result<impl Argument<Backend = *mut hipGraphNode_t>> {
    added_with(out, graph, Work::Empty)
}

pub fn added_child(
    _: &Call,
    out: Out<CUgraphNode>,
    graph: CUgraph,
    child: CUgraph,
) -> Result<impl Argument<Backend = *mut hipGraphNode_t>> {
    require(graph != child, "a graph cannot be its own child")?;
    added_with(out, graph, Work::child(child)?)
}

pub fn added_allocation(
    call: &Call,
    out: Out<CUgraphNode>,
    graph: CUgraph,
    parameters: Out<CUDA_MEM_ALLOC_NODE_PARAMS>,
) -> Result<impl Argument<Backend = *mut hipGraphNode_t>> {
    let memory = super::memory::GraphMemory::described(call, parameters.read()?)?;
    parameters.write(memory.describe())?;
    added_with(out, graph, Work::Allocate(memory))
}

pub fn added_free(
    _: &Call,
    out: Out<CUgraphNode>,
    graph: CUgraph,
    address: CUdeviceptr,
) -> Result<impl Argument<Backend = *mut hipGraphNode_t>> {
    added_with(out, graph, super::memory::free_in(&*super::get(graph)?, address)?)
}

/// Where new work goes once HIP has accepted it.
enum Target {
    Added(Out<CUgraphNode>),
    Existing(Arc<Node>),
}

/// New work on its way to HIP. `P` is the form in which HIP takes it.
pub struct Change<P> {
    parameters: P,
    work: Work,
    target: Target,
}

impl<P: Argument> Argument for Change<P> {
    type Backend = P::Backend;

    fn pass(&mut self) -> P::Backend {
        self.parameters.pass()
    }

    fn finish(self, _: &Call) -> Result {
        let node = match self.target {
            Target::Added(out) => get(out.read()?)?.clone(),
            Target::Existing(node) => node,
        };
        let _old = std::mem::replace(&mut *node.work.lock(), Arc::new(self.work));
        Ok(())
    }
}

fn change<P>(target: Target, parameters: P, work: Work) -> Result<Change<P>> {
    if let Target::Existing(node) = &target {
        node.check_kind(work.kind())?;
    }
    Ok(Change { parameters, work, target })
}

type Described<D> = Result<Change<ByPointer<<D as Description>::Hip>>>;

unsafe fn described<D: Description>(
    call: &Call,
    target: Target,
    parameters: In<D>,
    context: CUcontext,
) -> Described<D> {
    // SAFETY: the caller's promise.
    let work = unsafe { parameters.read()?.work(call, context)? };
    change(target, ByPointer(D::to_hip(&work)), work)
}

/// The parameters of a node that is being added.
///
/// # Safety
/// Their pointers must be what CUDA documents, here and in the two functions below.
pub unsafe fn first<D: Description>(
    call: &Call,
    out: Out<CUgraphNode>,
    parameters: In<D>,
    context: CUcontext,
) -> Described<D> {
    // SAFETY: the caller's promise.
    unsafe { described(call, Target::Added(out), parameters, context) }
}

/// New parameters for a node of a graph.
pub unsafe fn next<D: Description>(call: &Call, node: CUgraphNode, parameters: In<D>) -> Described<D> {
    // SAFETY: the caller's promise.
    unsafe { described(call, Target::Existing(get(node)?.clone()), parameters, CUcontext::NULL) }
}

/// New parameters for a node of an executable.
pub unsafe fn next_in<D: Description>(
    call: &Call,
    within: CUgraphExec,
    node: CUgraphNode,
    parameters: In<D>,
    context: CUcontext,
) -> Described<D> {
    // SAFETY: the caller's promise.
    unsafe { described(call, Target::Existing(executable::twin(within, node)?), parameters, context) }
}

fn event_change(
    call: &Call,
    target: Target,
    event: CUevent,
    kind: CUgraphNodeType,
) -> Result<Change<Pinned<crate::event::Event>>> {
    let work = Work::event(call, event, kind)?;
    change(target, crate::event::resolve(call, event)?, work)
}

pub fn first_event(
    call: &Call,
    out: Out<CUgraphNode>,
    event: CUevent,
    kind: CUgraphNodeType,
) -> Result<impl Argument<Backend = hipEvent_t>> {
    event_change(call, Target::Added(out), event, kind)
}

pub fn next_event(
    call: &Call,
    node: CUgraphNode,
    event: CUevent,
    kind: CUgraphNodeType,
) -> Result<impl Argument<Backend = hipEvent_t>> {
    event_change(call, Target::Existing(get(node)?.clone()), event, kind)
}

pub fn next_event_in(
    call: &Call,
    within: CUgraphExec,
    node: CUgraphNode,
    event: CUevent,
    kind: CUgraphNodeType,
) -> Result<impl Argument<Backend = hipEvent_t>> {
    event_change(call, Target::Existing(executable::twin(within, node)?), event, kind)
}

/// A structure that describes one kind of node to the program.
pub trait Answer: Copy {
    fn of(work: &Work) -> Option<Self>;
}

macro_rules! answers {
    ($($ty:ty: $pattern:pat => $answer:expr,)*) => {$(
        impl Answer for $ty {
            fn of(work: &Work) -> Option<Self> {
                if let $pattern = work { Some($answer) } else { None }
            }
        }
    )*};
}

answers! {
    CUDA_KERNEL_NODE_PARAMS: Work::Kernel(kernel) => kernel.describe(),
    CUDA_KERNEL_NODE_PARAMS_v1: Work::Kernel(kernel) => shared_fields!(kernel.describe() => kernel CUDA_KERNEL_NODE_PARAMS_v1 {}),
    CUDA_MEMCPY3D: Work::Copy(copy) => copy.given,
    CUDA_MEM_ALLOC_NODE_PARAMS: Work::Allocate(memory) => memory.describe(),
    CUDA_BATCH_MEM_OP_NODE_PARAMS: Work::Batch(kernel, operations) =>
        Self { ctx: kernel.context, count: operations.len() as u32, paramArray: operations.as_ptr().cast_mut(), flags: 0 },
    CUdeviceptr: Work::Free(freed) => freed.address(),
    CUgraph: Work::Child(child) => child.0.handle,
    CUevent: Work::Record(event) | Work::Wait(event) => event.handle,
}

pub fn parameters<A: Answer>(_: &Call, node: CUgraphNode, out: Out<A>) -> Result {
    out.write(A::of(&get(node)?.work()).ok_or(Error::invalid_value("the node is of another type"))?)
}

pub fn event(call: &Call, node: CUgraphNode, out: Out<CUevent>, kind: CUgraphNodeType) -> Result {
    of_kind(call, node, kind).and_then(|_| parameters(call, node, out))
}

/// HIP changes a fill to several rows only in memory that it has pitched itself. Executables need only our record.
pub fn set_if_rows(call: &Call, node: CUgraphNode, fill: In<CUDA_MEMSET_NODE_PARAMS>) -> Result<bool> {
    // SAFETY: the structure has no pointer that the host follows.
    if fill.read()?.height > 1 { unsafe { next(call, node, fill) }?.finish(call).map(|()| true) } else { Ok(false) }
}

pub fn get_if_rows(_: &Call, node: CUgraphNode, out: Out<CUDA_MEMSET_NODE_PARAMS>) -> Result<bool> {
    match *get(node)?.work() {
        Work::Fill(fill) if fill.height > 1 => out.write(fill).map(|()| true),
        _ => Ok(false),
    }
}

/// HIP's structure has the same fields in another order.
pub fn fill_parameters(
    _: &Call,
    out: Out<CUDA_MEMSET_NODE_PARAMS>,
) -> Result<impl Argument<Backend = *mut hipMemsetParams>> {
    out.check()?;
    Ok(Output::new(hipMemsetParams::default(), move |_, fill: hipMemsetParams| {
        let shared = shared_fields!(fill => CUDA_MEMSET_NODE_PARAMS { elementSize, height, pitch, value, width });
        out.write(CUDA_MEMSET_NODE_PARAMS { dst: fill.dst as _, ..shared })
    }))
}

/// Answers for the nodes that are of another type to HIP.
pub fn type_if_disguised(_: &Call, node: CUgraphNode, out: Out<CUgraphNodeType>) -> Result<bool> {
    let work = get(node)?.work();
    let is_disguised = matches!(*work, Work::Batch(..) | Work::Child(_)) || work.is_about_memory();
    if is_disguised { out.write(work.kind()).map(|()| true) } else { Ok(false) }
}

/// For the node that HIP finds in a clone.
pub fn found_in_clone(
    _: &Call,
    out: Out<CUgraphNode>,
    original: CUgraphNode,
    clone: CUgraph,
) -> Result<impl Argument<Backend = *mut hipGraphNode_t>> {
    let clone = super::get(clone)?;
    out.check()?;
    // HIP would give a node that has been destroyed since.
    require(clone.nodes.lock().values().any(|node| node.original == original), "the graph has no clone of the node")?;
    Ok(Output::new(hipGraphNode_t::NULL, move |_, hip| out.write(clone.node(hip)?.handle)))
}

/// A node whose record goes once HIP has destroyed it.
pub struct Destroyed(Held);

impl Argument for Destroyed {
    type Backend = hipGraphNode_t;

    fn pass(&mut self) -> hipGraphNode_t {
        self.0.hip
    }

    fn finish(self, _: &Call) -> Result {
        self.0.owner.nodes.lock().remove(&self.0.hip);
        NODES.remove(self.0.handle);
        Ok(())
    }
}

pub fn destroyed(_: &Call, node: CUgraphNode) -> Result<Destroyed> {
    let node = get(node)?;
    node.owner.check_copyable()?;
    node.owner.release_dependents(&node).map(|()| Destroyed(node))
}
