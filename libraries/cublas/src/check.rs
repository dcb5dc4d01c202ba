//! The sizes that BLAS allows. rocBLAS lets some of the others pass.

use crate::prelude::*;

pub fn size(_: &Call, size: impl Size) -> Result {
    require(size.into() >= 0, "a size is negative")
}

pub fn step(_: &Call, step: impl Size) -> Result {
    require(step.into() != 0, "a vector's increment is 0")
}

#[inline(never)]
pub fn steps(call: &Call, first: impl Size, second: impl Size) -> Result {
    step(call, first).and(step(call, second))
}

fn leading(leading: impl Size, least: i64) -> Result {
    require(leading.into() >= least.max(1), "a leading dimension is too small")
}

#[inline(never)]
pub fn matrix(call: &Call, rows: impl Size, columns: impl Size, given: impl Size) -> Result {
    size(call, rows.into().min(columns.into()))?;
    leading(given, rows.into())
}

/// The leading dimension of a matrix that may have any if it is empty.
#[inline(never)]
pub fn unless_empty<S: Size + From<i32>>(call: &Call, rows: S, columns: S, given: S) -> Result<S> {
    let is_empty = rows.into() == 0 || columns.into() == 0;
    let given = if !is_empty {
        given
    } else if rows.into() > 0 {
        rows
    } else {
        1.into()
    };
    matrix(call, rows, columns, given).map(|()| given)
}

/// A matrix that has these rows and columns after `operation`.
#[inline(never)]
pub fn operand<S: Size>(call: &Call, operation: cublasOperation_t, rows: S, columns: S, given: impl Size) -> Result {
    if operation == CUBLAS_OP_N { matrix(call, rows, columns, given) } else { matrix(call, columns, rows, given) }
}

/// A square matrix on one side of another.
#[inline(never)]
pub fn beside<S: Size>(call: &Call, side: cublasSideMode_t, rows: S, columns: S, given: S) -> Result {
    let order = if side == CUBLAS_SIDE_LEFT { rows } else { columns };
    matrix(call, order, order, given)
}

/// A matrix of which the main diagonal is stored, and some on either side.
#[inline(never)]
pub fn band<S: Size>(call: &Call, columns: S, below: S, above: S, given: S) -> Result {
    size(call, columns).and(size(call, below)).and(size(call, above))?;
    leading(given, below.into().saturating_add(above.into()).saturating_add(1))
}

pub fn complex(_: &Call, input: cudaDataType, output: cudaDataType) -> Result {
    if [input, output] == [CUDA_C_32F; 2] {
        Ok(())
    } else {
        Err(Error::unsupported("rocBLAS takes only CUDA_C_32F here"))
    }
}
