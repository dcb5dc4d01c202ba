//! A sparse matrix times a dense matrix or vector: `c = alpha × a × b + beta × c`.

use super::{ask_for_no_buffer, check_batches, product_type};
use crate::check;
use crate::csr::{Csr, small};
use crate::descriptor::dense::Batch;
use crate::descriptor::dense_vector;
use crate::descriptor::sparse::{SPARSE, Sparse, require_single};
use crate::element::Element;
use crate::prelude::*;
use crate::view::{View, working};

struct Product {
    a: Sparse,
    operation: cusparseOperation_t,
    b: Batch,
    c: Batch,
    /// The type of the scalars.
    compute: Element,
}

impl Product {
    fn new(a: Sparse, operation: cusparseOperation_t, b: Batch, c: Batch, compute: cudaDataType) -> Result<Self> {
        check::shapes(a.shape_after(operation)? == [c.first.rows, b.first.rows] && b.first.columns == c.first.columns)?;
        check_batches([a.batches, b.count], c.count)?;
        let compute = product_type([a.values()?.element, b.first.element, c.first.element], compute)?;
        Ok(Self { a, operation, b, c, compute })
    }

    fn with_vector(
        operation: u32,
        a: impl Opaque,
        x: impl Opaque,
        y: impl Opaque,
        compute: u32,
        algorithm: u32,
    ) -> Result<Self> {
        let (a, x, y) = (SPARSE.get(a)?, dense_vector::view(x)?, dense_vector::view(y)?);
        check::constant("cusparseSpMVAlg_t", algorithm).and(require_single(a.batches))?;
        Self::new(a, operation, Batch::of_one(x), Batch::of_one(y), compute)
    }

    fn with_matrix(
        operations: [u32; 2],
        a: impl Opaque,
        b: impl Opaque,
        c: impl Opaque,
        compute: u32,
        algorithm: u32,
    ) -> Result<Self> {
        check::constant("cusparseSpMMAlg_t", algorithm)?;
        Self::new(SPARSE.get(a)?, operations[0], Batch::new(b, operations[1])?, Batch::plain(c)?, compute)
    }

    /// # Safety
    /// Each pointer must be null or lead to a scalar of the type `compute`, where the pointer mode says.
    unsafe fn run(&self, session: &Session, scalars: [*const c_void; 2]) -> Result {
        let (compute, element) = (self.compute, working(self.compute));
        // SAFETY: the caller's promise.
        let (alpha, beta) = unsafe { (session.scalar(compute, scalars[0])?, session.scalar(compute, scalars[1])?) };
        if self.c.first.given()?.is_empty() || self.a.count == 0 {
            let scale = |c: View| c.assign(session, compute, &[(beta, c)]);
            return session.for_each(self.c.count, |index| scale(self.c.at(index)));
        }
        self.b.first.given().and(self.a.values()?.given())?;
        let sparse = |index| Csr::new(session, &self.a.at(index)?, self.operation, element);
        let shared = (self.a.batches == 1).then(|| sparse(0)).transpose()?;
        session.for_each(self.c.count, |index| {
            let a = shared.map_or_else(|| sparse(index), Ok)?;
            let (b, c) = (self.b.at(index).as_type(session, element)?, self.c.at(index));
            // For a transpose hipSPARSE first multiplies the old values by beta, so a NaN could outlast a beta of 0.
            if [c.element, compute] == [element; 2] && c.is_by_columns() && !a.is_transposed {
                // SAFETY: the caller's promise.
                return unsafe { multiply(session.with_scalars(session.has_device_scalars)?, scalars, &a, b, c) };
            }
            let (product, plain) = (View::scratch(session, element, c.rows, c.columns)?, [element.one(), [0; 2]]);
            if a.is_transposed {
                product.clear(session)?;
            }
            // SAFETY: the scalars are on the host.
            unsafe {
                multiply(session.with_scalars(false)?, plain.each_ref().map(|it| it.as_ptr().cast()), &a, b, product)
            }?;
            c.assign(session, compute, &[(alpha, product), (beta, c)])
        })
    }
}

