//! Eigenvalues of Hermitian matrices.

use crate::support::*;

const BY_INDEX: u32 = CUSOLVER_EIG_RANGE_I;
const BY_VALUE: u32 = CUSOLVER_EIG_RANGE_V;
/// Of `known`.
const VALUES: [f64; 3] = [-2.0, 1.0, 4.0];

/// A matrix with the eigenvalues `VALUES`.
fn known(kind: Kind) -> Matrix {
    let v = sample(kind, 3, 1);
    let mirror = identity(3).plus(&v.times(&adjoint(&v)).scaled(-2.0 / adjoint(&v).times(&v).at(0, 0)));
    let product = mirror.times(&diagonal(3, 3, &VALUES.map(Number::from))).times(&mirror);
    product.plus(&adjoint(&product)).scaled(0.5.into())
}

/// Checks the first vectors, one for each value.
#[track_caller]
fn expect_pairs(kind: Kind, matrix: &Matrix, vectors: &Matrix, values: &[Number], expected: &[f64]) {
    let (count, values) = (expected.len(), &values[..expected.len()]);
    let vectors = corner(vectors, 3, count);
    kind.assert_close(values, &expected.iter().map(Number::from).collect::<Vec<_>>());
    expect_orthonormal(kind, &vectors);
    expect(kind, &matrix.times(&vectors), &vectors.times(&diagonal(count, count, values)));
}

#[test]
fn all_are_found() {
    let (solver, options) = (solver(), get!(cusolverDnCreateSyevjInfo(_)));
    for (kind, uplo) in TRIANGLES {
        for method in ["syevd", "syevj", "Xsyevd"] {
            let (matrix, w) = (known(kind), Array::some(kind.real(), 3));
            let a = Stored::new(kind, &half(&matrix, uplo));
            let info = match method {
                "Xsyevd" => solver.generic_info(
                    "syevd",
                    list![NULL, VECTORS, uplo, 3, kind, a, a.leading, w.kind, w, kind],
                    &[],
                ),
                _ => solver.typed_info(kind, method, list![VECTORS, uplo, 3, a, a.leading, w], list![options.0]),
            };
            assert_eq!(info, 0);
            expect_pairs(kind, &matrix, &a.read(), &w.read(), &VALUES);
        }
    }
    let (a, w) = (Stored::new(S, &known(S)), Array::some(S, 3));
    solver.typed(S, "syevd", list![NO_VECTORS, UPPER, 3, a, a.leading, w]);
    w.expect(VALUES);
}

#[test]
fn batches_lie_one_after_the_other() {
    let (solver, options) = (solver(), get!(cusolverDnCreateSyevjInfo(_)));
    for ((kind, uplo), is_generic) in TRIANGLES.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (matrices, statuses) = ([known(kind), known(kind).scaled(2.0.into())], Array::some(I32, 2));
        let (a, w) = (Stored::batch(kind, &matrices.each_ref().map(|it| half(it, uplo))), Array::some(kind.real(), 6));
        if is_generic {
            let shape = list![NULL, VECTORS, uplo, 3, kind, a, a.leading, w.kind, w, kind];
            let work = solver.generic_workspace("syevBatched", shape, list![2]);
            solver.run("XsyevBatched", &[shape, &each(&work.both()), list![statuses, 2]]);
        } else {
            let (shape, rest) = (list![VECTORS, uplo, 3, a, a.leading, w], list![options.0, 2]);
            let work = solver.workspace(kind, "syevjBatched", shape, rest);
            solver.run(&named(kind, "syevjBatched"), &[shape, list![work.address, work.length, statuses], rest]);
        }
        statuses.expect([0.0; 2]);
        for (at, vectors) in a.read_all().iter().enumerate() {
            expect_pairs(kind, &matrices[at], vectors, &w.read()[3 * at..], &VALUES.map(|it| it * (at + 1) as f64));
        }
    }
    fails!(cusolverDnXsyevjGetSweeps(solver.handle, options, &mut 0), CUSOLVER_STATUS_NOT_SUPPORTED);
}

#[test]
fn jacobi_follows_its_options() {
    let (solver, options, matrix) = (solver(), get!(cusolverDnCreateSyevjInfo(_)), positive(D, 4));
    let outcome = || {
        let (a, w) = (Stored::new(D, &matrix), Array::some(D, 4));
        let info = solver.typed_info(D, "syevj", list![VECTORS, LOWER, 4, a, a.leading, w], list![options.0]);
        let rest =
            adjoint(&a.read()).times(&matrix).times(&a.read()).plus(&diagonal(4, 4, &w.read()).scaled(-Number::ONE));
        let norm = |of: &Matrix| of.values.iter().map(Number::norm_sqr).sum::<f64>().sqrt();
        let residual = get!(cusolverDnXsyevjGetResidual(solver.handle, options, _));
        D.assert_close(&[residual.into()], &[(norm(&rest) / norm(&matrix)).into()]);
        (info, get!(cusolverDnXsyevjGetSweeps(solver.handle, options, _)), residual)
    };
    let exact = outcome();
    ok!(cusolverDnXsyevjSetTolerance(options, 0.01));
    let rough = outcome();
    assert!(
        exact.0 == 0 && rough.0 == 0 && (1..exact.1).contains(&rough.1) && rough.2 > exact.2,
        "{exact:?} {rough:?}"
    );
    ok!(cusolverDnXsyevjSetTolerance(options, 0.0));
    ok!(cusolverDnXsyevjSetMaxSweeps(options, 1));
    let stopped = outcome();
    assert!(matches!(stopped, (5, 1, 1e-6..)), "{stopped:?}");
    ok!(cusolverDnXsyevjSetMaxSweeps(options, 0));
    assert_eq!(outcome(), exact);

    for (sorts, expected) in [(0, [3.0, 1.0]), (1, [1.0, 3.0])] {
        let (a, w) = (Stored::new(D, &diagonal(2, 2, &[3.0.into(), Number::ONE])), Array::some(D, 2));
        ok!(cusolverDnXsyevjSetSortEig(options, sorts));
        solver.typed_info(D, "syevjBatched", list![NO_VECTORS, LOWER, 2, a, a.leading, w], list![options.0, 1]);
        w.expect(expected);
    }
    ok!(cusolverDnDestroySyevjInfo(options));
    if is_cuhip() {
        fails!(cusolverDnXsyevjSetSortEig(options, 1), CUSOLVER_STATUS_INVALID_VALUE);
    }
}

