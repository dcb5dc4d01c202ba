//! Joins modules into one PTX text.
//!
//! Functions and variables keep their text and order. A private name that another module uses too gets a suffix, and a
//! weak definition that loses becomes a declaration.

use std::fmt::Write;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::diagnostic::{Error, Result};
use crate::family::runtime;
use crate::parse::{Item, Parser, TokenKind};
use crate::symbols::Symbol;
use crate::syntax::{Linkage, Space, SymbolId};
use crate::{Diagnostic, Module, Version};

/// A checked PTX module that may use symbols of other modules.
#[derive(Debug)]
pub struct LinkInput(Module);

impl LinkInput {
    /// Parses and checks `text` as [`Module::load`] does.
    pub fn load(file: &str, text: impl Into<Vec<u8>>) -> std::result::Result<Self, Diagnostic> {
        Module::load_unlinked(file, text.into()).map(Self)
    }
}

/// What all the modules say of one name.
#[derive(Default)]
struct Name<'a> {
    /// The definition that other modules get, with the index of its module.
    exported: Option<(usize, &'a Symbol)>,
    /// The first module that has the name, and whether any other has.
    first: usize,
    is_shared: bool,
    is_public: bool,
}

type Names<'a> = FxHashMap<&'a str, Name<'a>>;

/// Joins modules into one PTX text. Kernels with no limit on their registers get `max_registers`.
pub fn link(inputs: &[LinkInput], max_registers: Option<u32>) -> std::result::Result<String, Diagnostic> {
    let modules = || inputs.iter().map(|input| &input.0);
    let mut names = Names::default();
    for (index, module) in modules().enumerate() {
        collect(&mut names, index, module).map_err(|error| module.render(error))?;
    }
    let version = modules().map(Module::version).max().unwrap_or(Version::NEWEST);
    let (sm, variant) =
        modules().map(|module| (module.sm(), module.contents.preamble.variant)).max().unwrap_or((50, None));
    let mut text = format!(".version {version}\n.target sm_{sm}{}\n.address_size 64\n", String::from_iter(variant));
    for (index, module) in modules().enumerate() {
        let part = Part { index, module, names: &names, max_registers };
        part.check().and_then(|()| part.write(&mut text)).map_err(|error| module.render(error))?;
    }
    Ok(text)
}

fn is_public(symbol: &Symbol) -> bool {
    symbol.linkage != Linkage::Private || !symbol.defined
}

fn collect<'a>(names: &mut Names<'a>, index: usize, module: &'a Module) -> Result<()> {
    let is_strong = |symbol: &Symbol| !matches!(symbol.linkage, Linkage::Weak | Linkage::Common);
    let rank = |symbol: &Symbol| (is_strong(symbol), symbol.layout().map(|layout| layout.size));
    for (_, symbol) in module.contents.symbols.iter() {
        let name = names.entry(&symbol.name).or_insert(Name { first: index, ..Name::default() });
        name.is_shared |= name.first != index;
        name.is_public |= is_public(symbol);
        if !symbol.defined || !is_public(symbol) {
            continue;
        }
        match name.exported {
            Some((_, other)) if is_strong(other) && is_strong(symbol) => {
                return Err(Error::invalid(symbol.at, format_args!("another module defines `{}` too", symbol.name)));
            }
            Some((_, other)) if rank(other) >= rank(symbol) => {}
            _ => name.exported = Some((index, symbol)),
        }
    }
    Ok(())
}

/// One module on its way into the result.
struct Part<'a> {
    index: usize,
    module: &'a Module,
    names: &'a Names<'a>,
    max_registers: Option<u32>,
}

