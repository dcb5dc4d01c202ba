//! Shifts. PTX clamps the count at the width, where LLVM gives poison.

use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::ir::{Builder, Value};
use crate::syntax::Type::{B16, B32, B64, S16, S32, S64, U16, U32, U64};

pub fn shift(d: &mut Decoder<'_>) -> Result<Done> {
    let left = d.opcode() == "shl";
    let ty = d.ty(if left { &[B16, B32, B64] } else { &[B16, B32, B64, U16, U32, U64, S16, S32, S64] })?;
    let (result, a, count) = (d.destination(ty)?, d.source(ty)?, d.source(U32)?);
    d.emit(|e| {
        let (a, count) = (e.get(a), e.get(count));
        e.set(result, if left { clamped(e, "shl", a, count) } else { right(e, a, count, ty.is_signed()) });
    })
}

pub fn right(e: &Builder<'_>, value: Value, count: Value, signed: bool) -> Value {
    clamped(e, if signed { "ashr" } else { "lshr" }, value, count)
}

/// One of LLVM's shifts, by any `i32` count.
pub fn clamped(e: &Builder<'_>, operation: &str, value: Value, count: Value) -> Value {
    let width = value.ty.bits();
    let by = |count| e.binary(operation, value, e.zext(count, value.ty));
    match count.constant() {
        Some(count) if count < width.into() => e.binary(operation, value, count),
        _ if operation == "ashr" => by(e.intrinsic("umin", &[count, Value::i32(width - 1)])),
        _ => e.select(e.icmp("ult", count, width), by(count), 0),
    }
}

/// Takes `.clamp` or `.wrap`, and says whether it was `.clamp`.
pub fn clamps(d: &mut Decoder<'_>) -> Result<bool> {
    d.one_of(&[("clamp", true), ("wrap", false)])
}

pub fn funnel(d: &mut Decoder<'_>) -> Result<Done> {
    d.since(32)?;
    let (left, clamp, ty) = (d.one_of(&[("l", true), ("r", false)])?, clamps(d)?, d.ty(&[B32])?);
    let (result, [low, high], count) = (d.destination(ty)?, d.sources(ty)?, d.source(U32)?);
    d.emit(|e| {
        let (low, high, count) = (e.get(low), e.get(high), e.get(count));
        let wrapped = e.intrinsic(if left { "fshl" } else { "fshr" }, &[high, low, count]);
        let whole_word = if left { low } else { high };
        e.set(result, if clamp { e.select(e.icmp("ult", count, 32), wrapped, whole_word) } else { wrapped });
    })
}
