//! LU and QR factors of many matrices, by rocSOLVER, which is loaded at the first such call.
//!
//! Each function is unsafe, since its pointers must be what cuBLAS documents. `T` is cuBLAS's type, and `R` is
//! rocSOLVER's name for it.

#![expect(clippy::type_complexity, reason = "each row passes its function of rocSOLVER, whose signature is used once")]

use crate::common::combine::{Combination, Matrices};
use crate::common::element::Element;
use crate::common::session::Session;
use crate::gemm::Typed;
use crate::generated::cublasOperation_t_MAP;
use crate::prelude::*;
use crate::{check, common, handle};

/// The largest order that `matinvBatched` takes.
const LARGEST_INVERSE: i32 = 32;

type List<R> = *mut *mut R;
type Factor<R> = unsafe fn(rocblas_handle, i32, i32, List<R>, i32, *mut i32, i64, *mut i32, i32) -> Result;

fn listed<T: Typed>(address: u64, leading: i32) -> Result<Matrices> {
    Ok(Matrices { is_listed: true, ..Matrices::strided(Element::of(T::KIND)?, address, leading.into(), 0) })
}

fn scratch<T>(session: &Session, each: i32, count: i32) -> Result<*mut T> {
    Ok(session.queue.scratch((each as usize * count as usize).saturating_mul(size_of::<T>()))? as _)
}

/// rocSOLVER writes a status for each matrix, even where the program wants none.
fn statuses(session: &Session, given: Out<i32>, count: i32) -> Result<*mut i32> {
    if given.is_null() { scratch(session, 1, count) } else { Ok(given.as_ptr()) }
}

/// Tells the program the position of the first bad argument, negated, or else 0.
fn verdict(out: Out<i32>, conditions: &[(i32, bool)]) -> Result {
    let position = conditions.iter().find(|(_, holds)| !holds).map_or(0, |&(position, _)| position);
    out.write(-position).and(require(position == 0, "a size or an operation is not valid"))
}

#[rustfmt::skip]
pub unsafe fn factor<T, R>(
    call: &Call, handle: cublasHandle_t, n: i32, a: Out<*mut T>, lda: i32, pivots: Out<i32>, info: Out<i32>, count: i32,
    with_pivots: Factor<R>,
    without: unsafe fn(rocblas_handle, i32, i32, List<R>, i32, *mut i32, i32) -> Result,
) -> Result {
    handle::enter(handle, &mut |session| {
        check::matrix(call, n, n, lda).and(check::size(call, count))?;
        let (a, info) = (a.as_ptr().cast(), statuses(session, info, count)?);
        // SAFETY: the caller's promise.
        session.call(false, &mut |raw| unsafe {
            match pivots.is_null() {
                true => without(raw, n, n, a, lda, info, count),
                false => with_pivots(raw, n, n, a, lda, pivots.as_ptr(), n.into(), info, count),
            }
        })
    })
}

#[rustfmt::skip]
pub unsafe fn solve<T, R>(
    _: &Call, handle: cublasHandle_t, operation: cublasOperation_t, n: i32, columns: i32, a: Out<*const T>, lda: i32,
    pivots: In<i32>, b: Out<*mut T>, ldb: i32, info: Out<i32>, count: i32,
    solve: unsafe fn(rocblas_handle, u32, i32, i32, List<R>, i32, *const i32, i64, List<R>, i32, i32) -> Result,
) -> Result {
    handle::enter(handle, &mut |session| {
        let (operation, least) = (cublasOperation_t_MAP.to_backend(operation), n.max(1));
        verdict(info, &[(1, operation.is_ok()), (2, n >= 0), (3, columns >= 0), (5, lda >= least), (8, ldb >= least), (10, count >= 0)])?;
        let (operation, mut pivots, mut stride) = (operation?, pivots.as_ptr(), n.into());
        // SAFETY: the caller's promise, and the scratch memory has room for the pivots.
        unsafe {
            if pivots.is_null() && n != 0 {
                (pivots, stride) = (scratch::<i32>(session, n, 1)?.cast_const(), 0);
                common::help(session.queue, "cuhip_no_pivots", [n as u64, 1], &[pivots as u64, n as u64])?;
            }
            let (a, b) = (a.as_ptr().cast(), b.as_ptr().cast());
            session.call(false, &mut |raw| solve(raw, operation, n, columns, a, lda, pivots, stride, b, ldb, count))
        }
    })
}

