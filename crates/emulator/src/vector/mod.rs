//! Vector instructions.
//!
//! Most are an [`Operation`] on each lane, found in one of the tables, inside an [`Alu`] that deals with operands,
//! modifiers, MODE and EXEC. Those that move data between lanes, and the matrix instructions, stand apart.

mod alu;
mod compare;
mod convert;
mod divide;
mod dot;
mod dpp;
mod float;
mod integer;
mod lanes;
mod matrix;
mod operands;
mod operation;
mod packed;
mod real;

pub use lanes::decode_lds_permute;

use crate::Class;
use crate::instruction::Step;
use crate::syntax::{Decoded, Statement, unsupported};
use alu::Alu;
use operation::Operation;

pub fn decode(statement: &mut Statement) -> Decoded<(Class, Step)> {
    let name = statement.name.trim_start_matches("v_");
    if name.starts_with("wmma_") || name.starts_with("mfma_") {
        return Ok((Class::Matrix, matrix::decode(statement)?));
    }
    let step = if let Some(step) = lanes::decode(statement)? {
        step
    } else if let Some(name) = name.strip_prefix("pk_") {
        alu::pair_step(packed::decode(statement, name)?)
    } else {
        let mut alu = decode_alu(statement, name)?;
        match dpp::decode(statement, &mut alu)? {
            Some(dpp) => dpp.step(alu),
            None => alu.step(),
        }
    };
    Ok((Class::Vector, step))
}

/// Decodes the two halves of a `v_dual_` instruction.
pub fn decode_dual([x, y]: [Statement; 2]) -> Decoded<Step> {
    let half = |mut statement: Statement| {
        let name = statement.name.trim_start_matches("v_dual_");
        let alu = decode_alu(&mut statement, name)?;
        statement.finish().map(|()| alu)
    };
    Ok(alu::pair_step([half(x)?, half(y)?]))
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
