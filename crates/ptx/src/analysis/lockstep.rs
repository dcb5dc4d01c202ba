//! Finds the loops that wait for another thread, which would never end if a wave's lanes ran in lockstep.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Function, Graph, Program};
use crate::decode::{Effect, Facts, Flow};
use crate::syntax::{Constant, Instruction, Name, Operand, OperandKind};

/// Tracing addresses takes quadratic time, so longer kernels are simply assumed to wait.
const LONGEST_TRACED: usize = 1000;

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
        !derived.is_disjoint(&self.deciding) && !self.is_retry(poll, &derived) && !self.is_claim(poll)
    }

    /// An `atom.cas` that expects a constant cannot be waiting for this kernel if nothing else in it writes to that array.
    /// This is how hash tables insert.
    fn is_claim(&self, poll: &Instruction<'_>) -> bool {
        let function = self.function;
        let Some((cell, expected)) = claimed(function, poll) else { return false };
        let all = || function.instructions_in(0..function.facts.len());
        let is_simple = function.header.is_kernel && function.callees.is_empty();
        let Some(array) = is_simple.then(|| arrays(function, cell)).flatten() else { return false };
        all()
            .filter(|(_, other, _)| {
                matches!(other.opcode, "st" | "atom" | "red")
                    && claimed(function, other).is_none_or(|(_, its)| its != expected)
            })
            .all(|(_, other, _)| {
                let address = other
                    .operands
                    .of(&function.body.operands)
                    .iter()
                    .find(|operand| matches!(operand.kind, OperandKind::Address(..)));
                address.and_then(|address| arrays(function, address)).is_some_and(|written| written.is_disjoint(&array))
            })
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

/// The variables and parameters that an address is computed from, unless part of it comes from other memory.
fn arrays(function: &Function<'_>, address: &Operand<'_>) -> Option<FxHashSet<Name>> {
    let (mut names, mut seen, mut pending) = (FxHashSet::default(), FxHashSet::default(), vec![address]);
    while let Some(operand) = pending.pop() {
        names.extend(operand.kind.name());
        let mut registers = Vec::new();
        function.body.registers_in(operand, &mut |register| registers.push(register));
        // Narrower registers are indices, or addresses in shared memory, which then lead to no name.
        for register in registers.into_iter().filter(|register| register.ty.bits() == 64 && seen.insert(register.id)) {
            for (_, instruction, facts) in function.instructions_in(0..function.facts.len()) {
                if function.registers(instruction, facts).0.contains(&register) {
                    let is_parameter = instruction
                        .modifiers
                        .of(&function.body.modifiers)
                        .iter()
                        .any(|modifier| modifier.name == "param");
                    if matches!(instruction.opcode, "ld" | "ldu" | "atom" | "shfl") && !is_parameter {
                        return None;
                    }
                    pending.extend(&instruction.operands.of(&function.body.operands)[1..]);
                }
            }
        }
    }
    (!names.is_empty()).then_some(names)
}

/// The address of an `atom.cas`, and the constant that it expects, perhaps through a register.
fn claimed<'f, 'a>(function: &'f Function<'a>, instruction: &Instruction<'_>) -> Option<(&'f Operand<'a>, Constant)> {
    let operands = |instruction: &Instruction<'_>| instruction.operands.of(&function.body.operands);
    let ([_, cell, expected, _], "atom", ..=LONGEST_TRACED) =
        (operands(instruction), instruction.opcode, function.facts.len())
    else {
        return None;
    };
    let mut value = expected;
    if let OperandKind::Register(register) = expected.kind {
        let mut writers = function
            .instructions_in(0..function.facts.len())
            .filter(|&(_, writer, facts)| function.registers(writer, facts).0.contains(&register));
        let (_, writer, _) =
            writers.next().filter(|(_, writer, _)| writer.opcode == "mov" && writers.next().is_none())?;
        value = operands(writer).last()?;
    }
    if let OperandKind::Constant(constant) = value.kind { Some((cell, constant)) } else { None }
}
