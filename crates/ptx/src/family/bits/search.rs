//! Counting and finding bits.

use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::ir::{Builder, Ty, Value};
use crate::syntax::Type::{B32, B64, S32, S64, U32, U64};

const NOT_FOUND: u32 = u32::MAX;

fn leading_zeros(e: &Builder<'_>, value: Value) -> Value {
    e.zext(e.intrinsic("ctlz", &[value, Value::FALSE]), Ty::I32)
}

pub fn count(d: &mut Decoder<'_>) -> Result<Done> {
    let (ones, ty) = (d.opcode() == "popc", d.ty(&[B32, B64])?);
    let (result, a) = (d.destination(U32)?, d.source(ty)?);
    d.emit(|e| {
        let a = e.get(a);
        e.set(result, if ones { e.zext(e.intrinsic("ctpop", &[a]), Ty::I32) } else { leading_zeros(e, a) });
    })
}

pub fn find_highest(d: &mut Decoder<'_>) -> Result<Done> {
    let (as_shift, ty) = (d.flag("shiftamt"), d.ty(&[U32, U64, S32, S64])?);
    let (result, a) = (d.destination(U32)?, d.source(ty)?);
    d.emit(|e| {
        let (a, top) = (e.get(a), ty.bits() - 1);
        let a = if ty.is_signed() { e.xor(a, e.ashr(a, top)) } else { a };
        let zeros = leading_zeros(e, a);
        let found =
            if as_shift { e.select(e.icmp("ne", a, 0), zeros, NOT_FOUND) } else { e.sub(Value::i32(top), zeros) };
        e.set(result, found);
    })
}

pub fn find_nth(d: &mut Decoder<'_>) -> Result<Done> {
    let ty = d.ty(&[B32])?;
    let (result, mask, base, offset) = (d.destination(ty)?, d.source(ty)?, d.source(ty)?, d.source(S32)?);
    d.emit(|e| {
        let (mask, base, offset) = (e.get(mask), e.and(e.get(base), 31), e.get(offset));
        // A search downwards is a search upwards in the mirrored mask.
        let downwards = e.icmp("slt", offset, 0);
        let mirrored = |position| e.select(downwards, e.xor(position, 31), position);
        let mask = e.select(downwards, e.intrinsic("bitreverse", &[mask]), mask);
        let searched = e.shl(e.select(e.icmp("eq", offset, 0), Value::i32(1), -1), mirrored(base));
        let (mask, rank) = (e.and(mask, searched), e.intrinsic("abs", &[offset, Value::FALSE]));
        let rank = e.intrinsic("umax", &[rank, Value::i32(1)]);
        let has_fewer = |bits| e.icmp("ult", e.intrinsic("ctpop", &[bits]), rank);
        let position = [16, 8, 4, 2, 1].into_iter().fold(Value::i32(0), |position, step| {
            let next = e.add(position, step);
            e.select(has_fewer(e.and(mask, e.not(e.shl(Value::i32(u32::MAX), next)))), next, position)
        });
        e.set(result, e.select(has_fewer(mask), Value::i32(NOT_FOUND), mirrored(position)));
    })
}
