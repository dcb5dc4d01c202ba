//! QR, bidiagonal and tridiagonal forms, and the products of their Householder reflectors.

use crate::dense::Dense;
use crate::entry::Given;
use crate::generated::{
    cublasFillMode_t_MAP, cublasOperation_t_MAP, cublasSideMode_t_MAP, cusolverDirectMode_t_MAP,
    cusolverStorevMode_t_MAP,
};
use crate::job::Job;
use crate::prelude::*;
use crate::scale::Scale;

pub fn factor(job: &Job, m: Given, n: Given, a: [Given; 2], tau: Given) -> Result {
    let (m, n) = (job.count(m)?, job.count(n)?);
    let (a, tau) = (Dense::of_any_size(job, a, m, n)?, job.array(tau, m.min(n))?);
    let scale = Scale::apply(job, a, rocblas_fill_full)?;
    if a.is_wide() {
        solve!(
            job,
            [rocsolver_sgeqrf_64, rocsolver_dgeqrf_64, rocsolver_cgeqrf_64, rocsolver_zgeqrf_64](
                m, n, a.address, a.leading, tau
            )
        )?;
    } else {
        solve!(
            job,
            [rocsolver_sgeqrf, rocsolver_dgeqrf, rocsolver_cgeqrf, rocsolver_zgeqrf](m, n, a.address, a.leading, tau)
        )?;
    }
    scale.undo_above(job, a)?;
    job.succeed()
}

/// Scales back two diagonals, both in their own arrays and in the matrix.
fn restore_band(job: &Job, scale: Scale, a: Dense, is_upper: bool, [main, beside]: [Dense; 2]) -> Result {
    let step = if is_upper { a.leading as u64 } else { 1 } * a.element.bytes() as u64;
    for (values, address) in [(main, a.address), (beside, a.address + step)] {
        scale.undo(job, values)?;
        scale.undo(job, Dense { address, rows: 1, columns: values.rows, leading: a.leading.saturating_add(1), ..a })?;
    }
    Ok(())
}

pub fn to_bidiagonal(job: &Job, m: Given, n: Given, a: [Given; 2], [d, e, left, right]: [Given; 4]) -> Result {
    let (m, n) = (job.count(m)?, job.count(n)?);
    let (a, least) = (Dense::of(job, a, m, n)?, m.min(n));
    let (d, e) = (Dense::vector(job, job.real(), d, least)?, Dense::vector(job, job.real(), e, least - 1)?);
    let (left, right) = (job.array(left, least)?, job.array(right, least)?);
    let scale = Scale::apply(job, a, rocblas_fill_full)?;
    solve!(
        job,
        [rocsolver_sgebrd, rocsolver_dgebrd, rocsolver_cgebrd, rocsolver_zgebrd](
            m, n, a.address, a.leading, d.address, e.address, left, right
        )
    )?;
    restore_band(job, scale, a, m >= n, [d, e])?;
    job.succeed()
}

pub fn to_tridiagonal(job: &Job, uplo: Given, n: Given, a: [Given; 2], [d, e, tau]: [Given; 3]) -> Result {
    let (uplo, a) = (job.constant(uplo, cublasFillMode_t_MAP)?, Dense::square(job, a, n)?);
    let (d, e) = (Dense::vector(job, job.real(), d, a.rows)?, Dense::vector(job, job.real(), e, a.rows - 1)?);
    let (tau, scale) = (job.array(tau, a.rows - 1)?, Scale::apply(job, a, uplo)?);
    solve!(
        job,
        [rocsolver_ssytrd, rocsolver_dsytrd, rocsolver_chetrd, rocsolver_zhetrd](
            uplo, a.rows, a.address, a.leading, d.address, e.address, tau
        )
    )?;
    restore_band(job, scale, a, uplo == rocblas_fill_upper, [d, e])?;
    job.succeed()
}

/// A copy of the reflectors' scalars. rocSOLVER changes them and the vectors while it works, and then restores them,
/// but in cuSOLVER they are constant, so other streams may be reading them.
fn scalars(job: &Job, tau: Given, count: i32) -> Result<u64> {
    Ok(Dense::vector(job, job.kind, tau, count)?.copied(job)?.address)
}

pub fn form_q(job: &Job, sizes: [Given; 3], a: [Given; 2], tau: Given) -> Result {
    let [m, n, k] = [job.count(sizes[0])?, job.count(sizes[1])?, job.count(sizes[2])?];
    job.demand(sizes[1], n <= m, "Q has more columns than rows")?;
    job.demand(sizes[2], k <= n, "there are more reflectors than columns")?;
    let (a, tau) = (Dense::of(job, a, m, n)?, scalars(job, tau, k)?);
    solve!(
        job,
        [rocsolver_sorgqr, rocsolver_dorgqr, rocsolver_cungqr, rocsolver_zungqr](m, n, k, a.address, a.leading, tau)
    )?;
    job.succeed()
}