/// All have one type, and `c` is stored column by column.
///
/// # Safety
/// The scalars must lie where the handle's pointer mode says.
unsafe fn multiply(raw: hipsparseHandle_t, [alpha, beta]: [*const c_void; 2], a: &Csr, b: View, c: View) -> Result {
    let (described, values, offsets, indices) =
        (a.described()?, a.values.address, a.offsets.address, a.indices.address);
    let stored = if b.is_by_columns() { HIPSPARSE_OPERATION_NON_TRANSPOSE } else { HIPSPARSE_OPERATION_TRANSPOSE };
    // SAFETY: the caller's promise, and the operands' shapes fit.
    unsafe {
        if c.columns == 1 && b.steps[0] == 1 {
            return by_type!(
                c.element,
                [hipsparseScsrmv, hipsparseDcsrmv, hipsparseCcsrmv, hipsparseZcsrmv](
                    raw,
                    a.operation(),
                    a.rows,
                    a.columns,
                    a.count,
                    alpha.cast(),
                    described.0,
                    values as _,
                    offsets as _,
                    indices as _,
                    b.address as _,
                    beta.cast(),
                    c.address as _
                )
            );
        }
        by_type!(
            c.element,
            [hipsparseScsrmm2, hipsparseDcsrmm2, hipsparseCcsrmm2, hipsparseZcsrmm2](
                raw,
                a.operation(),
                stored,
                a.rows,
                small(c.columns)?,
                a.columns,
                a.count,
                alpha.cast(),
                described.0,
                values as _,
                offsets as _,
                indices as _,
                b.address as _,
                b.leading()?,
                beta.cast(),
                c.address as _,
                c.leading()?
            )
        )
    }
}

pub fn check_vector(
    _: &Call,
    _: &Session,
    operation: cusparseOperation_t,
    a: impl Opaque,
    x: impl Opaque,
    y: impl Opaque,
    compute: cudaDataType,
    algorithm: cusparseSpMVAlg_t,
) -> Result {
    Product::with_vector(operation, a, x, y, compute, algorithm).map(drop)
}

pub fn vector_size(
    _: &Call,
    _: &Session,
    operation: cusparseOperation_t,
    a: impl Opaque,
    x: impl Opaque,
    y: impl Opaque,
    compute: cudaDataType,
    algorithm: cusparseSpMVAlg_t,
    out: Out<usize>,
) -> Result {
    Product::with_vector(operation, a, x, y, compute, algorithm).and_then(|_| ask_for_no_buffer(out))
}

/// # Safety
/// The scalars must be as cuSPARSE requires.
pub unsafe fn vector(
    _: &Call,
    session: &Session,
    operation: cusparseOperation_t,
    alpha: *const c_void,
    a: impl Opaque,
    x: impl Opaque,
    beta: *const c_void,
    y: impl Opaque,
    compute: cudaDataType,
    algorithm: cusparseSpMVAlg_t,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { Product::with_vector(operation, a, x, y, compute, algorithm)?.run(session, [alpha, beta]) }
}

pub fn check_matrix(
    _: &Call,
    _: &Session,
    on_a: cusparseOperation_t,
    on_b: cusparseOperation_t,
    a: impl Opaque,
    b: impl Opaque,
    c: impl Opaque,
    compute: cudaDataType,
    algorithm: cusparseSpMMAlg_t,
) -> Result {
    Product::with_matrix([on_a, on_b], a, b, c, compute, algorithm).map(drop)
}

pub fn matrix_size(
    _: &Call,
    _: &Session,
    on_a: cusparseOperation_t,
    on_b: cusparseOperation_t,
    a: impl Opaque,
    b: impl Opaque,
    c: impl Opaque,
    compute: cudaDataType,
    algorithm: cusparseSpMMAlg_t,
    out: Out<usize>,
) -> Result {
    Product::with_matrix([on_a, on_b], a, b, c, compute, algorithm).and_then(|_| ask_for_no_buffer(out))
}

/// # Safety
/// The scalars must be as cuSPARSE requires.
pub unsafe fn matrix(
    _: &Call,
    session: &Session,
    on_a: cusparseOperation_t,
    on_b: cusparseOperation_t,
    alpha: *const c_void,
    a: impl Opaque,
    b: impl Opaque,
    beta: *const c_void,
    c: impl Opaque,
    compute: cudaDataType,
    algorithm: cusparseSpMMAlg_t,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { Product::with_matrix([on_a, on_b], a, b, c, compute, algorithm)?.run(session, [alpha, beta]) }
}
