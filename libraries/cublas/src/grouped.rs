//! Batches of products in groups, each with its own sizes.

use crate::common::element::Element;
use crate::common::product;
use crate::gemm::{Gemm, Typed};
use crate::handle;
use crate::prelude::*;

/// # Safety
/// The pointers must be what cuBLAS documents.
#[rustfmt::skip]
pub unsafe fn typed<S: Size, T: Typed>(
    call: &Call, handle: cublasHandle_t, first: In<u32>, second: In<u32>, m: In<S>, n: In<S>, k: In<S>,
    alpha: In<T>, a: Out<*const T>, lda: In<S>, b: Out<*const T>, ldb: In<S>,
    beta: In<T>, c: Out<*mut T>, ldc: In<S>, groups: S, counts: In<S>,
) -> Result {
    let (alpha, beta, kind) = (alpha.as_ptr().cast(), beta.as_ptr().cast(), T::KIND);
    // SAFETY: the caller's promise.
    unsafe { mixed(call, handle, first, second, m, n, k, alpha, a, kind, lda, b, kind, ldb, beta, c, kind, ldc, groups, counts, T::COMPUTE) }
}

/// # Safety
/// The pointers must be what cuBLAS documents.
#[rustfmt::skip]
pub unsafe fn mixed<S: Size, T>(
    _: &Call, handle: cublasHandle_t, first: In<u32>, second: In<u32>, m: In<S>, n: In<S>, k: In<S>,
    alpha: *const c_void, a: Out<*const T>, a_kind: u32, lda: In<S>, b: Out<*const T>, b_kind: u32, ldb: In<S>,
    beta: *const c_void, c: Out<*mut T>, c_kind: u32, ldc: In<S>, groups: S, counts: In<S>, compute: u32,
) -> Result {
    handle::enter(handle, &mut |session| {
        let groups = usize::try_from(groups.into()).map_err(|_| Error::invalid_value("the number of groups is negative"))?;
        let elements = [Element::of(a_kind)?, Element::of(b_kind)?, Element::of(c_kind)?];
        let scalar_bytes = product::scale_type(compute, elements)?.bytes();
        let mut addresses = [a.as_ptr() as u64, b.as_ptr() as u64, c.as_ptr() as u64];
        // SAFETY: the caller's promise, by which each list has a value for each group.
        unsafe {
            // All are checked before any runs.
            let products = (0..groups).map(|group| {
                let size = |list: In<S>| list.slice(groups).map(|sizes| sizes[group].into());
                let gemm = Gemm {
                    operations: [first.slice(groups)?[group], second.slice(groups)?[group]],
                    sizes: [size(m)?, size(n)?, size(k)?],
                    scalars: [alpha, beta].map(|scalars| scalars.wrapping_byte_add(group * scalar_bytes)),
                    addresses,
                    kinds: [a_kind, b_kind, c_kind],
                    leading: [size(lda)?, size(ldb)?, size(ldc)?],
                    strides: None,
                    count: size(counts)?,
                    compute,
                };
                let product = gemm.checked(session)?;
                addresses = addresses.map(|list| list.wrapping_add((gemm.count as u64).wrapping_mul(8)));
                Ok(product)
            });
            products.collect::<Result<Vec<_>>>()?.iter().try_for_each(|product| product.run(session))
        }
    })
}
