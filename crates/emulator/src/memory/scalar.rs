//! Scalar loads.

use super::format::Format;
use crate::instruction::{LaneFault, Step, step};
use crate::syntax::{Decoded, Statement, unsupported};
use crate::value::Type;
use crate::wave::{POISON, Scalar, sgpr};
use crate::{Access, FaultKind, Space};

pub fn decode_scalar_load(statement: &mut Statement) -> Decoded<Step> {
    let Some(format) = Format::parse(statement.arch, &[statement.name.trim_start_matches("s_load_")]) else {
        return unsupported(statement.name);
    };
    let (size, destination) = (format.size, statement.operand(0)?.scalar_destination()?);
    if u32::from(destination) + size / 4 > sgpr::ZERO.into() {
        return unsupported(statement.operand_text(0)?);
    }
    let base = statement.operand(1)?.scalar(Type::U64)?;
    let Scalar { register, constant } = statement.operand(2)?.scalar(Type::I64)?;
    let offset = constant.wrapping_add_signed(statement.take_integer("offset")?.unwrap_or(0));
    let is_coherent = statement.take_cache_policy();
    Ok(step(move |wave, bus| {
        let scalars = &mut wave.scalars;
        // The hardware ignores the low bits.
        let address = scalars.pair(base).wrapping_add(scalars.get(register).into()).wrapping_add(offset)
            & !u64::from(size.min(4) - 1);
        // Compilers widen a load past the end of an object when they know that the page goes on.
        let mut words = [POISON.to_le_bytes(); 16];
        let bytes = &mut words.as_flattened_mut()[..size as usize];
        let mut count = if is_coherent { bus.read(address, bytes) } else { 0 };
        while count < bytes.len()
            && let Some(cached) = bus.scalar_line(address.wrapping_add(count as u64))
        {
            let more = cached.len().min(bytes.len() - count);
            bytes[count..][..more].copy_from_slice(&cached[..more]);
            count += more;
        }
        if count == 0 {
            let kind = FaultKind::StrayAccess { address, size, access: Access::Read, space: Space::Global };
            return Err(LaneFault::new(kind, None));
        }
        let registers = &mut scalars.registers[usize::from(destination)..][..size.div_ceil(4) as usize];
        registers.iter_mut().zip(words).for_each(|(register, word)| *register = u32::from_le_bytes(word));
        if size < 4 {
            registers[0] = format.extend(registers[0]);
        }
        wave.activity.polled |= is_coherent;
        Ok(())
    }))
}
