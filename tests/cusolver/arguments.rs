//! Bad arguments, and empty problems.

use crate::support::*;

#[test]
fn a_bad_one_is_refused_and_its_position_reported() {
    only_if!(is_cuhip(), "cuhip");
    let (solver, options) = (solver(), get!(cusolverDnCreateSyevjInfo(_)).0);
    let (a, found, all, over) = (Array::some(Z, 16), Array::scalar(I32), u32::from(b'A'), u32::from(b'O'));
    let cases: &[(&str, Arguments, i32)] = &[
        ("Spotrf", list![CUBLAS_FILL_MODE_FULL, 2, a, 2, a, 9], 1),
        ("Spotrf", list![LOWER, -1, a, 2, a, 9], 2),
        ("Spotrf", list![LOWER, 2, NULL, 2, a, 9], 3),
        ("Spotrf", list![LOWER, 0, a, 0, a, 9], 4),
        ("Spotrf", list![LOWER, 2, a, 2, a, -1], 6),
        ("Xpotrf", list![NULL, LOWER, 3, S, a, 2, S, a, 9, NULL, 0], 4),
        ("Xpotrs", list![NULL, LOWER, 3, 1, S, a, 3, S, a, 2], 7),
        ("Dgetrs", list![CUBLAS_OP_CONJG, 2, 1, a, 2, a, a, 2], 1),
        ("Dgetrs", list![N, 2, 1, a, 2, a, a, 1], 8),
        ("Sorgqr", list![2, 3, 1, a, 2, a, a, 9], 2),
        ("Cunmqr", list![0, CUBLAS_OP_T, 2, 2, 2, a, 2, a, a, 2, a, 9], 2),
        ("Sormqr", list![1, N, 3, 2, 3, a, 3, a, a, 3, a, 9], 5),
        ("Ssyevd", list![2, LOWER, 2, a, 2, a, a, 9], 1),
        ("Ssygvj", list![0, VECTORS, LOWER, 2, a, 2, a, 2, a, a, 9], 1),
        ("Ssyevdx", list![VECTORS, CUSOLVER_EIG_RANGE_I, LOWER, 2, a, 2, 1, 3, found, a, a, 9], 10),
        ("Sgesvd", list![over, over, 2, 2, a, 2, a, a, 2, a, 2, a, 9, NULL], 2),
        ("Sgesvd", list![all, all, 3, 2, a, 3, a, a, 2, a, 2, a, 9, NULL], 9),
        ("SSgels", list![2, 3, 1, a, 2, a, 2, a, 3, a, 9, found], 2),
    ];
    for &(name, arguments, position) in cases {
        let info = Array::some(I32, 1);
        assert_eq!(solver.attempt(name, &[arguments, list![info, options]]), CUSOLVER_STATUS_INVALID_VALUE, "{name}");
        info.expect([f64::from(-position)]);
    }
    let statuses = [
        solver.attempt("Spotrf_bufferSize", &[list![LOWER, -3, a, 2, found]]),
        solver.attempt("Spotrf_bufferSize", &[list![LOWER, 2, a, 2, NULL]]),
        solver.attempt("Xpotrs", &[list![NULL, LOWER, 2, 1, S, a, 2, D, a, 2, NULL]]),
        solver.attempt("Xpotrs", &[list![NULL, LOWER, 2, 1, H, a, 2, H, a, 2, NULL]]),
        solver.attempt("Xpotrs", &[list![options, LOWER, 2, 1, S, a, 2, S, a, 2, NULL]]),
        solver.attempt("Xsyevd", &[list![NULL, VECTORS, LOWER, 2, C, a, 2, C, a, C, a, 9, NULL, 0, NULL]]),
        solver.attempt("Ssyevj", &[list![VECTORS, LOWER, 2, a, 2, a, a, 9, NULL, NULL]]),
    ];
    assert_eq!(statuses, [CUSOLVER_STATUS_INVALID_VALUE; _]);
    let huge = list![NULL, LOWER, 1_i64 << 32 | 1, 1, S, a, 1_i64 << 33, S, a, 1_i64 << 33, NULL];
    assert_eq!(solver.attempt("Xpotrs", &[huge]), CUSOLVER_STATUS_NOT_SUPPORTED);
    a.expect_changes([]);
}

#[test]
fn a_size_is_given_whatever_the_leading_dimension() {
    let solver = solver();
    let size = |name: &str, arguments: Arguments| {
        let size = Array::scalar(I32);
        solver.run(name, &[arguments, list![size]]);
        size.read()
    };
    assert_eq!(size("Sgeqrf_bufferSize", list![50, 4, NULL, 4]), size("Sgeqrf_bufferSize", list![50, 4, NULL, 50]));
    assert_eq!(size("Dgetrf_bufferSize", list![50, 4, NULL, 0]), size("Dgetrf_bufferSize", list![50, 4, NULL, 50]));
}

#[test]
fn an_empty_problem_succeeds_with_no_arrays() {
    only_if!(is_cuhip(), "cuhip");
    let (solver, found, all) = (solver(), Array::scalar(I32), u32::from(b'A'));
    let (eigen, singular) = (get!(cusolverDnCreateSyevjInfo(_)).0, get!(cusolverDnCreateGesvdjInfo(_)).0);
    let cases: &[(&str, Arguments, u64)] = &[
        ("Spotrf", list![LOWER, 0, NULL, 1, NULL, 0], 0),
        ("Spotri", list![LOWER, 0, NULL, 1, NULL, 0], 0),
        ("Spotrs", list![LOWER, 0, 2, NULL, 1, NULL, 1], 0),
        ("SpotrsBatched", list![LOWER, 2, 1, NULL, 2, NULL, 2], 0),
        ("SpotrsBatched", list![LOWER, 0, 1, NULL, 0, NULL, 0], 0),
        ("Sgetrf", list![2, 0, NULL, 2, NULL, NULL], 0),
        ("Sgetrs", list![N, 0, 1, NULL, 1, NULL, NULL, 1], 0),
        ("Ssytrf", list![LOWER, 0, NULL, 1, NULL, NULL, 0], 0),
        ("Ssytri", list![LOWER, 0, NULL, 1, NULL, NULL, 0], 0),
        ("Sgeqrf", list![0, 2, NULL, 1, NULL, NULL, 0], 0),
        ("Sorgqr", list![0, 0, 0, NULL, 1, NULL, NULL, 0], 0),
        ("Ssytrd", list![LOWER, 0, NULL, 1, NULL, NULL, NULL, NULL, 0], 0),
        ("Ssyevd", list![VECTORS, LOWER, 0, NULL, 1, NULL, NULL, 0], 0),
        ("Ssyevj", list![VECTORS, LOWER, 0, NULL, 1, NULL, NULL, 0], eigen),
        ("Ssyevdx", list![VECTORS, CUSOLVER_EIG_RANGE_I, LOWER, 0, NULL, 1, 1, 0, found, NULL, NULL, 0], 0),
        ("Sgesvd", list![all, all, 0, 0, NULL, 1, NULL, NULL, 1, NULL, 1, NULL, 0, NULL], 0),
        ("Sgesvdj", list![VECTORS, 1, 2, 0, NULL, 2, NULL, NULL, 2, NULL, 1, NULL, 0], singular),
        ("SSgesv", list![0, 1, NULL, 1, NULL, NULL, 1, NULL, 1, NULL, 0, found], 0),
    ];
    for &(name, arguments, last) in cases {
        assert_eq!(solver.info(name, &[arguments], list![last]), 0, "{name}");
    }
    solver.workspace(S, "gesvd", list![0, 0], &[]);
}
