//! The arguments that cuSPARSE allows.

use cuhip_boundary::Status;

use crate::prelude::*;

pub const NULL_ARRAY: &str = "an array that must be given is null";

#[inline(never)]
pub fn size(_: &Call, size: impl Into<i64>) -> Result {
    require(size.into() >= 0, "a size is negative")
}

#[inline(never)]
pub fn sparse<S: Into<i64>>(call: &Call, rows: S, columns: S, count: S) -> Result {
    size(call, rows.into().min(columns.into()).min(count.into()))
}

#[inline(never)]
pub fn dense<S: Into<i64> + Copy>(call: &Call, rows: S, columns: S, leading: S) -> Result {
    sparse(call, rows, columns, leading)?;
    require(leading.into() >= rows.into(), "a leading dimension is too small")
}

#[inline(never)]
pub fn block(_: &Call, size: impl Into<i64>) -> Result {
    require(size.into() >= 1, "a block has no rows or no columns")
}

pub fn percentage(_: &Call, percentage: f32) -> Result {
    require((0.0..=100.0).contains(&percentage), "the percentage is not between 0 and 100")
}

pub fn given(_: &Call, out: Out<i32>) -> Result {
    out.check()
}

/// The value, if the enum of this name has it.
pub fn constant(enumeration: &str, value: u32) -> Result<u32> {
    let is_known = Api::constants(enumeration).iter().any(|&(_, known)| known == i64::from(value));
    is_known.then_some(value).ok_or_else(|| Error::invalid_value(format!("{enumeration} cannot be {value:#x}")))
}

pub fn shapes(do_fit: bool) -> Result {
    require(do_fit, "the operands' sizes do not fit each other")
}

pub fn types(do_fit: bool) -> Result {
    if do_fit { Ok(()) } else { Err(Error::unsupported("the function does not take this combination of types")) }
}
