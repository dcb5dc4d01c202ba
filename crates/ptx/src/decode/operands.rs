//! Takes an instruction's operands, from left to right, and checks them against the types that it names.

use std::fmt::Display;

use smallvec::SmallVec;

use super::{Decoder, Effect};
use crate::diagnostic::{Error, Result};
use crate::syntax::{Base, Class, Name, Operand, OperandKind, Register, Space, Special, Type};

/// An operand that is read as type `ty`, with [`Emitter::get`](crate::lower::Emitter::get).
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub ty: Type,
    pub kind: SourceKind,
}

#[derive(Clone, Copy, Debug)]
pub enum SourceKind {
    Register(Register),
    Not(Register),
    Offset(Register, i64),
    Bits(u64),
    Special(Special),
}

impl Source {
    /// Its bits, if it is a literal. They may be wider than its type.
    pub fn constant(self) -> Option<u64> {
        if let SourceKind::Bits(bits) = self.kind { Some(bits) } else { None }
    }
}

/// An operand that is written as type `ty`, with [`Emitter::set`](crate::lower::Emitter::set).
#[derive(Clone, Copy, Debug)]
pub struct Destination {
    pub ty: Type,
    /// `None` for the sink `_`.
    pub register: Option<Register>,
}

pub type Sources = SmallVec<[Source; 8]>;
pub type Destinations = SmallVec<[Destination; 8]>;

/// A memory operand, which [`Emitter::pointer`](crate::lower::Emitter::pointer) turns into a pointer.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    /// The instruction's space, or the variable's if the instruction is generic and names one.
    pub space: Space,
    pub base: Base,
    pub offset: i64,
}

/// An operand of a video instruction, such as `-a.b0`.
#[derive(Clone, Copy, Debug)]
pub struct Selected<'a, T> {
    pub operand: T,
    pub negated: bool,
    /// What follows the dot; empty if nothing does.
    pub selector: &'a str,
    pub at: u32,
}

/// How a register's width may differ from the type of the instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Width {
    Exact,
    /// As `ld`, `st` and `cvt` allow.
    OrWider,
}

