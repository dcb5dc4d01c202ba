//! A sparse vector and a dense one.

use super::{ask_for_no_buffer, product_type};
use crate::check;
use crate::combine::Factor;
use crate::csr::small;
use crate::descriptor::dense_vector;
use crate::descriptor::sparse_vector::SPARSE_VECTORS;
use crate::element::Element;
use crate::indices::{Move, Positions};
use crate::prelude::*;
use crate::view::{View, real, working};

struct Pair {
    /// The values that the sparse vector has.
    x: View,
    positions: Positions,
    y: View,
}

impl Pair {
    fn new(sparse: impl Opaque, dense: impl Opaque) -> Result<Self> {
        let (sparse, y) = (SPARSE_VECTORS.get(sparse)?, dense_vector::view(dense)?);
        let x = sparse.values.view(sparse.count)?;
        check::shapes(sparse.length <= y.rows)?;
        check::types(x.element == y.element).map(|()| Self { x, positions: sparse.positions, y })
    }

    fn gathered(&self, session: &Session) -> Result<View> {
        let part = View::scratch(session, self.y.element, self.x.rows, 1)?;
        self.positions.transfer(session, Move::Gather, part, self.y).map(|()| part)
    }

    /// # Safety
    /// Each pointer must be null or lead to a scalar of the type in which the values add up.
    unsafe fn scalars(&self, session: &Session, [first, second]: [*const c_void; 2]) -> Result<(Element, [Factor; 2])> {
        let element = self.x.element.widened();
        check::types(element != Element::I32)?;
        // SAFETY: the caller's promise.
        unsafe { Ok((element, [session.scalar(element, first)?, session.scalar(element, second)?])) }
    }
}

pub fn gather(_: &Call, session: &Session, dense: impl Opaque, sparse: impl Opaque) -> Result {
    Pair::new(sparse, dense).and_then(|Pair { x, positions, y }| positions.transfer(session, Move::Gather, x, y))
}

pub fn scatter(_: &Call, session: &Session, sparse: impl Opaque, dense: impl Opaque) -> Result {
    Pair::new(sparse, dense).and_then(|Pair { x, positions, y }| positions.transfer(session, Move::Scatter, x, y))
}

/// # Safety
/// The scalars must be as cuSPARSE requires.
pub unsafe fn add(
    _: &Call,
    session: &Session,
    alpha: *const c_void,
    sparse: impl Opaque,
    beta: *const c_void,
    dense: impl Opaque,
) -> Result {
    let pair = Pair::new(sparse, dense)?;
    // SAFETY: the caller's promise.
    let (arithmetic, [alpha, beta]) = unsafe { pair.scalars(session, [alpha, beta]) }?;
    let part = pair.gathered(session)?;
    part.assign(session, arithmetic, &[(alpha, pair.x), (beta, part)])?;
    if !matches!(beta, Factor::Known(value) if value == arithmetic.one()) {
        pair.y.assign(session, arithmetic, &[(beta, pair.y)])?;
    }
    pair.positions.transfer(session, Move::Scatter, part, pair.y)
}

/// # Safety
/// The scalars must be as cuSPARSE requires.
pub unsafe fn rotate(
    _: &Call,
    session: &Session,
    cosine: *const c_void,
    sine: *const c_void,
    sparse: impl Opaque,
    dense: impl Opaque,
) -> Result {
    let pair = Pair::new(sparse, dense)?;
    // SAFETY: the caller's promise.
    let (arithmetic, [cosine, sine]) = unsafe { pair.scalars(session, [cosine, sine]) }?;
    let (x, part) = (pair.x, pair.gathered(session)?);
    let negated = View::scratch(session, x.element, x.rows, 1)?;
    let sign = 1 << (8 * real(arithmetic).bytes() - 1);
    negated.assign(session, arithmetic, &[(Factor::Known([arithmetic.one()[0] | sign, 0]), x)])?;
    x.assign(session, arithmetic, &[(cosine, x), (sine, part)])?;
    part.assign(session, arithmetic, &[(cosine, part), (sine, negated)])?;
    pair.positions.transfer(session, Move::Scatter, part, pair.y)
}

/// With the type of the result.
fn dot_operands(
    operation: u32,
    sparse: impl Opaque,
    dense: impl Opaque,
    compute: cudaDataType,
) -> Result<(Pair, Element)> {
    let mut pair = Pair::new(sparse, dense)?;
    pair.x = pair.x.conjugated_if(pair.x.operated(operation)?.is_conjugated);
    let compute = product_type([pair.x.element, pair.y.element, Element::of(compute)?], compute)?;
    check::types(compute == compute.widened()).map(|()| (pair, compute))
}

pub fn dot_size(
    _: &Call,
    _: &Session,
    operation: cusparseOperation_t,
    sparse: impl Opaque,
    dense: impl Opaque,
    compute: cudaDataType,
    out: Out<usize>,
) -> Result {
    dot_operands(operation, sparse, dense, compute).and_then(|_| ask_for_no_buffer(out))
}

/// # Safety
/// `result` must be null or have room for a value of the type `compute`, where the pointer mode says.
pub unsafe fn dot(
    _: &Call,
    session: &Session,
    operation: cusparseOperation_t,
    sparse: impl Opaque,
    dense: impl Opaque,
    result: *mut c_void,
    compute: cudaDataType,
) -> Result {
    let (Pair { x, positions, y }, compute) = dot_operands(operation, sparse, dense, compute)?;
    let (element, target) = (working(compute), View::vector(compute, result as u64, 1).given()?);
    let (count, _, base) = (small(x.rows)?, small(y.rows)?, positions.base);
    let sum_into = |out: u64| {
        let (x, y) = (x.as_type(session, element)?.address, y.as_type(session, element)?.address);
        let indices = positions.rows.narrowed(session, count.into())?.address;
        // SAFETY: the descriptors describe the arrays, and the output lies where the pointer mode says.
        unsafe {
            by_type!(
                element,
                [hipsparseSdoti, hipsparseDdoti, hipsparseCdoti, hipsparseZdoti](
                    session.raw(),
                    count,
                    x as _,
                    indices as _,
                    y as _,
                    out as _,
                    base
                )
            )
        }
    };
    if session.has_device_scalars {
        if count == 0 {
            return target.clear(session);
        }
        let sum = target.stand_in(session, element)?;
        return sum_into(sum.address).and_then(|()| target.deliver(session, sum));
    }
    let mut sum = 0_u128;
    if count != 0 {
        sum_into(&raw mut sum as u64)?;
    }
    if compute == Element::I32 {
        sum = (f64::from_bits(sum as u64) as i64 as u32).into();
    }
    // SAFETY: the caller's promise.
    unsafe { result.copy_from_nonoverlapping((&raw const sum).cast(), compute.bytes()) };
    Ok(())
}
