//! Eigenvalues of matrices that are not Hermitian.

use crate::support::*;

/// The status and the values. Each vector is checked on the way.
#[track_caller]
fn solved(solver: &Solver, kind: Kind, value_kind: Kind, matrix: &Matrix) -> (i32, Vec<Number>) {
    let (n, a) = (matrix.rows, Stored::new(kind, matrix));
    let (w, v) =
        (Array::some(value_kind, if value_kind.is_complex() { n } else { 2 * n }), Stored::blank(kind, n, n, 1));
    let outputs = list![value_kind, w, kind, NULL, 1, kind, v, v.leading, kind];
    let info =
        solver.generic_info("geev", &[list![NULL, NO_VECTORS, VECTORS, n, kind, a, a.leading], outputs].concat(), &[]);
    let (w, v) = (w.read(), v.read());
    let values: Vec<_> = (0..n).map(|at| w[at] + w.get(n + at).map_or(Number::ZERO, |im| im * Number::I)).collect();
    let size = matrix.values.iter().map(|value| value.norm()).fold(f64::MIN_POSITIVE, f64::max);
    for (at, value) in values.iter().enumerate().filter(|_| info == 0) {
        let x = Matrix::new(n, 1, |row, _| match value.im {
            im if kind.is_complex() || im == 0.0 => v.at(row, at),
            0.0.. => v.at(row, at) + Number::I * v.at(row, at + 1),
            _ => v.at(row, at - 1) - Number::I * v.at(row, at),
        });
        expect_orthonormal(kind, &x);
        expect(kind, &matrix.scaled((1.0 / size).into()).times(&x), &x.scaled(value / size));
    }
    (info, values)
}

#[test]
fn seeded_matrices_give_every_pair() {
    let solver = solver();
    for (kind, value_kind) in [(S, S), (S, C), (D, D), (D, Z), (C, C), (Z, Z)] {
        for order in [1, 2, 3, 4, 7, 20] {
            let matrix = sample(kind, order, order).scaled((1.0 / order as f64).into());
            let (info, values) = solved(&solver, kind, value_kind, &matrix);
            // A value that is missing or repeated would change the traces.
            let trace = |of: &Matrix| (0..order).map(|at| of.at(at, at)).sum();
            let sums = [1, 2].map(|power| values.iter().map(|value| value.powi(power)).sum());
            kind.assert_close(&sums, &[trace(&matrix), trace(&matrix.times(&matrix))]);
            assert_eq!(info, 0);
        }
    }
}

#[test]
fn hard_matrices_converge() {
    let (solver, some) = (solver(), sample(D, 6, 6));
    let pattern =
        |is_one: &dyn Fn(usize, usize) -> bool| Matrix::new(6, 6, |row, column| f64::from(is_one(row, column)).into());
    let cycle = pattern(&|row, column| row == (column + 1) % 6);
    let others = [
        pattern(&|_, _| false),
        pattern(&|_, _| true),
        pattern(&|row, column| row + 1 == column),
        pattern(&|row, column| row == column + 1 || row == column),
        pattern(&|row, column| row.abs_diff(column) == 1),
        some.plus(&adjoint(&some).scaled(-Number::ONE)),
        some.scaled(1e300.into()),
        some.scaled(1e-300.into()),
    ];
    others.iter().for_each(|matrix| assert_eq!(solved(&solver, D, Z, matrix).0, 0));
    // Only balancing finds the values of the second.
    for step in [1.0_f64, 1e8] {
        let graded = Matrix::new(6, 6, |row, column| cycle.at(row, column) * step.powi(row as i32 - column as i32));
        let powers: Vec<_> = solved(&solver, D, Z, &graded).1.iter().map(|value| value.powi(6)).collect();
        Z.assert_close(&powers, &[Number::ONE; 6]);
    }
}

#[test]
fn a_matrix_of_nans_has_no_values() {
    only_if!(is_cuhip(), "cuhip");
    let (info, values) = solved(&solver(), S, C, &sample(S, 6, 6).scaled(f64::NAN.into()));
    assert!(info == 6 && values.iter().all(|value| value.is_nan()));
}

#[test]
fn values_come_without_vectors() {
    let (solver, w) = (solver(), Array::some(C, 2));
    let a = Array::device(S, &[1.0, 2.0, -2.0, 1.0].map(Number::from));
    solver.generic("geev", list![NULL, NO_VECTORS, NO_VECTORS, 2, S, a, 2, C, w, S, NULL, 1, S, NULL, 1, S]);
    w.expect([Number::new(1.0, 2.0), Number::new(1.0, -2.0)]);
}
