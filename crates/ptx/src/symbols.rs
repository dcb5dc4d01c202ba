//! A module's symbol table: all that is kept of its functions and variables after the load.

use std::ops::{Index, IndexMut, Range};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Version;
use crate::diagnostic::{Error, Result};
use crate::syntax::{Layout, Linkage, Signature, SymbolId};

/// A module-level name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Symbol {
    pub name: Box<str>,
    /// The offset of the name in the definition, or failing that, in the first declaration.
    pub at: u32,
    pub linkage: Linkage,
    /// The text of that definition or declaration, after its linkage directive.
    pub span: Range<u32>,
    pub defined: bool,
    pub entity: Entity,
    /// The symbols whose addresses are in a variable's initial value.
    pub initial_uses: Box<[SymbolId]>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entity {
    Variable(Layout),
    Function(Function),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Function {
    pub is_kernel: bool,
    /// The number in the last `.target` before it.
    pub sm: u32,
    /// Bytes of the `.shared` variables that it declares and names.
    pub shared_bytes: u64,
    /// Empty for a kernel.
    pub signature: Signature,
    /// The symbols that its body names, each once, in order of first use.
    pub uses: Box<[SymbolId]>,
    /// The signatures of its indirect calls.
    pub indirect_calls: Box<[Signature]>,
    /// The function that `.alias` makes it another name for.
    pub alias_of: Option<SymbolId>,
    /// The number that stands for its address, if the module takes that.
    pub address: Option<u64>,
}

impl Symbol {
    pub fn function(&self) -> Option<&Function> {
        match &self.entity {
            Entity::Function(function) => Some(function),
            Entity::Variable(_) => None,
        }
    }

    pub fn function_mut(&mut self) -> Option<&mut Function> {
        match &mut self.entity {
            Entity::Function(function) => Some(function),
            Entity::Variable(_) => None,
        }
    }

    pub fn layout(&self) -> Option<&Layout> {
        match &self.entity {
            Entity::Variable(layout) => Some(layout),
            Entity::Function(_) => None,
        }
    }

    /// The symbols that its body, initial value or alias names.
    pub fn uses(&self) -> impl Iterator<Item = SymbolId> {
        let of_function =
            self.function().into_iter().flat_map(|function| function.uses.iter().chain(&function.alias_of));
        of_function.chain(&self.initial_uses).copied()
    }

    /// Whether two declarations can be of the same thing.
    pub fn agrees_with(&self, other: &Self) -> bool {
        match (&self.entity, &other.entity) {
            (Entity::Variable(a), Entity::Variable(b)) => {
                let any_size = a.size == 0 || b.size == 0 || self.linkage == Linkage::Common;
                (a.space, a.opaque) == (b.space, b.opaque)
                    && (a.size == b.size || any_size || other.linkage == Linkage::Common)
            }
            (Entity::Function(a), Entity::Function(b)) => a.is_kernel == b.is_kernel && a.signature == b.signature,
            _ => false,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Symbols {
    /// The module's `.version`, on which its grammar depends.
    pub version: Version,
    /// The text of each declaration of registers outside a function. Each kernel has those as its own.
    pub registers: Vec<Range<u32>>,
    symbols: Vec<Symbol>,
    by_name: FxHashMap<Box<str>, SymbolId>,
}

impl Symbols {
    pub fn new(version: Version) -> Self {
        Self { version, registers: Vec::new(), symbols: Vec::new(), by_name: FxHashMap::default() }
    }

    pub fn find(&self, name: &str) -> Option<SymbolId> {
        self.by_name.get(name).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (SymbolId, &Symbol)> {
        (0..).map(SymbolId).zip(&self.symbols)
    }

    /// Adds a symbol, or merges it with an earlier declaration of the same name.
    pub fn declare(&mut self, symbol: Symbol) -> Result<SymbolId> {
        let Some(id) = self.find(&symbol.name) else {
            let id = SymbolId(self.symbols.len() as u32);
            self.by_name.insert(symbol.name.clone(), id);
            self.symbols.push(symbol);
            return Ok(id);
        };
        let earlier = &mut self[id];
        if earlier.defined && symbol.defined {
            return Err(Error::invalid(symbol.at, format_args!("`{}` is defined twice", symbol.name)));
        }
        if !earlier.agrees_with(&symbol) {
            let cause = format_args!("`{}` does not match its earlier declaration", symbol.name);
            return Err(Error::invalid(symbol.at, cause));
        }
        if symbol.defined {
            let exported = symbol.linkage == Linkage::Private && earlier.linkage != Linkage::Extern;
            let linkage = if exported { earlier.linkage } else { symbol.linkage };
            *earlier = Symbol { linkage, ..symbol };
        }
        Ok(id)
    }

    /// The number that stands for the address of a function. The module must take that address somewhere.
    pub fn address_of(&self, id: SymbolId) -> u64 {
        self[self.resolve_alias(id)].function().and_then(|function| function.address).unwrap_or_default()
    }

    /// The function that `id` is an alias of, or `id` itself.
    pub fn resolve_alias(&self, id: SymbolId) -> SymbolId {
        self[id].function().and_then(|function| function.alias_of).unwrap_or(id)
    }
}

impl Index<SymbolId> for Symbols {
    type Output = Symbol;

    fn index(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.0 as usize]
    }
}

impl IndexMut<SymbolId> for Symbols {
    fn index_mut(&mut self, id: SymbolId) -> &mut Symbol {
        &mut self.symbols[id.0 as usize]
    }
}
