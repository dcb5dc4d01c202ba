//! Video instructions with one result, which may be combined with or merged into a third operand.

use super::{Operation, Part, positive};
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::family::bits::with_field;
use crate::family::integer::{clamp, range};
use crate::ir::{Ty, Value};
use crate::syntax::Type::{S32, U32};

pub fn operation(d: &mut Decoder<'_>) -> Result<Done> {
    let operation = Operation::decode(d)?;
    let clamps =
        operation.name.starts_with("vsh").then(|| d.one_of(&[("clamp", true), ("wrap", false)])).transpose()?;
    let second = d.any(&["add", "min", "max"]);
    let result = d.selected_destination(operation.result).and_then(|result| positive(d, result))?;
    let (place, result) = (Part::of(d, &result)?, result.operand);
    let mut selected = |ty| {
        let source = d.selected_source(ty).and_then(|source| positive(d, source))?;
        Part::of(d, &source).map(|part| (part, source.operand))
    };
    let sources = [selected(operation.operands[0])?, selected(operation.operands[1])?];
    let merges = place.bits < 32;
    d.ensure(!merges || second.is_none(), "it cannot both merge and have a second operation")?;
    let third = if merges || second.is_some() { Some(d.source(result.ty)?) } else { d.optional_source(result.ty)? };
    if departs_from_manual(operation, second, place, sources.map(|(part, _)| part)) {
        return Err(d.unsupported("NVIDIA's hardware does not do what the manual says of this form"));
    }
    d.emit(|e| {
        let ([a, b], signed) = (sources.map(|(part, source)| part.read(e, source)), result.ty.is_signed());
        let b = match clamps {
            Some(true) => e.intrinsic("umin", &[b, Value::i64(32)]),
            Some(false) => e.and(b, 31),
            None => b,
        };
        let mut value = operation.apply(e, a, b);
        if operation.saturates {
            value = clamp(e, value, true, range(place.bits, signed));
        }
        let word = |value| e.zext(value, Ty::I32);
        let value = match (third.map(|third| e.get(third)), second) {
            (Some(c), Some(_)) => e.add(word(value), c),
            (Some(c), None) if merges => with_field(e, c, place.start, place.bits, word(value)),
            _ => word(value),
        };
        e.set(result, value);
    })
}

/// Whether the form is of a kind for which an H100 or H200 has given other results than the manual's.
fn departs_from_manual(operation: Operation<'_>, second: Option<&str>, place: Part, [a, b]: [Part; 2]) -> bool {
    let saturates_words = match operation.name {
        "vshr" => b.bits == 32,
        // These types are known to follow the manual.
        _ if (operation.result, operation.operands, a.bits, b.bits) == (S32, [U32, S32], 32, 32) => false,
        _ => a.bits == 32 || b.bits == 32,
    };
    matches!(second, Some("min" | "max"))
        || (place.start, place.bits) == (16, 16)
        || operation.saturates && (place.bits < 32 || saturates_words || operation.name == "vshl")
}
