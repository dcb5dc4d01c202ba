//! Operands that `ldmatrix` loads straight in the layout of RDNA3's WMMA, which wants a whole line in each lane.
//!
//! If one `ldmatrix` alone writes a register that an `mma` reads, it also writes a variable with the same matrix in that
//! layout. The two can never disagree, whatever happens to the memory later. LLVM drops whichever is not used.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::native::has_bit;
use crate::analysis::Registers;
use crate::decode::{Destination, Source, SourceKind};
use crate::ir::{Ty, Value, Values, Variable};
use crate::lower::Emitter;
use crate::syntax::Register;

/// What a lane holds of a factor: 16 bytes along the depth.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Line {
    Row,
    Column,
}

impl Line {
    /// The line of an 8×8 matrix that this lane holds. Lanes 8 to 15 have A's lower matrix, and B a second time.
    pub fn number(self, e: &Emitter<'_>) -> Value {
        let (lane, low_bits) = (e.lane(), if self == Self::Row { 1 } else { 2 });
        e.and(e.or(e.shl(lane, 3 - low_bits), e.lshr(e.and(lane, 7), low_bits)), 7)
    }

    /// How many registers of a fragment make one step along the depth.
    fn registers(self) -> usize {
        if self == Self::Row { 2 } else { 1 }
    }
}

/// A variable, with the lines in it and the register that holds their lower matrix.
type Mirror = (Line, Register, Variable);

/// The variables of one function, by the register that holds their upper matrix.
pub struct Mirrors(FxHashMap<Register, SmallVec<[Mirror; 1]>>);

impl Mirrors {
    fn of<'e>(e: &'e Emitter<'_>) -> &'e Self {
        e.frame.mirrors.get_or_init(|| {
            let mut mirrors = Self(FxHashMap::default());
            // Recursion saves only registers, and the checker must see each lane read what it reads in CUDA.
            if e.unit.generation() == 11 && !e.function.reaches_recursion && !e.unit.variant.is_debug {
                mirrors.find(e);
            }
            mirrors
        })
    }

    fn find(&mut self, e: &Emitter<'_>) {
        let function = e.function;
        let load = |&register: &Register| {
            let writer = function.sole_writer(register)?;
            (writer.opcode == "ldmatrix" && !function.has_modifier(writer, &["trans"])).then_some(writer.at)
        };
        for (_, mma, _) in function.instructions_in(0..function.facts.len()).filter(|(_, it, _)| it.opcode == "mma") {
            for (line, operand) in [Line::Row, Line::Column].into_iter().zip(function.operands(mma).iter().skip(1)) {
                let mut registers = Registers::new();
                function.body.registers_in(operand, &mut |register| registers.push(register));
                for step in registers.chunks_exact(line.registers()) {
                    let (upper, lower) = (step[0], step[step.len() - 1]);
                    if load(&upper).is_some() && load(&upper) == load(&lower) && self.get(line, upper, lower).is_none()
                    {
                        self.0.entry(upper).or_default().push((line, lower, e.variable(Ty::I32.vector(4))));
                    }
                }
            }
        }
    }

    fn get(&self, line: Line, upper: Register, lower: Register) -> Option<Variable> {
        self.0.get(&upper)?.iter().find(|mirror| (mirror.0, mirror.1) == (line, lower)).map(|mirror| mirror.2)
    }
}

/// Runs for an `ldmatrix`. `row` gives the place of the row whose address a lane has.
pub fn mirror(e: &Emitter<'_>, results: &[Destination], row: impl Fn(Value) -> Value) {
    let first_lane = |register| {
        let matrix = results.iter().rposition(|result| result.register == Some(register));
        Value::i32(8 * matrix.expect("the instruction writes both registers") as u32)
    };
    for upper in results.iter().filter_map(|result| result.register) {
        for &(line, lower, variable) in Mirrors::of(e).0.get(&upper).into_iter().flatten() {
            let first = e.select(has_bit(e, e.lane(), 8), first_lane(lower), first_lane(upper));
            e.write(variable, e.load(Ty::I32.vector(4), row(e.or(first, line.number(e))), 16));
        }
    }
}

/// The steps of an `mma`'s A and B that are at hand as whole lines.
#[derive(Default)]
pub struct Loaded([SmallVec<[Option<Values>; 2]>; 2]);

impl Loaded {
    pub fn of(e: &Emitter<'_>, a: &[Source], b: &[Source]) -> Self {
        let register = |source: &Source| if let SourceKind::Register(it) = source.kind { Some(it) } else { None };
        Self([(Line::Row, a), (Line::Column, b)].map(|(line, sources)| {
            let words = |step: &[Source]| {
                let variable = Mirrors::of(e).get(line, register(step.first()?)?, register(step.last()?)?)?;
                Some(e.elements(e.read(variable)))
            };
            sources.chunks_exact(line.registers()).map(words).collect()
        }))
    }

    pub fn get(&self, line: Line, step: usize) -> Option<Values> {
        self.0[line as usize].get(step)?.clone()
    }
}
