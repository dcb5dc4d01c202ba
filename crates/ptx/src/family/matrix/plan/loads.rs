//! Loads a step of a factor straight in the wide layout, from where the PTX loads its two narrow registers.
//!
//! A lane then needs addresses that other threads have. It [computes](super::echoes) them as those threads would.

use super::super::layout::{Engine, Layout};
use super::super::transfer::split;
use super::super::wmma::{Fragment, Matrix};
use super::Form;
use super::origins::{Origin, Origins, last_in};
use super::sites::Key;
use crate::analysis::{Function, Lanes, Together};
use crate::decode::{Address, Effect, Facts, Flow};
use crate::ir::{AddressSpace, Ty, Value, Values};
use crate::lower::Bit::{self, *};
use crate::lower::{Emitter, IN_ORDER, Pick, Viewpoint};
use crate::syntax::{Base, Instruction, OperandKind, Register, Space, Statement};

#[derive(Clone, Copy)]
enum Kind {
    /// `ld.shared` of one word.
    Word,
    /// `ldmatrix`.
    Rows,
    TransposedRows,
    /// `wmma.load`.
    Fragment(Fragment),
}

/// The load of one narrow register.
#[derive(Clone, Copy)]
struct Load {
    statement: usize,
    /// Which of the instruction's results it is.
    index: usize,
    kind: Kind,
    address: Address,
    /// A term of the address that all lanes share, such as the start of this round's buffer.
    shared_term: Option<Register>,
}

impl Load {
    fn registers(self) -> impl Iterator<Item = Register> {
        let base = if let Base::Register(it) | Base::Indexed(_, it) = self.address.base { Some(it) } else { None };
        base.into_iter().chain(if let Kind::Fragment(fragment) = self.kind { fragment.stride_register() } else { None })
    }
}

pub struct Step {
    /// The statement before which it is loaded.
    pub at: usize,
    /// For the upper lines, and for the lower.
    loads: [Load; 2],
}

pub struct Loads<'s> {
    function: &'s Function<'s>,
    together: &'s Together,
    lanes: &'s Lanes,
    origins: &'s Origins<'s, 's>,
    engine: Engine,
    /// The statements that no load may be moved past, in order.
    fences: Vec<usize>,
}

fn is_fence(instruction: &Instruction<'_>, facts: Facts) -> bool {
    [Effect::Writes, Effect::Polls, Effect::Waits].iter().any(|&effect| facts.effects.has(effect))
        || facts.effects.has_meeting()
        || facts.flow != Flow::Next
        || matches!(instruction.opcode, "fence" | "membar" | "cp" | "mbarrier")
}

impl<'s> Loads<'s> {
    pub fn new(
        function: &'s Function<'s>,
        together: &'s Together,
        lanes: &'s Lanes,
        origins: &'s Origins<'s, 's>,
        engine: Engine,
    ) -> Self {
        let all = function.instructions_in(0..function.facts.len());
        let fences = all.filter(|&(_, it, facts)| is_fence(it, facts)).map(|(index, ..)| index).collect();
        Self { function, together, lanes, origins, engine, fences }
    }

    /// How to load these narrow values as one wide value, if that can be done at a time when it gives the same.
    pub fn step(&self, (form, origins): &Key) -> Option<Step> {
        let (Form::Factor(_), &[upper, lower]) = (form, &origins[..]) else { return None };
        let loads @ [upper, lower] = [self.load(upper)?, self.load(lower)?];
        let are_alike = match (upper.kind, lower.kind) {
            (Kind::Word, Kind::Word) | (Kind::Rows, Kind::Rows) | (Kind::TransposedRows, Kind::TransposedRows) => true,
            _ => upper.statement == lower.statement,
        };
        let [early, late] = if upper.statement < lower.statement { loads } else { [lower, upper] };
        let between = early.statement..late.statement;
        let keeps_address = |load: Load| !load.registers().any(|it| self.origins.is_written_in(it, between.clone()));
        let at = [(early, late), (late, early)].into_iter().find(|&(_, moved)| keeps_address(moved))?.0.statement;
        let is_same_block = self.together.block_of(early.statement) == self.together.block_of(late.statement);
        (are_alike && is_same_block && last_in(&self.fences, between).is_none()).then_some(Step { at, loads })
    }

