//! Large matrices, large leading dimensions, and large and small values.

use crate::support::*;

const LEADING: usize = 1 << 30;

/// The addresses of three columns. Only the start of each has memory behind it.
fn far_apart() -> [u64; 3] {
    let page = page_bytes();
    let start: u64 = get!(cuMemAddressReserve(_, 2 * LEADING * S.bytes() + page, 0, 0, 0));
    [0, 1, 2].map(|index| {
        let column = start + (index * LEADING * S.bytes()) as u64;
        map_pages(column, page);
        column
    })
}

#[test]
fn the_main_factors_work_and_the_rest_is_refused() {
    let (solver, matrix, x) = (solver(), positive(S, 3), sample(S, 3, 1));
    let columns = far_apart();
    let a = columns[0];
    let restart = || {
        for (&column, values) in columns.iter().zip(matrix.values.chunks(3)) {
            ok!(cuMemcpyHtoD_v2(column, S.pack(values).as_ptr().cast(), 3 * S.bytes()));
        }
        Array::device(S, &matrix.times(&x).values)
    };
    let b = restart();
    solver.typed(S, "potrf", list![LOWER, 3, a, LEADING]);
    assert_eq!(solver.info("Spotrs", &[list![LOWER, 3, 1, a, LEADING, b, 3]], &[]), 0);
    b.expect(x.values.clone());
    for pivots in [Array::some(I32, 3).address, NULL] {
        let b = restart();
        assert_eq!(solver.info("Sgetrf", &[list![3, 3, a, LEADING, optional()[0], pivots]], &[]), 0);
        assert_eq!(solver.info("Sgetrs", &[list![N, 3, 1, a, LEADING, pivots, b, 3]], &[]), 0);
        b.expect(x.values.clone());
    }
    restart();
    solver.generic("geqrf", list![NULL, 3, 3, S, a, LEADING, S, Array::some(S, 3), S]);
    let factors = columns.map(|column| solver.gpu.read::<f32>(column, 3));
    let r = triangle(&Matrix::new(3, 3, |row, column| f64::from(factors[column][row]).into()), UPPER);
    expect(S, &adjoint(&r).times(&r), &matrix.times(&matrix));
    if is_cuhip() {
        let status = solver.attempt("Spotri", &[list![LOWER, 3, a, LEADING, NULL, 0, NULL]]);
        assert_eq!(status, CUSOLVER_STATUS_NOT_SUPPORTED);
    }
}

/// More than one block of threads, and more than rocSOLVER's kernels for small matrices take.
const ORDER: usize = 70;

#[test]
fn symmetric_factors_have_more_rows_than_a_block_has_threads() {
    let (solver, some, x) = (solver(), sample(D, ORDER, ORDER), sample(D, ORDER, 1));
    // Made on the CPU, with no exchanges, since rocSOLVER's factors take long on the mock.
    let lower = Matrix::new(ORDER, ORDER, |row, column| {
        if row > column { some.at(row, column) / 64.0 } else { f64::from(row == column).into() }
    });
    let d = diagonal(ORDER, ORDER, &some.values);
    let b = Stored::new(D, &lower.times(&d).times(&adjoint(&lower)).times(&x));
    let a = Stored::new(D, &lower.plus(&d).plus(&identity(ORDER).scaled(-Number::ONE)));
    let pivots = Array::device(I64, &(1..=ORDER).map(|row| (row as f64).into()).collect::<Vec<_>>());
    solver.generic("sytrs", list![LOWER, ORDER, 1, D, a, a.leading, pivots, D, b, b.leading]);
    expect(D, &b.read(), &x);
}

