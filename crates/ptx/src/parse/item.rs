//! The top level of a module: its preamble, then functions, variables and debug information.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Parser, TokenKind};
use crate::Version;
use crate::diagnostic::{Error, Kind, Result};
use crate::symbols::Symbols;
use crate::syntax::{Declaration, Header, Linkage, Space, SymbolId};

/// What the directives at the top of a module say.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Preamble {
    pub version: Version,
    /// The number in `.target`.
    pub sm: u32,
    /// The letter after that number, if any.
    pub variant: Option<char>,
}

pub enum Item<'a> {
    /// A function's header, which starts at `start`. If it has a body, the parser stands before that.
    Function {
        linkage: Linkage,
        start: u32,
        header: Header<'a>,
        has_body: bool,
    },
    /// One declaration. `prefix` is the text that the names share, and each has the span of its own part.
    Variables {
        linkage: Linkage,
        prefix: Range<u32>,
        declarations: Vec<(Declaration<'a>, Range<u32>)>,
    },
    Alias {
        at: u32,
        alias: SymbolId,
        target: SymbolId,
    },
    /// The text of a declaration of registers, which early versions allow outside a function.
    Registers(Range<u32>),
    /// A further `.target`, whose rules hold for the functions that follow.
    Target(u32),
}

impl<'a> Parser<'a> {
    pub fn preamble(&mut self) -> Result<Preamble> {
        let version = self.version()?;
        if !self.eat_directive("target") {
            return Err(self.expected("`.target`"));
        }
        let at = self.at();
        let target = self.target()?.ok_or_else(|| Error::invalid(at, "`.target` names no architecture"))?;
        Ok(Preamble { version, sm: target.0, variant: target.1 })
    }

    fn version(&mut self) -> Result<Version> {
        if !self.eat_directive("version") {
            return Err(self.expected("`.version`"));
        }
        let (at, text) = (self.at(), self.token_of(TokenKind::Number, "a version")?);
        let parse =
            |(major, minor): (&str, &str)| Some(Version { major: major.parse().ok()?, minor: minor.parse().ok()? });
        match text.split_once('.').and_then(parse) {
            Some(version) if version >= Version::UNRELEASED => {
                Err(Error::new(Kind::TooNew, at, format_args!("there is no PTX ISA {version}")))
            }
            Some(version) => Ok(version),
            None => Err(Error::invalid(at, "expected a version such as `8.0`")),
        }
    }

    pub(super) fn target(&mut self) -> Result<Option<(u32, Option<char>)>> {
        let mut found = None;
        loop {
            let (at, word) = (self.at(), self.word()?);
            if !matches!(word, "debug" | "texmode_unified" | "texmode_independent" | "map_f64_to_f32") {
                let unknown = || Error::invalid(at, format_args!("`{word}` is not a supported target"));
                found = Some(architecture(word).ok_or_else(unknown)?);
            }
            if !self.eat(b',') {
                return Ok(found);
            }
        }
    }

