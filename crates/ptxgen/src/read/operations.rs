//! Instructions, constant expressions and the blocks of a function.

use super::Module;
use super::tokens::{Reader, Token};
use crate::Result;
use crate::syntax::{Block, Operation};
use crate::types::{Leaf, Type};

/// The second operand of these has the type of the first.
const BINARY: &str = "add sub mul udiv sdiv urem srem shl lshr ashr and or xor fadd fsub fmul fdiv frem icmp fcmp";

fn empty(opcode: &str) -> Operation<'_> {
    Operation {
        opcode,
        words: Vec::new(),
        ty: Type::Void,
        operands: Vec::new(),
        labels: Vec::new(),
        indices: Vec::new(),
        align: 0,
        assembly: None,
        named_arguments: None,
        location: None,
        result: None,
    }
}

impl<'a> Module<'a> {
    /// The blocks of a body. The first is the entry, and its label is empty unless it has a name.
    pub fn blocks(&self, mut body: &'a str) -> Result<Vec<Block<'a>>> {
        let mut blocks = Vec::new();
        while !body.is_empty() {
            // The cases of a switch have a line each.
            let from = if body.starts_with("  switch ") { body.find("\n  ]").map_or(0, |at| at + 1) } else { 0 };
            let (statement, rest) = body.split_at(body[from..].find('\n').map_or(body.len(), |at| from + at + 1));
            body = rest;
            let mut reader = Reader::new(self, statement);
            match reader.next {
                Token::End | Token::Attributes(_) => {}
                Token::Word(label) | Token::Text(label) if !statement.starts_with(' ') => {
                    blocks.push(Block { label, operations: Vec::new() });
                }
                _ => match (reader.instruction()?, blocks.last_mut()) {
                    (operation, Some(block)) => block.operations.push(operation),
                    (operation, None) => blocks.push(Block { label: "", operations: vec![operation] }),
                },
            }
        }
        Ok(blocks)
    }
}

impl<'a> Reader<'_, 'a> {
    fn opcode(&mut self) -> Result<Operation<'a>> {
        let Token::Word(opcode) = self.next else { return self.unexpected() };
        self.take();
        Ok(empty(opcode))
    }

    pub fn expression(&mut self, ty: &Type) -> Result<Operation<'a>> {
        let mut operation = Operation { ty: ty.clone(), ..self.opcode()? };
        while let Token::Word(word) = self.next {
            self.take();
            operation.words.push(word);
            if word == "inrange" {
                self.skip_parentheses();
            }
        }
        self.expect('(')?;
        if operation.opcode == "getelementptr" {
            operation.ty = self.ty()?;
            self.expect(',')?;
        }
        operation.operands = self.list(')', |this| {
            this.eat_word("inrange");
            let operand = this.operand()?;
            if this.eat_word("to") { this.ty().map(|_| operand) } else { Ok(operand) }
        })?;
        Ok(operation)
    }

    fn instruction(&mut self) -> Result<Operation<'a>> {
        let result = if let Token::Local(_) = self.next { Some((self.local()?, self.expect('=')?).0) } else { None };
        _ = ["tail", "musttail", "notail"].iter().any(|mark| self.eat_word(mark));
        let mut operation = Operation { result, ..self.opcode()? };
        if operation.opcode == "br" && self.eat_word("label") {
            operation.labels.push(self.local()?);
        } else {
            operation.words = self.words()?.0;
            self.first_part(&mut operation)?;
        }
        while self.next != Token::End {
            self.later_part(&mut operation)?;
        }
        Ok(operation)
    }

    /// What follows the opcode and its flags, as far as it has a syntax of its own.
    fn first_part(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        match operation.opcode {
            "fence" | "unreachable" => {}
            "ret" if self.eat_word("void") => {}
            "alloca" | "load" | "getelementptr" => operation.ty = self.ty()?,
            "call" => self.call(operation)?,
            "phi" => {
                operation.ty = self.ty()?;
                while self.eat('[') {
                    operation.operands.push(self.operand_of(&operation.ty)?);
                    self.expect(',')?;
                    operation.labels.push(self.local()?);
                    self.expect(']')?;
                    self.eat(',');
                }
            }
            opcode => {
                operation.operands.push(self.operand()?);
                if BINARY.split(' ').any(|binary| binary == opcode) {
                    self.expect(',')?;
                    operation.operands.push(self.operand_of(&operation.operands[0].ty)?);
                }
            }
        }
        Ok(())
    }

    fn later_part(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let has_operand = self.eat(',') || operation.opcode == "switch";
        let next = self.next;
        match next {
            Token::Metadata(name) => {
                self.take();
                if let (Token::Metadata(number), "dbg") = (self.take(), name) {
                    operation.location = number.parse().ok();
                }
            }
            Token::Attributes(_) => _ = self.take(),
            Token::Mark('[' | ']') if operation.opcode == "switch" => _ = self.take(),
            // Operand bundles only state assumptions.
            Token::Mark('[') if operation.opcode == "call" => {
                while !matches!(self.take(), Token::Mark(']') | Token::End) {}
            }
            _ if self.eat_word("label") => operation.labels.push(self.local()?),
            _ if self.eat_word("align") => operation.align = self.number()?,
            _ if self.eat_word("to") => operation.ty = self.ty()?,
            Token::Word(word) if word.starts_with(|first: char| first.is_ascii_digit()) => {
                operation.indices.push(self.number()?);
            }
            Token::Word(word) if !has_operand || word == "addrspace" => {
                self.take();
                self.skip_parentheses();
                operation.words.push(word);
            }
            _ => operation.operands.push(self.operand()?),
        }
        Ok(())
    }

    fn call(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        operation.ty = self.ty()?;
        if self.eat('(') {
            let named =
                self.list(')', |this| if this.eat_word("...") { Ok(false) } else { this.ty().map(|_| true) })?;
            operation.named_arguments = named.iter().position(|is_named| !is_named);
        }
        if self.eat_word("asm") {
            while let Token::Word(_) = self.next {
                self.take();
            }
            let (template, (), constraints) = (self.text()?, self.expect(',')?, self.text()?);
            operation.assembly = Some([template, constraints].map(|text| String::from_utf8_lossy(&text).into_owned()));
        } else {
            operation.operands.push(self.operand_of(&Type::Leaf(Leaf::Pointer))?);
        }
        self.expect('(')?;
        operation.operands.extend(self.list(')', Self::operand)?);
        Ok(())
    }
}
