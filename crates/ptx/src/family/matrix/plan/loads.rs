//! Loads a step of a factor straight in the wide layout, or two, from where the PTX loads their narrow registers.
//!
//! A lane then needs addresses that other threads have. It [computes](super::echoes) them as those threads would.

use smallvec::SmallVec;

use super::super::layout::{Engine, Layout};
use super::super::transfer::split;
use super::super::wmma::{Fragment, Matrix};
use super::Form;
use super::origins::{Origin, Origins, last_in};
use super::sites::{Group, Key, Site};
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
    /// What each bit of a thread's number adds to its address, where that is known.
    distances: [Option<i32>; 6],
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
    /// Two or four, with [`CHOICES`] as the bits of an index.
    loads: Vec<Load>,
    /// Whether transposed elements are read in pairs, which two lanes then share out.
    reads_pairs: bool,
}

const CHOICES: [Bit; 2] = [Lower, Later];

/// An address: that of a load in some thread, and a constant.
#[derive(Clone, Copy)]
struct Source {
    load: Load,
    viewpoint: Viewpoint,
    added: i64,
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
        let has_run = match form {
            Form::Factor(_) => !self.engine.is_cdna(),
            Form::DoubleFactor(_) => true,
            Form::Sums(_) => return None,
        };
        let loads: Vec<_> = origins.iter().map(|&it| self.load(it, has_run)).collect::<Option<_>>()?;
        let are_alike = loads.iter().all(|load| match (load.kind, loads[0].kind) {
            (Kind::Word, Kind::Word) | (Kind::Rows, Kind::Rows) | (Kind::TransposedRows, Kind::TransposedRows) => true,
            _ => load.statement == loads[0].statement,
        });
        let statements = || loads.iter().map(|load| load.statement);
        let (early, late) = (statements().min()?, statements().max()?);
        let keeps_address = |load: &Load, at: usize| {
            let between = at.min(load.statement)..at.max(load.statement);
            !load.registers().any(|it| self.origins.is_written_in(it, between.clone()))
        };
        let at = [early, late].into_iter().find(|&at| loads.iter().all(|load| keeps_address(load, at)))?;
        let is_same_block = self.together.block_of(early) == self.together.block_of(late);
        // RDNA can load half a register and keep the other half.
        let reads_pairs = self.engine.is_cdna();
        (are_alike && is_same_block && last_in(&self.fences, early..late).is_none()).then_some(Step {
            at,
            loads,
            reads_pairs,
        })
    }

    /// The steps of a site's factors two by two, if all of them can be loaded so.
    pub fn doubled(&self, site: &Site<'_>) -> Option<[Vec<Group>; 2]> {
        let double = |pair: &[Group]| {
            let [Group { key: (Form::Factor(side), first), .. }, Group { key: (_, second), .. }] = pair else {
                return None;
            };
            let key = (Form::DoubleFactor(*side), first.iter().chain(second).copied().collect());
            (self.engine.is_cdna() && self.step(&key)?.at < site.at).then_some(Group { key, registers: None })
        };
        let [a, b] = site.steps.each_ref().map(|steps| steps.chunks(2).map(double).collect::<Option<_>>());
        Some([a?, b?])
    }

    fn shared_term(&self, base: Base) -> Option<Register> {
        let Base::Register(base) = base else { return None };
        let sum = self.function.sole_writer(base).filter(|writer| writer.opcode == "add")?;
        let (_, terms) = self.function.registers(sum, Facts { writes: true, ..Facts::default() });
        terms.into_iter().find(|&term| self.lanes.is_shared(term) && term.ty.bits() >= 32)
    }

    /// `has_run` says whether a lane will read several adjoining words.
    fn load(&self, origin: Origin, has_run: bool) -> Option<Load> {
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
                (!has_run || self.lanes.is_line_of_words(base, offset)).then_some(Kind::Word)?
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
            distances: std::array::from_fn(|bit| self.lanes.distance(base, bit)),
        };
        (instruction.guard.is_none() && self.together.runs_whole(statement)).then_some(load)
    }
}

