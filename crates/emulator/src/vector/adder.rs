//! The adder of RDNA3's 16-bit dot products, as measured on silicon in issue 12056 of ROCm/rocm-systems.
//!
//! It cuts each term to a common last place, and negates by inverting the bits. So it is inexact even for small whole
//! numbers, when signs differ.

const SIGN: u64 = 1 << 63;
const EXPONENT: u64 = 0x7ff << 52;

/// The exponent of f16's denormals.
pub const LEAST_F16: f64 = 1.0 / 16_384.0;

#[inline(always)]
fn leading_power(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & EXPONENT)
}

#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// `sum` plus two products, before the result is rounded. No factor's exponent counts as less than `least`.
#[inline(always)]
pub fn add_products(sum: f64, factors: [[f64; 2]; 2], least: f64) -> f64 {
    let exponent = |factor: f64| if factor == 0.0 { 0.0 } else { larger(leading_power(factor), least) };
    let [[a, b], [c, d]] = factors;
    let (first, second) = (a * b, c * d);
    let by_factors = larger(exponent(a) * exponent(b), exponent(c) * exponent(d)) / f64::from(1 << 24);
    let by_terms = leading_power(larger(sum.abs(), larger(first.abs(), second.abs()))) / f64::from(1 << 26);
    let place = larger(by_factors, by_terms);

    // Terms count relative to the sign of the sum.
    let (sign, per_place) = (sum.to_bits() & SIGN, f64::from_bits((2046 << 52) - place.to_bits()));
    let places = |term: f64| {
        let size = (term.abs() * per_place).trunc();
        if term.to_bits() & SIGN == sign { size } else { -size - 1.0 }
    };
    let total = f64::from_bits(((places(sum) + places(first) + places(second)) * place).to_bits() ^ sign) + 0.0;
    let exact = first + second + sum;
    if exact.abs() < f64::INFINITY { total } else { exact }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_opposite_signs_make_small_sums_inexact() {
        assert_eq!(add_products(3.0, [[5.0, 6.0], [7.0, 2.0]], LEAST_F16), 47.0);
        assert_eq!(add_products(1.0, [[1.0, -1.0], [0.0, 0.0]], LEAST_F16), -(2f64.powi(-24)));
        assert_eq!(add_products(-0.0, [[0.0, 1.0], [0.0, -1.0]], LEAST_F16).to_bits(), 0);
    }
}
