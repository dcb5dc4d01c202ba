//! The operands of instructions.

use smallvec::SmallVec;

use super::scope::Binding;
use super::{Parser, TokenKind};
use crate::Version;
use crate::diagnostic::{Error, Result};
use crate::symbols::Symbols;
use crate::syntax::{Base, Declaration, Jump, Layout, Name, Operand, OperandKind, Register, Slice, Space, Special};

type Parts<'a> = SmallVec<[Operand<'a>; 8]>;

impl<'a> Parser<'a> {
    #[inline(always)]
    pub(super) fn operand(&mut self, opcode: &str, symbols: &Symbols) -> Result<Operand<'a>> {
        let at = self.at();
        if opcode == "bra" {
            return Ok(Operand { at, kind: OperandKind::Jump(self.jump()?) });
        }
        if opcode == "call" && self.eat(b'(') {
            return Ok(Operand { at, kind: OperandKind::List(self.parts(Parts::new(), b')', symbols)?) });
        }
        let first = self.simple_operand(symbols)?;
        if !self.eat(b'|') {
            return Ok(first);
        }
        let second = self.simple_operand(symbols)?;
        Ok(Operand { at, kind: OperandKind::Pair(self.store([first, second])) })
    }

    #[inline(always)]
    fn simple_operand(&mut self, symbols: &Symbols) -> Result<Operand<'a>> {
        let at = self.at();
        let kind = match self.token.kind {
            TokenKind::Word if self.sees_name() => self.named(symbols)?,
            TokenKind::Symbol(b'[') => self.address(symbols)?,
            TokenKind::Symbol(b'{') => {
                self.skip();
                OperandKind::Vector(self.parts(Parts::new(), b'}', symbols)?)
            }
            TokenKind::Symbol(operator @ (b'!' | b'-')) => {
                self.skip();
                self.negated(operator)?
            }
            TokenKind::Number | TokenKind::Word | TokenKind::Dotted | TokenKind::Symbol(b'+' | b'~' | b'(') => {
                OperandKind::Constant(self.expression()?)
            }
            _ => return Err(self.expected("an operand")),
        };
        Ok(Operand { at, kind })
    }

    /// Reads what follows `!` or `-`.
    fn negated(&mut self, operator: u8) -> Result<OperandKind<'a>> {
        if !self.sees_name() {
            let first = self.prefixed(operator)?;
            return self.expression_after(first).map(OperandKind::Constant);
        }
        let register = self.register()?;
        if operator == b'!' {
            return Ok(OperandKind::Not(register));
        }
        let selector = self.modifier().map_or("", |selector| selector.name);
        Ok(OperandKind::Selected { register, negated: true, selector })
    }

    /// Reads more operands up to `close`, and stores them after `parts`.
    fn parts(&mut self, mut parts: Parts<'a>, close: u8, symbols: &Symbols) -> Result<Slice> {
        self.nested(|parser| parser.list(close, |parser| parser.simple_operand(symbols).map(|part| parts.push(part))))?;
        Ok(self.store(parts))
    }

    fn store(&mut self, parts: impl IntoIterator<Item = Operand<'a>>) -> Slice {
        let first = self.body.parts.len();
        self.body.parts.extend(parts);
        Slice::since(first, &self.body.parts)
    }

    fn named(&mut self, symbols: &Symbols) -> Result<OperandKind<'a>> {
        let (at, word) = (self.at(), self.advance());
        match self.scopes.find(word) {
            Some(Binding::Registers(first, lanes)) => return self.registers(first, lanes, at),
            Some(Binding::Table(index)) => return Ok(OperandKind::Table(index)),
            None if word == "_" => return Ok(OperandKind::Sink),
            None if let Some(special) = Special::from_name(word) => return self.special(special, at),
            None if symbols.version > Version::KNOWN && word.starts_with('%') && symbols.find(word).is_none() => {
                return self.special(Special::Newer, at);
            }
            Some(Binding::Variable(_)) | None => {}
        }
        let name = self.name(word, at, symbols)?;
        if self.sees(b'[') {
            return self.element(name, symbols).map(|(base, offset)| OperandKind::Element(base, offset));
        }
        Ok(OperandKind::Name(name, self.offset()?))
    }

    /// Reads what follows the name of a scalar or vector register.
    fn registers(&mut self, first: Register, lanes: u8, at: u32) -> Result<OperandKind<'a>> {
        let lane = |lane: u8| OperandKind::Register(Register { id: first.id + u32::from(lane), ..first });
        if lanes > 1 {
            return Ok(match self.component(lanes)? {
                Some(component) => lane(component),
                None => OperandKind::Vector(self.store((0..lanes).map(|index| Operand { at, kind: lane(index) }))),
            });
        }
        Ok(match self.token.kind {
            TokenKind::Dotted => {
                OperandKind::Selected { register: first, negated: false, selector: &self.advance()[1..] }
            }
            TokenKind::Symbol(b'+') => OperandKind::Offset(first, self.offset()?),
            _ => OperandKind::Register(first),
        })
    }

    fn special(&mut self, special: Special, at: u32) -> Result<OperandKind<'a>> {
        if special == Special::Newer {
            self.component(4)?;
        }
        let Special::Geometry(geometry, _) = special else { return Ok(OperandKind::Special(special)) };
        let axis = |axis| OperandKind::Special(Special::Geometry(geometry, axis));
        Ok(match self.component(4)? {
            Some(component) => axis(component),
            None => OperandKind::Vector(self.store((0..4).map(|index| Operand { at, kind: axis(index) }))),
        })
    }

    /// Reads `.x` or the like, if it follows.
    fn component(&mut self, lanes: u8) -> Result<Option<u8>> {
        let component = match self.directive() {
            None => return Ok(None),
            Some("x" | "r") => 0,
            Some("y" | "g") => 1,
            Some("z" | "b") => 2,
            Some("w" | "a") => 3,
            Some(_) => lanes,
        };
        if component >= lanes {
            return Err(self.expected("a component of the vector"));
        }
        self.skip();
        Ok(Some(component))
    }

    /// Reads `[index]` after the name of an array.
    fn element(&mut self, array: Name, symbols: &Symbols) -> Result<(Base, i64)> {
        let stride = self.layout(array, symbols).map(Layout::stride);
        let stride = stride.ok_or_else(|| Error::invalid(self.at(), "a function is not an array"))?;
        self.skip();
        let (base, index) = if self.sees_name() {
            (Base::Indexed(array, self.register()?), self.offset()?)
        } else {
            (Base::Name(array), self.integer_expression()?)
        };
        self.expect(b']')?;
        Ok((base, index.wrapping_mul(stride as i64)))
    }

    fn address(&mut self, symbols: &Symbols) -> Result<OperandKind<'a>> {
        self.skip();
        let first = self.nested(|parser| parser.simple_operand(symbols))?;
        if self.eat(b',') {
            return self.parts(Parts::from_elem(first, 1), b']', symbols).map(OperandKind::Image);
        }
        let (base, offset) = match first.kind {
            OperandKind::Register(register) => (Base::Register(register), 0),
            OperandKind::Offset(register, offset) => (Base::Register(register), offset),
            OperandKind::Name(name, offset) => (Base::Name(name), offset),
            OperandKind::Element(base, offset) => (base, offset),
            OperandKind::Constant(constant) if let Some(address) = constant.integer() => (Base::Zero, address),
            _ => return Err(Error::invalid(first.at, "expected a register, a variable or an integer as the address")),
        };
        self.expect(b']')?;
        self.eat_directive("unified");
        Ok(OperandKind::Address(base, offset))
    }

    /// Reads `+constant` or `-constant`, if it follows.
    pub(super) fn offset(&mut self) -> Result<i64> {
        if self.eat(b'+') || self.sees(b'-') { self.integer_expression() } else { Ok(0) }
    }

    pub(super) fn jump(&mut self) -> Result<Jump> {
        let (at, name) = (self.at(), self.token_of(TokenKind::Word, "a label")?);
        Ok(self.scopes.mention_label(name.into(), at))
    }

    /// Reads the name of a scalar register.
    pub(super) fn register(&mut self) -> Result<Register> {
        let (at, word) = (self.at(), self.token_of(TokenKind::Word, "a register")?);
        match self.scopes.find(word) {
            Some(Binding::Registers(register, 1)) => Ok(register),
            Some(_) => Err(Error::invalid(at, format_args!("`{word}` is not a scalar register"))),
            None => Err(Error::invalid(at, format_args!("`{word}` is not declared"))),
        }
    }

    /// Looks up a variable or function.
    pub(super) fn name(&mut self, word: &'a str, at: u32, symbols: &Symbols) -> Result<Name> {
        if let Some(Binding::Variable(index)) = self.scopes.find(word) {
            return Ok(Name::Local(index));
        }
        let id = symbols.find(word).ok_or_else(|| undeclared(word, at, symbols))?;
        self.body.uses.push(id);
        Ok(match symbols[id].layout() {
            Some(&layout) if layout.space == Space::Local && self.in_kernel => {
                self.own_copy(word, symbols[id].at, layout)
            }
            _ => Name::Module(id),
        })
    }

    /// A module's `.local` variable lasts as long as the thread, so a kernel may take it as its own.
    fn own_copy(&mut self, name: &'a str, at: u32, layout: Layout) -> Name {
        let variables = &mut self.body.variables;
        let index = variables.iter().position(|variable| variable.at == at).unwrap_or_else(|| {
            variables.push(Declaration { name, at, layout, count: None, managed: false, initializer: None });
            variables.len() - 1
        });
        Name::Local(index as u32)
    }
}

fn undeclared(word: &str, at: u32, symbols: &Symbols) -> Error {
    let error = Error::invalid(at, format_args!("`{word}` is not declared"));
    if symbols.registers.is_empty() { error } else { error.with_note("only a kernel can use a module's registers") }
}
