//! Proves that the sums which a function's `mma`s of halves start from are never subnormal.
//!
//! A product of two halves is a multiple of 2⁻⁴⁸. So adding products to a normal number, or to zero, gives no subnormal
//! `f32` either, and it does not matter whether the hardware flushes them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::reaching::Reaching;
use super::{Function, Graph};
use crate::decode::Effect;
use crate::syntax::{Operand, OperandKind, Statement, Type};

/// The place of C among the operands of `mma` and `wmma`.
const SUMS: usize = 3;

pub fn sums_may_be_subnormal(function: &Function<'_>) -> bool {
    let graph = Graph::of(function);
    let (mut blocks, mut pending) = (FxHashMap::default(), Vec::<(usize, &Operand<'_>)>::new());
    for (index, block) in graph.blocks.iter().enumerate() {
        for (statement, instruction, facts) in function.instructions_in(block.statements.clone()) {
            blocks.insert(statement, index);
            if facts.effects.has(Effect::PassesSubnormals) {
                pending.extend(function.operands(instruction).get(SUMS).map(|sums| (statement, sums)));
            }
        }
    }
    let (mut reaching, mut seen) = (Reaching::new(function, &graph), FxHashSet::default());
    let is_whole = |operand: &Operand<'_>| !matches!(operand.kind, OperandKind::Vector(_));
    while let Some((reader, operand)) = pending.pop() {
        let writers = match operand.kind {
            OperandKind::Register(register) if let Some(&block) = blocks.get(&reader) => {
                reaching.writers(register, block, reader)
            }
            OperandKind::Vector(parts) => {
                pending.extend(parts.of(&function.body.parts).iter().map(|part| (reader, part)));
                continue;
            }
            OperandKind::Constant(constant) => match constant.bits_as(Type::F32).or(constant.bits_as(Type::B32)) {
                Some(bits) if !f32::from_bits(bits as u32).is_subnormal() => continue,
                _ => return true,
            },
            _ => return true,
        };
        for index in writers.into_iter().filter(|&index| seen.insert(index)) {
            let Some(Statement::Instruction(writer)) = function.body.statements.get(index) else { return true };
            let has = |effect| function.facts[index].effects.has(effect);
            match (writer.opcode, function.operands(writer)) {
                ("mov", [to, from]) if is_whole(to) && is_whole(from) => pending.push((index, from)),
                ("selp", [_, first, second, _]) => pending.extend([(index, first), (index, second)]),
                ("add" | "sub" | "mul" | "fma" | "mad", _) if has(Effect::FlushesSubnormals) => {}
                _ if has(Effect::PassesSubnormals) => {}
                _ => return true,
            }
        }
    }
    false
}
