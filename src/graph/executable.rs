//! Executable graphs. Each is made from a private graph, so it does not depend on the life of the program's.

use std::mem::discriminant;
use std::ops::Range;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::node::{self, Node};
use super::plan::Plan;
use super::user_object::Reference;
use super::work::Description;
use super::{Graph, Owned, Work, capture, fill, memory};
use crate::prelude::*;
use crate::stream::{HipStream, Resolved};
use crate::{call, readiness, stream};

pub struct Executable {
    handle: CUgraphExec,
    flags: u64,
    /// The index of the step for each node of the program's graph.
    by_source: FxHashMap<CUgraphNode, usize>,
    steps: Vec<Slot>,
    /// Whether any step allocates or frees.
    has_memory_steps: bool,
    context: Arc<Context>,
    resources: Mutex<Option<Resources>>,
    hip: hipGraphExec_t,
}

struct Slot {
    node: Arc<Node>,
    after: Vec<usize>,
    child_steps: Option<usize>,
}

/// What must outlive the last launch.
struct Resources {
    hip: hipGraphExec_t,
    /// Recorded after each launch.
    finished: hipEvent_t,
    /// The stream of the last launch.
    stream: Option<(hipStream_t, Option<Arc<HipStream>>)>,
    user_objects: Vec<Reference>,
    _graph: Owned,
}

static EXECUTABLES: Table<CUgraphExec, Executable> = Table::new(Kind::GraphExec);

const UPLOAD: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD as u64;
const AUTO_FREE: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH as u64;

impl Drop for Resources {
    fn drop(&mut self) {
        // SAFETY: both are live and ours. The wait is for a launch that may still use them.
        let destroyed = unsafe {
            let waited = if self.finished == hipEvent_t::NULL {
                Ok(())
            } else {
                hipEventSynchronize(self.finished).and(hipEventDestroy(self.finished))
            };
            hipGraphExecDestroy(self.hip).and(waited)
        };
        if let Err(error) = destroyed {
            log::debug!("an executable graph could not be destroyed: {error}");
        }
    }
}

impl Drop for Executable {
    /// Destroying does not wait in CUDA, so a running graph is left to a thread.
    fn drop(&mut self) {
        let Some(resources) = self.resources.get_mut().take() else { return };
        // SAFETY: the event is live.
        let is_running = || unsafe { hipEventQuery(resources.finished) }.is_err();
        if resources.stream.is_some() && readiness::check().is_ok() && is_running() {
            // If no thread can start, the closure is dropped here, which waits.
            let free = move || call::tidy_up(move || drop(resources));
            let _ = cuhip_host::with_signals_blocked(|| std::thread::Builder::new().spawn(free));
        }
    }
}

impl Argument for Pinned<Executable> {
    type Backend = hipGraphExec_t;

    fn pass(&mut self) -> hipGraphExec_t {
        self.hip
    }
}

fn get(handle: CUgraphExec) -> Result<Pinned<Executable>> {
    let executable = EXECUTABLES.find(handle).ok_or_else(|| EXECUTABLES.invalid(handle, CUDA_ERROR_INVALID_VALUE))?;
    executable.context.check().map(|()| executable)
}

pub fn resolve(_: &Call, handle: CUgraphExec) -> Result<Pinned<Executable>> {
    get(handle)
}

/// The private graph from which HIP makes an executable.
pub struct Prepared {
    graph: Owned,
    plan: Plan,
    nodes: Vec<Arc<Node>>,
    flags: u64,
    out: Out<CUgraphExec>,
}

/// For the executable that HIP makes. It is parked in the program's variable until `prepared` has made its record.
pub fn created(_: &Call, out: Out<CUgraphExec>) -> Result<*mut hipGraphExec_t> {
    out.check().map(|()| out.as_ptr().cast())
}

pub fn prepared(_: &Call, out: Out<CUgraphExec>, graph: CUgraph, flags: u64) -> Result<Prepared> {
    if flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH as u64 != 0 {
        return Err(Error::unsupported("kernels cannot launch graphs"));
    }
    require(
        flags & !(AUTO_FREE | CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY as u64) == 0,
        "these flags are not valid here",
    )?;
    let (plan, graph) = (Plan::of(&*super::get(graph)?)?, Graph::empty()?);
    let mut nodes: Vec<Option<Arc<Node>>> = vec![None; plan.steps.len()];
    for index in plan.order()? {
        let step = &plan.steps[index];
        let after: Vec<_> = step.after.iter().filter_map(|&earlier| Some(nodes[earlier].as_ref()?.handle)).collect();
        nodes[index] = Some(graph.0.add(fill::runnable(step.work.clone())?, &after)?);
    }
    if nodes.is_empty() {
        // HIP cannot launch a graph with no nodes.
        graph.0.add(Arc::new(Work::Empty), &[])?;
    }
    Ok(Prepared { graph, plan, nodes: nodes.into_iter().flatten().collect(), flags, out })
}

