//! Scalar loads.

use super::bus::Bus;
use super::format::Format;
use crate::instruction::{LaneFault, Outcome, Step, step};
use crate::syntax::{Decoded, Statement, unsupported};
use crate::value::Type;
use crate::wave::{POISON, Scalar, Wave, sgpr};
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
    let load = Load { format, destination, base, register, offset, is_coherent };
    Ok(match size {
        _ if is_coherent => load.step::<0>(),
        4 => load.step::<1>(),
        8 => load.step::<2>(),
        16 => load.step::<4>(),
        32 => load.step::<8>(),
        64 => load.step::<16>(),
        _ => load.step::<0>(),
    })
}

#[derive(Clone, Copy)]
struct Load {
    format: Format,
    destination: u8,
    base: Scalar,
    register: u8,
    offset: u64,
    is_coherent: bool,
}

impl Load {
    /// Unless `WORDS` is 0, it has that many and may take them straight from a line of the cache.
    fn step<const WORDS: usize>(self) -> Step {
        step(
            #[inline(always)]
            move |wave, bus| {
                let scalars = &mut wave.scalars;
                let address =
                    scalars.pair(self.base).wrapping_add(scalars.get(self.register).into()).wrapping_add(self.offset);
                // The hardware ignores the low bits.
                let address = address & !u64::from(if WORDS == 0 { self.format.size.min(4) - 1 } else { 3 });
                let line = if WORDS == 0 { None } else { bus.scalar_line(address) };
                let Some(words) = line.and_then(|line| line.as_chunks().0.first_chunk::<WORDS>()) else {
                    return self.piece_together(wave, bus, address);
                };
                scalars.registers[usize::from(self.destination)..][..WORDS]
                    .copy_from_slice(&words.map(u32::from_le_bytes));
                Ok(())
            },
        )
    }

    #[inline(never)]
    fn piece_together(&self, wave: &mut Wave, bus: &mut Bus, address: u64) -> Outcome {
        let Self { format, destination, is_coherent, .. } = *self;
        let size = format.size;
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
        let registers = &mut wave.scalars.registers[usize::from(destination)..][..size.div_ceil(4) as usize];
        registers.iter_mut().zip(words).for_each(|(register, word)| *register = u32::from_le_bytes(word));
        if size < 4 {
            registers[0] = format.extend(registers[0]);
        }
        wave.activity.polled |= is_coherent;
        Ok(())
    }
}
