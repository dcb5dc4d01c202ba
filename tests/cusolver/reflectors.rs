//! QR, bidiagonal and tridiagonal forms.

use crate::support::*;

const LEFT: u32 = CUBLAS_SIDE_LEFT;
const RIGHT: u32 = CUBLAS_SIDE_RIGHT;

/// With `beside` above the diagonal, and below it too if the matrix is symmetric.
fn banded(main: &Array, beside: &Array, is_symmetric: bool) -> Matrix {
    let (main, beside) = (main.read(), beside.read());
    Matrix::new(main.len(), main.len(), |row, column| match column as isize - row as isize {
        0 => main[row],
        1 => beside[row],
        -1 if is_symmetric => beside[column],
        _ => Number::ZERO,
    })
}

/// Checks that the matrix holds the same two diagonals.
#[track_caller]
fn expect_band(kind: Kind, got: &Matrix, band: &Matrix, uplo: u32) {
    let is_kept =
        |row: usize, column: usize| row == column || if uplo == UPPER { row + 1 == column } else { row == column + 1 };
    let kept = |of: &Matrix| {
        Matrix::new(band.rows, band.rows, |row, column| of.at(row, column) * f64::from(is_kept(row, column)))
    };
    expect(kind, &kept(got), &kept(band));
}

#[test]
fn elements_may_be_too_large_or_small_to_square() {
    let solver = solver();
    for scale in [1e-25, 1e25_f64] {
        let (matrix, x, tau) = (corner(&regular(S, 3), 3, 2), sample(S, 2, 1), Array::some(S, 2));
        let [a, b] = [&matrix, &matrix.times(&x)].map(|it| Stored::new(S, &it.scaled(scale.into())));
        let (found, [work, length]) = (Stored::blank(S, 2, 1, 1), optional());
        assert_eq!(
            solver.info("SSgels", &[list![3, 2, 1, a, 4, b, 4, found, 3, work, length, Array::scalar(I32)]], &[]),
            0
        );
        expect(S, &found.read(), &x);
        assert_eq!(solver.info("Sgeqrf", &[list![3, 2, a, 4, tau, work, length]], &[]), 0);
        let r = corner(&triangle(&a.read(), UPPER), 2, 2).scaled(scale.recip().into());
        solver.typed(S, "orgqr", list![3, 2, 2, a, 4, tau]);
        expect(S, &a.read().times(&r), &matrix);
    }
}

#[test]
fn q_is_formed_and_applied() {
    let solver = solver();
    for (kind, side, trans) in [(S, LEFT, CUBLAS_OP_T), (D, RIGHT, CUBLAS_OP_T), (C, RIGHT, N), (Z, LEFT, CUBLAS_OP_C)]
    {
        let (matrix, other, tau) = (sample(kind, 3, 3), sample(kind, 3, 3), Array::some(kind, 2));
        let (a, c) = (Stored::new(kind, &matrix), Stored::new(kind, &other));
        let work = solver.workspace(kind, "geqrf", list![3, 2, a, a.leading], &[]);
        let arguments = list![3, 2, a, a.leading, tau, work.address, work.length];
        assert_eq!(solver.info(&named(kind, "geqrf"), &[arguments], &[]), 0);
        let r = corner(&triangle(&a.read(), UPPER), 3, 2);
        solver.typed(kind, "ormqr", list![side, trans, 3, 3, 2, a, a.leading, tau, c, c.leading]);
        solver.typed(kind, "orgqr", list![3, 3, 2, a, a.leading, tau]);
        let (q, applied) = (a.read(), a.read().operated(trans));
        expect_orthonormal(kind, &q);
        expect(kind, &q.times(&r), &corner(&matrix, 3, 2));
        expect(kind, &c.read(), &if side == LEFT { applied.times(&other) } else { other.times(&applied) });
    }
}

#[test]
fn generic_reflectors_make_a_block() {
    let solver = solver();
    for kind in ALL {
        let (matrix, tau) = (sample(kind, 4, 2), Array::some(kind, 2));
        let (a, t) = (Stored::new(kind, &matrix), Stored::blank(kind, 2, 2, 1));
        solver.generic("geqrf", list![NULL, 4, 2, kind, a, a.leading, kind, tau, kind]);
        let modes = list![NULL, CUBLAS_DIRECT_FORWARD, CUBLAS_STOREV_COLUMNWISE];
        let operands = list![4, 2, kind, a, a.leading, kind, tau, kind, t, t.leading, kind];
        let arguments = [modes, operands].concat();
        let work = solver.generic_workspace("larft", &arguments, &[]);
        solver.run("Xlarft", &[&arguments, &each(&work.both())]);
        let factors = a.read();
        let v = Matrix::new(
            4,
            2,
            |row, column| {
                if row > column { factors.at(row, column) } else { f64::from(row == column).into() }
            },
        );
        let q = identity(4).plus(&v.times(&triangle(&t.read(), UPPER)).times(&adjoint(&v)).scaled(-Number::ONE));
        expect(kind, &q.times(&triangle(&factors, UPPER)), &matrix);
    }
}

#[test]
fn a_bidiagonal_form_multiplies_out() {
    let solver = solver();
    for kind in ALL {
        let (matrix, [d, e]) = (sample(kind, 4, 3), [3, 2].map(|count| Array::some(kind.real(), count)));
        let (a, [left, right]) = (Stored::new(kind, &matrix), [(); 2].map(|()| Array::some(kind, 3)));
        let work = solver.workspace(kind, "gebrd", list![4, 3], &[]);
        let arguments = list![4, 3, a, a.leading, d, e, left, right, work.address, work.length];
        assert_eq!(solver.info(&named(kind, "gebrd"), &[arguments], &[]), 0);
        expect_band(kind, &a.read(), &banded(&d, &e, false), UPPER);
        let p = Stored::new(kind, &corner(&a.read(), 3, 3));
        solver.typed(kind, "orgbr", list![LEFT, 4, 3, 3, a, a.leading, left]);
        solver.typed(kind, "orgbr", list![RIGHT, 3, 3, 4, p, p.leading, right]);
        expect_orthonormal(kind, &a.read());
        expect(kind, &a.read().times(&banded(&d, &e, false)).times(&p.read()), &matrix);
    }
}

#[test]
fn a_tridiagonal_form_multiplies_out() {
    let solver = solver();
    for (kind, uplo) in TRIANGLES {
        let (matrix, other, tau) = (positive(kind, 3).scaled(4.0.into()), sample(kind, 2, 3), Array::some(kind, 2));
        let (a, c) = (Stored::new(kind, &half(&matrix, uplo)), Stored::new(kind, &other));
        let [d, e] = [3, 2].map(|count| Array::some(kind.real(), count));
        solver.typed(kind, "sytrd", list![uplo, 3, a, a.leading, d, e, tau]);
        expect_band(kind, &a.read(), &banded(&d, &e, true), uplo);
        let trans = if kind.is_complex() { CUBLAS_OP_C } else { CUBLAS_OP_T };
        solver.typed(kind, "ormtr", list![RIGHT, uplo, trans, 2, 3, a, a.leading, tau, c, c.leading]);
        solver.typed(kind, "orgtr", list![uplo, 3, a, a.leading, tau]);
        let q = a.read();
        expect_orthonormal(kind, &q);
        expect(kind, &q.times(&banded(&d, &e, true)).times(&adjoint(&q)), &matrix);
        expect(kind, &c.read(), &other.times(&adjoint(&q)));
    }
}