/// The same for `cuGraphInstantiateWithParams`. HIP's executables need no upload before their first launch.
pub fn prepared_with(
    call: &Call,
    out: Out<CUgraphExec>,
    graph: CUgraph,
    parameters: Out<CUDA_GRAPH_INSTANTIATE_PARAMS>,
) -> Result<Prepared> {
    let given = parameters.read()?;
    if given.flags & UPLOAD != 0 {
        stream::resolve(call, given.hUploadStream)?;
    }
    let prepared = prepared(call, out, graph, given.flags & !UPLOAD);
    let result_out = if prepared.is_ok() { CUDA_GRAPH_INSTANTIATE_SUCCESS } else { CUDA_GRAPH_INSTANTIATE_ERROR };
    parameters
        .write(CUDA_GRAPH_INSTANTIATE_PARAMS { hErrNode_out: CUgraphNode::NULL, result_out, ..given })
        .and(prepared)
}

/// # Safety
/// `log` must be null or have room for `capacity` bytes.
pub unsafe fn clear_diagnosis(_: &Call, node: Out<CUgraphNode>, log: Out<c_char>, capacity: usize) -> Result {
    node.write_if_given(CUgraphNode::NULL);
    // SAFETY: the caller's promise.
    unsafe { log.write_text(b"", if log.is_null() { 0 } else { capacity }) }.map(drop)
}

impl Argument for Prepared {
    type Backend = hipGraph_t;

    fn pass(&mut self) -> hipGraph_t {
        self.graph.0.hip
    }

    fn finish(self, call: &Call) -> Result {
        let Self { graph, plan: Plan { steps, user_objects }, nodes, flags, out } = self;
        let hip = hipGraphExec_t(out.read()?.0);
        out.write(CUgraphExec::NULL)?;
        let mut resources = Resources { hip, finished: hipEvent_t::NULL, stream: None, user_objects, _graph: graph };
        // SAFETY: the output is valid to write.
        unsafe { hipEventCreateWithFlags(&mut resources.finished, hipEventDisableTiming)? };
        let by_source = steps.iter().enumerate().map(|(index, step)| (step.source, index)).collect();
        let has_memory_steps = steps.iter().any(|step| step.work.is_about_memory());
        let steps = steps
            .into_iter()
            .zip(nodes)
            .map(|(step, node)| Slot { node, after: step.after, child_steps: step.child_steps })
            .collect();
        let (context, resources) = (call.context()?.clone(), Mutex::new(Some(resources)));
        out.write(
            EXECUTABLES
                .insert(|handle| Executable {
                    handle,
                    flags,
                    by_source,
                    steps,
                    has_memory_steps,
                    context,
                    resources,
                    hip,
                })?
                .handle,
        )
    }
}

pub fn destroy(_: &Call, handle: CUgraphExec) -> Result {
    EXECUTABLES.remove(handle).map(drop).ok_or_else(|| EXECUTABLES.invalid(handle, CUDA_ERROR_INVALID_VALUE))
}

pub fn flags(_: &Call, handle: CUgraphExec, out: Out<u64>) -> Result {
    out.write(get(handle)?.flags)
}

/// A launch that has been ordered after the one before it.
pub struct Launched<'a> {
    executable: Pinned<Executable>,
    stream: Resolved<'a>,
}

pub fn launched<'a>(call: &Call<'a>, handle: CUgraphExec, stream: CUstream) -> Result<Launched<'a>> {
    let (executable, stream) = (get(handle)?, stream::resolve(call, stream)?);
    capture::refuse(&stream, "a graph launch cannot be captured; add the graph as a child node")?;
    if executable.has_memory_steps {
        memory::launch(executable.steps.iter().map(|step| step.node.work()), executable.flags & AUTO_FREE != 0)?;
    }
    if let Some(Resources { finished, stream: Some((earlier, _)), .. }) = *executable.resources.lock()
        && earlier != stream.hip()
    {
        // SAFETY: the stream and the event are live.
        unsafe { hipStreamWaitEvent(stream.hip(), finished, 0)? };
    }
    Ok(Launched { executable, stream })
}

impl Argument for Launched<'_> {
    type Backend = hipGraphExec_t;

    fn pass(&mut self) -> hipGraphExec_t {
        self.executable.hip
    }

    fn finish(self, _: &Call) -> Result {
        let mut resources = self.executable.resources.lock();
        let Some(resources) = resources.as_mut() else { return Ok(()) };
        // SAFETY: the stream and the event are live.
        unsafe { hipEventRecord(resources.finished, self.stream.hip())? };
        resources.stream = Some((self.stream.hip(), self.stream.owner()));
        Ok(())
    }
}

impl Executable {
    fn index_of(&self, node: CUgraphNode) -> Result<usize> {
        node::get(node)?;
        self.by_source
            .get(&node)
            .copied()
            .ok_or(Error::invalid_value("the node was not in the graph when it was instantiated"))
    }

