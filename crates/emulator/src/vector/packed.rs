//! `v_pk_` instructions, which are two operations side by side, and `v_fma_mix`, which shares their encoding.

use super::alu::{Alu, Destination};
use super::operands::source;
use super::{find, float};
use crate::syntax::{Constant, Decoded, Operand, Place, Statement, unsupported};
use crate::value::Type;
use crate::wave::sgpr;

/// `name` is the mnemonic after `v_pk_`.
pub fn decode(statement: &mut Statement, name: &str) -> Decoded<[Alu; 2]> {
    let single = match name {
        "add_i16" => "add_nc_i16",
        "add_u16" => "add_nc_u16",
        "sub_i16" => "sub_nc_i16",
        "sub_u16" => "sub_nc_u16",
        _ => name,
    };
    let (operation, clamp) = find(statement, single)?;
    let mut operands = statement.operands()?;
    let &[written, ..] = &operands[..] else { return unsupported(statement.name) };
    let register = written.vector()?;
    // For `v_pk_fmac_f16`.
    operands.push(written);
    let mut selections = [statement.take_bits("op_sel", false)?, statement.take_bits("op_sel_hi", true)?];
    let negations = [statement.take_bits("neg_lo", false)?, statement.take_bits("neg_hi", false)?];
    let is_16_bit = operation.output.is_some_and(Type::is_16_bit);

    let mut half = |high: bool| {
        let mut operands = &operands[1..];
        let selection = &mut selections;
        if name == "mov_b32" && high {
            // Its high word comes from the second source, by the second bit of `op_sel`.
            (operands, selection[1][0]) = (operands.get(1..).unwrap_or_default(), selection[0][1]);
        }
        let sources = operation.inputs.iter().zip(operands).enumerate().map(|(position, (&ty, &operand))| {
            let operand = Operand { negate: negations[usize::from(high)][position], ..operand };
            match (selection[usize::from(high)][position], is_16_bit) {
                (false, _) => source(operand, ty),
                (true, true) => source(Operand { high_half: true, ..operand }, ty),
                (true, false) => source(Operand { place: high_word(operand.place), ..operand }, ty),
            }
        });
        let destination = match is_16_bit {
            true => Destination { clamp, ..Destination::whole(register).half(high) },
            false => Destination { clamp, ..Destination::whole(register + u16::from(high)) },
        };
        let sources = sources.collect::<Decoded<_>>()?;
        Ok::<_, String>(Alu { operation: operation.clone(), sources, destination, flags: [sgpr::DISCARD; 2] })
    };
    Ok([half(false)?, half(true)?])
}

fn high_word(place: Place) -> Place {
    match place {
        Place::Vector(register) => Place::Vector(register + 1),
        Place::Scalar(register) => Place::Scalar(register + 1),
        Place::Constant(Constant::Inline(value)) => Place::Constant(Constant::Inline(value >> 32)),
        Place::Constant(_) | Place::Nothing => Place::Nothing,
    }
}

/// An f32 FMA, each of whose sources may be either half of a register.
pub fn decode_mix(statement: &mut Statement, name: &str) -> Decoded<Alu> {
    let (Some(operation), &[written, a, b, c]) = (float::find("fma_f32"), &statement.operands()?[..]) else {
        return unsupported(statement.name);
    };
    let (high, is_half) = (statement.take_bits("op_sel", false)?, statement.take_bits("op_sel_hi", false)?);
    let sources = [a, b, c].into_iter().enumerate().map(|(position, operand)| match is_half[position] {
        true => source(Operand { high_half: high[position], ..operand }, Type::F16),
        false => source(operand, Type::F32),
    });
    let whole = Destination { clamp: statement.take_flag("clamp"), ..Destination::whole(written.vector()?) };
    let (operation, destination) = match name {
        "fma_mix_f32" => (operation, whole),
        _ => (operation.writing(Type::F16), whole.half(name == "fma_mixhi_f16")),
    };
    Ok(Alu { operation, sources: sources.collect::<Decoded<_>>()?, destination, flags: [sgpr::DISCARD; 2] })
}
