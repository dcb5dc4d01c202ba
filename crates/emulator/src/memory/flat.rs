//! `flat_`, `global_` and `scratch_` instructions.

use super::transfer::{Action, Addresses, transfer};
use crate::instruction::{Step, step};
use crate::syntax::{Decoded, Place, Statement, unsupported};
use crate::value::Type;
use crate::wave::{Scalar, vgpr};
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
    let step = step(
        #[inline(always)]
        move |wave, bus| {
            let base = wave.scalars.pair(base).wrapping_add_signed(offset);
            for (half, active) in wave.scalars.active_halves() {
                // They are copied, since a load may overwrite them.
                let (low, high) = (wave.files[half][register], wave.files[half][register + 1]);
                let addresses = Addresses { space, base, low: &low, high: is_pair.then_some(&high), half, active };
                transfer(wave, bus, &action, &addresses)?;
            }
            Ok(())
        },
    );
    Ok((class, step))
}
