//! The generic API's products and conversions.

use crate::support::*;

/// `a` after the operation has this shape.
fn operand(kind: Kind, operation: u32, rows: usize, columns: usize) -> Matrix {
    if operation == N { thin(kind, rows, columns) } else { thin(kind, columns, rows) }
}

/// The kinds are those of `a`, `x`, `y` and the scalars.
fn times_vector(sparse: &Sparse, kinds: [Kind; 4], layout: Layout, operation: u32, on_device: bool) {
    println!("{kinds:?} {layout:?} {operation} {on_device}");
    let (a, x, y) = (operand(kinds[0], operation, 6, 12), full(kinds[1], 12, 1), full(kinds[2], 6, 1));
    let (scalars, compute) = (sparse.scalars(kinds[3], on_device), kinds[3]);
    let (of_a, (_, of_x), (result, of_y)) =
        (Stored::new(kinds[0], &a, layout).descriptor(), vector(kinds[1], &x), vector(kinds[2], &y));
    let buffer = buffer!(sparse, "SpMV_bufferSize", operation, scalars[0], of_a, of_x, scalars[1], of_y, compute, 0);
    for step in ["_preprocess", ""] {
        run!(sparse, "SpMV{step}", operation, scalars[0], of_a, of_x, scalars[1], of_y, compute, 0, buffer);
    }
    result.expect(updated(&scalars, &a.operated(operation).times(&x), &y).values);
}

fn times_matrix(
    sparse: &Sparse,
    kinds: [Kind; 4],
    layout: Layout,
    [on_a, on_b]: [u32; 2],
    orders: [u32; 2],
    width: usize,
) {
    println!("{kinds:?} {layout:?} {on_a} {on_b} {orders:?} {width}");
    let (a, b, c) = (operand(kinds[0], on_a, 6, 12), full(kinds[1], 12, width), full(kinds[2], 6, width));
    let (scalars, compute, of_a) =
        (sparse.scalars(kinds[3], layout.base == 1), kinds[3], Stored::new(kinds[0], &a, layout).descriptor());
    let (of_b, result) =
        (Dense::new(kinds[1], &b.operated(on_b), orders[0]).descriptor, Dense::new(kinds[2], &c, orders[1]));
    let size = Slot::default();
    let status = attempt! {
        sparse, "SpMM_bufferSize", on_a, on_b, scalars[0], of_a, of_b, scalars[1], result.descriptor, compute, 0, size
    };
    // NVIDIA's library lacks some orders and conjugates.
    if status == CUSPARSE_STATUS_NOT_SUPPORTED && !is_cuhip() {
        return;
    }
    let buffer = buffer! {
        sparse, "SpMM_bufferSize", on_a, on_b, scalars[0], of_a, of_b, scalars[1], result.descriptor, compute, 0
    };
    for step in ["_preprocess", ""] {
        run! {
            sparse, "SpMM{step}", on_a, on_b, scalars[0], of_a, of_b, scalars[1], result.descriptor, compute, 0,
            buffer
        };
    }
    result.expect(&updated(&scalars, &a.operated(on_a).times(&b), &c));
}

fn layouts() -> [Layout; 5] {
    // NVIDIA's blocks are square.
    let wide = Layout { index: I64, ..Layout::blocks([2 + usize::from(!is_cuhip()), 3], 1, 1) };
    [Layout::csr(0), Layout::new(CSC, I64, 1), Layout::new(COO, I64, 1), wide, Layout::blocks([2, 2], 0, 0)]
}

/// NVIDIA's library does not transpose blocks.
fn is_offered(layout: Layout, operation: u32) -> bool {
    is_cuhip() || layout.format != BSR || operation == N
}

