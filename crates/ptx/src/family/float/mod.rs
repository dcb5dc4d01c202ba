//! The float instructions.

use super::Rule;

pub fn rule(_opcode: &str) -> Option<Rule> {
    None
}
