//! `buffer_` instructions in their raw form: a descriptor in four scalar registers gives a base and a size.
//! RDNA2 and CDNA2 also reach scratch with them.

use super::bus::Bus;
use super::format::Format;
use super::transfer::{Action, Addresses, transfer};
use crate::instruction::{LaneFault, Outcome, Step, step};
use crate::simd::{Row, accelerated};
use crate::syntax::{Decoded, Statement, unsupported};
use crate::value::Type;
use crate::wave::{Scalar, Wave, vgpr};
use crate::{FaultKind, Space};

/// The top of a descriptor's first two words, which hold the stride, for scratch.
const SWIZZLED: u64 = 0x8000;
/// The first two words of the descriptor through which older GPUs reach scratch.
pub const SCRATCH_BUFFER: u64 = SWIZZLED << 48;

pub fn decode_buffer_access(statement: &mut Statement) -> Decoded<Step> {
    let [data, vector, descriptor, scalar_offset] = statement.operands()?[..] else {
        return unsupported(statement.name);
    };
    let returned = statement.returns_old_value().then_some(data);
    let action = Action::decode(statement, data, returned)?;
    let register = usize::from(if statement.take_flag("offen") { vector.vector()? } else { vgpr::ZERO });
    let (descriptor, scalar_offset) = (descriptor.scalar_destination()?, scalar_offset.scalar(Type::B32)?);
    let offset = statement.take_integer("offset")?.unwrap_or(0) as u32;
    Ok(step(
        #[inline(always)]
        move |wave, bus| {
            let scalars = &wave.scalars;
            let (start, skipped) = (scalars.pair(Scalar::register(descriptor)), scalars.word(scalar_offset, 0));
            let (space, base, len) = match start >> 48 {
                // The scalar offset counts against the size, and does not wrap.
                0 => (Space::Global, start + u64::from(skipped), scalars.get(descriptor + 2).saturating_sub(skipped)),
                // Here it counts the bytes of all lanes.
                SWIZZLED => {
                    (Space::Scratch, u64::from(skipped.wrapping_add(start as u32)) / scalars.wave_size as u64, u32::MAX)
                }
                _ => return Err(LaneFault::new(FaultKind::UnknownInstruction("the buffer is not raw".into()), None)),
            };
            for (half, active) in scalars.active_halves() {
                let mut low = wave.files[half][register];
                low.update(|vector_offset| vector_offset.wrapping_add(offset));
                let inside =
                    if space == Space::Scratch { active } else { active & lanes_within(&low, action.size(), len) };
                let addresses = Addresses {
                    space: Some(space),
                    base,
                    low: &low,
                    high: None,
                    half,
                    active: inside,
                    hint: descriptor.into(),
                };
                transfer(wave, bus, &action, &addresses)?;
                if inside != active {
                    clip(wave, bus, &action, &Addresses { active: active & !inside, ..addresses }, len)?;
                }
            }
            Ok(())
        },
    ))
}

#[inline(always)]
fn lanes_within(offsets: &Row, size: u32, len: u32) -> u32 {
    len.checked_sub(size).map_or(0, |last| offsets.lanes_where(|offset| offset <= last))
}

/// For lanes that reach beyond the buffer. Each word counts by itself: outside, it reads as 0 and is not stored.
#[inline(never)]
fn clip(wave: &mut Wave, bus: &mut Bus, action: &Action, addresses: &Addresses, len: u32) -> Outcome {
    accelerated(
        #[inline(always)]
        || {
            let Addresses { base, low, half, active, .. } = *addresses;
            action.skip(&mut wave.files[half], active);
            for word in 0..(action.size() as u16 / 4).saturating_sub(1) {
                let (format, skipped) = (Format::WORD, 4 * u32::from(word));
                let action = match *action {
                    Action::Load { destination, is_coherent, .. } => {
                        Action::Load { format, destination: destination + word, is_coherent }
                    }
                    Action::Store { source, .. } => Action::Store { format, source: source + word },
                    Action::Atomic { .. } => break,
                };
                let (base, active) = (base + u64::from(skipped), active & lanes_within(low, skipped + 4, len));
                transfer(wave, bus, &action, &Addresses { base, active, ..*addresses })?;
            }
            Ok(())
        },
    )
}
