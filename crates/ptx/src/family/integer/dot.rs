//! Dot products of the small integers packed in a word.

use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::family::bits::field;
use crate::ir::{Ty, Value};
use crate::lower::Emitter;
use crate::syntax::Type::{S32, U32};

/// A word of packed integers.
#[derive(Clone, Copy)]
pub struct Packed {
    pub word: Value,
    pub signed: bool,
}

pub fn dot_product(d: &mut Decoder<'_>) -> Result<Done> {
    d.since(61)?;
    let first_byte = (d.opcode() == "dp2a").then(|| d.one_of(&[("lo", 0), ("hi", 2)])).transpose()?;
    let (a_type, b_type) = (d.ty(&[U32, S32])?, d.ty(&[U32, S32])?);
    let (result, a, b, c) = (d.destination(S32)?, d.source(a_type)?, d.source(b_type)?, d.source(S32)?);
    d.emit(|e| {
        let [a, b] = [a, b].map(|source| Packed { word: e.get(source), signed: source.ty.is_signed() });
        let value = match first_byte {
            Some(first) => (0..2).fold(e.get(c), |sum, i| {
                e.add(
                    sum,
                    e.mul(field(e, a.word, 16 * i, 16, a.signed), field(e, b.word, 8 * (first + i), 8, b.signed)),
                )
            }),
            None => dot(e, 8, a, b, e.get(c)),
        };
        e.set(result, value);
    })
}

/// `sum` plus the dot product of two words whose elements have 4 or 8 `bits`.
pub fn dot(e: &Emitter<'_>, bits: u32, a: Packed, b: Packed, sum: Value) -> Value {
    let (count, gfx) = (32 / bits, e.unit.target.gfx);
    if e.unit.generation() >= 11 {
        let sign = |packed: Packed| Value::from_bits(Ty::I1, packed.signed.into());
        let arguments = [sign(a), a.word, sign(b), b.word, sum, Value::FALSE];
        return e.call(Ty::I32, &format!("llvm.amdgcn.sudot{count}"), &arguments);
    }
    let has_instruction = matches!(gfx, "gfx906" | "gfx908" | "gfx90a" | "gfx950" | "gfx1011" | "gfx1012")
        || gfx.starts_with("gfx94")
        || gfx.starts_with("gfx103");
    if !has_instruction {
        let element = |packed: Packed, i| field(e, packed.word, bits * i, bits, packed.signed);
        return (0..count).fold(sum, |sum, i| e.add(sum, e.mul(element(a, i), element(b, i))));
    }
    let native =
        |sign, a, b, sum| e.call(Ty::I32, &format!("llvm.amdgcn.{sign}dot{count}"), &[a, b, sum, Value::FALSE]);
    if a.signed == b.signed {
        return native(if a.signed { 's' } else { 'u' }, a.word, b.word, sum);
    }
    // Flipping the top bit of an unsigned element adds the least signed value to it, which is then taken off.
    let (signed, unsigned) = if a.signed { (a.word, b.word) } else { (b.word, a.word) };
    let top_bits = Value::i32(if bits == 8 { 0x8080_8080 } else { 0x8888_8888 });
    e.sub(native('s', signed, e.xor(unsigned, top_bits), sum), native('s', signed, top_bits, Value::i32(0)))
}