#[test]
#[ignore = "slow"]
fn blocked_algorithms_fit_the_workspace_that_they_ask_for() {
    let (solver, options) = (solver(), get!(cusolverDnCreateSyevjInfo(_)));
    let (matrix, x) = (positive(D, ORDER).scaled(0.0625.into()), sample(D, ORDER, 2));
    let [a, b, w] =
        [(ORDER, ORDER), (ORDER, 2), (ORDER, 1)].map(|(rows, columns)| move || Stored::blank(D, rows, columns, 1));
    let given = || Stored::new(D, &matrix);
    let (square, sides, found) = (given(), Stored::new(D, &matrix.times(&x)), b());
    let system = list![ORDER, 2, square, ORDER + 1, NULL, sides, ORDER + 1, found, ORDER + 1, NULL, 0, NULL];
    assert_eq!(solver.info("DDgesv", &[system], &[]), 0);
    S.assert_close(&found.read().values, &x.values);
    solver.typed(D, "potrf", list![LOWER, ORDER, square, ORDER + 1]);
    let lower = triangle(&square.read(), LOWER);
    expect(D, &lower.times(&adjoint(&lower)), &matrix);
    let [squared, inverse] = [(); 2].map(|()| Stored::new(D, &lower));
    solver.typed(D, "lauum", list![LOWER, ORDER, squared, ORDER + 1]);
    expect(D, &squared.read(), &triangle(&adjoint(&lower).times(&lower), LOWER));
    solver.generic("trtri", list![LOWER, 0, ORDER, D, inverse, ORDER + 1]);
    expect(D, &inverse.read().times(&lower), &identity(ORDER));
    let (factors, pivots, sides) = (given(), Array::some(I32, ORDER), Stored::new(D, &matrix.times(&x)));
    assert_eq!(solver.info("Dsytrf", &[list![UPPER, ORDER, factors, ORDER + 1, pivots, NULL, 0]], &[]), 0);
    let wide = Array::device(I64, &pivots.read());
    solver.generic("sytrs", list![UPPER, ORDER, 2, D, factors, ORDER + 1, wide, D, sides, ORDER + 1]);
    expect(D, &sides.read(), &x);
    let (q, tau) = (given(), w());
    solver.generic("geqrf", list![NULL, ORDER, ORDER, D, q, ORDER + 1, D, tau, D]);
    let r = triangle(&q.read(), UPPER);
    solver.typed(D, "orgqr", list![ORDER, ORDER, ORDER, q, ORDER + 1, tau]);
    expect(D, &q.read().times(&r), &matrix);
    for method in ["syevd", "syevj"] {
        let (vectors, values) = (given(), w());
        assert_eq!(
            solver.typed_info(D, method, list![VECTORS, LOWER, ORDER, vectors, ORDER + 1, values], list![options.0]),
            0
        );
        expect(
            D,
            &matrix.times(&vectors.read()),
            &vectors.read().times(&diagonal(ORDER, ORDER, &values.read().values)),
        );
    }
    let (s, u, v) = (w(), a(), a());
    let arguments =
        list![NULL, VECTORS, 1, ORDER, ORDER, D, given(), ORDER + 1, D, s, D, u, ORDER + 1, D, v, ORDER + 1, D];
    assert_eq!(solver.generic_info("gesvdp", arguments, list![NULL]), 0);
    expect(D, &u.read().times(&diagonal(ORDER, ORDER, &s.read().values)).times(&adjoint(&v.read())), &matrix);
}

#[test]
fn values_far_from_1_keep_their_precision() {
    let (solver, options, none) = (solver(), get!(cusolverDnCreateSyevjInfo(_)), u32::from(b'N'));
    let mirror = Matrix::new(4, 4, |row, column| (f64::from(row == column) - 0.5).into());
    let values = [1.0, 2.0, 4.0, 7.0].map(Number::from);
    let matrix = mirror.times(&diagonal(4, 4, &values)).times(&mirror);
    for (kind, scale) in [(S, 1e-30), (C, 1e-8), (S, 1e30), (D, 1e-200), (Z, 1e200_f64)] {
        for method in ["syevd", "syevj", "sygvd", "gesvd"] {
            let (scaled, w) = (matrix.scaled(scale.into()), Array::some(kind.real(), 4));
            let a = Stored::new(kind, &if method == "gesvd" { scaled } else { half(&scaled, LOWER) });
            let info = match method {
                "gesvd" => {
                    let [work, length] = optional();
                    let arguments = list![none, none, 4, 4, a, 5, w, NULL, 4, NULL, 4, work, length, NULL];
                    solver.info(&named(kind, method), &[arguments], &[])
                }
                "sygvd" => {
                    let [a, b] =
                        [matrix.clone(), identity(4).scaled(scale.recip().into())].map(|it| Stored::new(kind, &it));
                    solver.typed_info(kind, method, list![1, NO_VECTORS, LOWER, 4, a, 5, b, 5, w], &[])
                }
                _ => solver.typed_info(kind, method, list![NO_VECTORS, LOWER, 4, a, 5, w], list![options.0]),
            };
            let mut found: Vec<_> = w.read().iter().map(|value| value / scale).collect();
            found.sort_by(|a, b| a.re.total_cmp(&b.re));
            kind.assert_close(&found, &values);
            assert_eq!(info, 0);
            if method != "gesvd" && is_cuhip() {
                assert_eq!(a.read().at(0, 3), half(&matrix, LOWER).at(0, 3));
            }
        }
    }
}

#[test]
fn each_matrix_of_a_batch_that_is_divided_has_its_own_scale() {
    const ORDER: usize = 33;
    let (solver, scales) = (solver(), [1e-9, 1e6]);
    let beside = Matrix::new(ORDER, ORDER, |row, column| f64::from(row.abs_diff(column) == 1).into());
    let (a, w) = (Stored::batch(S, &scales.map(|scale| beside.scaled(scale.into()))), Array::some(S, 2 * ORDER));
    let shape = list![NULL, NO_VECTORS, UPPER, ORDER, S, a, a.leading, S, w, S];
    let work = solver.generic_workspace("syevBatched", shape, list![2]);
    solver.run("XsyevBatched", &[shape, &each(&work.both()), list![Array::some(I32, 2), 2]]);
    let angle = std::f64::consts::PI / (ORDER + 1) as f64;
    let expected: Vec<_> = (1..=ORDER).map(|at| (-2.0 * (at as f64 * angle).cos()).into()).collect();
    for (found, scale) in w.read().chunks(ORDER).zip(scales) {
        S.assert_close(&found.iter().map(|value| value / scale).collect::<Vec<_>>(), &expected);
    }
}
