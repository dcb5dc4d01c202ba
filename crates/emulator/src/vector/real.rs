//! What f32 and f64 have in common, so that an operation is written once for both.

use std::ops::{Add, Div, Mul, Neg};

use crate::mode::Rounding;
use crate::value::{Input, Output};

pub trait Real:
    Input
    + Output
    + Copy
    + PartialOrd
    + Into<f64>
    + Send
    + Sync
    + 'static
    + Add<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const FRACTION_BITS: u32;
    const BIAS: i32;
    const ZERO: Self;

    fn bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
    fn round(value: f64, rounding: Rounding) -> Self;
    fn fused(self, b: Self, c: Self) -> Self;
    fn is_nan(self) -> bool;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        Self::round(value, Rounding::Nearest)
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }

    /// The exponent as it is stored.
    #[inline(always)]
    fn exponent(self) -> i32 {
        (self.bits() >> Self::FRACTION_BITS) as i32 & (2 * Self::BIAS + 1)
    }

    #[inline(always)]
    fn quieted(self) -> Self {
        Self::from_bits(self.bits() | 1 << (Self::FRACTION_BITS - 1))
    }

    #[inline(always)]
    fn is_signalling(self) -> bool {
        self.is_nan() & (self.bits() != self.quieted().bits())
    }

    #[inline(always)]
    fn sum(self, b: Self, rounding: Rounding) -> Self {
        match rounding {
            Rounding::Nearest => self + b,
            _ => Self::round(rounding.add(self.wide(), b.wide()), rounding),
        }
    }

    #[inline(always)]
    fn product(self, b: Self, rounding: Rounding) -> Self {
        match rounding {
            Rounding::Nearest => self * b,
            _ => Self::round(rounding.mul(self.wide(), b.wide()), rounding),
        }
    }

    #[inline(always)]
    fn fma(self, b: Self, c: Self, rounding: Rounding) -> Self {
        match rounding {
            Rounding::Nearest => self.fused(b, c),
            _ => Self::round(rounding.fma(self.wide(), b.wide(), c.wide()), rounding),
        }
    }

    /// `self * 2^power`, rounded once.
    #[inline(always)]
    fn scaled(self, power: i32, rounding: Rounding) -> Self {
        if Self::FRACTION_BITS < 52 {
            return Self::round(self.wide() * power_of_two(power.clamp(-400, 400)), rounding);
        }
        // Only the last product may round, so the first leaves the value normal.
        let (fraction, exponent) = split(self.wide());
        let exponent = exponent.saturating_add(power).clamp(-1200, 1200);
        let exact = fraction * power_of_two(exponent / 2);
        Self::nearest(exact.product(power_of_two(exponent - exponent / 2), rounding))
    }
}

macro_rules! reals {
    ($($real:ty, $round:expr;)*) => {$(
        impl Real for $real {
            const FRACTION_BITS: u32 = Self::MANTISSA_DIGITS - 1;
            const BIAS: i32 = Self::MAX_EXP - 1;
            const ZERO: Self = 0.0;

            #[inline(always)]
            fn bits(self) -> u64 {
                self.split().0
            }

            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            #[inline(always)]
            fn round(value: f64, rounding: Rounding) -> Self {
                $round(rounding, value)
            }

            #[inline(always)]
            fn fused(self, b: Self, c: Self) -> Self {
                self.mul_add(b, c)
            }

            #[inline(always)]
            fn is_nan(self) -> bool {
                self.is_nan()
            }
        }
    )*};
}

reals! {
    f32, Rounding::narrow;
    f64, |_, value| value;
}

/// `power` must be that of a normal number.
#[inline(always)]
pub fn power_of_two(power: i32) -> f64 {
    f64::from_bits(((power + 1023) as u64) << 52)
}

/// C's `frexp`. Zeros, infinities and NaNs come back as they are, with the exponent 0.
#[inline(always)]
pub fn split(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let shift = if value.is_normal() { 0 } else { 64 };
    let normal = value * power_of_two(shift);
    (f64::from_bits(normal.to_bits() & !(0x7ff << 52) | 1022 << 52), normal.exponent() - 1022 - shift)
}