#[test]
fn each_format_and_operation_times_a_vector() {
    let sparse = sparse();
    each_kind().for_each(|(kind, option)| times_vector(&sparse, [kind; 4], Layout::csr(option % 2), N, option > 1));
    for layout in layouts() {
        for operation in [N, TRANSPOSE, ADJOINT].into_iter().filter(|&it| is_offered(layout, it)) {
            times_vector(&sparse, [C; 4], layout, operation, false);
        }
    }
}

#[test]
fn each_format_operation_and_order_times_a_matrix() {
    let sparse = sparse();
    ALL.into_iter().for_each(|kind| times_matrix(&sparse, [kind; 4], Layout::csr(0), [N, N], [BY_COLUMNS; 2], 3));
    for case in (0..36).filter(|case| is_offered(layouts()[*case as usize % 5], case % 3)) {
        let orders = [case / 9 % 2, case / 18].map(|order| [BY_COLUMNS, BY_ROWS][order as usize]);
        times_matrix(
            &sparse,
            [C; 4],
            layouts()[case as usize % 5],
            [case % 3, case / 3 % 3],
            orders,
            [3, 2, 1, 3][case as usize % 4],
        );
    }
}

#[test]
fn small_and_mixed_types_multiply() {
    let sparse = sparse();
    for kinds in [[H, H, H, S], [I8, I8, I32, I32], [S, C, C, C]] {
        times_vector(&sparse, kinds, Layout::csr(0), N, false);
    }
    times_matrix(&sparse, [H, H, H, if is_cuhip() { H } else { S }], Layout::csr(0), [N, N], [BY_ROWS; 2], 3);
}

#[test]
#[ignore = "slow"]
fn all_other_types_multiply() {
    let sparse = sparse();
    for kinds in [
        [H, H, S, S],
        [T, T, T, S],
        [T, T, S, S],
        [H; 4],
        [I8, I8, S, S],
        [I8, I8, I32, I32],
        [S, D, D, D],
        [D, Z, Z, Z],
    ] {
        times_vector(&sparse, kinds, Layout::new(COO, I32, 0), TRANSPOSE, true);
        times_matrix(&sparse, kinds, Layout::csr(0), [N, N], [BY_COLUMNS; 2], 70);
    }
}

#[test]
fn a_beta_of_zero_drops_nans_and_an_empty_matrix_only_scales() {
    let sparse = sparse();
    let (a, b, [one, zero]) = (thin(S, 4, 4), full(S, 4, 2), [1.0, 0.0].map(|value| Array::of(S, &[value])));
    let of_a = Stored::new(S, &a, Layout::csr(0)).descriptor();
    for (operation, width) in [(N, 1), (N, 2), (TRANSPOSE, 1), (TRANSPOSE, 2)] {
        let (b, c) = (Matrix::stored(&b.values, 4, width, 4), Array::device(S, &vec![f64::NAN.into(); 4 * width]));
        let (of_b, of_c) =
            (Dense::new(S, &b, BY_COLUMNS).descriptor, create!("CreateDnMat", 4, width, 4, c, S, BY_COLUMNS));
        run!(sparse, "SpMM", operation, N, one, of_a, of_b, zero, of_c, S, 0, optional_workspace().0);
        c.expect(a.operated(operation).times(&b).values);
    }
    for columns in [0, 4] {
        let (empty, y) = (create!("CreateCsr", 4, columns, 0, 0, 0, 0, 2, 2, 0, S), full(S, 4, 1));
        let ((_, of_x), (result, of_y)) = (vector(S, &full(S, columns, 1)), vector(S, &y));
        run!(sparse, "SpMV", N, one, empty, of_x, Array::of(S, &[2.0]), of_y, S, 0, optional_workspace().0);
        result.expect(y.scaled(2.0.into()).values);
    }
}

