//! RDNA4's floating-point instructions on scalar registers. Each runs as its vector twin, in one lane.

use super::alu::{Alu, Destination, Field};
use super::lower::Lowering;
use super::operands::source;
use crate::instruction::{Step, register_step};
use crate::syntax::{Decoded, Operand, Statement};
use crate::value::Type;
use crate::wave::{sgpr, vgpr};

/// The mnemonic of the twin without `v_`, if the instruction is one of these.
pub fn twin(name: &str) -> Option<&str> {
    let is_float = name.ends_with("_f32") || name.ends_with("_f16") || name.starts_with("s_cvt_");
    name.strip_prefix("v_s_").or(name.strip_prefix("s_")).filter(|_| is_float)
}

pub fn decode(statement: &mut Statement, twin: &str) -> Decoded<Vec<Step>> {
    let high_half = twin == "cvt_hi_f32_f16";
    let (operation, clamp) = super::find(statement, if high_half { "cvt_f32_f16" } else { twin })?;
    let mut operands = statement.operands()?;
    let (mut written, mut destination) = (sgpr::SCC, Destination { clamp, ..Destination::whole(vgpr::PERMUTED) });
    if let Some(ty) = operation.output {
        // It is also the last source of an `s_fmac`.
        written = statement.operand(0)?.scalar_destination()?;
        operands.rotate_left(1);
        destination.field = if ty.is_16_bit() { Field::half(false) } else { Field::WHOLE };
        destination.scale = super::operands::take_scale(statement)?;
    }
    let sources = operands
        .into_iter()
        .zip(&operation.inputs)
        .map(|(operand, ty): (_, &Type)| source(Operand { high_half, ..operand }, *ty));
    let (sources, has_flag) = (sources.collect::<Decoded<_>>()?, operation.has_flag);

    let mut lowering = Lowering::new(statement.context.mode, sgpr::ENABLED);
    lowering.steps.push(register_step(|wave| wave.scalars.set_pair(sgpr::ENABLED, 1)));
    lowering.one(&Alu { operation, sources, destination, flags: [sgpr::ENABLED, sgpr::DISCARD] });
    lowering.steps.push(register_step(move |wave| {
        let result = if has_flag { wave.scalars.get(sgpr::ENABLED) } else { wave.lane(vgpr::PERMUTED, 0) };
        wave.scalars.set(written, result);
    }));
    Ok(lowering.steps)
}
