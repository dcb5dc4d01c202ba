//! Executable graphs. Each has its own list of steps, so it does not depend on the life of the program's graph.

use std::collections::VecDeque;

use cuhip_jit::debugs_kernels;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::kernel::Kernel;
use super::part::{Member, Part};
use super::plan::{Plan, Step};
use super::user_object::Reference;
use super::{Work, capture, fill, memory, node, notes, segment};
use crate::fence::Fence;
use crate::prelude::*;
use crate::stream::Resolved;
use crate::trace::{self, timeline};
use crate::{background, launch, stream};

pub struct Executable {
    handle: CUgraphExec,
    flags: u64,
    /// The index of the step for each node of the program's graph.
    by_source: FxHashMap<CUgraphNode, usize>,
    /// The steps that allocate or free.
    memory_steps: Vec<Arc<Work>>,
    pub(super) context: Arc<Context>,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub steps: Vec<Step>,
    /// The indices of the steps, each after those that it waits for, and each step's place in that list.
    order: Vec<usize>,
    places: Vec<usize>,
    /// Consecutive parts of `order`, which run one after another. A missing one is built before the next launch.
    parts: Vec<Option<Part>>,
    part_length: usize,
    pub user_objects: Vec<Reference>,
    /// Passed when the last launch is over.
    finished: Option<Arc<Fence>>,
    /// What changes have replaced, each with the end of the last launch that uses it.
    retired: VecDeque<(Arc<Fence>, Box<dyn Send>)>,
}

static EXECUTABLES: Table<CUgraphExec, Executable> = Table::new(Kind::GraphExec);

const UPLOAD: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD as u64;
const AUTO_FREE: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH as u64;

impl State {
    /// A step, as a member of its part.
    fn member(&self, step: usize, context: &Arc<Context>) -> Result<Member> {
        let (start, step) = (self.places[step] / self.part_length * self.part_length, &self.steps[step]);
        let after = step.after.iter().filter_map(|&earlier| self.places[earlier].checked_sub(start)).collect();
        let work = runnable(step, context)?;
        Ok(Member { is_cooperative: step.is_cooperative && matches!(*work, Work::Kernel(_)), work, after })
    }

    fn build_part(&self, index: usize, context: &Arc<Context>) -> Result<Part> {
        let steps = self.order[index * self.part_length..].iter().take(self.part_length);
        Part::build(&steps.map(|&step| self.member(step, context)).collect::<Result<Vec<_>>>()?)
    }

    /// Builds the parts that are missing.
    fn complete(&mut self, call: &Call, context: &Arc<Context>) -> Result {
        for index in 0..self.parts.len() {
            if self.parts[index].is_none() {
                call.thread.select(context.device)?;
                self.parts[index] = Some(self.build_part(index, context)?);
            }
        }
        Ok(())
    }

    /// Passes a change of a step on to its part. The device must be selected.
    pub fn refresh(&mut self, step: usize, context: &Arc<Context>) {
        let (index, position) = (self.places[step] / self.part_length, self.places[step] % self.part_length);
        let member = self.parts[index].as_ref().and_then(|_| self.member(step, context).ok());
        let old = self.parts[index].as_mut().zip(member).and_then(|(part, member)| part.change(position, &member));
        let part = self.parts[index].take_if(|_| old.is_none());
        self.retire((old, part));
    }

    /// Keeps something for as long as a launch may use it.
    pub fn retire(&mut self, replaced: impl Send + 'static) {
        if let Some(finished) = &self.finished {
            self.retired.push_back((finished.clone(), Box::new(replaced)));
        }
    }

    /// Takes out what no launch uses any more. Drop it once the state is unlocked, since that may call the program.
    pub fn take_unused(&mut self) -> impl Sized + use<> {
        let mut passed: Option<&Arc<Fence>> = None;
        let unused = self.retired.iter().take_while(|(fence, _)| {
            let is_passed = passed.is_some_and(|known| Arc::ptr_eq(known, fence)) || fence.is_passed();
            passed = Some(fence);
            is_passed
        });
        let count = unused.count();
        self.retired.drain(..count).collect::<Vec<_>>()
    }

