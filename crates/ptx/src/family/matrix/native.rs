//! A tile of 16 rows on AMD's matrix instructions. Their fragments are laid out differently, so operands are shuffled or
//! [loaded anew](super::lines) before, and results are moved after.

use smallvec::SmallVec;

use super::lines::{Line, Loaded};
use crate::ir::{Ty, Value, Values};
use crate::lower::Emitter;
use crate::syntax::Type::{self, *};

/// DPP's control for reading the lane whose number differs in bit 2.
const FROM_LANE_XOR_4: u32 = 0x164;

/// The operands of a product, as words. `a` has two for each word of `b`.
pub struct Operands<'v> {
    pub types: [Type; 2],
    pub a: &'v [Value],
    pub b: &'v [Value],
    pub loaded: &'v Loaded,
}

/// Adds a product to `sums`. Where the processor has no suitable instruction, `portable` does so, and is told if that is rare.
pub fn multiply(
    e: &Emitter<'_>,
    operands: &Operands<'_>,
    sums: &[Value],
    portable: impl FnOnce(bool) -> Values,
) -> Values {
    let &Operands { types, b, .. } = operands;
    let (has_wmma, has_mfma) = match (types, sums.len(), b.len()) {
        ([F16 | BF16, _], 4, 2) => (true, e.unit.is_cdna3()),
        ([S8, S8], 4, 1 | 2) => (true, e.unit.is_cdna3() || e.unit.target.gfx == "gfx90a"),
        ([S8 | U8, _], 4, 1 | 2) => (true, false),
        _ => (false, false),
    };
    let operation = if sums[0].ty == Ty::I32 { "add" } else { "fadd" };
    let add = |products: Values| products.iter().zip(sums).map(|(&it, &sum)| e.binary(operation, it, sum)).collect();
    if has_wmma && e.unit.generation() == 11 {
        add(wmma(e, operands))
    } else if has_mfma {
        // Outside the branch, all the products of a kernel can share these.
        let permutations = mfma_permutations(e);
        // MFMA writes the registers of all 64 lanes, whether or not their warp is here.
        let both_warps = e.icmp("eq", e.wave_ballot(Value::TRUE), -1);
        e.if_else_many(both_warps, || add(mfma(e, operands, permutations)), || portable(true))
    } else {
        portable(false)
    }
}

fn halves(e: &Emitter<'_>, ty: Type, words: &[Value]) -> Value {
    let element = if ty == F16 { Ty::F16 } else { Ty::I16 };
    e.bitcast(e.vector(words), element.vector(2 * words.len() as u32))
}

pub fn has_bit(e: &Emitter<'_>, value: Value, bit: u32) -> Value {
    e.icmp("ne", e.and(value, bit), 0)
}

/// RDNA3 wants a whole row of A and a whole column of B in each lane, by `lane % 16`. Lane `l` then has column `l % 16`
/// of the rows `2 * i + l / 16`. [`Line`] numbers them so that each result lands in its own lane, or four lanes away.
fn wmma(e: &Emitter<'_>, operands: &Operands<'_>) -> Values {
    let &Operands { types, a, b, loaded } = operands;
    let is_lower = has_bit(e, e.lane(), 8);
    let gather = |line: Line, word: Value| -> Values {
        let first = e.shl(line.number(e), 2);
        (0..4).map(|part| e.shuffle(word, e.or(first, part))).collect()
    };
    let row = |words: &[Value]| {
        let (upper, lower) = (gather(Line::Row, words[0]), gather(Line::Row, words[1]));
        upper.into_iter().zip(lower).map(|(upper, lower)| e.select(is_lower, lower, upper)).collect()
    };
    let rows: SmallVec<[Values; 2]> = a
        .chunks(2)
        .enumerate()
        .map(|(step, words)| loaded.get(Line::Row, step).unwrap_or_else(|| row(words)))
        .collect();
    let column = |(step, &word)| loaded.get(Line::Column, step).unwrap_or_else(|| gather(Line::Column, word));
    let columns: SmallVec<[Values; 2]> = b.iter().enumerate().map(column).collect();

    // From some point in version 18 the names have the type of the factors too, which LLVM then adds as it reads.
    let products = e.elements(if let [ty @ (F16 | BF16), _] = types {
        let [a, b] = [rows, columns].map(|lines| halves(e, ty, &lines.into_iter().flatten().collect::<Values>()));
        let (name, result) = (format!("llvm.amdgcn.wmma.f32.16x16x16{ty}.v8f32"), Ty::F32.vector(8));
        e.call(result, &name, &[a, b, Value::zero(result)])
    } else {
        let [a_sign, b_sign] = types.map(|ty| Value::from_bits(Ty::I1, ty.is_signed().into()));
        rows.iter().zip(&columns).fold(Value::zero(Ty::I32.vector(8)), |sums, (row, column)| {
            let arguments = [a_sign, e.vector(row), b_sign, e.vector(column), sums, Value::FALSE];
            e.call(sums.ty, "llvm.amdgcn.wmma.i32.16x16x16.iu8.v8i32", &arguments)
        })
    });

    // Two groups each have one column of both their rows, and trade what belongs to the other.
    let trade = |kept: Value, offered: Value, takers: u32| {
        let [control, rows, takers] = [FROM_LANE_XOR_4, 0b1111, takers].map(Value::i32);
        let arguments = [e.bits(kept), e.bits(offered), control, rows, takers, Value::FALSE];
        e.bitcast(e.call(Ty::I32, "llvm.amdgcn.update.dpp.i32", &arguments), kept.ty)
    };
    let own = |tile: &[Value]| {
        let [even, odd] = [0, 1].map(|row| e.select(is_lower, tile[2 + row], tile[row]));
        [trade(even, odd, 0b1010), trade(odd, even, 0b0101)]
    };
    products.chunks(4).flat_map(own).collect()
}

