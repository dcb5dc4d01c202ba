//! The product of two dense matrices, only where a sparse one has values.

use std::sync::OnceLock;

use super::{ask_for_no_buffer, check_batches, product_type};
use crate::descriptor::dense::Batch;
use crate::descriptor::sparse::{SPARSE, Sparse};
use crate::element::Element;
use crate::prelude::*;
use crate::view::{View, real, working};
use crate::{check, csr, indices};

/// The kernel for one of the four working types.
fn kernel(element: Element) -> (&'static str, &'static str) {
    static TEXTS: [[OnceLock<String>; 2]; 2] = [const { [const { OnceLock::new() }; 2] }; 2];
    let part = real(element).bytes();
    let text = TEXTS[usize::from(part == 8)][usize::from(element.is_complex())].get_or_init(|| {
        let text =
            include_str!("sample.ptx").replace("REAL", &format!("f{}", 8 * part)).replace("PART", &part.to_string());
        indices::module_with(&text.replace("COMPLEX", if element.is_complex() { "" } else { "//" }))
    });
    (text, "cuhip_sample")
}

/// With the type of the scalars.
fn operands(
    operations: [cusparseOperation_t; 2],
    (a, b, c): (impl Opaque, impl Opaque, impl Opaque),
    compute: cudaDataType,
    algorithm: cusparseSDDMMAlg_t,
) -> Result<(Batch, Batch, Sparse, Element)> {
    let (a, b, c) = (Batch::new(a, operations[0])?, Batch::new(b, operations[1])?, SPARSE.get(c)?);
    check::constant("cusparseSDDMMAlg_t", algorithm).and(c.require_no_blocks())?;
    check::shapes(c.shape() == [a.first.rows, b.first.columns] && a.first.columns == b.first.rows)?;
    check_batches([a.count, b.count], c.batches)?;
    Ok((a, b, c, product_type([a.first.element, b.first.element, c.values()?.element], compute)?))
}

pub fn check(
    _: &Call,
    _: &Session,
    on_a: cusparseOperation_t,
    on_b: cusparseOperation_t,
    a: impl Opaque,
    b: impl Opaque,
    c: impl Opaque,
    compute: cudaDataType,
    algorithm: cusparseSDDMMAlg_t,
) -> Result {
    operands([on_a, on_b], (a, b, c), compute, algorithm).map(drop)
}

pub fn size(
    _: &Call,
    _: &Session,
    on_a: cusparseOperation_t,
    on_b: cusparseOperation_t,
    a: impl Opaque,
    b: impl Opaque,
    c: impl Opaque,
    compute: cudaDataType,
    algorithm: cusparseSDDMMAlg_t,
    out: Out<usize>,
) -> Result {
    operands([on_a, on_b], (a, b, c), compute, algorithm).and_then(|_| ask_for_no_buffer(out))
}

/// # Safety
/// The scalars must be as cuSPARSE requires.
pub unsafe fn run(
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
    algorithm: cusparseSDDMMAlg_t,
) -> Result {
    let (a, b, c, compute) = operands([on_a, on_b], (a, b, c), compute, algorithm)?;
    // SAFETY: the caller's promise.
    let (alpha, beta) = unsafe { (session.scalar(compute, alpha)?, session.scalar(compute, beta)?) };
    let (element, bytes) = (working(compute), working(compute).bytes() as u64);
    session.for_each(if c.count == 0 { 0 } else { c.batches }, |index| {
        let c = c.at(index)?;
        let (values, sums) = (c.values()?.given()?, View::scratch(session, element, c.count, 1)?);
        let mut parameters = Vec::from(csr::positions(session, &c)?.parameters(c.count)?);
        for factor in [a.at(index), b.at(index)] {
            let View { address, steps: [down, across], .. } = factor.as_type(session, element)?;
            parameters.extend([address, (down as u64).wrapping_mul(bytes), (across as u64).wrapping_mul(bytes)]);
        }
        parameters.extend([a.first.columns as u64, sums.address, bytes]);
        // SAFETY: the shapes fit, and the program vouches that its indices lie inside them.
        unsafe { indices::launch(session, kernel(element), c.count, &parameters) }?;
        values.assign(session, compute, &[(alpha, sums), (beta, values)])
    })
}
