//! `vmad`, a multiply-add with negation, scaling and saturation.

use super::{Operation, Part};
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::family::integer::{clamp, range};
use crate::ir::{Ty, Value};

pub fn multiply_add(d: &mut Decoder<'_>) -> Result<Done> {
    let Operation { result, operands, saturates, .. } = Operation::decode(d)?;
    let (plus_one, shift) = (d.flag("po"), d.choice(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0));
    let destination = d.destination(result)?;
    let (a, b, c) = (d.selected_source(operands[0])?, d.selected_source(operands[1])?, d.selected_source(result)?);
    let (a_part, b_part, negates_product) = (Part::of(d, &a)?, Part::of(d, &b)?, a.negated != b.negated);
    d.ensure(c.selector.is_empty(), "the addend cannot have a selector")?;
    d.ensure(!(negates_product && c.negated), "it cannot negate both the product and the addend")?;
    d.ensure(!(plus_one && (a.negated || b.negated || c.negated)), "`.po` allows no negation")?;
    d.emit(|e| {
        let signed = operands.iter().any(|ty| ty.is_signed()) || negates_product || c.negated;
        // NVIDIA's hardware takes every whole word as signed, whatever the types say.
        let read = |part: Part, source| {
            if part.bits == 32 { e.resize(e.get(source), Ty::I64, true) } else { part.read(e, source) }
        };
        let mut product = e.mul(read(a_part, a.operand), read(b_part, b.operand));
        if negates_product {
            product = e.not(product);
        }
        let addend = if c.negated { e.not(e.get(c.operand)) } else { e.get(c.operand) };
        let carry = Value::i64((plus_one || negates_product || c.negated).into());
        let sum = e.add(e.add(product, e.resize(addend, Ty::I64, true)), carry);
        let scaled = e.binary(if signed { "ashr" } else { "lshr" }, sum, shift);
        e.set(destination, e.zext(if saturates { clamp(e, scaled, true, range(32, signed)) } else { scaled }, Ty::I32));
    })
}
