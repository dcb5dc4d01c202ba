//! The names through which modules depend on each other.

use crate::symbols::Symbol;
use crate::syntax::Linkage;
use crate::{Diagnostic, Module};

/// What a module defines for others, and what it only declares.
#[derive(Debug)]
pub struct PublicNames {
    /// Functions, kernels and variables.
    pub defined: Vec<Box<str>>,
    /// Those that another module may define.
    pub declared: Vec<Box<str>>,
}

impl PublicNames {
    /// For a text that may not load by itself.
    pub fn read(text: &[u8]) -> Result<Self, Diagnostic> {
        Module::load_unlinked("", text.into()).map(|module| Self::of(&module))
    }

    /// For a loaded module.
    pub fn of(module: &Module) -> Self {
        let names = |test: fn(&Symbol) -> bool| {
            module
                .contents
                .symbols
                .iter()
                .filter(|(_, symbol)| test(symbol))
                .map(|(_, symbol)| symbol.name.clone())
                .collect()
        };
        Self { defined: names(|it| it.defined && it.linkage != Linkage::Private), declared: names(|it| !it.defined) }
    }
}
