//! `div` and `rem`.

use super::INTEGERS;
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::ir::{IntoValue, Ty, Value};
use crate::lower::Emitter;

const WORD: f64 = (1_u64 << 32) as f64;
/// Twice what the roundings of an estimate can add to it is taken off, so that it is never too large.
const CAUTION: f64 = 1.0 - 1.0 / (1 << 20) as f64;

pub fn divide(d: &mut Decoder<'_>) -> Result<Done> {
    let (ty, wants_rest) = (d.ty(INTEGERS)?, d.opcode() == "rem");
    let (result, [a, b]) = (d.destination(ty)?, d.sources(ty)?);
    d.emit(|e| {
        let (a, b, is_signed) = (e.get(a), e.get(b), ty.is_signed());
        let (is_constant, one) = (b.constant().is_some(), Value::from_bits(a.ty, 1));
        // Dividing by zero gives some value in PTX. LLVM would conclude that the divisor is not zero, and drop a
        // later test of it.
        let b = if is_signed { e.select(e.icmp("eq", b, 0), one, b) } else { e.intrinsic("umax", &[b, one]) };
        if ty.bits() < 64 || is_constant {
            let operation = [["udiv", "urem"], ["sdiv", "srem"]][usize::from(is_signed)][usize::from(wants_rest)];
            return e.set(result, e.binary(operation, a, b));
        }
        let sizes = [a, b].map(|it| if is_signed { e.intrinsic("abs", &[it, Value::FALSE]) } else { it });
        let mut quotient = e.helper("quotient", Ty::I64, &sizes, |e, given| long_quotient(e, given[0], given[1]));
        if is_signed {
            let sign = e.ashr(e.xor(a, b), 63);
            quotient = e.sub(e.xor(quotient, sign), sign);
        }
        e.set(result, if wants_rest { e.sub(a, e.mul(quotient, b)) } else { quotient });
    })
}

/// Each round finds 19 more bits. LLVM's own code is several times as long, and compilers put a division of 64 bits
/// beside most that they expect to fit a word.
fn long_quotient(e: &Emitter<'_>, dividend: Value, divisor: Value) -> Value {
    let to_float = |word| e.cast("uitofp", e.zext(word, Ty::I32), Ty::F32);
    let fma = |high, factor: f64, low| e.intrinsic("fma", &[high, factor.into_value(Ty::F32), low]);
    let roughly = |value| fma(to_float(e.lshr(value, 32)), WORD, to_float(value));
    let inverse = e.binary("fmul", e.intrinsic("amdgcn.rcp", &[roughly(divisor)]), CAUTION);
    let (quotient, rest) = (e.variable_from(Value::i64(0)), e.variable_from(dividend));
    e.repeat(|| {
        let left = e.read(rest);
        let estimate = e.binary("fmul", roughly(left), inverse);
        let high = e.cast("fptoui", e.binary("fmul", estimate, 1.0 / WORD), Ty::I32);
        let low = e.cast("fptoui", fma(to_float(high), -WORD, estimate), Ty::I32);
        let low = e.intrinsic("umax", &[low, e.zext(e.icmp("uge", left, divisor), Ty::I32)]);
        let step = e.bits(e.vector(&[low, high]));
        e.write(quotient, e.add(e.read(quotient), step));
        e.write(rest, e.sub(left, e.mul(step, divisor)));
        e.icmp("uge", e.read(rest), divisor)
    });
    e.read(quotient)
}
