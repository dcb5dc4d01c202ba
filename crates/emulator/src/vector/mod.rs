//! Vector instructions.
//!
//! Most are an [`Operation`] on each lane, found in one of the tables, inside an [`Alu`] that holds operands and
//! modifiers. Those that move data between lanes, and the matrix instructions, stand apart.

mod adder;
mod alu;
mod approximate;
mod compare;
mod convert;
mod divide;
mod dot;
mod dpp;
mod element;
mod float;
mod integer;
mod lanes;
mod lower;
mod matrix;
mod operands;
mod operation;
mod packed;
mod real;
mod uniform;

pub use lanes::decode_lds_permute;
pub use matrix::Workspace;

use crate::Class;
use crate::instruction::Step;
use crate::syntax::{Decoded, Statement, unsupported};
use crate::wave::sgpr;
use alu::Alu;
use lower::Lowering;
use operation::Operation;

pub fn runs_scalar_instruction(name: &str) -> bool {
    uniform::twin(name).is_some()
}

pub fn decode(statement: &mut Statement) -> Decoded<(Class, Vec<Step>)> {
    let name = statement.name.trim_start_matches("v_");
    if let Some(twin) = uniform::twin(statement.name) {
        let class = if statement.name.starts_with("s_") { Class::Scalar } else { Class::Vector };
        return Ok((class, uniform::decode(statement, twin)?));
    } else if name.starts_with("wmma_") || name.starts_with("mfma_") {
        return Ok((Class::Matrix, vec![matrix::decode(statement)?]));
    } else if let Some(step) = lanes::decode(statement)? {
        return Ok((Class::Vector, vec![step]));
    }
    let mut lowering = Lowering::new(statement.context.mode, sgpr::EXEC);
    let moves = [("movrels_b32", 0b0001), ("movreld_b32", 0b1000), ("movrelsd_b32", 0b1001)];
    if let Some(name) = name.strip_prefix("pk_") {
        lowering.pair(&packed::decode(statement, name)?);
    } else if name.starts_with("swap_b") {
        lowering.pair(&lanes::swap(statement)?);
    } else if let Some((_, indexed)) = moves.into_iter().find(|relative| relative.0 == name) {
        lowering.indexed(decode_alu(statement, "mov_b32")?, indexed, u32::MAX);
    } else {
        let mut alu = decode_alu(statement, name)?;
        if let Some(permute) = dpp::decode(statement, &mut alu)? {
            lowering = Lowering::new(statement.context.mode, sgpr::ENABLED);
            lowering.steps.push(permute);
        }
        lowering.indexed(alu, statement.context.indexed_operands, 0xff);
    }
    Ok((Class::Vector, lowering.steps))
}

/// Decodes the two halves of a `v_dual_` instruction.
pub fn decode_dual([x, y]: [&mut Statement; 2]) -> Decoded<Vec<Step>> {
    let mut lowering = Lowering::new(x.context.mode, sgpr::EXEC);
    let half = |statement: &mut Statement| {
        let alu = decode_alu(statement, statement.name.trim_start_matches("v_dual_"))?;
        statement.finish().map(|()| alu)
    };
    lowering.pair(&[half(x)?, half(y)?]);
    Ok(lowering.steps)
}

fn decode_alu(statement: &mut Statement, name: &str) -> Decoded<Alu> {
    if name.starts_with("fma_mix") {
        return packed::decode_mix(statement, name);
    }
    let (operation, clamp) = find(statement, name)?;
    operands::decode(statement, operation, clamp)
}

/// Returns the operation, and whether its result is a float that must be clamped.
fn find(statement: &mut Statement, name: &str) -> Decoded<(Operation, bool)> {
    let clamp = statement.take_flag("clamp");
    if name.starts_with("dot") {
        return dot::find(statement, name, clamp);
    }
    if let Some(operation) = integer::find_saturating(name).filter(|_| clamp) {
        return Ok((operation, false));
    }
    let tables = [integer::find, compare::find, convert::find, float::find];
    match tables.into_iter().find_map(|find| find(name)) {
        Some(operation) if clamp && !operation.makes_float() => unsupported("clamp"),
        Some(operation) => Ok((operation, clamp)),
        None => unsupported(statement.name),
    }
}