    fn launch(&mut self, stream: &Resolved) -> Result {
        if let Some(earlier) = &self.finished {
            earlier.hold_up(stream)?;
        }
        let mut has_queued = false;
        let launched =
            self.parts.iter().flatten().zip(self.order.chunks(self.part_length)).try_for_each(|(part, steps)| {
                let describe = || match steps {
                    &[only] if self.steps[only].is_enabled => describe(&self.steps[only].work),
                    _ => other_nodes(),
                };
                timeline::around(stream, describe, || part.launch(stream.live(), &mut has_queued))
            });
        // Once anything is queued, its end must be known even if the rest fails.
        if launched.is_err() && !has_queued {
            return launched;
        }
        let fenced = match self.finished.as_mut().and_then(Arc::get_mut).filter(|fence| fence.fits(stream)) {
            Some(fence) => fence.move_to(stream),
            None => Fence::after(stream).map(|fence| self.finished = Some(Arc::new(fence))),
        };
        launched.and(fenced.inspect_err(|_| drop(stream.synchronize())))
    }
}

/// A trace times each step by itself. But every part takes memory, and memory operations may wait for a parallel step.
fn part_length(steps: &[Step]) -> usize {
    const MOST_TIMED_STEPS: usize = 1024;
    let may_wait = |step: &Step| matches!(*step.work, Work::Batch(..));
    if trace::is_on() && steps.len() <= MOST_TIMED_STEPS && !steps.iter().any(may_wait) { 1 } else { segment::LONGEST }
}

fn describe(work: &Work) -> Value {
    match work {
        Work::Kernel(kernel) => {
            let it = kernel.describe();
            let (grid, block) = ([it.gridDimX, it.gridDimY, it.gridDimZ], [it.blockDimX, it.blockDimY, it.blockDimZ]);
            launch::timing::describe(
                kernel.function.name(),
                launch::Shape { grid, block, shared_bytes: it.sharedMemBytes },
            )
        }
        Work::Copy(copy) => timeline::transfer("copy", copy.checked.bytes()),
        Work::Fill(fill) => {
            timeline::transfer("fill", fill.given.width * fill.given.height * fill.given.elementSize as usize)
        }
        _ => other_nodes(),
    }
}

fn other_nodes() -> Value {
    json!({ "kind": "graph", "name": "graph nodes" })
}

/// What HIP is given for a step.
fn runnable(step: &Step, context: &Arc<Context>) -> Result<Arc<Work>> {
    let note = |start, size| notes::with_launch(context, start, size, |launch| Kernel::new(launch, context));
    Ok(Arc::new(match &*step.work {
        _ if !step.is_enabled => Work::Empty,
        Work::Fill(it) if fill::needs_kernel(&it.given) => Work::ByKernel(fill::kernel(&it.given, context)?),
        Work::Host(host) => segment::guarded(host, context),
        Work::Allocate(it) if debugs_kernels() => Work::ByKernel(note(it.address(), it.describe().bytesize)?),
        Work::Free(it) if debugs_kernels() => Work::ByKernel(note(it.address(), 0)?),
        _ => return Ok(step.work.clone()),
    }))
}

impl Drop for Executable {
    /// Destroying does not wait in CUDA.
    fn drop(&mut self) {
        let state = std::mem::take(self.state.get_mut());
        if let Some(finished) = state.finished.clone().filter(|finished| !finished.is_passed()) {
            background::run(move || {
                finished.wait();
                drop(state);
            });
        }
    }
}

impl Executable {
    pub(super) fn index_of(&self, node: CUgraphNode) -> Result<usize> {
        node::get(node)?;
        let index = self.by_source.get(&node).copied();
        index.ok_or(Error::invalid_value("the node was not in the graph when it was instantiated"))
    }
}

pub(super) fn get(handle: CUgraphExec) -> Result<Pinned<Executable>> {
    let executable = EXECUTABLES.find(handle).ok_or_else(|| EXECUTABLES.invalid(handle, CUDA_ERROR_INVALID_VALUE))?;
    executable.context.check().map(|()| executable)
}

