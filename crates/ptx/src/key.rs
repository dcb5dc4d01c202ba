//! Hashes of code: cache keys for kernels, and the numbers that stand for function addresses.
//!
//! Both hash tokens, so comments, layout and line information do not affect them.

use std::hash::Hash;

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::load::Contents;
use crate::parse::Parser;
use crate::symbols::{Entity, Symbol};
use crate::syntax::SymbolId;

/// The tokens of a function, each followed by a space.
fn tokens(text: &str, symbol: &Symbol) -> Vec<u8> {
    let mut parser = Parser::new(text, symbol.span.start);
    let mut tokens = Vec::with_capacity(symbol.span.len());
    while let Some((_, token)) = parser.significant_token(symbol.span.end) {
        tokens.extend_from_slice(token.as_bytes());
        tokens.push(b' ');
    }
    tokens
}

/// Kernels are compiled apart, so a function has no one address. An indirect call compares with this number instead.
pub fn function_address(text: &str, function: &Symbol) -> u64 {
    // Never null, and even, because C++ marks pointers to virtual members in the lowest bit.
    xxh3_64(&tokens(text, function)) & !0xf | 1 << 63
}

pub fn kernel_key(text: &str, contents: &Contents, kernel: SymbolId) -> u128 {
    let mut hasher = Xxh3Default::new();
    contents.preamble.version.hash(&mut hasher);
    contents.symbols.registers.iter().for_each(|span| text[span.start as usize..span.end as usize].hash(&mut hasher));
    let (mut pending, mut seen) = (vec![kernel], FxHashSet::from_iter([kernel]));
    while let Some(id) = pending.pop() {
        let symbol = &contents.symbols[id];
        (&symbol.name, symbol.defined).hash(&mut hasher);
        match &symbol.entity {
            Entity::Variable(layout) => layout.hash(&mut hasher),
            Entity::Function(function) => {
                (function.sm, tokens(text, symbol)).hash(&mut hasher);
                function.alias_of.map(|target| &contents.symbols[target].name).hash(&mut hasher);
                let targets =
                    function.indirect_calls.iter().filter_map(|signature| contents.indirect_targets.get(signature));
                for targets in targets.clone() {
                    targets.iter().map(|&id| contents.symbols.address_of(id)).collect::<Vec<_>>().hash(&mut hasher);
                }
                let used = function.uses.iter().chain(&function.alias_of).chain(targets.flatten());
                pending.extend(used.filter(|&&id| seen.insert(id)));
            }
        }
    }
    hasher.digest128()
}
