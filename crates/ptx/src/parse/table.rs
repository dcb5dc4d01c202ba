//! What an indirect branch or call may reach: lists of targets, prototypes, and arrays of functions.

use std::borrow::Cow;

use super::scope::Binding;
use super::{Parser, item};
use crate::diagnostic::{Error, Result};
use crate::symbols::Symbols;
use crate::syntax::{Name, Operand, OperandKind, Signature, Statement, Table};

impl<'a> Parser<'a> {
    /// Reads what follows `name:`, which is a table or else a place in the code.
    pub(super) fn labelled(&mut self, name: &'a str, at: u32, symbols: &Symbols) -> Result<()> {
        let table = if self.eat_directive("branchtargets") {
            Table::BranchTargets(self.targets(|parser, name, at| Ok(parser.scopes.mention_label(name, at)))?)
        } else if self.eat_directive("calltargets") {
            let functions = self.targets(|_, name, at| item::device_function(symbols, &name, at))?;
            self.body.uses.extend(&functions);
            Table::CallTargets(functions)
        } else if self.eat_directive("callprototype") {
            Table::Prototype(self.prototype(symbols)?)
        } else {
            let label = self.scopes.define_label(name, at)?;
            self.body.statements.push(Statement::Label(label));
            return Ok(());
        };
        self.body.tables.push(table);
        self.scopes.declare(name, at, None, Binding::Table(self.body.tables.len() as u32 - 1))
    }

    /// Reads a list of names, in which `name<N>` stands for `name0` and those after it.
    fn targets<T>(&mut self, find: impl Fn(&mut Self, Cow<'a, str>, u32) -> Result<T>) -> Result<Vec<T>> {
        let mut targets = Vec::new();
        self.list(b';', |parser| {
            let (at, name) = (parser.at(), parser.word()?);
            let Some(count) = parser.range()? else {
                return find(parser, name.into(), at).map(|target| targets.push(target));
            };
            parser.ranged_targets += count as usize;
            // Each needs a definition, so this keeps a short text from taking much memory.
            if parser.ranged_targets > parser.text.len() {
                return Err(Error::invalid(at, "the ranges name more targets than the module can have"));
            }
            for number in 0..count {
                targets.push(find(parser, format!("{name}{number}").into(), at)?);
            }
            Ok(())
        })?;
        Ok(targets)
    }

    fn prototype(&mut self, symbols: &Symbols) -> Result<Signature> {
        let results = self.parameters(symbols)?;
        self.word()?;
        let parameters = self.parameters(symbols)?;
        self.eat_directive("noreturn");
        while self.eat_directive("abi_preserve") || self.eat_directive("abi_preserve_control") {
            self.count()?;
        }
        self.expect(b';')?;
        Ok(Signature::of(&results, &parameters))
    }

    /// If a call ends in an array of functions, puts their prototype in its place.
    pub(super) fn call_table(&mut self, symbols: &Symbols) {
        let body = &mut self.body;
        let Some(Operand { kind: kind @ OperandKind::Name(..), .. }) = body.operands.last_mut() else { return };
        let signature = |id| symbols[id].function().map(|function| function.signature.clone());
        let found = match kind.name() {
            Some(Name::Module(id)) => symbols[id].initial_uses.iter().find_map(|&id| signature(id)),
            Some(Name::Local(index)) => {
                let mut references =
                    body.variables[index as usize].initializer.iter().flat_map(|value| &value.references);
                references
                    .find_map(|reference| if let Name::Module(id) = reference.target { signature(id) } else { None })
            }
            None => None,
        };
        if let Some(signature) = found {
            *kind = OperandKind::Table(body.tables.len() as u32);
            body.tables.push(Table::Prototype(signature));
        }
    }
}
