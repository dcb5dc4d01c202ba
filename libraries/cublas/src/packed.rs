//! Copies a triangle between a full matrix and a packed one.

use crate::generated::cublasFillMode_t_MAP;
use crate::prelude::*;
use crate::{check, common, handle};

unsafe fn copy<T>(
    handle: cublasHandle_t,
    fill: u32,
    n: i32,
    full: *const T,
    leading: i32,
    packed: *const T,
    packs: bool,
) -> Result {
    handle::enter(handle, &mut |session| {
        let is_upper = cublasFillMode_t_MAP.to_backend(fill)? == rocblas_fill_upper;
        check::matrix(&Call, n, n, leading)?;
        if n == 0 {
            return Ok(());
        }
        require(!full.is_null() && !packed.is_null(), "a matrix is null")?;
        let (n, words) = (n as u64, (size_of::<T>() / size_of::<u32>()) as u64);
        let parameters = [full as u64, leading as u64, packed as u64, n, words, is_upper.into(), packs.into()];
        // SAFETY: the caller vouches for the sizes.
        unsafe { common::help(session.queue, "cuhip_triangle", [n * words, n], &parameters) }
    })
}

/// # Safety
/// The matrices must be of order `n`.
pub unsafe fn pack<T: Copy>(
    _: &Call,
    handle: cublasHandle_t,
    fill: u32,
    n: i32,
    full: In<T>,
    leading: i32,
    packed: Out<T>,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy(handle, fill, n, full.as_ptr(), leading, packed.as_ptr(), true) }
}

/// # Safety
/// The matrices must be of order `n`.
pub unsafe fn unpack<T: Copy>(
    _: &Call,
    handle: cublasHandle_t,
    fill: u32,
    n: i32,
    packed: In<T>,
    full: Out<T>,
    leading: i32,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy(handle, fill, n, full.as_ptr(), leading, packed.as_ptr(), false) }
}
