//! Eigenvalues and eigenvectors of symmetric and Hermitian matrices.

use crate::dense::Dense;
use crate::element::Element::{F32, I32};
use crate::entry::{Given, NONE};
use crate::generated::{cublasFillMode_t_MAP, cusolverEigMode_t_MAP, cusolverEigType_t_MAP};
use crate::integers::Integers;
use crate::job::Job;
use crate::options::{Info, Jacobi, Outcome};
use crate::prelude::*;
use crate::scale::Scale;
use crate::{halving, host};

/// Dividing gains nothing up to this order, and rocSOLVER's function for it cannot go into a graph.
const LARGEST_FOR_QR: i32 = 32;

/// The checked arguments that all these functions have.
#[derive(Clone, Copy)]
struct Problem {
    vectors: rocblas_evect,
    uplo: rocblas_fill,
    n: i32,
    a: Dense,
    values: Dense,
    /// The form and the matrix B of a generalised problem.
    second: Option<(rocblas_eform, Dense)>,
}

/// The same, unchecked.
#[derive(Clone, Copy)]
pub struct Stated {
    pub jobz: Given,
    pub uplo: Given,
    pub n: Given,
    pub a: [Given; 2],
    pub values: Given,
    pub second: Option<(Given, [Given; 2])>,
}

pub fn standard(jobz: Given, uplo: Given, n: Given, a: [Given; 2], values: Given) -> Stated {
    Stated { jobz, uplo, n, a, values, second: None }
}

impl Stated {
    pub fn against(self, form: Given, b: [Given; 2]) -> Self {
        Self { second: Some((form, b)), ..self }
    }

    fn checked(self, job: &Job) -> Result<Problem> {
        let form = self.second.map(|(form, _)| job.constant(form, cusolverEigType_t_MAP)).transpose()?;
        let vectors = job.constant(self.jobz, cusolverEigMode_t_MAP)?;
        let (uplo, a) = (job.constant(self.uplo, cublasFillMode_t_MAP)?, Dense::square(job, self.a, self.n)?);
        let b = self.second.map(|(_, b)| Dense::square(job, b, self.n)).transpose()?;
        let values = Dense::vector(job, job.real(), self.values, a.rows)?;
        Ok(Problem { vectors, uplo, n: a.rows, a, values, second: form.zip(b) })
    }
}

impl Problem {
    fn repeated(self, count: i32) -> Self {
        Self { a: self.a.repeated(count), values: self.values.repeated(count), ..self }
    }

    /// Turns A into the matrix of a standard problem of size about 1, which `solve` gets with room for its statuses.
    /// It gives the scale that the values had then.
    fn reduced(self, job: &Job, statuses: Integers, solve: &dyn Fn(Integers) -> Result) -> Result<Scale> {
        let Self { vectors, uplo, n, a, values, second } = self;
        let Some((form, b)) = second else {
            let scale = Scale::apply(job, a, uplo)?;
            return solve(statuses).and_then(|()| scale.undo(job, values)).map(|()| scale);
        };
        let [minor, unconverged] = [(); 2].map(|()| Integers::taken(job, 1, false));
        halving::factor(job, uplo, b, false, minor)?;
        solve!(
            job,
            [rocsolver_ssygst, rocsolver_dsygst, rocsolver_chegst, rocsolver_zhegst](
                form, uplo, n, a.address, a.leading, b.address, b.leading
            )
        )?;
        let scale = Self { second: None, ..self }.reduced(job, unconverged, solve)?;
        statuses.count_from(job, 0, 0)?;
        statuses.keep_first_failure(job, minor, n)?;
        statuses.keep_first_failure(job, unconverged, 0)?;
        if vectors == rocblas_evect_none {
            return Ok(scale);
        }
        let (one, left, unit) = (job.kind.one(), rocblas_side_left, rocblas_diagonal_non_unit);
        let is_plain = (uplo == rocblas_fill_upper) != (form == rocblas_eform_bax);
        let trans = if is_plain { rocblas_operation_none } else { job.adjoint() };
        if form == rocblas_eform_bax {
            solve!(
                job,
                [rocblas_strmm, rocblas_dtrmm, rocblas_ctrmm, rocblas_ztrmm](
                    left,
                    uplo,
                    trans,
                    unit,
                    n,
                    n,
                    one.as_ptr(),
                    b.address,
                    b.leading,
                    a.address,
                    a.leading,
                    a.address,
                    a.leading
                )
            )?;
        } else {
            solve!(
                job,
                [rocblas_strsm, rocblas_dtrsm, rocblas_ctrsm, rocblas_ztrsm](
                    left,
                    uplo,
                    trans,
                    unit,
                    n,
                    n,
                    one.as_ptr(),
                    b.address,
                    b.leading,
                    a.address,
                    a.leading
                )
            )?;
        }
        Ok(scale)
    }

    fn solve(self, job: &Job) -> Result {
        let Self { vectors, uplo, n, a, values, .. } = self;
        let spare = Dense::taken(job, job.real(), [n, 1, a.count])?;
        let solve = |Integers { address: info, count, .. }| {
            if n <= LARGEST_FOR_QR {
                solve!(
                    job,
                    [
                        rocsolver_ssyev_strided_batched,
                        rocsolver_dsyev_strided_batched,
                        rocsolver_cheev_strided_batched,
                        rocsolver_zheev_strided_batched
                    ](
                        vectors,
                        uplo,
                        n,
                        a.address,
                        a.leading,
                        a.stride,
                        values.address,
                        n,
                        spare.address,
                        spare.stride,
                        info,
                        count
                    )
                )
            } else {
                solve!(
                    job,
                    [
                        rocsolver_ssyevd_strided_batched,
                        rocsolver_dsyevd_strided_batched,
                        rocsolver_cheevd_strided_batched,
                        rocsolver_zheevd_strided_batched
                    ](
                        vectors,
                        uplo,
                        n,
                        a.address,
                        a.leading,
                        a.stride,
                        values.address,
                        n,
                        spare.address,
                        spare.stride,
                        info,
                        count
                    )
                )
            }
        };
        self.reduced(job, job.statuses(a.count), &solve).map(drop)
    }
}

