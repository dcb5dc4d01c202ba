//! The functions with 64-bit sizes, whose types are arguments. Each also serves its `_bufferSize` row.

use crate::eigen::{Range, range, standard};
use crate::element::Element;
use crate::entry::{Given, Length, NONE, Request, with, without};
use crate::job::Job;
use crate::lu::Pivots::Wide;
use crate::options::check_params;
use crate::prelude::*;
use crate::singular::stated;

type Params = cusolverDnParams_t;

/// The one type that all of `same` have. `real` must have that of its parts.
fn kind(params: Params, same: &[Given], real: &[Given]) -> Result<cudaDataType> {
    check_params(params)?;
    let kind = same[0].value as cudaDataType;
    let part = if matches!(kind, CUDA_R_32F | CUDA_C_32F) { CUDA_R_32F } else { CUDA_R_64F };
    let all_are = |types: &[Given], wanted: cudaDataType| types.iter().all(|it| it.value == wanted.into());
    require(all_are(same, kind) && all_are(real, part), "the types do not go together").map(|()| kind)
}

/// For a function that has a workspace on the host too, of which none is needed.
fn both(
    kind: cudaDataType,
    work: Given,
    device: impl Into<Length>,
    host: impl Into<Length>,
    info: Given,
) -> Result<Request> {
    if let Length::AskedInBytes(out) = host.into() {
        out.write(0)?;
    }
    Ok(with(kind, work, device, info))
}

/// The bounds lie on the host, and are read only for a range of values.
fn range_at(job: &Job, which: Given, bounds: [Given; 2], indices: [Given; 2]) -> Result<Range> {
    // SAFETY: cuSOLVER demands a real number of the matrix's precision there.
    let read = |bound: Given| unsafe {
        match job.real() {
            _ if which.value != CUSOLVER_EIG_RANGE_V.into() => Ok(0.0),
            Element::F32 => In::new(bound.address() as *const f32).read().map(f64::from),
            _ => In::new(bound.address() as *const f64).read(),
        }
    };
    Ok(range(which, [read(bounds[0])?, read(bounds[1])?], indices))
}

fn some_eigenvalues(
    job: &Job,
    stated: crate::eigen::Stated,
    [which, low, high, first, last]: [Given; 5],
    found: Out<i64>,
) -> Result {
    let range = range_at(job, which, [low, high], [first, last])?;
    crate::eigen::some(job, stated, range, &|count| found.write_if_given(count.into()))
}

