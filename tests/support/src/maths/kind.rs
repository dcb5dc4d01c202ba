//! The types of elements.

use half::{bf16, f16};

use super::Number;

/// Its number is the `cudaDataType`, and its text the letter that BLAS has for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `float`
    S = 0,
    /// `double`
    D = 1,
    /// `half`
    H = 2,
    /// `int8_t`
    I8 = 3,
    /// Complex `float`
    C = 4,
    /// Complex `double`
    Z = 5,
    /// `int32_t`
    I32 = 10,
    /// `bfloat16`
    T = 14,
    /// `int64_t`
    I64 = 24,
}

use Kind::*;

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}

impl Kind {
    /// The kind of a real or imaginary part.
    pub fn real(self) -> Self {
        match self {
            C => S,
            Z => D,
            other => other,
        }
    }

    /// Whether it has two parts.
    pub fn is_complex(self) -> bool {
        self.real() != self
    }

    /// The size of one.
    pub fn bytes(self) -> usize {
        self.pack(&[Number::ZERO]).len()
    }

    /// How far a computed value may be off, relative to its size or else to 1.
    pub fn tolerance(self) -> f64 {
        match self.real() {
            S => 1e-4,
            D => 1e-12,
            H => 1e-3,
            T => 8e-3,
            _ => 0.0,
        }
    }

    /// As memory holds these values.
    pub fn pack(self, values: &[Number]) -> Vec<u8> {
        let parts =
            values.iter().flat_map(|value| [value.re, value.im].into_iter().take(1 + usize::from(self.is_complex())));
        let bytes = |part: f64| match self {
            S | C => (part as f32).to_le_bytes().to_vec(),
            D | Z => part.to_le_bytes().to_vec(),
            H => f16::from_f64(part).to_le_bytes().to_vec(),
            T => bf16::from_f64(part).to_le_bytes().to_vec(),
            I8 => (part as i8).to_le_bytes().to_vec(),
            I32 => (part as i32).to_le_bytes().to_vec(),
            I64 => (part as i64).to_le_bytes().to_vec(),
        };
        parts.flat_map(bytes).collect()
    }

    /// The values that memory holds.
    pub fn unpack(self, bytes: &[u8]) -> Vec<Number> {
        use bytemuck::pod_read_unaligned as read;
        let part = |bytes: &[u8]| match self {
            S | C => read::<f32>(bytes).into(),
            D | Z => read::<f64>(bytes),
            H => f16::from_bits(read(bytes)).to_f64(),
            T => bf16::from_bits(read(bytes)).to_f64(),
            I8 => read::<i8>(bytes).into(),
            I32 => read::<i32>(bytes).into(),
            I64 => read::<i64>(bytes) as f64,
        };
        let halves = bytes.chunks(self.bytes()).map(|value| value.split_at(self.real().bytes()));
        halves.map(|(re, im)| Number::new(part(re), if im.is_empty() { 0.0 } else { part(im) })).collect()
    }

    /// Small whole numbers other than 0, so that sums and products are exact. Each test gets the same ones every time.
    pub fn samples(self, count: usize) -> Vec<Number> {
        thread_local!(static STATE: std::cell::Cell<u32> = const { std::cell::Cell::new(1) });
        let next = || {
            STATE.set(STATE.get().wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
            [-3.0, -2.0, -1.0, 1.0, 2.0, 3.0][(STATE.get() >> 16) as usize % 6]
        };
        (0..count).map(|_| Number::new(next(), if self.is_complex() { next() } else { 0.0 })).collect()
    }
}