pub fn all(job: &Job, stated: Stated, count: Given) -> Result {
    stated.checked(job)?.repeated(job.count(count)?).solve(job)
}

/// Which eigenvalues are wanted: all, those above one bound and up to another, or those from one index to another.
#[derive(Clone, Copy)]
pub struct Range {
    pub kind: Given,
    pub bounds: [f64; 2],
    pub indices: [Given; 2],
}

pub fn range(kind: Given, bounds: [f64; 2], indices: [Given; 2]) -> Range {
    Range { kind, bounds, indices }
}

/// Finds all, and moves the wanted ones to the front, since rocSOLVER's bisection gives wrong values for some ordinary
/// matrices. `found` is told how many there are.
pub fn some(
    job: &Job,
    stated: Stated,
    Range { kind, bounds, indices: [first, last] }: Range,
    found: &dyn Fn(i32),
) -> Result {
    let (problem, upper_bound) = (stated.checked(job)?, Given { position: first.position - 1, ..NONE });
    let Problem { vectors, n, a, values, .. } = problem;
    let is_known = (CUSOLVER_EIG_RANGE_ALL..=CUSOLVER_EIG_RANGE_V).contains(&(kind.value as u32));
    job.demand(kind, is_known, "there is no such range")?;
    let (kind, order) = (kind.value as u32, i64::from(n));
    job.demand(upper_bound, kind != CUSOLVER_EIG_RANGE_V || bounds[0] < bounds[1], "the interval is empty")?;
    if kind == CUSOLVER_EIG_RANGE_I {
        job.demand(first, (1..=order.max(1)).contains(&first.value), "the first index is out of range")?;
        job.demand(last, (first.value.min(order)..=order).contains(&last.value), "the last index is out of range")?;
    }
    problem.solve(job)?;
    let [start, end] = match kind {
        CUSOLVER_EIG_RANGE_I => [first.value - 1, last.value].map(|index| index as i32),
        CUSOLVER_EIG_RANGE_V => {
            let all = host::download(job, values)?;
            bounds.map(|bound| all.iter().filter(|value| value.re <= bound).count() as i32)
        }
        _ => [0, n],
    };
    if job.is_running() {
        found(end - start);
    }
    let in_a_row = Dense { rows: 1, columns: n, leading: 1, ..values };
    for all in [in_a_row, a].into_iter().take(if vectors == rocblas_evect_none { 1 } else { 2 }) {
        let spare = Dense::taken(job, all.element, [all.rows, if kind == CUSOLVER_EIG_RANGE_ALL { 0 } else { n }, 1])?;
        let moved = Dense { columns: if start == 0 { 0 } else { end - start }, ..spare };
        let offset = i64::from(start) * i64::from(all.leading) * all.element.bytes() as i64;
        moved.fill_from(job, Dense { address: all.address + offset as u64, ..all })?;
        Dense { columns: moved.columns, ..all }.fill_from(job, moved)?;
    }
    Ok(())
}

/// `batch` is the number of matrices, for the function that has one. Only that one may leave the values unsorted.
pub fn by_jacobi(job: &Job, stated: Stated, info: syevjInfo_t, batch: Option<Given>) -> Result {
    let (problem, Jacobi { tolerance, most_sweeps, sorts, .. }) = (stated.checked(job)?, info.read()?);
    let count = batch.map_or(Ok(1), |count| job.count(count))?;
    let (Problem { vectors, uplo, n, a, values, .. }, statuses) = (problem, job.statuses(count));
    let (residuals, sweeps) = (Dense::taken(job, job.real(), [1, 1, count])?, Dense::taken(job, I32, [1, 1, count])?);
    let order = if sorts || batch.is_none() { rocblas_esort_ascending } else { rocblas_esort_none };
    let scale = problem.repeated(count).reduced(job, statuses, &|Integers { address: info, .. }| {
        solve!(
            job,
            [
                rocsolver_ssyevj_strided_batched,
                rocsolver_dsyevj_strided_batched,
                rocsolver_cheevj_strided_batched,
                rocsolver_zheevj_strided_batched
            ](
                order,
                vectors,
                uplo,
                n,
                a.address,
                a.leading,
                a.stride,
                tolerance,
                residuals.address,
                most_sweeps,
                sweeps.address,
                values.address,
                n,
                info,
                count
            )
        )?;
        // For a small matrix rocSOLVER reports success even when it has run out of sweeps.
        let precision = if job.real() == F32 { f32::EPSILON.into() } else { f64::EPSILON };
        let limit = tolerance.max(f64::from(n) * precision).powi(2).to_bits();
        let (most, bytes) = (most_sweeps as u64, job.real().bytes() as u64);
        let parameters = [info, sweeps.address, most, residuals.address, values.address, n as u64, bytes, limit];
        job.launch("cuhip_unconverged", count, &parameters)
    })?;
    statuses.restate_for_jacobi(job, n)?;
    let outcome = if batch.is_none() {
        scale.undo(job, residuals)?;
        Some(Outcome::new(host::norm(job, residuals)?, host::norm(job, values)?, host::norm(job, sweeps)? as i32))
    } else {
        None
    };
    if job.is_running() { info.change(|options| options.outcome = outcome) } else { Ok(()) }
}
