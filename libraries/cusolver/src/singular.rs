//! Singular values and vectors.
//!
//! Every method is rocSOLVER's QR iteration. Its Jacobi method works on the product of the matrix with its adjoint,
//! which squares the condition number.

use crate::combine::{Combination, Epilogue, Factor, Matrices, Term};
use crate::dense::Dense;
use crate::entry::{Given, ONE};
use crate::generated::cusolverEigMode_t_MAP;
use crate::host;
use crate::job::Job;
use crate::options::{Info, Outcome};
use crate::prelude::*;
use crate::scale::Scale;

const LETTERS: Map = Map::values(
    "the job",
    &[
        (b'A' as u32, rocblas_svect_all),
        (b'S' as u32, rocblas_svect_singular),
        (b'O' as u32, rocblas_svect_overwrite),
        (b'N' as u32, rocblas_svect_none),
    ],
);

/// The sizes and the operands, each matrix with its leading dimension.
#[derive(Clone, Copy)]
pub struct Stated {
    pub m: Given,
    pub n: Given,
    pub a: [Given; 2],
    pub s: Given,
    pub u: [Given; 2],
    pub v: [Given; 2],
}

pub fn stated([m, n]: [Given; 2], a: [Given; 2], s: Given, u: [Given; 2], v: [Given; 2]) -> Stated {
    Stated { m, n, a, s, u, v }
}

/// An output that need not exist if it is empty. Programs then pass any leading dimension.
fn output(job: &Job, [address, leading]: [Given; 2], rows: i32, columns: i32) -> Result<Dense> {
    match rows.min(columns) {
        0 => Dense::taken(job, job.kind, [rows, columns, 0]),
        _ => Dense::of(job, [address, leading], rows, columns),
    }
}

/// How many vectors of this length are written to an array of their own.
fn vectors(mode: rocblas_svect, length: i32, least: i32) -> i32 {
    match mode {
        rocblas_svect_all => length,
        rocblas_svect_singular => least,
        _ => 0,
    }
}

/// A = U S Vᴴ. It gives what is left beside the diagonal of S.
fn decompose(job: &Job, [left, right]: [rocblas_svect; 2], a: Dense, s: Dense, u: Dense, vt: Dense) -> Result<Dense> {
    let (least, statuses) = (a.rows.min(a.columns), job.statuses(a.count));
    let beside = Dense::taken(job, job.real(), [(least - 1).max(0), 1, a.count])?;
    if least == 0 || a.count == 0 {
        return statuses.count_from(job, 0, 0).map(|()| beside);
    }
    let scale = Scale::apply(job, a, rocblas_fill_full)?;
    solve!(
        job,
        [
            rocsolver_sgesvd_strided_batched,
            rocsolver_dgesvd_strided_batched,
            rocsolver_cgesvd_strided_batched,
            rocsolver_zgesvd_strided_batched
        ](
            left,
            right,
            a.rows,
            a.columns,
            a.address,
            a.leading,
            a.stride,
            s.address,
            s.stride,
            u.address,
            u.leading,
            u.stride,
            vt.address,
            vt.leading,
            vt.stride,
            beside.address,
            beside.stride,
            rocblas_outofplace,
            statuses.address,
            a.count
        )
    )?;
    scale.undo(job, Dense { rows: least, count: a.count, ..s })?;
    scale.undo(job, beside).map(|()| beside)
}

fn upper_case(letter: Given) -> Given {
    Given { value: (letter.value as u8).to_ascii_uppercase().into(), ..letter }
}

/// As in LAPACK, where `v` gets the adjoint of V. `unconverged` may be null.
pub fn plain(job: &Job, letters: [Given; 2], Stated { m, n, a, s, u, v }: Stated, unconverged: Given) -> Result {
    let (left, right) =
        (job.constant(upper_case(letters[0]), LETTERS)?, job.constant(upper_case(letters[1]), LETTERS)?);
    job.demand(letters[1], [left, right] != [rocblas_svect_overwrite; 2], "both factors would overwrite A")?;
    let (m, n) = (job.count(m)?, job.count(n)?);
    let (a, least) = (Dense::of(job, a, m, n)?, m.min(n));
    let s = Dense::vector(job, job.real(), s, least)?;
    let (u, vt) = (output(job, u, m, vectors(left, m, least))?, output(job, v, vectors(right, n, least), n)?);
    let beside = decompose(job, [left, right], a, s, u, vt)?;
    if unconverged.value == 0 {
        Ok(())
    } else {
        Dense { address: unconverged.address(), ..beside }.fill_from(job, beside)
    }
}

