//! Lists of complex matrices, past whose ends rocBLAS would read.

use crate::support::*;

/// Sample values, with no memory behind the last.
fn before_a_gap(kind: Kind, count: usize) -> Array {
    let (mut array, bytes) = (Array::some(kind, count), count * kind.bytes());
    let mapped = bytes.next_multiple_of(page_bytes());
    let start: u64 = get!(cuMemAddressReserve(_, 2 * mapped, 0, 0, 0));
    map_pages(start, mapped);
    let address = start + (mapped - bytes) as u64;
    ok!(cuMemcpyDtoD_v2(address, array.address, bytes));
    array.address = address;
    array
}

/// Multiplies `count` pairs, whose factors are taken in turn from three of each.
fn multiply(blas: &Blas, kind: Kind, [first, second]: [u32; 2], [m, n, k]: [usize; 3], count: usize) {
    let (a, b) = (before_a_gap(kind, 3 * m * k), before_a_gap(kind, 3 * k * n));
    let (c, alpha, beta) = (before_a_gap(kind, count * m * n), Array::scalar(kind), Array::scalar(kind));
    let (a_shape, b_shape) = (if first == N { [m, k] } else { [k, m] }, if second == N { [k, n] } else { [n, k] });
    let [a_list, b_list] = [&a, &b].map(|all| all.list((0..count).map(|index| index % 3 * all.values.len() / 3)));
    let (c_list, lda, ldb) = (c.list((0..count).map(|index| index * m * n)), a_shape[0], b_shape[0]);
    run!(blas, "{kind}gemmBatched", first, second, m, n, k, alpha, a_list, lda, b_list, ldb, beta, c_list, m, count);
    let products = [0, 1, 2].map(|index| {
        let factor = |all: &Array, [rows, columns]: [usize; 2], operation| {
            Matrix::stored(&all.values[index * rows * columns..], rows, columns, rows).operated(operation)
        };
        factor(&a, a_shape, first).times(&factor(&b, b_shape, second)).scaled(alpha.values[0])
    });
    c.expect((0..count).flat_map(|index| {
        let old = Matrix::stored(&c.values[index * m * n..], m, n, m);
        products[index % 3].plus(&old.scaled(beta.values[0])).values
    }));
}

#[test]
fn a_factor_may_end_where_memory_does() {
    let blas = blas();
    for (kind, turn) in [C, Z].into_iter().flat_map(|kind| (0..9).map(move |turn| (kind, turn))) {
        multiply(&blas, kind, [turn % 3, turn / 3], [5, 3, 11], 3);
    }
}

#[test]
fn a_list_may_name_more_than_32_mib_of_factors() {
    multiply(&blas(), Z, [N, CUBLAS_OP_C], [64, 1, 255], 130);
}
