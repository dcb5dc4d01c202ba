//! The legacy API's conversions and pruning.

use crate::support::*;

#[test]
fn offsets_become_rows_and_back() {
    let sparse = sparse();
    let [csr, coo] = [CSR, COO].map(|format| Stored::new(S, &thin(S, 4, 5), Layout::new(format, I32, 1)));
    let (offsets, rows) = (csr.blank().outer, coo.blank().outer);
    run!(sparse, "Xcsr2coo", csr.outer, csr.count, 4, rows, 1);
    rows.expect(coo.outer.values);
    run!(sparse, "Xcoo2csr", rows, csr.count, 4, offsets, 1);
    offsets.expect(csr.outer.values);
}

#[test]
fn rows_become_columns() {
    let sparse = sparse();
    for (kind, option) in each_kind().chain([(H, 0), (I8, 1), (S, 4), (S, 5)]) {
        let (matrix, base, action) = (masked(&thin(kind, 4, 5), |_, _| option < 5), option % 2, u32::from(option != 4));
        let [a, expected] = [CSR, CSC].map(|format| Stored::new(kind, &matrix, Layout::new(format, I32, base)));
        let c = expected.blank();
        let buffer = buffer! {
            sparse, "Csr2cscEx2_bufferSize", 4, 5, a.count, a.values, a.outer, a.inner, c.values, c.outer, c.inner,
            kind, action, base, 1
        };
        run! {
            sparse, "Csr2cscEx2", 4, 5, a.count, a.values, a.outer, a.inner, c.values, c.outer, c.inner, kind, action,
            base, 1, buffer
        };
        let values = Array::device(kind, if action == 1 { &expected.values.values } else { &c.values.values });
        c.expect(&Stored { values, ..expected });
    }
}

#[test]
fn blocks_are_made_reshaped_and_taken_apart() {
    let sparse = sparse();
    for (kind, option) in each_kind() {
        let (matrix, direction, base, count) = (thin(kind, 4, 6), option % 2, option / 2, Slot::default());
        let (a, of) = (Stored::new(kind, &matrix, Layout::csr(base)), described(base));
        let [square, oblong] =
            [[2, 2], [2, 3]].map(|block| Stored::new(kind, &matrix, Layout::blocks(block, direction, base)));

        let c = square.blank();
        run!(sparse, "Xcsr2bsrNnz", direction, 4, 6, of, a.outer, a.inner, 2, of, c.outer, count);
        assert_eq!(count.get() as usize, c.count);
        run! {
            sparse, "{kind}csr2bsr", direction, 4, 6, of, a.values, a.outer, a.inner, 2, of, c.values, c.outer,
            c.inner
        };
        c.expect(&square);

        let c = oblong.blank();
        let buffer = buffer! {
            sparse, "{kind}csr2gebsr_bufferSize", direction, 4, 6, of, a.values, a.outer, a.inner, 2, 3
        };
        run!(sparse, "Xcsr2gebsrNnz", direction, 4, 6, of, a.outer, a.inner, of, c.outer, 2, 3, count, buffer);
        assert_eq!(count.get() as usize, c.count);
        run! {
            sparse, "{kind}csr2gebsr", direction, 4, 6, of, a.values, a.outer, a.inner, of, c.values, c.outer,
            c.inner, 2, 3, buffer
        };
        c.expect(&oblong);

        // The zeros inside blocks stay.
        let filled =
            |blocks: &Stored| Matrix::new(4, 6, |row, column| f64::from(blocks.places.contains(&(row, column))).into());
        let expanded = |blocks: &Stored, layout| {
            let pattern = Stored::new(kind, &filled(blocks), layout);
            Stored { values: Array::device(kind, &pattern.values_of(&matrix)), ..pattern }
        };
        let (a, expected) = (&oblong, expanded(&oblong, square.layout));
        let c = expected.blank();
        let buffer = buffer! {
            sparse, "{kind}gebsr2gebsr_bufferSize", direction, 2, 2, a.count, of, a.values, a.outer, a.inner, 2, 3, 2,
            2
        };
        run! {
            sparse, "Xgebsr2gebsrNnz", direction, 2, 2, a.count, of, a.outer, a.inner, 2, 3, of, c.outer, 2, 2, count,
            buffer
        };
        assert_eq!(count.get() as usize, c.count);
        run! {
            sparse, "{kind}gebsr2gebsr", direction, 2, 2, a.count, of, a.values, a.outer, a.inner, 2, 3, of, c.values,
            c.outer, c.inner, 2, 2, buffer
        };
        c.expect(&expected);

        let expected = expanded(a, Layout::csr(base));
        let c = expected.blank();
        run! {
            sparse, "{kind}gebsr2csr", direction, 2, 2, of, a.values, a.outer, a.inner, 2, 3, of, c.values, c.outer,
            c.inner
        };
        c.expect(&expected);

        let expected = Stored::new(kind, &matrix, Layout { format: CSC, ..a.layout });
        let c = expected.blank();
        let buffer = buffer!(sparse, "{kind}gebsr2gebsc_bufferSize", 2, 2, a.count, a.values, a.outer, a.inner, 2, 3);
        run! {
            sparse, "{kind}gebsr2gebsc", 2, 2, a.count, a.values, a.outer, a.inner, 2, 3, c.values, c.inner, c.outer,
            1, base, buffer
        };
        c.expect(&expected);

        let (a, expected) = (&square, expanded(&square, Layout::csr(base)));
        let c = expected.blank();
        run! {
            sparse, "{kind}bsr2csr", direction, 2, 3, of, a.values, a.outer, a.inner, 2, of, c.values, c.outer,
            c.inner
        };
        c.expect(&expected);
    }
}

