//! `cublasLtMatrixTransform`: `C = alpha × op(A) + beta × op(B)`, between any orders and types.

use crate::attributes::read;
use crate::common::combine::{Combination, Epilogue, Factor, Term};
use crate::common::element::Element::{self, *};
use crate::common::product::mismatch;
use crate::handle;
use crate::prelude::*;

fn check_type(arithmetic: Element, element: Element) -> Result {
    match (arithmetic, element) {
        (F32, F16 | BF16 | F32 | F64 | I8 | I32) | (F64, F32 | F64) | (I32, I8 | I32) | (C32 | C64, C32 | C64) => {
            Ok(())
        }
        _ => Err(mismatch(format!("scalars of {arithmetic:?} do not go with a matrix of {element:?}"))),
    }
}

/// # Safety
/// The pointers must be what cuBLASLt documents.
#[rustfmt::skip]
pub unsafe fn run(
    _: &Call, handle: cublasLtHandle_t, description: cublasLtMatrixTransformDesc_t,
    alpha: *const c_void, a: *const c_void, a_layout: cublasLtMatrixLayout_t,
    beta: *const c_void, b: *const c_void, b_layout: cublasLtMatrixLayout_t,
    c: *mut c_void, c_layout: cublasLtMatrixLayout_t, stream: cudaStream_t,
) -> Result {
    handle::check(handle)?;
    // SAFETY: the caller's promise.
    let (description, result) = unsafe { (read(description)?, read(c_layout)?) };
    require(description.pointer_mode <= CUBLASLT_POINTER_MODE_DEVICE, "a transform has no such pointer mode")?;
    let (scale, (out, sizes)) = (Element::of(description.scale)?, result.view(c as u64, CUBLAS_OP_N, result.count, false)?);
    let arithmetic = scale.widened();
    check_type(arithmetic, out.element).and(require(!c.is_null(), "the result's pointer is null"))?;
    let term = |factor: *const c_void, address: *const c_void, layout: cublasLtMatrixLayout_t, operation| {
        let is_on_device = description.pointer_mode == CUBLASLT_POINTER_MODE_DEVICE;
        // SAFETY: the caller's promise.
        let factor = (!factor.is_null()).then(|| unsafe { Factor::new(scale, factor, is_on_device) }).transpose()?;
        let Some(factor) = factor.filter(|factor| !(factor.is_zero(scale) || is_on_device && address.is_null())) else {
            return Ok(None);
        };
        // SAFETY: the caller's promise.
        let (matrices, own_sizes) = unsafe { read(layout) }?.view(address as u64, operation, result.count, false)?;
        require(own_sizes == sizes && !address.is_null(), "a matrix is null, or has other sizes than the result")?;
        let is_conjugated = operation == CUBLAS_OP_C;
        check_type(arithmetic, matrices.element).map(|()| Some(Term { factor, matrices, is_conjugated }))
    };
    let terms = [term(alpha, a, a_layout, description.operation_a)?, term(beta, b, b_layout, description.operation_b)?];
    let sizes = [sizes[0], sizes[1], result.count.into()];
    let combination = Combination { arithmetic, terms, epilogue: Epilogue::default(), out, sizes };
    // SAFETY: the caller's promise.
    handle::place(stream)?.run(&mut |queue| unsafe { combination.run(queue) })
}
