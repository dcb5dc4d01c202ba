//! The MODE register, and arithmetic that obeys its rounding directions.

use std::arch::asm;

/// A rounding direction, in the order of its encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rounding {
    #[default]
    Nearest,
    Up,
    Down,
    Zero,
}

/// MODE has one set of controls for f32, and another that f16 and f64 share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Single = 0,
    HalfAndDouble = 2,
}

/// A wave's floating-point controls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode(pub u32);

impl Mode {
    /// Rounding, denormals, `DX10_CLAMP` and `IEEE`. The other bits enable traps and debugging.
    pub const EMULATED_BITS: u32 = 0x3ff;

    /// Round to nearest and keep denormals, as the host does.
    pub const USUAL: Self = Self(0x3f0);

    #[inline(always)]
    pub fn rounding(self, precision: Precision) -> Rounding {
        [Rounding::Nearest, Rounding::Up, Rounding::Down, Rounding::Zero][(self.0 >> precision as u32 & 3) as usize]
    }

    #[inline(always)]
    pub fn flushes_inputs(self, precision: Precision) -> bool {
        self.0 >> precision as u32 & 0x10 == 0
    }

    #[inline(always)]
    pub fn flushes_results(self, precision: Precision) -> bool {
        self.0 >> precision as u32 & 0x20 == 0
    }

    #[inline(always)]
    pub fn clamps_nan_to_zero(self) -> bool {
        self.0 & 0x100 != 0
    }

    #[inline(always)]
    pub fn ieee(self) -> bool {
        self.0 & 0x200 != 0
    }
}

/// The host's control register with all exceptions masked, rounding to nearest and denormals kept.
const DEFAULT_MXCSR: u32 = 0x1f80;

/// Undoes, on this thread, a flush-to-zero setting inherited from a program built with `-ffast-math`.
pub fn reset_host_mode() {
    // SAFETY: this is the floating-point environment that Rust code assumes.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &DEFAULT_MXCSR, options(nostack, readonly)) }
}

impl Rounding {
    /// `a * b + c`, rounded once. A directed result may be rounded again, to a narrower type, without harm.
    pub fn fma(self, mut a: f64, b: f64, c: f64) -> f64 {
        let control: u32 = match self {
            Self::Nearest => 0,
            Self::Down => 1,
            Self::Up => 2,
            Self::Zero => 3,
        };
        // SAFETY: the host has FMA, and the default environment is back before any Rust code runs.
        unsafe {
            asm!(
                "ldmxcsr [{directed}]",
                "vfmadd213sd {a}, {b}, {c}",
                "ldmxcsr [{default}]",
                directed = in(reg) &(DEFAULT_MXCSR | control << 13),
                default = in(reg) &DEFAULT_MXCSR,
                a = inout(xmm_reg) a,
                b = in(xmm_reg) b,
                c = in(xmm_reg) c,
                options(nostack, readonly),
            );
        }
        a
    }

    pub fn add(self, a: f64, b: f64) -> f64 {
        self.fma(a, 1.0, b)
    }

    pub fn mul(self, a: f64, b: f64) -> f64 {
        // The zero that leaves the sign of a zero product alone.
        self.fma(a, b, if self == Self::Down { 0.0 } else { -0.0 })
    }

    #[inline]
    pub fn narrow(self, value: f64) -> f32 {
        let nearest = value as f32;
        let rounded = f64::from(nearest);
        match self {
            Self::Up if rounded < value => nearest.next_up(),
            Self::Down if rounded > value => nearest.next_down(),
            Self::Zero if rounded.abs() > value.abs() => f32::from_bits(nearest.to_bits() - 1),
            _ => nearest,
        }
    }
}

/// Narrows so that the last bit records any loss. A second rounding, to 22 bits or fewer, is then correct.
#[inline(always)]
pub fn narrow_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let rounded = f64::from(nearest);
    let truncated = nearest.to_bits() - u32::from(rounded.abs() > value.abs());
    f32::from_bits(truncated | u32::from(rounded != value && !value.is_nan()))
}

/// The f16 in the low half of `bits`. Unlike the host's instruction, this keeps a signalling NaN signalling.
#[inline(always)]
pub fn widen_f16(bits: u32) -> f32 {
    const REBIAS: u32 = (127 - 15) << 23;
    let magnitude = bits & 0x7fff;
    let wide = if magnitude < 0x400 {
        (magnitude as i32 as f32 / 16_777_216.0).to_bits()
    } else {
        (magnitude << 13) + if magnitude < 0x7c00 { REBIAS } else { 2 * REBIAS }
    };
    f32::from_bits(wide | (bits & 0x8000) << 16)
}

/// The bfloat16 in the low half of `bits`.
#[inline(always)]
pub fn widen_bf16(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

/// A denormal becomes the zero of its sign.
#[inline(always)]
pub fn flush(value: f32) -> f32 {
    if value.abs() < f32::MIN_POSITIVE { 0f32.copysign(value) } else { value }
}