impl Step {
    pub fn reads_halves(&self) -> bool {
        matches!(self.loads[0].kind, Kind::TransposedRows) && !self.reads_pairs
    }

    /// The registers that are read from each viewpoint.
    pub fn needs(&self, layout: &Layout) -> Vec<(Viewpoint, Register)> {
        let is_transposed = matches!(self.loads[0].kind, Kind::TransposedRows);
        let registers = (0..layout.registers()).step_by(if is_transposed { 1 } else { layout.run() });
        let parts = registers.flat_map(|register| self.rows(layout).into_iter().map(move |row| (register, row)));
        let sources = parts.flat_map(|(register, row)| self.sources(layout, register, row));
        sources.flat_map(|it| it.load.registers().map(move |register| (it.viewpoint, register))).collect()
    }

    /// A transposed word has elements of two rows. This gives the lowest bit of each row that a lane reads.
    fn rows(&self, layout: &Layout) -> SmallVec<[Pick; 2]> {
        match self.reads_pairs {
            true => SmallVec::from_elem(layout.pick(Group0, 0), 1),
            false => [false, true].map(Pick::Fixed).into(),
        }
    }

    /// Where each of the loads has a wide register's word, for the lanes that choose it.
    fn sources(&self, layout: &Layout, register: usize, row: Pick) -> SmallVec<[Source; 4]> {
        let pick = |bit: Bit| layout.pick(bit, register);
        let source = |(choice, &load): (usize, &Load)| {
            // Lane `8 * matrix + row` of an `ldmatrix` has the address of that row. If the lane's choice says which of
            // an instruction's matrices it reads, their sources are the same and need no select.
            let [low, high] = [1, 2].map(|bit| {
                let differs = |&(at, _): &(usize, Bit)| {
                    let other = self.loads.get(choice ^ 1 << at);
                    other.is_some_and(|it| it.statement == load.statement && (it.index ^ load.index) & bit != 0)
                };
                let is_set = load.index & bit != 0;
                match CHOICES.into_iter().enumerate().find(differs).map(|(at, it)| (choice >> at & 1 != 0, pick(it))) {
                    Some((is_chosen, Pick::Lane(lane))) if is_chosen == is_set => Pick::Lane(lane),
                    Some((_, Pick::Lane(lane))) => Pick::NotLane(lane),
                    _ => Pick::Fixed(is_set),
                }
            });
            let mut viewpoint = match load.kind {
                Kind::Word => IN_ORDER.map(pick),
                Kind::Rows => [pick(Group0), pick(Group1), pick(Group2), low, high, pick(Warp)],
                Kind::TransposedRows => [row, pick(Member0), pick(Member1), low, high, pick(Warp)],
                Kind::Fragment(_) => {
                    let viewpoint = IN_ORDER.map(|bit| if bit == Warp { pick(Warp) } else { Pick::Fixed(false) });
                    return Source { load, viewpoint, added: 0 };
                }
            };
            // Addresses at known distances share one register.
            let mut added = 0;
            for (pick, distance) in viewpoint.iter_mut().zip(load.distances) {
                if let (Pick::Fixed(true), Some(distance)) = (*pick, distance) {
                    (*pick, added) = (Pick::Fixed(false), added + i64::from(distance));
                }
            }
            Source { load, viewpoint, added }
        };
        self.loads.iter().enumerate().map(source).collect()
    }