    fn shared_term(&self, base: Base) -> Option<Register> {
        let Base::Register(base) = base else { return None };
        let sum = self.function.sole_writer(base).filter(|writer| writer.opcode == "add")?;
        let (_, terms) = self.function.registers(sum, Facts { writes: true, ..Facts::default() });
        terms.into_iter().find(|&term| self.lanes.is_shared(term) && term.ty.bits() >= 32)
    }

    fn load(&self, origin: Origin) -> Option<Load> {
        let (function, Origin::Made { statement, index }) = (self.function, origin) else { return None };
        let Statement::Instruction(instruction) = &function.body.statements[statement] else { return None };
        let [results, address, ..] = function.operands(instruction) else { return None };
        let OperandKind::Address(base, offset) = address.kind else { return None };
        let (has, effects) = (|name| function.has_modifier(instruction, &[name]), function.facts[statement].effects);
        let space = match (has("shared") || has("shared::cta"), has("global")) {
            (true, _) => Space::Shared,
            (_, true) => Space::Global,
            _ => Space::Generic,
        };
        let is_aligned = effects.has(Effect::WarpAligned);
        let is_word = effects.has(Effect::Reads) && (has("u32") || has("s32") || has("b32") || has("f32"));
        let kind = match (instruction.opcode, results.kind) {
            ("ld", OperandKind::Register(_)) if is_word && space == Space::Shared => {
                // RDNA has several words of a line in each lane.
                (self.engine.is_cdna() || self.lanes.is_line_of_words(base, offset)).then_some(Kind::Word)?
            }
            // A sink among the results would leave the others with wrong indices.
            (_, OperandKind::Vector(parts))
                if parts.of(&function.body.parts).iter().any(|it| it.kind == OperandKind::Sink) =>
            {
                return None;
            }
            ("ldmatrix", _) if is_aligned && has("trans") => Kind::TransposedRows,
            ("ldmatrix", _) if is_aligned => Kind::Rows,
            ("wmma", _) if is_aligned => Kind::Fragment(Fragment::of(function, instruction)?),
            _ => return None,
        };
        let load = Load {
            statement,
            index,
            kind,
            address: Address { space, base, offset },
            shared_term: self.shared_term(base),
        };
        (instruction.guard.is_none() && self.together.runs_whole(statement)).then_some(load)
    }
}

impl Step {
    /// The registers that are read from each viewpoint.
    pub fn needs(&self, layout: &Layout) -> Vec<(Viewpoint, Register)> {
        let mut needs = Vec::new();
        for (register, element) in (0..layout.registers()).flat_map(|register| [(register, false), (register, true)]) {
            let is_read = matches!(self.loads[0].kind, Kind::TransposedRows) || register % layout.run() == 0;
            for (load, viewpoint) in self.viewpoints(layout, register, element).into_iter().filter(|_| is_read) {
                needs.extend(load.registers().map(|register| (viewpoint, register)));
            }
        }
        needs
    }

