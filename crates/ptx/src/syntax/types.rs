//! PTX's types and state spaces.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How the bits of a type are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float,
    /// A format that exists only in instructions, whose values live in bit-typed registers.
    Packed,
}

macro_rules! types {
    ($($variant:ident $name:literal $class:ident $bits:literal,)*) => {
        /// A type, as a declaration or an instruction names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Type {
            $($variant,)*
        }

        impl Type {
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub const fn class(self) -> Class {
                match self {
                    $(Self::$variant => Class::$class,)*
                }
            }

            pub const fn bits(self) -> u32 {
                match self {
                    $(Self::$variant => $bits,)*
                }
            }
        }
    };
}

types! {
    Pred "pred" Predicate 1,
    B1 "b1" Packed 1,
    B8 "b8" Bits 8,
    B16 "b16" Bits 16,
    B32 "b32" Bits 32,
    B64 "b64" Bits 64,
    B128 "b128" Bits 128,
    U2 "u2" Packed 2,
    U4 "u4" Packed 4,
    U8 "u8" Unsigned 8,
    U16 "u16" Unsigned 16,
    U32 "u32" Unsigned 32,
    U64 "u64" Unsigned 64,
    S2 "s2" Packed 2,
    S4 "s4" Packed 4,
    S8 "s8" Signed 8,
    S16 "s16" Signed 16,
    S32 "s32" Signed 32,
    S64 "s64" Signed 64,
    F16 "f16" Float 16,
    F16x2 "f16x2" Float 32,
    F32 "f32" Float 32,
    F64 "f64" Float 64,
    BF16 "bf16" Packed 16,
    BF16x2 "bf16x2" Packed 32,
    TF32 "tf32" Packed 32,
    U16x2 "u16x2" Packed 32,
    S16x2 "s16x2" Packed 32,
    E4M3x2 "e4m3x2" Packed 16,
    E5M2x2 "e5m2x2" Packed 16,
    E2M3x2 "e2m3x2" Packed 16,
    E3M2x2 "e3m2x2" Packed 16,
    E2M1x2 "e2m1x2" Packed 8,
    E4M3 "e4m3" Packed 8,
    E5M2 "e5m2" Packed 8,
}

impl Type {
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Whether it is a bit, unsigned or signed type.
    pub const fn is_integer(self) -> bool {
        matches!(self.class(), Class::Bits | Class::Unsigned | Class::Signed)
    }

    pub const fn is_signed(self) -> bool {
        matches!(self.class(), Class::Signed) || matches!(self, Self::S2 | Self::S4 | Self::S16x2)
    }

    /// The bit type of this width.
    pub const fn of_bits(bits: u32) -> Option<Self> {
        match bits {
            8 => Some(Self::B8),
            16 => Some(Self::B16),
            32 => Some(Self::B32),
            64 => Some(Self::B64),
            128 => Some(Self::B128),
            _ => None,
        }
    }

    /// Whether a register of type `register` may be an operand of this type, if its width is right.
    pub fn admits(self, register: Self) -> bool {
        match (self.class(), register.class()) {
            (Class::Predicate, _) | (_, Class::Predicate) => self == register,
            (Class::Bits, _) | (_, Class::Bits) => true,
            (Class::Unsigned | Class::Signed, Class::Unsigned | Class::Signed) => true,
            _ => self == register || (self, register) == (Self::TF32, Self::F32),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".{}", self.name())
    }
}

/// A state space, or generic addressing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Space {
    Generic,
    Register,
    Global,
    Const,
    Shared,
    Local,
    Param,
}

impl Space {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Register,
            "global" => Self::Global,
            "const" => Self::Const,
            "shared" | "shared::cta" => Self::Shared,
            "local" => Self::Local,
            "param" | "param::entry" | "param::func" => Self::Param,
            _ => return None,
        })
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Generic => "generic",
            Self::Register => ".reg",
            Self::Global => ".global",
            Self::Const => ".const",
            Self::Shared => ".shared",
            Self::Local => ".local",
            Self::Param => ".param",
        })
    }
}
