//! LU factors.

use crate::dense::Dense;
use crate::entry::Given;
use crate::generated::cublasOperation_t_MAP;
use crate::integers::Integers;
use crate::job::Job;
use crate::prelude::*;

/// The address of the program's pivots, which is null if no rows are to be exchanged.
#[derive(Clone, Copy)]
pub enum Pivots {
    Narrow(Given),
    Wide(Given),
}

impl Pivots {
    fn integers(self, count: i32) -> Option<Integers> {
        let (Self::Narrow(given) | Self::Wide(given)) = self;
        (given.value != 0).then_some(Integers {
            address: given.address(),
            count,
            is_wide: matches!(self, Self::Wide(_)),
        })
    }
}

pub fn factor(job: &Job, m: Given, n: Given, a: [Given; 2], pivots: Pivots) -> Result {
    let a = Dense::of_any_size(job, a, job.count(m)?, job.count(n)?)?;
    factor_checked(job, a, pivots.integers(a.rows.min(a.columns)))
}

pub fn factor_checked(job: &Job, a: Dense, pivots: Option<Integers>) -> Result {
    let Dense { rows: m, columns: n, address, leading, .. } = a;
    job.statuses(1).write_as(job, a.is_wide(), &|info| match (pivots, a.is_wide()) {
        (Some(pivots), false) => pivots.write_as(job, false, &|pivots| {
            solve!(
                job,
                [rocsolver_sgetrf, rocsolver_dgetrf, rocsolver_cgetrf, rocsolver_zgetrf](
                    m, n, address, leading, pivots, info
                )
            )
        }),
        (Some(pivots), true) => pivots.write_as(job, true, &|pivots| {
            solve!(
                job,
                [rocsolver_sgetrf_64, rocsolver_dgetrf_64, rocsolver_cgetrf_64, rocsolver_zgetrf_64](
                    m, n, address, leading, pivots, info
                )
            )
        }),
        (None, false) => {
            solve!(
                job,
                [rocsolver_sgetrf_npvt, rocsolver_dgetrf_npvt, rocsolver_cgetrf_npvt, rocsolver_zgetrf_npvt](
                    m, n, address, leading, info
                )
            )
        }
        (None, true) => {
            solve!(
                job,
                [
                    rocsolver_sgetrf_npvt_64,
                    rocsolver_dgetrf_npvt_64,
                    rocsolver_cgetrf_npvt_64,
                    rocsolver_zgetrf_npvt_64
                ](m, n, address, leading, info)
            )
        }
    })
}

pub fn solve(
    job: &Job,
    trans: Given,
    [n, columns]: [Given; 2],
    a: [Given; 2],
    pivots: Pivots,
    b: [Given; 2],
) -> Result {
    let (trans, n, columns) = (job.constant(trans, cublasOperation_t_MAP)?, job.count(n)?, job.count(columns)?);
    let (a, b) = (Dense::of_any_size(job, a, n, n)?, Dense::of_any_size(job, b, n, columns)?);
    solve_checked(job, trans, a, pivots.integers(n), b)?;
    job.succeed()
}

pub fn solve_checked(job: &Job, trans: rocblas_operation, a: Dense, pivots: Option<Integers>, b: Dense) -> Result {
    let is_wide = a.is_wide() || b.is_wide();
    let pivots = match pivots {
        Some(pivots) => pivots.read_as(job, is_wide)?,
        None => {
            let unmoved = Integers::taken(job, a.rows, is_wide);
            unmoved.count_from(job, 1, 1).map(|()| unmoved.address)?
        }
    };
    if is_wide {
        solve!(
            job,
            [rocsolver_sgetrs_64, rocsolver_dgetrs_64, rocsolver_cgetrs_64, rocsolver_zgetrs_64](
                trans, b.rows, b.columns, a.address, a.leading, pivots, b.address, b.leading
            )
        )
    } else {
        solve!(
            job,
            [rocsolver_sgetrs, rocsolver_dgetrs, rocsolver_cgetrs, rocsolver_zgetrs](
                trans, b.rows, b.columns, a.address, a.leading, pivots, b.address, b.leading
            )
        )
    }
}

/// As in LAPACK, an empty range of rows or a step of 0 exchanges none.
pub fn exchange_rows(
    job: &Job,
    n: Given,
    a: [Given; 2],
    [first, last]: [Given; 2],
    pivots: Given,
    step: Given,
) -> Result {
    let a = Dense::of(job, a, 1, job.count(n)?)?;
    job.demand(first, first.value >= 1, "the first row is below 1")?;
    if last.value < first.value || step.value == 0 || a.columns == 0 {
        return Ok(());
    }
    let pivots = job.array(pivots, 1)?;
    solve!(
        job,
        [rocsolver_slaswp, rocsolver_dlaswp, rocsolver_claswp, rocsolver_zlaswp](
            a.columns,
            a.address,
            a.leading,
            first.value,
            last.value,
            pivots,
            step.value
        )
    )
}