fn above(matrix: &Matrix, threshold: f64) -> Matrix {
    masked(matrix, |row, column| matrix.at(row, column).norm() > threshold)
}

fn counts_in_rows(stored: &Stored) -> Vec<Number> {
    stored.outer.values.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// A floating-point argument keeps these from being called by name.
macro_rules! compress {
    ($sparse:ident, $kind:ident, $count:ident, $compress:ident, $tolerance:expr) => {{
        let (matrix, handle, of) = (thin($kind, 4, 5), $sparse.handle, cusparseMatDescr_t(described(0)));
        // NVIDIA's library counts negative values, but does not copy them.
        let matrix = masked(&matrix, |row, column| is_cuhip() || matrix.at(row, column).re > 0.0);
        let [a, expected] = [0.0, 2.5].map(|threshold| Stored::new($kind, &above(&matrix, threshold), Layout::csr(0)));
        let (counts, c, mut total) = (Array::some(I32, 4), expected.blank(), 0);
        ok!($count(
            handle,
            4,
            of,
            a.values.address as _,
            a.outer.address as _,
            counts.address as _,
            &mut total,
            $tolerance
        ));
        assert_eq!(total as usize, c.count);
        counts.expect(counts_in_rows(&expected));
        ok!($compress(
            handle,
            4,
            5,
            of,
            a.values.address as _,
            a.inner.address as _,
            a.outer.address as _,
            a.count as i32,
            counts.address as _,
            c.values.address as _,
            c.inner.address as _,
            c.outer.address as _,
            $tolerance
        ));
        c.expect(&expected);
    }};
}

#[test]
fn values_are_counted_and_small_ones_dropped() {
    let sparse = sparse();
    compress!(sparse, S, cusparseSnnz_compress, cusparseScsr2csr_compress, 2.5);
    compress!(sparse, D, cusparseDnnz_compress, cusparseDcsr2csr_compress, 2.5);
    compress!(sparse, C, cusparseCnnz_compress, cusparseCcsr2csr_compress, cuComplex { x: 2.5, y: 0.0 });
    compress!(sparse, Z, cusparseZnnz_compress, cusparseZcsr2csr_compress, cuDoubleComplex { x: 2.5, y: 0.0 });
    for (kind, option) in each_kind() {
        let (matrix, direction, [total, _]) = (thin(kind, 4, 5), option % 2, sparse.scalars(I32, option > 1));
        let stored = Stored::new(kind, &matrix, Layout::new([CSR, CSC][direction as usize], I32, 0));
        let (dense, counts) = (Dense::new(kind, &matrix, BY_COLUMNS), Array::some(I32, 4 + direction as usize));
        run!(sparse, "{kind}nnz", direction, 4, 5, described(0), dense.array, dense.leading, counts, total);
        counts.expect(counts_in_rows(&stored));
        total.expect([stored.count as f64]);
    }
}

#[test]
fn values_below_a_threshold_are_pruned() {
    let sparse = sparse();
    for (kind, base) in [(S, 0), (D, 1)] {
        let (matrix, threshold, of, count) =
            (thin(kind, 4, 5), Array::of(kind, &[2.0]), described(base), Slot::default());
        let [a, expected] =
            [0.0, 2.0].map(|threshold| Stored::new(kind, &above(&matrix, threshold), Layout::csr(base)));
        let (dense, c) = (Dense::new(kind, &matrix, BY_COLUMNS).array, expected.blank());
        let buffer = buffer! {
            sparse, "{kind}pruneDense2csr_bufferSizeExt", 4, 5, dense, 5, threshold, of, c.values, c.outer, c.inner
        };
        run!(sparse, "{kind}pruneDense2csrNnz", 4, 5, dense, 5, threshold, of, c.outer, count, buffer);
        assert_eq!(count.get() as usize, c.count);
        run!(sparse, "{kind}pruneDense2csr", 4, 5, dense, 5, threshold, of, c.values, c.outer, c.inner, buffer);
        c.expect(&expected);

        let (c, count) = (expected.blank(), Slot::default());
        let buffer = buffer! {
            sparse, "{kind}pruneCsr2csr_bufferSizeExt", 4, 5, a.count, of, a.values, a.outer, a.inner, threshold, of,
            c.values, c.outer, c.inner
        };
        run! {
            sparse, "{kind}pruneCsr2csrNnz", 4, 5, a.count, of, a.values, a.outer, a.inner, threshold, of, c.outer,
            count, buffer
        };
        assert_eq!(count.get() as usize, c.count);
        run! {
            sparse, "{kind}pruneCsr2csr", 4, 5, a.count, of, a.values, a.outer, a.inner, threshold, of, c.values,
            c.outer, c.inner, buffer
        };
        c.expect(&expected);
    }
}

/// Takes the three functions, and their arguments between the shape and the percentage.
macro_rules! prune_half {
    ($sparse:ident, $expected:ident, [$size:ident, $count:ident, $prune:ident]($($argument:expr),*)) => {{
        let (handle, of) = ($sparse.handle, cusparseMatDescr_t(described(0)));
        let (info, c) = (get!(cusparseCreatePruneInfo(_)), $expected.blank());
        let [values, offsets, indices] = [c.values.address, c.outer.address, c.inner.address];
        let size = get!($size(handle, 3, 4, $($argument,)* 50.0, of, values as _, offsets as _, indices as _, info, _));
        let buffer = allocate(size as u64);
        assert_eq!(get!($count(handle, 3, 4, $($argument,)* 50.0, of, offsets as _, _, info, buffer as _)), 6);
        ok!($prune(handle, 3, 4, $($argument,)* 50.0, of, values as _, offsets as _, indices as _, info, buffer as _));
        ok!(cusparseDestroyPruneInfo(info));
        c.expect(&$expected);
    }};
}

#[test]
fn the_smaller_half_is_pruned() {
    let sparse = sparse();
    let (matrix, of) = (
        Matrix::new(3, 4, |row, column| (((row * 4 + column) * 5 % 12) as f64 - 12.0).into()),
        cusparseMatDescr_t(described(0)),
    );
    for kind in [S, D] {
        let [a, expected] = [0.0, 6.0].map(|threshold| Stored::new(kind, &above(&matrix, threshold), Layout::csr(0)));
        let (dense, values) = (Array::device(kind, &matrix.values).address, a.values.address);
        let (offsets, indices) = (a.outer.address as *const i32, a.inner.address as *const i32);
        if kind == S {
            prune_half!(
                sparse,
                expected,
                [
                    cusparseSpruneDense2csrByPercentage_bufferSizeExt,
                    cusparseSpruneDense2csrNnzByPercentage,
                    cusparseSpruneDense2csrByPercentage
                ](dense as _, 3)
            );
            prune_half!(
                sparse,
                expected,
                [
                    cusparseSpruneCsr2csrByPercentage_bufferSizeExt,
                    cusparseSpruneCsr2csrNnzByPercentage,
                    cusparseSpruneCsr2csrByPercentage
                ](12, of, values as _, offsets, indices)
            );
        } else {
            prune_half!(
                sparse,
                expected,
                [
                    cusparseDpruneDense2csrByPercentage_bufferSizeExt,
                    cusparseDpruneDense2csrNnzByPercentage,
                    cusparseDpruneDense2csrByPercentage
                ](dense as _, 3)
            );
            prune_half!(
                sparse,
                expected,
                [
                    cusparseDpruneCsr2csrByPercentage_bufferSizeExt,
                    cusparseDpruneCsr2csrNnzByPercentage,
                    cusparseDpruneCsr2csrByPercentage
                ](12, of, values as _, offsets, indices)
            );
        }
    }
}
