//! Tridiagonal and pentadiagonal systems.

use crate::support::*;

const ORDER: usize = 5;

fn band(kind: Kind, width: usize) -> Matrix {
    dominant(&masked(&full(kind, ORDER, ORDER), |row, column| row.abs_diff(column) <= width))
}

/// The diagonal of each matrix that lies `offset` to the right of the main one, as the columns of one matrix.
fn diagonals(matrices: &[Matrix], offset: isize) -> Matrix {
    Matrix::new(ORDER, matrices.len(), |row, index| {
        row.checked_add_signed(offset)
            .filter(|&column| column < ORDER)
            .map_or(Number::ZERO, |column| matrices[index].at(row, column))
    })
}

/// Each matrix times its own column of `x`.
fn right_sides(matrices: &[Matrix], x: &Matrix) -> Matrix {
    Matrix::new(ORDER, matrices.len(), |row, index| matrices[index].times(x).at(row, index))
}

#[test]
fn one_matrix_has_several_right_sides() {
    let sparse = sparse();
    for (kind, form) in ALL.into_iter().flat_map(|kind| [(kind, ""), (kind, "_nopivot")]) {
        let (a, x) = ([band(kind, 1)], full(kind, ORDER, 2));
        let [below, main, above] = [-1, 0, 1].map(|offset| Array::device(kind, &diagonals(&a, offset).values));
        let b = Dense::new(kind, &a[0].times(&x), BY_COLUMNS);
        let buffer = buffer!(sparse, "{kind}gtsv2{form}_bufferSizeExt", ORDER, 2, 0, 0, 0, 0, b.leading);
        run!(sparse, "{kind}gtsv2{form}", ORDER, 2, below, main, above, b.array, b.leading, buffer);
        b.expect(&x);
    }
}

#[test]
fn a_batch_lies_one_after_another() {
    let sparse = sparse();
    for kind in ALL {
        let (a, x) = ([band(kind, 1), band(kind, 1)], full(kind, ORDER, 2));
        let [below, main, above] = [-1, 0, 1].map(|offset| Dense::new(kind, &diagonals(&a, offset), BY_COLUMNS).array);
        let b = Dense::new(kind, &right_sides(&a, &x), BY_COLUMNS);
        let buffer = buffer! {
            sparse, "{kind}gtsv2StridedBatch_bufferSizeExt", ORDER, below, main, above, b.array, 2, b.leading
        };
        run!(sparse, "{kind}gtsv2StridedBatch", ORDER, below, main, above, b.array, 2, b.leading, buffer);
        b.expect(&x);
    }
}

#[test]
fn a_batch_is_interleaved_and_pivots_when_asked() {
    let sparse = sparse();
    for (kind, option) in each_kind() {
        let (algorithm, x) = (option % 3, full(kind, ORDER, 2));
        let interleaved = |matrix: Matrix| Array::device(kind, &matrix.operated(TRANSPOSE).values);
        let a = [band(kind, 1), masked(&band(kind, 1), |row, column| algorithm == 0 || row + column != 0)];
        let ([below, main, above], b) =
            ([-1, 0, 1].map(|offset| interleaved(diagonals(&a, offset))), interleaved(right_sides(&a, &x)));
        let buffer = buffer! {
            sparse, "{kind}gtsvInterleavedBatch_bufferSizeExt", algorithm, ORDER, below, main, above, b, 2
        };
        run!(sparse, "{kind}gtsvInterleavedBatch", algorithm, ORDER, below, main, above, b, 2, buffer);
        b.expect(x.operated(TRANSPOSE).values);

        let a = [band(kind, 2), band(kind, 2)];
        let (parts, b) =
            ([-2, -1, 0, 1, 2].map(|offset| interleaved(diagonals(&a, offset))), interleaved(right_sides(&a, &x)));
        let buffer = buffer!(sparse, "{kind}gpsvInterleavedBatch_bufferSizeExt", 0, ORDER, 0, 0, 0, 0, 0, 0, 2);
        run! {
            sparse, "{kind}gpsvInterleavedBatch", 0, ORDER, parts[0], parts[1], parts[2], parts[3], parts[4], b, 2,
            buffer
        };
        b.expect(x.operated(TRANSPOSE).values);
    }
}
