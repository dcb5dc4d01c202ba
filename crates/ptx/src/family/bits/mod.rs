//! Logic, shifts, and the instructions that find, move and count bits.

mod fields;
mod logic;
mod permute;
mod search;
mod shift;

pub use fields::{field, with_field};

use super::Rule;

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "and" | "or" | "xor" => logic::binary,
        "shl" | "shr" => shift::shift,
        "not" => logic::not,
        "cnot" => logic::logical_not,
        "lop3" => logic::lookup,
        "shf" => shift::funnel,
        "prmt" => permute::permute,
        "bfe" => fields::extract,
        "bfi" => fields::insert,
        "bmsk" => fields::mask,
        "szext" => fields::extend,
        "brev" => fields::reverse,
        "popc" | "clz" => search::count,
        "bfind" => search::find_highest,
        "fns" => search::find_nth,
        _ => return None,
    })
}
