//! Conversions between floats and integers.

use crate::family::float::form::{is_nan, negated, opaque};
use crate::family::float::rounding::{Rounding, step};
use crate::family::integer::{clamp, range};
use crate::ir::{Builder, Ty, Value};
use crate::syntax::Type;

/// Truncates a float, and clamps it to the integer type `to`.
pub fn from_float(e: &Builder<'_>, value: Value, to: Type) -> Value {
    let value = if value.ty == Ty::F16 { e.cast("fpext", value, Ty::F32) } else { value };
    let (ty, signed) = (Ty::Int(to.bits()), to.is_signed());
    let operation = if signed { "fptosi" } else { "fptoui" };
    let integer = if ty == Ty::I64 || value.constant().is_some() {
        e.call(ty, &format!("llvm.{operation}.sat.{ty}.{}", value.ty.suffix()), &[value])
    } else {
        // The hardware's instruction clamps and gives 0 for NaN, but LLVM's saturating form adds six more around it.
        // LLVM cannot see that a hidden operand is out of range, so the plain form stays that one instruction.
        let word = e.cast(operation, opaque(e, value), Ty::I32);
        let word = e.value(Ty::I32, format_args!("freeze {word}"));
        e.zext(clamp(e, word, signed, range(to.bits(), signed)), ty)
    };
    if ty != Ty::I64 && value.ty != Ty::F64 {
        return integer;
    }
    // NVIDIA's 64-bit unit gives only the top bit for NaN.
    e.select(is_nan(e, value), Value::from_bits(ty, 1 << (to.bits() - 1)), integer)
}

/// Converts an integer to `to` if that is `f32` or `f64`, and otherwise to an `f32` that is safe to round again.
pub fn to_float(e: &Builder<'_>, value: Value, signed: bool, to: Type, rounding: Rounding) -> Value {
    let (ty, precision, rounding) = match to {
        Type::F64 => (Ty::F64, f64::MANTISSA_DIGITS, rounding),
        Type::F32 => (Ty::F32, f32::MANTISSA_DIGITS, rounding),
        // Whatever an f32 cannot hold exactly is far beyond the largest f16.
        Type::F16 => (Ty::F32, f32::MANTISSA_DIGITS, Rounding::Nearest),
        _ => (Ty::F32, f32::MANTISSA_DIGITS, Rounding::Odd),
    };
    if rounding == Rounding::Nearest || value.ty.bits() <= precision {
        return e.cast(if signed { "sitofp" } else { "uitofp" }, value, ty);
    }
    let size = if signed { e.intrinsic("abs", &[value, Value::FALSE]) } else { value };
    let zeros = e.intrinsic("ctlz", &[e.or(size, 1), Value::TRUE]);
    let lost = e.and(size, e.lshr(e.lshr(Value::from_bits(size.ty, u64::MAX), precision), zeros));
    let mut truncated = e.cast("uitofp", e.xor(size, lost), ty);
    if signed {
        truncated = e.select(e.icmp("slt", value, 0), negated(e, truncated), truncated);
    }
    step(e, truncated, rounding, Value::FALSE, e.icmp("ne", lost, 0))
}
