//! `bf16`, which is the upper half of an `f32`. Arithmetic is done in `f32` and rounded with integer instructions.

use super::form::{is_nan, map_lanes};
use super::rounding::{Rounding, round_off};
use crate::ir::{Builder, Ty, Value};

const NAN: u32 = 0x7FFF;

/// Converts an `i16`, or a pair of them, to `f32`.
pub fn widen(e: &Builder<'_>, value: Value) -> Value {
    if let (Some(bits), 1) = (value.constant(), value.ty.lanes()) {
        return Value::from_bits(Ty::F32, bits << 16);
    }
    if let Some(bits) = value.constant() {
        return Value::from_bits(Ty::F32.vector(2), (bits & 0xFFFF) << 16 | bits >> 16 << 48);
    }
    map_lanes(e, value, |lane| e.bitcast(e.shl(e.zext(lane, Ty::I32), 16), Ty::F32))
}

/// Converts an `f32`, or a pair of them, to `i16`.
pub fn narrow(e: &Builder<'_>, value: Value, rounding: Rounding) -> Value {
    map_lanes(e, value, |lane| {
        let rounded = round_off(e, e.bits(lane), 16, rounding);
        upper_half(e, e.select(is_nan(e, lane), Value::i32(NAN << 16), rounded))
    })
}

pub fn nearest(e: &Builder<'_>, value: Value) -> Value {
    narrow(e, value, Rounding::Nearest)
}

/// As [`narrow`], for a value that needs no rounding.
pub fn exact(e: &Builder<'_>, value: Value) -> Value {
    map_lanes(e, value, |lane| upper_half(e, e.bits(lane)))
}

fn upper_half(e: &Builder<'_>, bits: Value) -> Value {
    e.zext(e.lshr(bits, 16), Ty::I16)
}
