//! Conversions. Names are mnemonics without `v_`. Those to integers saturate and turn NaN into 0, as Rust's casts do.

use half::f16;

use super::operation::{Operation, op};
use crate::value::{Control, Type};

pub fn find(name: &str) -> Option<Operation> {
    Some(match name {
        "cvt_f32_i32" => op(|a: i32, mode: Control| mode.rounding.narrow(a.into())),
        "cvt_f32_u32" => op(|a: u32, mode: Control| mode.rounding.narrow(a.into())),
        "cvt_f32_f64" => op(|a: f64, mode: Control| mode.rounding.narrow(a)),
        "cvt_f64_i32" => op(|a: i32| f64::from(a)),
        "cvt_f64_u32" => op(|a: u32| f64::from(a)),
        "cvt_f64_f32" => op(|a: f32| f64::from(a)),
        "cvt_f16_f32" => op(|a: f32| a).writing(Type::F16),
        "cvt_f32_f16" => op(|a: f32| if a.is_nan() { super::real::Real::quieted(a) } else { a }).reading(&[Type::F16]),
        "cvt_f16_i16" => op(|a: i16| f32::from(a)).on_halves(),
        "cvt_f16_u16" => op(|a: u16| f32::from(a)).on_halves(),
        "cvt_f32_ubyte0" | "cvt_f32_ubyte1" | "cvt_f32_ubyte2" | "cvt_f32_ubyte3" => {
            let shift = 8 * (name.bytes().last()? - b'0');
            op(move |a: u32| f32::from((a >> shift) as u8))
        }
        "cvt_off_f32_i4" => op(|a: i32| (a << 28 >> 28) as f32 / 16.0),

        "cvt_i32_f32" => op(|a: f32| to_i32(a.into())),
        "cvt_u32_f32" => op(|a: f32| to_u32(a.into())),
        "cvt_i32_f64" => op(to_i32),
        "cvt_u32_f64" => op(to_u32),
        "cvt_i16_f16" => op(|a: f32| a as i16).on_halves(),
        "cvt_u16_f16" => op(|a: f32| a as u16).on_halves(),
        "cvt_floor_i32_f32" => op(|a: f32| a.floor() as i32),
        "cvt_nearest_i32_f32" => op(|a: f32| (f64::from(a) + 0.5).floor() as i32),
        "cvt_i32_i16" => op(|a: i16| i32::from(a)),
        "cvt_u32_u16" => op(|a: u16| u32::from(a)),
        "cvt_norm_i16_f16" => op(signed_norm).on_halves(),
        "cvt_norm_u16_f16" => op(unsigned_norm).on_halves(),

        "pack_b32_f16" => op(pack).reading(&[Type::RawF16; 2]),
        "cvt_pk_rtz_f16_f32" => op(|a: f32, b: f32| pack(truncate_to_f16(a), truncate_to_f16(b))),
        "cvt_pk_i16_f32" => op(|a: f32, b: f32| pack(a as i16 as u16, b as i16 as u16)),
        "cvt_pk_u16_f32" => op(|a: f32, b: f32| pack(a as u16, b as u16)),
        "cvt_pk_i16_i32" => op(|a: i32, b: i32| pack(a.clamp(-32768, 32767) as u16, b.clamp(-32768, 32767) as u16)),
        "cvt_pk_u16_u32" => op(|a: u32, b: u32| pack(a.min(0xffff) as u16, b.min(0xffff) as u16)),
        "cvt_pk_norm_i16_f32" => op(|a: f32, b: f32| pack(signed_norm(a), signed_norm(b))),
        "cvt_pk_norm_u16_f32" => op(|a: f32, b: f32| pack(unsigned_norm(a), unsigned_norm(b))),
        "cvt_pk_norm_i16_f16" | "cvt_pk_norm_u16_f16" => find(&name.replace("f16", "f32"))?.on_halves(),
        "cvt_pk_u8_f32" => op(|a: f32, position: u32, old: u32| {
            let shift = 8 * (position & 3);
            old & !(0xff << shift) | u32::from(a.round_ties_even() as u8) << shift
        }),
        "sat_pk_u8_i16" => op(|a: u32| u16::from_le_bytes([a, a >> 16].map(|half| (half as i16).clamp(0, 255) as u8))),
        _ => return None,
    })
}

// The casts themselves do not become vector code.
#[inline(always)]
fn to_i32(value: f64) -> i32 {
    let value = if value.is_nan() { 0.0 } else { value.clamp(i32::MIN.into(), i32::MAX.into()) };
    // SAFETY: the value is in range.
    unsafe { value.to_int_unchecked() }
}

#[inline(always)]
fn to_u32(value: f64) -> u32 {
    if value > 0.0 { to_i32(value.trunc() + f64::from(i32::MIN)) as u32 ^ 1 << 31 } else { 0 }
}

#[inline(always)]
fn pack(low: u16, high: u16) -> u32 {
    u32::from(low) | u32::from(high) << 16
}

fn signed_norm(value: f32) -> u16 {
    (f64::from(value).clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16
}

fn unsigned_norm(value: f32) -> u16 {
    (f64::from(value) * 65535.0).round_ties_even() as u16
}

fn truncate_to_f16(value: f32) -> u16 {
    let nearest = f16::from_f32(value);
    nearest.to_bits() - u16::from(nearest.to_f32().abs() > value.abs())
}