#[test]
fn batches_multiply() {
    let sparse = sparse();
    let (a, scalars) = ([thin(S, 4, 6), thin(S, 4, 6)], sparse.scalars(S, false));
    for (layout, batches) in
        [(Layout::csr(0), 1), (Layout::csr(0), 2), (Layout::new(COO, I64, 0), 2), (Layout::blocks([2, 2], 0, 1), 2)]
    {
        if batches == 1 && !is_cuhip() {
            continue;
        }
        let [first, second] = a.each_ref().map(|a| Stored::new(S, a, layout));
        let joined =
            |first: &Array, second: &Array| Array::device(first.kind, &[&first.values[..], &second.values].concat());
        let (outer, inner, values) = (
            joined(&first.outer, &second.outer),
            joined(&first.inner, &second.inner),
            joined(&first.values, &second.values),
        );
        let (of_a, count) = (Stored { outer, inner, values, ..first }.descriptor(), second.count);
        match layout.format {
            CSR => set!("CsrSetStridedBatch", of_a, batches, 5, count),
            COO => set!("CooSetStridedBatch", of_a, batches, count),
            _ => set!("BsrSetStridedBatch", of_a, batches, 3, count, 4 * count),
        }
        let (b, c) = (Array::some(S, 24), Array::some(S, 16));
        let (of_b, of_c) =
            (create!("CreateDnMat", 6, 2, 6, b, S, BY_COLUMNS), create!("CreateDnMat", 4, 2, 4, c, S, BY_COLUMNS));
        set!("DnMatSetStridedBatch", of_b, 2, 12);
        set!("DnMatSetStridedBatch", of_c, 2, 8);
        run!(sparse, "SpMM", N, N, scalars[0], of_a, of_b, scalars[1], of_c, S, 0, optional_workspace().0);
        c.expect((0..2).flat_map(|index| {
            let product = a[index % batches].times(&Matrix::stored(&b.values[12 * index..], 6, 2, 6));
            updated(&scalars, &product, &Matrix::stored(&c.values[8 * index..], 4, 2, 4)).values
        }));
    }
}

#[test]
fn a_dense_product_is_sampled() {
    let sparse = sparse();
    for (case, kind) in [S, D, C, Z, H].into_iter().enumerate() {
        // NVIDIA's library conjugates nothing here.
        let operations = 2 + u32::from(is_cuhip());
        let (compute, [on_a, on_b]) =
            (if kind == H { S } else { kind }, [0, 1].map(|it| (case as u32 + it) % operations));
        let (a, b, c, scalars) =
            (full(kind, 4, 5), full(kind, 5, 6), thin(kind, 4, 6), sparse.scalars(compute, kind == D));
        let (of_a, of_b) = (
            Dense::new(kind, &a.operated(on_a), BY_ROWS).descriptor,
            Dense::new(kind, &b.operated(on_b), BY_COLUMNS).descriptor,
        );
        let result = Stored::new(kind, &c, layouts()[if is_cuhip() { case % 3 } else { 0 }]);
        let of_c = result.descriptor();
        let buffer = buffer! {
            sparse, "SDDMM_bufferSize", on_a, on_b, scalars[0], of_a, of_b, scalars[1], of_c, compute, 0
        };
        for step in ["_preprocess", ""] {
            run!(sparse, "SDDMM{step}", on_a, on_b, scalars[0], of_a, of_b, scalars[1], of_c, compute, 0, buffer);
        }
        result.values.expect(result.values_of(&updated(&scalars, &a.times(&b), &c)));
    }
}

#[test]
fn a_batch_with_one_pattern_of_offsets_is_sampled() {
    let sparse = sparse();
    let (pattern, scalars) = (Stored::new(S, &thin(S, 4, 4), Layout::csr(0)), sparse.scalars(S, false));
    let (inner, values) = (Array::device(I32, &pattern.inner.values.repeat(2)), Array::some(S, 2 * pattern.count));
    let (c, a, b) = (Stored { inner, values, ..pattern }, Array::some(S, 24), full(S, 3, 4));
    let (of_a, of_c) = (create!("CreateDnMat", 4, 3, 4, a, S, BY_COLUMNS), c.descriptor());
    set!("DnMatSetStridedBatch", of_a, 2, 12);
    set!("CsrSetStridedBatch", of_c, 2, 0, c.count);
    let of_b = Dense::new(S, &b, BY_ROWS).descriptor;
    set!("DnMatSetStridedBatch", of_b, 2, 0);
    run!(sparse, "SDDMM", N, N, scalars[0], of_a, of_b, scalars[1], of_c, S, 0, optional_workspace().0);
    let sums = a.values.chunks(12).flat_map(|a| c.values_of(&Matrix::stored(a, 4, 3, 4).times(&b)));
    c.values
        .expect(sums.zip(&c.values.values).map(|(sum, old)| scalars[0].values[0] * sum + scalars[1].values[0] * old));
}

