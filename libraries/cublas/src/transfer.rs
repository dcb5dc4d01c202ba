//! Copies of vectors and matrices, which the driver makes.
//!
//! Each function is unsafe, since its pointers must lead to as many elements as it is told.

use cuhip_bridge::Place;

use crate::prelude::*;

/// Columns of `rows` elements, each `leading` elements after the one before.
unsafe fn copy(
    sizes: [i64; 3],
    from: (*const c_void, i64),
    to: (*mut c_void, i64),
    stream: Option<CUstream>,
) -> Result {
    let [rows, columns, element] = sizes;
    require(rows >= 0 && columns >= 0, "a size is negative")?;
    require(element > 0 && from.1 > 0 && to.1 > 0, "an element's size or a step is not positive")?;
    if rows == 0 || columns == 0 {
        return Ok(());
    }
    let bytes =
        |count: i64| (count as usize).checked_mul(element as usize).ok_or(Error::invalid_value("a size is too large"));
    let is_one_piece = columns == 1 || from.1 == rows && to.1 == rows;
    let width = bytes(if is_one_piece { rows.saturating_mul(columns) } else { rows })?;
    let (source, target) = (from.0 as u64, to.0 as u64);
    let rectangle = CUDA_MEMCPY2D {
        srcMemoryType: CU_MEMORYTYPE_UNIFIED,
        srcDevice: source,
        srcPitch: bytes(from.1)?,
        dstMemoryType: CU_MEMORYTYPE_UNIFIED,
        dstDevice: target,
        dstPitch: bytes(to.1)?,
        WidthInBytes: width,
        Height: columns as usize,
        ..Default::default()
    };
    Place::current()?;
    // SAFETY: the caller's promise.
    let copied = unsafe {
        match (stream, is_one_piece) {
            (None, true) => cuMemcpy(target, source, width),
            (None, false) => cuMemcpy2DUnaligned_v2(&rectangle),
            (Some(stream), true) => cuMemcpyAsync(target, source, width, stream),
            (Some(stream), false) => cuMemcpy2DAsync_v2(&rectangle, stream),
        }
    };
    // The driver has said why.
    copied.map_err(|_| Error::new(CUBLAS_STATUS_MAPPING_ERROR, "the copy failed"))
}

pub unsafe fn matrix<S: Size>(
    _: &Call,
    rows: S,
    columns: S,
    element: S,
    from: *const c_void,
    lda: S,
    to: *mut c_void,
    ldb: S,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy([rows, columns, element].map(Into::into), (from, lda.into()), (to, ldb.into()), None) }
}

pub unsafe fn matrix_in_stream<S: Size>(
    _: &Call,
    rows: S,
    columns: S,
    element: S,
    from: *const c_void,
    lda: S,
    to: *mut c_void,
    ldb: S,
    stream: CUstream,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy([rows, columns, element].map(Into::into), (from, lda.into()), (to, ldb.into()), Some(stream)) }
}

pub unsafe fn vector<S: Size>(
    _: &Call,
    n: S,
    element: S,
    from: *const c_void,
    incx: S,
    to: *mut c_void,
    incy: S,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy([1, n.into(), element.into()], (from, incx.into()), (to, incy.into()), None) }
}

pub unsafe fn vector_in_stream<S: Size>(
    _: &Call,
    n: S,
    element: S,
    from: *const c_void,
    incx: S,
    to: *mut c_void,
    incy: S,
    stream: CUstream,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy([1, n.into(), element.into()], (from, incx.into()), (to, incy.into()), Some(stream)) }
}
