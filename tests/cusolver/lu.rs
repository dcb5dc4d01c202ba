//! Factors with pivots, and the solvers that need only one call.

use crate::support::*;

fn exchanged(matrix: &Matrix, pairs: impl IntoIterator<Item = (usize, usize)>) -> Matrix {
    let mut rows: Vec<_> = (0..matrix.rows).collect();
    pairs.into_iter().for_each(|(first, second)| rows.swap(first, second));
    Matrix::new(matrix.rows, matrix.columns, |row, column| matrix.at(rows[row], column))
}

fn pairs(pivots: &Array) -> Vec<(usize, usize)> {
    pivots.read().iter().map(|pivot| pivot.re as usize - 1).enumerate().collect()
}

#[track_caller]
fn expect_factors(kind: Kind, factors: &Matrix, of: &Matrix) {
    let least = of.rows.min(of.columns);
    let lower = Matrix::new(of.rows, least, |row, column| {
        if row > column { factors.at(row, column) } else { f64::from(row == column).into() }
    });
    expect(kind, &lower.times(&corner(&triangle(factors, UPPER), least, of.columns)), of);
}

#[test]
fn factors_solve() {
    let solver = solver();
    for (kind, trans, has_pivots) in [(S, N, true), (D, 2, true), (C, 1, true), (Z, 2, true), (S, 1, false)] {
        let (matrix, x) = (if has_pivots { regular(kind, 3) } else { positive(kind, 3) }, sample(kind, 3, 2));
        for is_generic in [false, true] {
            let (a, b) = (Stored::new(kind, &matrix), Stored::new(kind, &matrix.operated(trans).times(&x)));
            let found = Array::some(if is_generic { I64 } else { I32 }, if has_pivots { 3 } else { 0 });
            let pivots = if has_pivots { found.address } else { NULL };
            let statuses = if is_generic {
                let shape = list![NULL, 3, 3, kind, a, a.leading];
                let work = solver.generic_workspace("getrf", &[shape, list![kind]].concat(), &[]);
                let system = list![NULL, trans, 3, 2, kind, a, a.leading, pivots, kind, b, b.leading];
                [
                    solver.info("Xgetrf", &[shape, list![pivots, kind], &each(&work.both())], &[]),
                    solver.info("Xgetrs", &[system], &[]),
                ]
            } else {
                let shape = list![3, 3, a, a.leading];
                let work = solver.workspace(kind, "getrf", shape, &[]);
                [
                    solver.info(&named(kind, "getrf"), &[shape, list![work.address, pivots]], &[]),
                    solver.info(&named(kind, "getrs"), &[list![trans, 3, 2, a, a.leading, pivots, b, b.leading]], &[]),
                ]
            };
            assert_eq!(statuses, [0; 2]);
            expect_factors(kind, &a.read(), &exchanged(&matrix, if has_pivots { pairs(&found) } else { Vec::new() }));
            expect(kind, &b.read(), &x);
        }
    }
}

#[test]
fn a_wide_matrix_has_a_pivot_for_each_row_and_a_singular_one_is_reported() {
    let (solver, matrix) = (solver(), Matrix::new(2, 3, |row, column| (((row + 1) * (column + 1)) as f64).into()));
    let (a, pivots) = (Stored::new(S, &matrix), Array::some(I64, 3));
    let [work, length] = optional();
    let arguments = list![NULL, 2, 3, S, a, a.leading, pivots, S, work, length, NULL, 0];
    assert_eq!(solver.info("Xgetrf", &[arguments], &[]), 2);
    pivots.expect_changes([(0, 2.0.into()), (1, 2.0.into())]);
    expect_factors(S, &a.read(), &exchanged(&matrix, [(0, 1)]));
}

#[test]
fn rows_are_exchanged_in_either_order() {
    let (solver, pivots) = (solver(), Array::device(I32, &[9.0, 3.0, 4.0].map(Number::from)));
    for (kind, step) in ALL.into_iter().zip([1, -1, -1, 1]) {
        let matrix = sample(kind, 4, 2);
        let a = Stored::new(kind, &matrix);
        solver.run(&named(kind, "laswp"), &[list![2, a, a.leading, 2, 3, pivots, step]]);
        expect(kind, &a.read(), &exchanged(&matrix, if step > 0 { [(1, 2), (2, 3)] } else { [(2, 3), (1, 2)] }));
    }
}

