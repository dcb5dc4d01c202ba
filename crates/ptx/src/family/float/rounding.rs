//! Rounding in other directions than LLVM's, which is always to nearest.

use super::form::integer_like;
use crate::decode::{Decoder, Effect};
use crate::diagnostic::Result;
use crate::ir::{Builder, Ty, Value, comma_separated};
use crate::lower::Emitter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
    /// To the neighbour whose last bit is set. Rounding that again to a narrower format gives what one rounding would.
    Odd,
}

impl Rounding {
    pub const ALL: &[(&str, Self)] = &[("rn", Self::Nearest), ("rz", Self::Zero), ("rm", Self::Down), ("rp", Self::Up)];

    #[inline]
    pub fn optional(d: &mut Decoder<'_>) -> Option<Self> {
        d.choice(Self::ALL)
    }

    pub fn required(d: &mut Decoder<'_>) -> Result<Self> {
        d.one_of(Self::ALL)
    }

    /// Whether it takes the value with these bits away from zero.
    fn is_outward(self, e: &Builder<'_>, bits: Value) -> Value {
        match self {
            Self::Down => e.icmp("slt", bits, 0),
            Self::Up => e.icmp("sge", bits, 0),
            _ => Value::from_bits(Ty::I1.vector(bits.ty.lanes()), 0),
        }
    }
}

/// Turns a result that was rounded to nearest into one rounded as asked.
///
/// `excess` has the sign of the result's magnitude less the exact one's. Zero or NaN leaves the result as it is.
pub fn redirect(e: &Builder<'_>, nearest: Value, rounding: Rounding, excess: Value) -> Value {
    step(e, nearest, rounding, e.fcmp("ogt", excess, 0), e.fcmp("olt", excess, 0))
}

/// As [`redirect`], for any neighbour of the exact value. Two flags say whether its magnitude is too large or too small.
pub fn step(e: &Builder<'_>, neighbour: Value, rounding: Rounding, too_large: Value, too_small: Value) -> Value {
    let bits = e.bitcast(neighbour, integer_like(neighbour.ty));
    let inward = || e.sub(bits, e.zext(too_large, bits.ty));
    let bits = match rounding {
        Rounding::Nearest => bits,
        Rounding::Zero => inward(),
        Rounding::Odd => e.or(inward(), e.zext(e.or(too_large, too_small), bits.ty)),
        _ => e.select(rounding.is_outward(e, bits), e.add(bits, e.zext(too_small, bits.ty)), inward()),
    };
    e.bitcast(bits, neighbour.ty)
}

/// Adds to the bits of an `f32` what makes dropping the lowest `dropped` of them round as asked. NaN may be lost.
pub fn round_off(e: &Builder<'_>, bits: Value, dropped: u32, rounding: Rounding) -> Value {
    let almost_one = (1_u32 << dropped) - 1;
    match rounding {
        Rounding::Nearest => e.add(e.add(bits, e.and(e.lshr(bits, dropped), 1)), almost_one >> 1),
        Rounding::Zero => bits,
        Rounding::Odd => e.or(bits, e.add(e.and(bits, almost_one), almost_one)),
        _ => e.add(bits, e.select(rounding.is_outward(e, bits), Value::i32(almost_one), 0)),
    }
}

/// Runs one `add`, `mul` or `fma` with the hardware's rounding mode switched.
///
/// It is inline assembly because LLVM moves and merges arithmetic across its own mode changes. LLVM does not look
/// inside for hazards, so the text has the waits that its neighbours could need.
pub fn in_mode(e: &Emitter<'_>, rounding: Rounding, operation: &str, operands: &[Value]) -> Value {
    // Two bits for f32, and the same two for f64.
    let mode = match rounding {
        Rounding::Up => 0b0101,
        Rounding::Down => 0b1010,
        _ => 0b1111,
    };
    let switch = |mode| match e.unit.generation() {
        ..10 => format!("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 4), {mode}\\0As_nop 1"),
        _ => format!("s_round_mode {mode}"),
    };
    let wait = match e.unit.generation() {
        // For an operand that a matrix instruction has just made.
        ..=9 if e.unit.has(Effect::WarpAligned) => "s_nop 15\\0A",
        // For an operand that a transcendental instruction has just made.
        11 => "s_waitcnt_depctr 0xfff\\0A",
        _ => "",
    };
    let ty = operands[0].ty;
    let registers = comma_separated((0..=operands.len()).map(|index| format!("${index}")));
    let text = format_args!("{wait}{}\\0Av_{operation}_{} {registers}\\0A{}", switch(mode), ty.suffix(), switch(0));
    let (constraints, arguments) = (",v".repeat(operands.len()), comma_separated(operands));
    e.value(ty, format_args!("call {ty} asm \"{text}\", \"=v{constraints}\"({arguments}) nounwind memory(none)"))
}
