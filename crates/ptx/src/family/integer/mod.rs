//! Integer arithmetic.

mod carry;
mod divide;
pub mod dot;
mod multiply;

use std::ops::RangeInclusive;

use super::Rule;
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::ir::{Builder, Value};
use crate::syntax::Type::{self, S16, S16x2, S32, S64, U16, U16x2, U32, U64};

const INTEGERS: &[Type] = &[U16, U32, U64, S16, S32, S64];
const INTEGERS_AND_PAIRS: &[Type] = &[U16, U32, U64, S16, S32, S64, U16x2, S16x2];

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "add" | "addc" | "sub" | "subc" => add_or_subtract,
        "mul" | "mad" | "madc" => multiply::multiply,
        "mul24" | "mad24" => multiply::multiply_24,
        "div" | "rem" => divide::divide,
        "min" | "max" => extreme,
        "abs" | "neg" => change_sign,
        "sad" => sum_of_difference,
        "dp4a" | "dp2a" => dot::dot_product,
        _ => return None,
    })
}

/// The values of an integer type of `bits` bits.
pub fn range(bits: u32, signed: bool) -> RangeInclusive<i128> {
    if signed { -(1 << (bits - 1))..=(1 << (bits - 1)) - 1 } else { 0..=(1 << bits) - 1 }
}

/// Clamps `value`, read as `signed`, to `limits`.
pub fn clamp(e: &Builder<'_>, mut value: Value, signed: bool, limits: RangeInclusive<i128>) -> Value {
    let own = range(value.ty.bits(), signed);
    let limit = |name, value: Value, limit: i128| e.intrinsic(name, &[value, Value::from_bits(value.ty, limit as u64)]);
    if limits.start() > own.start() {
        value = limit("smax", value, *limits.start());
    }
    if limits.end() < own.end() {
        value = limit(if signed { "smin" } else { "umin" }, value, *limits.end());
    }
    value
}

fn require_target_for_pairs(d: &Decoder<'_>, ty: Type) -> Result<()> {
    if matches!(ty, U16x2 | S16x2) { d.since(90) } else { Ok(()) }
}

fn add_or_subtract(d: &mut Decoder<'_>) -> Result<Done> {
    let subtract = d.opcode().starts_with("sub");
    let addition = carry::Addition::decode(d, true)?;
    let ty = d.ty(addition.types(if d.opcode() == "add" { INTEGERS_AND_PAIRS } else { INTEGERS }))?;
    require_target_for_pairs(d, ty)?;
    let (result, [a, b]) = (d.destination(ty)?, d.sources(ty)?);
    d.emit(|e| e.set(result, addition.apply(e, subtract, e.get(a), e.get(b))))
}

/// The names of LLVM's minimum and maximum.
fn extremes(ty: Type) -> (&'static str, &'static str) {
    if ty.is_signed() { ("smin", "smax") } else { ("umin", "umax") }
}

fn extreme(d: &mut Decoder<'_>) -> Result<Done> {
    let relu = d.flag("relu");
    let ty = d.ty(if relu { &[S32, S16x2] } else { INTEGERS_AND_PAIRS })?;
    require_target_for_pairs(d, ty)?;
    if relu {
        d.since(90)?;
    }
    let operation = if d.opcode() == "min" { extremes(ty).0 } else { extremes(ty).1 };
    let (result, [a, b]) = (d.destination(ty)?, d.sources(ty)?);
    d.emit(|e| {
        let value = e.intrinsic(operation, &[e.get(a), e.get(b)]);
        e.set(result, if relu { e.intrinsic("smax", &[value, Value::zero(value.ty)]) } else { value });
    })
}

fn change_sign(d: &mut Decoder<'_>) -> Result<Done> {
    let (absolute, ty) = (d.opcode() == "abs", d.ty(&[S16, S32, S64])?);
    let (result, a) = (d.destination(ty)?, d.source(ty)?);
    d.emit(|e| {
        let a = e.get(a);
        e.set(result, if absolute { e.intrinsic("abs", &[a, Value::FALSE]) } else { e.sub(Value::zero(a.ty), a) });
    })
}

fn sum_of_difference(d: &mut Decoder<'_>) -> Result<Done> {
    let ty = d.ty(INTEGERS)?;
    let (result, [a, b, c]) = (d.destination(ty)?, d.sources(ty)?);
    d.emit(|e| {
        let (pair, (min, max)) = ([e.get(a), e.get(b)], extremes(ty));
        e.set(result, e.add(e.sub(e.intrinsic(max, &pair), e.intrinsic(min, &pair)), e.get(c)));
    })
}
