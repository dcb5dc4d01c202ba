//! Integer products, alone or with an addend.

use super::INTEGERS;
use super::carry::Addition;
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::ir::{Ty, Value};
use crate::lower::Emitter;
use crate::syntax::Type::{S16, S32, S64, U16, U32, U64};

/// The part of the full product that is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Low,
    High,
    Whole,
}

pub fn multiply(d: &mut Decoder<'_>) -> Result<Done> {
    let part = d.one_of(&[("lo", Part::Low), ("hi", Part::High), ("wide", Part::Whole)])?;
    let addition = (d.opcode() != "mul").then(|| Addition::decode(d, part == Part::High)).transpose()?;
    d.ensure(part != Part::Whole || !addition.is_some_and(Addition::carries), "`.wide` cannot use the carry flag")?;
    let types = if part == Part::Whole { &[U16, U32, S16, S32] } else { INTEGERS };
    let ty = d.ty(addition.map_or(types, |addition| addition.types(types)))?;
    let result_type = match (part, ty) {
        (Part::Whole, U16) => U32,
        (Part::Whole, S16) => S32,
        (Part::Whole, U32) => U64,
        (Part::Whole, _) => S64,
        _ => ty,
    };
    let (result, [a, b]) = (d.destination(result_type)?, d.sources(ty)?);
    let addend = addition.map(|_| d.source(result_type)).transpose()?;
    d.emit(|e| {
        let (a, b) = (e.get(a), e.get(b));
        let product = match part {
            Part::Low if a.ty == Ty::I64 => {
                let (a, b) = with_a_hidden_factor(e, a, b);
                e.mul(a, b)
            }
            Part::Low => e.mul(a, b),
            Part::High => e.zext(e.lshr(whole_product(e, a, b, ty.is_signed()), ty.bits()), a.ty),
            Part::Whole => whole_product(e, a, b, ty.is_signed()),
        };
        e.set(
            result,
            addition.zip(addend).map_or(product, |(addition, c)| addition.apply(e, false, product, e.get(c))),
        );
    })
}

pub fn multiply_24(d: &mut Decoder<'_>) -> Result<Done> {
    let high = d.one_of(&[("lo", false), ("hi", true)])?;
    let adds = d.opcode() == "mad24";
    let saturate = adds && high && d.flag("sat");
    let ty = d.ty(if saturate { &[S32] } else { &[U32, S32] })?;
    let (result, factors) = (d.destination(ty)?, d.sources(ty)?);
    let addend = adds.then(|| d.source(ty)).transpose()?;
    d.emit(|e| {
        let [a, b] = factors.map(|factor| e.resize(e.zext(e.get(factor), Ty::Int(24)), Ty::I32, ty.is_signed()));
        let product =
            if high { e.zext(e.lshr(whole_product(e, a, b, ty.is_signed()), 16), Ty::I32) } else { e.mul(a, b) };
        let value = match addend {
            Some(c) if saturate => e.intrinsic("sadd.sat", &[product, e.get(c)]),
            Some(c) => e.add(product, e.get(c)),
            None => product,
        };
        e.set(result, value);
    })
}

/// Before version 19, LLVM makes an unsigned product signed if it sees that both factors fit in 24 bits with a sign.
fn with_a_hidden_factor(e: &Emitter<'_>, a: Value, b: Value) -> (Value, Value) {
    let (shown, hidden) = if a.constant().is_some() { (b, a) } else { (a, b) };
    if e.unit.target.llvm >= 19 || a.ty.bits() < 32 || hidden.constant().is_some_and(u64::is_power_of_two) {
        return (a, b);
    }
    let zero = e.value(Ty::I32, "call i32 asm \"s_mov_b32 $0, 0\", \"=s\"() nounwind willreturn memory(none)");
    (shown, e.xor(hidden, e.zext(zero, a.ty)))
}

fn whole_product(e: &Emitter<'_>, a: Value, b: Value, signed: bool) -> Value {
    let (wide, (a, b)) = (Ty::Int(2 * a.ty.bits()), with_a_hidden_factor(e, a, b));
    e.mul(e.resize(a, wide, signed), e.resize(b, wide, signed))
}
