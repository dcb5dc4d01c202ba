//! Matrices, other than their plain product.

use crate::shapes::*;
use crate::support::*;

const ROWS: usize = 3;
const COLUMNS: usize = 2;

fn on_side(side: u32, square: &Matrix, other: &Matrix) -> Matrix {
    if side == CUBLAS_SIDE_LEFT { square.times(other) } else { other.times(square) }
}

fn square(kind: Kind, side: u32, structure: Structure, fill: u32) -> Stored {
    Stored::new(kind, [if side == CUBLAS_SIDE_LEFT { ROWS } else { COLUMNS }; 2], Full, structure, fill)
}

#[test]
fn symmetric_and_hermitian_products() {
    let blas = blas();
    for (kind, wide, turn, structure, _) in mirrored() {
        let (side, name, alpha, beta) = (turn % 2, letters(structure, Full), Array::scalar(kind), Array::scalar(kind));
        let (a, [b, c]) =
            (square(kind, side, structure, turn / 2 % 2), [(); 2].map(|()| Stored::general(kind, ROWS, COLUMNS)));
        run!(
            blas,
            "{kind}{name}mm{wide}",
            side,
            a.fill,
            ROWS,
            COLUMNS,
            alpha,
            a.array,
            a.leading,
            b.array,
            b.leading,
            beta,
            c.array,
            c.leading
        );
        c.expect(
            &on_side(side, &a.dense(), &b.dense()).scaled(alpha.values[0]).plus(&c.dense().scaled(beta.values[0])),
        );
    }
}

#[test]
fn updates_of_rank_k() {
    let blas = blas();
    for (kind, wide, turn, structure, mirror) in mirrored() {
        let (operation, name) = (turn % 2 * mirror, letters(structure, Full));
        let real = if structure == Hermitian { kind.real() } else { kind };
        let (a, beta) = (Stored::operand(kind, operation, ROWS, COLUMNS), Array::scalar(real));
        let left = a.dense().operated(operation);
        let new = || Stored::new(kind, [ROWS; 2], Full, structure, turn / 2 % 2);
        let expect = |c: &Stored, added: Matrix| c.expect(&added.plus(&c.dense().scaled(beta.values[0])));

        let (c, alpha) = (new(), Array::scalar(real));
        let outer = left.times(&left.operated(mirror)).scaled(alpha.values[0]);
        run!(
            blas,
            "{kind}{name}rk{wide}",
            c.fill,
            operation,
            ROWS,
            COLUMNS,
            alpha,
            a.array,
            a.leading,
            beta,
            c.array,
            c.leading
        );
        expect(&c, outer.clone());
        for form in ["Ex", "3mEx"].into_iter().filter(|_| kind == C) {
            let c = new();
            run!(
                blas,
                "C{name}rk{form}{wide}",
                c.fill,
                operation,
                ROWS,
                COLUMNS,
                alpha,
                a.array,
                C,
                a.leading,
                beta,
                c.array,
                C,
                c.leading
            );
            expect(&c, outer.clone());
        }

        // The result must have the structure, so B is a real multiple of A.
        let (c, b) = (new(), Array::device(kind, &a.array.values.iter().map(|value| value * 2.0).collect::<Vec<_>>()));
        let widened = Array::host(kind, &alpha.values);
        run!(
            blas,
            "{kind}{name}rkx{wide}",
            c.fill,
            operation,
            ROWS,
            COLUMNS,
            widened,
            a.array,
            a.leading,
            b,
            a.leading,
            beta,
            c.array,
            c.leading
        );
        expect(&c, outer.plus(&outer));

        let (c, b, alpha) = (new(), Stored::operand(kind, operation, ROWS, COLUMNS), Array::scalar(kind));
        run!(
            blas,
            "{kind}{name}r2k{wide}",
            c.fill,
            operation,
            ROWS,
            COLUMNS,
            alpha,
            a.array,
            a.leading,
            b.array,
            b.leading,
            beta,
            c.array,
            c.leading
        );
        let half = left.times(&b.dense().operated(operation).operated(mirror)).scaled(alpha.values[0]);
        expect(&c, half.plus(&half.operated(mirror)));
    }
}

#[test]
fn triangular_products_and_solutions() {
    let blas = blas();
    for (kind, wide, turn) in forms(&ALL) {
        let (side, operation, diagonal, alpha) = (turn % 2, turn % 3, turn / 2 % 2, Array::scalar(kind));
        let a = square(kind, side, [Triangular, Unit][diagonal as usize], turn.div_ceil(2) % 2);
        let (dense, [b, c, d]) =
            (a.dense().operated(operation), [(); 3].map(|()| Stored::general(kind, ROWS, COLUMNS)));
        run!(
            blas,
            "{kind}trmm{wide}",
            side,
            a.fill,
            operation,
            diagonal,
            ROWS,
            COLUMNS,
            alpha,
            a.array,
            a.leading,
            b.array,
            b.leading,
            c.array,
            c.leading
        );
        c.expect(&on_side(side, &dense, &b.dense()).scaled(alpha.values[0]));

        run!(
            blas,
            "{kind}trsm{wide}",
            side,
            a.fill,
            operation,
            diagonal,
            ROWS,
            COLUMNS,
            alpha,
            a.array,
            a.leading,
            b.array,
            b.leading
        );
        let (matrices, targets) = (a.array.list([0]), d.array.list([0]));
        run!(
            blas,
            "{kind}trsmBatched{wide}",
            side,
            a.fill,
            operation,
            diagonal,
            ROWS,
            COLUMNS,
            alpha,
            matrices,
            a.leading,
            targets,
            d.leading,
            1
        );
        for solved in [b, d] {
            kind.assert_close(
                &on_side(side, &dense, &solved.read()).values,
                &solved.dense().scaled(alpha.values[0]).values,
            );
        }
    }
}

#[test]
fn sums_and_diagonal_products() {
    let blas = blas();
    for (kind, wide, turn) in forms(&ALL) {
        let (first, second, alpha, beta) = (turn % 3, (turn + 1) % 3, Array::scalar(kind), Array::scalar(kind));
        let [a, b, c, d] = [first, second, N, N].map(|operation| Stored::operand(kind, operation, ROWS, COLUMNS));
        run!(
            blas,
            "{kind}geam{wide}",
            first,
            second,
            ROWS,
            COLUMNS,
            alpha,
            a.array,
            a.leading,
            beta,
            b.array,
            b.leading,
            c.array,
            c.leading
        );
        c.expect(
            &a.dense().operated(first).scaled(alpha.values[0]).plus(&b.dense().operated(second).scaled(beta.values[0])),
        );

        let (side, x) = (turn % 2, Vector::some(kind, ROWS, 2));
        run!(blas, "{kind}dgmm{wide}", side, ROWS, COLUMNS, d.array, d.leading, x.array, 2, c.array, c.leading);
        c.expect(&Matrix::new(ROWS, COLUMNS, |row, column| {
            d.dense().at(row, column) * x.column().values[[row, column][side as usize]]
        }));
    }
}

#[test]
fn triangles_are_packed_and_unpacked() {
    let blas = blas();
    for (kind, fill) in ALL.into_iter().flat_map(|kind| [(kind, LOWER), (kind, UPPER)]) {
        let [full, packed, again] =
            [Full, Packed, Full].map(|storage| Stored::new(kind, [5; 2], storage, Triangular, fill));
        run!(blas, "{kind}trttp", fill, 5, full.array, full.leading, packed.array);
        packed.expect(&full.dense());
        run!(blas, "{kind}tpttr", fill, 5, packed.array, again.array, again.leading);
        again.expect(&full.dense());
    }
}
