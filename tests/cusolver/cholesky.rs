//! Positive definite and triangular matrices.

use crate::support::*;

/// Uᴴ U, or L Lᴴ.
fn multiplied_out(factor: &Matrix, uplo: u32) -> Matrix {
    let lower = if uplo == UPPER { adjoint(&triangle(factor, uplo)) } else { triangle(factor, uplo) };
    lower.times(&adjoint(&lower))
}

#[track_caller]
fn expect_factor(kind: Kind, factor: &Matrix, uplo: u32, of: &Matrix) {
    expect(kind, &multiplied_out(factor, uplo), of);
    expect(kind, factor, &half(factor, uplo));
}

/// For a batch, NVIDIA's library works in the other triangle too.
#[track_caller]
fn expect_batch_factor(kind: Kind, factor: &Matrix, uplo: u32, of: &Matrix) {
    expect_factor(kind, &if is_cuhip() { factor.clone() } else { half(factor, uplo) }, uplo, of);
}

#[test]
fn factors_solve_and_invert() {
    let solver = solver();
    for (kind, uplo) in TRIANGLES {
        let (matrix, x) = (positive(kind, 3), sample(kind, 3, 2));
        let (a, b) = (Stored::new(kind, &half(&matrix, uplo)), Stored::new(kind, &matrix.times(&x)));
        solver.typed(kind, "potrf", list![uplo, 3, a, a.leading]);
        expect_factor(kind, &a.read(), uplo, &matrix);
        assert_eq!(solver.info(&named(kind, "potrs"), &[list![uplo, 3, 2, a, a.leading, b, b.leading]], &[]), 0);
        expect(kind, &b.read(), &x);
        solver.typed(kind, "potri", list![uplo, 3, a, a.leading]);
        let found = triangle(&a.read(), uplo);
        let inverse = Matrix::new(3, 3, |row, column| {
            found.at(row, column) + if row == column { Number::ZERO } else { found.at(column, row).conj() }
        });
        expect(kind, &matrix.times(&inverse), &identity(3));
        expect(kind, &a.read(), &half(&inverse, uplo));
    }
}

#[test]
fn generic_factors_solve() {
    let (solver, params) = (solver(), get!(cusolverDnCreateParams(_)));
    for (kind, uplo) in TRIANGLES {
        let (matrix, x) = (positive(kind, 3), sample(kind, 3, 1));
        let (a, b) = (Stored::new(kind, &half(&matrix, uplo)), Stored::new(kind, &matrix.times(&x)));
        solver.generic("potrf", list![params.0, uplo, 3, kind, a, a.leading, kind]);
        expect_factor(kind, &a.read(), uplo, &matrix);
        let arguments = list![params.0, uplo, 3, 1, kind, a, a.leading, kind, b, b.leading];
        assert_eq!(solver.info("Xpotrs", &[arguments], &[]), 0);
        expect(kind, &b.read(), &x);
    }
}

#[test]
fn each_matrix_of_a_batch_has_its_status() {
    let solver = solver();
    for (kind, uplo) in TRIANGLES {
        let matrices = [positive(kind, 3), diagonal(3, 3, &[1.0, -1.0, 1.0].map(Number::from)), positive(kind, 3)];
        let (x, statuses) = (sample(kind, 3, 1), Array::some(I32, 3));
        let a = Stored::batch(kind, &matrices.each_ref().map(|matrix| half(matrix, uplo)));
        let list = a.array.list([0, a.stride, 2 * a.stride]);
        solver.run(&named(kind, "potrfBatched"), &[list![uplo, 3, list, a.leading, statuses, 3]]);
        statuses.expect([0.0, 2.0, 0.0]);
        [0, 2].into_iter().for_each(|index| expect_batch_factor(kind, &a.read_all()[index], uplo, &matrices[index]));
        let b = Stored::batch(kind, &[2, 0].map(|index| matrices[index].times(&x)));
        let (factors, sides) = (a.array.list([2 * a.stride, 0]), b.array.list([0, b.stride]));
        let arguments = list![uplo, 3, 1, factors, a.leading, sides, b.leading];
        assert_eq!(solver.info(&named(kind, "potrsBatched"), &[arguments], list![2]), 0);
        b.read_all().iter().for_each(|found| expect(kind, found, &x));
    }
}

#[test]
fn a_matrix_has_more_rows_than_a_wave_has_threads() {
    let solver = solver();
    for ((kind, uplo), order) in TRIANGLES.into_iter().zip([70, 36, 36, 36]) {
        let (matrix, statuses) = (positive(kind, order).scaled(0.0625.into()), Array::some(I32, 2));
        let a = Stored::new(kind, &half(&matrix, uplo));
        solver.typed(kind, "potrf", list![uplo, order, a, a.leading]);
        expect_factor(kind, &a.read(), uplo, &matrix);
        let mut bad = half(&matrix, uplo);
        bad.values[34 * (order + 1)] = -Number::ONE;
        let a = Stored::batch(kind, &[bad, half(&matrix, uplo)]);
        solver.run(
            &named(kind, "potrfBatched"),
            &[list![uplo, order, a.array.list([0, a.stride]), a.leading, statuses, 2]],
        );
        statuses.expect([35.0, 0.0]);
        expect_batch_factor(kind, &a.read_all()[1], uplo, &matrix);
    }
}

#[test]
fn triangles_are_inverted_and_squared() {
    let solver = solver();
    for (kind, uplo) in TRIANGLES {
        let (matrix, is_unit) = (triangle(&positive(kind, 3), uplo), uplo == UPPER);
        let [a, b] = [(); 2].map(|()| Stored::new(kind, &half(&matrix, uplo)));
        solver.typed(kind, "lauum", list![uplo, 3, a, a.leading]);
        let upper = if uplo == UPPER { matrix.clone() } else { adjoint(&matrix) };
        expect(kind, &a.read(), &half(&upper.times(&adjoint(&upper)), uplo));
        solver.generic("trtri", list![uplo, u32::from(is_unit), 3, kind, b, b.leading]);
        let meant = |of: &Matrix| {
            Matrix::new(3, 3, |row, column| if is_unit && row == column { Number::ONE } else { of.at(row, column) })
        };
        expect(kind, &meant(&matrix).times(&meant(&triangle(&b.read(), uplo))), &identity(3));
    }
}