/// For the functions that give V itself. The matrices of a batch follow each other.
fn with_v(job: &Job, [jobz, economy]: [Given; 2], Stated { m, n, a, s, u, v }: Stated, count: Given) -> Result<Dense> {
    let mode = match (job.constant(jobz, cusolverEigMode_t_MAP)?, economy.value) {
        (rocblas_evect_none, _) => rocblas_svect_none,
        (_, 0) => rocblas_svect_all,
        _ => rocblas_svect_singular,
    };
    let (m, n) = (job.count(m)?, job.count(n)?);
    let (a, least) = (Dense::of(job, a, m, n)?, m.min(n));
    let s = Dense::vector(job, job.real(), s, least)?;
    let (u, v) = (output(job, u, m, vectors(mode, m, least))?, output(job, v, n, vectors(mode, n, least))?);
    let count = job.count(count)?;
    let vt = Dense::taken(job, job.kind, [v.columns, n, count])?;
    let beside = decompose(job, [mode; 2], a.repeated(count), s, u, vt)?;
    v.repeated(if least == 0 { 0 } else { count }).fill_from_adjoint(job, vt).map(|()| beside)
}

/// `batch` is the number of matrices, for the function that has one.
pub fn for_jacobi(job: &Job, modes: [Given; 2], stated: Stated, info: gesvdjInfo_t, batch: Option<Given>) -> Result {
    info.read()?;
    let beside = with_v(job, modes, stated, batch.unwrap_or(ONE))?;
    let values = Dense::vector(job, job.real(), stated.s, stated.m.value.min(stated.n.value) as i32)?;
    job.statuses(beside.count).restate_for_jacobi(job, values.rows)?;
    let outcome = match batch {
        Some(_) => None,
        None => Some(Outcome::new(host::norm(job, beside)?, host::norm(job, values)?, 0)),
    };
    if job.is_running() { info.change(|options| options.outcome = outcome) } else { Ok(()) }
}

/// NVIDIA's polar method may perturb the matrix, and says by how much. This one never does.
pub fn for_polar(job: &Job, modes: [Given; 2], stated: Stated, perturbation: Out<f64>) -> Result {
    with_v(job, modes, stated, ONE)?;
    if job.is_running() {
        perturbation.write_if_given(0.0);
    }
    Ok(())
}

/// The checked operands for the `rank` largest values, with the vectors of the sides that are wanted.
fn truncated(job: &Job, wanted: [bool; 2], rank: Given, Stated { m, n, a, s, u, v }: Stated) -> Result<[Dense; 4]> {
    let (count, m, n) = (job.count(rank)?, job.count(m)?, job.count(n)?);
    job.demand(rank, count <= m.min(n), "the rank is above the matrix's size")?;
    let [left, right] = wanted.map(|is_wanted| if is_wanted { count } else { 0 });
    let (a, s) = (Dense::of(job, a, m, n)?, Dense::vector(job, job.real(), s, count)?);
    Ok([a, s, output(job, u, m, left)?, output(job, v, n, right)?])
}

/// Decomposes a copy of A, and fills the outputs from the start of each factor. `norms` may be null.
fn fill_truncated(job: &Job, [a, s, u, v]: [Dense; 4], norms: Out<f64>) -> Result {
    let (m, n, least, count) = (a.rows, a.columns, a.rows.min(a.columns), a.count);
    let is_needed = |side: Dense| side.columns > 0 || !norms.is_null();
    let [left, right] = [u, v].map(|side| if is_needed(side) { rocblas_svect_singular } else { rocblas_svect_none });
    let (copy, all_s) = (a.copied(job)?, Dense::taken(job, job.real(), [least, 1, count])?);
    let all_u = Dense::taken(job, job.kind, [m, vectors(left, m, least), count])?;
    let all_vt = Dense::taken(job, job.kind, [vectors(right, n, least), n, count])?;
    decompose(job, [left, right], copy, all_s, all_u, all_vt)?;
    s.fill_from(job, all_s)?;
    u.fill_from(job, all_u)?;
    v.fill_from_adjoint(job, all_vt)?;
    if norms.is_null() {
        Ok(())
    } else {
        residuals(job, a, [copy, all_s, Dense { columns: s.rows, ..all_u }, all_vt], norms)
    }
}

