//! Function bodies: scopes, declarations, labels and instructions.

use super::declaration::PARAMETER_LISTS;
use super::scope::Binding;
use super::{Parser, TokenKind};
use crate::diagnostic::{Error, Result};
use crate::limits;
use crate::symbols::Symbols;
use crate::syntax::{Body, Declaration, Formal, Guard, Header, Instruction, Register, Slice, Space, Statement, Type};

impl<'a> Parser<'a> {
    /// Reads the body that follows `header` into [`Parser::body`].
    pub fn function_body(&mut self, header: &Header<'a>, symbols: &Symbols) -> Result<()> {
        clear(&mut self.body);
        self.in_kernel = header.is_kernel;
        self.scopes.enter();
        for span in symbols.registers.iter().filter(|_| header.is_kernel) {
            for declaration in Self::new(self.text, span.start).registers_declared(symbols)? {
                self.declare(declaration)?;
            }
        }
        for result in &header.results {
            let formal = self.declare(result.clone())?;
            self.body.results.push(formal);
        }
        for parameter in &header.parameters {
            let formal = self.declare(parameter.clone())?;
            self.body.parameters.push(formal);
        }
        if !self.sees(b'{') {
            return Err(self.expected("`{` or `;`"));
        }
        loop {
            self.statement(symbols)?;
            if self.scopes.depth() == 1 {
                break;
            }
        }
        self.scopes.leave();
        self.body.label_count = self.scopes.resolve_labels(&mut self.body.jumps)?;
        Ok(())
    }

    fn statement(&mut self, symbols: &Symbols) -> Result<()> {
        match self.token.kind {
            TokenKind::Word => {
                let (at, word) = (self.at(), self.advance());
                return if self.eat(b':') {
                    self.labelled(word, at, symbols)
                } else {
                    self.instruction(None, word, at, symbols)
                };
            }
            TokenKind::Symbol(b'@') => {
                let guard = self.guard()?;
                let (at, opcode) = (self.at(), self.token_of(TokenKind::Word, "an instruction")?);
                return self.instruction(Some(guard), opcode, at, symbols);
            }
            TokenKind::Dotted => return self.body_directive(symbols),
            TokenKind::Symbol(b'{') if self.scopes.depth() > limits::NESTING => return Err(self.too_deep()),
            TokenKind::Symbol(b'{') => self.scopes.enter(),
            TokenKind::Symbol(b'}') => self.scopes.leave(),
            TokenKind::Symbol(b';') => {}
            _ => return Err(self.expected("an instruction or `}`")),
        }
        self.skip();
        Ok(())
    }

    fn body_directive(&mut self, symbols: &Symbols) -> Result<()> {
        if self.eat_directive("loc") {
            return self.location();
        }
        if self.sees_space() {
            let prefix = self.prefix()?;
            return self.list(b';', |parser| {
                let declaration = parser.declarator(prefix, symbols)?;
                // The header has these already.
                let is_parameter =
                    declaration.layout.space == Space::Param && parser.in_kernel && symbols.version < PARAMETER_LISTS;
                if is_parameter { Ok(()) } else { parser.declare(declaration).map(drop) }
            });
        }
        if self.eat_directive("pragma") {
            return self.pragma();
        }
        if self.eat_directive("file") {
            return self.file();
        }
        if self.eat_directive("target") {
            return self.target().map(drop);
        }
        Err(self.expected("an instruction or a declaration"))
    }

    fn declare(&mut self, declaration: Declaration<'a>) -> Result<Formal> {
        let Declaration { name, at, layout, count, .. } = declaration;
        if let (Space::Register, Some(ty)) = (layout.space, layout.element) {
            let first = Register { id: self.body.register_count, ty };
            let total = count.unwrap_or(1).checked_mul(layout.lanes.into()).and_then(|new| new.checked_add(first.id));
            let total = total.filter(|&total| total < u32::MAX);
            self.body.register_count = total.ok_or_else(|| Error::invalid(at, "there are too many registers"))?;
            self.scopes.declare(name, at, count, Binding::Registers(first, layout.lanes))?;
            return Ok(Formal::Registers(first, layout.lanes));
        }
        let index = self.body.variables.len() as u32;
        if count > Some(limits::NUMBERED_VARIABLES) {
            return Err(Error::invalid(at, "there are too many variables"));
        }
        self.scopes.declare(name, at, count, Binding::Variable(index))?;
        self.body.variables.extend(std::iter::repeat_n(declaration, count.unwrap_or(1).max(1) as usize));
        Ok(Formal::Variable(index))
    }

    fn guard(&mut self) -> Result<Guard> {
        self.skip();
        let negated = self.eat(b'!');
        let (at, register) = (self.at(), self.register()?);
        if register.ty != Type::Pred {
            return Err(Error::invalid(at, format_args!("a guard must be a .pred register, not {}", register.ty)));
        }
        Ok(Guard { register, negated })
    }

    fn instruction(&mut self, guard: Option<Guard>, opcode: &'a str, at: u32, symbols: &Symbols) -> Result<()> {
        let first = self.body.modifiers.len();
        while let Some(modifier) = self.modifier() {
            if self.body.modifiers.len() - first == limits::MODIFIERS {
                return Err(Error::invalid(
                    modifier.at,
                    format_args!("there are more modifiers than the limit of {}", limits::MODIFIERS),
                ));
            }
            self.body.modifiers.push(modifier);
        }
        let modifiers = Slice::since(first, &self.body.modifiers);
        let first = self.body.operands.len();
        self.list(b';', |parser| {
            let operand = parser.operand(opcode, symbols)?;
            parser.body.operands.push(operand);
            Ok(())
        })?;
        if opcode == "call" && self.body.operands.len() - first > 1 {
            self.call_table(symbols);
        }
        let operands = Slice::since(first, &self.body.operands);
        self.body.statements.push(Statement::Instruction(Instruction { at, guard, opcode, modifiers, operands }));
        Ok(())
    }
}

/// Empties a body and keeps its memory.
fn clear(body: &mut Body<'_>) {
    body.statements.clear();
    body.modifiers.clear();
    body.operands.clear();
    body.parts.clear();
    body.variables.clear();
    body.results.clear();
    body.parameters.clear();
    body.jumps.clear();
    body.tables.clear();
    body.uses.clear();
    body.register_count = 0;
}
