//! The solvers that NVIDIA refines from a lower precision. Here they work in the main one, and so need no iteration.
//!
//! They leave A and B as they were, as NVIDIA's do when the refinement succeeds.

use crate::dense::Dense;
use crate::entry::Given;
use crate::integers::Integers;
use crate::job::Job;
use crate::lu;
use crate::prelude::*;
use crate::scale::Scale;

/// The addresses and leading dimensions of A, B and X.
type Operands = [[Given; 2]; 3];

fn checked(job: &Job, [m, n, columns]: [i32; 3], [a, b, x]: Operands) -> Result<[Dense; 3]> {
    Ok([Dense::of(job, a, m, n)?, Dense::of(job, b, m, columns)?, Dense::of(job, x, n, columns)?])
}

fn count_no_iteration(job: &Job, iterations: Out<i32>) {
    if job.is_running() {
        iterations.write_if_given(0);
    }
}

pub fn square(job: &Job, [n, columns]: [Given; 2], operands: Operands, pivots: Given, iterations: Out<i32>) -> Result {
    let (n, columns) = (job.count(n)?, job.count(columns)?);
    let [a, b, x] = checked(job, [n, n, columns], operands)?;
    let own = Integers::taken(job, n, false);
    let pivots = Some(if pivots.value == 0 { own } else { Integers::narrow(pivots.address(), n) });
    let factors = a.copied(job)?;
    lu::factor_checked(job, factors, pivots)?;
    x.fill_from(job, b)?;
    lu::solve_checked(job, rocblas_operation_none, factors, pivots, x).map(|()| count_no_iteration(job, iterations))
}

pub fn least_squares(job: &Job, sizes: [Given; 3], operands: Operands, iterations: Out<i32>) -> Result {
    let [m, n, columns] = [job.count(sizes[0])?, job.count(sizes[1])?, job.count(sizes[2])?];
    job.demand(sizes[1], n <= m, "there are fewer equations than unknowns")?;
    let [a, b, x] = checked(job, [m, n, columns], operands)?;
    let (a, b, info) = (a.copied(job)?, b.copied(job)?, job.statuses(1).address);
    let scale = Scale::apply(job, a, rocblas_fill_full)?;
    solve!(
        job,
        [rocsolver_sgels, rocsolver_dgels, rocsolver_cgels, rocsolver_zgels](
            rocblas_operation_none,
            m,
            n,
            columns,
            a.address,
            a.leading,
            b.address,
            b.leading,
            info
        )
    )?;
    x.fill_from(job, b)?;
    scale.undo_inversely(job, x).map(|()| count_no_iteration(job, iterations))
}
