//! The addition that ends `add`, `sub` and `mad`, with its carry flag and saturation.

use crate::decode::Decoder;
use crate::diagnostic::Result;
use crate::ir::{Ty, Value};
use crate::lower::Emitter;
use crate::syntax::Type::{self, S32, S64, U32, U64};

#[derive(Clone, Copy)]
pub struct Addition {
    carry_in: bool,
    carry_out: bool,
    saturate: bool,
}

impl Addition {
    pub fn decode(d: &mut Decoder<'_>, may_saturate: bool) -> Result<Self> {
        let (carry_in, carry_out) = (d.opcode().ends_with('c'), d.flag("cc"));
        let saturate = may_saturate && !carry_out && d.flag("sat");
        if saturate && carry_in {
            return Err(d.unsupported("the PTX manual does not define saturation with a carry"));
        }
        Ok(Self { carry_in, carry_out, saturate })
    }

    pub fn carries(self) -> bool {
        self.carry_in || self.carry_out
    }

    /// The types that these modifiers allow, of an instruction that has `plain` without them.
    pub fn types(self, plain: &'static [Type]) -> &'static [Type] {
        match self {
            Self { saturate: true, .. } => &[S32],
            Self { carry_out: true, .. } => &[U32, U64, S32, S64],
            _ => plain,
        }
    }

    pub fn apply(self, e: &Emitter<'_>, subtract: bool, a: Value, b: Value) -> Value {
        let operation = if subtract { "sub" } else { "add" };
        if self.saturate {
            return e.intrinsic(if subtract { "ssub.sat" } else { "sadd.sat" }, &[a, b]);
        }
        if !self.carries() {
            return e.binary(operation, a, b);
        }
        // NVIDIA subtracts by adding the complement, so its flag is set when there is no borrow.
        let oriented = |flag| if subtract { e.not(flag) } else { flag };
        let (mut value, mut overflow) = with_overflow(e, operation, a, b);
        if self.carry_in {
            let (total, again) = with_overflow(e, operation, value, e.zext(oriented(e.read(e.carry())), a.ty));
            (value, overflow) = (total, e.or(overflow, again));
        }
        if self.carry_out {
            e.write(e.carry(), oriented(overflow));
        }
        value
    }
}

fn with_overflow(e: &Emitter<'_>, operation: &str, a: Value, b: Value) -> (Value, Value) {
    let pair = Ty::Literal(match a.ty {
        Ty::I16 => "{ i16, i1 }",
        Ty::I32 => "{ i32, i1 }",
        _ => "{ i64, i1 }",
    });
    let pair = e.call(pair, &format!("llvm.u{operation}.with.overflow.{}", a.ty), &[a, b]);
    (e.field(pair, 0, a.ty), e.field(pair, 1, Ty::I1))
}
