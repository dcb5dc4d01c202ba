//! Bitwise logic, on predicates too.

use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::ir::{Builder, Value};
use crate::syntax::Type::{B16, B32, B64, Pred};

pub fn binary(d: &mut Decoder<'_>) -> Result<Done> {
    let (operation, ty) = (d.opcode(), d.ty(&[Pred, B16, B32, B64])?);
    let (result, [a, b]) = (d.destination(ty)?, d.sources(ty)?);
    d.emit(|e| e.set(result, e.binary(operation, e.get(a), e.get(b))))
}

pub fn not(d: &mut Decoder<'_>) -> Result<Done> {
    let ty = d.ty(&[Pred, B16, B32, B64])?;
    let (result, a) = (d.destination(ty)?, d.source(ty)?);
    d.emit(|e| e.set(result, e.not(e.get(a))))
}

pub fn logical_not(d: &mut Decoder<'_>) -> Result<Done> {
    let ty = d.ty(&[B16, B32, B64])?;
    let (result, a) = (d.destination(ty)?, d.source(ty)?);
    d.emit(|e| {
        let a = e.get(a);
        e.set(result, e.zext(e.icmp("eq", a, 0), a.ty));
    })
}

pub fn lookup(d: &mut Decoder<'_>) -> Result<Done> {
    let combine = d.any(&["and", "or"]);
    d.since(if combine.is_some() { 70 } else { 50 })?;
    let ty = d.ty(&[B32])?;
    let (result, nonzero) = match combine {
        Some(_) => d.destination_pair(ty).map(|(result, nonzero)| (result, Some(nonzero)))?,
        None => (d.destination(ty)?, None),
    };
    let (inputs, table) = (d.sources(ty)?, d.immediate()? as u8);
    let other = combine.map(|_| d.source(Pred)).transpose()?;
    d.emit(|e| {
        let value = evaluate(e, table, inputs.map(|input| e.get(input)));
        if let (Some(combine), Some(nonzero), Some(other)) = (combine, nonzero, other) {
            e.set(nonzero, e.binary(combine, e.icmp("ne", value, 0), e.get(other)));
        }
        e.set(result, value);
    })
}

/// The truth tables of a function when input `index` is held at 0, and at 1.
fn cofactors(table: u8, index: usize) -> (u8, u8) {
    let (is_set, distance) = ([0xF0, 0xCC, 0xAA][index], 4 >> index);
    let (at_zero, at_one) = (table & !is_set, table & is_set);
    (at_zero | at_zero << distance, at_one | at_one >> distance)
}

/// Writes the function with this truth table. An input that joins the rest by one operation is split off first.
fn evaluate(e: &Builder<'_>, table: u8, inputs: [Value; 3]) -> Value {
    let used = (0..3).map(|index| (inputs[index], cofactors(table, index))).filter(|(_, (zero, one))| zero != one);
    let is_simple = |zero: u8, one: u8| zero == !one || [zero, one].iter().any(|rest| matches!(rest, 0 | 0xFF));
    let Some((input, (zero, one))) = used.min_by_key(|&(_, (zero, one))| !is_simple(zero, one)) else {
        return Value::i32(if table == 0 { 0 } else { u32::MAX });
    };
    let rest = |table| evaluate(e, table, inputs);
    match (zero, one) {
        (0, 0xFF) => input,
        (0, _) => e.and(input, rest(one)),
        (_, 0xFF) => e.or(input, rest(zero)),
        _ if zero == !one => e.xor(input, rest(zero)),
        (_, 0) => e.and(e.not(input), rest(zero)),
        (0xFF, _) => e.or(e.not(input), rest(one)),
        _ => e.or(e.and(input, rest(one)), e.and(e.not(input), rest(zero))),
    }
}
