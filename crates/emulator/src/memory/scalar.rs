//! Scalar loads.

use super::transfer::Format;
use crate::instruction::{LaneFault, Step};
use crate::syntax::{Decoded, Statement, unsupported};
use crate::value::Type;
use crate::wave::{POISON, Scalar, sgpr};
use crate::{Access, FaultKind, Space};

pub fn decode_scalar_load(statement: &mut Statement) -> Decoded<Step> {
    let Some(Format { size, .. }) = Format::parse(&[statement.name.trim_start_matches("s_load_")]) else {
        return unsupported(statement.name);
    };
    let destination = statement.operand(0)?.scalar_destination()?;
    if u32::from(destination) + size / 4 > sgpr::ZERO.into() {
        return unsupported(statement.operand_text(0)?);
    }
    let base = statement.operand(1)?.scalar(Type::U64)?;
    let Scalar { register, constant } = statement.operand(2)?.scalar(Type::I64)?;
    let offset = constant.wrapping_add_signed(statement.take_integer("offset")?.unwrap_or(0));
    let polls = statement.take_cache_policy();
    Ok(Box::new(move |wave, bus| {
        let scalars = &mut wave.scalars;
        // The hardware ignores the two low bits.
        let address = scalars.pair(base).wrapping_add(scalars.get(register).into()).wrapping_add(offset) & !3;
        // Compilers widen a load past the end of an object when they know that the page goes on.
        let mut words = [POISON.to_le_bytes(); 16];
        let words = &mut words[..size as usize / 4];
        if bus.read(address, words.as_flattened_mut()) == 0 {
            let kind = FaultKind::StrayAccess { address, size, access: Access::Read, space: Space::Global };
            return Err(LaneFault::new(kind, None));
        }
        for (register, word) in scalars.registers[usize::from(destination)..].iter_mut().zip(words) {
            *register = u32::from_le_bytes(*word);
        }
        wave.activity.polled |= polls;
        Ok(())
    }))
}
