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
    if !function.effects.has(Effect::Polls) && !function.effects.has(Effect::Reads) {
        return Vec::new();
    }
    let graph = Graph::of(function);
    let (mut points, mut end) = (Vec::new(), 0);
    let is_innermost =
        |blocks: &Range<usize>| graph.blocks[blocks.clone()][1..].iter().all(|block| block.loop_end.is_none());
    points.extend(graph.loops().filter(is_innermost).flat_map(|blocks| plain_polls(function, &graph, blocks)));
    for blocks in graph.loops() {
        if blocks.end <= end || !function.effects.has(Effect::Polls) {
            continue;
        }
        end = blocks.end;
        let body = Loop::of(function, &graph, blocks);
        let polls = body.instructions().filter(|&(.., facts)| program.effects(function, facts).has(Effect::Polls));
        let waits = |&(index, poll, facts): &(usize, &Instruction<'_>, Facts)| body.may_wait_at(index, poll, facts);
        points.extend(polls.filter(waits).map(|(index, ..)| index));
    }
    points
}

/// The plain loads that a loop depends on, if only another thread's write can end it. That is a race, but a common one.
fn plain_polls(function: &Function<'_>, graph: &Graph, blocks: Range<usize>) -> Vec<usize> {
    let statements =
        graph.blocks[blocks.clone()].iter().flat_map(|block| function.instructions_in(block.statements.clone()));
    let changes_memory = |facts: Facts| {
        [Effect::Writes, Effect::Stashes, Effect::BlockBarrier].iter().any(|&effect| facts.effects.has(effect))
            || matches!(facts.flow, Flow::Call(_) | Flow::CallIndirect(_))
    };
    let (mut loads, mut written, mut read_first) = (Vec::new(), FxHashSet::default(), FxHashSet::default());
    let mut sources = FxHashMap::<u32, Vec<u32>>::default();
    for (index, instruction, facts) in statements {
        if changes_memory(facts) {
            return Vec::new();
        }
        let (results, operands) = function.registers(instruction, facts);
        read_first.extend(operands.iter().map(|register| register.id).filter(|id| !written.contains(id)));
        for result in results {
            written.insert(result.id);
            sources.entry(result.id).or_default().extend(operands.iter().map(|register| register.id));
            loads.extend(facts.effects.has(Effect::Reads).then_some((index, result.id)));
        }
    }
    let exits =
        graph.blocks[blocks.clone()].iter().filter(|block| block.successors.iter().any(|next| !blocks.contains(next)));
    let deciding = closure(exits.filter_map(|block| Some(block.condition?.id)), &sources);
    // A value that is made from its own last one, such as a count, ends the loop without help.
    let is_own_source =
        |id: &u32| sources.get(id).is_some_and(|own| closure(own.iter().copied(), &sources).contains(id));
    if deciding.intersection(&read_first).any(is_own_source) {
        return Vec::new();
    }
    loads.into_iter().filter(|(_, result)| deciding.contains(result)).map(|(index, _)| index).collect()
}

/// These registers, and all that `edges` lead to from them.
fn closure(registers: impl Iterator<Item = u32>, edges: &FxHashMap<u32, Vec<u32>>) -> FxHashSet<u32> {
    let (mut pending, mut reached) = (Vec::from_iter(registers), FxHashSet::default());
    while let Some(register) = pending.pop() {
        if reached.insert(register) {
            pending.extend(edges.get(&register).into_iter().flatten());
        }
    }
    reached
}

struct Loop<'f, 'a> {
    function: &'f Function<'a>,
    graph: &'f Graph,
    blocks: Range<usize>,
    /// The registers that are computed from each.
    dependents: FxHashMap<u32, Vec<u32>>,
    /// The registers that choose a branch, or whose values go where this pass cannot follow them.
    deciding: FxHashSet<u32>,
}

