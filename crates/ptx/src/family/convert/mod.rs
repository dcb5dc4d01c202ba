//! `cvt`. This file has the conversions among the scalar types; `packed` has those that NVIDIA added for tensors.

mod float;
mod integer;
pub mod minifloat;
mod packed;

use super::float::bfloat;
use super::float::form::{Clamp, Form, flush, flush_rounded, twice};
use super::float::rounding::Rounding;
use super::integer::{clamp, range};
use super::{Rule, older};
use crate::decode::{Decoder, Destination, Done, Effect, Source};
use crate::diagnostic::Result;
use crate::ir::{Ty, Value};
use crate::lower::Emitter;
use crate::syntax::Type::{self, *};

const TYPES: &[Type] = &[
    U8, U16, U32, U64, S8, S16, S32, S64, F16, BF16, F32, F64, F16x2, BF16x2, TF32, E4M3x2, E5M2x2, E2M3x2, E3M2x2,
    E2M1x2,
];

/// The roundings to a whole number, with LLVM's function for each.
const TO_WHOLE: &[(&str, &str)] = &[("rzi", "trunc"), ("rni", "rint"), ("rmi", "floor"), ("rpi", "ceil")];

pub fn rule(opcode: &str) -> Option<Rule> {
    (opcode == "cvt").then_some(convert)
}

fn convert(d: &mut Decoder<'_>) -> Result<Done> {
    if d.flag("pack") {
        return packed::integers(d);
    }
    let (to, from) = (d.ty(TYPES)?, d.ty(TYPES)?);
    let is_scalar = |ty: Type| ty.is_integer() || matches!(ty, F16 | BF16 | F32 | F64);
    if to.is_integer() && from.is_integer() {
        between_integers(d, to, from)
    } else if is_scalar(to) && is_scalar(from) && !d.has("relu") && !d.has("satfinite") {
        with_float(d, to, from)
    } else {
        packed::floats(d, to, from)
    }
}

/// Takes both operands. Their registers may be wider than their types, unless one of those is `bf16`.
fn operands(d: &mut Decoder<'_>, to: Type, from: Type) -> Result<(Destination, Source)> {
    if to == BF16 || from == BF16 {
        return Ok((d.destination(to)?, d.source(from)?));
    }
    Ok((d.wide_destination(to)?, d.wide_source(from)?))
}

fn between_integers(d: &mut Decoder<'_>, to: Type, from: Type) -> Result<Done> {
    let [limits, values] = [to, from].map(|ty| range(ty.bits(), ty.is_signed()));
    let may_overflow = !limits.contains(values.start()) || !limits.contains(values.end());
    let saturate = may_overflow && d.flag("sat");
    let (result, a) = operands(d, to, from)?;
    d.emit(|e| {
        let value = if saturate { clamp(e, e.get(a), from.is_signed(), limits) } else { e.get(a) };
        e.set(result, e.resize(value, Ty::Int(to.bits()), from.is_signed()));
    })
}

/// A conversion with a float on either side.
#[derive(Clone, Copy)]
struct Conversion {
    to: Type,
    from: Type,
    /// The function that first makes the operand a whole number.
    to_whole: Option<&'static str>,
    rounding: Rounding,
    flushes: bool,
    saturates: bool,
}

fn with_float(d: &mut Decoder<'_>, to: Type, from: Type) -> Result<Done> {
    let has_bfloat = to == BF16 || from == BF16;
    let (to_whole, rounding) = match (to, from) {
        _ if to.is_integer() => (Some(d.one_of(TO_WHOLE)?), None),
        _ if to == from => (d.choice(TO_WHOLE), None),
        (_, BF16) | (BF16, F16) => (None, Rounding::optional(d)),
        _ if from.is_integer() || to.bits() < from.bits() => (None, Some(Rounding::required(d)?)),
        _ => (None, None),
    };
    let flushes = (to == F32 || from == F32) && older::flushes(d);
    // NVIDIA's hardware takes the modifier here, but does not flush.
    let flushes = flushes && to != F16;
    let (rounding, saturates) = (rounding.unwrap_or(Rounding::Nearest), !has_bfloat && d.flag("sat"));
    if has_bfloat {
        d.since(if from == F32 || to == F32 && !flushes { 80 } else { 90 })?;
    }
    let conversion = Conversion { to, from, to_whole, rounding, flushes, saturates };
    if let Some(effect) = conversion.subnormal_effect() {
        d.effect(effect);
    }
    let (result, a) = operands(d, to, from)?;
    d.emit(|e| e.set(result, conversion.apply(e, e.get(a))))
}

impl Conversion {
    /// `None` if the result is the same whether or not the hardware flushes `f32` subnormals.
    fn subnormal_effect(self) -> Option<Effect> {
        let is_inward = matches!(self.to_whole, None | Some("trunc" | "rint"))
            && matches!(self.rounding, Rounding::Nearest | Rounding::Zero);
        let as_written = if self.flushes { Effect::FlushesSubnormals } else { Effect::KeepsSubnormals };
        match (self.to, self.from) {
            (BF16, F32) | (F32, BF16) => None,
            (F32, F64) if self.rounding == Rounding::Nearest => Some(as_written),
            (F32 | BF16, F64) | (_, BF16) => Some(Effect::KeepsSubnormals),
            (F16, F64) if !is_inward => Some(Effect::KeepsSubnormals),
            (F32 | F64, F32) if self.to_whole.is_none() => Some(as_written),
            (_, F32) if !is_inward => Some(as_written),
            _ => None,
        }
    }

    fn apply(self, e: &Emitter<'_>, operand: Value) -> Value {
        let Self { to, from, rounding, .. } = self;
        let single = Form { ty: F32, flushes: self.flushes && self.subnormal_effect().is_some(), clamp: None };
        let mut value = match (to, from) {
            _ if from.is_integer() => integer::to_float(e, operand, from.is_signed(), to, rounding),
            (F32, BF16) if self.flushes => flush(e, bfloat::widen(e, operand)),
            (BF16, F32) if self.flushes => flush(e, operand),
            (_, BF16) => bfloat::widen(e, operand),
            (_, F32) => single.flushed_alone(e, operand),
            _ => operand,
        };
        // The conversion to an integer truncates by itself.
        if let Some(function) = self.to_whole.filter(|&function| function != "trunc" || !to.is_integer()) {
            value = e.intrinsic(function, &[value]);
        }
        if to.is_integer() {
            return integer::from_float(e, value, to);
        }
        value = float::convert(e, value, to, rounding);
        if (to, from) == (F32, F64) && self.flushes {
            value = flush_rounded(e, value, float::convert(e, twice(e, operand), to, rounding));
        }
        if self.saturates { Clamp::Unit.apply(e, value) } else { value }
    }
}
