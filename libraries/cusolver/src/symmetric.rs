//! LDL factors of symmetric matrices that need not be definite. A complex one is symmetric here, not Hermitian.
//!
//! rocSOLVER only makes the factors, so `symmetric.ptx` solves with them.

use std::sync::LazyLock;

use crate::dense::Dense;
use crate::element::Element::F32;
use crate::entry::Given;
use crate::generated::cublasFillMode_t_MAP;
use crate::integers::Integers;
use crate::job::Job;
use crate::prelude::*;

/// The kernel has room for the sums of this many.
const THREADS: u32 = 64;
/// Each block loops over the columns that a larger grid would have had.
const MOST_BLOCKS: u32 = 1 << 15;

/// For `float` and for `double`.
static KERNELS: LazyLock<[String; 2]> = LazyLock::new(|| {
    [("f32", "8"), ("f64", "16")]
        .map(|(real, pair)| include_str!("symmetric.ptx").replace("REAL", real).replace("PAIR_BYTES", pair))
});

/// The triangle, and the address of the pivots.
fn checked(job: &Job, uplo: Given, n: Given, a: [Given; 2], pivots: Given) -> Result<(rocblas_fill, Dense, u64)> {
    let (uplo, a) = (job.constant(uplo, cublasFillMode_t_MAP)?, Dense::square(job, a, n)?);
    let pivots = job.array(pivots, a.rows).map_err(|_| Error::unsupported("symmetric factors must have pivots"))?;
    Ok((uplo, a, pivots))
}

pub fn factor(job: &Job, uplo: Given, n: Given, a: [Given; 2], pivots: Given) -> Result {
    let ((uplo, a, pivots), info) = (checked(job, uplo, n, a, pivots)?, job.statuses(1).address);
    solve!(
        job,
        [rocsolver_ssytrf, rocsolver_dsytrf, rocsolver_csytrf, rocsolver_zsytrf](
            uplo, a.rows, a.address, a.leading, pivots, info
        )
    )
}

/// Solves for B in place. With an `inverse`, B starts as the identity, and one triangle of the result goes there.
fn launch(job: &Job, uplo: rocblas_fill, a: Dense, pivots: u64, b: Dense, inverse: Option<Dense>) -> Result {
    let (ptx, bytes) = (KERNELS[usize::from(job.real() != F32)].as_str(), job.kind.bytes() as i64);
    // An upper triangle is a lower one whose rows and columns are counted from the end.
    let (first, sign) = if uplo == rocblas_fill_upper { (i64::from(a.rows) - 1, -1) } else { (0, 1) };
    let walk = |of: Dense, counts_columns_back: bool| {
        let across = i64::from(of.leading) * bytes;
        let (start, across) =
            if counts_columns_back { (first * (bytes + across), sign * across) } else { (first * bytes, across) };
        [of.address.wrapping_add_signed(start), across as u64]
    };
    let (status, blocks) = (job.statuses(1).address, (b.columns as u32).min(MOST_BLOCKS));
    let parameters = [
        [a.rows as u64, b.columns as u64],
        [(sign * bytes) as u64, job.kind.is_complex().into()],
        walk(a, true),
        walk(b, inverse.is_some()),
        inverse.map_or([0; 2], |inverse| walk(inverse, true)),
        [pivots, status],
    ];
    job.succeed()?;
    job.launch_from(
        (ptx, "cuhip_symmetric_solve"),
        if a.rows == 0 { 0 } else { blocks },
        THREADS,
        parameters.as_flattened(),
    )
}

/// The pivots have 64 bits.
pub fn solve(job: &Job, uplo: Given, [n, columns]: [Given; 2], a: [Given; 2], pivots: Given, b: [Given; 2]) -> Result {
    let (uplo, a, address) = checked(job, uplo, n, a, pivots)?;
    let b = Dense::of_any_size(job, b, a.rows, job.count(columns)?)?;
    launch(job, uplo, a, Integers { address, count: a.rows, is_wide: true }.read_as(job, false)?, b, None)
}

pub fn invert(job: &Job, uplo: Given, n: Given, a: [Given; 2], pivots: Given) -> Result {
    let (uplo, a, pivots) = checked(job, uplo, n, a, pivots)?;
    launch(job, uplo, a.copied(job)?, pivots, Dense::taken(job, job.kind, [a.rows, a.rows, 1])?, Some(a))
}