impl Part<'_> {
    fn check(&self) -> Result<()> {
        let contents = &self.module.contents;
        let is_needed = |id, symbol: &Symbol| match symbol.layout() {
            Some(layout) => !symbol.defined && layout.space != Space::Shared && self.uses(id),
            None => contents.undefined.iter().any(|&(used, _)| used == id) && !runtime::provides(&symbol.name),
        };
        for (id, symbol) in contents.symbols.iter().filter(|(_, symbol)| is_public(symbol)) {
            let problem = match self.names[&*symbol.name].exported {
                Some((_, definition)) if !definition.agrees_with(symbol) => {
                    "does not match its definition in another module"
                }
                None if is_needed(id, symbol) => "is not defined in any module",
                _ => continue,
            };
            return Err(Error::invalid(symbol.at, format_args!("`{}` {problem}", symbol.name)));
        }
        Ok(())
    }

    fn uses(&self, id: SymbolId) -> bool {
        self.module.contents.symbols.iter().filter_map(|(_, user)| user.function()).any(|user| user.uses.contains(&id))
    }

    fn symbol(&self, name: &str) -> Option<&Symbol> {
        let symbols = &self.module.contents.symbols;
        symbols.find(name).map(|id| &symbols[id])
    }

    /// The linkage of an item in the result. Only one module keeps the definition of a public name.
    fn linkage(&self, name: &str, written: Linkage) -> Linkage {
        let loses = self.symbol(name).is_some_and(is_public)
            && self.names[name].exported.is_some_and(|(owner, _)| owner != self.index);
        if loses { Linkage::Extern } else { written }
    }

    fn is_renamed(&self, word: &str) -> bool {
        let collides = |name: &Name<'_>| name.is_shared && (name.is_public || name.first != self.index);
        self.symbol(word).is_some_and(|symbol| !is_public(symbol) && collides(&self.names[word]))
    }

    fn write(&self, out: &mut String) -> Result<()> {
        let (text, symbols) = (&self.module.text, &self.module.contents.symbols);
        let mut parser = Parser::new(text, 0);
        parser.preamble()?;
        while let Some(item) = parser.item(symbols)? {
            match item {
                Item::Function { linkage, start, header, has_body } => {
                    let (linkage, header_end) = (self.linkage(header.name, linkage), parser.consumed());
                    let end =
                        self.symbol(header.name).filter(|_| has_body).map_or(header_end, |symbol| symbol.span.end);
                    let drops_body = has_body && linkage == Linkage::Extern;
                    *out += directive(linkage);
                    self.copy(out, start..header_end, false);
                    if let (true, None, Some(limit)) =
                        (header.is_kernel && has_body, header.bounds.max_registers, self.max_registers)
                    {
                        let _ = write!(out, " .maxnreg {limit}");
                    }
                    self.copy(out, header_end..if drops_body { header_end } else { end }, false);
                    *out += if drops_body { ";\n" } else { "\n" };
                    parser = Parser::new(text, end);
                }
                Item::Variables { linkage, prefix, declarations } => {
                    for (declaration, span) in declarations {
                        let linkage = self.linkage(declaration.name, linkage);
                        *out += directive(linkage);
                        self.copy(out, prefix.clone(), false);
                        *out += " ";
                        self.copy(out, span, linkage == Linkage::Extern);
                        *out += ";\n";
                    }
                }
                Item::Alias { at, .. } => {
                    self.copy(out, at..parser.consumed(), false);
                    *out += "\n";
                }
            }
        }
        Ok(())
    }

    /// Copies text with its names changed. A function may be called `min`, so opcodes must be told from names.
    fn copy(&self, out: &mut String, span: Range<u32>, stops_at_value: bool) {
        let text = &self.module.text;
        let (mut parser, mut copied, mut end) = (Parser::new(text, span.start), span.start as usize, span.end as usize);
        while let Some((token, word)) = parser.significant_token(span.end) {
            let is_opcode = || text[token.end as usize..].starts_with('.');
            if token.kind == TokenKind::Word && self.is_renamed(word) && !is_opcode() {
                let _ = write!(out, "{}$module{}", &text[copied..token.end as usize], self.index);
                copied = token.end as usize;
            } else if stops_at_value && token.kind == TokenKind::Symbol(b'=') {
                end = token.start as usize;
                break;
            }
        }
        *out += &text[copied..end];
    }
}

fn directive(linkage: Linkage) -> &'static str {
    match linkage {
        Linkage::Private => "",
        Linkage::Visible => ".visible ",
        Linkage::Extern => ".extern ",
        Linkage::Weak => ".weak ",
        Linkage::Common => ".common ",
    }
}
