//! `trap`, and the functions that NVIDIA's driver provides to every module.

use super::Rule;
use crate::ir::{Value, Values};
use crate::lower::Emitter;

pub fn rule(_opcode: &str) -> Option<Rule> {
    None
}

/// Whether a module may call this function without defining it.
pub fn provides(name: &str) -> bool {
    matches!(name, "vprintf" | "__assertfail" | "malloc" | "free")
}

/// Lowers a call of a provided function. Arguments and results are integers as wide as the module declares them.
pub fn call(e: &Emitter<'_>, name: &str, _arguments: &[Value]) -> Values {
    e.refuse(format_args!("`{name}` is not written yet"));
    Values::new()
}
