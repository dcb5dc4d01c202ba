//! LLVM types and values.

use std::fmt::{self, Display};

use smallvec::SmallVec;

/// An address space of AMD GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressSpace {
    Flat = 0,
    Global = 1,
    Shared = 3,
    Constant = 4,
    Private = 5,
}

impl AddressSpace {
    /// The integer type that is as wide as a pointer.
    pub fn integer(self) -> Ty {
        if matches!(self, Self::Shared | Self::Private) { Ty::I32 } else { Ty::I64 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Void,
    Int(u32),
    /// An IEEE type of 16, 32 or 64 bits.
    Float(u32),
    Pointer(AddressSpace),
    /// The number of lanes and the bits of each.
    IntVector(u32, u32),
    FloatVector(u32, u32),
    /// An array of this many `i32`.
    Words(u32),
    /// A structure made by [`Module::structure`](super::Module::structure).
    Structure(u32),
    /// Any other type, as LLVM spells it.
    Literal(&'static str),
}

impl Ty {
    pub const I1: Self = Self::Int(1);
    pub const I8: Self = Self::Int(8);
    pub const I16: Self = Self::Int(16);
    pub const I32: Self = Self::Int(32);
    pub const I64: Self = Self::Int(64);
    pub const F16: Self = Self::Float(16);
    pub const F32: Self = Self::Float(32);
    pub const F64: Self = Self::Float(64);

    /// The width of a first-class type; 0 for any other.
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) | Self::Float(bits) => bits,
            Self::IntVector(lanes, bits) | Self::FloatVector(lanes, bits) => lanes * bits,
            Self::Pointer(space) => space.integer().bits(),
            Self::Void | Self::Words(_) | Self::Structure(_) | Self::Literal(_) => 0,
        }
    }

    /// A vector of `lanes` of this scalar type, or the type itself for one lane.
    pub fn vector(self, lanes: u32) -> Self {
        match self {
            _ if lanes == 1 => self,
            Self::Float(bits) => Self::FloatVector(lanes, bits),
            _ => Self::IntVector(lanes, self.bits()),
        }
    }

    pub fn lanes(self) -> u32 {
        match self {
            Self::IntVector(lanes, _) | Self::FloatVector(lanes, _) => lanes,
            _ => 1,
        }
    }

    pub fn element(self) -> Self {
        match self {
            Self::IntVector(_, bits) => Self::Int(bits),
            Self::FloatVector(_, bits) => Self::Float(bits),
            _ => self,
        }
    }

    /// The type as the name of an overloaded intrinsic spells it.
    pub fn suffix(self) -> impl Display {
        fmt::from_fn(move |f| match self {
            Self::Float(bits) => write!(f, "f{bits}"),
            Self::Pointer(space) => write!(f, "p{}", space as u8),
            Self::IntVector(lanes, bits) => write!(f, "v{lanes}i{bits}"),
            Self::FloatVector(lanes, bits) => write!(f, "v{lanes}f{bits}"),
            _ => self.fmt(f),
        })
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Void => f.write_str("void"),
            Self::I32 => f.write_str("i32"),
            Self::I64 => f.write_str("i64"),
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::F16 => f.write_str("half"),
            Self::F32 => f.write_str("float"),
            Self::Float(_) => f.write_str("double"),
            Self::Pointer(AddressSpace::Flat) => f.write_str("ptr"),
            Self::Pointer(space) => write!(f, "ptr addrspace({})", space as u8),
            Self::IntVector(lanes, _) | Self::FloatVector(lanes, _) => write!(f, "<{lanes} x {}>", self.element()),
            Self::Words(count) => write!(f, "[{count} x i32]"),
            Self::Structure(index) => write!(f, "%s{index}"),
            Self::Literal(text) => f.write_str(text),
        }
    }
}

/// A typed value. `Display` prints the type and then the value, as in `i32 %v7`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub ty: Ty,
    repr: Repr,
}

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Repr {
    Temporary(u32),
    Global(u32),
    Bits(u64),
    Undefined,
}

