//! Joins modules into one PTX text.
//!
//! Functions and variables keep their text and order. A private name that another module uses too gets a suffix, and a
//! weak definition that loses becomes a declaration.

mod resolve;

use std::fmt::Write;
use std::ops::Range;

use resolve::{Name, Resolution, is_public};

use crate::diagnostic::Result;
use crate::parse::{Item, Parser, TokenKind};
use crate::symbols::Symbol;
use crate::syntax::Linkage;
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

/// Joins modules into one PTX text. Kernels with no limit on their registers get `max_registers`.
pub fn link(inputs: &[LinkInput], max_registers: Option<u32>) -> std::result::Result<String, Diagnostic> {
    let modules = || inputs.iter().map(|input| &input.0);
    let has_device_runtime = modules().any(|module| {
        let symbols = &module.contents.symbols;
        symbols.find("cudaCGGetIntrinsicHandle").is_some_and(|id| symbols[id].defined)
    });
    let grid =
        has_device_runtime.then(|| Module::load("cuhip's grid barrier", include_str!("grid.ptx"))).transpose()?;
    let resolution = Resolution::new(modules().collect(), grid.as_ref())?;
    let version = modules().map(Module::version).max().unwrap_or(Version::KNOWN);
    let (sm, variant) =
        modules().map(|module| (module.sm(), module.contents.preamble.variant)).max().unwrap_or((50, None));
    let mut text = format!(".version {version}\n.target sm_{sm}{}\n.address_size 64\n", String::from_iter(variant));
    for (index, module) in modules().chain(&grid).enumerate() {
        let part = Part { index, module, resolution: &resolution, max_registers };
        part.write(&mut text).map_err(|error| module.render(error))?;
    }
    Ok(text)
}

/// One module on its way into the result.
struct Part<'a> {
    index: usize,
    module: &'a Module,
    resolution: &'a Resolution<'a>,
    max_registers: Option<u32>,
}

impl Part<'_> {
    fn is_left_out(&self, name: &str) -> bool {
        self.module.contents.symbols.find(name).is_some_and(|id| self.resolution.left_out.contains(&(self.index, id)))
    }

    fn symbol(&self, name: &str) -> Option<&Symbol> {
        let symbols = &self.module.contents.symbols;
        symbols.find(name).map(|id| &symbols[id])
    }

    /// The linkage of an item in the result. Only one module keeps the definition of a public name.
    fn linkage(&self, name: &str, written: Linkage) -> Linkage {
        let place = self.module.contents.symbols.find(name).map(|id| (self.index, id));
        let loses = place.is_some_and(|place| self.resolution.definition(place) != place);
        if loses { Linkage::Extern } else { written }
    }

    fn is_renamed(&self, word: &str) -> bool {
        let collides = |name: &Name| name.is_shared && (name.is_public || name.first != self.index);
        self.symbol(word).is_some_and(|symbol| !is_public(symbol) && collides(&self.resolution.names[word]))
    }

    fn write(&self, out: &mut String) -> Result<()> {
        let (text, symbols) = (&self.module.text, &self.module.contents.symbols);
        let mut parser = Parser::new(text, 0);
        // An early target has rules of its own, which must go on holding for its functions.
        let _ = writeln!(out, ".target sm_{}", parser.preamble()?.sm);
        while let Some(item) = parser.item(symbols)? {
            match item {
                Item::Function { linkage, start, header, has_body } => {
                    let (linkage, header_end) = (self.linkage(header.name, linkage), parser.consumed());
                    let end =
                        self.symbol(header.name).filter(|_| has_body).map_or(header_end, |symbol| symbol.span.end);
                    parser = Parser::new(text, end);
                    if self.is_left_out(header.name) {
                        continue;
                    }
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
                Item::Registers(_) => {}
                Item::Target(sm) => _ = writeln!(out, ".target sm_{sm}"),
                Item::Alias { alias, .. } if self.is_left_out(&symbols[alias].name) => {}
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
