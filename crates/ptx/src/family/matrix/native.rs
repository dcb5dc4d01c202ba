//! AMD's matrix instructions, on operands in [their layout](super::layout).

use smallvec::SmallVec;

use super::layout::{Engine, Side};
use super::product::elements;
use crate::ir::{Ty, Value, Values};
use crate::lower::Emitter;
use crate::syntax::Type::{self, *};

/// The wide registers of each step of a factor.
pub type Steps = SmallVec<[Values; 2]>;

impl Engine {
    pub fn multiplies(self, factors: [Type; 2]) -> bool {
        match factors[0] {
            F16 | BF16 => true,
            TF32 => self.is_cdna(),
            S8 | U8 | S4 | U4 => !self.is_cdna() || factors == [S8; 2],
            _ => false,
        }
    }

    /// Adds the product of A and B to 16 by 16 sums for each warp of the wave, all of which must be here.
    pub fn multiply(
        self,
        e: &Emitter<'_>,
        mut types: [Type; 2],
        mut factors: [&[Values]; 2],
        sums: &[Value],
    ) -> Values {
        if self.is_transposed(e.unit.seats.get()) {
            types.reverse();
            factors.reverse();
        }
        let warps = if self.is_cdna() { 2 } else { 1 };
        let of_warp = |warp: usize| {
            let share = |values: &[Value]| values.chunks(values.len() / warps).nth(warp).map(Values::from);
            let [first, second] =
                factors.map(|steps| steps.iter().filter_map(|it| share(it)).flatten().collect::<Values>());
            let (words, start) = (self.words_at_once(types[0]), share(sums).unwrap_or_default());
            let padded = |part: &[Value]| (0..words).map(|at| *part.get(at).unwrap_or(&Value::i32(0))).collect();
            let parts = first.chunks(words).zip(second.chunks(words)).map(|(a, b)| [padded(a), padded(b)]);
            e.elements(parts.fold(e.vector(&start), |sums, words| match self.is_cdna() {
                true => self.mfma(e, types[0], words, sums),
                false => wmma(e, self, types, words, sums),
            }))
        };
        (0..warps).flat_map(of_warp).collect()
    }

    /// How many registers of each factor one instruction takes.
    fn words_at_once(self, ty: Type) -> usize {
        match (self, ty) {
            (Self::Rdna3, _) => ty.bits() as usize / 2,
            (Self::Rdna4, F16 | BF16) => 4,
            (Self::Rdna4, _) | (Self::Cdna3, F16 | BF16 | S8) => 2,
            _ => 1,
        }
    }

    fn mfma(self, e: &Emitter<'_>, ty: Type, factors: [Values; 2], sums: Value) -> Value {
        let call = |form: &str, [first, second]: [Value; 2], sums: Value| {
            let none = Value::i32(0);
            e.call(sums.ty, &format!("llvm.amdgcn.mfma.{form}"), &[first, second, sums, none, none, none])
        };
        match (self, ty) {
            (Self::Cdna3, F16) => call("f32.16x16x16f16", factors.map(|words| halves(e, ty, &words)), sums),
            (Self::Cdna3, BF16) => call("f32.16x16x16bf16.1k", factors.map(|words| halves(e, ty, &words)), sums),
            (Self::Cdna3, S8) => call("i32.16x16x32.i8", factors.map(|words| e.bits(e.vector(&words))), sums),
            (_, S8) => call("i32.16x16x16i8", factors.map(|words| words[0]), sums),
            // CDNA2's instructions for 16 bits flush subnormals, which NVIDIA's keep.
            _ => {
                let [first, second] = factors.map(|words| elements(e, words[0], ty));
                first.into_iter().zip(second).fold(sums, |sums, pair| call("f32.16x16x4f32", pair.into(), sums))
            }
        }
    }
}

/// From some point in version 18 the names have the type of the factors too, which LLVM then adds as it reads.
fn wmma(e: &Emitter<'_>, engine: Engine, types: [Type; 2], factors: [Values; 2], sums: Value) -> Value {
    if let ty @ (F16 | BF16) = types[0] {
        let [first, second] = factors.map(|words| halves(e, ty, &words));
        return e.call(sums.ty, &format!("llvm.amdgcn.wmma.f32.16x16x16{ty}.v8f32"), &[first, second, sums]);
    }
    let (bits, [first, second]) = (types[0].bits(), factors.map(|words| e.vector(&words)));
    let depth = if (engine, bits) == (Engine::Rdna4, 4) { 32 } else { 16 };
    let [first_sign, second_sign] = types.map(|ty| Value::from_bits(Ty::I1, ty.is_signed().into()));
    let name = format!("llvm.amdgcn.wmma.i32.16x16x{depth}.iu{bits}.v8i32");
    e.call(sums.ty, &name, &[first_sign, first, second_sign, second, sums, Value::FALSE])
}

fn halves(e: &Emitter<'_>, ty: Type, words: &[Value]) -> Value {
    let element = if ty == F16 { Ty::F16 } else { Ty::I16 };
    e.bitcast(e.vector(words), element.vector(2 * words.len() as u32))
}

/// Adds one product that no [plan](super::plan) covers to its sums, from narrow registers to narrow ones. Where the
/// processor has no suitable instruction, `portable` does so, and is told if that is rare.
pub fn multiply_alone(
    e: &Emitter<'_>,
    types: [Type; 2],
    [a, b, sums]: [&[Value]; 3],
    portable: impl FnOnce(bool) -> Values,
) -> Values {
    let Some(engine) = Engine::of(e.unit).filter(|engine| engine.multiplies(types)) else { return portable(false) };
    let native = || {
        let seats = e.unit.seats.get();
        let steps = |side, words: &[Value]| -> Steps {
            let (layout, steps) = (engine.factor(seats, side), words.chunks(words.len() / b.len()));
            steps.map(|step| layout.widen(e, &[step[0], step[step.len() - 1]])).collect()
        };
        let zeros = [Value::zero(sums[0].ty); 8];
        let products = engine.multiply(e, types, [&steps(Side::A, a), &steps(Side::B, b)], &zeros);
        let operation = if sums[0].ty == Ty::I32 { "add" } else { "fadd" };
        let products = engine.sums(seats).narrow(e, &products);
        products.into_iter().zip(sums).map(|(product, &sum)| e.binary(operation, product, sum)).collect()
    };
    if !engine.is_cdna() {
        return native();
    }
    // MFMA writes the registers of all 64 lanes, whether or not their warp is here.
    e.if_else_many(e.icmp("eq", e.wave_ballot(Value::TRUE), -1), native, || portable(true))
}
