//! The syntax tree of one function. Names are resolved, and every node knows its byte offset in the text.
//!
//! A body keeps its nodes in a few flat vectors, which the parser reuses from one function to the next.

mod special;
mod types;

use std::ops::Range;

pub use special::{Geometry, Lanes, Special};
pub use types::{Class, Space, Type};

use serde::{Deserialize, Serialize};

use crate::{LaunchBounds, Opaque};

/// An index into the module's [`Symbols`](crate::symbols::Symbols).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SymbolId(pub u32);

/// Who can see a module-level symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Linkage {
    Private,
    Visible,
    Extern,
    Weak,
    Common,
}

/// A scalar register. Each element of a vector register is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    /// Unique within the function.
    pub id: u32,
    pub ty: Type,
}

/// A variable or function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Module(SymbolId),
    /// An index into [`Body::variables`].
    Local(u32),
}

/// The space and extent of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub space: Space,
    /// `None` for a texture, sampler or surface reference.
    pub element: Option<Type>,
    /// Which of those it is.
    pub opaque: Option<Opaque>,
    /// Elements in a vector; 1 for a scalar.
    pub lanes: u8,
    /// Size in bytes; 0 for an array of unknown length.
    pub size: u64,
    pub align: u32,
}

impl Layout {
    /// The distance between array elements.
    pub fn stride(&self) -> u64 {
        u64::from(self.element.map_or(8, Type::bytes)) * u64::from(self.lanes)
    }
}

/// A variable's initial value.
#[derive(Clone, Debug, Default)]
pub struct Initializer {
    /// Up to the last element given.
    pub bytes: Vec<u8>,
    pub references: Vec<Reference>,
}

/// Some bytes of an address within an initial value.
#[derive(Clone, Debug)]
pub struct Reference {
    pub offset: usize,
    pub target: Name,
    pub addend: i64,
    pub bytes: Range<usize>,
}

/// One declared variable or parameter.
#[derive(Clone, Debug)]
pub struct Declaration<'a> {
    pub name: &'a str,
    pub at: u32,
    pub layout: Layout,
    /// The `N` of `%r<N>`.
    pub count: Option<u32>,
    pub managed: bool,
    pub initializer: Option<Box<Initializer>>,
}

/// The sizes of a device function's results and parameters, each rounded up to whole 32-bit words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    pub results: Box<[u32]>,
    pub parameters: Box<[u32]>,
}

impl Signature {
    pub fn of(results: &[Declaration<'_>], parameters: &[Declaration<'_>]) -> Self {
        let words = |list: &[Declaration<'_>]| list.iter().map(|item| item.layout.size.div_ceil(4) as u32).collect();
        Self { results: words(results), parameters: words(parameters) }
    }
}

/// Everything of a function before its body.
#[derive(Clone, Debug)]
pub struct Header<'a> {
    pub name: &'a str,
    pub at: u32,
    pub is_kernel: bool,
    pub results: Vec<Declaration<'a>>,
    pub parameters: Vec<Declaration<'a>>,
    pub bounds: LaunchBounds,
    /// The first directive that asks for a cluster launch, or that is newer than we know.
    pub cluster_directive: Option<Modifier<'a>>,
}

/// Where a function's body finds one of its parameters or results.
#[derive(Clone, Copy, Debug)]
pub enum Formal {
    /// The first register and the number of them.
    Registers(Register, u8),
    /// An index into [`Body::variables`].
    Variable(u32),
}

/// The statements of a function, with its scopes flattened.
#[derive(Clone, Debug, Default)]
pub struct Body<'a> {
    pub statements: Vec<Statement<'a>>,
    pub modifiers: Vec<Modifier<'a>>,
    /// The operands of all instructions.
    pub operands: Vec<Operand<'a>>,
    /// The parts of compound operands.
    pub parts: Vec<Operand<'a>>,
    /// Everything declared outside the `.reg` space, parameters included.
    pub variables: Vec<Declaration<'a>>,
    pub results: Vec<Formal>,
    pub parameters: Vec<Formal>,
    /// The label that each [`Jump`] goes to.
    pub jumps: Vec<Label>,
    pub tables: Vec<Table>,
    /// The module's symbols that the body names, with repeats.
    pub uses: Vec<SymbolId>,
    pub label_count: u32,
    pub register_count: u32,
}

/// A place in a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

/// One mention of a label, as an index into [`Body::jumps`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Jump(pub u32);

/// What an indirect branch or call may reach.
#[derive(Clone, Debug)]
pub enum Table {
    BranchTargets(Vec<Jump>),
    CallTargets(Vec<SymbolId>),
    Prototype(Signature),
}

#[derive(Clone, Debug)]
pub enum Statement<'a> {
    Label(Label),
    Instruction(Instruction<'a>),
}