/// At full rank the norm of A − U S Vᴴ, and otherwise by how much that of U S Vᴴ exceeds that of S. It spoils U.
fn residuals(job: &Job, a: Dense, [spare, s, u, vt]: [Dense; 4], norms: Out<f64>) -> Result {
    let (real, parts, rank) = (job.real(), 1 + i64::from(job.kind.is_complex()), u.columns);
    let u_parts = Matrices::strided(real, u.address, parts * i64::from(u.leading), parts * u.stride);
    let scale = Factor::OnDevice(Matrices { steps: [0, 1, s.stride], ..s.matrices() });
    let sizes = [parts * i64::from(u.rows), rank.into(), u.count.into()];
    let terms = [Some(Term::new(scale, u_parts)), None];
    job.combine(Combination { arithmetic: real, terms, epilogue: Epilogue::default(), out: u_parts, sizes })?;

    let is_full = rank == a.rows.min(a.columns);
    spare.fill_from(job, a)?;
    let (one, kind, plain) = (job.kind.one(), job.kind.to_rocblas(), rocblas_operation_none);
    let minus_one = job.minus_one();
    let beta = if is_full { one } else { [0; 2] };
    #[rustfmt::skip]
    // SAFETY: the matrices are the job's own, and each scalar has room for any type.
    job.call(&mut |raw| unsafe {
        rocblas_gemm_strided_batched_ex(
            raw, plain, plain, a.rows, a.columns, rank, minus_one.as_ptr().cast(),
            u.address as _, kind, u.leading, u.stride,
            vt.address as _, kind, vt.leading, vt.stride, beta.as_ptr().cast(),
            spare.address as _, kind, spare.leading, spare.stride,
            spare.address as _, kind, spare.leading, spare.stride,
            a.count, kind, rocblas_gemm_algo_standard, 0, 0,
        )
    })?;

    let length = (parts * i64::from(a.rows) * i64::from(a.columns)).try_into();
    let length = length.map_err(|_| Error::unsupported("the matrix is too large for its residual to be measured"))?;
    let start = |of: Dense, index: i32| of.address + (of.stride * i64::from(index)) as u64 * of.element.bytes() as u64;
    let norm = |index| {
        let whole = job.norm(real, start(spare, index), length)?;
        Ok(if is_full { whole } else { whole - job.norm(real, start(s, index), rank)? })
    };
    let found = (0..a.count).map(norm).collect::<Result<Vec<_>>>()?;
    // SAFETY: cuSOLVER demands room for one in each matrix.
    if job.is_running() { unsafe { norms.write_all(found) } } else { Ok(()) }
}

/// `strides` are those of A, S, U and V.
pub fn largest_of_batch(
    job: &Job,
    [jobz, rank, count]: [Given; 3],
    stated: Stated,
    strides: [Given; 4],
    norms: Out<f64>,
) -> Result {
    let is_wanted = job.constant(jobz, cusolverEigMode_t_MAP)? != rocblas_evect_none;
    let (mut operands, count) = (truncated(job, [is_wanted; 2], rank, stated)?, job.count(count)?);
    for (index, (operand, stride)) in operands.iter_mut().zip(strides).enumerate() {
        let extent = i64::from(operand.leading) * i64::from(operand.columns - 1) + i64::from(operand.rows);
        let is_apart = index == 0 || count <= 1 || operand.columns == 0 || stride.value >= extent;
        job.demand(stride, is_apart, "a stride makes the outputs overlap")?;
        (operand.stride, operand.count) = (stride.value, count);
    }
    fill_truncated(job, operands, norms)
}

/// NVIDIA's method is randomised, and `effort` has its oversampling and iterations. This one is exact.
pub fn largest(job: &Job, letters: [Given; 2], rank: Given, effort: [Given; 2], stated: Stated) -> Result {
    let letters = letters.map(upper_case);
    for letter in letters {
        job.demand(letter, matches!(letter.value as u8, b'S' | b'N'), "the job is not S or N")?;
    }
    effort.into_iter().try_for_each(|count| job.count(count).map(drop))?;
    let operands = truncated(job, letters.map(|letter| letter.value == b'S'.into()), rank, stated)?;
    fill_truncated(job, operands, Out::default())
}
