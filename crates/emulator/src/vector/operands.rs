//! Binds an operation to the operands and modifiers of its instruction, in the VOP1, VOP2, VOP3 and SDWA encodings.

use super::alu::{Alu, Destination, Field, Origin, Rest, Selection, Source};
use super::operation::Operation;
use crate::syntax::{Decoded, Operand, Place, Statement, unsupported};
use crate::value::Type;
use crate::wave::{sgpr, vgpr};

pub fn decode(statement: &mut Statement, operation: Operation, clamp: bool) -> Decoded<Alu> {
    let mut operands = statement.operands()?.into_iter();
    let mut next = || operands.next().ok_or("an operand is missing");
    let written = operation.output.map(|_| next()).transpose()?;
    let writes_exec = statement.name.starts_with("v_cmpx_");
    let mut flags = [sgpr::DISCARD, if writes_exec { sgpr::EXEC } else { sgpr::DISCARD }];
    if operation.has_flag && (statement.arch.is_cdna() || !writes_exec) {
        flags[0] = next()?.scalar_destination()?;
    }

    // `op_sel` has a bit for each source that is written out, and then one for the destination.
    let high_halves = statement.take_list("op_sel")?.unwrap_or_default();
    let writes_high = high_halves.last() == Some(&1) || written.is_some_and(|operand| operand.high_half);
    let is_packed = statement.name.starts_with("v_dot");
    let mut sources = smallvec::SmallVec::new();
    for (position, &ty) in operation.inputs.iter().enumerate() {
        // What is not written out is VCC, or the accumulator of a `v_fmac`.
        let operand = match (next(), ty, written) {
            (Ok(operand), ..) => {
                let high = high_halves.get(position) == Some(&1) && ty.is_16_bit();
                Operand { high_half: operand.high_half || high, ..operand }
            }
            (_, Type::Flag, _) => Operand::plain(Place::Scalar(sgpr::VCC)),
            (_, _, Some(written)) => Operand { high_half: writes_high && ty.is_16_bit(), ..written },
            (Err(missing), ..) => return Err(missing.into()),
        };
        let mut source = source(operand, ty)?;
        if let Some(field) = take_field(statement, ["src0_sel", "src1_sel", "", ""][position])? {
            source.selection = if operand.sign_extend { Selection::Signed(field) } else { Selection::Unsigned(field) };
        }
        sources.push(source);
    }
    if next().is_ok() {
        return Err("there are too many operands".into());
    }
    if is_packed {
        super::dot::modify_sources(statement, &mut sources, &high_halves)?;
    }

    let mut destination = Destination::whole(written.map_or(Ok(vgpr::DISCARD), Operand::vector)?);
    if operation.output.is_some_and(Type::is_16_bit) {
        destination.field = Field::half(writes_high);
        destination.rest = if keeps_other_half(statement, &operation) { Rest::Keep } else { Rest::Zero };
    }
    if let Some(field) = take_field(statement, "dst_sel")? {
        destination.field = field;
        destination.rest = match statement.take("dst_unused") {
            Some("UNUSED_SEXT") => Rest::Sign,
            Some("UNUSED_PRESERVE") => Rest::Keep,
            _ => Rest::Zero,
        };
        if operation.output.is_some_and(Type::is_16_bit) && field == Field::WHOLE {
            (destination.field, destination.rest) = (Field::half(false), Rest::Zero);
        }
    }
    if operation.makes_float() {
        destination.scale = take_scale(statement)?;
        destination.clamp = clamp;
    }
    Ok(Alu { operation, sources, destination, flags })
}

pub fn take_scale(statement: &mut Statement) -> Decoded<Option<f32>> {
    let (multiplier, divisor) = (statement.take_integer("mul")?, statement.take_integer("div")?);
    Ok(multiplier.map(|by| by as f32).or(divisor.map(|by| 1.0 / by as f32)))
}

pub fn source(operand: Operand, ty: Type) -> Decoded<Source> {
    let origin = match operand.place {
        Place::Vector(register) if ty != Type::Flag => Origin::Vector(register),
        _ if ty == Type::Flag => Origin::Mask(operand.scalar(Type::U64)?),
        _ => Origin::Scalar(operand.scalar(ty)?),
    };
    let sign = if ty.is_16_bit() { 1 << 15 } else { 1 << 31 };
    Ok(Source {
        origin,
        ty,
        selection: if operand.high_half { Selection::Unsigned(Field::half(true)) } else { Selection::Whole },
        absolute: if operand.absolute { sign } else { 0 },
        negate: if operand.negate { sign } else { 0 },
    })
}

/// On CDNA, 16-bit instructions from before `op_sel` clear the high half.
fn keeps_other_half(statement: &Statement, operation: &Operation) -> bool {
    let name = statement.name;
    !statement.arch.is_cdna()
        || matches!(name, "v_add_nc_i16" | "v_sub_nc_i16")
        || operation.inputs.len() == 3
            && !["legacy", "v_mac", "v_madak", "v_madmk"].iter().any(|part| name.contains(part))
}

fn take_field(statement: &mut Statement, name: &str) -> Decoded<Option<Field>> {
    let Some(text) = statement.take(name) else { return Ok(None) };
    let (offset, width) = match text {
        "BYTE_0" => (0, 8),
        "BYTE_1" => (8, 8),
        "BYTE_2" => (16, 8),
        "BYTE_3" => (24, 8),
        "WORD_0" => (0, 16),
        "WORD_1" => (16, 16),
        "DWORD" => (0, 32),
        _ => return unsupported(text),
    };
    Ok(Some(Field { offset, width }))
}