#[test]
fn sparse_and_dense_convert_both_ways() {
    let sparse = sparse();
    for (case, kind) in [S, D, C, Z, H, S, S, S].into_iter().enumerate() {
        let rows = if case == 0 { 20 } else { 4 };
        let (layout, order) = (layouts()[case % 3], [BY_COLUMNS, BY_ROWS][case % 2]);
        let matrix = masked(&thin(kind, rows, 5), |_, _| case < 6);
        let (stored, dense) = (Stored::new(kind, &matrix, layout), Dense::new(kind, &full(kind, rows, 5), order));
        let (of_stored, back) = (stored.descriptor(), stored.blank());
        run! {
            sparse, "SparseToDense", of_stored, dense.descriptor, 0, buffer!(sparse, "SparseToDense_bufferSize",
            of_stored, dense.descriptor, 0)
        };
        dense.expect(&matrix);

        let (of_back, sizes) = (back.descriptor_of("", 0), <[Slot; 3]>::default());
        let buffer = buffer!(sparse, "DenseToSparse_bufferSize", dense.descriptor, of_back, 0);
        run!(sparse, "DenseToSparse_analysis", dense.descriptor, of_back, 0, buffer);
        set!("SpMatGetSize", of_back, sizes[0], sizes[1], sizes[2]);
        assert_eq!(sizes.map(|it| it.get() as usize), [rows, 5, stored.count]);
        if layout.format != COO {
            back.outer.expect(stored.outer.values.clone());
        }
        run!(sparse, "DenseToSparse_convert", dense.descriptor, of_back, 0, buffer);
        back.expect(&stored);
    }
}

/// A sparse vector of `PLACES`, a dense one of 6, and their descriptors.
fn vectors(kind: Kind, option: u32) -> (Array, u64, Array, u64) {
    let (index, base, x) = ([I32, I64][option as usize / 2 % 2], option % 2, Array::some(kind, 3));
    let of_x = create!(
        "CreateSpVec",
        6,
        3,
        whole(index, PLACES.map(|at| at + base as usize)),
        x,
        index_type(index),
        base,
        kind
    );
    let (y, of_y) = vector(kind, &full(kind, 6, 1));
    (x, of_x, y, of_y)
}

const PLACES: [usize; 3] = [4, 0, 3];

#[test]
fn vectors_gather_scatter_and_multiply() {
    let sparse = sparse();
    for (kind, option) in each_kind().chain([(H, 0), (I8, 1), (I8, 2)]) {
        let (x, of_x, y, of_y) = vectors(kind, option);
        let compute = [(H, S), (I8, I32)].into_iter().find(|it| it.0 == kind).map_or(kind, |it| it.1);
        let ([result, _], operation) = (sparse.scalars(compute, option % 2 == 1), if kind == Z { ADJOINT } else { N });
        run! {
            sparse, "SpVV", operation, of_x, of_y, result, compute, buffer!(sparse, "SpVV_bufferSize", operation,
            of_x, of_y, result, compute)
        };
        let terms = x.values.iter().zip(PLACES).map(|(x, at)| y.values[at] * if kind == Z { x.conj() } else { *x });
        result.expect([terms.sum::<Number>()]);

        let (other, of_other) = vector(kind, &full(kind, 6, 1));
        run!(sparse, "Scatter", of_x, of_other);
        other.expect_changes(PLACES.into_iter().zip(x.values.clone()));
        run!(sparse, "Gather", of_y, of_x);
        x.expect(PLACES.map(|at| y.values[at]));
    }
}