    /// Gives the work of `plan` to a range of steps, unless the two differ in shape. Then it says how, and where.
    fn update(
        &self,
        range: Range<usize>,
        plan: Plan,
    ) -> std::result::Result<(), (CUgraphExecUpdateResult, CUgraphNode)> {
        let slots = &self.steps[range.clone()];
        if slots.len() != plan.steps.len() {
            return Err((CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, CUgraphNode::NULL));
        }
        for (slot, step) in slots.iter().zip(&plan.steps) {
            let after = slot.after.iter().filter_map(|earlier| earlier.checked_sub(range.start));
            if !after.eq(step.after.iter().copied()) {
                return Err((CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, step.source));
            }
            if slot.node.check_kind(step.work.kind()).is_err() || slot.child_steps != step.child_steps {
                return Err((CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, step.source));
            }
        }
        for (slot, step) in
            slots.iter().zip(plan.steps).filter(|(slot, step)| !Arc::ptr_eq(&slot.node.work(), &step.work))
        {
            self.set(&slot.node, step.work)
                .map_err(|_| (CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, step.source))?;
        }
        // A launch that is still running may use the earlier objects.
        if let Some(resources) = self.resources.lock().as_mut() {
            // SAFETY: the event is live.
            let is_idle = range.len() == self.steps.len() && unsafe { hipEventQuery(resources.finished) }.is_ok();
            resources.user_objects.splice(..if is_idle { resources.user_objects.len() } else { 0 }, plan.user_objects);
        }
        Ok(())
    }

    fn set(&self, node: &Node, work: Arc<Work>) -> Result {
        let work = fill::runnable(work)?;
        require(
            discriminant(&*work) == discriminant(&*node.work()),
            "a fill cannot change between one row and several",
        )?;
        work.set_in(self.hip, node.hip)?;
        let _old = std::mem::replace(&mut *node.work.lock(), work);
        Ok(())
    }
}

/// The executable's own node for one of the program's.
pub(super) fn twin(handle: CUgraphExec, node: CUgraphNode) -> Result<Arc<Node>> {
    let executable = get(handle)?;
    Ok(executable.steps[executable.index_of(node)?].node.clone())
}

pub fn node(_: &Call, handle: CUgraphExec, node: CUgraphNode) -> Result<hipGraphNode_t> {
    Ok(twin(handle, node)?.hip)
}

/// A node of a type that can be disabled.
pub fn switchable_node(_: &Call, handle: CUgraphExec, node: CUgraphNode) -> Result<hipGraphNode_t> {
    let node = twin(handle, node)?;
    require(
        matches!(*node.work(), Work::Kernel(_) | Work::Copy(_) | Work::Fill(_) | Work::FillByKernel(_)),
        "only kernels, copies and fills can be disabled",
    )?;
    Ok(node.hip)
}

pub(super) fn set_work(handle: CUgraphExec, node: CUgraphNode, work: Work) -> Result {
    let executable = get(handle)?;
    let index = executable.index_of(node)?;
    let Slot { node, child_steps, .. } = &executable.steps[index];
    match (&work, *child_steps) {
        (Work::Child(child), Some(count)) => executable
            .update(index - count..index, Plan::of(&child.0)?)
            .map_err(|_| Error::invalid_value("the new child graph has another shape")),
        _ => node.check_kind(work.kind()).and_then(|()| executable.set(node, Arc::new(work))),
    }
}

/// Makes the change, and says so, if the old fill or the new one needs our kernel.
pub fn set_fill_if_kernel(
    call: &Call,
    handle: CUgraphExec,
    node: CUgraphNode,
    fill: In<CUDA_MEMSET_NODE_PARAMS>,
    context: CUcontext,
) -> Result<bool> {
    let fill = fill.read()?;
    if !fill::needs_kernel(&fill) && !matches!(*twin(handle, node)?.work(), Work::FillByKernel(_)) {
        return Ok(false);
    }
    // SAFETY: the structure has no pointer that the host follows.
    set_work(handle, node, unsafe { fill.work(call, context)? }).map(|()| true)
}

pub fn set_child(_: &Call, handle: CUgraphExec, node: CUgraphNode, child: CUgraph) -> Result {
    set_work(handle, node, Work::child(child)?)
}

pub fn update(
    _: &Call,
    handle: CUgraphExec,
    graph: CUgraph,
    culprit: Out<CUgraphNode>,
    result: Out<CUgraphExecUpdateResult>,
) -> Result {
    let (executable, plan) = (get(handle)?, Plan::of(&*super::get(graph)?)?);
    result.check()?;
    let outcome = executable.update(0..executable.steps.len(), plan);
    let (code, node) = outcome.err().unwrap_or((CU_GRAPH_EXEC_UPDATE_SUCCESS, CUgraphNode::NULL));
    culprit.write_if_given(node);
    result.write(code)?;
    outcome.map_err(|_| {
        Error::new(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graph differs in more than its nodes' parameters")
    })
}

pub fn update_with_information(
    call: &Call,
    handle: CUgraphExec,
    graph: CUgraph,
    out: Out<CUgraphExecUpdateResultInfo>,
) -> Result {
    let mut information = CUgraphExecUpdateResultInfo { result: CU_GRAPH_EXEC_UPDATE_ERROR, ..Default::default() };
    // SAFETY: both fields outlive the call.
    let outcome =
        unsafe { update(call, handle, graph, Out::new(&mut information.errorNode), Out::new(&mut information.result)) };
    out.write_if_given(information);
    outcome
}
