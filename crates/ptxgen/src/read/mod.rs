//! Indexes a module's text. It relies on the way that LLVM prints it, with each statement on a line of its own.

mod metadata;
mod operations;
mod tokens;
mod values;

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::Result;
use crate::syntax::{Function, Linkage, Operand, Symbol, Variable};
use crate::types::Type;
pub use tokens::unescaped;
use tokens::{Reader, Token};

#[derive(Default)]
pub struct Module<'a> {
    /// In the order of the text.
    pub symbols: Vec<Symbol<'a>>,
    pub indices: FxHashMap<&'a str, usize>,
    /// The text of `asm` statements outside any function.
    pub assembly: String,
    type_texts: FxHashMap<&'a str, &'a str>,
    types: RefCell<FxHashMap<&'a str, Type>>,
    attributes: FxHashMap<&'a str, &'a str>,
    metadata: FxHashMap<u32, &'a str>,
}

fn linkage(words: &[&str]) -> Linkage {
    let of = |word: &&str| match *word {
        "internal" | "private" => Some(Linkage::Private),
        "declare" | "external" | "extern_weak" => Some(Linkage::Undefined),
        "weak" | "weak_odr" | "linkonce" | "linkonce_odr" | "available_externally" | "common" => Some(Linkage::Weak),
        _ => None,
    };
    words.iter().find_map(of).unwrap_or(Linkage::Public)
}

impl<'a> Module<'a> {
    pub fn read(mut text: &'a str) -> Result<Self> {
        let (mut module, mut statements) = (Self::default(), Vec::new());
        while !text.is_empty() {
            let (line, mut rest) = text.split_once('\n').unwrap_or((text, ""));
            let (name, definition) = line.split_once(" = ").unwrap_or_default();
            if line.starts_with("define ") {
                let body;
                (body, rest) = rest.split_once("\n}").ok_or("a function has no end")?;
                statements.push((line, body));
            } else if line.starts_with('@') || line.starts_with("declare ") {
                statements.push((line, ""));
            } else if let Some((name, definition)) = line.strip_prefix('%').and_then(|it| it.split_once(" = type ")) {
                module.type_texts.insert(name.trim_matches('"'), definition);
            } else if let Some(number) = name.strip_prefix("attributes #") {
                module.attributes.insert(number, definition);
            } else if let Some(Ok(number)) = name.strip_prefix('!').map(str::parse) {
                module.metadata.insert(number, definition);
            } else if let Some(quoted) = line.strip_prefix("module asm ") {
                module.assembly += &(String::from_utf8_lossy(&unescaped(quoted.trim_matches('"'))) + "\n");
            }
            text = rest;
        }
        for (line, body) in statements {
            let mut reader = Reader::new(&module, line);
            let (name, symbol) = match reader.next {
                Token::Global(name) => (name, reader.variable(name)?),
                _ => reader.function(body).map(|function| (function.name, Symbol::Function(function)))?,
            };
            module.indices.insert(name, module.symbols.len());
            module.symbols.push(symbol);
        }
        let mut notes: Vec<_> = module.metadata.iter().filter(|(_, node)| node.starts_with("!{ptr @")).collect();
        notes.sort_unstable();
        notes.into_iter().map(|(_, &node)| node).collect::<Vec<_>>().into_iter().for_each(|node| module.annotate(node));
        Ok(module)
    }

    pub fn symbol(&self, name: &str) -> Option<&Symbol<'a>> {
        self.indices.get(name).map(|&index| &self.symbols[index])
    }

    pub fn initial_value(&self, name: &str) -> Option<&Operand<'a>> {
        let Symbol::Variable(variable) = self.symbol(name)? else { return None };
        variable.initial.as_ref()
    }

    fn named_type(&self, name: &'a str, depth: u32) -> Result<Type> {
        if let Some(ty) = self.types.borrow().get(name) {
            return Ok(ty.clone());
        }
        let text = self.type_texts.get(name).ok_or_else(|| format!("the type `{name}` is not defined"))?;
        let mut reader = Reader::new(self, text);
        reader.depth = depth;
        reader.ty().inspect(|ty| _ = self.types.borrow_mut().insert(name, ty.clone()))
    }
}

impl<'a> Reader<'_, 'a> {
    fn variable(&mut self, name: &'a str) -> Result<Symbol<'a>> {
        self.take();
        self.expect('=')?;
        let (mut words, mut address_space) = (Vec::new(), 0);
        while !matches!(words.last(), Some(&("global" | "constant" | "alias"))) {
            match self.take() {
                Token::Word("addrspace") => address_space = (self.expect('(')?, self.number()?, self.expect(')')?).1,
                Token::Word(word) => words.push(word),
                _ => return self.unexpected(),
            }
        }
        let (ty, linkage) = (self.ty()?, linkage(&words));
        if words.contains(&"alias") {
            self.skip_parentheses();
            self.expect(',')?;
            return self.operand().map(Symbol::Alias);
        }
        let initial = (linkage != Linkage::Undefined).then(|| self.operand_of(&ty)).transpose()?;
        let mut layout = ty.layout();
        while self.next != Token::End {
            if self.take() == Token::Word("align") {
                layout.align = self.number()?;
            }
        }
        let is_set_outside = words.contains(&"externally_initialized");
        Ok(Symbol::Variable(Variable { name, linkage, address_space, is_set_outside, layout, initial }))
    }

    fn function(&mut self, body: &'a str) -> Result<Function<'a>> {
        let is_declaration = self.eat_word("declare");
        while let Token::Metadata(_) = self.next {
            self.take();
        }
        let ((words, result_passing), result) = (self.words()?, self.ty()?);
        let Token::Global(name) = self.take() else { return self.unexpected() };
        self.expect('(')?;
        let parameters =
            self.list(')', |this| if this.eat_word("...") { Ok(None) } else { this.operand().map(Some) })?;
        let (mut attributes, mut location) = ("", None);
        while self.next != Token::End {
            match (self.take(), self.next) {
                (Token::Attributes(number), _) => attributes = self.module.attributes.get(number).unwrap_or(&""),
                (Token::Metadata("dbg"), Token::Metadata(number)) => location = number.parse().ok(),
                _ => {}
            }
        }
        let bound = |(key, directive)| Some((directive, attributes.split_once::<&str>(key)?.1.split('"').next()?));
        let bounds = [("\"nvvm.maxntid\"=\"", "maxntid"), ("\"nvvm.minctasm\"=\"", "minnctapersm")];
        Ok(Function {
            name,
            linkage: if is_declaration { Linkage::Undefined } else { linkage(&words) },
            is_kernel: words.contains(&"ptx_kernel"),
            result,
            result_passing,
            is_variadic: parameters.iter().any(Option::is_none),
            parameters: parameters.into_iter().flatten().collect(),
            bounds: bounds.into_iter().filter_map(bound).collect(),
            location,
            body,
        })
    }
}
