//! Sorting indices.

use crate::support::*;

fn identity(sparse: &Sparse, count: usize) -> Array {
    let order = Array::some(I32, count);
    run!(sparse, "CreateIdentityPermutation", count, order);
    order.expect((0..count).map(|at| at as f64));
    order
}

/// What an array held at first, in the order that a sort has left.
fn permuted(array: &Array, order: &Array) -> Vec<Number> {
    order.read().iter().map(|at| array.values[at.re as usize]).collect()
}

#[test]
fn compressed_indices_are_sorted_whatever_the_matrixs_type() {
    let sparse = sparse();
    for (format, name, base) in [(CSR, "csr", 0), (CSC, "csc", 1)] {
        let (sorted, of) = (Stored::new(S, &thin(S, 4, 5), Layout::new(format, I32, base)), described(base));
        let (a, order) = (sorted.unsorted(), identity(&sparse, sorted.count));
        set!("SetMatType", of, CUSPARSE_MATRIX_TYPE_TRIANGULAR);
        let buffer = buffer!(sparse, "X{name}sort_bufferSizeExt", 4, 5, a.count, a.outer, a.inner);
        run!(sparse, "X{name}sort", 4, 5, a.count, of, a.outer, a.inner, order, buffer);
        a.inner.expect(sorted.inner.values);
        sorted.values.expect(permuted(&a.values, &order));
    }
}

#[test]
fn coordinates_are_sorted() {
    let sparse = sparse();
    for (name, by, other) in [("Row", CSR, CSC), ("Column", CSC, CSR)] {
        let [sorted, given] =
            [by, other].map(|format| Stored::new(S, &thin(S, 4, 5), Layout::new(format, I32, 0)).places);
        let (rows, columns) = (whole(I32, given.iter().map(|it| it.0)), whole(I32, given.iter().map(|it| it.1)));
        let (order, buffer) = (
            identity(&sparse, given.len()),
            buffer!(sparse, "Xcoosort_bufferSizeExt", 4, 5, given.len(), rows, columns),
        );
        run!(sparse, "XcoosortBy{name}", 4, 5, given.len(), rows, columns, order, buffer);
        rows.expect(sorted.iter().map(|it| it.0 as f64));
        columns.expect(sorted.iter().map(|it| it.1 as f64));
        columns.expect(permuted(&columns, &order));
    }
}

#[test]
fn values_are_sorted_and_put_back() {
    let sparse = sparse();
    for (kind, option) in each_kind() {
        let (sorted, of) = (Stored::new(kind, &thin(kind, 4, 5), Layout::csr(option % 2)), described(option % 2));
        let (a, info) = (sorted.unsorted(), create!("CreateCsru2csrInfo"));
        let buffer = buffer!(sparse, "{kind}csru2csr_bufferSizeExt", 4, 5, a.count, a.values, a.outer, a.inner, info);
        for (name, expected) in [("csru2csr", &sorted), ("csr2csru", &a)] {
            run!(sparse, "{kind}{name}", 4, 5, a.count, of, a.values, a.outer, a.inner, info, buffer);
            a.expect(expected);
        }
        set!("DestroyCsru2csrInfo", info);
    }
}
