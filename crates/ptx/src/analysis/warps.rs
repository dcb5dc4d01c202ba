//! Recognises the ways in which programs compute something that is the same in all lanes of a warp.
//!
//! The block's shape is not known here. These take its rows to be whole warps, as the programs that use them do.

use super::Function;
use super::definitions::LONGEST_CHAIN;
use crate::syntax::{Constant, Geometry, Instruction, Operand, OperandKind, Special};

/// Unless it `is_strict`, it also takes masks to be full, and what is added to `%tid.x` to be a number of whole warps.
pub fn is_uniform<'a>(function: &Function<'a>, instruction: &Instruction<'_>, is_strict: bool) -> bool {
    let number = |operand: &Operand<'a>| function.constant(operand)?.integer();
    let is_whole_warps = |operand, extra: i64| number(operand).is_some_and(|value| value.wrapping_add(extra) % 32 == 0);
    let has = |names: &[&str]| function.has_modifier(instruction, names);
    match (instruction.opcode, function.operands(instruction)) {
        ("vote" | "redux" | "shfl", [.., mask]) if is_strict && number(mask).map(|it| it as u32) != Some(u32::MAX) => {
            false
        }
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
            let is_number = if is_strict { is_lane_of_row } else { is_thread_number };
            drops_lane && is_number(function, index, LONGEST_CHAIN)
        }
        _ => false,
    }
}

/// Whether an operand is `%tid.x` plus something.
fn is_thread_number<'a>(function: &Function<'a>, operand: &Operand<'a>, steps: usize) -> bool {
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

/// Whether an operand is `%tid.x`, plus a multiple of 32 that the warp shares.
fn is_lane_of_row<'a>(function: &Function<'a>, operand: &Operand<'a>, steps: usize) -> bool {
    let is = |operand: &Operand<'a>, geometry, axis| {
        function.original(operand.kind) == OperandKind::Special(Special::Geometry(geometry, axis))
    };
    let is_whole_warps = |it| {
        is(it, Geometry::BlockSize, 0)
            || function.constant(it).and_then(Constant::integer).is_some_and(|it| it % 32 == 0)
    };
    let is_shared =
        |it| (0..3).any(|axis| is(it, Geometry::BlockId, axis) || axis > 0 && is(it, Geometry::ThreadId, axis));
    let writer = if let OperandKind::Register(it) = operand.kind { function.sole_writer(it) } else { None };
    match writer
        .filter(|it| steps > 0 && function.has_modifier(it, &["lo"]))
        .map(|it| (it.opcode, function.operands(it)))
    {
        Some(("mad", [_, a, b, rest])) => {
            (is_whole_warps(a) && is_shared(b) || is_whole_warps(b) && is_shared(a))
                && is_lane_of_row(function, rest, steps - 1)
        }
        _ => is(operand, Geometry::ThreadId, 0),
    }
}
