//! The float formats of 8 bits and fewer.

use crate::family::float::form::{is_nan, magnitude};
use crate::family::float::rounding::{Rounding, round_off};
use crate::ir::{Builder, IntoValue, Ty, Value};
use crate::syntax::Type;

#[derive(Clone, Copy)]
pub struct Minifloat {
    exponent_bits: u32,
    fraction_bits: u32,
    largest: f64,
}

impl Minifloat {
    /// The format of this type, or of each half of it.
    pub fn of(ty: Type) -> Option<Self> {
        let (exponent_bits, fraction_bits, largest) = match ty {
            Type::E5M2 | Type::E5M2x2 => (5, 2, 57344.0),
            Type::E4M3 | Type::E4M3x2 => (4, 3, 448.0),
            Type::E3M2x2 => (3, 2, 28.0),
            Type::E2M3x2 => (2, 3, 7.5),
            Type::E2M1x2 => (2, 1, 6.0),
            _ => return None,
        };
        Some(Self { exponent_bits, fraction_bits, largest })
    }

    /// The bits below the sign.
    fn magnitude_bits(self) -> u32 {
        self.exponent_bits + self.fraction_bits
    }

    /// The 8-bit formats have a NaN. The smaller ones have only numbers.
    pub fn is_byte(self) -> bool {
        self.magnitude_bits() == 7
    }

    fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The code of the finite value nearest to an `f32`, as an `i32`. NaN gets the highest code without a sign.
    pub fn encode(self, e: &Builder<'_>, value: Value) -> Value {
        let (dropped, least_exponent) = (23 - self.fraction_bits, 1 - self.bias());
        let size = e.intrinsic("minnum", &[magnitude(e, value), self.largest.into_value(Ty::F32)]);
        let rounded = e.lshr(round_off(e, e.bits(size), dropped, Rounding::Nearest), dropped);
        let normal = e.sub(rounded, (127 - self.bias()) << self.fraction_bits);
        // Adding this leaves the count of least subnormals in the low bits.
        let anchor = 2_f64.powi(least_exponent + dropped as i32);
        let subnormal = e.and(e.bits(e.binary("fadd", size, anchor)), 0xFF);
        let code = e.select(e.fcmp("olt", size, 2_f64.powi(least_exponent)), subnormal, normal);
        let signed = e.or(code, e.shl(e.lshr(e.bits(value), 31), self.magnitude_bits()));
        e.select(is_nan(e, value), Value::i32((1 << self.magnitude_bits()) - 1), signed)
    }

    /// The `f16` for the code in the low bits of each `i16` lane. Higher bits are ignored.
    pub fn decode(self, e: &Builder<'_>, code: Value) -> Value {
        let half = Ty::F16.vector(code.ty.lanes());
        if self.exponent_bits == 5 {
            return e.bitcast(e.shl(code, 8), half);
        }
        let highest = (1_u32 << self.magnitude_bits()) - 1;
        let (size, sign) = (e.and(code, highest), e.and(e.shl(code, 15 - self.magnitude_bits()), 0x8000));
        let unscaled = e.bitcast(e.or(e.shl(size, 10 - self.fraction_bits), sign), half);
        let value = e.binary("fmul", unscaled, 2_f64.powi(15 - self.bias()));
        if self.is_byte() { e.select(e.icmp("ne", size, highest), value, f64::NAN) } else { value }
    }
}
