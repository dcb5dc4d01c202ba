//! Positive definite matrices, and triangular ones.

use crate::dense::Dense;
use crate::entry::Given;
use crate::generated::{cublasDiagType_t_MAP, cublasFillMode_t_MAP};
use crate::halving;
use crate::job::Job;
use crate::prelude::*;

pub fn factor(job: &Job, uplo: Given, n: Given, a: [Given; 2]) -> Result {
    let (uplo, n) = (job.constant(uplo, cublasFillMode_t_MAP)?, job.count(n)?);
    halving::factor(job, uplo, Dense::of_any_size(job, a, n, n)?, false, job.statuses(1))
}

pub fn solve(job: &Job, uplo: Given, n: Given, columns: Given, a: [Given; 2], b: [Given; 2]) -> Result {
    let (uplo, n, columns) = (job.constant(uplo, cublasFillMode_t_MAP)?, job.count(n)?, job.count(columns)?);
    let (a, b) = (Dense::of_any_size(job, a, n, n)?, Dense::of_any_size(job, b, n, columns)?);
    if a.is_wide() || b.is_wide() {
        solve!(
            job,
            [rocsolver_spotrs_64, rocsolver_dpotrs_64, rocsolver_cpotrs_64, rocsolver_zpotrs_64](
                uplo, n, columns, a.address, a.leading, b.address, b.leading
            )
        )?;
    } else {
        solve!(
            job,
            [rocsolver_spotrs, rocsolver_dpotrs, rocsolver_cpotrs, rocsolver_zpotrs](
                uplo, n, columns, a.address, a.leading, b.address, b.leading
            )
        )?;
    }
    job.succeed()
}

/// A list of `count` addresses of matrices, which an empty batch need not have.
fn listed(job: &Job, [list, leading]: [Given; 2], rows: i32, columns: i32, count: Given) -> Result<Dense> {
    Dense::of(job, [list, leading], rows, if count.value > 0 { columns } else { 0 })
}

pub fn factor_batch(job: &Job, uplo: Given, n: Given, a: [Given; 2], count: Given) -> Result {
    let (uplo, n) = (job.constant(uplo, cublasFillMode_t_MAP)?, job.count(n)?);
    let (a, count) = (listed(job, a, n, n, count)?, job.count(count)?);
    if count == 0 { Ok(()) } else { halving::factor(job, uplo, a.repeated(count), true, job.statuses(count)) }
}

pub fn solve_batch(job: &Job, uplo: Given, [n, columns, count]: [Given; 3], a: [Given; 2], b: [Given; 2]) -> Result {
    let (uplo, n, columns) = (job.constant(uplo, cublasFillMode_t_MAP)?, job.count(n)?, job.count(columns)?);
    let (a, b, count) = (listed(job, a, n, n, count)?, listed(job, b, n, columns, count)?, job.count(count)?);
    if count != 0 {
        solve!(
            job,
            [rocsolver_spotrs_batched, rocsolver_dpotrs_batched, rocsolver_cpotrs_batched, rocsolver_zpotrs_batched](
                uplo, n, columns, a.address, a.leading, b.address, b.leading, count
            )
        )?;
    }
    job.succeed()
}

pub fn invert(job: &Job, uplo: Given, n: Given, a: [Given; 2]) -> Result {
    let (uplo, a) = (job.constant(uplo, cublasFillMode_t_MAP)?, Dense::square(job, a, n)?);
    let info = job.statuses(1).address;
    solve!(
        job,
        [rocsolver_spotri, rocsolver_dpotri, rocsolver_cpotri, rocsolver_zpotri](
            uplo, a.rows, a.address, a.leading, info
        )
    )
}

pub fn invert_triangle(job: &Job, uplo: Given, diagonal: Given, n: Given, a: [Given; 2]) -> Result {
    let (uplo, diagonal) = (job.constant(uplo, cublasFillMode_t_MAP)?, job.constant(diagonal, cublasDiagType_t_MAP)?);
    let (a, info) = (Dense::square(job, a, n)?, job.statuses(1).address);
    solve!(
        job,
        [rocsolver_strtri, rocsolver_dtrtri, rocsolver_ctrtri, rocsolver_ztrtri](
            uplo, diagonal, a.rows, a.address, a.leading, info
        )
    )
}

/// Multiplies a triangle with its adjoint.
pub fn square_triangle(job: &Job, uplo: Given, n: Given, a: [Given; 2]) -> Result {
    let (uplo, a) = (job.constant(uplo, cublasFillMode_t_MAP)?, Dense::square(job, a, n)?);
    // Asked for the size of its workspace, rocSOLVER's function goes on to do the work. It needs room for a copy.
    job.reserve((a.rows as usize).pow(2).saturating_mul(job.kind.bytes()).next_multiple_of(256));
    if job.is_running() {
        solve!(
            job,
            [rocsolver_slauum, rocsolver_dlauum, rocsolver_clauum, rocsolver_zlauum](
                uplo, a.rows, a.address, a.leading
            )
        )?;
    }
    job.succeed()
}
