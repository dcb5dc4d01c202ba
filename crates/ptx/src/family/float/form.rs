//! What float instructions share: their type, `.ftz`, and the clamps on their result.

use super::bfloat;
use crate::decode::{Decoder, Destination, Effect, Source};
use crate::diagnostic::Result;
use crate::family::older;
use crate::ir::{Builder, IntoValue, Ty, Value, Values};
use crate::lower::Emitter;
use crate::syntax::Type::{self, BF16, BF16x2, F16, F16x2, F32, F64};

pub const FLOATS: &[Type] = &[F16, F16x2, BF16, BF16x2, F32, F64];

/// A clamp on a result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clamp {
    /// `.sat`: from +0 to 1, with +0 for NaN.
    Unit,
    /// `.relu`: at least +0. NaN stays.
    Positive,
}

impl Clamp {
    pub fn apply(self, e: &Emitter<'_>, value: Value) -> Value {
        match self {
            Self::Unit => {
                let positive = e.intrinsic("maxnum", &[value, Value::zero(value.ty)]);
                let clamped = e.intrinsic("minnum", &[positive, 1.0.into_value(value.ty)]);
                if folds_zeros_in_order(e) { clamped } else { e.binary("fadd", clamped, 0) }
            }
            Self::Positive => e.select(e.fcmp("ugt", value, 0), value, 0),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Form {
    pub ty: Type,
    /// `.ftz`
    pub flushes: bool,
    pub clamp: Option<Clamp>,
}

impl Form {
    /// Takes the type and, where it allows one, `.ftz`.
    #[inline]
    pub fn decode(d: &mut Decoder<'_>, types: &[Type]) -> Result<Self> {
        let ty = d.ty(types)?;
        Self::of(d, ty)
    }

    /// As [`Self::decode`], for a type already taken, which need not be a float.
    #[inline]
    pub fn of(d: &mut Decoder<'_>, ty: Type) -> Result<Self> {
        let flushes = if ty == F32 { older::flushes(d) } else { matches!(ty, F16 | F16x2) && d.flag("ftz") };
        match ty {
            F32 => d.effect(if flushes { Effect::FlushesSubnormals } else { Effect::KeepsSubnormals }),
            F16 | F16x2 => d.since(53)?,
            BF16 | BF16x2 => {
                d.since(80)?;
                d.effect(Effect::KeepsSubnormals);
            }
            _ => {}
        }
        Ok(Self { ty, flushes, clamp: None })
    }

    pub fn is_half(self) -> bool {
        matches!(self.ty, F16 | F16x2)
    }

    pub fn is_bfloat(self) -> bool {
        matches!(self.ty, BF16 | BF16x2)
    }

    /// An operand for an instruction that obeys the kernel's subnormal mode. `bf16` comes as `f32`.
    pub fn get(self, e: &Emitter<'_>, source: Source) -> Value {
        if self.is_bfloat() { bfloat::widen(e, e.get(source)) } else { self.flushed(e, e.get(source)) }
    }

    /// Writes the result of such an instruction. For `bf16`, it is an `f32` that is rounded here, to nearest.
    pub fn set(self, e: &Emitter<'_>, destination: Destination, value: Value) {
        let value = self.clamped(e, self.flushed(e, value));
        e.set(destination, if self.is_bfloat() { bfloat::nearest(e, value) } else { value });
    }

    pub fn clamped(self, e: &Emitter<'_>, value: Value) -> Value {
        self.clamp.map_or(value, |clamp| clamp.apply(e, value))
    }

    /// Honours `.ftz` for an operand or result, unless the hardware does.
    pub fn flushed(self, e: &Emitter<'_>, value: Value) -> Value {
        // LLVM ignores the mode when it folds some operations.
        let is_needed = !self.is_flushed_by_mode(e) || value.constant().is_some();
        if self.flushes && is_needed { flush(e, value) } else { value }
    }

    /// Honours `.ftz` for a value that no arithmetic instruction will see.
    pub fn flushed_alone(self, e: &Emitter<'_>, value: Value) -> Value {
        if self.flushes && self.is_flushed_by_mode(e) && value.constant().is_none() {
            return e.intrinsic("canonicalize", &[value]);
        }
        self.flushed(e, value)
    }

    /// Honours `.ftz` for a result that LLVM may replace by an operand, as in `x * 1`.
    pub fn flushed_if_identity(self, e: &Emitter<'_>, operands: &[Value], result: Value) -> Value {
        let is_neutral = |bits: u64| {
            let magnitude = f32::from_bits(bits as u32).abs();
            magnitude < f32::MIN_POSITIVE || magnitude == 1.0 || !magnitude.is_finite()
        };
        let may_vanish =
            self.is_flushed_by_mode(e) && operands.iter().filter_map(|value| value.constant()).any(is_neutral);
        if may_vanish { self.flushed_alone(e, result) } else { result }
    }

    pub fn is_flushed_by_mode(self, e: &Emitter<'_>) -> bool {
        self.ty == F32 && e.unit.flushes_subnormals()
    }
}

/// Whether LLVM takes -0 to be less than +0 when it folds a minimum or maximum, as the hardware does.
pub fn folds_zeros_in_order(e: &Emitter<'_>) -> bool {
    e.unit.target.llvm >= 19
}

/// The integer type with the lanes and lane width of `ty`.
pub fn integer_like(ty: Ty) -> Ty {
    Ty::Int(ty.element().bits()).vector(ty.lanes())
}

pub fn magnitude(e: &Builder<'_>, value: Value) -> Value {
    e.intrinsic("fabs", &[value])
}

pub fn negated(e: &Builder<'_>, value: Value) -> Value {
    e.value(value.ty, format_args!("fneg {value}"))
}

pub fn is_nan(e: &Builder<'_>, value: Value) -> Value {
    e.fcmp("uno", value, 0)
}

pub fn least_normal(ty: Ty) -> f64 {
    match ty.element() {
        Ty::F16 => half::f16::MIN_POSITIVE.to_f64(),
        Ty::F32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    }
}

/// Whether the value is zero or subnormal.
pub fn is_tiny(e: &Builder<'_>, value: Value) -> Value {
    e.fcmp("olt", magnitude(e, value), least_normal(value.ty))
}

/// Replaces a subnormal by the zero of its sign.
pub fn flush(e: &Builder<'_>, value: Value) -> Value {
    match value.constant().filter(|_| value.ty == Ty::F32) {
        Some(bits) if f32::from_bits(bits as u32).is_subnormal() => Value::from_bits(Ty::F32, bits & 1 << 31),
        Some(_) => value,
        None => zero_if(e, is_tiny(e, value), value),
    }
}

/// The zero of the value's sign where `condition` holds.
pub fn zero_if(e: &Builder<'_>, condition: Value, value: Value) -> Value {
    e.select(condition, e.intrinsic("copysign", &[Value::zero(value.ty), value]), value)
}

/// Flushes the result of an operation, given the result for twice the exact value.
///
/// `.ftz` rounds to full precision before it looks at the size. So it flushes a few values that would round up to the
/// least normal number among the subnormals, which lie further apart.
pub fn flush_rounded(e: &Builder<'_>, result: Value, doubled: Value) -> Value {
    zero_if(e, e.fcmp("olt", magnitude(e, doubled), 2.0 * least_normal(result.ty)), result)
}

pub fn twice(e: &Builder<'_>, value: Value) -> Value {
    e.binary("fadd", value, value)
}

/// Hides where a value came from, so that LLVM neither folds it nor merges its instruction into the next.
///
/// `llvm.arithmetic.fence` is meant for this, but aborts the compiler on a value that all lanes share.
pub fn opaque(e: &Builder<'_>, value: Value) -> Value {
    let ty = value.ty;
    e.value(ty, format_args!("call {ty} asm \"\", \"=v,0\"({value}) nounwind willreturn memory(none)"))
}

/// Applies `function` to each lane of a vector, or to a scalar.
pub fn map_lanes(e: &Builder<'_>, value: Value, function: impl Fn(Value) -> Value) -> Value {
    e.vector(&e.elements(value).into_iter().map(function).collect::<Values>())
}
