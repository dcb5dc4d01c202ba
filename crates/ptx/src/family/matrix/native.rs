//! `m16n8k16` on AMD's matrix instructions. Their fragments are laid out differently, so shuffles go before and after.

use super::group_and_member;
use crate::ir::{Ty, Value, Values};
use crate::lower::Emitter;
use crate::syntax::Type;

/// Uses `portable` on processors that have no suitable instruction.
pub fn m16n8k16(
    e: &Emitter<'_>,
    ty: Type,
    a: [Value; 4],
    b: [Value; 2],
    sums: &[Value],
    portable: impl FnOnce() -> Values,
) -> Values {
    let add =
        |products: Values| products.iter().zip(sums).map(|(&product, &sum)| e.binary("fadd", product, sum)).collect();
    if e.unit.generation() == 11 {
        add(wmma(e, ty, a, b))
    } else if e.unit.is_cdna3() {
        // MFMA writes the registers of all 64 lanes, whether or not their warp is here.
        let both_warps = e.icmp("eq", e.wave_ballot(Value::TRUE), -1);
        e.if_else_many(both_warps, || add(mfma(e, ty, a, b)), portable)
    } else {
        portable()
    }
}

fn factor(e: &Emitter<'_>, ty: Type, words: &[Value]) -> Value {
    let element = if ty == Type::F16 { Ty::F16 } else { Ty::I16 };
    e.bitcast(e.vector(words), element.vector(2 * words.len() as u32))
}

fn has_bit(e: &Emitter<'_>, value: Value, bit: u32) -> Value {
    e.icmp("ne", e.and(value, bit), 0)
}

/// RDNA3 wants a whole row of A and a whole column of B in each lane, by `lane % 16`. Lane `l` then has column `l % 16`
/// of the rows `2 * i + l / 16`. Our B is given twice, and its rows are numbered so that few lanes need the same source.
fn wmma(e: &Emitter<'_>, ty: Type, a: [Value; 4], b: [Value; 2]) -> Values {
    let (lane, (group, member)) = (e.lane(), group_and_member(e));
    let whole_line = |line: Value, word: Value| [0, 1, 2, 3].map(|part| e.shuffle(word, e.or(e.shl(line, 2), part)));
    // AMD's row `8 * h + 2 * i + s` is our row `8 * h + 4 * s + i`.
    let row = e.or(e.shl(e.and(lane, 1), 2), e.and(e.lshr(lane, 1), 3));
    let rows = a.chunks(2).flat_map(|halves| {
        let (upper, lower) = (whole_line(row, halves[0]), whole_line(row, halves[1]));
        (0..4).map(move |part| e.select(has_bit(e, lane, 8), lower[part], upper[part]))
    });
    let columns: Values = b.iter().flat_map(|&word| whole_line(e.and(lane, 7), word)).collect();
    let (a, b, result) = (factor(e, ty, &rows.collect::<Values>()), factor(e, ty, &columns), Ty::F32.vector(8));
    // From some point in version 18 the name has the type of the factors too, which LLVM then adds as it reads.
    let name = format!("llvm.amdgcn.wmma.f32.16x16x16{ty}.v8f32");
    let products = e.elements(e.call(result, &name, &[a, b, Value::zero(result)]));
    // Lanes with the second copy of a column offer the odd registers.
    let offered: Values = products.chunks(2).map(|pair| e.select(has_bit(e, lane, 8), pair[1], pair[0])).collect();
    let source = e.or(e.or(e.shl(e.and(group, 4), 2), e.shl(e.and(group, 1), 3)), e.shl(member, 1));
    let own = |index: usize| {
        let [first, second] = [0, 1].map(|pair| e.shuffle(offered[index / 2 * 2 + pair], e.or(source, index % 2)));
        e.select(has_bit(e, group, 2), second, first)
    };
    (0..4).map(own).collect()
}

/// CDNA wants four elements of line `l % 16` in lane `l`, and gives it the rows from `4 * (l / 16)` of that column. The
/// two warps' Bs stand side by side, and one instruction multiplies them by each warp's A.
fn mfma(e: &Emitter<'_>, ty: Type, a: [Value; 4], b: [Value; 2]) -> Values {
    let (lane, (group, member)) = (e.wave_lane(), group_and_member(e));
    let (part, line) = (e.lshr(lane, 4), e.and(lane, 15));
    let b = factor(e, ty, &b.map(|word| e.wave_shuffle(word, e.or(e.shl(line, 2), part))));
    // AMD's row `4 * q + 2 * h + i` is our row `8 * h + 2 * q + i`.
    let row = e.or(e.and(e.lshr(line, 1), 6), e.and(line, 1));
    let name =
        if ty == Type::F16 { "llvm.amdgcn.mfma.f32.16x16x16f16" } else { "llvm.amdgcn.mfma.f32.16x16x16bf16.1k" };
    let [first, second] = [0, 32].map(|warp| {
        let fetched = a.map(|word| e.wave_shuffle(word, e.or(e.or(e.shl(row, 2), part), warp)));
        let words = [0, 2].map(|index| e.select(has_bit(e, line, 2), fetched[index + 1], fetched[index]));
        let (result, none) = (Ty::F32.vector(4), Value::i32(0));
        e.call(result, name, &[factor(e, ty, &words), b, Value::zero(result), none, none, none])
    });
    let products = e.elements(e.select(has_bit(e, line, 8), second, first));
    let source = e.or(e.or(e.shl(e.and(group, 6), 3), e.and(e.lshr(lane, 2), 8)), e.shl(member, 1));
    let own = |index: usize| {
        let [even, odd] = [0, 1].map(|row| e.wave_shuffle(products[index / 2 * 2 + row], e.or(source, index % 2)));
        e.select(has_bit(e, group, 1), odd, even)
    };
    (0..4).map(own).collect()
}