/// CDNA wants part `l / 16` of line `l % 16` in lane `l`, and gives it the rows from `4 * (l / 16)` of that column. Here
/// both warps' lines are interleaved and the product is transposed. Then one permutation of the lanes suits every operand,
/// and its inverse every result: member `m` of group `g` of warp `w` goes to lane `16 * m + 4 * (g / 2) + 2 * w + g % 2`.
fn mfma_permutations(e: &Emitter<'_>) -> [Value; 2] {
    let lane = e.wave_lane();
    let moved =
        |(bits, by): (u32, i32)| if by < 0 { e.lshr(e.and(lane, bits), -by) } else { e.shl(e.and(lane, bits), by) };
    [[(48, -4), (12, 1), (2, 4), (1, 2)], [(3, 4), (24, -1), (32, -4), (4, -2)]]
        .map(|fields| e.shl(fields.into_iter().fold(Value::i32(0), |all, field| e.or(all, moved(field))), 2))
}

fn mfma(e: &Emitter<'_>, operands: &Operands<'_>, [there, back]: [Value; 2]) -> Values {
    let is_second_warp = has_bit(e, e.wave_lane(), 2);
    let fetch = |&word: &Value| e.permute(word, there);
    let b: Values = operands.b.iter().map(fetch).collect();
    let own = |tile: usize| {
        let a: Values = operands.a.iter().skip(tile).step_by(2).map(fetch).collect();
        let products = e.elements(mfma_instruction(e, operands.types[0], &b, &a));
        [0, 1].map(|index| e.permute(e.select(is_second_warp, products[2 + index], products[index]), back))
    };
    (0..2).flat_map(own).collect()
}

fn mfma_instruction(e: &Emitter<'_>, ty: Type, rows: &[Value], columns: &[Value]) -> Value {
    let call = |form: &str, [rows, columns]: [Value; 2], sums: Value| {
        let none = Value::i32(0);
        e.call(sums.ty, &format!("llvm.amdgcn.mfma.{form}"), &[rows, columns, sums, none, none, none])
    };
    let (factors, zeros) = ([rows, columns], Value::zero(if ty == S8 { Ty::I32 } else { Ty::F32 }.vector(4)));
    match ty {
        F16 => call("f32.16x16x16f16", factors.map(|words| halves(e, ty, words)), zeros),
        BF16 => call("f32.16x16x16bf16.1k", factors.map(|words| halves(e, ty, words)), zeros),
        _ if e.unit.is_cdna3() => {
            call("i32.16x16x32.i8", factors.map(|words| e.zext(e.bits(e.vector(words)), Ty::I64)), zeros)
        }
        _ => rows.iter().zip(columns).fold(zeros, |sums, (&row, &column)| call("i32.16x16x16i8", [row, column], sums)),
    }
}
