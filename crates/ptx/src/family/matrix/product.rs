//! The product of one tile of 8 or 16 rows and 8 columns, which `mma` and `wmma` share.

use super::{group_and_member, native};
use crate::decode::{Decoder, Effect};
use crate::diagnostic::Result;
use crate::family::float::bfloat;
use crate::family::float::rounding::{Rounding, in_mode};
use crate::family::integer::dot::{Packed, dot};
use crate::ir::{Ty, Value, Values};
use crate::lower::{Emitter, IN_ORDER};
use crate::syntax::Type::{self, *};

/// The types of A and B.
pub const FACTORS: &[Type] = &[F16, BF16, TF32, F64, S8, U8, S4, U4, B1];

/// A function with more matrix instructions than this calls their portable form.
const MOST_COPIES: usize = 32;

/// The type of a register that holds elements of A or B.
pub fn word_type(ty: Type) -> Type {
    match ty {
        F16 => F16x2,
        F64 => F64,
        _ => B32,
    }
}

/// How many registers a lane has for each 8 lines of A or B that are `depth` long.
pub fn words_per_tile(ty: Type, depth: u32) -> usize {
    (depth * ty.bits() / word_type(ty).bits() / 4) as usize
}

/// The type and the number of the registers that hold `count` elements of C or D.
pub fn accumulator_registers(ty: Type, count: usize) -> (Type, usize) {
    if ty == F16 { (F16x2, count / 2) } else { (ty, count) }
}

/// The elements of C, with halves widened.
pub fn unpack(e: &Emitter<'_>, registers: &[Value]) -> Values {
    let widen = |element: Value| if element.ty == Ty::F16 { e.cast("fpext", element, Ty::F32) } else { element };
    registers.iter().flat_map(|&register| e.elements(register)).map(widen).collect()
}

/// The registers of a D of this type.
pub fn pack(e: &Emitter<'_>, elements: Values, ty: Type) -> Values {
    let pair = |pair: &[Value]| e.cast("fptrunc", e.vector(pair), Ty::F16.vector(2));
    if ty == F16 { elements.chunks(2).map(pair).collect() } else { elements }
}

#[derive(Clone, Copy)]
pub struct Product {
    pub factors: [Type; 2],
    saturates: bool,
    /// How one-bit elements are combined before they are counted.
    bit_operation: &'static str,
    rounding: Rounding,
}

impl Product {
    /// Checks the types, and takes the modifiers that go with them.
    pub fn take(d: &mut Decoder<'_>, factors: [Type; 2], accumulators: [Type; 2]) -> Result<Self> {
        let (kin, sums, sm): (&[Type], &[Type], _) = match factors[0] {
            F16 => (&[F16], &[F16, F32], 70),
            BF16 | TF32 => (&factors[..1], &[F32], 80),
            F64 => (&[F64], &[F64], 80),
            S8 | U8 => (&[S8, U8], &[S32], 72),
            S4 | U4 => (&[S4, U4], &[S32], 75),
            _ => (&[B1], &[S32], 75),
        };
        d.since(sm)?;
        d.ensure(
            kin.contains(&factors[1]) && accumulators.iter().all(|ty| sums.contains(ty)),
            "these types do not go together",
        )?;
        let mut product = Self { factors, saturates: false, bit_operation: "", rounding: Rounding::Nearest };
        match factors[0] {
            F64 => product.rounding = Rounding::optional(d).unwrap_or(Rounding::Nearest),
            B1 => {
                product.bit_operation = d.one_of(&[("xor", "xor"), ("and", "and")])?;
                d.require("popc")?;
            }
            F16 if d.has("satfinite") && d.opcode() == "wmma" => {
                return Err(d.unsupported("PTX ISA 6.5 removed `.satfinite` for floats"));
            }
            F16 if accumulators == [F32; 2] => d.effect(Effect::PassesSubnormals),
            // No sum of halves and of their products is a subnormal `f32`.
            F16 if accumulators[1] == F16 => {}
            F16 | BF16 | TF32 => d.effect(Effect::KeepsSubnormals),
            _ => product.saturates = d.flag("satfinite"),
        }
        Ok(product)
    }

