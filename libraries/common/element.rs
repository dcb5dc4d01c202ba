//! The types of a matrix's elements.

use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    F16,
    BF16,
    F32,
    F64,
    C32,
    C64,
    I8,
    I32,
}

use Element::*;

impl Element {
    pub fn of(kind: cudaDataType) -> Result<Self> {
        Ok(match kind {
            CUDA_R_16F => F16,
            CUDA_R_16BF => BF16,
            CUDA_R_32F => F32,
            CUDA_R_64F => F64,
            CUDA_C_32F => C32,
            CUDA_C_64F => C64,
            CUDA_R_8I => I8,
            CUDA_R_32I => I32,
            _ => {
                let name = cuhip_boundary::trace::constant_name::<Api>("cudaDataType", kind.into());
                return Err(Error::unsupported(format!("matrices of the type {name} are not supported")));
            }
        })
    }

    pub fn bytes(self) -> usize {
        match self {
            I8 => 1,
            F16 | BF16 => 2,
            F32 | I32 => 4,
            F64 | C32 => 8,
            C64 => 16,
        }
    }

    pub fn is_complex(self) -> bool {
        matches!(self, C32 | C64)
    }

    /// The type in which such values are added up.
    pub fn widened(self) -> Self {
        match self {
            F16 | BF16 => F32,
            I8 => I32,
            other => other,
        }
    }

    /// The bits of 1 in the widened type.
    pub fn one(self) -> Value {
        match self.widened() {
            I32 => [1, 0],
            F64 | C64 => [1_f64.to_bits(), 0],
            _ => [1_f32.to_bits().into(), 0],
        }
    }

    /// Whether a value of the widened type is 0.
    pub fn is_zero(self, value: Value) -> bool {
        let signs = match self.widened() {
            I32 => 0,
            F64 | C64 => 1 << 63,
            _ => 1 << 63 | 1 << 31,
        };
        (value[0] | value[1]) & !signs == 0
    }

    /// Reads a scalar of this type from the host, and widens it.
    ///
    /// # Safety
    /// The pointer must be null or lead to one.
    pub unsafe fn read(self, pointer: *const c_void) -> Result<Value> {
        require(!pointer.is_null(), "a scalar's pointer is null")?;
        let mut value = [0; 2];
        // SAFETY: the caller's promise. No type is larger than the value.
        unsafe { std::ptr::copy_nonoverlapping(pointer.cast::<u8>(), value.as_mut_ptr().cast(), self.bytes()) };
        Ok(match self {
            F16 => [half::f16::from_bits(value[0] as u16).to_f32().to_bits().into(), 0],
            BF16 => [value[0] << 16, 0],
            I8 => [i32::from(value[0] as i8).cast_unsigned().into(), 0],
            _ => value,
        })
    }
}

/// The bytes of a scalar, and then zeros.
pub type Value = [u64; 2];
