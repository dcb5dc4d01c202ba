//! Comparisons, and the selections that depend on them.

mod comparison;

use comparison::Comparison;
pub use comparison::condition;

use super::Rule;
use super::float::form::Form;
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::ir::{Ty, Value};
use crate::syntax::OperandKind;
use crate::syntax::Type::{
    self, B16, B32, B64, BF16, BF16x2, F16, F16x2, F32, F64, Pred, S16, S32, S64, U16, U32, U64,
};

const COMPARED: &[Type] = &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64, F16, BF16, F16x2, BF16x2];
const SELECTED: &[Type] = COMPARED.split_at(11).0;
const SELECTED_OR_HALF: &[Type] = COMPARED.split_at(12).0;
const SCALARS: &[Type] = COMPARED.split_at(13).0;

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "setp" => set_predicate,
        "selp" => select,
        "set" => set_value,
        "slct" => select_by_sign,
        "testp" => classify,
        _ => return None,
    })
}

fn set_predicate(d: &mut Decoder<'_>) -> Result<Done> {
    let form = Form::decode(d, COMPARED)?;
    let has_second = d.remaining().first().is_some_and(|operand| matches!(operand.kind, OperandKind::Pair(_)));
    d.ensure(!has_second || !matches!(form.ty, F16 | BF16), "it has only one result for this type")?;
    let (first, second) = d.destination_pair(Pred)?;
    let comparison = Comparison::decode(d, form)?;
    d.emit(|e| {
        // The second result is the upper lane of a pair, and otherwise the opposite of the first.
        let lanes = e.elements(comparison.test(e));
        let other = has_second.then(|| comparison.combine(e, lanes.get(1).copied().unwrap_or_else(|| e.not(lanes[0]))));
        e.set(first, comparison.combine(e, lanes[0]));
        if let Some(other) = other {
            e.set(second, other);
        }
    })
}

fn set_value(d: &mut Decoder<'_>) -> Result<Done> {
    let ty = d.ty(&[U16, S16, U32, S32, F16, BF16, F32, F16x2, BF16x2])?;
    let compared = d.ty(match ty {
        U16 | S16 => &[F16, BF16],
        U32 | S32 => COMPARED,
        F16 => SELECTED_OR_HALF,
        BF16 => SCALARS,
        F32 => SELECTED,
        _ => std::slice::from_ref(&ty),
    })?;
    match ty {
        F16 => d.since(53)?,
        BF16 => d.since(90)?,
        _ => {}
    }
    let form = Form::of(d, compared)?;
    d.ensure(ty != BF16 || !form.flushes, "`.ftz` is not valid here")?;
    let (result, comparison) = (d.destination(ty)?, Comparison::decode(d, form)?);
    d.emit(|e| {
        let truth = match ty {
            F16 | F16x2 => 0x3C00,
            BF16 | BF16x2 => 0x3F80,
            F32 => 1_f32.to_bits(),
            _ => u32::MAX,
        };
        let mut lanes = e.elements(comparison.test(e));
        let truth = Value::from_bits(Ty::Int(ty.bits() / lanes.len() as u32), truth.into());
        lanes.iter_mut().for_each(|lane| *lane = e.select(comparison.combine(e, *lane), truth, 0));
        e.set(result, e.vector(&lanes));
    })
}

fn select(d: &mut Decoder<'_>) -> Result<Done> {
    let ty = d.ty(SELECTED)?;
    let (result, [a, b], condition) = (d.destination(ty)?, d.sources(ty)?, d.source(Pred)?);
    d.emit(|e| e.set(result, e.select(e.get(condition), e.get(a), e.get(b))))
}

fn select_by_sign(d: &mut Decoder<'_>) -> Result<Done> {
    let (ty, form) = (d.ty(SELECTED)?, Form::decode(d, &[S32, F32])?);
    let (result, [a, b], c) = (d.destination(ty)?, d.sources(ty)?, d.source(form.ty)?);
    d.emit(|e| {
        let c = form.get(e, c);
        let is_not_negative = if form.ty == F32 { e.fcmp("oge", c, 0) } else { e.icmp("sge", c, 0) };
        e.set(result, e.select(is_not_negative, e.get(a), e.get(b)));
    })
}

fn classify(d: &mut Decoder<'_>) -> Result<Done> {
    // The classes of `llvm.is.fpclass`, in both signs. NVIDIA counts zero as normal.
    const NAN: u32 = 0x003;
    const INFINITE: u32 = 0x204;
    const SUBNORMAL: u32 = 0x090;
    const NORMAL: u32 = 0x168;
    let classes = d.one_of(&[
        ("finite", NORMAL | SUBNORMAL),
        ("infinite", INFINITE),
        ("number", NORMAL | SUBNORMAL | INFINITE),
        ("notanumber", NAN),
        ("normal", NORMAL),
        ("subnormal", SUBNORMAL),
    ])?;
    let ty = d.ty(&[F32, F64])?;
    let (result, a) = (d.destination(Pred)?, d.source(ty)?);
    d.emit(|e| {
        let a = e.get(a);
        e.set(result, e.call(Ty::I1, &format!("llvm.is.fpclass.{}", a.ty.suffix()), &[a, Value::i32(classes)]));
    })
}
