//! The library's side of the C boundary.

pub use std::ffi::{c_char, c_void};

use cuhip_bridge::Failure;

pub use crate::element::Element::{self, BF16, F16, F32, F64, I32};
pub use crate::generated::backend::*;
pub use crate::generated::types::*;
pub use crate::tensor::{Tensor, View};
pub use crate::work::Work;

cuhip_bridge::stateless_api!(#[inside(crate::about::remember_error)]);
cuhip_boundary::kinds!(
    Handle = 0x60,
    Tensor,
    Filter,
    Convolution,
    Activation,
    Dropout,
    Recurrent,
    Sequences,
    Sampler,
    CtcLoss,
    Backend
);

impl cuhip_boundary::Converts<Failure> for Api {
    fn convert(failure: Failure) -> Error {
        failure.to_error(CUDNN_STATUS_NOT_INITIALIZED, CUDNN_STATUS_EXECUTION_FAILED)
    }
}

/// Fails as not supported unless `condition` holds.
pub fn support(condition: bool, otherwise: &'static str) -> Result {
    if condition { Ok(()) } else { Err(Error::unsupported(otherwise)) }
}

/// Copies a list of sizes or the like.
///
/// # Safety
/// The pointer must be null or lead to `count` numbers.
pub unsafe fn numbers(list: In<i32>, count: i32) -> Result<Vec<i64>> {
    require(count >= 0, "a count is negative")?;
    // SAFETY: the caller's promise.
    Ok(unsafe { list.slice(count as usize) }?.iter().map(|&number| number.into()).collect())
}

/// Writes as many of the numbers as were asked for. They came in as `int`.
///
/// # Safety
/// The pointer must be null or have room for `room` numbers.
pub unsafe fn give_numbers(out: Out<i32>, room: i32, numbers: &[i64]) -> Result {
    require(room >= 0, "a count is negative")?;
    // SAFETY: the caller's promise.
    unsafe { out.write_all(numbers.iter().take(room as usize).map(|&number| number as i32)) }
}

/// Reads blending factors, which are `double` for tensors of that type and otherwise `float`.
///
/// # Safety
/// Each pointer must be null or lead to one.
pub unsafe fn factors<const N: usize>(element: Element, pointers: [*const c_void; N]) -> Result<[f64; N]> {
    let mut values = [0.0; N];
    for (value, pointer) in values.iter_mut().zip(pointers) {
        // SAFETY: the caller's promise.
        let [bits, _] = unsafe { element.widened().read(pointer) }?;
        *value = if element == F64 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
    }
    Ok(values)
}
