//! The functions that are named after their type. Most also serve their `_bufferSize` row, which passes 0 for what it
//! lacks.

use crate::eigen::{range, standard};
use crate::entry::{Given, Length, NONE, ONE, with, without};
use crate::lu::Pivots::Narrow;
use crate::prelude::*;
use crate::singular::stated;

/// Asks for the singular vectors, for which most room is needed.
const SOME: Given = Given { value: b'S' as i64, ..NONE };

entries! {
    potrf[kind](uplo, n, a, lda, work, length: impl Into<Length>, info)
        with(kind, work, length, info) => cholesky::factor(uplo, n, [a, lda]);
    potrs[kind](uplo, n, nrhs, a, lda, b, ldb, info)
        without(kind, info) => cholesky::solve(uplo, n, nrhs, [a, lda], [b, ldb]);
    potrf_batched[kind](uplo, n, a, lda, info, count)
        without(kind, info) => cholesky::factor_batch(uplo, n, [a, lda.as_leading()], count);
    potrs_batched[kind](uplo, n, nrhs, a, lda, b, ldb, info, count)
        without(kind, info)
        => cholesky::solve_batch(uplo, [n, nrhs, count], [a, lda.as_leading()], [b, ldb.as_leading()]);
    potri[kind](uplo, n, a, lda, work, length: impl Into<Length>, info)
        with(kind, work, length, info) => cholesky::invert(uplo, n, [a, lda]);
    lauum[kind](uplo, n, a, lda, work, length: impl Into<Length>, info)
        with(kind, work, length, info) => cholesky::square_triangle(uplo, n, [a, lda]);

    // It is not told its workspace's length, and what rocSOLVER needs does not always grow with the matrix.
    getrf[kind](m, n, a, lda, work, pivots, info)
        without(kind, info) => lu::factor(m, n, [a, lda], Narrow(pivots));
    getrf_size[kind](m, n, a, lda, length: Out<i32>)
        with(kind, NONE, length, NONE) => lu::factor(m, n, [a, lda], Narrow(ONE));
    getrs[kind](trans, n, nrhs, a, lda, pivots, b, ldb, info)
        without(kind, info) => lu::solve(trans, [n, nrhs], [a, lda], Narrow(pivots), [b, ldb]);
    laswp[kind](n, a, lda, first, last, pivots, step)
        without(kind, NONE) => lu::exchange_rows(n, [a, lda], [first, last], pivots, step);
    sytrf[kind](uplo, n, a, lda, pivots, work, length: impl Into<Length>, info)
        with(kind, work, length, info) => symmetric::factor(uplo, n, [a, lda], pivots);
    sytri[kind](uplo, n, a, lda, pivots, work, length: impl Into<Length>, info)
        with(kind, work, length, info) => symmetric::invert(uplo, n, [a, lda], pivots);

    gesv[kind](n, nrhs, a, lda, pivots, b, ldb, x, ldx, work, length: impl Into<Length>, iterations: Out<i32>, info)
        with(kind, work, length, info)
        => systems::square([n, nrhs], [[a, lda], [b, ldb], [x, ldx]], pivots, iterations);
    gels[kind](m, n, nrhs, a, lda, b, ldb, x, ldx, work, length: impl Into<Length>, iterations: Out<i32>, info)
        with(kind, work, length, info)
        => systems::least_squares([m, n, nrhs], [[a, lda], [b, ldb], [x, ldx]], iterations);

    geqrf[kind](m, n, a, lda, tau, work, length: impl Into<Length>, info)
        with(kind, work, length, info) => reflectors::factor(m, n, [a, lda], tau);
    orgqr[kind](m, n, k, a, lda, tau, work, length: impl Into<Length>, info)
        with(kind, work, length, info) => reflectors::form_q([m, n, k], [a, lda], tau);
    ormqr[kind](side, trans, m, n, k, a, lda, tau, c, ldc, work, length: impl Into<Length>, info)
        with(kind, work, length, info) => reflectors::apply_q([side, trans], [m, n, k], [a, lda], tau, [c, ldc]);
    gebrd[kind](m, n, a, lda, d, e, left, right, work, length: i32, info)
        with(kind, work, length, info) => reflectors::to_bidiagonal(m, n, [a, lda], [d, e, left, right]);
    gebrd_size[kind](m, n, length: Out<i32>)
        with(kind, NONE, length, NONE) => reflectors::to_bidiagonal(m, n, [NONE, m.as_leading()], [NONE; 4]);
    orgbr[kind](side, m, n, k, a, lda, tau, work, length: impl Into<Length>, info)
        with(kind, work, length, info) => reflectors::form_bidiagonal_factor(side, [m, n, k], [a, lda], tau);
    sytrd[kind](uplo, n, a, lda, d, e, tau, work, length: impl Into<Length>, info)
        with(kind, work, length, info) => reflectors::to_tridiagonal(uplo, n, [a, lda], [d, e, tau]);
    orgtr[kind](uplo, n, a, lda, tau, work, length: impl Into<Length>, info)
        with(kind, work, length, info) => reflectors::form_tridiagonal_factor(uplo, n, [a, lda], tau);
    ormtr[kind](side, uplo, trans, m, n, a, lda, tau, c, ldc, work, length: impl Into<Length>, info)
        with(kind, work, length, info)
        => reflectors::apply_tridiagonal_factor([side, uplo, trans], [m, n], [a, lda], tau, [c, ldc]);

    syevd[kind](jobz, uplo, n, a, lda, w, work, length: impl Into<Length>, info)
        with(kind, work, length, info) => eigen::all(standard(jobz, uplo, n, [a, lda], w), ONE);
    sygvd[kind](form, jobz, uplo, n, a, lda, b, ldb, w, work, length: impl Into<Length>, info)
        with(kind, work, length, info) => eigen::all(standard(jobz, uplo, n, [a, lda], w).against(form, [b, ldb]), ONE);
    syevdx[kind](
        jobz, which, uplo, n, a, lda, low: impl Into<f64> + Copy, high: impl Into<f64> + Copy, first, last,
        found: Out<i32>, w, work, length: impl Into<Length>, info
    ) with(kind, work, length, info) => eigen::some(
        standard(jobz, uplo, n, [a, lda], w),
        range(which, [low.into(), high.into()], [first, last]),
        &|count| found.write_if_given(count)
    );
    sygvdx[kind](
        form, jobz, which, uplo, n, a, lda, b, ldb, low: impl Into<f64> + Copy, high: impl Into<f64> + Copy,
        first, last, found: Out<i32>, w, work, length: impl Into<Length>, info
    ) with(kind, work, length, info) => eigen::some(
        standard(jobz, uplo, n, [a, lda], w).against(form, [b, ldb]),
        range(which, [low.into(), high.into()], [first, last]),
        &|count| found.write_if_given(count)
    );
    syevj[kind](jobz, uplo, n, a, lda, w, work, length: impl Into<Length>, info, options: syevjInfo_t)
        with(kind, work, length, info) => eigen::by_jacobi(standard(jobz, uplo, n, [a, lda], w), options, None);
    syevj_batched[kind](jobz, uplo, n, a, lda, w, work, length: impl Into<Length>, info, options: syevjInfo_t, count)
        with(kind, work, length, info)
        => eigen::by_jacobi(standard(jobz, uplo, n, [a, lda.as_leading()], w), options, Some(count));
    sygvj[kind](form, jobz, uplo, n, a, lda, b, ldb, w, work, length: impl Into<Length>, info, options: syevjInfo_t)
        with(kind, work, length, info)
        => eigen::by_jacobi(standard(jobz, uplo, n, [a, lda], w).against(form, [b, ldb]), options, None);

    gesvd[kind](jobu, jobvt, m, n, a, lda, s, u, ldu, vt, ldvt, work, length: i32, unconverged, info)
        with(kind, work, length, info)
        => singular::plain([jobu, jobvt], stated([m, n], [a, lda], s, [u, ldu], [vt, ldvt]), unconverged);
    gesvd_size[kind](m, n, length: Out<i32>) with(kind, NONE, length, NONE) => singular::plain(
        [SOME; 2],
        stated([m, n], [NONE, m.as_leading()], NONE, [NONE, m.as_leading()], [NONE, m.as_leading()]),
        NONE
    );
    gesvdj[kind](
        jobz, economy, m, n, a, lda, s, u, ldu, v, ldv, work, length: impl Into<Length>, info, options: gesvdjInfo_t
    ) with(kind, work, length, info)
        => singular::for_jacobi([jobz, economy], stated([m, n], [a, lda], s, [u, ldu], [v, ldv]), options, None);
    gesvdj_batched[kind](
        jobz, m, n, a, lda, s, u, ldu, v, ldv, work, length: impl Into<Length>, info, options: gesvdjInfo_t, count
    ) with(kind, work, length, info)
        => singular::for_jacobi([jobz, NONE], stated([m, n], [a, lda], s, [u, ldu], [v, ldv]), options, Some(count));
    gesvda[kind](
        jobz, rank, m, n, a, lda, a_stride, s, s_stride, u, ldu, u_stride, v, ldv, v_stride,
        work, length: impl Into<Length>, info, norms: Out<f64>, count
    ) with(kind, work, length, info) => singular::largest_of_batch(
        [jobz, rank, count],
        stated([m, n], [a, lda], s, [u, ldu], [v, ldv]),
        [a_stride, s_stride, u_stride, v_stride],
        norms
    );
}
