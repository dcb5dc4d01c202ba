//! Singular values.

use crate::support::*;

#[track_caller]
fn expect_factors(kind: Kind, matrix: &Matrix, u: &Matrix, values: &[Number], v: &Matrix) {
    let values = &values[..u.columns.min(v.columns)];
    assert!(values.is_sorted_by_key(|value| -value.re) && values.iter().all(|value| value.re >= 0.0));
    expect_orthonormal(kind, u);
    expect_orthonormal(kind, v);
    expect(kind, &matrix.times(v), &u.times(&diagonal(u.columns, v.columns, values)));
    expect(kind, &adjoint(matrix).times(u), &v.times(&diagonal(v.columns, u.columns, values)));
}

/// 3 by 2, with the singular values 6 and 3.
fn known(kind: Kind) -> Matrix {
    let phase = if kind.is_complex() { Number::I } else { Number::ONE };
    let u = Matrix::stored(&[2.0, 4.0, 4.0, 2.0, 1.0, -2.0].map(Number::from), 3, 2, 3);
    u.times(&Matrix::stored(&[0.6.into(), 0.8 * phase, 0.8.into(), -0.6 * phase], 2, 2, 2))
}

#[test]
fn each_job_writes_its_vectors() {
    let solver = solver();
    for (kind, left, right) in [(S, b'A', b'A'), (D, b'O', b'S'), (C, b'S', b'O'), (Z, b'A', b'S')] {
        for is_generic in [false, true] {
            let (matrix, s, jobs) = (known(kind), Array::some(kind.real(), 2), [left, right].map(u32::from));
            let (a, vt) = (Stored::new(kind, &matrix), Stored::blank(kind, 2, 2, 1));
            let u = Stored::blank(kind, 3, if left == b'A' { 3 } else { 2 }, 1);
            let start = list![jobs[0], jobs[1], 3, 2];
            if is_generic {
                let rest = list![kind, a, a.leading, s.kind, s, kind, u, u.leading, kind, vt, vt.leading, kind];
                solver.generic("gesvd", &[list![NULL], start, rest].concat());
            } else {
                let (work, beside) = (solver.workspace(kind, "gesvd", list![3, 2], &[]), Array::some(s.kind, 1));
                let rest = list![a, a.leading, s, u, u.leading, vt, vt.leading, work.address, work.length, beside];
                assert_eq!(solver.info(&named(kind, "gesvd"), &[start, rest], &[]), 0);
                if is_cuhip() {
                    beside.expect([0.0]);
                }
            }
            s.expect([6.0, 3.0]);
            let vt = if right == b'O' { corner(&a.read(), 2, 2) } else { vt.read() };
            expect_factors(kind, &matrix, &if left == b'O' { a.read() } else { u.read() }, &s.read(), &adjoint(&vt));
        }
    }
    let (a, s, none) = (Stored::new(S, &known(S)), Array::some(S, 2), u32::from(b'N'));
    let [work, length] = optional();
    let arguments = list![none, none, 3, 2, a, a.leading, s, NULL, 1, NULL, 1, work, length, NULL];
    assert_eq!(solver.info("Sgesvd", &[arguments], &[]), 0);
    s.expect([6.0, 3.0]);
}

#[test]
fn the_jacobi_and_polar_functions_give_v_itself() {
    let (solver, options) = (solver(), get!(cusolverDnCreateGesvdjInfo(_)));
    ok!(cusolverDnXgesvdjSetTolerance(options, 1e-3));
    ok!(cusolverDnXgesvdjSetMaxSweeps(options, 15));
    ok!(cusolverDnXgesvdjSetSortEig(options, 1));
    for (kind, is_tall, economy) in [(S, true, 0), (D, false, 1), (C, false, 0), (Z, true, 1)] {
        let matrix = if is_tall { known(kind) } else { adjoint(&known(kind)) };
        let (m, n) = (matrix.rows, matrix.columns);
        for is_polar in [false, true] {
            let (a, s) = (Stored::new(kind, &matrix), Array::some(kind.real(), 2));
            let [u, v] = [m, n].map(|rows| Stored::blank(kind, rows, if economy == 0 { rows } else { 2 }, 1));
            if is_polar {
                let (start, perturbation) = (list![NULL, VECTORS, economy, m, n], Array::scalar(D));
                let rest = list![kind, a, a.leading, s.kind, s, kind, u, u.leading, kind, v, v.leading, kind];
                assert_eq!(solver.generic_info("gesvdp", &[start, rest].concat(), list![perturbation]), 0);
                perturbation.expect([0.0]);
            } else {
                let arguments = list![VECTORS, economy, m, n, a, a.leading, s, u, u.leading, v, v.leading];
                assert_eq!(solver.typed_info(kind, "gesvdj", arguments, list![options.0]), 0);
                assert_eq!(get!(cusolverDnXgesvdjGetSweeps(solver.handle, options, _)) == 0, is_cuhip());
                assert!(get!(cusolverDnXgesvdjGetResidual(solver.handle, options, _)) <= kind.tolerance());
            }
            s.expect([6.0, 3.0]);
            expect_factors(kind, &matrix, &u.read(), &s.read(), &v.read());
        }
    }
    ok!(cusolverDnDestroyGesvdjInfo(options));
    if is_cuhip() {
        fails!(cusolverDnDestroyGesvdjInfo(options), CUSOLVER_STATUS_INVALID_VALUE);
    }
}

