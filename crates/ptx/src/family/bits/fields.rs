//! Bit fields: extracting, inserting and masking them.

use super::shift::{clamped, clamps, right};
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::ir::{Builder, Ty, Value};
use crate::syntax::Type::{B32, B64, S32, S64, U32, U64};

/// The `length` bits of `value` from bit `start`, extended to its width. They must lie within it.
pub fn field(e: &Builder<'_>, value: Value, start: u32, length: u32, signed: bool) -> Value {
    e.resize(e.zext(e.lshr(value, start), Ty::Int(length)), value.ty, signed)
}

/// `word` with its `length` bits from bit `start` replaced by the low bits of `value`.
pub fn with_field(e: &Builder<'_>, word: Value, start: u32, length: u32, value: Value) -> Value {
    let mask = ((1_u64 << length) - 1) << start;
    e.or(e.and(word, !mask), e.and(e.shl(value, start), mask))
}

/// `count` ones in the low bits of a `ty`, or as many as fit.
fn ones(e: &Builder<'_>, ty: Ty, count: Value) -> Value {
    e.not(clamped(e, "shl", Value::from_bits(ty, u64::MAX), count))
}

/// Extends the low `count` bits of `value`. No bits give 0, and too many give `value`.
fn extended(e: &Builder<'_>, value: Value, count: Value, signed: bool) -> Value {
    if !signed {
        return e.and(value, ones(e, value.ty, count));
    }
    let unused = e.intrinsic("usub.sat", &[Value::i32(value.ty.bits()), count]);
    right(e, clamped(e, "shl", value, unused), unused, true)
}

pub fn extract(d: &mut Decoder<'_>) -> Result<Done> {
    let ty = d.ty(&[U32, U64, S32, S64])?;
    let (result, a, place) = (d.destination(ty)?, d.source(ty)?, d.sources(U32)?);
    d.emit(|e| {
        let (a, signed) = (e.get(a), ty.is_signed());
        let value = match place.map(|source| source.constant()) {
            [Some(start @ 0..64), Some(length @ 1..=64)] if start + length <= ty.bits().into() => {
                field(e, a, start as u32, length as u32, signed)
            }
            _ => {
                let [start, length] = place.map(|source| e.and(e.get(source), 0xFF));
                extended(e, right(e, a, start, signed), length, signed)
            }
        };
        e.set(result, value);
    })
}

pub fn insert(d: &mut Decoder<'_>) -> Result<Done> {
    let ty = d.ty(&[B32, B64])?;
    let (result, [inserted, base], place) = (d.destination(ty)?, d.sources(ty)?, d.sources(U32)?);
    d.emit(|e| {
        let (inserted, base) = (e.get(inserted), e.get(base));
        let [start, length] = place.map(|source| e.and(e.get(source), 0xFF));
        let mask = clamped(e, "shl", ones(e, base.ty, length), start);
        e.set(result, e.or(e.and(clamped(e, "shl", inserted, start), mask), e.and(base, e.not(mask))));
    })
}

pub fn mask(d: &mut Decoder<'_>) -> Result<Done> {
    d.since(70)?;
    let (clamp, ty) = (clamps(d)?, d.ty(&[B32])?);
    let (result, place) = (d.destination(ty)?, d.sources(ty)?);
    d.emit(|e| {
        let [start, length] = place.map(|source| if clamp { e.get(source) } else { e.and(e.get(source), 31) });
        e.set(result, clamped(e, "shl", ones(e, Ty::I32, length), start));
    })
}

pub fn extend(d: &mut Decoder<'_>) -> Result<Done> {
    d.since(70)?;
    let (clamp, ty) = (clamps(d)?, d.ty(&[U32, S32])?);
    let (result, a, count) = (d.destination(ty)?, d.source(ty)?, d.source(U32)?);
    d.emit(|e| {
        let count = if clamp { e.get(count) } else { e.and(e.get(count), 31) };
        e.set(result, extended(e, e.get(a), count, ty.is_signed()));
    })
}

pub fn reverse(d: &mut Decoder<'_>) -> Result<Done> {
    let ty = d.ty(&[B32, B64])?;
    let (result, a) = (d.destination(ty)?, d.source(ty)?);
    d.emit(|e| e.set(result, e.intrinsic("bitreverse", &[e.get(a)])))
}
