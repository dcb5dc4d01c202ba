//! Cholesky factors, by halving the matrix until rocSOLVER can be trusted with the blocks on its diagonal.
//!
//! In rocSOLVER's kernel, the first wave overwrites each pivot with its root while later waves may still be reading it.
//! That does no harm if the first wave alone divides the column.

use crate::dense::Dense;
use crate::integers::Integers;
use crate::job::Job;
use crate::prelude::*;

/// The fewest threads that a wave has.
const LARGEST_BLOCK: i32 = 32;

#[derive(Clone, Copy)]
struct Halving<'a> {
    job: &'a Job<'a>,
    uplo: rocblas_fill,
    a: Dense,
    /// Room for the addresses of two operands, if `a` is a list of matrices.
    lists: Option<[Integers; 2]>,
}

impl Halving<'_> {
    /// What to pass as the first or second `operand`, for the block that starts at this row and column.
    fn block(&self, operand: usize, row: i32, column: i32) -> Result<u64> {
        let Self { job, a, lists, .. } = *self;
        let offset = (i64::from(row) + i64::from(column) * i64::from(a.leading)) * a.element.bytes() as i64;
        match lists.map(|lists| lists[operand]) {
            Some(list) if offset != 0 => {
                list.fill_from(job, Integers { address: a.address, ..list }, offset).map(|()| list.address)
            }
            _ => Ok(a.address + offset as u64),
        }
    }

    fn factor_block(&self, start: i32, n: i32, statuses: Integers) -> Result {
        let (Self { job, uplo, a: Dense { leading, count, .. }, .. }, a) = (*self, self.block(0, start, start)?);
        let is_wide = Dense { columns: n, ..self.a }.is_wide();
        statuses.write_as(job, is_wide, &|info| {
            if self.lists.is_some() {
                solve!(
                    job,
                    [
                        rocsolver_spotrf_batched,
                        rocsolver_dpotrf_batched,
                        rocsolver_cpotrf_batched,
                        rocsolver_zpotrf_batched
                    ](uplo, n, a, leading, info, count)
                )
            } else if is_wide {
                solve!(
                    job,
                    [rocsolver_spotrf_64, rocsolver_dpotrf_64, rocsolver_cpotrf_64, rocsolver_zpotrf_64](
                        uplo, n, a, leading, info
                    )
                )
            } else {
                solve!(
                    job,
                    [rocsolver_spotrf, rocsolver_dpotrf, rocsolver_cpotrf, rocsolver_zpotrf](uplo, n, a, leading, info)
                )
            }
        })
    }

    /// Completes the factor's part from `start` to `middle`, and takes its product from the rest.
    fn eliminate(&self, start: i32, middle: i32, end: i32) -> Result {
        let Self { job, uplo, a: Dense { leading, count, .. }, .. } = *self;
        let (done, rest, adjoint, unit) = (middle - start, end - middle, job.adjoint(), rocblas_diagonal_non_unit);
        let (side, m, n, trans, beside) = match uplo {
            rocblas_fill_lower => {
                (rocblas_side_right, rest, done, rocblas_operation_none, self.block(1, middle, start)?)
            }
            _ => (rocblas_side_left, done, rest, adjoint, self.block(1, start, middle)?),
        };
        let (scalars, first) = ([job.kind.one(), job.minus_one()], self.block(0, start, start)?);
        let [one, minus_one] = scalars.each_ref().map(|scalar| scalar.as_ptr());
        if self.lists.is_some() {
            solve!(
                job,
                [rocblas_strsm_batched, rocblas_dtrsm_batched, rocblas_ctrsm_batched, rocblas_ztrsm_batched](
                    side, uplo, adjoint, unit, m, n, one, first, leading, beside, leading, count
                )
            )?;
            let last = self.block(0, middle, middle)?;
            solve!(
                job,
                [rocblas_ssyrk_batched, rocblas_dsyrk_batched, rocblas_cherk_batched, rocblas_zherk_batched](
                    uplo, trans, rest, done, minus_one, beside, leading, one, last, leading, count
                )
            )
        } else {
            solve!(
                job,
                [rocblas_strsm, rocblas_dtrsm, rocblas_ctrsm, rocblas_ztrsm](
                    side, uplo, adjoint, unit, m, n, one, first, leading, beside, leading
                )
            )?;
            let last = self.block(0, middle, middle)?;
            solve!(
                job,
                [rocblas_ssyrk, rocblas_dsyrk, rocblas_cherk, rocblas_zherk](
                    uplo, trans, rest, done, minus_one, beside, leading, one, last, leading
                )
            )
        }
    }

    /// Each block's status goes through `spare`, but the first's.
    fn factor(&self, start: i32, end: i32, [statuses, spare]: [Integers; 2]) -> Result {
        if end - start > LARGEST_BLOCK {
            // For a list of larger triangles, rocBLAS would wait for the stream.
            let blocks = if self.lists.is_some() { 1 } else { ((end - start) / LARGEST_BLOCK / 2).max(1) };
            let middle = start + blocks * LARGEST_BLOCK;
            self.factor(start, middle, [statuses, spare])?;
            self.eliminate(start, middle, end)?;
            self.factor(middle, end, [statuses, spare])
        } else if start == 0 {
            self.factor_block(0, end, statuses)
        } else {
            self.factor_block(start, end - start, spare)?;
            statuses.keep_first_failure(self.job, spare, start)
        }
    }
}

/// With `is_listed`, the address is that of a list of matrices.
pub fn factor(job: &Job, uplo: rocblas_fill, a: Dense, is_listed: bool, statuses: Integers) -> Result {
    let lists = is_listed.then(|| [(); 2].map(|()| Integers::taken(job, a.count, true)));
    Halving { job, uplo, a, lists }.factor(0, a.rows, [statuses, Integers::taken(job, a.count, false)])
}