#[test]
fn vectors_add_and_rotate() {
    let sparse = sparse();
    for (kind, option) in [(S, 0), (D, 3), (C, 2)] {
        let ((x, of_x, y, of_y), scalars) = (vectors(kind, option), sparse.scalars(kind, kind == D));
        let [first, second] = scalars.each_ref().map(|it| it.values[0]);
        run!(sparse, "Axpby", scalars[0], of_x, scalars[1], of_y);
        let at_x = |at| PLACES.iter().position(|&place| place == at).map_or(Number::ZERO, |index| x.values[index]);
        y.expect((0..6).map(|at| first * at_x(at) + second * y.values[at]));

        let (y, of_y) = vector(kind, &full(kind, 6, 1));
        run!(sparse, "Rot", scalars[0], scalars[1], of_x, of_y);
        x.expect(PLACES.map(|at| first * at_x(at) + second * y.values[at]));
        y.expect_changes(PLACES.map(|at| (at, first * y.values[at] - second * at_x(at))));
    }
}

/// The pattern has each place that some product reaches, even if they cancel.
fn product_of(kind: Kind, a: &Matrix, b: &Matrix, layout: Layout) -> Stored {
    let reach =
        |matrix: &Matrix| Matrix::new(matrix.rows, matrix.columns, |row, column| matrix.at(row, column).norm().into());
    Stored::new(kind, &reach(a).times(&reach(b)), layout)
}

#[test]
fn sparse_matrices_multiply() {
    let sparse = sparse();
    for (kind, option) in each_kind().chain([(H, 0), (S, 4)]) {
        let (layout, [alpha, _]) =
            (Layout::new(CSR, if kind == D { I64 } else { I32 }, option % 2), sparse.scalars(kind, false));
        let (a, b, zero) = (thin(kind, 4, 5), masked(&thin(kind, 5, 6), |_, _| option < 4), Array::of(kind, &[0.0]));
        let (factors, expected) = ([&a, &b].map(|it| Stored::new(kind, it, layout)), product_of(kind, &a, &b, layout));
        let [of_a, of_b] = factors.each_ref().map(Stored::descriptor);
        let (index, product, c) = (index_type(layout.index), create!("SpGEMM_createDescr"), expected.blank());
        let (of_c, sizes) =
            (create!("CreateCsr", 4, 6, 0, 0, 0, 0, index, index, layout.base, kind), <[Slot; 3]>::default());
        for step in ["workEstimation", "compute"] {
            run!(sparse, "SpGEMM_{step}", N, N, alpha, of_a, of_b, zero, of_c, kind, 0, product, sizes[0], 0);
            if step == "compute" && is_cuhip() {
                let (handle, mut bytes) = (sparse.handle, [0; 2]);
                let ([a, b], [unused, next]) = ([of_a, of_b].map(cusparseConstSpMatDescr_t), bytes.each_mut());
                let (c, scalar, own) = (cusparseSpMatDescr_t(of_c), alpha.address as _, cusparseSpGEMMDescr_t(product));
                ok!(cusparseSpGEMM_estimateMemory(
                    handle,
                    N,
                    N,
                    scalar,
                    a,
                    b,
                    scalar,
                    c,
                    kind as u32,
                    5,
                    own,
                    0.5,
                    unused,
                    std::ptr::null_mut(),
                    next
                ));
                assert_eq!(bytes[1] as u64, sizes[0].get());
            }
            run! {
                sparse, "SpGEMM_{step}", N, N, alpha, of_a, of_b, zero, of_c, kind, 0, product, sizes[0],
                allocate(sizes[0].get())
            };
        }
        set!("SpMatGetSize", of_c, sizes[0], sizes[1], sizes[2]);
        assert_eq!(sizes[2].get() as usize, expected.count);
        set!("CsrSetPointers", of_c, c.outer, c.inner, c.values);
        // The factors have been read by now.
        ok!(cuMemsetD8_v2(factors[0].values.address, 0, factors[0].count * kind.bytes()));
        run!(sparse, "SpGEMM_copy", N, N, alpha, of_a, of_b, zero, of_c, kind, 0, product);
        set!("SpGEMM_destroyDescr", product);
        let values = Array::device(kind, &expected.values_of(&a.times(&b).scaled(alpha.values[0])));
        c.expect(&Stored { values, ..expected });
    }
}

