//! Finds the loops that wait for another thread, which would never end if a wave's lanes ran in lockstep.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Function, Graph, Program};
use crate::decode::{Effect, Facts, Flow};
use crate::syntax::{Instruction, OperandKind};

/// The statements of `function` before which a lane must let the other lanes of its wave run.
///
/// Those are the reads of other threads' memory that are in a loop and may decide where it goes.
pub fn yield_points(program: &Program<'_>, function: &Function<'_>) -> Vec<usize> {
    if !function.effects.has(Effect::Polls) {
        return Vec::new();
    }
    let graph = Graph::of(function);
    let (mut points, mut end) = (Vec::new(), 0);
    for blocks in graph.loops() {
        if blocks.end <= end {
            continue;
        }
        end = blocks.end;
        let body = Loop::of(function, &graph, blocks);
        let polls = body.instructions().filter(|&(.., facts)| program.effects(function, facts).has(Effect::Polls));
        points.extend(polls.filter(|&(_, poll, facts)| body.may_wait_at(poll, facts)).map(|(index, ..)| index));
    }
    points
}

/// An outermost loop.
struct Loop<'f, 'a> {
    function: &'f Function<'a>,
    statements: Vec<Range<usize>>,
    /// The registers that are computed from each.
    dependents: FxHashMap<u32, Vec<u32>>,
    /// The registers that choose a branch, or whose values go where this pass cannot follow them.
    deciding: FxHashSet<u32>,
}

impl<'f, 'a> Loop<'f, 'a> {
    fn of(function: &'f Function<'a>, graph: &Graph, blocks: Range<usize>) -> Self {
        let blocks = &graph.blocks[blocks];
        let statements: Vec<_> = blocks.iter().map(|block| block.statements.clone()).collect();
        let mut deciding: FxHashSet<u32> = blocks.iter().filter_map(|block| Some(block.condition?.id)).collect();
        let mut dependents = FxHashMap::<u32, Vec<u32>>::default();
        for (_, instruction, facts) in statements.iter().flat_map(|range| function.instructions_in(range.clone())) {
            let (written, read) = function.registers(instruction, facts);
            for register in read {
                dependents.entry(register.id).or_default().extend(written.iter().map(|register| register.id));
                if facts.effects.has(Effect::Stashes) || facts.flow != Flow::Next {
                    deciding.insert(register.id);
                }
            }
        }
        Self { function, statements, dependents, deciding }
    }

    fn instructions(&self) -> impl Iterator<Item = (usize, &'f Instruction<'a>, Facts)> {
        self.statements.iter().flat_map(|range| self.function.instructions_in(range.clone()))
    }

    fn may_wait_at(&self, poll: &Instruction<'_>, facts: Facts) -> bool {
        if facts.flow != Flow::Next {
            return true;
        }
        let mut pending: Vec<u32> = self.function.registers(poll, facts).0.iter().map(|register| register.id).collect();
        let mut derived = FxHashSet::default();
        while let Some(register) = pending.pop() {
            if derived.insert(register) {
                pending.extend(self.dependents.get(&register).into_iter().flatten());
            }
        }
        !derived.is_disjoint(&self.deciding) && !self.is_retry(poll, &derived)
    }

    /// An `atom.cas` that expects what it last found, and offers a value made from that, fails only when another
    /// thread has made progress.
    fn is_retry(&self, poll: &Instruction<'_>, derived: &FxHashSet<u32>) -> bool {
        let is_derived = |kind| matches!(kind, OperandKind::Register(register) if derived.contains(&register.id));
        let operands = poll.operands.of(&self.function.body.operands);
        poll.opcode == "atom"
            && matches!(operands, [_, _, expected, new] if is_derived(expected.kind) && is_derived(new.kind))
    }
}
