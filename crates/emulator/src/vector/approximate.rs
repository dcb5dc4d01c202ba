//! Reciprocals, roots and transcendentals, which the hardware approximates. Names are stems of mnemonics.
//!
//! Its exact bits are not published. Results here use up the documented error, so that code which needs more fails.

use std::f64::consts::{LN_2, TAU};

use super::operation::{Operation, op};
use super::real::Real;
use crate::mode::flush;

/// Most of these units neither take nor make f32 denormals, whatever MODE says.
pub fn single(stem: &str) -> Option<Operation> {
    Some(match stem {
        "rcp" | "rcp_iflag" => op(
            #[inline(always)]
            |a: f32| {
                let nearest = 1.0 / flush(a);
                let rough = either_neighbour(1.0 / f64::from(flush(a)), a);
                flush(if refine(rough, a) == nearest { rough } else { nearest })
            },
        ),
        "sqrt" => op(|a: f32| either_neighbour(f64::from(flush(a)).sqrt(), a)),
        "rsq" => op(|a: f32| either_neighbour(1.0 / f64::from(flush(a)).sqrt(), a)),
        "exp" | "exp_legacy" => op(
            #[inline(always)]
            |a: f32| flush(either_neighbour(exp2(flush(a).into()), a)),
        ),
        "log" | "log_legacy" => op(|a: f32| either_neighbour(f64::from(flush(a)).log2(), a)),
        "sin" => {
            op(|turns: f32| if turns == 0.0 { turns } else { either_neighbour(sine(f64::from(turns) % 1.0), turns) })
        }
        "cos" => op(|turns: f32| either_neighbour(sine(0.25 - f64::from(turns).abs() % 1.0), turns)),
        _ => return None,
    })
}

/// These are only seeds for Newton's iteration, with about the precision of an f32.
pub fn double(stem: &str) -> Option<Operation> {
    let seed = |exact: f64| if exact.is_normal() { f64::from_bits(exact.to_bits() >> 28 << 28) } else { exact };
    Some(match stem {
        "rcp" => op(move |a: f64| {
            Some(seed(1.0 / a)).filter(|rough| refine(refine(*rough, a), a) == 1.0 / a).unwrap_or(1.0 / a)
        }),
        "sqrt" => op(move |a: f64| seed(a.sqrt())),
        "rsq" => op(move |a: f64| seed(1.0 / a.sqrt())),
        _ => return None,
    })
}

/// A step of Newton's iteration. The hardware divides correctly, so its reciprocals are ones that such steps correct.
#[inline(always)]
fn refine<T: Real>(reciprocal: T, value: T) -> T {
    (-value).fused(reciprocal, T::nearest(1.0)).fused(reciprocal, reciprocal)
}

/// One of the two f32 values around `exact`. The input's bits choose, so the same input always gives the same result.
#[inline(always)]
fn either_neighbour(exact: f64, input: f32) -> f32 {
    let nearest = exact as f32;
    let (rounded, bits) = (f64::from(nearest).abs(), nearest.to_bits());
    let other =
        f32::from_bits(bits.wrapping_add((rounded < exact.abs()).into()).wrapping_sub((rounded > exact.abs()).into()));
    let is_ordinary = |value: f32| (value.abs() >= f32::MIN_POSITIVE) & (value.abs() <= f32::MAX);
    if (input.to_bits().wrapping_mul(0x9e37_79b9) >> 31 != 0) & is_ordinary(nearest) & is_ordinary(other) {
        other
    } else {
        nearest
    }
}

/// Good to 40 bits and exact for whole numbers. Unlike the host's, it becomes vector code.
#[inline(always)]
fn exp2(power: f64) -> f64 {
    // Adding this leaves a whole number in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let power = power.clamp(-200.0, 200.0);
    let whole = power + ROUNDER;
    let (rest, mut sum) = ((power - (whole - ROUNDER)) * LN_2, 0.0f64);
    for factorial in [3_628_800.0, 362_880.0, 40_320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        sum = sum.mul_add(rest, 1.0 / factorial);
    }
    sum * f64::from_bits(whole.to_bits().wrapping_add(1023) << 52)
}

/// The sine of less than one turn, exact at every quarter.
fn sine(turns: f64) -> f64 {
    let centred = turns - turns.round();
    let folded = if centred.abs() > 0.25 { 0.5f64.copysign(centred) - centred } else { centred };
    (folded * TAU).sin()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_often_not_the_nearest_but_never_a_whole_unit_off() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut others = 0;
        for input in std::iter::repeat_with(|| 200.0 * random.f32() - 100.0).take(10_000) {
            let (exact, result) = (f64::from(input).exp2(), either_neighbour(exp2(input.into()), input));
            assert!(f64::from(result.next_down()) < exact && exact < f64::from(result.next_up()), "{input}");
            others += usize::from(result != exact as f32);
        }
        assert!((4000..6000).contains(&others), "{others}");
        assert!((-126..128).all(|power| either_neighbour(exp2(power.into()), power as f32) == 2f32.powi(power)));
    }
}