    /// Reads the next item, passing over debug information. Returns `None` at the end of the text.
    pub fn item(&mut self, symbols: &Symbols) -> Result<Option<Item<'a>>> {
        loop {
            let at = self.at();
            let rule: fn(&mut Self) -> Result<()> = match self.directive() {
                Some("file") => Self::file,
                Some("loc") => Self::location,
                Some("section") => Self::section,
                Some("pragma") => Self::pragma,
                Some("address_size") => Self::address_size,
                Some("target") => {
                    self.skip();
                    match self.target()? {
                        Some((sm, _)) => return Ok(Some(Item::Target(sm))),
                        None => continue,
                    }
                }
                Some("reg") if symbols.version < Version::new(3, 0) => {
                    self.registers_declared(symbols)?;
                    return Ok(Some(Item::Registers(at..self.consumed)));
                }
                Some("alias") => return self.alias(at, symbols).map(Some),
                None if self.token.kind == TokenKind::End => return Ok(None),
                None if self.sees(b';') => |_| Ok(()),
                _ => return self.definition(symbols).map(Some),
            };
            self.skip();
            rule(self)?;
        }
    }

    /// Whether the next token can only start another item.
    pub(super) fn sees_item(&self) -> bool {
        const STARTS: [&str; 11] =
            ["visible", "extern", "weak", "common", "entry", "func", "file", "loc", "section", "alias", "target"];
        self.sees_space() || self.directive().is_some_and(|name| STARTS.contains(&name))
    }

    fn definition(&mut self, symbols: &Symbols) -> Result<Item<'a>> {
        let linkage = match self.directive() {
            Some("visible") => Linkage::Visible,
            Some("extern") => Linkage::Extern,
            Some("weak") => Linkage::Weak,
            Some("common") => Linkage::Common,
            _ => Linkage::Private,
        };
        if linkage != Linkage::Private {
            self.skip();
        }
        let start = self.at();
        if let Some("entry" | "func") = self.directive() {
            let header = self.header(symbols)?;
            // A device function's declaration needs no semicolon.
            let has_body = !self.eat(b';') && (header.is_kernel || self.sees(b'{'));
            return Ok(Item::Function { linkage, start, header, has_body });
        }
        if !self.sees_space() {
            return Err(self.expected("a function or a variable"));
        }
        let prefix = self.prefix()?;
        let (span, mut declarations) = (start..self.consumed, Vec::new());
        self.list(b';', |parser| {
            let declaration = parser.declarator(prefix, symbols)?;
            if matches!(declaration.layout.space, Space::Register | Space::Param) {
                return Err(Error::invalid(declaration.at, "this declaration belongs inside a function"));
            }
            let span = declaration.at..parser.consumed;
            declarations.push((declaration, span));
            Ok(())
        })?;
        Ok(Item::Variables { linkage, prefix: span, declarations })
    }

    pub(super) fn registers_declared(&mut self, symbols: &Symbols) -> Result<Vec<Declaration<'a>>> {
        let (prefix, mut declarations) = (self.prefix()?, Vec::new());
        self.list(b';', |parser| parser.declarator(prefix, symbols).map(|found| declarations.push(found)))?;
        Ok(declarations)
    }

    fn alias(&mut self, at: u32, symbols: &Symbols) -> Result<Item<'a>> {
        self.skip();
        let alias = self.device_function(symbols)?;
        self.expect(b',')?;
        let target = self.device_function(symbols)?;
        self.expect(b';')?;
        Ok(Item::Alias { at, alias, target })
    }

    fn device_function(&mut self, symbols: &Symbols) -> Result<SymbolId> {
        let (at, name) = (self.at(), self.word()?);
        device_function(symbols, name, at)
    }

    fn address_size(&mut self) -> Result<()> {
        let at = self.at();
        if self.count()? == 64 { Ok(()) } else { Err(Error::invalid(at, "a 64-bit program needs `.address_size 64`")) }
    }

    /// Reads what follows `.file`: an index, a name, and perhaps a time and a size.
    pub(super) fn file(&mut self) -> Result<()> {
        self.count()?;
        self.token_of(TokenKind::String, "a file name")?;
        if self.token.kind == TokenKind::String {
            self.skip();
        }
        while self.eat(b',') {
            self.token_of(TokenKind::Number, "a number")?;
        }
        Ok(())
    }

    /// Reads what follows `.loc`: a position, and perhaps `, function_name label, inlined_at position`.
    pub(super) fn location(&mut self) -> Result<()> {
        let position =
            |parser: &mut Self| (0..3).try_for_each(|_| parser.token_of(TokenKind::Number, "a number").map(drop));
        position(self)?;
        while self.eat(b',') {
            match self.word()? {
                "inlined_at" => position(self)?,
                _ => {
                    self.skip();
                    self.offset()?;
                }
            }
        }
        Ok(())
    }

    /// Reads what follows `.section`. It holds DWARF data, which is not translated.
    fn section(&mut self) -> Result<()> {
        if matches!(self.token.kind, TokenKind::Dotted | TokenKind::Word) {
            self.skip();
        }
        self.expect(b'{')?;
        while !matches!(self.token.kind, TokenKind::Symbol(b'}') | TokenKind::End | TokenKind::Malformed) {
            self.skip();
        }
        self.expect(b'}')
    }
}

/// The number and the letter of a name such as `sm_90a`.
fn architecture(name: &str) -> Option<(u32, Option<char>)> {
    let name = name.strip_prefix("sm_").or(name.strip_prefix("compute_"))?;
    let digits = name.strip_suffix(['a', 'f']).unwrap_or(name);
    Some((digits.parse().ok().filter(|sm| matches!(sm, 10..=13 | 20..))?, name[digits.len()..].chars().next()))
}

pub(super) fn device_function(symbols: &Symbols, name: &str, at: u32) -> Result<SymbolId> {
    let found = symbols.find(name).filter(|&id| symbols[id].function().is_some_and(|function| !function.is_kernel));
    found.ok_or_else(|| Error::invalid(at, format_args!("`{name}` is not a declared device function")))
}
