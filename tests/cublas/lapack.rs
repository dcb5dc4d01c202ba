//! Factoring many small matrices.

use crate::support::*;

const LEADING: usize = 4;
const STRIDE: usize = 12;
const STARTS: [usize; 2] = [STRIDE, 0];

/// Two matrices of order 3 that are far from singular, with their largest values in these rows.
fn regular(kind: Kind, rows: [usize; 3]) -> Array {
    let mut values = kind.samples(2 * STRIDE);
    STARTS.iter().for_each(|start| (0..3).for_each(|column| values[start + rows[column] + column * LEADING] += 20.0));
    Array::device(kind, &values)
}

fn both(values: &[Number], columns: usize) -> [Matrix; 2] {
    STARTS.map(|start| Matrix::stored(&values[start..], 3, columns, LEADING))
}

#[track_caller]
fn expect_inverses(a: &Array, inverses: &Array) {
    let identity = Matrix::new(3, 3, |row, column| f64::from(row == column).into());
    for (matrix, inverse) in both(&a.values, 3).iter().zip(both(&inverses.read(), 3)) {
        a.kind.assert_close(&matrix.times(&inverse).values, &identity.values);
    }
}

#[test]
fn lu_factors_solve_and_invert() {
    let blas = blas();
    for (kind, has_pivots) in ALL.map(|kind| (kind, true)).into_iter().chain([(S, false)]) {
        let (a, b, inverses) = (
            regular(kind, if has_pivots { [2, 0, 1] } else { [0, 1, 2] }),
            Array::some(kind, 24),
            Array::some(kind, 24),
        );
        let (list, found, statuses, verdict) =
            (a.list(STARTS), Array::some(I32, 6), Array::some(I32, 2), Array::scalar(I32));
        let pivots = if has_pivots { found.address } else { 0 };
        run!(blas, "{kind}getrfBatched", 3, list, LEADING, pivots, statuses, 2);
        statuses.expect([0.0; 2]);
        found.expect_changes((0..6).filter(|_| has_pivots).map(|at| (at, 3.0.into())));
        run!(blas, "{kind}getrsBatched", CUBLAS_OP_C, 3, 2, list, LEADING, pivots, b.list(STARTS), LEADING, verdict, 2);
        verdict.expect([0.0]);
        for ((matrix, solution), given) in both(&a.values, 3).iter().zip(both(&b.read(), 2)).zip(both(&b.values, 2)) {
            kind.assert_close(&matrix.operated(CUBLAS_OP_C).times(&solution).values, &given.values);
        }
        let factors = a.read();
        run!(blas, "{kind}getriBatched", 3, list, LEADING, pivots, inverses.list(STARTS), LEADING, statuses, 2);
        expect_inverses(&a, &inverses);
        a.expect(factors);
    }
}

#[test]
fn inverting_keeps_the_matrix_and_reports_a_singular_one() {
    let (blas, statuses) = (blas(), Array::some(I32, 2));
    for kind in ALL {
        let (a, inverses) = (regular(kind, [1, 2, 0]), Array::some(kind, 24));
        run!(blas, "{kind}matinvBatched", 3, a.list(STARTS), LEADING, inverses.list(STARTS), LEADING, statuses, 2);
        expect_inverses(&a, &inverses);
        a.expect_changes([]);
    }
    let singular = Array::device(S, &[1.0, 2.0, 2.0, 4.0].map(Number::from));
    run!(blas, "SmatinvBatched", 2, singular.list([0]), 2, Array::some(S, 4).list([0]), 2, statuses, 1);
    statuses.expect([2.0, 0.0]);
}

#[test]
fn reflectors_give_the_matrix_back() {
    let blas = blas();
    for kind in ALL {
        let (a, scalars, verdict) = (regular(kind, [0, 1, 2]), Array::some(kind, 6), Array::scalar(I32));
        run!(blas, "{kind}geqrfBatched", 3, 2, a.list(STARTS), LEADING, scalars.list([0, 3]), verdict, 2);
        for ((given, factors), scalars) in
            both(&a.values, 2).iter().zip(both(&a.read(), 2)).zip(scalars.read().chunks(3))
        {
            let triangle =
                Matrix::new(3, 2, |row, column| if row <= column { factors.at(row, column) } else { Number::ZERO });
            let product = (0..2).rfold(triangle, |product, at| {
                let v = Matrix::new(
                    3,
                    1,
                    |row, _| if row > at { factors.at(row, at) } else { f64::from(row == at).into() },
                );
                product.plus(&v.times(&v.operated(CUBLAS_OP_C)).times(&product).scaled(-scalars[at]))
            });
            kind.assert_close(&product.values, &given.values);
        }
    }
}

#[test]
fn least_squares_satisfy_the_normal_equations() {
    let blas = blas();
    for kind in ALL {
        let (a, c, verdict) = (regular(kind, [0, 1, 2]), Array::some(kind, 24), Array::scalar(I32));
        run!(blas, "{kind}gelsBatched", N, 3, 2, 1, a.list(STARTS), LEADING, c.list(STARTS), LEADING, verdict, 0, 2);
        for ((matrix, given), found) in both(&a.values, 2).iter().zip(both(&c.values, 1)).zip(both(&c.read(), 1)) {
            let (adjoint, solution) = (matrix.operated(CUBLAS_OP_C), Matrix::stored(&found.values, 2, 1, 2));
            kind.assert_close(&adjoint.times(matrix).times(&solution).values, &adjoint.times(&given).values);
        }
    }
}
