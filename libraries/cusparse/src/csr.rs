//! The one form in which hipSPARSE gets a sparse matrix of the generic API: CSR with indices of 32 bits.
//!
//! What the program already has in that form is used in place. The rest is converted into scratch memory.

use crate::descriptor::sparse::Sparse;
use crate::element::Element;
use crate::indices::{Indices, Positions};
use crate::legacy::properties::{Described, Properties};
use crate::prelude::*;
use crate::view::View;

#[derive(Clone, Copy)]
pub struct Csr {
    /// Of the matrix as it is stored.
    pub rows: i32,
    pub columns: i32,
    pub count: i32,
    pub offsets: Indices,
    pub indices: Indices,
    pub values: View,
    pub properties: Properties,
    /// Whether the operand is the transpose of what is stored.
    pub is_transposed: bool,
}

/// A count that hipSPARSE takes, also when an index that starts at 1 goes past it.
pub fn small(count: i64) -> Result<i32> {
    narrowed::<i32>(count.saturating_add(1)).map(|next| next - 1)
}

impl Csr {
    /// The operand that `operation` makes of a matrix, with values of the type `element`.
    pub fn new(session: &Session, matrix: &Sparse, operation: cusparseOperation_t, element: Element) -> Result<Self> {
        let is_conjugated = operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE;
        let values = matrix.values()?.conjugated_if(is_conjugated).as_type(session, element)?;
        let mut csr = Self { values, ..Self::pattern(session, matrix)? };
        csr.is_transposed ^= operation != CUSPARSE_OPERATION_NON_TRANSPOSE;
        if matrix.format == CUSPARSE_FORMAT_BSR { csr.without_blocks(session, matrix) } else { Ok(csr) }
    }

    /// With the program's values, whatever their type. Blocks count as single entries.
    pub fn pattern(session: &Session, matrix: &Sparse) -> Result<Self> {
        let [rows, columns] = matrix.stored_shape();
        let (rows, columns, count) = (small(rows)?, small(columns)?, small(matrix.count)?);
        let (mut properties, is_transposed) = (matrix.properties, matrix.format == CUSPARSE_FORMAT_CSC);
        if is_transposed {
            properties.fill = CUSPARSE_FILL_MODE_LOWER + CUSPARSE_FILL_MODE_UPPER - properties.fill;
        }
        let mut offsets = matrix.outer;
        if count == 0 {
            offsets = Indices::scratch(session, i64::from(rows) + 1)?;
            offsets.fill(session, i64::from(rows) + 1, properties.base)?;
        } else if matrix.format == CUSPARSE_FORMAT_COO {
            let (sorted, base) = (offsets.narrowed(session, matrix.count)?.address, properties.hip_base()?);
            offsets = Indices::scratch(session, i64::from(rows) + 1)?;
            // SAFETY: both arrays have these sizes.
            unsafe { hipsparseXcoo2csr(session.raw(), sorted as _, count, rows, offsets.address as _, base) }?;
        }
        let (offsets, indices) =
            (offsets.narrowed(session, i64::from(rows) + 1)?, matrix.inner.narrowed(session, matrix.count)?);
        Ok(Self { rows, columns, count, offsets, indices, values: matrix.values()?, properties, is_transposed })
    }

    fn without_blocks(self, session: &Session, matrix: &Sparse) -> Result<Self> {
        let ([rows, columns], [height, width], element) = (matrix.shape(), matrix.block, self.values.element);
        let plain = Self {
            rows: small(rows)?,
            columns: small(columns)?,
            count: small(self.values.rows)?,
            offsets: Indices::scratch(session, rows + 1)?,
            indices: Indices::scratch(session, self.values.rows)?,
            values: View::scratch(session, element, self.values.rows, 1)?,
            ..self
        };
        let is_by_rows = matrix.block_order == CUSPARSE_ORDER_ROW;
        let direction = if is_by_rows { HIPSPARSE_DIRECTION_ROW } else { HIPSPARSE_DIRECTION_COLUMN };
        let described = self.described()?;
        // SAFETY: all arrays have these sizes.
        unsafe {
            by_type!(
                element,
                [hipsparseSgebsr2csr, hipsparseDgebsr2csr, hipsparseCgebsr2csr, hipsparseZgebsr2csr](
                    session.raw(),
                    direction,
                    self.rows,
                    self.columns,
                    described.0,
                    self.values.address as _,
                    self.offsets.address as _,
                    self.indices.address as _,
                    small(height)?,
                    small(width)?,
                    described.0,
                    plain.values.address as _,
                    plain.offsets.address as _,
                    plain.indices.address as _
                )
            )
        }?;
        Ok(plain)
    }

    /// A copy whose offsets, indices and values lie at these addresses.
    pub fn copied_to(self, session: &Session, [offsets, indices, values]: [u64; 3]) -> Result<Self> {
        let [offsets, indices] = [offsets, indices].map(Indices::narrow);
        let values = View { address: values, ..self.values };
        offsets.copy_from(session, i64::from(self.rows) + 1, self.offsets)?;
        indices.copy_from(session, self.count.into(), self.indices)?;
        values.copy_from(session, self.values).map(|()| Self { offsets, indices, values, ..self })
    }

    pub fn described(&self) -> Result<Described> {
        self.properties.described()
    }

    pub fn operation(&self) -> hipsparseOperation_t {
        if self.is_transposed { HIPSPARSE_OPERATION_TRANSPOSE } else { HIPSPARSE_OPERATION_NON_TRANSPOSE }
    }

    /// Writes the row in which each value is stored.
    pub fn write_rows(&self, session: &Session, out: Indices) -> Result {
        let (offsets, base) = (self.offsets.address, self.properties.hip_base()?);
        // SAFETY: the offsets have this size, and the caller has made room for an index of each value.
        unsafe { hipsparseXcsr2coo(session.raw(), offsets as _, self.count, self.rows, out.address as _, base) }
    }

    /// Where the values lie in the operand.
    pub fn positions(&self, session: &Session) -> Result<Positions> {
        let (outer, inner) = (Indices::scratch(session, self.count.into())?, self.indices);
        self.write_rows(session, outer)?;
        let (rows, columns) = if self.is_transposed { (inner, outer) } else { (outer, inner) };
        Ok(Positions { rows, columns, base: self.properties.base })
    }
}

/// Where the values of a matrix without blocks lie.
pub fn positions(session: &Session, matrix: &Sparse) -> Result<Positions> {
    match matrix.format {
        CUSPARSE_FORMAT_COO => {
            Ok(Positions { rows: matrix.outer, columns: matrix.inner, base: matrix.properties.base })
        }
        _ => Csr::pattern(session, matrix)?.positions(session),
    }
}