#[test]
fn small_values_keep_their_digits() {
    const SMALL: f64 = 1.0 / 16384.0;
    let (solver, options) = (solver(), get!(cusolverDnCreateGesvdjInfo(_)));
    let mirror = Matrix::new(4, 4, |row, column| (f64::from(row == column) - 0.5).into());
    let values = [1.0, 3.0 * SMALL, 2.0 * SMALL, SMALL].map(Number::from);
    let (a, s) = (Stored::new(S, &mirror.times(&diagonal(4, 4, &values)).times(&mirror)), Array::some(S, 4));
    let arguments = list![NO_VECTORS, 0, 4, 4, a, a.leading, s, NULL, 4, NULL, 4];
    assert_eq!(solver.typed_info(S, "gesvdj", arguments, list![options.0]), 0);
    assert!(s.read().iter().zip(values).all(|(got, expected)| (got - expected).norm() < 1e-6), "{:?}", s.read());
}

#[test]
fn batches_lie_one_after_the_other() {
    let (solver, options) = (solver(), get!(cusolverDnCreateGesvdjInfo(_)));
    for kind in ALL {
        let (matrices, statuses) = ([known(kind), sample(kind, 3, 2)], Array::some(I32, 2));
        let (a, s) = (Stored::batch(kind, &matrices), Array::some(kind.real(), 4));
        let [u, v] = [3, 2].map(|order| Stored::blank(kind, order, order, 2));
        let (shape, rest) = (list![VECTORS, 3, 2, a, a.leading, s, u, u.leading, v, v.leading], list![options.0, 2]);
        let work = solver.workspace(kind, "gesvdjBatched", shape, rest);
        solver.run(&named(kind, "gesvdjBatched"), &[shape, list![work.address, work.length, statuses], rest]);
        statuses.expect([0.0; 2]);
        (0..2).for_each(|at| {
            expect_factors(kind, &matrices[at], &u.read_all()[at], &s.read()[2 * at..], &v.read_all()[at])
        });
    }
}

#[test]
fn the_largest_are_kept_and_so_is_the_matrix() {
    let solver = solver();
    for (kind, rank) in ALL.into_iter().zip([2, 1, 1, 2]) {
        let (matrices, statuses) = ([known(kind), known(kind).scaled(0.5.into())], Array::some(I32, 2));
        let (a, s, norms) = (Stored::batch(kind, &matrices), Array::some(kind.real(), 6), Array::of(D, &[9.0; 2]));
        let [u, v] = [3, 2].map(|rows| Stored::blank(kind, rows, rank, 2));
        let shape =
            list![VECTORS, rank, 3, 2, a, a.leading, a.stride, s, 3, u, u.leading, u.stride, v, v.leading, v.stride];
        let work = solver.workspace(kind, "gesvdaStridedBatched", shape, list![2]);
        solver
            .run(&named(kind, "gesvdaStridedBatched"), &[shape, list![work.address, work.length, statuses, norms, 2]]);
        statuses.expect([0.0; 2]);
        s.expect_changes(
            [(0, 6.0), (3, 3.0), (1, 3.0), (4, 1.5)].map(|(at, it)| (at, it.into())).into_iter().take(2 * rank),
        );
        (0..2).for_each(|at| {
            expect_factors(kind, &matrices[at], &u.read_all()[at], &s.read()[3 * at..], &v.read_all()[at])
        });
        kind.assert_close(&norms.read(), &[Number::ZERO; 2]);

        // NVIDIA's method needs more columns than the rank and the oversampling.
        if !is_cuhip() {
            continue;
        }
        let (s, [u, v]) = (Array::some(s.kind, 2), [3, 2].map(|rows| Stored::blank(kind, rows, 1, 1)));
        let start = list![NULL, u32::from(b's'), u32::from(b'S'), 3, 2, 1, 1, 2];
        let rest = list![kind, a, a.leading, s.kind, s, kind, u, u.leading, kind, v, v.leading, kind];
        solver.generic("gesvdr", &[start, rest].concat());
        s.expect_changes([(0, 6.0.into())]);
        expect_factors(kind, &matrices[0], &u.read(), &s.read(), &v.read());
        a.array.expect_changes([]);
    }
}
