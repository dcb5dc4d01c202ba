//! `flat_`, `global_` and `scratch_` instructions.

use super::atomic::Atomic;
use super::transfer::{Action, Format, perform};
use crate::instruction::Step;
use crate::simd::{LANES, accelerated};
use crate::syntax::{Decoded, Place, Statement, unsupported};
use crate::value::Type;
use crate::wave::{RegisterFile, Scalar, Scalars};
use crate::{Class, Space};

/// How each lane's address is formed.
#[derive(Clone, Copy)]
enum Address {
    /// A pair of vector registers.
    Vector(u16),
    /// A 64-bit scalar, plus an unsigned vector register.
    Based(Scalar, u16),
    /// A 32-bit sum of a scalar and a vector register, either of which may be absent.
    Private(Scalar, Option<u16>),
}

impl Address {
    #[inline(always)]
    fn compute(self, file: &RegisterFile, scalars: &Scalars, offset: i64) -> [u64; LANES] {
        let mut addresses = [0; LANES];
        let lanes = addresses.iter_mut().enumerate();
        match self {
            Self::Vector(register) => {
                let (low, high) = (&file[usize::from(register)], &file[usize::from(register) + 1]);
                for (lane, address) in lanes {
                    *address = (u64::from(low[lane]) | u64::from(high[lane]) << 32).wrapping_add_signed(offset);
                }
            }
            Self::Based(base, register) => {
                let (base, row) = (scalars.pair(base).wrapping_add_signed(offset), &file[usize::from(register)]);
                for (lane, address) in lanes {
                    *address = base.wrapping_add(row[lane].into());
                }
            }
            Self::Private(base, register) => {
                let base = scalars.word(base, 0).wrapping_add(offset as u32);
                let row = register.map(|register| file[usize::from(register)]).unwrap_or_default();
                for (lane, address) in lanes {
                    *address = base.wrapping_add(row[lane]).into();
                }
            }
        }
        addresses
    }
}

pub fn decode_vector_access(statement: &mut Statement) -> Decoded<(Class, Step)> {
    let name = statement.name;
    let words: Vec<_> = name.split('_').collect();
    let (class, space, verb, rest) = match &words[..] {
        ["flat", verb, rest @ ..] => (Class::Flat, None, *verb, rest),
        ["global", verb, rest @ ..] => (Class::Global, Some(Space::Global), *verb, rest),
        ["scratch", verb, rest @ ..] => (Class::Scratch, Some(Space::Scratch), *verb, rest),
        _ => return unsupported(name),
    };
    let mut operands = statement.operands()?;
    let base = if space.is_some() { operands.pop() } else { None };
    let (vector, action) = match (verb, Format::parse(rest), Atomic::parse(rest), &operands[..]) {
        ("load", Some(format), _, [destination, address]) => {
            (address, Action::Load { format, destination: destination.vector()? })
        }
        ("store", Some(format), _, [address, source]) => (address, Action::Store { format, source: source.vector()? }),
        ("atomic", _, Some(atomic), [destination @ .., address, data]) => {
            let first = data.vector()?;
            let second = if atomic.has_second { first + atomic.size as u16 / 4 } else { first };
            let destination = destination.first().map(|operand| operand.vector()).transpose()?;
            (address, Action::Atomic { atomic, data: [first, second], destination })
        }
        _ => return unsupported(name),
    };
    let address = match base {
        Some(base) if class == Class::Scratch => Address::Private(base.scalar(Type::B32)?, vector.vector().ok()),
        Some(base) if base.place != Place::Nothing => Address::Based(base.scalar(Type::U64)?, vector.vector()?),
        _ => Address::Vector(vector.vector()?),
    };
    let offset = statement.take_integer("offset")?.unwrap_or(0);
    let polls = statement.take_cache_policy() && verb == "load" && class != Class::Scratch;
    let actions = [action];
    let step: Step = Box::new(move |wave, bus| {
        wave.activity.polled |= polls;
        accelerated(
            #[inline(always)]
            || {
                perform(
                    wave,
                    bus,
                    space,
                    &actions,
                    #[inline(always)]
                    |file, scalars, _| address.compute(file, scalars, offset),
                )
            },
        )
    });
    Ok((class, step))
}
