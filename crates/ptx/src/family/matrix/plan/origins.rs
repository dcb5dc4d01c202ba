//! Where the value of each register of a product comes from, through any copies.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::mapped::mappable;
use crate::analysis::{Function, Graph};
use crate::syntax::{Instruction, OperandKind, Register, Statement, Type};

/// The most origins that are kept for the ends of blocks. It bounds time and memory.
const MOST_KEPT: usize = 1 << 22;

/// Two registers with the same origin have the same value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    Zero,
    /// The result with this index of the statement's latest run.
    Made {
        statement: usize,
        index: usize,
    },
    /// What the register had when the block was last entered.
    Entry {
        block: usize,
        register: Register,
    },
}

type State = FxHashMap<Register, Origin>;

pub struct Origins<'f, 'a> {
    function: &'f Function<'a>,
    /// For each register that a product reads, or arithmetic on the way to one.
    read: FxHashMap<(usize, Register), Origin>,
    /// For the end of each block, but only of registers that several blocks name.
    pub ends: Vec<State>,
    /// The statements that write each register, and those that read it, in order.
    mentions: FxHashMap<Register, [SmallVec<[usize; 2]>; 2]>,
}

/// The register that an instruction only copies a word to, and from which, unless it is zero.
fn copy(function: &Function<'_>, instruction: &Instruction<'_>) -> Option<(Register, Option<Register>)> {
    let ("mov", None, [to, from]) = (instruction.opcode, instruction.guard, function.operands(instruction)) else {
        return None;
    };
    let OperandKind::Register(to) = to.kind else { return None };
    word(from.kind).filter(|_| to.ty.bits() == 32).map(|from| (to, from))
}

/// A register of 32 bits, or `Some(None)` for zero.
pub fn word(operand: OperandKind<'_>) -> Option<Option<Register>> {
    match operand {
        OperandKind::Register(register) if register.ty.bits() == 32 => Some(Some(register)),
        OperandKind::Constant(constant) => (constant.bits_as(Type::B32) == Some(0)).then_some(None),
        _ => None,
    }
}

impl<'f, 'a> Origins<'f, 'a> {
    /// Follows the `wanted` registers and what they are made from. `None` if there are none, or too many.
    pub fn of(function: &'f Function<'a>, graph: &Graph, wanted: impl Iterator<Item = Register>) -> Option<Self> {
        let mut pending = Vec::from_iter(wanted);
        pending.first()?;
        let (read, ends, mentions) = Default::default();
        let (mut this, mut copies) = (Self { function, read, ends, mentions }, FxHashMap::<_, Vec<_>>::default());
        for (index, instruction, facts) in function.instructions_in(0..function.facts.len()) {
            for (kind, registers) in <[_; 2]>::from(function.registers(instruction, facts)).into_iter().enumerate() {
                registers.into_iter().for_each(|register| this.mentions.entry(register).or_default()[kind].push(index));
            }
            if let Some((to, Some(from))) = copy(function, instruction) {
                copies.entry(to).or_default().push(from);
                copies.entry(from).or_default().push(to);
            } else if mappable(function, instruction).is_some() {
                let (written, read) = function.registers(instruction, facts);
                written.into_iter().for_each(|to| copies.entry(to).or_default().extend(&read));
            }
        }
        let mut followed = FxHashSet::default();
        while let Some(register) = pending.pop() {
            pending.extend(copies.remove(&register).into_iter().flatten());
            followed.insert(register);
        }
        let (predecessors, mut kept) = (graph.predecessors(), 0);
        for (index, block) in graph.blocks.iter().enumerate() {
            let mut state = this.at_start(graph, index, &predecessors[index], &followed);
            this.follow(index, block.statements.clone(), &followed, &mut state);
            state.retain(|register, _| {
                let ends = this.mentions[register].iter().flat_map(|all| all.first().into_iter().chain(all.last()));
                ends.into_iter().any(|at| !block.statements.contains(at))
            });
            kept += state.len();
            (kept <= MOST_KEPT).then_some(())?;
            this.ends.push(state);
        }
        Some(this)
    }

    fn at_start(&self, graph: &Graph, block: usize, predecessors: &[usize], followed: &FxHashSet<Register>) -> State {
        let earlier = || predecessors.iter().filter(|&&from| from < block).map(|&from| &self.ends[from]);
        let mut state = State::default();
        for (&register, origin) in earlier().flatten() {
            let is_agreed = earlier().all(|end| end.get(&register) == Some(origin));
            state.insert(register, if is_agreed { *origin } else { Origin::Entry { block, register } });
        }
        let body = graph.blocks[block..graph.blocks[block].loop_end.unwrap_or(block)].iter();
        for (_, instruction, facts) in body.flat_map(|it| self.function.instructions_in(it.statements.clone())) {
            let written = self.function.registers(instruction, facts).0.into_iter();
            state.extend(
                written
                    .filter(|it| followed.contains(it))
                    .map(|register| (register, Origin::Entry { block, register })),
            );
        }
        state
    }

    fn follow(&mut self, block: usize, statements: Range<usize>, followed: &FxHashSet<Register>, state: &mut State) {
        for (statement, instruction, facts) in self.function.instructions_in(statements) {
            let (written, read) = self.function.registers(instruction, facts);
            let origin = |register| state.get(&register).copied().unwrap_or(Origin::Entry { block, register });
            let is_followed = written.iter().any(|it| followed.contains(it));
            if is_followed && (instruction.opcode.ends_with("mma") || mappable(self.function, instruction).is_some()) {
                self.read.extend(read.into_iter().map(|register| ((statement, register), origin(register))));
            }
            let copied = copy(self.function, instruction).map(|(_, from)| from.map_or(Origin::Zero, origin));
            for (index, register) in written.into_iter().enumerate().filter(|(_, it)| followed.contains(it)) {
                state.insert(register, copied.unwrap_or(Origin::Made { statement, index }));
            }
        }
    }

    /// The origin of an operand of the product at `statement`.
    pub fn of_operand(&self, statement: usize, register: Option<Register>) -> Origin {
        register.map_or(Origin::Zero, |register| self.read[&(statement, register)])
    }

    pub fn writers(&self, register: Register) -> &[usize] {
        self.mentions.get(&register).map_or(&[], |[writers, _]| writers)
    }

    pub fn is_written_in(&self, register: Register, statements: Range<usize>) -> bool {
        last_in(self.writers(register), statements).is_some()
    }

    pub fn is_named_in(&self, register: Register, statements: Range<usize>) -> bool {
        self.mentions[&register].iter().any(|all| last_in(all, statements.clone()).is_some())
    }

    /// Where the value that a register has after a run of statements is before them, if they only copy it.
    pub fn earlier(&self, mut register: Option<Register>, mut run: Range<usize>) -> Option<Option<Register>> {
        while let Some(writer) = register.and_then(|register| last_in(self.writers(register), run.clone())) {
            let Statement::Instruction(instruction) = &self.function.body.statements[writer] else { return None };
            (register, run.end) = (copy(self.function, instruction)?.1, writer);
        }
        Some(register)
    }
}

/// The last of some ordered statements that is in `range`.
pub fn last_in(statements: &[usize], range: Range<usize>) -> Option<usize> {
    statements[..statements.partition_point(|&at| at < range.end)].last().copied().filter(|at| range.contains(at))
}
