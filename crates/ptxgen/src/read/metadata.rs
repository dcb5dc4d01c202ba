//! Places in the source, and the notes by which LLVM 20 and older mark kernels.

use super::Module;
use super::tokens::{Reader, Token, unescaped};
use crate::OWN_FILES;
use crate::syntax::Symbol;

/// Chains of scopes and of inlined calls are followed this far.
const LONGEST_CHAIN: usize = 10_000;

impl<'a> Module<'a> {
    fn field(&self, node: u32, name: &str) -> Option<Token<'a>> {
        let mut reader = Reader::new(self, self.metadata.get(&node)?);
        while !(reader.take() == Token::Word(name) && reader.eat(':')) {
            if reader.next == Token::End {
                return None;
            }
        }
        Some(reader.next)
    }

    fn number_in(&self, node: u32, name: &str) -> Option<u32> {
        let (Token::Metadata(number) | Token::Word(number)) = self.field(node, name)? else { return None };
        number.parse().ok()
    }

    fn chain(&self, start: u32, link: &'static str) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(start), move |&node| self.number_in(node, link)).take(LONGEST_CHAIN)
    }

    fn file_of(&self, node: u32) -> Option<&'a str> {
        let file = self.chain(node, "scope").find_map(|scope| self.number_in(scope, "file"))?;
        let Token::Text(name) = self.field(file, "filename")? else { return None };
        Some(name)
    }

    /// The places of a location or a function in the user's files, from the innermost inlined call outwards.
    pub fn places(&self, node: u32) -> impl Iterator<Item = (String, u32)> {
        self.chain(node, "inlinedAt").filter_map(|node| {
            let file = self.file_of(node).filter(|file| !file.starts_with(OWN_FILES))?;
            let line = self.number_in(node, "line").filter(|&line| line > 0)?;
            Some((String::from_utf8_lossy(&unescaped(file)).into_owned(), line))
        })
    }

    /// Applies one node of `!nvvm.annotations`.
    pub(super) fn annotate(&mut self, node: &'a str) {
        let mut reader = Reader::new(self, node);
        let tokens: Vec<_> = std::iter::from_fn(|| Some(reader.take()).filter(|&token| token != Token::End)).collect();
        let [_, _, _, Token::Global(name), _, Token::Metadata(key), _, _, Token::Word(value), _] = tokens[..] else {
            return;
        };
        let Some(Symbol::Function(function)) = self.indices.get(name).map(|&index| &mut self.symbols[index]) else {
            return;
        };
        match key {
            "kernel" => function.is_kernel = true,
            "maxntidx" => function.bounds.push(("maxntid", value)),
            "minctasm" => function.bounds.push(("minnctapersm", value)),
            _ => {}
        }
    }
}