    /// The thread that has the address of a wide register's word, or of its `odd` half, for the upper and lower lines.
    fn viewpoints(&self, layout: &Layout, register: usize, odd: bool) -> [(Load, Viewpoint); 2] {
        let pick = |bit: Bit| layout.pick(bit, register);
        self.loads.map(|load| {
            // Lane `8 * matrix + row` of an `ldmatrix` has the address of that row.
            let [upper, lower] = if self.is_one_instruction() { self.loads } else { [load; 2] };
            let [low, high] = [1, 2].map(|bit| match (upper.index & bit != 0, lower.index & bit != 0, pick(Lower)) {
                (false, true, is_lower) => is_lower,
                (true, false, Pick::Lane(bit)) => Pick::NotLane(bit),
                (is_set, ..) => Pick::Fixed(is_set),
            });
            let viewpoint = match load.kind {
                Kind::Word => IN_ORDER.map(pick),
                Kind::Rows => [pick(Group0), pick(Group1), pick(Group2), low, high, pick(Warp)],
                Kind::TransposedRows => [Pick::Fixed(odd), pick(Member0), pick(Member1), low, high, pick(Warp)],
                Kind::Fragment(_) => IN_ORDER.map(|bit| if bit == Warp { pick(Warp) } else { Pick::Fixed(false) }),
            };
            (load, viewpoint)
        })
    }

    fn is_one_instruction(&self) -> bool {
        self.loads[0].statement == self.loads[1].statement
    }

    pub fn load(&self, e: &Emitter<'_>, layout: &Layout) -> Values {
        let run = |first: usize| {
            let (words, number) = (layout.run() as u32, |register, bits: &[Bit]| {
                e.number(&bits.iter().map(|&bit| layout.pick(bit, register)).collect::<Vec<_>>())
            });
            let (member, group) = (number(first, &IN_ORDER[..2]), number(first, &IN_ORDER[2..5]));
            let whole = |bytes| e.load(Ty::I32.vector(words), self.place(e, layout, first, false, bytes), 4 * words);
            match self.loads[0].kind {
                Kind::Word => e.elements(whole(Value::i32(0))),
                Kind::Rows => e.elements(whole(e.shl(member, 2))),
                Kind::TransposedRows => {
                    let half =
                        |register, odd| e.load(Ty::I16, self.place(e, layout, register, odd, e.shl(group, 1)), 2);
                    let word = |register| e.bits(e.vector(&[false, true].map(|odd| half(register, odd))));
                    (first..first + layout.run()).map(word).collect()
                }
                Kind::Fragment(fragment) => {
                    let [(load, viewpoint), _] = self.viewpoints(layout, first, false);
                    let [upper, lower] = self.loads.map(|load| fragment.start_of(load.index));
                    let is_lower = e.is_picked(layout.pick(Lower, first));
                    let [line, word] = [0, 1].map(|axis| e.select(is_lower, Value::i32(lower[axis]), upper[axis]));
                    let matrix = e.seen_from(viewpoint, || Matrix::at(e, load.address, fragment.stride, fragment.ty));
                    fragment.load(e, &matrix, e.add(line, group), e.add(word, member), words)
                }
            }
        };
        (0..layout.registers()).step_by(layout.run()).flat_map(run).collect()
    }

    /// The place that is `bytes` after the address that the right thread has.
    fn place(&self, e: &Emitter<'_>, layout: &Layout, register: usize, odd: bool, bytes: Value) -> Value {
        let [upper, lower] = self.viewpoints(layout, register, odd);
        let address = |(load, viewpoint): (Load, _)| e.seen_from(viewpoint, || split(e, load.address));
        let (mut base, offset) = address(upper);
        if !self.is_one_instruction() {
            let (other, its_offset) = address(lower);
            let is_lower = e.is_picked(layout.pick(Lower, register));
            base = e.select(is_lower, e.add(other, its_offset.wrapping_sub(offset)), base);
        }
        // With that term last, the rest can be worked out before a loop.
        let is_made = |load: &Load| load.statement == self.at;
        let term = self.loads.into_iter().find(is_made).and_then(|load| load.shared_term);
        let term = term.map_or(Value::i32(0), |term| e.low_bits(e.register(term), Ty::I32));
        let start = e.add(e.add(e.sub(base, term), bytes), term);
        e.reach(e.offset(e.to_pointer(start, AddressSpace::Shared), offset))
    }
}
