//! Floating-point arithmetic. Names are mnemonics without `v_`.

use super::operation::{Operation, op};
use super::real::{Real, split};
use super::{approximate, divide};
use crate::mode::{Rounding, flush, narrow_to_odd};
use crate::value::{Control, Type};

/// The first 1201 bits after the point of 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

pub fn find(name: &str) -> Option<Operation> {
    let (stem, ty) = name.rsplit_once('_')?;
    // RDNA4 marks the minimum and maximum that prefer a number to a NaN.
    match (stem.trim_end_matches("_num"), ty) {
        (stem, "f16") => half(stem).or_else(|| Some(single(stem)?.on_halves())),
        (stem, "f32") => single(stem),
        (stem, "f64") => double(stem),
        _ => None,
    }
}

/// Where the f32 operation will not do for f16.
fn half(stem: &str) -> Option<Operation> {
    let operation = match stem {
        "fma" | "fmac" | "fmaak" | "fmamk" | "fma_legacy" => {
            op(|a: f32, b: f32, c: f32, mode: Control| match mode.rounding {
                Rounding::Nearest => narrow_to_odd(a.wide() * b.wide() + c.wide()),
                rounding => a.fma(b, c, rounding),
            })
        }
        // Compilers use it only where f16 denormals are flushed.
        "mad" | "mac" | "madak" | "madmk" | "mad_legacy" => {
            op(|a: f32, b: f32, c: f32| half::f16::from_f32(a * b).to_f32() + c)
        }
        "ldexp" => op(|a: f32, power: i16| a.scaled(power.clamp(-64, 64).into(), Rounding::Nearest)),
        "fract" => op(|a: f32| fraction(a, 1.0 - 1.0 / 2048.0)),
        "frexp_exp_i16" => single("frexp_exp_i32")?.writing(Type::B16),
        "div_fixup_legacy" => single("div_fixup")?,
        _ => return None,
    };
    Some(operation.on_halves())
}

fn single(stem: &str) -> Option<Operation> {
    Some(match stem {
        // Unfused, and with no denormals whatever MODE says.
        "mad" | "mac" | "madak" | "madmk" => op(|a: f32, b: f32, c: f32, mode: Control| {
            flush(flush(flush(a).product(flush(b), mode.rounding)).sum(flush(c), mode.rounding))
        }),
        "minimum3" => op(|a: f32, b: f32, c: f32| minimum(minimum(a, b), c)),
        "maximum3" => op(|a: f32, b: f32, c: f32| maximum(maximum(a, b), c)),
        "minimummaximum" => op(|a: f32, b: f32, c: f32| maximum(minimum(a, b), c)),
        "maximumminimum" => op(|a: f32, b: f32, c: f32| minimum(maximum(a, b), c)),
        "mul_dx9_zero" => {
            op(|a: f32, b: f32, mode: Control| if a == 0.0 || b == 0.0 { 0.0 } else { a.product(b, mode.rounding) })
        }
        "fma_dx9_zero" | "fmac_dx9_zero" => op(
            |a: f32, b: f32, c: f32, mode: Control| {
                if a == 0.0 || b == 0.0 { c } else { a.fma(b, c, mode.rounding) }
            },
        ),
        "mul" => op(
            #[inline(always)]
            |a: f32, b: f32, mode: Control| {
                rounded(mode, a.product(b, mode.rounding), (a * 2.0).product(b, mode.rounding))
            },
        ),
        "fma" | "fmac" | "fmaak" | "fmamk" => op(
            #[inline(always)]
            |a: f32, b: f32, c: f32, mode: Control| {
                rounded(mode, a.fma(b, c, mode.rounding), (a * 2.0).fma(b, c * 2.0, mode.rounding))
            },
        ),
        "min3" => op(|a: f32, b: f32, c: f32, mode: Control| min(min(a, b, mode), c, mode)),
        "max3" => op(|a: f32, b: f32, c: f32, mode: Control| max(max(a, b, mode), c, mode)),
        "minmax" => op(|a: f32, b: f32, c: f32, mode: Control| max(min(a, b, mode), c, mode)),
        "maxmin" => op(|a: f32, b: f32, c: f32, mode: Control| min(max(a, b, mode), c, mode)),
        "med3" => op(|a: f32, b: f32, c: f32, mode: Control| match a.is_nan() || b.is_nan() || c.is_nan() {
            true => min(min(a, b, mode), c, mode),
            false => max(min(a, b, mode), min(max(a, b, mode), c, mode), mode),
        }),
        "sub" => op(|a: f32, b: f32, mode: Control| difference(a, b, mode.rounding)),
        "subrev" => op(|a: f32, b: f32, mode: Control| difference(b, a, mode.rounding)),
        "fract" => op(|a: f32| fraction(a, 1f32.next_down())),
        _ => return approximate::single(stem).or_else(|| either::<f32>(stem)),
    })
}