impl<'a> Decoder<'a> {
    /// The operands not yet taken.
    pub fn remaining(&self) -> &'a [Operand<'a>] {
        self.operands
    }

    /// Takes the next operand, whatever it is.
    #[inline]
    pub fn operand(&mut self) -> Result<&'a Operand<'a>> {
        self.operands.split_off_first().ok_or_else(|| self.invalid("too few operands"))
    }

    #[inline]
    pub fn source(&mut self, ty: Type) -> Result<Source> {
        let operand = self.operand()?;
        self.as_source(operand, ty)
    }

    /// Takes `N` sources of one type.
    #[inline]
    pub fn sources<const N: usize>(&mut self, ty: Type) -> Result<[Source; N]> {
        let mut sources = [Source { ty, kind: SourceKind::Bits(0) }; N];
        for source in &mut sources {
            *source = self.source(ty)?;
        }
        Ok(sources)
    }

    /// Takes a source if any operand is left.
    pub fn optional_source(&mut self, ty: Type) -> Result<Option<Source>> {
        if self.operands.is_empty() { Ok(None) } else { self.source(ty).map(Some) }
    }

    /// Takes the source of a `cvt` or `mov`: a register that may be wider than `ty`, or a special register.
    pub fn wide_source(&mut self, ty: Type) -> Result<Source> {
        let operand = self.operand()?;
        self.as_special(operand, ty).unwrap_or_else(|| self.read(operand, ty, Width::OrWider))
    }

    #[inline]
    pub fn destination(&mut self, ty: Type) -> Result<Destination> {
        let operand = self.operand()?;
        self.written(operand, ty, Width::Exact)
    }

    /// Takes a destination that may be `_`.
    pub fn destination_or_sink(&mut self, ty: Type) -> Result<Destination> {
        let operand = self.operand()?;
        self.as_destination(operand, ty)
    }

    /// Takes a destination that may be wider than `ty`. The value is extended as its signedness says.
    pub fn wide_destination(&mut self, ty: Type) -> Result<Destination> {
        let operand = self.operand()?;
        self.written(operand, ty, Width::OrWider)
    }

    /// Takes `d` or `d|p`. Either may be `_`, and a missing `p` is given as one.
    pub fn destination_pair(&mut self, ty: Type) -> Result<(Destination, Destination)> {
        let (first, predicate) = self.operand_and_predicate()?;
        Ok((self.as_destination(first, ty)?, predicate))
    }

    /// Takes `anything` or `anything|p`, and checks only the predicate.
    pub fn operand_and_predicate(&mut self) -> Result<(&'a Operand<'a>, Destination)> {
        let operand = self.operand()?;
        match operand.kind {
            OperandKind::Pair(parts) if let [first, second] = parts.of(&self.context.body.parts) => {
                Ok((first, self.as_destination(second, Type::Pred)?))
            }
            _ => Ok((operand, Destination { ty: Type::Pred, register: None })),
        }
    }

    /// Takes `{a, b, ...}` with `count` elements. One element needs no braces.
    pub fn source_vector(&mut self, ty: Type, count: usize) -> Result<Sources> {
        let operand = self.operand()?;
        self.elements(operand, count)?.iter().map(|element| self.as_source(element, ty)).collect()
    }

    /// Takes `{d, e, ...}` with `count` elements, which may be `_`. One element needs no braces.
    pub fn destination_vector(&mut self, ty: Type, count: usize) -> Result<Destinations> {
        let operand = self.operand()?;
        self.elements(operand, count)?.iter().map(|element| self.as_destination(element, ty)).collect()
    }

    /// Takes the data of a store: as [`Self::source_vector`], but the registers may be wider than `ty`.
    pub fn stored_vector(&mut self, ty: Type, count: usize) -> Result<Sources> {
        let (operand, mut sources) = (self.operand()?, Sources::new());
        for element in self.elements(operand, count)? {
            sources.push(self.read(element, ty, Width::OrWider)?);
        }
        Ok(sources)
    }

    /// Takes the data of a load: as [`Self::destination_vector`], but the registers may be wider than `ty`.
    pub fn loaded_vector(&mut self, ty: Type, count: usize) -> Result<Destinations> {
        let (operand, mut destinations) = (self.operand()?, Destinations::new());
        for element in self.elements(operand, count)? {
            destinations.push(match element.kind {
                OperandKind::Sink => self.as_destination(element, ty)?,
                _ => self.written(element, ty, Width::OrWider)?,
            });
        }
        Ok(destinations)
    }

    /// Takes an integer literal.
    pub fn immediate(&mut self) -> Result<i64> {
        let operand = self.operand()?;
        match operand.kind {
            OperandKind::Constant(constant) if let Some(value) = constant.integer() => Ok(value),
            _ => Err(self.expected(operand, "an integer constant")),
        }
    }

    pub fn selected_source(&mut self, ty: Type) -> Result<Selected<'a, Source>> {
        self.selected(|decoder, operand| decoder.as_source(operand, ty))
    }

    pub fn selected_destination(&mut self, ty: Type) -> Result<Selected<'a, Destination>> {
        self.selected(|decoder, operand| decoder.written(operand, ty, Width::Exact))
    }

    fn selected<T>(&mut self, check: impl FnOnce(&mut Self, &Operand<'a>) -> Result<T>) -> Result<Selected<'a, T>> {
        let &Operand { at, kind } = self.operand()?;
        let (kind, negated, selector) = match kind {
            OperandKind::Selected { register, negated, selector } => {
                (OperandKind::Register(register), negated, selector)
            }
            _ => (kind, false, ""),
        };
        Ok(Selected { operand: check(self, &Operand { at, kind })?, negated, selector, at })
    }

    /// Takes `[address]` in `space`.
    pub fn address(&mut self, space: Space) -> Result<Address> {
        let operand = self.operand()?;
        match operand.kind {
            OperandKind::Address(base, offset) | OperandKind::Element(base, offset) => {
                self.as_address(operand, Address { space, base, offset })
            }
            _ => Err(self.expected(operand, "an address in brackets")),
        }
    }

    /// Takes `[a, b, ...]`, as the texture instructions write it, and returns the parts unchecked.
    pub fn image(&mut self) -> Result<SmallVec<[Operand<'a>; 3]>> {
        let &Operand { at, kind } = self.operand()?;
        let kind = match kind {
            OperandKind::Image(parts) => return Ok(SmallVec::from_slice(parts.of(&self.context.body.parts))),
            OperandKind::Address(Base::Register(register), 0) => OperandKind::Register(register),
            OperandKind::Address(Base::Name(name), 0) => OperandKind::Name(name, 0),
            _ => return Err(self.invalid_at(at, "expected a texture or surface in brackets")),
        };
        Ok(SmallVec::from_elem(Operand { at, kind }, 1))
    }

    /// The elements of a vector operand, or any other operand alone.
    pub fn parts<'o>(&self, operand: &'o Operand<'a>) -> &'o [Operand<'a>] {
        match operand.kind {
            OperandKind::Vector(parts) => parts.of(&self.context.body.parts),
            _ => std::slice::from_ref(operand),
        }
    }

    /// As [`Self::parts`], of which there must be `count`.
    pub fn elements<'o>(&self, operand: &'o Operand<'a>, count: usize) -> Result<&'o [Operand<'a>]> {
        match self.parts(operand) {
            parts if parts.len() == count => Ok(parts),
            _ if count == 1 => Err(self.expected(operand, "one value")),
            _ => Err(self.expected(operand, format_args!("a vector of {count} elements"))),
        }
    }

    /// Checks a part of an operand as a source.
    #[inline]
    pub fn as_source(&self, operand: &Operand<'_>, ty: Type) -> Result<Source> {
        self.read(operand, ty, Width::Exact)
    }

    /// Checks a part of an operand as a destination, which may be `_`.
    pub fn as_destination(&mut self, operand: &Operand<'_>, ty: Type) -> Result<Destination> {
        self.facts.writes = true;
        match operand.kind {
            OperandKind::Sink => Ok(Destination { ty, register: None }),
            _ => self.written(operand, ty, Width::Exact),
        }
    }

    /// Checks an operand as a source, if it is a special register.
    pub fn as_special(&mut self, operand: &Operand<'_>, ty: Type) -> Option<Result<Source>> {
        let OperandKind::Special(special) = operand.kind else { return None };
        Some(
            crate::family::special::check(self, special, ty)
                .map(|()| Source { ty, kind: SourceKind::Special(special) }),
        )
    }

    /// Checks the base of an address against its space.
    pub fn as_address(&mut self, operand: &Operand<'_>, mut address: Address) -> Result<Address> {
        if let Base::Register(register) | Base::Indexed(_, register) = address.base {
            if !register.ty.is_integer() || register.ty.bits() > 64 {
                return Err(self.expected(operand, "an integer register as the address"));
            }
            let is_far = matches!(address.space, Space::Generic | Space::Global);
            if is_far && register.ty.bits() < 64 && address.base == Base::Register(register) {
                return Err(self.expected(operand, format_args!("a 64-bit register for a {} address", address.space)));
            }
        }
        if let Base::Name(name) | Base::Indexed(name, _) = address.base {
            let layout =
                self.context.layout(name).ok_or_else(|| self.expected(operand, "a variable, not a function"))?;
            // The address of a reference is its handle.
            let is_handle = self.opcode() == "mov" && layout.space == Space::Global && address.offset == 0;
            if layout.element.is_none() && !is_handle {
                return Err(self.unsupported("it reads a texture, sampler or surface reference as memory"));
            }
            if layout.space == Space::Local && matches!(name, Name::Module(_)) {
                return Err(self.unsupported("only a kernel can use a module's .local variable"));
            }
            if address.space != Space::Generic && address.space != layout.space {
                return Err(
                    self.expected(operand, format_args!("a {} variable, not a {} one", address.space, layout.space))
                );
            }
            address.space = layout.space;
        }
        if address.space == Space::Local {
            self.effect(Effect::LocalSpace);
        }
        Ok(address)
    }

    #[inline]
    fn read(&self, operand: &Operand<'_>, ty: Type, width: Width) -> Result<Source> {
        let kind = match operand.kind {
            OperandKind::Register(register) => SourceKind::Register(self.register(operand, register, ty, width)?),
            OperandKind::Constant(constant) if let Some(bits) = constant.bits_as(ty) => SourceKind::Bits(bits),
            OperandKind::Not(register) if ty == Type::Pred => {
                SourceKind::Not(self.register(operand, register, ty, width)?)
            }
            OperandKind::Offset(register, offset) if ty.is_integer() => {
                SourceKind::Offset(self.register(operand, register, ty, width)?, offset)
            }
            _ => return Err(self.expected(operand, format_args!("a register or constant of type {ty}"))),
        };
        Ok(Source { ty, kind })
    }

    #[inline]
    fn written(&mut self, operand: &Operand<'_>, ty: Type, width: Width) -> Result<Destination> {
        self.facts.writes = true;
        let OperandKind::Register(register) = operand.kind else {
            return Err(self.expected(operand, "a register to write to"));
        };
        Ok(Destination { ty, register: Some(self.register(operand, register, ty, width)?) })
    }

    #[inline]
    fn register(&self, operand: &Operand<'_>, register: Register, ty: Type, width: Width) -> Result<Register> {
        let may_be_wider =
            width == Width::OrWider && (ty.class() == Class::Bits || register.ty.class() != Class::Float);
        let fits = register.ty.bits() == ty.bits() || may_be_wider && register.ty.bits() > ty.bits();
        if fits && ty.admits(register.ty) {
            return Ok(register);
        }
        Err(self.expected(operand, format_args!("a register for {ty}, but this one is {}", register.ty)))
    }

    #[cold]
    pub fn expected(&self, operand: &Operand<'_>, what: impl Display) -> Error {
        self.invalid_at(operand.at, format_args!("expected {what}"))
    }
}
