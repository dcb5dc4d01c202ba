//! Conversions from one float format to another.

use crate::family::float::bfloat;
use crate::family::float::form::{magnitude, opaque};
use crate::family::float::rounding::{Rounding, step};
use crate::ir::{Builder, Ty, Value};
use crate::syntax::Type;

/// Converts an `f16`, `f32` or `f64` to one of those, or to `bf16`.
pub fn convert(e: &Builder<'_>, value: Value, to: Type, rounding: Rounding) -> Value {
    let ty = Ty::Float(to.bits());
    match to {
        Type::BF16 => bfloat::narrow(e, convert(e, value, Type::F32, Rounding::Odd), rounding),
        Type::F16 if value.ty == Ty::F64 => narrow(e, narrow(e, value, Ty::F32, Rounding::Odd), ty, rounding),
        _ if ty.bits() < value.ty.bits() => narrow(e, value, ty, rounding),
        _ => e.cast("fpext", value, ty),
    }
}

fn narrow(e: &Builder<'_>, value: Value, ty: Ty, rounding: Rounding) -> Value {
    if (ty, rounding) == (Ty::F16, Rounding::Zero) {
        let pair = e.call(Ty::F16.vector(2), "llvm.amdgcn.cvt.pkrtz", &[value, Value::zero(Ty::F32)]);
        return e.extract(pair, 0);
    }
    // LLVM would merge a product into a conversion to f16, which loses the sign of zero.
    let nearest = e.cast("fptrunc", if ty == Ty::F16 { opaque(e, value) } else { value }, ty);
    if rounding == Rounding::Nearest {
        return nearest;
    }
    let (got, exact) = (magnitude(e, e.cast("fpext", nearest, value.ty)), magnitude(e, value));
    step(e, nearest, rounding, e.fcmp("ogt", got, exact), e.fcmp("olt", got, exact))
}
