//! The types of a matrix's elements, and how they lie in registers.

use half::{bf16, f16};

use crate::mode::{Rounding, narrow_to_odd, widen_bf16, widen_f16};
use crate::simd::{LANES, Row};
use crate::syntax::{Decoded, unsupported};
use crate::wave::{POISON, Wave};

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    F16,
    Bf16,
    /// An f32 of which only 10 fraction bits count.
    Xf32,
    F32,
    F64,
    Integer {
        width: u32,
        signed: bool,
    },
}

impl Element {
    pub fn parse(name: &str, signed: bool) -> Decoded<Self> {
        Ok(match name {
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "xf32" => Self::Xf32,
            "f32" => Self::F32,
            "f64" => Self::F64,
            "i32" => Self::Integer { width: 32, signed: true },
            "i8" => Self::Integer { width: 8, signed: true },
            "iu8" => Self::Integer { width: 8, signed },
            "iu4" => Self::Integer { width: 4, signed },
            _ => return unsupported(name),
        })
    }

    #[inline(always)]
    pub fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::Bf16 => 16,
            Self::Xf32 | Self::F32 => 32,
            Self::F64 => 64,
            Self::Integer { width, .. } => width,
        }
    }

    /// The `index`th element of each lane, in the registers from `register` on.
    #[inline(always)]
    pub fn read(self, wave: &Wave, register: u16, index: usize, values: &mut [f64; 64]) {
        #[inline(always)]
        fn fill(values: &mut [f64; LANES], value: impl Fn(usize) -> f64) {
            for (lane, place) in values.iter_mut().enumerate() {
                *place = value(lane);
            }
        }
        let bit = index as u32 * self.bits();
        let (first, shift) = (usize::from(register) + bit as usize / 32, bit % 32);
        for (file, values) in wave.files.iter().zip(values.as_chunks_mut().0) {
            let (row, next) = (&file[first], &file[first + 1]);
            match self {
                Self::F16 => fill(values, |lane| widen_f16(row[lane] >> shift).into()),
                Self::Bf16 => fill(values, |lane| widen_bf16(row[lane] >> shift).into()),
                Self::Xf32 => fill(values, |lane| f32::from_bits(row[lane] & !0x1fff).into()),
                Self::F32 => fill(values, |lane| f32::from_bits(row[lane]).into()),
                Self::F64 => fill(values, |lane| f64::from_bits(u64::from(row[lane]) | u64::from(next[lane]) << 32)),
                Self::Integer { width, signed } => {
                    let kept = if signed { -1 } else { (1 << width) - 1 };
                    fill(values, |lane| (((row[lane] << (32 - shift - width)) as i32 >> (32 - width)) & kept).into());
                }
            }
        }
    }

    /// Makes `values` the `index`th element of each lane.
    #[inline(always)]
    pub fn write(self, rows: &mut [Row], index: usize, values: &[f64; LANES], saturates: bool) {
        let bit = index as u32 * self.bits();
        let (rows, shift) = (&mut rows[bit as usize / 32..], bit % 32);
        let in_half = |old: &Row, new: Row| Row::from_fn(|lane| old[lane] & !(0xffff << shift) | new[lane] << shift);
        rows[0] = match self {
            Self::F16 => {
                let mut row = Row::from_fn(|lane| narrow_to_odd(values[lane]).to_bits());
                row.narrow_to_f16(Rounding::Nearest);
                in_half(&rows[0], row)
            }
            Self::Bf16 => {
                in_half(&rows[0], Row::from_fn(|lane| bf16::from_f32(narrow_to_odd(values[lane])).to_bits().into()))
            }
            Self::Xf32 | Self::F32 => Row::from_fn(|lane| (values[lane] as f32).to_bits()),
            Self::F64 => {
                rows[1] = Row::from_fn(|lane| (values[lane].to_bits() >> 32) as u32);
                Row::from_fn(|lane| values[lane].to_bits() as u32)
            }
            Self::Integer { .. } => Row::from_fn(|lane| {
                // Adding this leaves a whole number in the low bits.
                const ROUNDER: f64 = (3u64 << 51) as f64;
                let value = if saturates { values[lane].clamp(i32::MIN.into(), i32::MAX.into()) } else { values[lane] };
                if value.is_nan() { POISON } else { (value + ROUNDER).to_bits() as u32 }
            }),
        };
    }

    /// Rounds as RDNA3 does between the steps of a sum.
    #[inline(always)]
    pub fn round(self, values: &mut [f64; 16]) {
        match self {
            Self::F16 => values.iter_mut().for_each(|value| *value = f16::from_f32(narrow_to_odd(*value)).into()),
            Self::Bf16 => {
                values.iter_mut().for_each(|value| *value = widen_bf16((*value as f32).to_bits() >> 16).into())
            }
            _ => values.iter_mut().for_each(|value| *value = (*value as f32).into()),
        }
    }
}