fn double(stem: &str) -> Option<Operation> {
    Some(match stem {
        "mul" => op(|a: f64, b: f64, mode: Control| a.product(b, mode.rounding)),
        "fma" | "fmac" | "fmaak" | "fmamk" => op(|a: f64, b: f64, c: f64, mode: Control| a.fma(b, c, mode.rounding)),
        "fract" => op(|a: f64| fraction(a, 1f64.next_down())),
        "trig_preop" => op(segment_of_two_over_pi),
        _ => return approximate::double(stem).or_else(|| either::<f64>(stem)),
    })
}

fn either<T: Real>(stem: &str) -> Option<Operation> {
    Some(match stem {
        "add" => op(|a: T, b: T, mode: Control| a.sum(b, mode.rounding)),
        "min" => op(min::<T>),
        "max" => op(max::<T>),
        "minimum" => op(minimum::<T>),
        "maximum" => op(maximum::<T>),
        "floor" => op(|a: T| T::nearest(a.wide().floor())),
        "ceil" => op(|a: T| T::nearest(a.wide().ceil())),
        "trunc" => op(|a: T| T::nearest(a.wide().trunc())),
        "rndne" => op(|a: T| T::nearest(a.wide().round_ties_even())),
        "ldexp" => op(|a: T, power: i32, mode: Control| a.scaled(power, mode.rounding)),
        "frexp_mant" => op(|a: T| T::nearest(split(a.wide()).0)),
        "frexp_exp_i32" => op(|a: T| split(a.wide()).1),
        "div_scale" => op(divide::scale::<T>),
        "div_fmas" => op(divide::fmas::<T>).keeping_denormal_inputs(),
        "div_fixup" => op(divide::fixup::<T>),
        _ => return None,
    })
}

/// `result`, given that of the same operation with twice the exact value.
///
/// The hardware rounds to 24 bits before it looks for a denormal to flush, as AMD's own emulator, rocjitsu, does. So it
/// flushes a few values that would otherwise round up to the least normal number.
#[inline(always)]
fn rounded(mode: Control, result: f32, doubled: f32) -> f32 {
    if mode.flushes && doubled.abs() < 2.0 * f32::MIN_POSITIVE { 0f32.copysign(result) } else { result }
}

#[inline(always)]
fn difference(a: f32, b: f32, rounding: Rounding) -> f32 {
    if rounding == Rounding::Nearest { a - b } else { a.sum(-b, rounding) }
}

#[inline(always)]
fn min<T: Real>(a: T, b: T, mode: Control) -> T {
    choose(a, b, mode, a < b, a.bits() | b.bits())
}

#[inline(always)]
fn max<T: Real>(a: T, b: T, mode: Control) -> T {
    choose(a, b, mode, a > b, a.bits() & b.bits())
}

#[inline(always)]
fn minimum<T: Real>(a: T, b: T) -> T {
    if a.is_nan() | b.is_nan() { a + b } else { min(a, b, Control::default()) }
}

#[inline(always)]
fn maximum<T: Real>(a: T, b: T) -> T {
    if a.is_nan() | b.is_nan() { a + b } else { max(a, b, Control::default()) }
}

/// A quiet NaN loses, and in IEEE mode a signalling one wins. `if_equal` orders the two zeros.
#[inline(always)]
fn choose<T: Real>(a: T, b: T, mode: Control, first_wins: bool, if_equal: u64) -> T {
    if mode.ieee & a.is_signalling() {
        a.quieted()
    } else if mode.ieee & b.is_signalling() {
        b.quieted()
    } else if a == b {
        T::from_bits(if_equal)
    } else if first_wins | b.is_nan() & !a.is_nan() {
        a
    } else {
        b
    }
}

#[inline(always)]
fn fraction<T: Real>(value: T, largest: T) -> T {
    let fraction = value + -T::nearest(value.wide().floor());
    if fraction > largest { largest } else { fraction }
}

/// The `segment`th 53 bits of those in 2/π that matter when `angle` is reduced.
fn segment_of_two_over_pi(angle: f64, segment: u32) -> f64 {
    let shift = (segment & 31) as i32 * 53 + (angle.exponent() - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let bits = (word(shift / 64) << 64 | word(shift / 64 + 1)) << (shift % 64) >> (128 - 53);
    (bits as u64 as f64).scaled(if angle.exponent() >= 1968 { 128 } else { 0 } - 53 - shift, Rounding::Zero)
}
