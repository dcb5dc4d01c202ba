//! Correctly rounded quotients and square roots.

use super::approximate;
use super::form::{Form, flush, least_normal, magnitude, negated, opaque, zero_if};
use super::rounding::{Rounding, redirect};
use crate::decode::{Decoder, Done, Effect};
use crate::diagnostic::Result;
use crate::family::older;
use crate::ir::{Builder, IntoValue, Ty, Value};
use crate::lower::Emitter;
use crate::syntax::Type::{F32, F64};

/// Takes the rounding, and says if it needs subnormals to work with.
fn rounding(d: &mut Decoder<'_>, form: Form) -> Result<Rounding> {
    let rounding = older::rounding(d, form.ty)?;
    if rounding != Rounding::Nearest && form.ty == F32 {
        d.effect(Effect::KeepsSubnormals);
    }
    Ok(rounding)
}

pub fn divide(d: &mut Decoder<'_>) -> Result<Done> {
    if d.has("approx") || d.has("full") || older::is_approximate(d) {
        return approximate::divide(d);
    }
    let form = Form::decode(d, &[F32, F64])?;
    let (rounding, result, sources) = (rounding(d, form)?, d.destination(form.ty)?, d.sources(form.ty)?);
    d.emit(|e| {
        let [a, b] = sources.map(|source| form.get(e, source));
        let value = quotient(e, rounding, a, b);
        e.set(result, if form.flushes { flush_quotient(e, value, a, b) } else { value });
    })
}

pub fn reciprocal_or_root(d: &mut Decoder<'_>) -> Result<Done> {
    if d.has("approx") || older::is_approximate(d) {
        return approximate::function(d);
    }
    let (is_root, form) = (d.opcode() == "sqrt", Form::decode(d, &[F32, F64])?);
    let flushes_doubles = form.ty == F64 && !is_root && d.flag("ftz");
    let (rounding, result, a) = (rounding(d, form)?, d.destination(form.ty)?, d.source(form.ty)?);
    d.emit(|e| {
        let a = if flushes_doubles { flush(e, e.get(a)) } else { form.get(e, a) };
        let one = 1.0.into_value(a.ty);
        // No root of a normal number is subnormal.
        let value = if is_root { root(e, rounding, a) } else { quotient(e, rounding, one, a) };
        let flushes = !is_root && (form.flushes || flushes_doubles);
        e.set(result, if flushes { flush_quotient(e, value, one, a) } else { value });
    })
}

/// Flushes `a / b`. With full precision, no quotient below the least normal number rounds up to it.
fn flush_quotient(e: &Builder<'_>, quotient: Value, a: Value, b: Value) -> Value {
    let scaled = e.binary("fmul", magnitude(e, a), 1.0 / least_normal(a.ty));
    zero_if(e, e.fcmp("olt", scaled, magnitude(e, b)), quotient)
}

/// A fraction with a magnitude from a half to one, and the power of two that it is multiplied by.
pub fn split(e: &Builder<'_>, value: Value) -> (Value, Value) {
    let exponent = e.call(Ty::I32, &format!("llvm.amdgcn.frexp.exp.i32.{}", value.ty.suffix()), &[value]);
    (e.intrinsic("amdgcn.frexp.mant", &[value]), exponent)
}

/// `value` times two to the power `exponent`.
pub fn scale(e: &Builder<'_>, value: Value, exponent: Value) -> Value {
    e.call(value.ty, &format!("llvm.ldexp.{}.i32", value.ty.suffix()), &[value, exponent])
}

fn quotient(e: &Builder<'_>, rounding: Rounding, a: Value, b: Value) -> Value {
    let nearest = e.binary("fdiv", a, b);
    if rounding == Rounding::Nearest {
        return nearest;
    }
    // The remainder is taken of the fractions, where it cannot underflow.
    let [(a, a_exponent), (b, b_exponent)] = [a, b].map(|operand| split(e, magnitude(e, operand)));
    let scaled = scale(e, magnitude(e, nearest), e.sub(b_exponent, a_exponent));
    redirect(e, nearest, rounding, e.intrinsic("fma", &[scaled, b, negated(e, a)]))
}

fn root(e: &Emitter<'_>, rounding: Rounding, a: Value) -> Value {
    let nearest = if a.ty == Ty::F32 && e.unit.target.llvm < 18 {
        // That LLVM's f32 root is the hardware's approximation.
        e.cast("fptrunc", opaque(e, e.intrinsic("sqrt", &[e.cast("fpext", a, Ty::F64)])), Ty::F32)
    } else {
        e.intrinsic("sqrt", &[a])
    };
    if rounding == Rounding::Nearest {
        return nearest;
    }
    let (fraction, exponent) = split(e, nearest);
    let scaled = scale(e, a, e.mul(exponent, -2));
    redirect(e, nearest, rounding, e.intrinsic("fma", &[fraction, fraction, negated(e, scaled)]))
}
