//! Operand types. An instruction's meaning is a closure, whose signature tells the decoder how to read its operands.

use crate::mode::{Precision, Rounding};

/// How an operand's bits are understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    B16,
    B32,
    U64,
    /// Differs from `U64` in that a 32-bit literal is sign-extended.
    I64,
    /// Widened to f32 before the closure sees it, and narrowed from f32 after.
    F16,
    /// An f16, as it is.
    RawF16,
    /// Two f16 values, as they are.
    PackedF16,
    /// Two bfloat16 values, as they are.
    PackedBf16,
    F32,
    F64,
    /// One bit for each lane, or SCC for a scalar instruction.
    Flag,
    /// Not an operand: see [`Control`].
    Control,
}

impl Type {
    #[inline(always)]
    pub fn is_wide(self) -> bool {
        matches!(self, Self::U64 | Self::I64 | Self::F64)
    }

    pub fn is_16_bit(self) -> bool {
        matches!(self, Self::B16 | Self::F16 | Self::RawF16)
    }

    /// The part of MODE that governs the type, if it is a float.
    #[inline(always)]
    pub fn precision(self) -> Option<Precision> {
        match self {
            Self::F32 => Some(Precision::Single),
            Self::F16 | Self::F64 => Some(Precision::HalfAndDouble),
            _ => None,
        }
    }
}

/// The floating-point mode, for a closure that asks for it as its last parameter.
#[derive(Clone, Copy, Default)]
pub struct Control {
    pub rounding: Rounding,
    pub ieee: bool,
    /// Whether denormal results become zero.
    pub flushes: bool,
}

/// A parameter of a closure.
pub trait Input {
    const TYPE: Type;

    /// `word(0)` is the operand's register, and `word(1)` the one after it.
    fn read(word: impl Fn(usize) -> u32, control: Control) -> Self;
}

/// The result of a closure: a value, a flag, or both.
pub trait Output {
    const TYPE: Option<Type>;
    const HAS_FLAG: bool = false;

    fn split(self) -> (u64, bool);
}

macro_rules! values {
    ($($rust:ty: $type:ident, $from_bits:expr, $to_bits:expr;)*) => {$(
        impl Input for $rust {
            const TYPE: Type = Type::$type;

            #[inline(always)]
            fn read(word: impl Fn(usize) -> u32, _: Control) -> Self {
                let high = if Type::$type.is_wide() { word(1) } else { 0 };
                $from_bits(u64::from(word(0)) | u64::from(high) << 32)
            }
        }

        impl Output for $rust {
            const TYPE: Option<Type> = Some(Type::$type);

            #[inline(always)]
            fn split(self) -> (u64, bool) {
                ($to_bits(self), false)
            }
        }
    )*};
}

values! {
    u16: B16, |bits| bits as u16, u64::from;
    i16: B16, |bits| bits as i16, |value| u64::from(value as u16);
    u32: B32, |bits| bits as u32, u64::from;
    i32: B32, |bits| bits as i32, |value| u64::from(value as u32);
    u64: U64, |bits| bits, |value| value;
    i64: I64, |bits| bits as i64, |value| value as u64;
    f32: F32, |bits| f32::from_bits(bits as u32), |value: f32| u64::from(value.to_bits());
    f64: F64, f64::from_bits, f64::to_bits;
}

impl Input for bool {
    const TYPE: Type = Type::Flag;

    #[inline(always)]
    fn read(word: impl Fn(usize) -> u32, _: Control) -> Self {
        word(0) != 0
    }
}

impl Input for Control {
    const TYPE: Type = Type::Control;

    #[inline(always)]
    fn read(_: impl Fn(usize) -> u32, control: Control) -> Self {
        control
    }
}

impl Output for bool {
    const TYPE: Option<Type> = None;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (0, self)
    }
}

impl<T: Output> Output for (T, bool) {
    const TYPE: Option<Type> = T::TYPE;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.0.split().0, self.1)
    }
}

/// A closure of [`Input`]s that returns an [`Output`].
pub trait Meaning<Inputs>: Send + Sync + 'static {
    const INPUTS: &'static [Type];
    type Output: Output;

    /// `word(operand, n)` is the `n`th register of an operand.
    fn apply(&self, word: impl Fn(usize, usize) -> u32, control: Control) -> Self::Output;
}

macro_rules! meanings {
    ($(($($input:ident $position:literal),*))*) => {$(
        impl<F, R: Output, $($input: Input),*> Meaning<($($input,)*)> for F
        where
            F: Fn($($input),*) -> R + Send + Sync + 'static,
        {
            const INPUTS: &'static [Type] = &[$($input::TYPE),*];
            type Output = R;

            #[inline(always)]
            fn apply(&self, word: impl Fn(usize, usize) -> u32, control: Control) -> R {
                self($($input::read(|n| word($position, n), control)),*)
            }
        }
    )*};
}

meanings! { (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) }