impl<'f, 'a> Loop<'f, 'a> {
    fn of(function: &'f Function<'a>, graph: &'f Graph, blocks: Range<usize>) -> Self {
        let deciding = graph.blocks[blocks.clone()].iter().filter_map(|block| Some(block.condition?.id)).collect();
        let mut this = Self { function, graph, blocks, dependents: FxHashMap::default(), deciding };
        for (_, instruction, facts) in this.instructions() {
            let (written, read) = function.registers(instruction, facts);
            for register in read {
                this.dependents.entry(register.id).or_default().extend(written.iter().map(|register| register.id));
                if facts.effects.has(Effect::Stashes) || facts.flow != Flow::Next {
                    this.deciding.insert(register.id);
                }
            }
        }
        this
    }

    fn instructions(&self) -> impl Iterator<Item = (usize, &'f Instruction<'a>, Facts)> + use<'f, 'a> {
        let function = self.function;
        self.graph.blocks[self.blocks.clone()]
            .iter()
            .flat_map(move |block| function.instructions_in(block.statements.clone()))
    }

    fn may_wait_at(&self, index: usize, poll: &Instruction<'_>, facts: Facts) -> bool {
        if facts.flow != Flow::Next {
            return true;
        }
        let results = self.function.registers(poll, facts).0;
        let derived = closure(results.iter().map(|register| register.id), &self.dependents);
        !derived.is_disjoint(&self.deciding) && self.retry(index, poll, &derived).is_none() && !self.is_claim(poll)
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

    /// An `atom.cas` that expects just what it last found, in a loop that ends when it succeeds, fails only when
    /// another thread has made progress. Gives `Some` for that, unless a loop further out depends on what it found.
    fn retry(&self, index: usize, poll: &Instruction<'_>, derived: &FxHashSet<u32>) -> Option<()> {
        let (function, graph) = (self.function, self.graph);
        let register =
            |operand: &Operand<'_>| if let OperandKind::Register(it) = operand.kind { Some(it.id) } else { None };
        let ("atom", [found, _, expected, _], None) = (poll.opcode, function.operands(poll), poll.guard) else {
            return None;
        };
        let (found, expected) = (register(found)?, register(expected)?);
        let place = self.blocks.clone().find(|&block| graph.blocks[block].statements.contains(&index))?;
        let (inner, block) = (Self::of(function, graph, graph.loop_around(place)?), &graph.blocks[place]);

        let (mut copies, mut computed) = (FxHashMap::<u32, Vec<u32>>::default(), FxHashSet::default());
        for (at, instruction, facts) in inner.instructions() {
            match (instruction.opcode, function.operands(instruction), instruction.guard) {
                ("mov", [to, from], None) if let Some((to, from)) = register(to).zip(register(from)) => {
                    copies.entry(to).or_default().push(from);
                }
                _ if at == index => {}
                _ => computed.extend(function.registers(instruction, facts).0.iter().map(|written| written.id)),
            }
        }
        let is_found = |id| {
            let origins = closure([id].into_iter(), &copies);
            origins.contains(&found) && origins.is_disjoint(&computed)
        };
        let (_, test, _) = function
            .instructions_in(index..block.statements.end)
            .filter(|(_, test, _)| {
                test.opcode == "setp"
                    && function.operands(test).first().and_then(register) == block.condition.map(|it| it.id)
            })
            .last()?;
        let [_, a, b] = function.operands(test) else { return None };
        let is_equality = function.has_modifier(test, &["eq", "equ"]);
        let on_success = block.successors.get(if is_equality { block.side_if_true } else { 1 - block.side_if_true })?;
        let ends_on_success =
            (is_equality || function.has_modifier(test, &["ne", "neu"])) && !inner.blocks.contains(on_success);
        let decides_further_out = derived.intersection(&self.deciding).any(|id| !inner.deciding.contains(id))
            || self.blocks.clone().filter(|other| !inner.blocks.contains(other)).any(|other| {
                let Some(condition) = graph.blocks[other].condition else { return false };
                derived.contains(&condition.id)
            });
        ([expected, register(a)?, register(b)?].into_iter().all(is_found) && ends_on_success && !decides_further_out)
            .then_some(())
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
    match (instruction.opcode, function.operands(instruction), function.facts.len()) {
        ("atom", [_, cell, expected, _], ..=LONGEST_TRACED) => Some((cell, function.constant(expected)?)),
        _ => None,
    }
}