#[test]
fn a_products_pattern_is_reused() {
    let sparse = sparse();
    let (a, b, scalars, layout) = (thin(S, 4, 5), thin(S, 5, 6), sparse.scalars(S, true), Layout::csr(0));
    let ([of_a, of_b], expected) =
        ([&a, &b].map(|it| Stored::new(S, it, layout).descriptor()), product_of(S, &a, &b, layout));
    let (c, product, sizes) = (expected.blank(), create!("SpGEMM_createDescr"), <[Slot; 5]>::default());
    let (of_c, room) =
        (c.descriptor_of("", 0), |index: usize| if sizes[index].get() == 0 { 0 } else { allocate(sizes[index].get()) });
    (0..2).for_each(|_| {
        run!(sparse, "SpGEMMreuse_workEstimation", N, N, of_a, of_b, of_c, 0, product, sizes[0], room(0))
    });
    (0..2).for_each(|_| {
        run!(
            sparse,
            "SpGEMMreuse_nnz",
            N,
            N,
            of_a,
            of_b,
            of_c,
            0,
            product,
            sizes[1],
            room(1),
            sizes[2],
            room(2),
            sizes[3],
            room(3)
        )
    });
    (0..2).for_each(|_| run!(sparse, "SpGEMMreuse_copy", N, N, of_a, of_b, of_c, 0, product, sizes[4], room(4)));
    c.outer.expect(expected.outer.values.clone());
    c.inner.expect(expected.inner.values.clone());

    let (a, [alpha, beta]) = (thin(S, 4, 5), scalars.each_ref().map(|it| it.values[0]));
    set!("SpMatSetValues", of_a, Stored::new(S, &a, layout).values);
    run!(sparse, "SpGEMMreuse_compute", N, N, scalars[0], of_a, of_b, scalars[1], of_c, S, 0, product);
    c.values.expect(c.values_of(&a.times(&b)).iter().zip(&c.values.values).map(|(new, old)| alpha * new + beta * old));
}

/// These sizes reach other kernels of AMD's, and more than one block of ours.
#[test]
#[ignore = "slow"]
fn larger_operands_multiply_and_solve() {
    const ORDER: usize = 150;
    let sparse = sparse();
    let (a, scalars) = (thin(D, ORDER, ORDER), sparse.scalars(D, false));
    let lower = triangle(&dominant(&a.scaled(0.125.into())), false, false);
    for (width, layout) in [1, 9, 70].into_iter().zip(layouts()) {
        let (b, c, of_a) = (full(D, ORDER, width), full(D, ORDER, width), Stored::new(D, &a, layout).descriptor());
        let [of_b, result] = [&b, &c].map(|it| Dense::new(D, it, if width == 70 { BY_ROWS } else { BY_COLUMNS }));
        run!(sparse, "SpMM", N, N, scalars[0], of_a, of_b.descriptor, scalars[1], result.descriptor, D, 0, 0);
        result.expect(&updated(&scalars, &a.times(&b), &c));
        D.assert_close(
            &crate::solves::solved(&sparse, &Stored::new(D, &lower, layout).unsorted(), &lower.times(&b)),
            &b.values,
        );
    }
}