impl Value {
    pub const TRUE: Self = Self { ty: Ty::I1, repr: Repr::Bits(1) };
    pub const FALSE: Self = Self { ty: Ty::I1, repr: Repr::Bits(0) };

    pub(super) fn temporary(ty: Ty, number: u32) -> Self {
        Self { ty, repr: Repr::Temporary(number) }
    }

    pub(super) fn global(space: AddressSpace, number: u32) -> Self {
        Self { ty: Ty::Pointer(space), repr: Repr::Global(number) }
    }

    /// The constant of any integer, float or vector type that has these bits. Bits that do not fit are dropped.
    pub fn from_bits(ty: Ty, bits: u64) -> Self {
        let unused = 64_u32.saturating_sub(ty.bits()).min(63);
        Self { ty, repr: Repr::Bits(bits << unused >> unused) }
    }

    pub fn i32(value: u32) -> Self {
        Self::from_bits(Ty::I32, value.into())
    }

    pub fn i64(value: u64) -> Self {
        Self::from_bits(Ty::I64, value)
    }

    pub fn zero(ty: Ty) -> Self {
        Self::from_bits(ty, 0)
    }

    pub fn undefined(ty: Ty) -> Self {
        Self { ty, repr: Repr::Undefined }
    }

    /// Its bits, zero-extended, if it is a constant.
    pub fn constant(self) -> Option<u64> {
        if let Repr::Bits(bits) = self.repr { Some(bits) } else { None }
    }

    /// The value without its type, as in `%v7`.
    pub fn bare(self) -> impl Display {
        fmt::from_fn(move |f| match (self.repr, self.ty) {
            (Repr::Temporary(number), _) => write!(f, "%v{number}"),
            (Repr::Global(number), _) => write!(f, "@g.{number}"),
            (Repr::Undefined, _) => f.write_str("undef"),
            (Repr::Bits(bits), Ty::Int(_)) => write!(f, "{bits}"),
            (Repr::Bits(0), _) => f.write_str("zeroinitializer"),
            (Repr::Bits(bits), ty) => write!(f, "bitcast (i{} {bits} to {ty})", ty.bits()),
        })
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.bare())
    }
}

/// A [`Value`], or a Rust number that takes the type of the operand beside it.
pub trait IntoValue: Copy {
    fn into_value(self, ty: Ty) -> Value;
}

impl IntoValue for Value {
    fn into_value(self, ty: Ty) -> Value {
        debug_assert_eq!(self.ty, ty, "the operands differ in type");
        self
    }
}

/// The constant of type `ty` with `bits` in every lane.
fn splat(ty: Ty, bits: u64) -> Value {
    let lane = Value::from_bits(ty.element(), bits).constant().unwrap_or_default();
    debug_assert!(ty.lanes() == 1 || ty.bits() <= 64 || lane == 0, "the constant is wider than 64 bits");
    Value::from_bits(ty, (1..ty.lanes()).fold(lane, |all, _| all.unbounded_shl(ty.element().bits()) | lane))
}

macro_rules! integers_into_value {
    ($($integer:ty),*) => {$(
        impl IntoValue for $integer {
            fn into_value(self, ty: Ty) -> Value {
                debug_assert!(self == 0 || matches!(ty.element(), Ty::Int(_)), "an integer is used as a {ty}");
                splat(ty, self as u64)
            }
        }
    )*};
}

integers_into_value!(i32, u32, i64, u64, usize);

impl IntoValue for f64 {
    fn into_value(self, ty: Ty) -> Value {
        debug_assert!(matches!(ty.element(), Ty::Float(_)), "a float is used as an {ty}");
        let bits = match ty.element() {
            Ty::F16 => half::f16::from_f64(self).to_bits().into(),
            Ty::F32 => (self as f32).to_bits().into(),
            _ => self.to_bits(),
        };
        splat(ty, bits)
    }
}

pub fn comma_separated<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        let mut separator = "";
        items.clone().into_iter().try_for_each(|item| write!(f, "{}{item}", std::mem::replace(&mut separator, ", ")))
    })
}
