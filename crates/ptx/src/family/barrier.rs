//! The barrier instructions.

use super::Rule;

pub fn rule(_opcode: &str) -> Option<Rule> {
    None
}

/// What `bar.red` computes from the threads' predicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Count,
    All,
    Any,
}

/// One `bar` or `barrier` instruction, with its operands read.
#[derive(Clone, Copy, Debug)]
pub struct Barrier {
    pub number: crate::ir::Value,
    /// How many threads take part, if not the whole block.
    pub threads: Option<crate::ir::Value>,
    /// False for `arrive`.
    pub waits: bool,
    /// The reduction and this thread's predicate.
    pub reduction: Option<(Reduction, crate::ir::Value)>,
}
