//! Sums, products and fused multiply-adds.

use super::bfloat;
use super::form::{Clamp, FLOATS, Form, flush_rounded, negated, twice};
use super::rounding::{Rounding, in_mode, redirect};
use crate::decode::{Decoder, Destination, Done};
use crate::diagnostic::Result;
use crate::family::older;
use crate::ir::{IntoValue, Ty, Value, Values};
use crate::lower::Emitter;
use crate::syntax::Type::{F32, F64};

fn saturation(d: &mut Decoder<'_>, form: Form) -> Option<Clamp> {
    ((form.ty == F32 || form.is_half()) && d.flag("sat")).then_some(Clamp::Unit)
}

pub fn binary(d: &mut Decoder<'_>) -> Result<Done> {
    let (opcode, mut form) = (d.opcode(), Form::decode(d, FLOATS)?);
    form.clamp = saturation(d, form);
    let rounding = d.choice(if matches!(form.ty, F32 | F64) { Rounding::ALL } else { &Rounding::ALL[..1] });
    if form.is_bfloat() {
        d.since(90)?;
    }
    let (result, sources) = (d.destination(form.ty)?, d.sources(form.ty)?);
    d.emit(|e| {
        let [a, b] = sources.map(|source| form.get(e, source));
        let operation = |a| match rounding {
            // Only an instruction that names no rounding may be fused with its neighbour.
            None if !form.is_bfloat() => e.binary(&format!("f{opcode} contract"), a, b),
            None | Some(Rounding::Nearest) => e.binary(&format!("f{opcode}"), a, b),
            Some(rounding) if opcode == "sub" => in_mode(e, rounding, "add", &[a, negated(e, b)]),
            Some(rounding) => in_mode(e, rounding, opcode, &[a, b]),
        };
        // A sum that small is exact.
        let doubled = (opcode == "mul").then_some(|| operation(twice(e, a)));
        set_rounded(e, form, result, &[a, b], operation(a), doubled);
    })
}

/// Writes a result. `doubled` repeats the operation for twice the value, if rounding can decide whether it is flushed.
fn set_rounded(
    e: &Emitter<'_>,
    form: Form,
    result: Destination,
    factors: &[Value],
    value: Value,
    doubled: Option<impl FnOnce() -> Value>,
) {
    // AMD's hardware flushes as NVIDIA's does, but LLVM does not when it folds constants.
    let is_folded = factors.iter().all(|factor| factor.constant().is_some());
    match doubled.filter(|_| form.flushes && (is_folded || !form.is_flushed_by_mode(e))) {
        // Twice a half may overflow where the result is subnormal, so that one is flushed again.
        Some(doubled) => Form { flushes: form.is_half(), ..form }.set(e, result, flush_rounded(e, value, doubled())),
        None => form.set(e, result, form.flushed_if_identity(e, factors, value)),
    }
}

pub fn fused(d: &mut Decoder<'_>) -> Result<Done> {
    let mut form = Form::decode(d, if d.opcode() == "mad" { &[F32, F64] } else { FLOATS })?;
    form.clamp = saturation(d, form);
    if form.clamp.is_none() && (form.is_half() || form.is_bfloat()) && d.flag("relu") {
        d.since(80)?;
        form.clamp = Some(Clamp::Positive);
    }
    let rounding = if form.is_half() { d.one_of(&Rounding::ALL[..1]) } else { older::rounding(d, form.ty) }?;
    let (result, sources) = (d.destination(form.ty)?, d.sources(form.ty)?);
    d.emit(|e| {
        let operands = sources.map(|source| form.get(e, source));
        if form.is_bfloat() {
            let value = form.clamped(e, for_bfloat(e, rounding, operands));
            return e.set(result, bfloat::narrow(e, value, rounding));
        }
        let [a, b, c] = operands;
        let doubled = || fused_multiply_add(e, rounding, [twice(e, a), b, twice(e, c)]);
        let mut value = fused_multiply_add(e, rounding, operands);
        if rounding == Rounding::Nearest && form.is_flushed_by_mode(e) {
            // LLVM ignores the mode if it can fold this. Where it cannot, the flush becomes no code.
            value = form.flushed_alone(e, value);
        }
        set_rounded(e, form, result, &[a, b], value, Some(doubled));
    })
}

pub fn fused_multiply_add(e: &Emitter<'_>, rounding: Rounding, operands: [Value; 3]) -> Value {
    if rounding == Rounding::Nearest { e.intrinsic("fma", &operands) } else { in_mode(e, rounding, "fma", &operands) }
}

/// An `f32` that rounds to the same `bf16` as the exact `a * b + c` does.
fn for_bfloat(e: &Emitter<'_>, rounding: Rounding, [a, b, c]: [Value; 3]) -> Value {
    // Compilers write sums and products this way. An f32 has bits enough for those to be rounded twice.
    let is_one = |factor: Value| factor == 1.0.into_value(factor.ty) || factor == (-1.0).into_value(factor.ty);
    if rounding == Rounding::Nearest && (is_one(a) || is_one(b) || c == (-0.0).into_value(c.ty)) {
        return e.intrinsic("fma", &[a, b, c]);
    }
    let [a, b, c] = [a, b, c].map(|operand| e.elements(operand));
    let lane = |lane: usize| {
        let (a, b, c) = (a[lane], b[lane], c[lane]);
        let sum = fused_multiply_add(e, rounding, [a, b, c]);
        if rounding != Rounding::Nearest {
            return sum;
        }
        // The sum can land on a tie only if the product is the larger term, and then this error is exact.
        let error = e.binary("fadd", e.intrinsic("fma", &[a, b, negated(e, sum)]), c);
        let excess = e.xor(e.bits(negated(e, error)), e.and(e.bits(sum), 1_u32 << 31));
        redirect(e, sum, Rounding::Odd, e.bitcast(excess, Ty::F32))
    };
    e.vector(&(0..a.len()).map(lane).collect::<Values>())
}