#[rustfmt::skip]
pub unsafe fn invert_factors<T, R>(
    call: &Call, handle: cublasHandle_t, n: i32, a: Out<*const T>, lda: i32, pivots: In<i32>, c: Out<*mut T>, ldc: i32,
    info: Out<i32>, count: i32,
    with_pivots: unsafe fn(rocblas_handle, i32, List<R>, i32, *mut i32, i64, List<R>, i32, *mut i32, i32) -> Result,
    without: unsafe fn(rocblas_handle, i32, List<R>, i32, List<R>, i32, *mut i32, i32) -> Result,
) -> Result {
    handle::enter(handle, &mut |session| {
        check::matrix(call, n, n, lda).and(check::matrix(call, n, n, ldc)).and(check::size(call, count))?;
        let (a, c, info) = (a.as_ptr().cast(), c.as_ptr().cast(), statuses(session, info, count)?);
        // SAFETY: the caller's promise. The factors and the pivots are only read.
        session.call(false, &mut |raw| unsafe {
            match pivots.is_null() {
                true => without(raw, n, a, lda, c, ldc, info, count),
                false => with_pivots(raw, n, a, lda, pivots.as_ptr().cast_mut(), n.into(), c, ldc, info, count),
            }
        })
    })
}

#[rustfmt::skip]
pub unsafe fn invert<T: Typed, R>(
    call: &Call, handle: cublasHandle_t, n: i32, a: Out<*const T>, lda: i32, c: Out<*mut T>, ldc: i32, info: Out<i32>, count: i32,
    factor: Factor<R>,
    invert: unsafe fn(rocblas_handle, i32, List<R>, i32, *mut i32, i64, *mut i32, i32) -> Result,
) -> Result {
    handle::enter(handle, &mut |session| {
        check::matrix(call, n, n, lda).and(check::matrix(call, n, n, ldc)).and(check::size(call, count))?;
        require(n <= LARGEST_INVERSE, "the order is above 32")?;
        require(n == 0 || count == 0 || !a.is_null() && !c.is_null(), "a list of matrices is null")?;
        let (from, to) = (listed::<T>(a.as_ptr() as u64, lda)?, listed::<T>(c.as_ptr() as u64, ldc)?);
        let (c, pivots, info) = (c.as_ptr().cast(), scratch(session, n, count)?, statuses(session, info, count)?);
        // SAFETY: the caller's promise, and the scratch memory has room for the pivots.
        unsafe {
            Combination::copy(from, to, [n, n, count].map(Into::into)).run(session.queue)?;
            session.call(false, &mut |raw| factor(raw, n, n, c, ldc, pivots, n.into(), info, count))?;
            session.call(false, &mut |raw| invert(raw, n, c, ldc, pivots, n.into(), info, count))
        }
    })
}

/// rocSOLVER puts the reflectors' scalars at a stride, where cuBLAS has a list.
#[rustfmt::skip]
pub unsafe fn factor_qr<T: Typed, R>(
    _: &Call, handle: cublasHandle_t, m: i32, n: i32, a: Out<*mut T>, lda: i32, scalars: Out<*mut T>, info: Out<i32>, count: i32,
    factor: unsafe fn(rocblas_handle, i32, i32, List<R>, i32, *mut R, i64, i32) -> Result,
) -> Result {
    handle::enter(handle, &mut |session| {
        verdict(info, &[(1, m >= 0), (2, n >= 0), (4, lda >= m.max(1)), (7, count >= 0)])?;
        let (each, to) = (m.min(n), listed::<T>(scalars.as_ptr() as u64, m.min(n))?);
        require(each == 0 || count == 0 || !scalars.is_null(), "the list of scalars is null")?;
        let found = scratch::<R>(session, each, count)?;
        let from = Matrices::strided(to.element, found as u64, each.into(), each.into());
        // SAFETY: the caller's promise, and the scratch memory has room for the scalars.
        unsafe {
            session.call(false, &mut |raw| factor(raw, m, n, a.as_ptr().cast(), lda, found, each.into(), count))?;
            Combination::copy(from, to, [each.into(), 1, count.into()]).run(session.queue)
        }
    })
}

#[rustfmt::skip]
pub unsafe fn least_squares<T, R>(
    _: &Call, handle: cublasHandle_t, operation: cublasOperation_t, m: i32, n: i32, columns: i32, a: Out<*mut T>, lda: i32,
    c: Out<*mut T>, ldc: i32, info: Out<i32>, device_info: Out<i32>, count: i32,
    solve: unsafe fn(rocblas_handle, u32, i32, i32, i32, List<R>, i32, List<R>, i32, *mut i32, i32) -> Result,
) -> Result {
    handle::enter(handle, &mut |session| {
        let (is_known, least) = (cublasOperation_t_MAP.to_backend(operation).is_ok(), m.max(1));
        verdict(info, &[(1, is_known), (2, m >= 0), (3, n >= 0), (4, columns >= 0), (6, lda >= least), (8, ldc >= least), (11, count >= 0)])?;
        if operation != CUBLAS_OP_N || m < n {
            return Err(Error::new(CUBLAS_STATUS_NOT_SUPPORTED, "the system is transposed, or has too few equations"));
        }
        let (a, c, statuses) = (a.as_ptr().cast(), c.as_ptr().cast(), statuses(session, device_info, count)?);
        // SAFETY: the caller's promise.
        session.call(false, &mut |raw| unsafe { solve(raw, rocblas_operation_none, m, n, columns, a, lda, c, ldc, statuses, count) })
    })
}
