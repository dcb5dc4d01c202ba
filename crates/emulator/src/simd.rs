//! Rows of 32 lanes, and the one place that turns on the host's vector instructions.

use std::arch::x86_64 as x86;
use std::ops::{Deref, DerefMut};

use crate::mode::Rounding;

/// The lanes in a [`Row`]. A wave of 64 is processed as two halves.
pub const LANES: usize = 32;

/// For each byte, a word of ones for each bit that is set.
static EIGHT_LANE_MASKS: [[u32; 8]; 256] = {
    let (mut masks, mut index) = ([[0; 8]; 256], 0);
    while index < 8 * 256 {
        masks[index / 8][index % 8] = (((index / 8) >> (index % 8)) as u32 & 1).wrapping_neg();
        index += 1;
    }
    masks
};

/// One register of 32 lanes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(align(32))]
pub struct Row(pub [u32; LANES]);

impl Deref for Row {
    type Target = [u32; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl Row {
    /// Each lane's bit in a lane mask.
    pub const LANE_BITS: Self = {
        let (mut bits, mut lane) = ([0; LANES], 0);
        while lane < LANES {
            bits[lane] = 1 << lane;
            lane += 1;
        }
        Self(bits)
    };

    #[inline(always)]
    pub fn splat(value: u32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn from_fn(lane_value: impl Fn(usize) -> u32) -> Self {
        let mut row = Self::default();
        for lane in 0..LANES {
            row[lane] = lane_value(lane);
        }
        row
    }

    #[inline(always)]
    pub fn update(&mut self, change: impl Fn(u32) -> u32) {
        for lane in 0..LANES {
            self[lane] = change(self[lane]);
        }
    }

    /// Takes the lanes of `new` whose bit is set in `active`.
    #[inline(always)]
    pub fn merge(&mut self, new: &Self, active: u32) {
        if active == u32::MAX {
            *self = *new;
        } else {
            // From a table, or LLVM would make this a masked store, which is slow on AMD's processors.
            let masks = active.to_le_bytes().map(|byte| &EIGHT_LANE_MASKS[usize::from(byte)]);
            *self = Self::from_fn(|lane| self[lane] ^ (self[lane] ^ new[lane]) & masks[lane / 8][lane % 8]);
        }
    }

    /// One bit for each lane whose value passes the test.
    #[inline(always)]
    pub fn lanes_where(&self, test: impl Fn(u32) -> bool) -> u32 {
        Self::from_fn(|lane| u32::from(test(self[lane])).wrapping_neg()).signs()
    }

    /// The top bit of each lane.
    #[inline(always)]
    pub fn signs(&self) -> u32 {
        let mut signs = 0;
        for (index, lanes) in self.as_chunks::<8>().0.iter().enumerate() {
            // SAFETY: `host_is_supported` was checked, and the load covers exactly `lanes`.
            let eight = unsafe { x86::_mm256_movemask_ps(x86::_mm256_loadu_ps(lanes.as_ptr().cast())) };
            signs |= (eight as u32) << (8 * index);
        }
        // SAFETY: it does nothing. Without it, LLVM may turn the masks that this meets into vectors, bit by bit.
        unsafe { std::arch::asm!("/* {0:e} */", inout(reg) signs, options(pure, nomem, nostack, preserves_flags)) };
        signs
    }

    /// For each lane, the lane of `table` that its low five bits choose.
    #[inline(always)]
    pub fn look_up(mut self, table: &Self) -> Self {
        for lanes in self.as_chunks_mut::<8>().0 {
            // SAFETY: `host_is_supported` was checked, and each load and store covers eight lanes of a row.
            unsafe {
                let indices = x86::_mm256_loadu_si256(lanes.as_ptr().cast());
                let eight = |first| {
                    x86::_mm256_permutevar8x32_ps(x86::_mm256_loadu_ps(table.as_ptr().add(first).cast()), indices)
                };
                let bit_3 = x86::_mm256_castsi256_ps(x86::_mm256_slli_epi32::<28>(indices));
                let bit_4 = x86::_mm256_castsi256_ps(x86::_mm256_slli_epi32::<27>(indices));
                let (low, high) = (
                    x86::_mm256_blendv_ps(eight(0), eight(8), bit_3),
                    x86::_mm256_blendv_ps(eight(16), eight(24), bit_3),
                );
                x86::_mm256_storeu_ps(lanes.as_mut_ptr().cast(), x86::_mm256_blendv_ps(low, high, bit_4));
            }
        }
        self
    }

    /// Rounds each lane from f32 to f16.
    #[inline(always)]
    pub fn narrow_to_f16(&mut self, rounding: Rounding) {
        for lanes in self.as_chunks_mut::<8>().0 {
            // SAFETY: `host_is_supported` was checked, and the load and the store cover exactly `lanes`.
            unsafe {
                let wide = x86::_mm256_loadu_ps(lanes.as_ptr().cast());
                let narrow = match rounding {
                    Rounding::Nearest => x86::_mm256_cvtps_ph::<{ x86::_MM_FROUND_TO_NEAREST_INT }>(wide),
                    Rounding::Up => x86::_mm256_cvtps_ph::<{ x86::_MM_FROUND_TO_POS_INF }>(wide),
                    Rounding::Down => x86::_mm256_cvtps_ph::<{ x86::_MM_FROUND_TO_NEG_INF }>(wide),
                    Rounding::Zero => x86::_mm256_cvtps_ph::<{ x86::_MM_FROUND_TO_ZERO }>(wide),
                };
                x86::_mm256_storeu_si256(lanes.as_mut_ptr().cast(), x86::_mm256_cvtepu16_epi32(narrow));
            }
        }
    }
}

/// The indices of the set bits, lowest first.
#[inline(always)]
pub fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(bit)
    })
}

/// Whether the CPU has what [`accelerated`] uses. No code object is made without it, so nothing else runs either.
pub fn host_is_supported() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

/// Calls `body`. Whatever is inlined into it is compiled for x86-64-v3, so loops over a [`Row`] become vector code.
#[inline(always)]
pub fn accelerated<R>(body: impl FnOnce() -> R) -> R {
    #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
    #[inline]
    fn with_features<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
    // SAFETY: `host_is_supported` was checked.
    unsafe { with_features(body) }
}
