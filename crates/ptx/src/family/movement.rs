//! `mov`: copies, packs and unpacks registers, and takes addresses.

use super::{Rule, address};
use crate::decode::{Decoder, Done, Source, Sources};
use crate::diagnostic::Result;
use crate::ir::Ty;
use crate::syntax::Type::{self, *};
use crate::syntax::{Class, Operand};

const TYPES: &[Type] = &[Pred, B16, B32, B64, B128, U16, U32, U64, S16, S32, S64, F32, F64];

pub fn rule(opcode: &str) -> Option<Rule> {
    (opcode == "mov").then_some(mov)
}

fn mov(d: &mut Decoder<'_>) -> Result<Done> {
    let lanes = d.lanes();
    let ty = d.ty(TYPES)?;
    if ty == B128 {
        d.since(70)?;
    }
    match d.remaining() {
        _ if lanes > 1 => vector(d, ty, lanes),
        [_, operand] if operand.kind.name().is_some() => address::take(d, ty),
        [whole, _] if let count @ 2.. = d.parts(whole).len() => unpack(d, ty, count),
        [_, whole] if let count @ 2.. = d.parts(whole).len() => pack(d, ty, count),
        _ => {
            let result = d.destination_vector(ty, 1)?[0];
            let operand = d.operand()?;
            let value = source(d, &d.parts(operand).first().copied().unwrap_or(*operand), ty)?;
            d.emit(|e| e.set(result, e.get(value)))
        }
    }
}

fn source(d: &mut Decoder<'_>, operand: &Operand<'_>, ty: Type) -> Result<Source> {
    d.as_special(operand, ty).unwrap_or_else(|| d.as_source(operand, ty))
}

fn vector(d: &mut Decoder<'_>, ty: Type, lanes: usize) -> Result<Done> {
    let results = d.destination_vector(ty, lanes)?;
    let operand = d.operand()?;
    let values: Sources = d.elements(operand, lanes)?.iter().map(|part| source(d, part, ty)).collect::<Result<_>>()?;
    d.emit(|e| e.set_all(&results, &e.get_all(&values)))
}

/// The type of each of the `count` parts of a `whole`.
fn part_type(d: &Decoder<'_>, whole: Type, count: usize) -> Result<Type> {
    let part =
        Type::of_bits(whole.bits() / count as u32).filter(|_| whole.class() == Class::Bits && matches!(count, 2 | 4));
    part.ok_or_else(|| d.invalid(format_args!("a {whole} value cannot be made of {count} parts")))
}

fn pack(d: &mut Decoder<'_>, ty: Type, count: usize) -> Result<Done> {
    let part = part_type(d, ty, count)?;
    let (result, parts) = (d.destination(ty)?, d.source_vector(part, count)?);
    d.emit(|e| e.set(result, e.vector(&e.get_all(&parts))))
}

fn unpack(d: &mut Decoder<'_>, ty: Type, count: usize) -> Result<Done> {
    let part = part_type(d, ty, count)?;
    let (parts, whole) = (d.destination_vector(part, count)?, d.source(ty)?);
    d.ensure(parts.iter().any(|part| part.register.is_some()), "every part is `_`")?;
    d.emit(|e| e.set_all(&parts, &e.elements(e.bitcast(e.get(whole), Ty::Int(part.bits()).vector(count as u32)))))
}
