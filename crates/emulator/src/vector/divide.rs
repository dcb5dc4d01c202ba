//! The three steps around Newton's iteration that make a division correctly rounded.
//!
//! The manuals' pseudocode does not divide correctly as printed: it has one sign for every scaling, and tests the wrong
//! operand for overflow. This is the reading under which the sequence that LLVM emits gives IEEE's quotient.

use super::real::{Real, power_of_two};
use crate::mode::Rounding;
use crate::value::Control;

/// The power of two by which operands move away from the ends of the range.
fn step<T: Real>() -> i32 {
    if T::FRACTION_BITS == 52 { 128 } else { 64 }
}

/// Scales `value`, which is one of the other two. The flag says that the quotient will come out scaled.
#[inline(always)]
pub fn scale<T: Real>(value: T, denominator: T, numerator: T) -> (T, bool) {
    let (large_gap, tiny_exponent) = if T::FRACTION_BITS == 52 { (768, 53) } else { (96, 23) };
    let smallest_normal = power_of_two(1 - T::BIAS);
    let reciprocal_is_denormal = denominator.wide().abs() > 1.0 / smallest_normal;
    let quotient_is_denormal = (numerator / denominator).exponent() == 0;
    let (steps, quotient_is_scaled) = if numerator == T::ZERO || denominator == T::ZERO {
        return (T::nearest(f64::NAN), false);
    } else if numerator.exponent() - denominator.exponent() >= large_gap {
        (i32::from(value == denominator), true)
    } else if denominator.exponent() == 0 {
        (1, false)
    } else if reciprocal_is_denormal && quotient_is_denormal {
        (-i32::from(value == denominator), true)
    } else if reciprocal_is_denormal {
        (-1, false)
    } else if quotient_is_denormal {
        (i32::from(value == numerator), true)
    } else {
        (i32::from(numerator.exponent() <= tiny_exponent), false)
    };
    (value * T::nearest(power_of_two(steps * step::<T>())), quotient_is_scaled)
}

/// The last correction, which also undoes the scaling, with one rounding.
#[inline(always)]
pub fn fmas<T: Real>(a: T, b: T, quotient: T, is_scaled: bool, Control { rounding, .. }: Control) -> T {
    match (is_scaled, quotient.exponent() > T::BIAS) {
        (false, _) => a.fma(b, quotient, rounding),
        (true, true) => a.fma(b, quotient, rounding).scaled(step::<T>(), rounding),
        (true, false) => fma_scaled_down(a, b, quotient, rounding),
    }
}

#[cold]
fn fma_scaled_down<T: Real>(a: T, b: T, c: T, rounding: Rounding) -> T {
    let rounded = a.fma(b, c, rounding);
    let result = rounded.scaled(-step::<T>(), rounding);
    // Rounding twice errs only if the first rounding lands halfway between two denormals.
    let half_denormal = power_of_two(step::<T>() - T::BIAS - T::FRACTION_BITS as i32);
    let is_halfway = (rounded.wide() - result.wide() * power_of_two(step::<T>())).abs() == half_denormal;
    let neighbours = [Rounding::Down, Rounding::Up].map(|direction| a.fma(b, c, direction));
    match neighbours.into_iter().find(|neighbour| *neighbour != rounded) {
        Some(towards_exact) if is_halfway && rounding == Rounding::Nearest => {
            towards_exact.scaled(-step::<T>(), rounding)
        }
        _ => result,
    }
}

/// Replaces the computed quotient in the special cases.
#[inline(always)]
pub fn fixup<T: Real>(quotient: T, denominator: T, numerator: T, Control { rounding, .. }: Control) -> T {
    let (top, bottom) = (numerator.wide(), denominator.wide());
    let sign = T::nearest(1f64.copysign(top) * 1f64.copysign(bottom));
    if numerator.is_nan() {
        numerator.quieted()
    } else if denominator.is_nan() {
        denominator.quieted()
    } else if top == 0.0 || bottom == 0.0 || top.is_infinite() || bottom.is_infinite() {
        numerator / denominator
    } else if numerator.exponent() - denominator.exponent() < -T::BIAS - T::FRACTION_BITS as i32 {
        sign.scaled(i32::MIN, rounding)
    } else if !quotient.wide().is_finite() {
        sign.scaled(i32::MAX, rounding)
    } else {
        T::nearest(quotient.wide().copysign(sign.wide()))
    }
}
