//! Declarations of variables and parameters, and function headers.

use smallvec::SmallVec;

use super::{Parser, TokenKind};
use crate::diagnostic::{Error, Result};
use crate::symbols::Symbols;
use crate::syntax::{Class, Declaration, Header, Layout, Space, Type};
use crate::{Opaque, Version, limits};

/// Before this version, a kernel declared its parameters in its body.
pub(super) const PARAMETER_LISTS: Version = Version::new(1, 4);

/// The part of a declaration that its names share.
#[derive(Clone, Copy)]
pub(super) struct Prefix {
    /// The layout of one element.
    layout: Layout,
    managed: bool,
}

impl<'a> Parser<'a> {
    pub(super) fn sees_space(&self) -> bool {
        self.directive().is_some_and(|name| Space::from_name(name).is_some() || name == "tex")
    }

    /// Reads from the state space up to the first name.
    pub(super) fn prefix(&mut self) -> Result<Prefix> {
        let space =
            self.directive().and_then(|name| if name == "tex" { Some(Space::Global) } else { Space::from_name(name) });
        let space = space.ok_or_else(|| self.expected("a state space such as `.param`"))?;
        let mut opaque = (self.advance() == ".tex").then_some(Opaque::Texture);
        let (mut element, mut lanes, mut align, mut managed) = (None, 1, 1, false);
        while let Some(modifier) = self.modifier() {
            match (modifier.name, modifier.ty) {
                (_, Some(ty)) if element.is_none() && is_declarable(ty, space) => element = Some(ty),
                ("texref", _) => opaque = Some(Opaque::Texture),
                ("surfref", _) => opaque = Some(Opaque::Surface),
                ("samplerref", _) => opaque = Some(Opaque::Sampler),
                ("v2", _) => lanes = 2,
                ("v4", _) => lanes = 4,
                ("v8", _) => lanes = 8,
                ("align", _) => align = self.alignment()?,
                ("attribute", _) => managed |= self.attributes()?,
                ("ptr", _) if space == Space::Param => self.pointee()?,
                (name, _) => {
                    return Err(Error::invalid(
                        modifier.at,
                        format_args!("`.{name}` is not valid in this declaration"),
                    ));
                }
            }
        }
        if element.is_none() && (opaque.is_none() || space == Space::Register) {
            return Err(self.expected("a type"));
        }
        let mut layout = Layout { space, element: element.filter(|_| opaque.is_none()), opaque, lanes, size: 0, align };
        layout.size = layout.stride();
        layout.align = align.max(layout.size as u32);
        Ok(Prefix { layout, managed })
    }

    fn alignment(&mut self) -> Result<u32> {
        let at = self.at();
        let align = self.count()?;
        if align.is_power_of_two() { Ok(align) } else { Err(Error::invalid(at, "an alignment must be a power of two")) }
    }

    /// Reads what follows `.ptr`. It describes the memory pointed to, and is only a hint.
    fn pointee(&mut self) -> Result<()> {
        if self.sees_space() {
            self.skip();
        }
        if self.eat_directive("align") {
            self.alignment()?;
        }
        Ok(())
    }

    /// Reads the list after `.attribute`, and says whether it has `.managed`.
    fn attributes(&mut self) -> Result<bool> {
        let mut managed = false;
        self.expect(b'(')?;
        self.list(b')', |parser| {
            if parser.eat_directive("managed") {
                managed = true;
                Ok(())
            } else if parser.eat_directive("unified") {
                parser.expect(b'(')?;
                parser.list(b')', |parser| parser.integer_expression().map(drop))
            } else {
                Err(parser.expected("`.managed` or `.unified`"))
            }
        })?;
        Ok(managed)
    }

    /// Reads the `<N>` after a name, if it follows.
    pub(super) fn range(&mut self) -> Result<Option<u32>> {
        if !self.eat(b'<') {
            return Ok(None);
        }
        let count = self.count()?;
        self.expect(b'>').map(|()| Some(count))
    }

