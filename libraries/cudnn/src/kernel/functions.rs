//! Functions of a real number. PTX has the exponential only for `float`.

use std::f64::consts::{LN_2, LOG2_E};

use super::value::{Int, Real, is_double};

/// The lowest power comes first.
fn polynomial(x: Real, coefficients: &[f64]) -> Real {
    coefficients.iter().rev().fold(0.0.into(), |sum, &coefficient| sum * x + coefficient)
}

impl Real {
    pub fn sqrt(self) -> Self {
        Self::of("sqrt.rn.REAL", self)
    }

    /// `1 - self`
    pub fn complement(self) -> Self {
        Self::from(1.0) - self
    }

    /// A NaN stays.
    pub fn at_least(self, least: impl Into<Self>) -> Self {
        let least = least.into();
        least.or_unless(self.is_below(least), self)
    }

    /// A NaN stays.
    pub fn at_most(self, most: impl Into<Self>) -> Self {
        let most = most.into();
        most.or_unless(most.is_below(self), self)
    }

    /// For `double`, the result is held within the normal numbers.
    pub fn exp(self) -> Self {
        if !is_double() {
            return Self::of("ex2.approx.f32", self * LOG2_E);
        }
        // The first part of ln 2 has so few bits that its multiples are exact.
        const LN_2_PARTS: [f64; 2] = [0.693_359_375, -2.121_944_400_546_905_8e-4];
        let x = self.at_least(-708.0).at_most(709.0);
        let power = (x * LOG2_E + 0.5).floor();
        let rest = LN_2_PARTS.iter().fold(x, |rest, &part| rest - power.to_real() * part);
        let taylor: Vec<f64> = (0..14).map(|n| 1.0 / (1..=n).map(f64::from).product::<f64>()).collect();
        let scale: Int = (power + 1023) * (1_i64 << 52);
        polynomial(rest, &taylor) * Self::of("mov.b64", scale)
    }

    /// Only for `float`.
    pub fn ln(self) -> Self {
        Self::of("lg2.approx.f32", self) * LN_2
    }

    pub fn sigmoid(self) -> Self {
        Self::from(1.0) / ((self * -1.0).exp() + 1.0)
    }

    pub fn tanh(self) -> Self {
        // The formula loses its leading digits near 0, where a series takes over.
        const SERIES: [f64; 5] = [1.0, -1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0, 62.0 / 2835.0];
        let (square, reach) = (self * self, if is_double() { 0.04 } else { 0.25 });
        let far = (self * 2.0).sigmoid() * 2.0 - 1.0;
        (self * polynomial(square, &SERIES)).or_unless(square.is_below(reach * reach), far)
    }
}
