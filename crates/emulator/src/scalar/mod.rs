//! Scalar instructions, other than loads.

mod arithmetic;
mod state;
mod transfer;

pub use transfer::{Transfer, decode_transfer};

use crate::Class;
use crate::instruction::Step;
use crate::syntax::{Decoded, Statement};

/// Decodes a scalar instruction that falls through to address `next`.
pub fn decode(statement: &Statement, next: u64) -> Decoded<(Class, Step)> {
    match state::decode(statement, next)? {
        Some(decoded) => Ok(decoded),
        None => Ok((Class::Scalar, arithmetic::decode(statement)?)),
    }
}
