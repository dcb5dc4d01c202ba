//! The video instructions: integer arithmetic on the bytes and halves of words.

mod multiply;
mod scalar;
mod simd;

use super::Rule;
use super::bits::field;
use super::compare::condition;
use crate::decode::{Decoder, Selected, Source};
use crate::diagnostic::Result;
use crate::ir::{Builder, Ty, Value};
use crate::lower::Emitter;
use crate::syntax::Type::{self, S32, U32};

const WORDS: &[Type] = &[U32, S32];

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vset" | "vshl" | "vshr" => scalar::operation,
        "vmad" => multiply::multiply_add,
        _ => match opcode.strip_suffix(['2', '4'])? {
            "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vset" | "vavrg" => simd::operation,
            _ => return None,
        },
    })
}

/// The types and modifiers that scalar and SIMD instructions share.
#[derive(Clone, Copy)]
struct Operation<'a> {
    /// The opcode without its number of lanes.
    name: &'a str,
    /// The comparison of a `vset`.
    condition: Option<&'static str>,
    result: Type,
    operands: [Type; 2],
    saturates: bool,
}

impl<'a> Operation<'a> {
    fn decode(d: &mut Decoder<'a>) -> Result<Self> {
        let name = d.opcode().trim_end_matches(['2', '4']);
        let condition = (name == "vset").then(|| condition(d, S32)).transpose()?;
        let result = if condition.is_some() { U32 } else { d.ty(WORDS)? };
        let operands = [d.ty(WORDS)?, d.ty(if name.starts_with("vsh") { &[U32] } else { WORDS })?];
        Ok(Self { name, condition, result, operands, saturates: condition.is_none() && d.flag("sat") })
    }

    /// The exact result for signed operands that have bits to spare.
    fn apply(self, e: &Builder<'_>, a: Value, b: Value) -> Value {
        match self.name {
            _ if let Some(condition) = self.condition => e.zext(e.icmp(condition, a, b), a.ty),
            "vadd" => e.add(a, b),
            "vsub" => e.sub(a, b),
            "vabsdiff" => e.intrinsic("abs", &[e.sub(a, b), Value::FALSE]),
            "vmin" => e.intrinsic("smin", &[a, b]),
            "vmax" => e.intrinsic("smax", &[a, b]),
            "vshl" => e.shl(a, b),
            "vshr" => e.ashr(a, b),
            _ => {
                // An average rounds away from zero.
                let sum = e.add(a, b);
                e.ashr(e.add(sum, e.zext(e.icmp("sge", sum, 0), sum.ty)), 1)
            }
        }
    }
}

/// The byte, half or whole of a word that a scalar instruction's selector names.
#[derive(Clone, Copy)]
struct Part {
    start: u32,
    bits: u32,
}

impl Part {
    fn of<T>(d: &Decoder<'_>, operand: &Selected<'_, T>) -> Result<Self> {
        let (index, bits) = match operand.selector.as_bytes() {
            [] => (0, 32),
            [b'b', index @ b'0'..=b'3'] => (index - b'0', 8),
            [b'h', index @ b'0'..=b'1'] => (index - b'0', 16),
            _ => return Err(d.invalid_at(operand.at, "expected one of the selectors .b0 to .b3, .h0 and .h1")),
        };
        Ok(Self { start: u32::from(index) * bits, bits })
    }

    /// That part of an operand, extended to `i64` as the operand's type says.
    fn read(self, e: &Emitter<'_>, source: Source) -> Value {
        let signed = source.ty.is_signed();
        e.resize(field(e, e.get(source), self.start, self.bits, signed), Ty::I64, signed)
    }
}

/// Passes on an operand that has no minus sign.
fn positive<'a, T>(d: &Decoder<'_>, operand: Selected<'a, T>) -> Result<Selected<'a, T>> {
    if operand.negated { Err(d.invalid_at(operand.at, "this operand cannot be negated")) } else { Ok(operand) }
}