/// Symmetric, with a diagonal so small that it needs blocks of order 2.
fn indefinite(kind: Kind) -> Matrix {
    let some = sample(kind, 5, 5);
    Matrix::new(5, 5, |row, column| match row.abs_diff(column) {
        0 if row == 2 => 9.0.into(),
        0 => Number::ZERO,
        distance => some.at(row.min(column), row.max(column)) + if distance == 3 { 8.0 } else { 0.0 },
    })
}

#[test]
fn symmetric_factors_solve_and_invert() {
    let solver = solver();
    for (kind, uplo) in TRIANGLES {
        let (matrix, x, pivots) = (indefinite(kind), sample(kind, 5, 2), Array::some(I32, 5));
        let (a, b) = (Stored::new(kind, &half(&matrix, uplo)), Stored::new(kind, &matrix.times(&x)));
        let work = solver.workspace(kind, "sytrf", list![5, a, a.leading], &[]);
        let factors = list![uplo, 5, a, a.leading, pivots];
        assert_eq!(solver.info(&named(kind, "sytrf"), &[factors, list![work.address, work.length]], &[]), 0);
        let wide = Array::device(I64, &pivots.read());
        assert!([-1.0, 1.0].iter().all(|sign| wide.values.iter().any(|pivot| pivot.re * sign > 0.0)));
        solver.generic("sytrs", list![uplo, 5, 2, kind, a, a.leading, wide, kind, b, b.leading]);
        expect(kind, &b.read(), &x);
        // NVIDIA's `sytri` writes nothing.
        if !is_cuhip() {
            continue;
        }
        solver.typed(kind, "sytri", factors);
        let found = a.read();
        let inverse = Matrix::new(5, 5, |row, column| {
            if (row <= column) == (uplo == UPPER) { found.at(row, column) } else { found.at(column, row) }
        });
        expect(kind, &matrix.times(&inverse), &identity(5));
        expect(kind, &found, &half(&inverse, uplo));
    }
}

#[test]
fn a_singular_symmetric_matrix_has_no_inverse() {
    only_if!(is_cuhip(), "cuhip");
    let (solver, pivots) = (solver(), Array::device(I32, &[1.0, 2.0, 3.0].map(Number::from)));
    for (uplo, expected) in [(LOWER, 2), (UPPER, 3)] {
        let a = Stored::new(S, &diagonal(3, 3, &[2.0, 0.0, 0.0].map(Number::from)));
        assert_eq!(solver.typed_info(S, "sytri", list![uplo, 3, a, a.leading, pivots], &[]), expected);
    }
}

#[test]
fn systems_are_solved_in_the_main_precision_and_keep_their_inputs() {
    let solver = solver();
    for (kind, lower) in [(S, "SHBX"), (D, "DSHBX"), (C, "CKEY"), (Z, "ZCKEY")] {
        for (lower, is_square) in lower.chars().flat_map(|lower| [(lower, true), (lower, false)]) {
            let (name, rows) = if is_square { ("gesv", 2) } else { ("gels", 3) };
            let (matrix, sides) = (corner(&regular(kind, rows), rows, 2), sample(kind, rows, 2));
            let (a, b, x) = (Stored::new(kind, &matrix), Stored::new(kind, &sides), Stored::blank(kind, 2, 2, 1));
            let (pivots, bytes, iterations) = (Array::some(I32, 2), Array::scalar(I64), Array::scalar(I32));
            let (square, tall) = (list![2, 2, a, a.leading, pivots], list![3, 2, 2, a, a.leading]);
            let others = list![b, b.leading, x, x.leading];
            let operands = [if is_square { square } else { tall }, others].concat();
            solver.run(&format!("{kind}{lower}{name}_bufferSize"), &[&operands, list![NULL, bytes]]);
            let work = Workspace::new(whole(&bytes), 1);
            let rest = list![work.address, work.length, iterations];
            assert_eq!(solver.info(&format!("{kind}{lower}{name}"), &[&operands, rest], &[]), 0);
            let normal = adjoint(&matrix).scaled(0.0625.into());
            expect(kind, &normal.times(&matrix).times(&x.read()), &normal.times(&sides));
            if is_cuhip() {
                iterations.expect([0.0]);
                [a, b].iter().for_each(|input| input.array.expect_changes([]));
                pivots.expect_changes((0..2).filter(|_| is_square).map(|at| (at, 2.0.into())));
            }
        }
    }
}
