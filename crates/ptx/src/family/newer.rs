//! The newer instructions.

use super::Rule;

pub fn rule(_opcode: &str) -> Option<Rule> {
    None
}

pub const ADVICE: &str = "it needs a GPU newer than sm_86; build for sm_86";

pub fn is_newer_form(_d: &crate::decode::Decoder<'_>) -> bool {
    false
}