    /// Reads one name of a declaration, with its dimensions and initial value.
    pub(super) fn declarator(&mut self, prefix: Prefix, symbols: &Symbols) -> Result<Declaration<'a>> {
        let Prefix { mut layout, managed } = prefix;
        let (at, name) = (self.at(), self.word()?);
        let count = self.range()?;
        let mut dimensions = SmallVec::<[u64; 4]>::new();
        while self.eat(b'[') {
            let unknown = dimensions.is_empty() && self.sees(b']');
            dimensions.push(if unknown { 0 } else { self.integer_expression()? as u64 });
            self.expect(b']')?;
        }
        if layout.space == Space::Register && !dimensions.is_empty() {
            return Err(Error::invalid(at, "an array cannot be in the .reg space"));
        }
        let stride = layout.size;
        let size_of = |dimensions: &[u64]| dimensions.iter().fold(stride, |size, &length| size.saturating_mul(length));
        let mut initializer = None;
        if self.eat(b'=') {
            initializer = Some(Box::new(self.initializer(&layout, &mut dimensions, symbols)?));
        }
        layout.size = size_of(&dimensions);
        let limit = if matches!(layout.space, Space::Local | Space::Param) {
            limits::LOCAL_BYTES
        } else {
            limits::VARIABLE_BYTES
        };
        if layout.size > limit {
            return Err(Error::invalid(at, format_args!("`{name}` is larger than the limit of {limit} bytes")));
        }
        Ok(Declaration { name, at, layout, count, managed, initializer })
    }

    /// Reads a parenthesised list of parameters, if there is one.
    pub(super) fn parameters(&mut self, symbols: &Symbols) -> Result<Vec<Declaration<'a>>> {
        let mut parameters = Vec::new();
        if self.eat(b'(') {
            self.list(b')', |parser| {
                if !matches!(parser.directive(), Some("param" | "reg")) {
                    return Err(parser.expected("`.param` or `.reg`"));
                }
                let prefix = parser.prefix()?;
                parameters.push(parser.declarator(prefix, symbols)?);
                Ok(())
            })?;
        }
        Ok(parameters)
    }

    /// Reads from `.entry` or `.func` up to the body or the semicolon.
    pub fn header(&mut self, symbols: &Symbols) -> Result<Header<'a>> {
        let is_kernel = self.advance() == ".entry";
        if self.eat_directive("attribute") {
            self.attributes()?;
        }
        let results = if is_kernel { Vec::new() } else { self.parameters(symbols)? };
        let (at, name) = (self.at(), self.word()?);
        let parameters = self.parameters(symbols).map_err(|error| error.within(name))?;
        let (bounds, cluster_directive) = Default::default();
        let mut header = Header { name, at, is_kernel, results, parameters, bounds, cluster_directive };
        self.function_directives(&mut header, symbols).map_err(|error| error.within(name))?;
        if is_kernel && symbols.version < PARAMETER_LISTS && self.sees(b'{') {
            header.parameters.extend(self.parameters_in_body(symbols).map_err(|error| error.within(name))?);
        }
        Ok(header)
    }

    /// Looks ahead for the `.param` declarations in a kernel's body.
    fn parameters_in_body(&self, symbols: &Symbols) -> Result<Vec<Declaration<'a>>> {
        let (mut ahead, mut parameters, mut depth) = (Self::new(self.text, self.at()), Vec::new(), 0);
        loop {
            match ahead.token.kind {
                TokenKind::Symbol(b'{') => depth += 1,
                TokenKind::Symbol(b'}') if depth > 1 => depth -= 1,
                TokenKind::Symbol(b'}') | TokenKind::End => return Ok(parameters),
                TokenKind::Word => {
                    ahead.skip();
                    while ahead.modifier().is_some() {}
                    continue;
                }
                _ if ahead.directive() == Some("param") => {
                    let prefix = ahead.prefix()?;
                    ahead.list(b';', |ahead| ahead.declarator(prefix, symbols).map(|found| parameters.push(found)))?;
                    continue;
                }
                _ => {}
            }
            ahead.skip();
        }
    }

    fn function_directives(&mut self, header: &mut Header<'a>, symbols: &Symbols) -> Result<()> {
        let bounds = &mut header.bounds;
        while !self.sees_item()
            && let Some(directive) = self.modifier()
        {
            match (directive.name, header.is_kernel) {
                ("maxntid", true) if bounds.required_block.is_none() => bounds.max_block = Some(self.shape()?),
                ("reqntid", true) if bounds.max_block.is_none() => bounds.required_block = Some(self.shape()?),
                ("minnctapersm" | "maxnctapersm", true) => bounds.min_blocks_per_multiprocessor = Some(self.count()?),
                ("maxnreg", true) => bounds.max_registers = Some(self.count()?),
                ("maxclusterrank", true) | ("abi_preserve" | "abi_preserve_control", false) => drop(self.count()?),
                ("explicitcluster" | "blocksareclusters", true) => header.cluster_directive = Some(directive),
                ("reqnctapercluster", true) => {
                    if self.shape()? != [1; 3] {
                        header.cluster_directive = Some(directive);
                    }
                }
                ("noreturn", false) => {}
                ("pragma", _) => self.pragma()?,
                // This only tells a debugger what the source was written in.
                ("language", _) if symbols.version > Version::KNOWN => self.skip_arguments(),
                (_, true) if symbols.version > Version::KNOWN => {
                    header.cluster_directive = Some(directive);
                    self.skip_arguments();
                }
                (name, _) => return Err(Error::invalid(directive.at, format_args!("`.{name}` is not valid here"))),
            }
        }
        Ok(())
    }

    fn skip_arguments(&mut self) {
        while !matches!(self.token.kind, TokenKind::Dotted | TokenKind::Symbol(b'{' | b';') | TokenKind::End) {
            self.skip();
        }
    }

    fn shape(&mut self) -> Result<[u32; 3]> {
        let (at, mut shape) = (self.at(), [1; 3]);
        for (axis, length) in shape.iter_mut().enumerate() {
            if axis == 0 || self.eat(b',') {
                *length = self.count()?;
            }
        }
        if shape.contains(&0) { Err(Error::invalid(at, "a dimension cannot be zero")) } else { Ok(shape) }
    }

    /// Reads what follows `.pragma`. Pragmas are hints to NVIDIA's optimiser and do not change results.
    pub(super) fn pragma(&mut self) -> Result<()> {
        self.list(b';', |parser| parser.token_of(TokenKind::String, "a string").map(drop))
    }
}

fn is_declarable(ty: Type, space: Space) -> bool {
    match ty.class() {
        Class::Predicate => space == Space::Register,
        Class::Packed => false,
        _ => true,
    }
}
