//! The instructions that do not round: minimum, maximum and changes of sign.

use super::bfloat;
use super::form::{FLOATS, Form, folds_zeros_in_order, integer_like, magnitude, negated, opaque};
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::family::older;
use crate::syntax::Type::{F32, F64};

pub fn extreme(d: &mut Decoder<'_>) -> Result<Done> {
    let (is_minimum, form) = (d.opcode() == "min", Form::decode(d, FLOATS)?);
    let (keeps_nan, by_magnitude) = (form.ty != F64 && d.flag("NaN"), form.ty != F64 && d.flag("xorsign"));
    if by_magnitude {
        d.require("abs")?;
        d.since(86)?;
    } else if keeps_nan || form.is_half() {
        d.since(80)?;
    }
    if form.ty == F32 && d.context.sm >= 100 && d.remaining().len() == 4 {
        return Err(d.newer());
    }
    let (result, sources) = (d.destination(form.ty)?, d.sources(form.ty)?);
    d.emit(|e| {
        let [mut a, b] = sources.map(|source| form.get(e, source));
        let is_constant = |&source| e.get(source).constant().is_some();
        if !folds_zeros_in_order(e) && sources.iter().all(is_constant) {
            a = opaque(e, a);
        }
        // From LLVM 21 on, `minnum` may give NaN for a signalling NaN.
        let operation = match (is_minimum, e.unit.target.llvm) {
            (true, ..21) => "minnum",
            (false, ..21) => "maxnum",
            (true, _) => "minimumnum",
            (false, _) => "maximumnum",
        };
        let mut value = if by_magnitude {
            let bits = |value| e.bitcast(value, integer_like(a.ty));
            let sign = e.bitcast(e.xor(bits(a), bits(b)), a.ty);
            e.intrinsic("copysign", &[e.intrinsic(operation, &[magnitude(e, a), magnitude(e, b)]), sign])
        } else {
            e.intrinsic(operation, &[a, b])
        };
        if keeps_nan {
            value = e.select(e.fcmp("ord", a, b), value, f64::NAN);
        }
        e.set(
            result,
            if form.is_bfloat() { bfloat::exact(e, value) } else { form.flushed_if_identity(e, &[a, b], value) },
        );
    })
}

pub fn change(d: &mut Decoder<'_>) -> Result<Done> {
    let (absolute, ty) = (d.opcode() == "abs", d.ty(FLOATS)?);
    // A change of sign alone is right in any subnormal mode, so it must not hold the kernel to one.
    let form = if d.has("ftz") || ty != F32 || older::flushes(d) {
        Form::of(d, ty)?
    } else {
        Form { ty, flushes: false, clamp: None }
    };
    let (result, a) = (d.destination(ty)?, d.source(ty)?);
    d.emit(|e| {
        let a = form.flushed_alone(e, e.get(a));
        let value = match (absolute, form.is_bfloat()) {
            (true, true) => e.and(a, 0x7FFF),
            (false, true) => e.xor(a, 0x8000),
            (true, false) => magnitude(e, a),
            (false, false) => negated(e, a),
        };
        e.set(result, value);
    })
}

pub fn copy(d: &mut Decoder<'_>) -> Result<Done> {
    let ty = d.ty(&[F32, F64])?;
    let (result, [sign, value]) = (d.destination(ty)?, d.sources(ty)?);
    d.emit(|e| e.set(result, e.intrinsic("copysign", &[e.get(value), e.get(sign)])))
}
