//! Between sparse and dense matrices.

use super::ask_for_no_buffer;
use crate::check;
use crate::csr::{self, Csr, small};
use crate::descriptor::dense::Batch;
use crate::descriptor::sparse::{SPARSE, Sparse};
use crate::indices::{Indices, Move};
use crate::prelude::*;
use crate::view::{View, working};

/// Both directions have only the algorithm 0.
fn operands(sparse: impl Opaque, dense: impl Opaque, algorithm: u32) -> Result<(Sparse, View)> {
    let (sparse, dense) = (Sparse::plain(sparse)?, Batch::plain(dense)?.single()?);
    require(algorithm == 0, "there is no such algorithm")?;
    check::shapes(sparse.shape() == [dense.rows, dense.columns])?;
    check::types(sparse.values()?.element == dense.element).map(|()| (sparse, dense))
}

pub fn expand_size(
    _: &Call,
    _: &Session,
    sparse: impl Opaque,
    dense: impl Opaque,
    algorithm: u32,
    out: Out<usize>,
) -> Result {
    operands(sparse, dense, algorithm).and_then(|_| ask_for_no_buffer(out))
}

pub fn compress_size(
    _: &Call,
    _: &Session,
    dense: impl Opaque,
    sparse: impl Opaque,
    algorithm: u32,
    out: Out<usize>,
) -> Result {
    operands(sparse, dense, algorithm).and_then(|_| ask_for_no_buffer(out))
}

pub fn expand(_: &Call, session: &Session, sparse: impl Opaque, dense: impl Opaque, algorithm: u32) -> Result {
    let (sparse, dense) = operands(sparse, dense, algorithm)?;
    if sparse.count == 0 {
        return dense.clear(session);
    }
    let (values, positions) = (sparse.values()?.given()?, csr::positions(session, &sparse)?);
    dense.clear(session)?;
    positions.transfer(session, Move::Scatter, values, dense)
}

/// A dense matrix whose rows are to be compressed, in a working type, with the number of values in each row.
#[derive(Clone, Copy)]
struct Counted {
    dense: View,
    /// Of the matrix whose columns memory holds.
    stored: [i32; 2],
    counts: Indices,
}

impl Counted {
    /// Writes the number of all values to `total`, or else leaves it on the device.
    fn new(session: &Session, sparse: &Sparse, dense: View, total: Option<&mut i32>) -> Result<Self> {
        let dense = if sparse.format == CUSPARSE_FORMAT_CSC { dense.transposed() } else { dense };
        let dense = dense.as_type(session, working(dense.element))?;
        let (stored, direction) = match (small(dense.rows)?, small(dense.columns)?) {
            (rows, columns) if dense.is_by_columns() => ([rows, columns], HIPSPARSE_DIRECTION_ROW),
            (rows, columns) => ([columns, rows], HIPSPARSE_DIRECTION_COLUMN),
        };
        let (counts, described) = (Indices::scratch(session, dense.rows + 1)?, sparse.properties.described()?);
        let raw = session.with_scalars(total.is_none())?;
        let total = total.map_or(counts.after(dense.rows).address as _, std::ptr::from_mut);
        // SAFETY: the arrays have these sizes, and the total lies where the pointer mode says.
        unsafe {
            by_type!(
                dense.element,
                [hipsparseSnnz, hipsparseDnnz, hipsparseCnnz, hipsparseZnnz](
                    raw,
                    direction,
                    stored[0],
                    stored[1],
                    described.0,
                    dense.address as _,
                    dense.leading()?,
                    counts.address as _,
                    total
                )
            )
        }?;
        Ok(Self { dense, stored, counts })
    }

    fn write(&self, session: &Session, out: &Csr) -> Result {
        let (Self { dense, stored: [rows, columns], counts }, described) = (*self, out.described()?);
        let (values, offsets, indices) = (out.values.address, out.offsets.address, out.indices.address);
        // SAFETY: the program vouches that it has made room for the number of values that the analysis gave.
        unsafe {
            if dense.is_by_columns() {
                by_type!(
                    dense.element,
                    [hipsparseSdense2csr, hipsparseDdense2csr, hipsparseCdense2csr, hipsparseZdense2csr](
                        session.raw(),
                        rows,
                        columns,
                        described.0,
                        dense.address as _,
                        dense.leading()?,
                        counts.address as _,
                        values as _,
                        offsets as _,
                        indices as _
                    )
                )
            } else {
                by_type!(
                    dense.element,
                    [hipsparseSdense2csc, hipsparseDdense2csc, hipsparseCdense2csc, hipsparseZdense2csc](
                        session.raw(),
                        rows,
                        columns,
                        described.0,
                        dense.address as _,
                        dense.leading()?,
                        counts.address as _,
                        values as _,
                        indices as _,
                        offsets as _
                    )
                )
            }
        }
    }
}

/// It also writes the offsets of CSR and CSC, if the matrix has an array for them.
pub fn count(_: &Call, session: &Session, dense: impl Opaque, handle: impl Opaque, algorithm: u32) -> Result {
    let ((sparse, dense), mut total) = (operands(handle, dense, algorithm)?, 0);
    // hipSPARSE's count could overflow unseen.
    small(dense.rows.saturating_mul(dense.columns))?;
    let has_offsets = sparse.format != CUSPARSE_FORMAT_COO && sparse.outer.address != 0;
    let (rows, base) = (sparse.stored_shape()[0], sparse.properties.base);
    let counted = (!dense.is_empty()).then(|| Counted::new(session, &sparse, dense, Some(&mut total))).transpose()?;
    match counted {
        Some(counted) if has_offsets => sparse.outer.accumulate(session, rows, counted.counts, base)?,
        None if has_offsets => sparse.outer.fill(session, rows.saturating_add(1), base)?,
        _ => {}
    }
    SPARSE.set(handle, |sparse| sparse.count = total.into())
}

pub fn compress(_: &Call, session: &Session, dense: impl Opaque, sparse: impl Opaque, algorithm: u32) -> Result {
    let (sparse, dense) = operands(sparse, dense, algorithm)?;
    let ([rows, columns], values, is_coo) =
        (sparse.stored_shape(), sparse.values()?, sparse.format == CUSPARSE_FORMAT_COO);
    let (Sparse { outer, inner, count, properties, .. }, starts) = (sparse, i64::from(small(rows)?) + 1);
    if count == 0 {
        return outer.fill(session, if is_coo { 0 } else { starts }, properties.base);
    }
    let out = Csr {
        rows: small(rows)?,
        columns: small(columns)?,
        count: small(count)?,
        offsets: if is_coo { Indices::scratch(session, starts) } else { outer.stand_in(session, starts) }?,
        indices: inner.stand_in(session, count)?,
        values: values.stand_in(session, working(values.element))?,
        properties,
        is_transposed: false,
    };
    Counted::new(session, &sparse, dense, None)?.write(session, &out)?;
    if is_coo {
        let stand_in = outer.stand_in(session, count)?;
        out.write_rows(session, stand_in)?;
        outer.deliver(session, count, stand_in)?;
    } else {
        outer.deliver(session, starts, out.offsets)?;
    }
    inner.deliver(session, count, out.indices)?;
    values.deliver(session, out.values)
}
