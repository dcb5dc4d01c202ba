//! The approximate instructions, on AMD's own approximations.
//!
//! For `f32` those flush subnormal operands and results in every mode. So `.ftz` is free, and a form without it scales
//! the values that would be flushed.

use std::f64::consts::LOG2_E;

use super::bfloat;
use super::divide::{scale, split};
use super::form::{FLOATS, Form, flush, is_tiny, magnitude, map_lanes, negated};
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::family::older;
use crate::ir::{Builder, IntoValue, Ty, Value};
use crate::syntax::Type::{BF16, BF16x2, F16, F16x2, F32, F64};

/// Multiplying by two to this power makes any subnormal `f32` normal.
const LIFT: i32 = 24;

fn power_of_two(exponent: i32) -> f64 {
    2_f64.powi(exponent)
}

/// `if_true` where `condition` holds, and otherwise `if_false`, as an `f32`.
fn either(e: &Builder<'_>, condition: Value, if_true: f64, if_false: f64) -> Value {
    e.select(condition, if_true.into_value(Ty::F32), if_false)
}

pub fn divide(d: &mut Decoder<'_>) -> Result<Done> {
    let is_full_range = !older::is_approximate(d) && d.one_of(&[("approx", false), ("full", true)])?;
    let form = Form::decode(d, &[F32])?;
    let (result, [a, b]) = (d.destination(F32)?, d.sources(F32)?);
    d.emit(|e| {
        let (mut a, mut b) = (form.get(e, a), e.get(b));
        // Both operands are scaled if the divisor, or with `.full` its reciprocal, is subnormal.
        let mut factor = 1.0.into_value(Ty::F32);
        if is_full_range {
            factor = either(e, e.fcmp("ogt", magnitude(e, b), power_of_two(126)), 0.25, 1.0);
        }
        if !form.flushes {
            factor = e.select(is_tiny(e, b), power_of_two(LIFT).into_value(Ty::F32), factor);
        }
        if factor.constant().is_none() {
            (a, b) = (e.binary("fmul", a, factor), e.binary("fmul", b, factor));
        }
        form.set(e, result, e.binary("fmul", a, e.intrinsic("amdgcn.rcp", &[b])));
    })
}

pub fn function(d: &mut Decoder<'_>) -> Result<Done> {
    if !older::is_approximate(d) {
        d.require("approx")?;
    }
    let opcode = d.opcode();
    let ty = d.ty(match opcode {
        "rcp" | "rsqrt" => &[F32, F64],
        "ex2" | "tanh" => &FLOATS[..5],
        _ => &[F32],
    })?;
    let flushes = match (opcode, ty) {
        ("tanh", _) | (_, F16 | F16x2) => false,
        ("rcp", F64) | (_, BF16 | BF16x2) => d.require("ftz").map(|()| true)?,
        (_, F64) => d.flag("ftz"),
        _ => Form::of(d, ty)?.flushes,
    };
    match (opcode, ty) {
        (_, BF16 | BF16x2) => d.since(90)?,
        ("tanh", _) | (_, F16 | F16x2) => d.since(75)?,
        _ => {}
    }
    let (result, a) = (d.destination(ty)?, d.source(ty)?);
    d.emit(|e| {
        let (a, in_single) = (e.get(a), |a| single(e, opcode, flushes, a));
        let value = match ty {
            F32 => in_single(a),
            F64 if flushes => upper_word(e, if opcode == "rcp" { "amdgcn.rcp" } else { "amdgcn.rsq" }, a),
            F64 => reciprocal_root(e, a),
            F16 | F16x2 if opcode == "ex2" => e.intrinsic("exp2", &[a]),
            F16 | F16x2 => map_lanes(e, a, |a| e.cast("fptrunc", in_single(e.cast("fpext", a, Ty::F32)), Ty::F16)),
            _ => bfloat::nearest(e, map_lanes(e, bfloat::widen(e, a), in_single)),
        };
        e.set(result, value);
    })
}

fn single(e: &Builder<'_>, opcode: &str, flushes: bool, a: Value) -> Value {
    let native = match opcode {
        "tanh" => return hyperbolic_tangent(e, a),
        "sin" | "cos" => return e.intrinsic(opcode, &[a]),
        "rcp" => "amdgcn.rcp",
        "sqrt" => "amdgcn.sqrt",
        "rsqrt" => "amdgcn.rsq",
        "ex2" => "amdgcn.exp2",
        _ => "amdgcn.log",
    };
    let native = |a| e.intrinsic(native, &[a]);
    let times = |value, condition, exponent| e.binary("fmul", value, either(e, condition, power_of_two(exponent), 1.0));
    match opcode {
        _ if flushes => native(a),
        "rcp" => {
            let (fraction, exponent) = split(e, a);
            scale(e, native(fraction), e.sub(Value::i32(0), exponent))
        }
        "ex2" => {
            let underflows = e.fcmp("olt", a, -126.0);
            times(native(e.binary("fadd", a, either(e, underflows, 64.0, 0.0))), underflows, -64)
        }
        _ => {
            let tiny = is_tiny(e, a);
            let lifted = native(times(a, tiny, LIFT));
            match opcode {
                "sqrt" => times(lifted, tiny, -LIFT / 2),
                "rsqrt" => times(lifted, tiny, LIFT / 2),
                _ => e.binary("fsub", lifted, either(e, tiny, LIFT.into(), 0.0)),
            }
        }
    }
}

fn hyperbolic_tangent(e: &Builder<'_>, a: Value) -> Value {
    let size = magnitude(e, a);
    let exponential = e.intrinsic("amdgcn.exp2", &[e.binary("fmul", size, 2.0 * LOG2_E)]);
    let reciprocal = e.intrinsic("amdgcn.rcp", &[e.binary("fadd", exponential, 1.0)]);
    let value = e.intrinsic("fma", &[reciprocal, (-2.0).into_value(Ty::F32), 1.0.into_value(Ty::F32)]);
    // Near zero that difference cancels, and the operand itself is closer.
    e.select(e.fcmp("olt", size, power_of_two(-8)), a, e.intrinsic("copysign", &[value, a]))
}

/// The `f64` forms with `.ftz`, which read and write only the upper 32 bits.
fn upper_word(e: &Builder<'_>, intrinsic: &str, a: Value) -> Value {
    let truncated = |value| e.bitcast(e.and(e.bits(flush(e, value)), u64::MAX << 32), Ty::F64);
    truncated(e.intrinsic(intrinsic, &[truncated(a)]))
}

/// The hardware's estimate has half the bits of an `f64`. One step of third order gives the rest.
fn reciprocal_root(e: &Builder<'_>, a: Value) -> Value {
    let (estimate, number) = (e.intrinsic("amdgcn.rsq", &[a]), |value: f64| value.into_value(Ty::F64));
    let error = e.intrinsic("fma", &[negated(e, e.binary("fmul", a, estimate)), estimate, number(1.0)]);
    let series = e.intrinsic("fma", &[error, number(0.375), number(0.5)]);
    let refined = e.intrinsic("fma", &[e.binary("fmul", estimate, error), series, estimate]);
    e.select(e.fcmp("ord", error, 0), refined, estimate)
}
