//! A lane-wise instruction: its operation, and the operands and modifiers around it.

use smallvec::SmallVec;

use super::operation::{MAX_SOURCES, Operation};
use crate::value::Type;
use crate::wave::Scalar;

/// A run of bits within a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Field {
    pub offset: u32,
    pub width: u32,
}

impl Field {
    pub const WHOLE: Self = Self { offset: 0, width: 32 };

    pub fn half(high: bool) -> Self {
        Self { offset: 16 * u32::from(high), width: 16 }
    }

    pub fn mask(self) -> u32 {
        u32::MAX >> (32 - self.width) << self.offset
    }
}

#[derive(Clone, Copy)]
pub enum Origin {
    Vector(u16),
    Scalar(Scalar),
    /// A scalar register with one bit for each lane.
    Mask(Scalar),
}

/// The bits of a source that an operation sees.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Selection {
    Whole,
    Unsigned(Field),
    Signed(Field),
    /// For the low and the high half, whether it comes from the high half.
    Halves([bool; 2]),
}

#[derive(Clone, Copy)]
pub struct Source {
    pub origin: Origin,
    pub ty: Type,
    pub selection: Selection,
    /// Sign bits to clear and then to flip, in the most significant word.
    pub absolute: u32,
    pub negate: u32,
}

/// What happens to the bits of the destination that lie outside its field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Zero,
    Sign,
    Keep,
}

#[derive(Clone, Copy)]
pub struct Destination {
    pub register: u16,
    pub field: Field,
    pub rest: Rest,
    /// The output modifier: 0.5, 2 or 4.
    pub scale: Option<f32>,
    pub clamp: bool,
}

/// One lane-wise instruction with its operands.
#[derive(Clone)]
pub struct Alu {
    pub operation: Operation,
    pub sources: SmallVec<[Source; MAX_SOURCES]>,
    pub destination: Destination,
    /// The scalar registers that receive each lane's flag.
    pub flags: [u8; 2],
}

impl Destination {
    pub fn whole(register: u16) -> Self {
        Self { register, field: Field::WHOLE, rest: Rest::Zero, scale: None, clamp: false }
    }

    /// One half of the register, leaving the other as it is.
    pub fn half(self, high: bool) -> Self {
        Self { field: Field::half(high), rest: Rest::Keep, ..self }
    }
}

impl Alu {
    /// Whether a source overlaps what another operation writes.
    pub fn reads(&self, written: Destination) -> bool {
        self.sources.iter().any(|source| {
            let read = match source.selection {
                Selection::Unsigned(field) => field,
                Selection::Whole if source.ty.is_16_bit() => Field::half(false),
                _ => Field::WHOLE,
            };
            matches!(source.origin, Origin::Vector(register) if register == written.register)
                && read.mask() & written.field.mask() != 0
        })
    }
}
