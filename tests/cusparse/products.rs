//! Products and sums of the legacy API.

use crate::support::*;

#[test]
fn blocks_multiply() {
    let sparse = sparse();
    for (kind, option) in each_kind() {
        let (direction, base, scalars) = (option % 2, option / 2, sparse.scalars(kind, kind == D));
        let (a, x, y, of_a) = (thin(kind, 4, 6), full(kind, 6, 1), full(kind, 4, 1), described(base));
        let Stored { count, outer, inner, values, .. } = Stored::new(kind, &a, Layout::blocks([2, 2], direction, base));
        let (expected, [x, all, part]) =
            (updated(&scalars, &a.times(&x), &y), [&x, &y, &y].map(|it| Array::device(kind, &it.values)));
        run! {
            sparse, "{kind}bsrmv", direction, N, 2, 3, count, scalars[0], of_a, values, outer, inner, 2, x,
            scalars[1], all
        };
        all.expect(expected.values.clone());

        let (mask, ends) = (whole(I32, [1 + base as usize]), outer.address + 4);
        run! {
            sparse, "{kind}bsrxmv", direction, N, 1, 2, 3, count, scalars[0], of_a, values, mask, outer, ends, inner,
            2, x, scalars[1], part
        };
        part.expect_changes((2..4).map(|row| (row, expected.values[row])));

        let (b, c, on_b) = (full(kind, 6, 3), full(kind, 4, 3), option / 2);
        let (stored, result) = (Dense::new(kind, &b.operated(on_b), BY_COLUMNS), Dense::new(kind, &c, BY_COLUMNS));
        run! {
            sparse, "{kind}bsrmm", direction, N, on_b, 2, 3, 3, count, scalars[0], of_a, values, outer, inner, 2,
            stored.array, stored.leading, scalars[1], result.array, result.leading
        };
        result.expect(&updated(&scalars, &a.times(&b), &c));
    }
}

#[test]
#[ignore = "slow"]
fn blocks_of_other_sizes_multiply() {
    let sparse = sparse();
    for size in [1, 3, 4, 8, 17, 33] {
        let (a, b, c) = (thin(S, 2 * size, 2 * size), full(S, 2 * size, 2), full(S, 2 * size, 2));
        let Stored { count, outer, inner, values, .. } = Stored::new(S, &a, Layout::blocks([size; 2], 0, 0));
        let ([x, y, z], scalars, of) =
            ([&b, &c, &c].map(|it| Array::device(S, &it.values)), sparse.scalars(S, false), described(0));
        let expected = updated(&scalars, &a.times(&b), &c).values;
        run!(sparse, "Sbsrmv", 0, N, 2, 2, count, scalars[0], of, values, outer, inner, size, x, scalars[1], y);
        y.expect_changes(expected.iter().copied().enumerate().take(2 * size));
        run! {
            sparse, "Sbsrmm", 0, N, N, 2, 2, 2, count, scalars[0], of, values, outer, inner, size, x, 2 * size,
            scalars[1], z, 2 * size
        };
        z.expect(expected);
    }
}

#[test]
fn a_dense_matrix_multiplies_a_sparse_vector() {
    let sparse = sparse();
    for ((kind, option), operation) in each_kind().flat_map(|it| [(it, N), (it, TRANSPOSE)]) {
        let (a, x, y, scalars) = (full(kind, 4, 6), thin(kind, 6, 1), full(kind, 4, 1), sparse.scalars(kind, false));
        let (stored, result) =
            (Stored::new(kind, &x, Layout::new(CSC, I32, option % 2)), Array::device(kind, &y.values));
        let (dense, [m, n]) =
            (Dense::new(kind, &a.operated(operation), BY_COLUMNS), if operation == N { [4, 6] } else { [6, 4] });
        let buffer = buffer!(sparse, "{kind}gemvi_bufferSize", operation, m, n, stored.count);
        run! {
            sparse, "{kind}gemvi", operation, m, n, scalars[0], dense.array, dense.leading, stored.count,
            stored.values, stored.inner, scalars[1], result, option % 2, buffer
        };
        result.expect(updated(&scalars, &a.times(&x), &y).values);
    }
}

#[test]
fn sparse_matrices_add() {
    let sparse = sparse();
    for (kind, option) in each_kind() {
        let (terms, layout) = ([thin(kind, 4, 5), thin(kind, 5, 4).operated(TRANSPOSE)], Layout::csr(option % 2));
        let ([a, b], scalars, of) = (
            terms.each_ref().map(|it| Stored::new(kind, it, layout)),
            sparse.scalars(kind, false),
            described(layout.base),
        );
        let pattern = Stored::new(kind, &terms[0].plus(&terms[1].scaled(10.0.into())), layout);
        let (c, count) = (pattern.blank(), Slot::default());
        let buffer = buffer! {
            sparse, "{kind}csrgeam2_bufferSizeExt", 4, 5, scalars[0], of, a.count, a.values, a.outer, a.inner,
            scalars[1], of, b.count, b.values, b.outer, b.inner, of, 0, c.outer, 0
        };
        run! {
            sparse, "Xcsrgeam2Nnz", 4, 5, of, a.count, a.outer, a.inner, of, b.count, b.outer, b.inner, of, c.outer,
            count, buffer
        };
        assert_eq!(count.get() as usize, c.count);
        run! {
            sparse, "{kind}csrgeam2", 4, 5, scalars[0], of, a.count, a.values, a.outer, a.inner, scalars[1], of,
            b.count, b.values, b.outer, b.inner, of, c.values, c.outer, c.inner, buffer
        };
        let values = Array::device(kind, &pattern.values_of(&updated(&scalars, &terms[0], &terms[1])));
        c.expect(&Stored { values, ..pattern });
    }
}
