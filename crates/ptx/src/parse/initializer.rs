//! Initial values of variables, laid out as bytes and references to addresses.

use smallvec::SmallVec;

use super::{Parser, TokenKind};
use crate::diagnostic::{Error, Result};
use crate::limits;
use crate::symbols::Symbols;
use crate::syntax::{Class, Constant, Initializer, Layout, Name, Reference, Space, Type};

/// An initial value that is being filled in.
struct Filling<'s> {
    value: Initializer,
    element: Type,
    /// How many elements have been given.
    count: usize,
    symbols: &'s Symbols,
}

impl Parser<'_> {
    /// Reads what follows `=`. An outermost dimension of 0 becomes the number of elements given.
    pub(super) fn initializer(
        &mut self,
        layout: &Layout,
        dimensions: &mut [u64],
        symbols: &Symbols,
    ) -> Result<Initializer> {
        if !matches!(layout.space, Space::Global | Space::Const) {
            return Err(Error::invalid(
                self.at(),
                format_args!("a {} variable cannot have an initial value", layout.space),
            ));
        }
        let Some(element) = layout.element else { return self.sampler_fields() };
        let mut shape = SmallVec::<[u64; 4]>::from_slice(dimensions);
        if layout.lanes > 1 {
            shape.push(layout.lanes.into());
        }
        let mut filling = Filling { value: Initializer::default(), element, count: 0, symbols };
        let given = self.aggregate(&mut filling, &shape)?;
        if let Some(length @ 0) = dimensions.first_mut() {
            *length = given;
        }
        self.initial_bytes += filling.value.bytes.len();
        Ok(filling.value)
    }

    /// Reads `{ name = value, ... }` on a texture or sampler reference. The driver's calls decide all of them.
    fn sampler_fields(&mut self) -> Result<Initializer> {
        self.expect(b'{')?;
        self.list(b'}', |parser| {
            parser.word()?;
            parser.expect(b'=')?;
            if parser.token.kind == TokenKind::Word { parser.word().map(drop) } else { parser.expression().map(drop) }
        })?;
        Ok(Initializer::default())
    }

    /// Reads a value of the given shape, and returns its outermost length.
    ///
    /// The manual pads a short inner list with zeros, but NVIDIA's compiler goes straight on with the next.
    fn aggregate(&mut self, filling: &mut Filling<'_>, shape: &[u64]) -> Result<u64> {
        let Some((&length, inner)) = shape.split_first() else { return self.scalar(filling).map(|()| 1) };
        let mut given = 0;
        self.expect(b'{')?;
        self.nested(|parser| {
            parser.list(b'}', |parser| {
                if given == length && length != 0 {
                    return Err(Error::invalid(
                        parser.at(),
                        format_args!("there are more than {length} initial values"),
                    ));
                }
                parser.aggregate(filling, inner)?;
                given += 1;
                Ok(())
            })
        })?;
        Ok(given)
    }

    fn scalar(&mut self, filling: &mut Filling<'_>) -> Result<()> {
        let (at, ty) = (self.at(), filling.element);
        let size = ty.bytes() as usize;
        let offset = filling.count * size;
        filling.count += 1;
        if offset.saturating_add(size + self.initial_bytes) > limits::INITIAL_BYTES {
            let cause = format_args!("initial values are larger than the limit of {} bytes", limits::INITIAL_BYTES);
            return Err(Error::invalid(at, cause));
        }
        filling.value.bytes.resize(offset + size, 0);

        let mut bytes = 0..size;
        let constant = if self.sees_name() {
            if !matches!(size, 4 | 8) || !ty.is_integer() {
                return Err(Error::invalid(at, "an address needs an integer variable of 32 or 64 bits"));
            }
            self.reference(filling, offset, bytes.clone())?
        } else {
            let first = self.unary()?;
            if self.eat(b'(') {
                let byte = masked_byte(first).ok_or_else(|| Error::invalid(at, "a mask must select one whole byte"))?;
                bytes = byte..byte + 1;
                let value =
                    if self.sees_name() { self.reference(filling, offset, bytes.clone())? } else { self.expression()? };
                self.expect(b')')?;
                value
            } else {
                self.expression_after(first)?
            }
        };
        let bits =
            initial_bits(constant, ty).ok_or_else(|| Error::invalid(at, format_args!("this is not a {ty} value")))?;
        filling.value.bytes[offset..][..bytes.len()].copy_from_slice(&u128::from(bits).to_le_bytes()[bytes]);
        Ok(())
    }

    pub(super) fn sees_name(&self) -> bool {
        self.token.kind == TokenKind::Word && self.token_text() != "WARP_SZ"
    }

    /// Reads `name+offset` or `generic(name)+offset`, and returns the zero that holds its place. Global and constant
    /// addresses are generic ones here, so the two mean the same.
    fn reference(
        &mut self,
        filling: &mut Filling<'_>,
        offset: usize,
        bytes: std::ops::Range<usize>,
    ) -> Result<Constant> {
        let (mut at, mut word) = (self.at(), self.word()?);
        if word == "generic" && self.eat(b'(') {
            (at, word) = (self.at(), self.word()?);
            self.expect(b')')?;
        }
        let target = self.name(word, at, filling.symbols)?;
        let addressable = |layout: &Layout| matches!(layout.space, Space::Global | Space::Const);
        if !self.layout(target, filling.symbols).is_none_or(addressable) {
            return Err(Error::invalid(at, format_args!("the address of `{word}` is not known at load time")));
        }
        let addend = self.offset()?;
        filling.value.references.push(Reference { offset, target, addend, bytes });
        Ok(Constant::Signed(0))
    }

    pub(super) fn layout<'s>(&'s self, name: Name, symbols: &'s Symbols) -> Option<&'s Layout> {
        match name {
            Name::Module(id) => symbols[id].layout(),
            Name::Local(index) => Some(&self.body.variables[index as usize].layout),
        }
    }
}

/// Which byte a mask such as `0xFF00` selects.
fn masked_byte(mask: Constant) -> Option<usize> {
    let mask = mask.integer()? as u64;
    (0..8).find(|byte| mask == 0xff << (8 * byte))
}

/// Unlike an operand, any float may initialise any bit type. NVIDIA's compiler converts only a double to 32 bits.
fn initial_bits(constant: Constant, ty: Type) -> Option<u64> {
    let takes_floats = ty.class() == Class::Bits || matches!(ty, Type::F32 | Type::F64);
    match constant {
        Constant::Single(bits) if takes_floats => Some(bits.into()),
        Constant::Double(_) if takes_floats => constant.bits_as(if ty.bits() == 32 { Type::F32 } else { Type::F64 }),
        _ => constant.bits_as(ty),
    }
}
