//! `prmt`, which picks four bytes of two words. A selector has a nibble for each byte of the result.

use super::field;
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::ir::{Builder, Ty, Value};
use crate::syntax::Type::B32;

/// The bit of a selector's nibble that fills the byte with the sign of the one picked.
const SIGN: u32 = 8;
/// The selector that changes nothing.
const OWN_BYTES: u32 = 0x0302_0100;

/// Each mode's four selectors, from the lowest 16 bits.
const MODES: [(&str, u64); 6] = [
    ("f4e", 0x6543_5432_4321_3210),
    ("b4e", 0x0123_7012_6701_5670),
    ("rc8", 0x3333_2222_1111_0000),
    ("ecl", 0x3333_3222_3211_3210),
    ("ecr", 0x3210_2210_1110_0000),
    ("rc16", 0x3232_1010_3232_1010),
];

pub fn permute(d: &mut Decoder<'_>) -> Result<Done> {
    let (mode, ty) = (d.choice(&MODES), d.ty(&[B32])?);
    let (result, sources) = (d.destination(ty)?, d.sources(ty)?);
    d.emit(|e| {
        let [low, high, control] = sources.map(|source| e.get(source));
        let value = match (mode, control.constant()) {
            (None, Some(selector)) => by_constant(e, low, high, selector as u32),
            (Some(selectors), Some(index)) => by_constant(e, low, high, (selectors >> (16 * (index & 3))) as u32),
            (None, None) => {
                let selector = spread(e, control);
                fill_signs(e, select_bytes(e, low, high, e.and(selector, 0x0707_0707)), selector)
            }
            (Some(selectors), None) => {
                let selector = e.lshr(Value::i64(selectors), e.zext(e.shl(e.and(control, 3), 4), Ty::I64));
                select_bytes(e, low, high, spread(e, e.zext(selector, Ty::I32)))
            }
        };
        e.set(result, value);
    })
}

/// AMD's permutation, whose selector has a byte for each byte of the result. 0 to 7 pick a byte; 8 to 11 give the sign
/// of byte 1, 3, 5 or 7; 12 gives zero.
pub fn select_bytes(e: &Builder<'_>, low: Value, high: Value, selector: Value) -> Value {
    e.call(Ty::I32, "llvm.amdgcn.perm", &[high, low, selector])
}

/// Gives each of the low four nibbles a byte.
fn spread(e: &Builder<'_>, nibbles: Value) -> Value {
    let pairs = select_bytes(e, nibbles, nibbles, Value::i32(0x0C01_0C00));
    e.and(e.or(pairs, e.shl(pairs, 4)), 0x0F0F_0F0F)
}

/// Fills each byte of `word` with its sign, if that byte of `selector` has the [`SIGN`] bit.
fn fill_signs(e: &Builder<'_>, word: Value, selector: Value) -> Value {
    const OWN_SIGNS: u32 = 0x090B_080A;
    let flags = e.and(e.lshr(selector, 3), 0x0101_0101);
    let changes = e.and(e.sub(e.shl(flags, 8), flags), OWN_BYTES ^ OWN_SIGNS);
    select_bytes(e, word, e.shl(word, 8), e.xor(changes, OWN_BYTES))
}

fn by_constant(e: &Builder<'_>, low: Value, high: Value, selector: u32) -> Value {
    let nibbles: [u32; 4] = std::array::from_fn(|byte| selector >> (4 * byte) & 15);
    let word_of = |nibble: u32| if nibble & 4 == 0 { low } else { high };

    // Compilers extend bytes and halves this way. LLVM folds a field into its uses, but not a permutation.
    let first = nibbles[0];
    let length = (0..4 - first % 4).take_while(|&byte| first < SIGN && nibbles[byte as usize] == first + byte).count();
    if let (Some(last), rest) = (nibbles[..length].last(), &nibbles[length..]) {
        let signed = rest.iter().all(|&nibble| nibble == last | SIGN);
        if signed || rest.iter().all(|&nibble| word_of(nibble).constant() == Some(0)) {
            return field(e, word_of(first), first % 4 * 8, length as u32 * 8, signed);
        }
    }
    let selector = u32::from_le_bytes(nibbles.map(|nibble| nibble as u8));
    let picked = match selector & 0x0707_0707 {
        OWN_BYTES => low,
        bytes => select_bytes(e, low, high, Value::i32(bytes)),
    };
    let filled = (selector >> 3 & 0x0101_0101) * 0xff;
    if filled == 0 {
        return picked;
    }
    // Saturating arithmetic on bytes is written with these signs, and vanishes where LLVM knows that none is set.
    let has_no_sign = e.icmp("eq", e.and(picked, filled & 0x8080_8080), 0);
    let is_known = e.and(e.call(Ty::I1, "llvm.is.constant.i1", &[has_no_sign]), has_no_sign);
    e.select(is_known, e.and(picked, !filled), fill_signs(e, picked, Value::i32(selector)))
}