#[derive(Clone, Debug)]
pub struct Instruction<'a> {
    pub at: u32,
    pub guard: Option<Guard>,
    pub opcode: &'a str,
    /// A range of [`Body::modifiers`].
    pub modifiers: Slice,
    /// A range of [`Body::operands`].
    pub operands: Slice,
}

/// `@p` or `@!p`.
#[derive(Clone, Copy, Debug)]
pub struct Guard {
    pub register: Register,
    pub negated: bool,
}

/// A word after an opcode, without its dot.
#[derive(Clone, Copy, Debug)]
pub struct Modifier<'a> {
    pub name: &'a str,
    pub at: u32,
    /// The type that it names, if it names one.
    pub ty: Option<Type>,
}

/// A range of one of a body's vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pub start: u32,
    pub end: u32,
}

impl Slice {
    /// From `start` to the end of `items`.
    pub fn since<T>(start: usize, items: &[T]) -> Self {
        Self { start: start as u32, end: items.len() as u32 }
    }

    pub fn of<T>(self, items: &[T]) -> &[T] {
        &items[self.start as usize..self.end as usize]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    pub at: u32,
    pub kind: OperandKind<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OperandKind<'a> {
    Register(Register),
    /// `!p`
    Not(Register),
    /// `r+4`
    Offset(Register, i64),
    /// `-r.b0`, as the video instructions write it. The selector has no dot, and may be empty.
    Selected {
        register: Register,
        negated: bool,
        selector: &'a str,
    },
    Constant(Constant),
    Special(Special),
    /// The address of a variable or function, plus bytes.
    Name(Name, i64),
    /// `array[index]`: an address in `mov`, and the memory there in a load or store.
    Element(Base, i64),
    /// `[base+offset]`
    Address(Base, i64),
    /// `_`
    Sink,
    Jump(Jump),
    /// An index into [`Body::tables`].
    Table(u32),
    /// `{a, b}` or a vector register, as a range of [`Body::parts`].
    Vector(Slice),
    /// `a|b`, as a range of [`Body::parts`].
    Pair(Slice),
    /// `(a, b)` in a call, as a range of [`Body::parts`].
    List(Slice),
    /// `[texture, {x, y}]`, as a range of [`Body::parts`].
    Image(Slice),
}

impl OperandKind<'_> {
    /// The variable or function that the operand itself names, in an address or otherwise.
    pub fn name(self) -> Option<Name> {
        match self {
            Self::Name(name, _) => Some(name),
            Self::Element(base, _) | Self::Address(base, _) => match base {
                Base::Name(name) | Base::Indexed(name, _) => Some(name),
                Base::Zero | Base::Register(_) => None,
            },
            _ => None,
        }
    }
}

impl Body<'_> {
    /// Visits every register in an operand.
    pub fn registers_in(&self, operand: &Operand<'_>, visit: &mut impl FnMut(Register)) {
        use OperandKind::*;
        match operand.kind {
            Register(register) | Not(register) | Offset(register, _) | Selected { register, .. } => visit(register),
            Element(Base::Register(register) | Base::Indexed(_, register), _)
            | Address(Base::Register(register) | Base::Indexed(_, register), _) => visit(register),
            Vector(parts) | Pair(parts) | List(parts) | Image(parts) => {
                parts.of(&self.parts).iter().for_each(|part| self.registers_in(part, visit));
            }
            _ => {}
        }
    }
}

/// What an address's constant offset is added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Zero,
    Register(Register),
    Name(Name),
    /// An array, indexed by a register.
    Indexed(Name, Register),
}

/// The value of a constant expression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Signed(i64),
    Unsigned(u64),
    /// The bits of a `0f` literal.
    Single(u32),
    Double(f64),
}

impl Constant {
    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Signed(value) => Some(value),
            Self::Unsigned(value) => Some(value as i64),
            Self::Single(_) | Self::Double(_) => None,
        }
    }

    /// Its bits as a value of type `ty`, or `None` if PTX does not convert it to that type.
    pub fn bits_as(self, ty: Type) -> Option<u64> {
        match (self, ty) {
            (Self::Single(bits), Type::F32 | Type::B32 | Type::TF32) => Some(bits.into()),
            (Self::Single(bits), Type::F64) => Some(f64::from(f32::from_bits(bits)).to_bits()),
            (Self::Double(value), Type::F32) => Some((value as f32).to_bits().into()),
            (Self::Double(value), Type::F64 | Type::B64) => Some(value.to_bits()),
            (_, Type::Pred) => self.integer().map(|value| (value != 0).into()),
            _ if ty.class() == Class::Float => None,
            _ => self.integer().map(|value| value as u64),
        }
    }
}
