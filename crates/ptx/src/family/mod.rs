//! The instructions, by family. Each is one [`Rule`], which both checks it and lowers it.

mod address;
mod atomic;
pub mod barrier;
mod bits;
pub mod call;
mod compare;
mod control;
mod convert;
mod float;
pub mod hint;
mod integer;
pub mod matrix;
mod memory;
mod movement;
pub mod newer;
mod older;
pub mod ordering;
pub mod runtime;
pub mod special;
pub mod stack;
pub mod synchronize;
mod texture;
mod video;
mod warp;

use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::syntax::Type;

/// Takes an instruction's modifiers and operands, and ends in [`Decoder::emit`].
pub type Rule = fn(&mut Decoder<'_>) -> Result<Done>;

/// Finds the rule for an opcode, if the opcode belongs to the family.
type Family = fn(&str) -> Option<Rule>;

/// The commonest come first.
const FAMILIES: [Family; 22] = [
    memory::rule,
    movement::rule,
    compare::rule,
    control::rule,
    bits::rule,
    convert::rule,
    integer::rule,
    float::rule,
    address::rule,
    call::rule,
    warp::rule,
    barrier::rule,
    atomic::rule,
    ordering::rule,
    hint::rule,
    stack::rule,
    matrix::rule,
    synchronize::rule,
    texture::rule,
    video::rule,
    runtime::rule,
    newer::rule,
];

pub fn decode(d: &mut Decoder<'_>) -> Result<Done> {
    // The arithmetic families share opcodes such as `add`, so the first type chooses among them.
    let arithmetic: Family = match d.peek_type() {
        Some(Type::F32 | Type::F64 | Type::F16 | Type::F16x2 | Type::BF16 | Type::BF16x2) => float::rule,
        _ => integer::rule,
    };
    newer::take_redundant_modifiers(d);
    let opcode = d.opcode();
    match arithmetic(opcode).or_else(|| FAMILIES.iter().find_map(|family| family(opcode))) {
        Some(rule) => rule(d),
        None => Err(d.invalid("there is no such instruction")),
    }
}
