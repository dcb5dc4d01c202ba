//! Dot products of the elements packed in two registers, added to a third.

use super::adder::{LEAST_F16, add_products};
use super::alu::{Selection, Source};
use super::operation::{Operation, op};
use crate::Arch;
use crate::bits::{extract, extract_signed};
use crate::mode::{flush, narrow_to_odd, widen_bf16, widen_f16};
use crate::syntax::{Decoded, Statement, unsupported};
use crate::value::Type::{self, PackedBf16, PackedF16};

/// Returns the operation, and whether its result is a float that must be clamped.
pub fn find(statement: &mut Statement, name: &str, clamp: bool) -> Decoded<(Operation, bool)> {
    let [_, result, element] = name.split('_').collect::<Vec<_>>()[..] else { return unsupported(statement.name) };
    let is_rdna3 = statement.arch == Arch::Gfx1100;
    let operation = match (result, element) {
        ("f32", "f16") if is_rdna3 => op(
            #[inline(always)]
            |a: u32, b: u32, c: f32| flush(inexact_sum(a, b, flush(c), widen_f16, LEAST_F16) as f32),
        )
        .reading(&[PackedF16; 2]),
        ("f32", "bf16") if is_rdna3 => {
            op(|a: u32, b: u32, c: f32| flush(inexact_sum(a, b, flush(c), flushed_bf16, 0.0) as f32))
                .reading(&[PackedBf16; 2])
        }
        ("f32", "f16") => op(|a: u32, b: u32, c: f32| sum(a, b, c, widen_f16) as f32).reading(&[PackedF16; 2]),
        ("f32", "bf16") => {
            op(|a: u32, b: u32, c: f32| flush(sum(a, b, c, flushed_bf16) as f32)).reading(&[PackedBf16; 2])
        }
        ("f16", "f16") => {
            op(|a: u32, b: u32, c: f32| narrow_to_odd(sum(a, b, c, widen_f16))).on_halves().reading(&[PackedF16; 2])
        }
        ("bf16", "bf16") => op(|a: u32, b: u32, c: u16| {
            half::bf16::from_f32(flush(narrow_to_odd(sum(a, b, flushed_bf16(c.into()), flushed_bf16)))).to_bits()
        })
        .reading(&[PackedBf16; 2]),
        _ => return Ok((integer(statement, result == "i32", element, clamp)?, false)),
    };
    Ok((operation, clamp))
}

#[inline(always)]
fn flushed_bf16(bits: u32) -> f32 {
    flush(widen_bf16(bits))
}

#[inline(always)]
fn sum(a: u32, b: u32, c: f32, widen: impl Fn(u32) -> f32) -> f64 {
    let product = |shift: u32| f64::from(widen(a >> shift)) * f64::from(widen(b >> shift));
    product(0) + product(16) + f64::from(c)
}

#[inline(always)]
fn inexact_sum(a: u32, b: u32, c: f32, widen: impl Fn(u32) -> f32, least: f64) -> f64 {
    let factors = |shift: u32| [widen(a >> shift).into(), widen(b >> shift).into()];
    add_products(c.into(), [factors(0), factors(16)], least)
}

fn integer(statement: &mut Statement, signed_result: bool, element: &str, clamp: bool) -> Decoded<Operation> {
    let (kind, width) = element.split_at(element.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
    let Ok(width @ (4 | 8 | 16)) = width.parse::<u32>() else { return unsupported(statement.name) };
    // With `iu` elements, `neg_lo` says which sources are signed.
    let signed = if kind == "iu" { statement.take_bits("neg_lo", false)? } else { [kind == "i"; 4] };
    // Quantised models spend their time in this form.
    if width == 8 && !clamp {
        let kept = signed.map(|signed| if signed { -1 } else { 0xff });
        return Ok(op(
            #[inline(always)]
            move |a: i32, b: i32, c: i32| {
                let product = |shift: u32| (a << shift >> 24 & kept[0]) * (b << shift >> 24 & kept[1]);
                c.wrapping_add(product(0) + product(8) + product(16) + product(24))
            },
        ));
    }
    Ok(op(move |a: u32, b: u32, c: u32| {
        let products = (0..32 / width).map(|n| element_of(a, n, width, signed[0]) * element_of(b, n, width, signed[1]));
        let total = products.sum::<i64>() + element_of(c, 0, 32, signed_result);
        match (clamp, signed_result) {
            (true, true) => total.clamp(i32::MIN.into(), i32::MAX.into()) as u32,
            (true, false) => total.min(u32::MAX.into()) as u32,
            (false, _) => total as u32,
        }
    }))
}

/// The `index`th integer of `width` bits.
#[inline(always)]
pub fn element_of(word: u32, index: u32, width: u32, signed: bool) -> i64 {
    match signed {
        true => extract_signed(word.into(), index * width, width),
        false => extract(word.into(), index * width, width) as i64,
    }
}

/// Applies the modifiers of the packed encoding. `low_from_high` is its `op_sel`.
pub fn modify_sources(statement: &mut Statement, sources: &mut [Source], low_from_high: &[u8]) -> Decoded<()> {
    let high_from_high = statement.take_bits("op_sel_hi", true)?;
    let negated = [statement.take_bits("neg_lo", false)?, statement.take_bits("neg_hi", false)?];
    for (position, source) in sources.iter_mut().enumerate() {
        let [low, high] = negated.map(|bits| u32::from(bits[position]));
        let halves = [low_from_high.get(position) == Some(&1), high_from_high[position]];
        if position < 2 && halves != [false, true] {
            source.selection = Selection::Halves(halves);
        }
        match source.ty {
            PackedF16 | PackedBf16 => {
                // A modifier written around the operand applies to both halves.
                source.absolute |= source.absolute >> 16;
                source.negate = (source.negate | source.negate >> 16) ^ (low << 15 | high << 31);
            }
            Type::F32 => source.negate ^= low << 31,
            _ if low | high != 0 => return unsupported("neg_lo"),
            _ => {}
        }
    }
    Ok(())
}
