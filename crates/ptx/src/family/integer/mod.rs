//! Integer arithmetic.

use super::Rule;
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::syntax::Type::{S16, S32, S64, U16, U32, U64};

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "add" => add,
        _ => return None,
    })
}

fn add(d: &mut Decoder<'_>) -> Result<Done> {
    let saturate = d.flag("sat");
    let ty = d.ty(if saturate { &[S32] } else { &[U16, U32, U64, S16, S32, S64] })?;
    let (result, [a, b]) = (d.destination(ty)?, d.sources(ty)?);
    d.emit(|e| {
        let (a, b) = (e.get(a), e.get(b));
        e.set(result, if saturate { e.intrinsic("sadd.sat", &[a, b]) } else { e.add(a, b) });
    })
}
