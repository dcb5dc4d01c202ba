//! A recursive-descent parser that resolves names as it reads.
//!
//! This file has the token cursor. Its siblings each add one part of the grammar to [`Parser`].

mod body;
mod declaration;
mod expression;
mod initializer;
mod item;
mod lexer;
mod operand;
mod scope;
mod table;

use std::fmt::Display;

pub use item::{Item, Preamble};
pub use lexer::{Token, TokenKind};

use crate::diagnostic::{Error, Result};
use crate::limits;
use crate::syntax::{Body, Modifier, Type};
use lexer::Lexer;
use scope::Scopes;

pub struct Parser<'a> {
    text: &'a str,
    lexer: Lexer<'a>,
    /// The next token to be consumed.
    token: Token,
    /// Where the last consumed token ended.
    consumed: u32,
    depth: usize,
    initial_bytes: usize,
    /// How many targets `name<N>` has stood for.
    ranged_targets: usize,
    in_kernel: bool,
    scopes: Scopes<'a>,
    /// The function last read by [`Parser::function_body`].
    pub body: Body<'a>,
}

impl<'a> Parser<'a> {
    /// Starts reading `text` at byte `start`.
    pub fn new(text: &'a str, start: u32) -> Self {
        let mut lexer = Lexer::new(text, start);
        let token = lexer.next_token();
        let (depth, initial_bytes, ranged_targets, in_kernel, scopes, body) = Default::default();
        Self { text, lexer, token, consumed: start, depth, initial_bytes, ranged_targets, in_kernel, scopes, body }
    }

    /// Where the last consumed token ended.
    pub fn consumed(&self) -> u32 {
        self.consumed
    }

    /// Consumes the next token before `end` that affects the code, which excludes `.loc` directives.
    pub fn significant_token(&mut self, end: u32) -> Option<(Token, &'a str)> {
        while self.token.start < end && self.eat_directive("loc") {
            self.location().ok()?;
        }
        let token = self.token;
        (token.start < end).then(|| (token, self.advance()))
    }

    fn at(&self) -> u32 {
        self.token.start
    }

    fn token_text(&self) -> &'a str {
        &self.text[self.token.start as usize..self.token.end as usize]
    }

    /// Consumes a token and returns its text.
    fn advance(&mut self) -> &'a str {
        let text = self.token_text();
        self.skip();
        text
    }

    #[inline(never)]
    fn skip(&mut self) {
        self.consumed = self.token.end;
        self.token = self.lexer.next_token();
    }

    fn sees(&self, symbol: u8) -> bool {
        self.token.kind == TokenKind::Symbol(symbol)
    }

    fn eat(&mut self, symbol: u8) -> bool {
        let found = self.sees(symbol);
        if found {
            self.skip();
        }
        found
    }

    fn expect(&mut self, symbol: u8) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(format_args!("`{}`", char::from(symbol)))) }
    }

    /// The next token without its dot, if it has one.
    fn directive(&self) -> Option<&'a str> {
        let Token { kind, start, end } = self.token;
        (kind == TokenKind::Dotted).then(|| &self.text[start as usize + 1..end as usize])
    }

    fn eat_directive(&mut self, name: &str) -> bool {
        let found = self.directive() == Some(name);
        if found {
            self.skip();
        }
        found
    }

    fn modifier(&mut self) -> Option<Modifier<'a>> {
        let (name, at) = (self.directive()?, self.at());
        self.skip();
        Some(Modifier { name, at, ty: Type::from_name(name) })
    }

    fn token_of(&mut self, kind: TokenKind, what: &str) -> Result<&'a str> {
        if self.token.kind == kind { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    fn word(&mut self) -> Result<&'a str> {
        self.token_of(TokenKind::Word, "a name")
    }

    /// Reads `item, item, ...` up to and including `close`. The list may be empty.
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if self.eat(close) {
                return Ok(());
            }
            if !self.eat(b',') {
                return Err(self.expected(format_args!("`,` or `{}`", char::from(close))));
            }
        }
    }

    /// Runs a rule that can contain itself, within the limit that protects the stack.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::NESTING {
            return Err(self.too_deep());
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    fn too_deep(&self) -> Error {
        Error::invalid(self.at(), format_args!("nesting is deeper than the limit of {}", limits::NESTING))
    }

    #[cold]
    fn expected(&self, what: impl Display) -> Error {
        let found: String = self.token_text().chars().take(40).collect();
        let cause = match self.token.kind {
            TokenKind::End => return Error::invalid(self.consumed, format_args!("expected {what}, but the text ends")),
            TokenKind::Malformed if found.starts_with("/*") => "this comment never ends".to_owned(),
            TokenKind::Malformed if found.starts_with('"') => "this string never ends".to_owned(),
            _ => format!("expected {what}, found `{}`", found.escape_debug()),
        };
        Error::invalid(self.at(), cause)
    }
}