/// Q for the left side, and the adjoint of P for the right.
pub fn form_bidiagonal_factor(job: &Job, side: Given, sizes: [Given; 3], a: [Given; 2], tau: Given) -> Result {
    let is_left = job.constant(side, cublasSideMode_t_MAP)? == rocblas_side_left;
    let [m, n, k] = [job.count(sizes[0])?, job.count(sizes[1])?, job.count(sizes[2])?];
    let (storage, long, short) = if is_left { (rocblas_column_wise, m, n) } else { (rocblas_row_wise, n, m) };
    job.demand(sizes[1], (long.min(k)..=long).contains(&short), "the factor cannot have this shape")?;
    let (a, tau) = (Dense::of(job, a, m, n)?, scalars(job, tau, long.min(k))?);
    solve!(
        job,
        [rocsolver_sorgbr, rocsolver_dorgbr, rocsolver_cungbr, rocsolver_zungbr](
            storage, m, n, k, a.address, a.leading, tau
        )
    )?;
    job.succeed()
}

pub fn form_tridiagonal_factor(job: &Job, uplo: Given, n: Given, a: [Given; 2], tau: Given) -> Result {
    let (uplo, a) = (job.constant(uplo, cublasFillMode_t_MAP)?, Dense::square(job, a, n)?);
    let tau = scalars(job, tau, a.rows - 1)?;
    solve!(
        job,
        [rocsolver_sorgtr, rocsolver_dorgtr, rocsolver_cungtr, rocsolver_zungtr](
            uplo, a.rows, a.address, a.leading, tau
        )
    )?;
    job.succeed()
}

/// As it is, or the adjoint.
fn operation(job: &Job, trans: Given) -> Result<rocblas_operation> {
    let found = job.constant(trans, cublasOperation_t_MAP)?;
    let is_known = !job.kind.is_complex() || found != rocblas_operation_transpose;
    job.demand(trans, is_known, "a complex Q has no plain transpose")?;
    Ok(if found == rocblas_operation_none { found } else { job.adjoint() })
}

pub fn apply_q(
    job: &Job,
    [side, trans]: [Given; 2],
    sizes: [Given; 3],
    a: [Given; 2],
    tau: Given,
    c: [Given; 2],
) -> Result {
    let (side, trans) = (job.constant(side, cublasSideMode_t_MAP)?, operation(job, trans)?);
    let [m, n, k] = [job.count(sizes[0])?, job.count(sizes[1])?, job.count(sizes[2])?];
    let order = if side == rocblas_side_left { m } else { n };
    job.demand(sizes[2], k <= order, "there are more reflectors than Q has rows")?;
    let (a, tau, c) = (Dense::of(job, a, order, k)?.copied(job)?, scalars(job, tau, k)?, Dense::of(job, c, m, n)?);
    solve!(
        job,
        [rocsolver_sormqr, rocsolver_dormqr, rocsolver_cunmqr, rocsolver_zunmqr](
            side, trans, m, n, k, a.address, a.leading, tau, c.address, c.leading
        )
    )?;
    job.succeed()
}

pub fn apply_tridiagonal_factor(
    job: &Job,
    [side, uplo, trans]: [Given; 3],
    [m, n]: [Given; 2],
    a: [Given; 2],
    tau: Given,
    c: [Given; 2],
) -> Result {
    let (side, uplo) = (job.constant(side, cublasSideMode_t_MAP)?, job.constant(uplo, cublasFillMode_t_MAP)?);
    let (trans, m, n) = (operation(job, trans)?, job.count(m)?, job.count(n)?);
    let order = if side == rocblas_side_left { m } else { n };
    let (a, tau) = (Dense::of(job, a, order, order)?.copied(job)?, scalars(job, tau, order - 1)?);
    let c = Dense::of(job, c, m, n)?;
    solve!(
        job,
        [rocsolver_sormtr, rocsolver_dormtr, rocsolver_cunmtr, rocsolver_zunmtr](
            side, uplo, trans, m, n, a.address, a.leading, tau, c.address, c.leading
        )
    )?;
    job.succeed()
}

/// The triangle T of a block reflector.
pub fn form_block(job: &Job, modes: [Given; 2], sizes: [Given; 2], v: [Given; 2], tau: Given, t: [Given; 2]) -> Result {
    let direction = job.constant(modes[0], cusolverDirectMode_t_MAP)?;
    let (storage, n, k) =
        (job.constant(modes[1], cusolverStorevMode_t_MAP)?, job.count(sizes[0])?, job.count(sizes[1])?);
    job.demand(sizes[1], k <= n || n == 0, "the number of reflectors is above their order")?;
    if n == 0 || k == 0 {
        return Ok(());
    }
    let v = if storage == rocblas_column_wise { Dense::of(job, v, n, k) } else { Dense::of(job, v, k, n) };
    let (v, tau, t) = (v?.copied(job)?, scalars(job, tau, k)?, Dense::of(job, t, k, k)?);
    solve!(
        job,
        [rocsolver_slarft, rocsolver_dlarft, rocsolver_clarft, rocsolver_zlarft](
            direction, storage, n, k, v.address, v.leading, tau, t.address, t.leading
        )
    )
}
