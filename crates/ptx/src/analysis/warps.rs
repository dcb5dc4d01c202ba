//! Recognises the ways in which programs compute something that is the same in all lanes of a warp.
//!
//! The block's shape is not known here. These take its rows to be whole warps, as the programs that use them do.

use super::Function;
use super::definitions::LONGEST_CHAIN;
use crate::syntax::{Geometry, Instruction, Operand, OperandKind, Special};

pub fn is_uniform<'a>(function: &Function<'a>, instruction: &Instruction<'_>) -> bool {
    let number = |operand: &Operand<'a>| function.constant(operand)?.integer();
    let is_whole_warps = |operand, extra: i64| number(operand).is_some_and(|value| value.wrapping_add(extra) % 32 == 0);
    let has = |names: &[&str]| function.has_modifier(instruction, names);
    match (instruction.opcode, function.operands(instruction)) {
        ("vote" | "redux", _) => true,
        ("shfl", [_, _, lane, bounds, ..]) => has(&["idx"]) && number(lane).is_some() && number(bounds) == Some(31),
        ("mov" | "cvt", [_, source]) => {
            matches!(source.kind, OperandKind::Special(Special::Geometry(Geometry::ThreadId, 1 | 2) | Special::WarpId))
        }
        (opcode @ ("shr" | "div" | "and" | "setp"), [_, index, by]) => {
            let drops_lane = match opcode {
                "shr" => number(by).is_some_and(|bits| bits >= 5),
                "setp" if has(&["gt", "le", "hi", "ls"]) => is_whole_warps(by, 1),
                "setp" => has(&["lt", "ge", "lo", "hs"]) && is_whole_warps(by, 0),
                _ => is_whole_warps(by, 0),
            };
            drops_lane && is_thread_number(function, index, LONGEST_CHAIN)
        }
        _ => false,
    }
}

/// Whether an operand is `%tid.x` plus something.
fn is_thread_number(function: &Function<'_>, operand: &Operand<'_>, steps: usize) -> bool {
    let writer = match operand.kind {
        OperandKind::Special(special) => return special == Special::Geometry(Geometry::ThreadId, 0),
        OperandKind::Register(register) if steps > 0 => function.sole_writer(register),
        _ => None,
    };
    let terms = match writer.map(|writer| (writer.opcode, function.operands(writer))) {
        Some(("mov" | "cvt" | "add", [_, terms @ ..]) | ("mad", [_, _, _, terms @ ..])) => terms,
        _ => &[],
    };
    terms.iter().any(|term| is_thread_number(function, term, steps - 1))
}
