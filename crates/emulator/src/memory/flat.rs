//! `flat_`, `global_` and `scratch_` instructions.

use super::bus::Bus;
use super::transfer::{Action, Addresses, transfer, transfer_inline};
use crate::instruction::{Outcome, Step, step};
use crate::syntax::{Decoded, Place, Statement, unsupported};
use crate::value::Type;
use crate::wave::{Scalar, Wave, vgpr};
use crate::{Class, Space};

pub fn decode_vector_access(statement: &mut Statement) -> Decoded<(Class, Step)> {
    let name = statement.name;
    let (class, space) = match name.split_once('_').unwrap_or_default().0 {
        "flat" => (Class::Flat, None),
        "global" => (Class::Global, Some(Space::Global)),
        "scratch" => (Class::Scratch, Some(Space::Scratch)),
        _ => return unsupported(name),
    };
    let mut operands = statement.operands()?;
    let base = if space.is_some() { operands.pop() } else { None }.filter(|base| base.place != Place::Nothing);
    let (vector, action) = match operands[..] {
        [destination, address] if name.contains("_load_") => (address, Action::decode(statement, destination, None)?),
        [ref returned @ .., address, data] => (address, Action::decode(statement, data, returned.first().copied())?),
        _ => return unsupported(name),
    };
    // The vector operand is the whole address, or a 32-bit part of it. Scratch may do without.
    let is_pair = base.is_none() && class != Class::Scratch;
    let register = usize::from(if vector.place == Place::Nothing { vgpr::ZERO } else { vector.vector()? });
    let base = base.map_or(Ok(Scalar::constant(0)), |base| base.scalar(Type::U64))?;
    let offset = statement.take_integer("offset")?.unwrap_or(0);
    let site = Site { space, base, offset, register, is_pair };
    let step = match (class, action) {
        (Class::Global, Action::Load { format, destination, is_coherent }) => {
            site.global_step(move || Action::Load { format, destination, is_coherent })
        }
        (Class::Global, Action::Store { format, source }) => site.global_step(move || Action::Store { format, source }),
        _ => site.step(
            #[inline(always)]
            move |wave, bus, addresses| transfer(wave, bus, &action, &addresses),
        ),
    };
    Ok((class, step))
}

/// Where an instruction's addresses come from.
#[derive(Clone, Copy)]
struct Site {
    space: Option<Space>,
    base: Scalar,
    offset: i64,
    register: usize,
    is_pair: bool,
}

impl Site {
    fn global_step(self, action: impl Fn() -> Action + Send + Sync + 'static) -> Step {
        self.step(
            #[inline(always)]
            move |wave, bus, addresses| {
                transfer_inline(wave, bus, action(), Addresses { space: Some(Space::Global), ..addresses })
            },
        )
    }

    fn step(self, serve: impl Fn(&mut Wave, &mut Bus, Addresses) -> Outcome + Send + Sync + 'static) -> Step {
        let Self { space, base, offset, register, is_pair } = self;
        let hint = register + usize::from(base.register) / 2;
        step(
            #[inline(always)]
            move |wave, bus| {
                let base = wave.scalars.pair(base).wrapping_add_signed(offset);
                for (half, active) in wave.scalars.active_halves() {
                    // They are copied, since a load may overwrite them.
                    let (low, high) = (wave.files[half][register], wave.files[half][register + 1]);
                    serve(
                        wave,
                        bus,
                        Addresses { space, base, low: &low, high: is_pair.then_some(&high), half, active, hint },
                    )?;
                }
                Ok(())
            },
        )
    }
}
