//! The forms of `cvt` that feed matrix instructions: pairs, `tf32`, small formats, `.relu` and `.satfinite`.

use super::float;
use super::minifloat::Minifloat;
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::family::bits::with_field;
use crate::family::float::form::{Clamp, is_nan, magnitude};
use crate::family::float::rounding::{Rounding, round_off};
use crate::family::integer::{clamp, range};
use crate::ir::{Builder, IntoValue, Ty, Value, Values};
use crate::syntax::Type::{self, B32, BF16, BF16x2, F16, F16x2, F32, S2, S4, S8, S16, S32, TF32, U2, U4, U8, U16};

/// The low bits of an `f32` that a `tf32` lacks.
const TF32_DROPPED: u32 = 13;

/// `cvt.pack`
pub fn integers(d: &mut Decoder<'_>) -> Result<Done> {
    d.require("sat")?;
    let (ty, _) = (d.ty(&[U2, S2, U4, S4, U8, S8, U16, S16])?, d.ty(&[S32])?);
    d.since(if ty.bits() < 8 { 75 } else { 72 })?;
    let (result, [high, low]) = (d.destination(B32)?, d.sources(S32)?);
    let rest = (ty.bits() < 16).then(|| d.ty(&[B32]).and_then(|ty| d.source(ty))).transpose()?;
    d.emit(|e| {
        let rest = rest.map_or(Value::i32(0), |rest| e.shl(e.get(rest), 2 * ty.bits()));
        let insert = |word, (start, source)| {
            with_field(e, word, start, ty.bits(), clamp(e, e.get(source), true, range(ty.bits(), ty.is_signed())))
        };
        e.set(result, [(0, low), (ty.bits(), high)].into_iter().fold(rest, insert));
    })
}

pub fn floats(d: &mut Decoder<'_>, to: Type, from: Type) -> Result<Done> {
    match (to, from) {
        (F16 | BF16 | F16x2 | BF16x2, F32) => to_halves(d, to),
        (TF32, F32) => to_tensor_float(d),
        (F16x2, _) if let Some(format) = Minifloat::of(from) => from_minifloats(d, from, format),
        (_, F32 | F16x2) if let Some(format) = Minifloat::of(to) => to_minifloats(d, to, from, format),
        _ => Err(d.invalid(format_args!("there is no such conversion from {from} to {to}"))),
    }
}

/// `.relu` and `.satfinite`. They are applied before rounding, which gives the same as after.
#[derive(Clone, Copy)]
struct Limits {
    positive: bool,
    finite: bool,
}

impl Limits {
    fn decode(d: &mut Decoder<'_>) -> Self {
        Self { positive: d.flag("relu"), finite: d.flag("satfinite") }
    }

    /// Limits an `f32`, with comparisons that mean the same in any subnormal mode.
    fn apply(self, e: &Builder<'_>, mut value: Value, largest: f64) -> Value {
        if self.finite {
            let limit = e.intrinsic("copysign", &[largest.into_value(Ty::F32), value]);
            value = e.select(e.fcmp("ogt", magnitude(e, value), largest), limit, value);
        }
        if self.positive {
            value = e.select(e.or(e.icmp("sge", e.bits(value), 0), is_nan(e, value)), value, 0);
        }
        value
    }
}

/// The largest finite value of a format that is an `f32` without its lowest bits.
fn largest_without(dropped: u32) -> f64 {
    f32::from_bits(f32::MAX.to_bits() >> dropped << dropped).into()
}

fn to_halves(d: &mut Decoder<'_>, to: Type) -> Result<Done> {
    let (rounding, limits) = (d.one_of(&Rounding::ALL[..2])?, Limits::decode(d));
    d.since(if to == F16 && !limits.positive { 70 } else { 80 })?;
    let (result, high) = (d.destination(to)?, d.source(F32)?);
    let low = (to.bits() == 32).then(|| d.source(F32)).transpose()?;
    d.emit(|e| {
        let (ty, largest) = if matches!(to, F16 | F16x2) { (F16, 65504.0) } else { (BF16, largest_without(16)) };
        let lane = |source| float::convert(e, limits.apply(e, e.get(source), largest), ty, rounding);
        e.set(result, e.vector(&low.into_iter().chain([high]).map(lane).collect::<Values>()));
    })
}

fn to_tensor_float(d: &mut Decoder<'_>) -> Result<Done> {
    let rounding = d.one_of(&[("rna", None), ("rn", Some(Rounding::Nearest)), ("rz", Some(Rounding::Zero))])?;
    let limits = Limits { positive: rounding.is_some() && d.flag("relu"), finite: d.flag("satfinite") };
    d.since(match rounding {
        None => 80,
        Some(_) if limits.finite => 100,
        Some(_) => 90,
    })?;
    let (result, a) = (d.destination(TF32)?, d.source(F32)?);
    d.emit(|e| {
        let value = limits.apply(e, e.get(a), largest_without(TF32_DROPPED));
        let rounded = match rounding {
            Some(rounding) => round_off(e, e.bits(value), TF32_DROPPED, rounding),
            None => e.add(e.bits(value), 1 << (TF32_DROPPED - 1)),
        };
        let rounded = e.select(is_nan(e, value), Value::i32(0x7FFF_FFFF), rounded);
        e.set(result, e.and(rounded, u32::MAX << TF32_DROPPED));
    })
}

/// Takes the modifiers that every conversion of a small format has, and says whether `.relu` is among them.
fn minifloat_modifiers(d: &mut Decoder<'_>, format: Minifloat) -> Result<bool> {
    d.since(if format.is_byte() { 89 } else { 100 })?;
    d.require("rn")?;
    Ok(d.flag("relu"))
}

fn to_minifloats(d: &mut Decoder<'_>, to: Type, from: Type, format: Minifloat) -> Result<Done> {
    let limits = Limits { positive: minifloat_modifiers(d, format)?, finite: false };
    d.require("satfinite")?;
    let (result, first) = (d.destination(to)?, d.source(from)?);
    let low = (from == F32).then(|| d.source(F32)).transpose()?;
    d.emit(|e| {
        let values = low.map_or_else(|| e.elements(e.get(first)), |low| e.get_all(&[low, first]));
        let code =
            |lane: usize| format.encode(e, limits.apply(e, e.cast("fpext", values[lane], Ty::F32), f64::INFINITY));
        e.set(result, e.zext(e.or(code(0), e.shl(code(1), to.bits() / 2)), Ty::Int(to.bits())));
    })
}

fn from_minifloats(d: &mut Decoder<'_>, from: Type, format: Minifloat) -> Result<Done> {
    let positive = minifloat_modifiers(d, format)?;
    let (result, a) = (d.destination(F16x2)?, d.source(from)?);
    d.emit(|e| {
        let codes = e.zext(e.get(a), Ty::I16);
        let value = format.decode(e, e.vector(&[codes, e.lshr(codes, from.bits() / 2)]));
        e.set(result, if positive { Clamp::Positive.apply(e, value) } else { value });
    })
}
