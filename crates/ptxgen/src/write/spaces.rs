//! Finds the state space of the pointers that blocks hand on, and which of a kernel's structs can be read in place.

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::Space;
use crate::syntax::{Block, Operand, Operation, Value};
use crate::types::{Leaf, Type};

/// The operands that an operation's pointer is taken from, if it only passes one on.
fn sources<'o, 'a>(operation: &'o Operation<'a>) -> Option<&'o [Operand<'a>]> {
    match operation.opcode {
        "getelementptr" | "addrspacecast" | "freeze" => operation.operands.get(..1),
        "select" => operation.operands.get(1..),
        "phi" => Some(&operation.operands),
        _ => None,
    }
}

/// The space of a pointer, or `None` while any would do.
fn of_value(value: &Value<'_>, known: &FxHashMap<&str, Space>, of_symbol: &dyn Fn(&str) -> Space) -> Option<Space> {
    match value {
        Value::Local(name) => known.get(name).copied(),
        Value::Global(name) => Some(of_symbol(name)),
        Value::Expression(operation) => of_result(operation, known, of_symbol),
        Value::Undefined => None,
        _ => Some(Space::Generic),
    }
}

fn of_result(
    operation: &Operation<'_>,
    known: &FxHashMap<&str, Space>,
    of_symbol: &dyn Fn(&str) -> Space,
) -> Option<Space> {
    let of = |operand: &Operand<'_>| of_value(&operand.value, known, of_symbol);
    match (operation.opcode, sources(operation)) {
        (_, Some(sources)) => sources.iter().filter_map(of).reduce(joined),
        ("alloca", _) => Some(Space::Local),
        ("load", _) if matches!(operation.ty, Type::Leaf(Leaf::Pointer)) => of(operation.operands.first()?)
            .map(|from| if from == Space::Parameter { Space::Global } else { Space::Generic }),
        _ => Some(Space::Generic),
    }
}

fn joined(a: Space, b: Space) -> Space {
    if a == b { a } else { Space::Generic }
}

/// Adds the spaces of all results to those of the parameters. A name only ever moves towards `Generic`, so this ends.
pub fn infer<'a>(blocks: &[&Block<'a>], known: &mut FxHashMap<&'a str, Space>, of_symbol: &dyn Fn(&str) -> Space) {
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for operation in blocks.iter().flat_map(|block| &block.operations) {
            if let Some((name, space)) = operation.result.zip(of_result(operation, known, of_symbol)) {
                let space = known.get(name).map_or(space, |&before| joined(before, space));
                has_changed |= known.insert(name, space) != Some(space);
            }
        }
    }
}

/// Whether the struct behind `parameter` is only loaded from and copied. Each block follows those that dominate it.
pub fn is_only_read<'a>(blocks: &[&Block<'a>], parameter: &'a str) -> bool {
    let operations = || blocks.iter().flat_map(|block| &block.operations);
    let mut inside = FxHashSet::from_iter([parameter]);
    let is_inside = |inside: &FxHashSet<&str>, operand: &Operand<'_>| matches!(operand.value, Value::Local(name) if inside.contains(name));
    for operation in operations().filter(|operation| operation.opcode == "getelementptr") {
        if operation.operands.first().is_some_and(|base| is_inside(&inside, base)) {
            inside.extend(operation.result);
        }
    }
    operations().all(|operation| {
        let is_copy = operation.callee().is_some_and(|name| name.starts_with("llvm.memcpy."));
        let only_reads = |position, operand: &Operand<'_>| {
            matches!(operation.opcode, "load" | "getelementptr")
                || operand.passing.by_value.is_some()
                || is_copy && position == 2
        };
        operation
            .operands
            .iter()
            .enumerate()
            .all(|(at, operand)| !is_inside(&inside, operand) || only_reads(at, operand))
    })
}
