//! The comparison in `set` and `setp`, with the predicate that it may be combined with.

use crate::decode::{Decoder, Source};
use crate::diagnostic::Result;
use crate::family::float::form::Form;
use crate::ir::Value;
use crate::lower::Emitter;
use crate::syntax::{Class, Type};

/// PTX's names for conditions, with LLVM's.
type Conditions = &'static [(&'static str, &'static str)];

const BITS: Conditions = &[("eq", "eq"), ("ne", "ne")];
const SIGNED: Conditions = &[("eq", "eq"), ("ne", "ne"), ("lt", "slt"), ("le", "sle"), ("gt", "sgt"), ("ge", "sge")];
#[rustfmt::skip]
const UNSIGNED: Conditions = &[
    ("eq", "eq"), ("ne", "ne"), ("lt", "ult"), ("le", "ule"), ("gt", "ugt"), ("ge", "uge"),
    ("lo", "ult"), ("ls", "ule"), ("hi", "ugt"), ("hs", "uge"),
];
#[rustfmt::skip]
const FLOAT: Conditions = &[
    ("eq", "oeq"), ("ne", "one"), ("lt", "olt"), ("le", "ole"), ("gt", "ogt"), ("ge", "oge"), ("num", "ord"),
    ("equ", "ueq"), ("neu", "une"), ("ltu", "ult"), ("leu", "ule"), ("gtu", "ugt"), ("geu", "uge"), ("nan", "uno"),
];

/// Takes a condition for values of type `ty`, and returns LLVM's name for it.
#[inline]
pub fn condition(d: &mut Decoder<'_>, ty: Type) -> Result<&'static str> {
    d.one_of(match ty.class() {
        Class::Bits => BITS,
        Class::Signed => SIGNED,
        Class::Unsigned => UNSIGNED,
        _ => FLOAT,
    })
}

#[derive(Clone, Copy)]
pub struct Comparison {
    form: Form,
    condition: &'static str,
    operands: [Source; 2],
    combination: Option<(&'static str, Source)>,
}

impl Comparison {
    /// Takes the condition, the boolean operation and all the sources.
    #[inline]
    pub fn decode(d: &mut Decoder<'_>, form: Form) -> Result<Self> {
        if form.is_bfloat() {
            d.since(90)?;
        }
        let (condition, operands) = (condition(d, form.ty)?, d.sources(form.ty)?);
        let combination = match d.any(&["and", "or", "xor"]) {
            Some(operation) => Some((operation, d.source(Type::Pred)?)),
            None => None,
        };
        Ok(Self { form, condition, operands, combination })
    }

    /// Whether the condition holds, in each lane.
    pub fn test(self, e: &Emitter<'_>) -> Value {
        let [a, b] = self.operands.map(|operand| self.form.get(e, operand));
        if self.form.ty.is_integer() { e.icmp(self.condition, a, b) } else { e.fcmp(self.condition, a, b) }
    }

    pub fn combine(self, e: &Emitter<'_>, outcome: Value) -> Value {
        self.combination.map_or(outcome, |(operation, other)| e.binary(operation, outcome, e.get(other)))
    }
}
