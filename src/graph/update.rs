//! Changing the steps of an executable. Launches that are queued already keep the old ones.

use std::ops::Range;

use super::description::Described;
use super::executable::{self, State};
use super::kernel::Kernel;
use super::plan::Plan;
use super::{Work, get};
use crate::prelude::*;

/// How two graphs differ, and at which node.
type Mismatch = (CUgraphExecUpdateResult, CUgraphNode);

/// Lends an executable's state, with its device selected.
fn changing<R>(call: &Call, handle: CUgraphExec, change: impl FnOnce(&mut State, &Arc<Context>) -> R) -> Result<R> {
    let executable = executable::get(handle)?;
    call.thread.select(executable.context.device)?;
    let mut state = executable.state.lock();
    let (outcome, _unused) = (change(&mut state, &executable.context), state.take_unused());
    drop(state);
    Ok(outcome)
}

impl State {
    fn set(&mut self, step: usize, work: Arc<Work>, context: &Arc<Context>) {
        if !self.steps[step].work.is_same_as(&work) {
            self.steps[step].work = work;
            self.refresh(step, context);
        }
    }

    fn mismatch(&self, range: Range<usize>, plan: &Plan) -> Option<Mismatch> {
        if range.len() != plan.steps.len() {
            return Some((CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, CUgraphNode::NULL));
        }
        self.steps[range.clone()].iter().zip(&plan.steps).find_map(|(old, new)| {
            let after = old.after.iter().filter_map(|earlier| earlier.checked_sub(range.start));
            if !after.eq(new.after.iter().copied()) {
                return Some((CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, new.source));
            }
            if old.is_cooperative != new.is_cooperative && old.work.kind() == new.work.kind() {
                return Some((CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED, new.source));
            }
            let is_same_type = old.work.kind() == new.work.kind() && old.child_steps == new.child_steps;
            (!is_same_type).then_some((CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, new.source))
        })
    }

    /// Gives the work of `plan` to a range of steps, unless the two differ in shape.
    fn update(&mut self, range: Range<usize>, plan: Plan, context: &Arc<Context>) -> Option<Mismatch> {
        if let Some(mismatch) = self.mismatch(range.clone(), &plan) {
            return Some(mismatch);
        }
        if range.len() == self.steps.len() {
            let replaced = std::mem::take(&mut self.user_objects);
            self.retire(replaced);
        }
        self.user_objects.extend(plan.user_objects);
        range.zip(plan.steps).for_each(|(index, step)| self.set(index, step.work, context));
        None
    }
}

pub(super) fn set_work(call: &Call, handle: CUgraphExec, node: CUgraphNode, work: Work) -> Result {
    let index = executable::get(handle)?.index_of(node)?;
    changing(call, handle, |state, context| match (&work, state.steps[index].child_steps) {
        (Work::Child(child), Some(count)) => {
            let mismatch = state.update(index - count..index, Plan::of(&child.0), context);
            require(mismatch.is_none(), "the new child graph has another shape")
        }
        _ => {
            let step = &state.steps[index];
            step.work.check_replacement(&work)?;
            work.kernel().filter(|_| step.is_cooperative).map_or(Ok(()), Kernel::check_cooperative)?;
            state.set(index, Arc::new(work), context);
            Ok(())
        }
    })?
}

pub fn node(call: &Call, handle: CUgraphExec, node: CUgraphNode, work: impl Described, context: CUcontext) -> Result {
    set_work(call, handle, node, work(context)?)
}

pub fn event(call: &Call, handle: CUgraphExec, node: CUgraphNode, event: CUevent, kind: CUgraphNodeType) -> Result {
    set_work(call, handle, node, Work::event(call, event, kind)?)
}

pub fn child(call: &Call, handle: CUgraphExec, node: CUgraphNode, child: CUgraph) -> Result {
    set_work(call, handle, node, Work::child(child)?)
}

/// The index of a step of a type that can be disabled.
fn switchable(handle: CUgraphExec, node: CUgraphNode) -> Result<usize> {
    let executable = executable::get(handle)?;
    let index = executable.index_of(node)?;
    let is_switchable = matches!(
        *executable.state.lock().steps[index].work,
        Work::Kernel(_) | Work::Foreign(_) | Work::Copy(_) | Work::Fill(_)
    );
    require(is_switchable, "only kernels, copies and fills can be disabled").map(|()| index)
}

pub fn set_enabled(call: &Call, handle: CUgraphExec, node: CUgraphNode, enabled: u32) -> Result {
    let (index, is_enabled) = (switchable(handle, node)?, enabled != 0);
    changing(call, handle, |state, context| {
        if std::mem::replace(&mut state.steps[index].is_enabled, is_enabled) != is_enabled {
            state.refresh(index, context);
        }
    })
}

pub fn is_enabled(_: &Call, handle: CUgraphExec, node: CUgraphNode, out: Out<u32>) -> Result {
    let index = switchable(handle, node)?;
    out.write(executable::get(handle)?.state.lock().steps[index].is_enabled.into())
}

fn from_graph(call: &Call, handle: CUgraphExec, graph: CUgraph, report: impl FnOnce(Mismatch)) -> Result {
    let plan = Plan::of(&*get(graph)?);
    let mismatch = changing(call, handle, |state, context| state.update(0..state.steps.len(), plan, context))?;
    report(mismatch.unwrap_or((CU_GRAPH_EXEC_UPDATE_SUCCESS, CUgraphNode::NULL)));
    let reason = "the graph differs in more than its nodes' parameters";
    mismatch.map_or(Ok(()), |_| Err(Error::new(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, reason)))
}

pub fn whole(
    call: &Call,
    handle: CUgraphExec,
    graph: CUgraph,
    culprit: Out<CUgraphNode>,
    result: Out<CUgraphExecUpdateResult>,
) -> Result {
    result.check()?;
    from_graph(call, handle, graph, |(code, node)| {
        culprit.write_if_given(node);
        result.write_if_given(code);
    })
}

pub fn whole_with_information(
    call: &Call,
    handle: CUgraphExec,
    graph: CUgraph,
    out: Out<CUgraphExecUpdateResultInfo>,
) -> Result {
    let give = |(result, node)| {
        out.write_if_given(CUgraphExecUpdateResultInfo { result, errorNode: node, ..Default::default() });
    };
    give((CU_GRAPH_EXEC_UPDATE_ERROR, CUgraphNode::NULL));
    from_graph(call, handle, graph, give)
}