#[test]
fn some_are_chosen_by_index() {
    let solver = solver();
    for (kind, uplo) in TRIANGLES {
        let (matrix, w, found) = (known(kind), Array::some(kind.real(), 3), Array::scalar(I32));
        let a = Stored::new(kind, &half(&matrix, uplo));
        // The bounds, which are not read, would go in other registers.
        solver.typed(kind, "syevdx", list![VECTORS, BY_INDEX, uplo, 3, a, a.leading, 2, 3, found, w]);
        found.expect([2.0]);
        expect_pairs(kind, &matrix, &a.read(), &w.read(), &VALUES[1..]);
    }
}

#[test]
fn some_are_chosen_by_value() {
    let solver = solver();
    for (kind, range, expected) in
        [(S, BY_VALUE, &VALUES[..2]), (Z, BY_VALUE, &VALUES[..2]), (D, CUSOLVER_EIG_RANGE_ALL, &VALUES)]
    {
        let (matrix, w, found) = (known(kind), Array::some(kind.real(), 3), Array::scalar(I64));
        let (a, [low, high]) = (Stored::new(kind, &matrix), [-3.0, 2.0].map(|bound| Array::of(w.kind, &[bound])));
        let arguments =
            list![NULL, VECTORS, range, UPPER, 3, kind, a, a.leading, low, high, 0, 0, found, w.kind, w, kind];
        solver.generic("syevdx", arguments);
        found.expect([expected.len() as f64]);
        expect_pairs(kind, &matrix, &a.read(), &w.read(), expected);
    }
    let (a, w, mut found) = (Array::device(S, &known(S).values), Array::some(S, 3), -1);
    let ([work, length], info) = (optional(), optional()[0]);
    let (handle, [a, values, work]) = (solver.handle, [a.address, w.address, work].map(|it| it as *mut f32));
    ok!(cusolverDnSsyevdx(
        handle,
        NO_VECTORS,
        BY_VALUE,
        LOWER,
        3,
        a,
        3,
        0.0,
        2.0,
        0,
        0,
        &mut found,
        values,
        work,
        length as i32,
        info as _
    ));
    assert_eq!(found, 1);
    S.assert_close(&w.read()[..1], &[Number::ONE]);
}

#[test]
fn generalised_problems_have_three_forms() {
    let (solver, options) = (solver(), get!(cusolverDnCreateSyevjInfo(_)));
    for (index, (kind, uplo)) in TRIANGLES.into_iter().enumerate() {
        for (offset, method) in ["sygvd", "sygvj", "sygvdx"].into_iter().enumerate() {
            let (form, first, second) = (1 + (index + offset) % 3, known(kind), positive(kind, 3));
            let [a, b] = [&first, &second].map(|it| Stored::new(kind, &half(it, uplo)));
            let (w, found) = (Array::some(kind.real(), 3), Array::of(I32, &[3.0]));
            let matrices = list![uplo, 3, a, a.leading, b, b.leading];
            let lists = match method {
                "sygvdx" => [list![form, VECTORS, BY_INDEX], matrices, list![1, 2, found, w]],
                _ => [list![form, VECTORS], matrices, list![w]],
            };
            assert_eq!(solver.typed_info(kind, method, &lists.concat(), list![options.0]), 0);
            let count = if method == "sygvdx" { 2 } else { 3 };
            found.expect([count as f64]);
            let (x, values) = (corner(&a.read(), 3, count), w.read());
            assert!(values[..count].is_sorted_by_key(|value| value.re) && values[0].re < 0.0);
            let scaled = x.times(&diagonal(count, count, &values));
            match form {
                1 => expect(kind, &first.times(&x), &second.times(&scaled)),
                2 => expect(kind, &first.times(&second).times(&x), &scaled),
                _ => expect(kind, &second.times(&first).times(&x), &scaled),
            }
            if form != 3 {
                expect(kind, &adjoint(&x).times(&second).times(&x), &identity(count));
            }
        }
    }
    for (method, expected) in [("sygvd", 5), ("sygvj", 2)] {
        let [a, b] = [known(S), diagonal(3, 3, &[1.0, -1.0, 1.0].map(Number::from))].map(|it| Stored::new(S, &it));
        let arguments = list![1, VECTORS, LOWER, 3, a, a.leading, b, b.leading, Array::some(S, 3)];
        assert_eq!(solver.typed_info(S, method, arguments, list![options.0]), expected);
    }
}