pub fn instantiate(call: &Call, out: Out<CUgraphExec>, graph: CUgraph, flags: u64) -> Result {
    if flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH as u64 != 0 {
        return Err(Error::unsupported("kernels cannot launch graphs"));
    }
    let known = AUTO_FREE | CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY as u64;
    out.check().and(require(flags & !known == 0, "these flags are not valid here"))?;
    let (plan, context) = (Plan::of(&*super::get(graph)?), call.context()?.clone());
    let (order, Plan { steps, user_objects }) = (plan.order()?, plan);
    let mut places = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, &step)| places[step] = place);
    let by_source = steps.iter().enumerate().map(|(index, step)| (step.source, index)).collect();
    let memory_steps = Vec::from_iter(steps.iter().map(|step| &step.work).filter(|it| it.is_about_memory()).cloned());
    let has_step = |step: &Arc<Work>| {
        EXECUTABLES.iter().any(|other| other.memory_steps.first().is_some_and(|first| Arc::ptr_eq(first, step)))
    };
    if memory_steps.first().is_some_and(has_step) {
        return Err(Error::new(
            CUDA_ERROR_NOT_SUPPORTED,
            "a graph that allocates or frees has one executable at a time",
        ));
    }
    let part_length = part_length(&steps);
    let parts = order.chunks(part_length).map(|_| None).collect();
    let mut state = State { steps, order, places, parts, part_length, user_objects, ..State::default() };
    state.complete(call, &context)?;
    let state = Mutex::new(state);
    out.write(
        EXECUTABLES.insert(|handle| Executable { handle, flags, by_source, memory_steps, context, state })?.handle,
    )
}

/// HIP's executables need no upload before their first launch.
pub fn instantiate_with_parameters(
    call: &Call,
    out: Out<CUgraphExec>,
    graph: CUgraph,
    parameters: Out<CUDA_GRAPH_INSTANTIATE_PARAMS>,
) -> Result {
    let given = parameters.read()?;
    if given.flags & UPLOAD != 0 {
        stream::resolve(call, given.hUploadStream)?;
    }
    let outcome = instantiate(call, out, graph, given.flags & !UPLOAD);
    let result_out = if outcome.is_ok() { CUDA_GRAPH_INSTANTIATE_SUCCESS } else { CUDA_GRAPH_INSTANTIATE_ERROR };
    parameters
        .write(CUDA_GRAPH_INSTANTIATE_PARAMS { hErrNode_out: CUgraphNode::NULL, result_out, ..given })
        .and(outcome)
}

pub fn instantiate_with_log(
    call: &Call,
    out: Out<CUgraphExec>,
    graph: CUgraph,
    culprit: Out<CUgraphNode>,
    log: Room<c_char>,
) -> Result {
    let outcome = instantiate(call, out, graph, 0);
    let reason = outcome.as_ref().err().map_or("", |error| &error.reason);
    culprit.write_if_given(CUgraphNode::NULL);
    if log.is_null() { outcome } else { log.write_text(reason).and(outcome) }
}

pub fn destroy(_: &Call, handle: CUgraphExec) -> Result {
    EXECUTABLES.remove(handle).map(drop).ok_or_else(|| EXECUTABLES.invalid(handle, CUDA_ERROR_INVALID_VALUE))
}

pub fn flags(_: &Call, handle: CUgraphExec, out: Out<u64>) -> Result {
    out.write(get(handle)?.flags)
}

pub fn upload(call: &Call, handle: CUgraphExec, stream: CUstream) -> Result {
    let executable = get(handle)?;
    capture::refuse(&stream::resolve(call, stream)?, "an upload cannot be captured")?;
    executable.state.lock().complete(call, &executable.context)
}

pub fn launch(call: &Call, handle: CUgraphExec, stream: CUstream) -> Result {
    let (executable, stream) = (get(handle)?, stream::resolve(call, stream)?);
    capture::refuse(&stream, "a graph launch cannot be captured; add the graph as a child node")?;
    let _unused;
    let mut state = executable.state.lock();
    _unused = state.take_unused();
    state.complete(call, &executable.context)?;
    memory::launch(&executable.memory_steps, executable.flags & AUTO_FREE != 0)?;
    call.thread.select(stream.context().device)?;
    state.launch(&stream)
}
