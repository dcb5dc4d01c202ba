//! Integer and bit operations. Names are mnemonics without `v_`.

use super::dot::element_of;
use super::operation::{Operation, op};
use crate::bits::found;

pub fn find(name: &str) -> Option<Operation> {
    arithmetic(name).or_else(|| bits(name)).or_else(|| ordering(name))
}

fn arithmetic(name: &str) -> Option<Operation> {
    Some(match name {
        "add_nc_u32" | "add_nc_i32" => op(u32::wrapping_add),
        "sub_nc_u32" | "sub_nc_i32" => op(u32::wrapping_sub),
        "subrev_nc_u32" => op(|a: u32, b: u32| b.wrapping_sub(a)),
        "add_nc_u16" | "add_nc_i16" => arithmetic("add_nc_u32")?.on_shorts(),
        "sub_nc_u16" | "sub_nc_i16" => arithmetic("sub_nc_u32")?.on_shorts(),
        "subrev_u16" => arithmetic("subrev_nc_u32")?.on_shorts(),
        "add_co_u32" => op(|a: u32, b: u32| add(a, b, false)),
        "sub_co_u32" => op(|a: u32, b: u32| subtract(a, b, false)),
        "subrev_co_u32" => op(|a: u32, b: u32| subtract(b, a, false)),
        "add_co_ci_u32" => op(add),
        "sub_co_ci_u32" => op(subtract),
        "subrev_co_ci_u32" => op(|a: u32, b: u32, borrow: bool| subtract(b, a, borrow)),
        "add3_u32" => op(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => op(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "add_lshl_u32" => op(|a: u32, b: u32, n: u32| a.wrapping_add(b).wrapping_shl(n)),
        "lshl_add_u32" => op(|a: u32, n: u32, c: u32| a.wrapping_shl(n).wrapping_add(c)),
        // The hardware shifts by at most 4, and takes more for none.
        "lshl_add_u64" => op(|a: u64, n: u32, c: u64| (a << if n & 7 > 4 { 0 } else { n & 7 }).wrapping_add(c)),

        "mul_lo_u32" => op(u32::wrapping_mul),
        "mul_lo_u16" => arithmetic("mul_lo_u32")?.on_shorts(),
        "mul_hi_u32" => op(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => op(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_u32_u24" => op(|a: u32, b: u32| product_u24(a, b) as u32),
        "mul_i32_i24" => op(|a: i32, b: i32| product_i24(a, b) as i32),
        "mul_hi_u32_u24" => op(|a: u32, b: u32| (product_u24(a, b) >> 32) as u32),
        "mul_hi_i32_i24" => op(|a: i32, b: i32| (product_i24(a, b) >> 32) as i32),
        "mad_u32_u24" => op(|a: u32, b: u32, c: u32| (product_u24(a, b) as u32).wrapping_add(c)),
        "mad_i32_i24" => op(|a: i32, b: i32, c: i32| (product_i24(a, b) as i32).wrapping_add(c)),
        "mad_u32_u16" => op(|a: u16, b: u16, c: u32| (u32::from(a) * u32::from(b)).wrapping_add(c)),
        "mad_i32_i16" => op(|a: i16, b: i16, c: i32| (i32::from(a) * i32::from(b)).wrapping_add(c)),
        "mad_u16" | "mad_i16" | "mad_legacy_u16" | "mad_legacy_i16" => {
            op(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c))
        }
        "mad_u64_u32" => op(|a: u32, b: u32, c: u64| {
            let sum = (u64::from(a) * u64::from(b)).wrapping_add(c);
            (sum, sum < c)
        }),
        "mad_i64_i32" => op(|a: i32, b: i32, c: i64| {
            let sum = i128::from(i64::from(a) * i64::from(b)) + i128::from(c);
            (sum as i64, sum < 0)
        }),

        "sad_u8" => op(|a: u32, b: u32, c: u32| differences(a, b, 8).wrapping_add(c)),
        "sad_hi_u8" => op(|a: u32, b: u32, c: u32| (differences(a, b, 8) << 16).wrapping_add(c)),
        "sad_u16" => op(|a: u32, b: u32, c: u32| differences(a, b, 16).wrapping_add(c)),
        "sad_u32" => op(|a: u32, b: u32, c: u32| a.abs_diff(b).wrapping_add(c)),
        "msad_u8" => op(|a: u32, b: u32, c: u32| {
            let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes()).filter(|pair| pair.1 != 0);
            pairs.fold(c, |sum, (a, b)| sum.wrapping_add(a.abs_diff(b).into()))
        }),
        "lerp_u8" => op(|a: u32, b: u32, c: u32| {
            from_bytes(|n| (byte(a.into(), n) + byte(b.into(), n) + (byte(c.into(), n) & 1)) >> 1)
        }),
        _ => return None,
    })
}

/// The forms that the `clamp` modifier selects.
pub fn find_saturating(name: &str) -> Option<Operation> {
    let unsigned = |value: u64| value.min(u32::MAX.into()) as u32;
    let signed = |value: i64| value.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    Some(match name {
        "add_nc_u32" => op(u32::saturating_add),
        "add_nc_i32" => op(i32::saturating_add),
        "add_nc_u16" => op(u16::saturating_add),
        "add_nc_i16" => op(i16::saturating_add),
        "sub_nc_u32" => op(u32::saturating_sub),
        "sub_nc_i32" => op(i32::saturating_sub),
        "sub_nc_u16" => op(u16::saturating_sub),
        "sub_nc_i16" => op(i16::saturating_sub),
        "subrev_nc_u32" => op(|a: u32, b: u32| b.saturating_sub(a)),
        "subrev_u16" => op(|a: u16, b: u16| b.saturating_sub(a)),
        "add_co_u32" => op(|a: u32, b: u32| (a.saturating_add(b), a > !b)),
        "sub_co_u32" => op(|a: u32, b: u32| (a.saturating_sub(b), a < b)),
        "subrev_co_u32" => op(|a: u32, b: u32| (b.saturating_sub(a), b < a)),
        "mad_u32_u24" => op(move |a: u32, b: u32, c: u32| unsigned(product_u24(a, b) + u64::from(c))),
        "mad_i32_i24" => op(move |a: i32, b: i32, c: i32| signed(product_i24(a, b) + i64::from(c))),
        "mad_u16" | "mad_legacy_u16" => op(|a: u16, b: u16, c: u16| a.saturating_mul(b).saturating_add(c)),
        "mad_i16" | "mad_legacy_i16" => op(|a: i16, b: i16, c: i16| {
            (i32::from(a) * i32::from(b) + i32::from(c)).clamp(i16::MIN.into(), i16::MAX.into()) as i16
        }),
        _ => return None,
    })
}

fn bits(name: &str) -> Option<Operation> {
    Some(match name {
        "mov_b32" => op(|a: u32| a),
        "mov_b64" => op(|a: u64| a),
        "cndmask_b32" => op(|a: u32, b: u32, condition: bool| if condition { b } else { a }),
        "not_b32" => op(|a: u32| !a),
        "and_b32" => op(|a: u32, b: u32| a & b),
        "or_b32" => op(|a: u32, b: u32| a | b),
        "xor_b32" => op(|a: u32, b: u32| a ^ b),
        "mov_b16" | "cndmask_b16" | "not_b16" | "and_b16" | "or_b16" | "xor_b16" => {
            bits(&name.replace("b16", "b32"))?.on_shorts()
        }
        "xnor_b32" => op(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => op(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => op(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => op(|a: u32, b: u32, c: u32| a & b | c),
        "lshl_or_b32" => op(|a: u32, n: u32, c: u32| a.wrapping_shl(n) | c),

        "lshlrev_b16" => op(|n: u16, a: u16| a.wrapping_shl(n.into())),
        "lshrrev_b16" => op(|n: u16, a: u16| a.wrapping_shr(n.into())),
        "ashrrev_i16" => op(|n: u16, a: i16| a.wrapping_shr(n.into())),
        "lshlrev_b32" => op(|n: u32, a: u32| a.wrapping_shl(n)),
        "lshrrev_b32" => op(|n: u32, a: u32| a.wrapping_shr(n)),
        "ashrrev_i32" => op(|n: u32, a: i32| a.wrapping_shr(n)),
        "lshlrev_b64" => op(|n: u32, a: u64| a.wrapping_shl(n)),
        "lshrrev_b64" => op(|n: u32, a: u64| a.wrapping_shr(n)),
        "ashrrev_i64" => op(|n: u32, a: i64| a.wrapping_shr(n)),
        "alignbit_b32" => op(|high: u32, low: u32, n: u32| (join(high, low) >> (n & 31)) as u32),
        "alignbyte_b32" => op(|high: u32, low: u32, n: u32| (join(high, low) >> (8 * (n & 3))) as u32),
        "perm_b32" => op(|high: u32, low: u32, selectors: u32| {
            from_bytes(|n| match byte(selectors.into(), n) {
                selector @ 0..8 => byte(join(high, low), selector),
                selector @ 8..12 => (byte(join(high, low), 2 * selector - 15) >> 7) * 0xff,
                12 => 0,
                _ => 0xff,
            })
        }),

        "bfe_u32" => op(|a: u32, offset: u32, width: u32| a.wrapping_shr(offset) & low_bits(width)),
        "bfe_i32" => op(|a: i32, offset: u32, width: u32| match width & 31 {
            0 => 0,
            width => a.wrapping_shr(offset) << (32 - width) >> (32 - width),
        }),
        "bfi_b32" => op(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
        "bfm_b32" => op(|width: u32, offset: u32| low_bits(width).wrapping_shl(offset)),
        "bfrev_b32" => op(u32::reverse_bits),
        "bcnt_u32_b32" => op(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        "clz_i32_u32" => op(|a: u32| found(a.leading_zeros(), 32)),
        "ctz_i32_b32" => op(|a: u32| found(a.trailing_zeros(), 32)),
        "cls_i32" => op(|a: i32| found((a ^ a >> 31).leading_zeros(), 32)),
        _ => return None,
    })
}

fn ordering(name: &str) -> Option<Operation> {
    fn of<T: crate::value::Input + crate::value::Output + Ord + Copy + 'static>(stem: &str) -> Option<Operation> {
        Some(match stem {
            "min" => op(T::min),
            "max" => op(T::max),
            "min3" => op(|a: T, b: T, c: T| a.min(b).min(c)),
            "max3" => op(|a: T, b: T, c: T| a.max(b).max(c)),
            "med3" => op(|a: T, b: T, c: T| a.min(b).max(a.max(b).min(c))),
            "minmax" => op(|a: T, b: T, c: T| a.min(b).max(c)),
            "maxmin" => op(|a: T, b: T, c: T| a.max(b).min(c)),
            _ => return None,
        })
    }
    match name.split_once('_')? {
        (stem, "u16") => of::<u16>(stem),
        (stem, "i16") => of::<i16>(stem),
        (stem, "u32") => of::<u32>(stem),
        (stem, "i32") => of::<i32>(stem),
        _ => None,
    }
}

// The standard library's carrying arithmetic does not become vector code.
#[inline(always)]
fn add(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, (a & b | (a | b) & !sum) >> 31 != 0)
}

#[inline(always)]
fn subtract(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    let (difference, carry) = add(a, !b, !borrow);
    (difference, !carry)
}

#[inline(always)]
fn product_u24(a: u32, b: u32) -> u64 {
    u64::from(a & 0xff_ffff) * u64::from(b & 0xff_ffff)
}

#[inline(always)]
fn product_i24(a: i32, b: i32) -> i64 {
    i64::from(a << 8 >> 8) * i64::from(b << 8 >> 8)
}

/// The sum of the absolute differences between elements of `width` bits.
#[inline(always)]
fn differences(a: u32, b: u32, width: u32) -> u32 {
    (0..32 / width).map(|n| element_of(a, n, width, false).abs_diff(element_of(b, n, width, false)) as u32).sum()
}

#[inline(always)]
fn low_bits(count: u32) -> u32 {
    !u32::MAX.wrapping_shl(count)
}

#[inline(always)]
fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[inline(always)]
fn byte(value: u64, index: u32) -> u32 {
    (value >> (8 * index)) as u32 & 0xff
}

#[inline(always)]
fn from_bytes(byte: impl Fn(u32) -> u32) -> u32 {
    byte(0) | byte(1) << 8 | byte(2) << 16 | byte(3) << 24
}
