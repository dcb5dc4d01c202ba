//! Dense matrices.

use super::{Address, Store, Values, check_batch, common_functions};
use crate::check;
use crate::prelude::*;
use crate::view::View;

#[derive(Clone, Copy)]
struct Dense {
    rows: i64,
    columns: i64,
    leading: i64,
    order: cusparseOrder_t,
    values: Values,
    batches: i32,
    stride: i64,
}

static MATRICES: Store<Dense> = Store::new(Kind::DenseMatrix);

common_functions!(MATRICES);

pub fn create(
    call: &Call,
    out: Out<impl Opaque>,
    rows: i64,
    columns: i64,
    leading: i64,
    values: impl Address,
    kind: cudaDataType,
    order: cusparseOrder_t,
) -> Result {
    match check::constant("cusparseOrder_t", order)? {
        CUSPARSE_ORDER_COL => check::dense(call, rows, columns, leading)?,
        _ => check::dense(call, columns, rows, leading)?,
    }
    let values = Values::new(values, kind)?;
    MATRICES.create(out, Dense { rows, columns, leading, order, values, batches: 1, stride: 0 })
}

pub fn get(
    _: &Call,
    handle: impl Opaque,
    rows: Out<i64>,
    columns: Out<i64>,
    leading: Out<i64>,
    values: Out<impl Address>,
    kind: Out<cudaDataType>,
    order: Out<cusparseOrder_t>,
) -> Result {
    let matrix = MATRICES.get(handle)?;
    rows.write(matrix.rows).and(columns.write(matrix.columns)).and(leading.write(matrix.leading))?;
    order.write(matrix.order).and(matrix.values.write(values, kind))
}

pub fn set_batch(_: &Call, handle: impl Opaque, batches: i32, stride: i64) -> Result {
    check_batch(batches, &[stride])?;
    MATRICES.set(handle, |matrix| *matrix = Dense { batches, stride, ..*matrix })
}

pub fn batch(_: &Call, handle: impl Opaque, batches: Out<i32>, stride: Out<i64>) -> Result {
    MATRICES.get(handle).and_then(|matrix| batches.write(matrix.batches).and(stride.write(matrix.stride)))
}

/// Matrices of one shape, as an operation reads them.
#[derive(Clone, Copy)]
pub struct Batch {
    pub first: View,
    pub count: i32,
    /// In elements.
    stride: i64,
}

impl Batch {
    pub fn new(handle: impl Opaque, operation: cusparseOperation_t) -> Result<Self> {
        let Dense { rows, columns, leading, order, values, batches, stride } = MATRICES.get(handle)?;
        let steps = if order == CUSPARSE_ORDER_COL { [1, leading] } else { [leading, 1] };
        Ok(Self { first: View { columns, steps, ..values.view(rows)? }.operated(operation)?, count: batches, stride })
    }

    pub fn plain(handle: impl Opaque) -> Result<Self> {
        Self::new(handle, CUSPARSE_OPERATION_NON_TRANSPOSE)
    }

    pub fn of_one(first: View) -> Self {
        Self { first, count: 1, stride: 0 }
    }

    /// For an operation that takes no batches.
    pub fn single(self) -> Result<View> {
        super::sparse::require_single(self.count).map(|()| self.first)
    }

    /// A single matrix stands for each of a batch.
    pub fn at(self, index: i64) -> View {
        let elements = if self.count == 1 { 0 } else { index.wrapping_mul(self.stride) };
        let bytes = elements.wrapping_mul(self.first.element.bytes() as i64);
        View { address: self.first.address.wrapping_add_signed(bytes), ..self.first }
    }
}