    /// Multiplies and adds. `sums` has two elements for each 8 rows, and `a` has a word for each 8 rows and word of `b`.
    pub fn apply(self, e: &Emitter<'_>, a: &[Value], b: &[Value], sums: &[Value]) -> Values {
        let words = |registers: &[Value]| registers.iter().map(|&register| e.bits(register)).collect::<Values>();
        let (a, b) = (&words(a), &words(b));
        let start: Values = sums.iter().map(|&sum| if self.saturates { Value::i32(0) } else { sum }).collect();
        let mut totals = native::multiply_alone(e, self.factors, [a, b, &start], |is_rare| {
            let name = format!("{}.{}.{}", self.name(), a.len(), b.len());
            compactly(e, is_rare, &name, [a, b, &start], |e, [a, b, sums]| self.by_shuffles(e, a, b, sums))
        });
        if self.saturates {
            totals.iter_mut().zip(sums).for_each(|(total, &sum)| *total = e.intrinsic("sadd.sat", &[*total, sum]));
        }
        totals
    }

    /// Differs for any two products that differ in their arithmetic.
    pub fn name(self) -> String {
        format!("mma{}{}.{}{}", self.factors[0], self.factors[1], self.bit_operation, self.rounding as u8)
    }

    /// Each lane fetches the rows and columns that its own results need.
    fn by_shuffles(self, e: &Emitter<'_>, a: &[Value], b: &[Value], sums: &[Value]) -> Values {
        let (group, member) = group_and_member(e);
        let fetch = |word, line, part: u32| e.shuffle(word, e.or(e.shl(line, 2), part));
        let mut totals: Values = sums.into();
        for (a, &b) in a.chunks(sums.len() / 2).zip(b) {
            for part in 0..4 {
                let columns = [0, 1].map(|index| fetch(b, e.or(e.shl(member, 1), index), part));
                for (totals, &a) in totals.chunks_mut(2).zip(a) {
                    let is_in_fours = a.ty == Ty::I32 && e.unit.seats.get() == IN_ORDER;
                    let row = if is_in_fours { e.dpp(None, a, part * 0b0101_0101) } else { fetch(a, group, part) };
                    totals
                        .iter_mut()
                        .zip(columns)
                        .for_each(|(total, column)| *total = self.dot(e, row, column, *total));
                }
            }
        }
        totals
    }

    /// Adds the products of the elements of two words to `sum`.
    pub fn dot(self, e: &Emitter<'_>, a: Value, b: Value, sum: Value) -> Value {
        if self.factors[0] == B1 {
            return e.add(sum, e.intrinsic("ctpop", &[e.binary(self.bit_operation, a, b)]));
        }
        if sum.ty == Ty::I32 {
            let [a, b] =
                [(a, self.factors[0]), (b, self.factors[1])].map(|(word, ty)| Packed { word, signed: ty.is_signed() });
            return dot(e, self.factors[0].bits(), a, b, sum);
        }
        let pairs = elements(e, a, self.factors[0]).into_iter().zip(elements(e, b, self.factors[1]));
        pairs.fold(sum, |sum, (a, b)| match self.rounding {
            Rounding::Nearest => e.intrinsic("fma", &[a, b, sum]),
            rounding => in_mode(e, rounding, "fma", &[a, b, sum]),
        })
    }
}

/// Runs `portable` on A, B and the sums. A copy of it at each product would be most of a large kernel, and take minutes to
/// compile, so there it becomes a function, which `name` must identify.
pub fn compactly(
    e: &Emitter<'_>,
    is_rare: bool,
    name: &str,
    operands @ [a, b, sums]: [&[Value]; 3],
    portable: impl FnOnce(&Emitter<'_>, [&[Value]; 3]) -> Values,
) -> Values {
    let products =
        e.function.instructions_in(0..e.function.facts.len()).filter(|(_, it, _)| it.opcode.ends_with("mma"));
    if !is_rare && products.take(MOST_COPIES + 1).count() <= MOST_COPIES {
        return portable(e, operands);
    }
    let result = sums[0].ty.vector(sums.len() as u32);
    e.elements(e.rare_helper(name, result, &[a, b, sums].concat(), |e, all| {
        let (factors, sums) = all.split_at(a.len() + b.len());
        e.vector(&portable(e, [&factors[..a.len()], &factors[a.len()..], sums]))
    }))
}

/// The floats of a word, in the type in which they are multiplied.
pub fn elements(e: &Emitter<'_>, word: Value, ty: Type) -> Values {
    let element = |index: u32| match ty {
        F16 => e.cast("fpext", e.extract(e.bitcast(word, Ty::F16.vector(2)), index), Ty::F32),
        BF16 => bfloat::widen(e, e.zext(e.lshr(word, 16 * index), Ty::I16)),
        TF32 => e.bitcast(e.and(word, -1 << 13), Ty::F32),
        _ => e.bitcast(word, Ty::F64),
    };
    (0..word.ty.bits() / ty.bits()).map(element).collect()
}