    pub fn load(&self, e: &Emitter<'_>, layout: &Layout) -> Values {
        let run = |first: usize| {
            let (words, number) = (layout.run() as u32, |register, bits: &[Bit]| {
                e.number(&bits.iter().map(|&bit| layout.pick(bit, register)).collect::<Vec<_>>())
            });
            let (member, group) = (number(first, &IN_ORDER[..2]), number(first, &IN_ORDER[2..5]));
            let any_row = Pick::Fixed(false);
            let whole = |bytes| e.load(Ty::I32.vector(words), self.place(e, layout, first, any_row, bytes), 4 * words);
            match self.loads[0].kind {
                Kind::Word => e.elements(whole(Value::i32(0))),
                Kind::Rows => e.elements(whole(e.shl(member, 2))),
                Kind::TransposedRows => {
                    (first..first + layout.run()).map(|register| self.transposed(e, layout, register, group)).collect()
                }
                Kind::Fragment(fragment) => {
                    let Source { load, viewpoint, .. } = self.sources(layout, first, any_row)[0];
                    let [line, word] = [0, 1].map(|axis| {
                        let starts = self.loads.iter().map(|it| Value::i32(fragment.start_of(it.index)[axis]));
                        chosen(e, layout, &starts.collect::<Values>())
                    });
                    let matrix = e.seen_from(viewpoint, || Matrix::at(e, load.address, fragment.stride, fragment.ty));
                    fragment.load(e, &matrix, e.add(line, group), e.add(word, member), words)
                }
            }
        };
        (0..layout.registers()).step_by(layout.run()).flat_map(run).collect()
    }

    /// The word that has this column of two rows.
    fn transposed(&self, e: &Emitter<'_>, layout: &Layout, register: usize, column: Value) -> Value {
        let place = |row, column| self.place(e, layout, register, row, e.shl(column, 1));
        let rows = self.rows(layout);
        let [row @ Pick::Lane(lane_bit)] = rows[..] else {
            return e
                .bits(e.vector(&rows.iter().map(|&row| e.load(Ty::I16, place(row, column), 2)).collect::<Values>()));
        };
        // The lanes of two adjoining columns each read both of them, from one of the rows.
        let own = e.load(Ty::I32, place(row, e.and(column, -2)), 4);
        let selector = e.select(e.is_picked(row), Value::i32(0x0302_0706), 0x0504_0100);
        e.call(Ty::I32, "llvm.amdgcn.perm", &[e.swap_lanes(own, 1 << lane_bit), own, selector])
    }

    /// The place that is `bytes` after the address that the right thread has.
    fn place(&self, e: &Emitter<'_>, layout: &Layout, register: usize, row: Pick, bytes: Value) -> Value {
        let (mut addresses, sources) = (SmallVec::<[(Value, i64); 4]>::new(), self.sources(layout, register, row));
        for (index, source) in sources.iter().enumerate() {
            let is_same = |it: &Source| (it.load.statement, it.viewpoint) == (source.load.statement, source.viewpoint);
            addresses.push(match sources[..index].iter().position(is_same) {
                Some(earlier) => addresses[earlier],
                None => e.seen_from(source.viewpoint, || split(e, source.load.address)),
            });
        }
        let offsets = || addresses.iter().zip(&sources).map(|((_, offset), source)| offset.wrapping_add(source.added));
        let offset = offsets().next().unwrap_or(0);
        let bases = addresses.iter().zip(offsets()).map(|(&(base, _), own)| match own.wrapping_sub(offset) {
            0 => base,
            more => e.add(base, more),
        });
        let base = chosen(e, layout, &bases.collect::<Values>());
        // With that term last, the rest can be worked out before a loop.
        let term = self.loads.iter().find(|load| load.statement == self.at).and_then(|load| load.shared_term);
        let term = term.map_or(Value::i32(0), |term| e.low_bits(e.register(term), Ty::I32));
        let start = e.add(e.add(e.sub(base, term), bytes), term);
        e.reach(e.offset(e.to_pointer(start, AddressSpace::Shared), offset))
    }
}

/// Of a value for each load, that of the one which the lane reads.
fn chosen(e: &Emitter<'_>, layout: &Layout, values: &[Value]) -> Value {
    let (first, second) = values.split_at(values.len() / 2);
    if first.is_empty() {
        return second[0];
    }
    let (is_second, first, second) =
        (layout.pick(CHOICES[first.len() / 2], 0), chosen(e, layout, first), chosen(e, layout, second));
    if first == second { first } else { e.select(e.is_picked(is_second), second, first) }
}