entries! {
    potrf(
        params: Params, uplo, n, a_type, a, lda, compute,
        work, bytes: impl Into<Length>, host, host_bytes: impl Into<Length>, info
    ) both(kind(params, &[a_type, compute], &[])?, work, bytes, host_bytes, info)?.counted_without(&[a_type])
        => cholesky::factor(uplo, n, [a, lda]);
    potrs(params: Params, uplo, n, nrhs, a_type, a, lda, b_type, b, ldb, info)
        without(kind(params, &[a_type, b_type], &[])?, info).counted_without(&[a_type, b_type])
        => cholesky::solve(uplo, n, nrhs, [a, lda], [b, ldb]);
    trtri(uplo, diagonal, n, a_type, a, lda, work, bytes: impl Into<Length>, host, host_bytes: impl Into<Length>, info)
        both(kind(Params::NULL, &[a_type], &[])?, work, bytes, host_bytes, info)?
        => cholesky::invert_triangle(uplo, diagonal, n, [a, lda]);

    getrf(
        params: Params, m, n, a_type, a, lda, pivots, compute,
        work, bytes: impl Into<Length>, host, host_bytes: impl Into<Length>, info
    ) both(kind(params, &[a_type, compute], &[])?, work, bytes, host_bytes, info)?.counted_without(&[a_type])
        => lu::factor(m, n, [a, lda], Wide(pivots));
    getrs(params: Params, trans, n, nrhs, a_type, a, lda, pivots, b_type, b, ldb, info)
        without(kind(params, &[a_type, b_type], &[])?, info)
        => lu::solve(trans, [n, nrhs], [a, lda], Wide(pivots), [b, ldb]);
    sytrs(
        uplo, n, nrhs, a_type, a, lda, pivots, b_type, b, ldb,
        work, bytes: impl Into<Length>, host, host_bytes: impl Into<Length>, info
    ) both(kind(Params::NULL, &[a_type, b_type], &[])?, work, bytes, host_bytes, info)?
        => symmetric::solve(uplo, [n, nrhs], [a, lda], pivots, [b, ldb]);

    geqrf(
        params: Params, m, n, a_type, a, lda, tau_type, tau, compute,
        work, bytes: impl Into<Length>, host, host_bytes: impl Into<Length>, info
    ) both(kind(params, &[a_type, tau_type, compute], &[])?, work, bytes, host_bytes, info)?.counted_without(&[a_type])
        => reflectors::factor(m, n, [a, lda], tau);
    larft(
        params: Params, direction, storage, n, k, v_type, v, ldv, tau_type, tau, t_type, t, ldt, compute,
        work, bytes: impl Into<Length>, host, host_bytes: impl Into<Length>
    ) both(kind(params, &[v_type, tau_type, t_type, compute], &[])?, work, bytes, host_bytes, NONE)?
        => reflectors::form_block([direction, storage], [n, k], [v, ldv], tau, [t, ldt]);

    syevd(
        params: Params, jobz, uplo, n, a_type, a, lda, w_type, w, compute,
        work, bytes: impl Into<Length>, host, host_bytes: impl Into<Length>, info, count
    ) both(kind(params, &[a_type, compute], &[w_type])?, work, bytes, host_bytes, info)?
        => eigen::all(standard(jobz, uplo, n, [a, lda], w), count);
    syevdx(
        params: Params, jobz, which, uplo, n, a_type, a, lda, low, high, first, last, found: Out<i64>, w_type, w,
        compute,
        work, bytes: impl Into<Length>, host, host_bytes: impl Into<Length>, info
    ) both(kind(params, &[a_type, compute], &[w_type])?, work, bytes, host_bytes, info)?
        => generic::some_eigenvalues(standard(jobz, uplo, n, [a, lda], w), [which, low, high, first, last], found);
    geev(
        params: Params, left, right, n, a_type, a, lda, w_type, w, left_type, vl, ldvl, right_type, vr, ldvr, compute,
        work, bytes: impl Into<Length>, host, host_bytes: impl Into<Length>, info
    ) both(kind(params, &[a_type, right_type, compute], &[])?, work, bytes, host_bytes, info)?
        => general::eigen([left, right], n, [a, lda], [w_type, w], [vr, ldvr]);

    gesvd(
        params: Params, jobu, jobvt, m, n, a_type, a, lda, s_type, s, u_type, u, ldu, vt_type, vt, ldvt, compute,
        work, bytes: impl Into<Length>, host, host_bytes: impl Into<Length>, info
    ) both(kind(params, &[a_type, u_type, vt_type, compute], &[s_type])?, work, bytes, host_bytes, info)?
        .counted_without(&[a_type, s_type, u_type, vt_type])
        => singular::plain([jobu, jobvt], stated([m, n], [a, lda], s, [u, ldu], [vt, ldvt]), NONE);
    gesvdp(
        params: Params, jobz, economy, m, n, a_type, a, lda, s_type, s, u_type, u, ldu, v_type, v, ldv, compute,
        work, bytes: impl Into<Length>, host, host_bytes: impl Into<Length>, info, perturbation: Out<f64>
    ) both(kind(params, &[a_type, u_type, v_type, compute], &[s_type])?, work, bytes, host_bytes, info)?
        .counted_without(&[a_type, s_type, u_type, v_type])
        => singular::for_polar([jobz, economy], stated([m, n], [a, lda], s, [u, ldu], [v, ldv]), perturbation);
    gesvdr(
        params: Params, jobu, jobv, m, n, rank, oversampling, iterations, a_type, a, lda, s_type, s, u_type, u, ldu,
        v_type, v, ldv, compute,
        work, bytes: impl Into<Length>, host, host_bytes: impl Into<Length>, info
    ) both(kind(params, &[a_type, u_type, v_type, compute], &[s_type])?, work, bytes, host_bytes, info)?
        => singular::largest(
            [jobu, jobv], rank, [oversampling, iterations], stated([m, n], [a, lda], s, [u, ldu], [v, ldv])
        );
}
