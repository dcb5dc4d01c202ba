//! Triangular systems, in the generic API and with blocks.

use crate::support::*;

fn choose_triangle(descriptor: u64, is_upper: bool, is_unit: bool) {
    for (attribute, value) in [(CUSPARSE_SPMAT_FILL_MODE, is_upper), (CUSPARSE_SPMAT_DIAG_TYPE, is_unit)] {
        set!("SpMatSetAttribute", descriptor, attribute, Array::of(I32, &[value.into()]), 4);
    }
}

/// The right side whose solution is `x`.
fn right_side(a: &Matrix, operation: u32, x: &Matrix, alpha: &Array) -> Matrix {
    a.operated(operation).times(x).scaled(alpha.values[0].inv())
}

#[test]
fn a_vector_is_solved_for_with_unsorted_indices_and_after_updates() {
    let sparse = sparse();
    // NVIDIA's library does not solve with CSC.
    for (case, kind) in (0..).zip([S, D, Z, C, C, C]).filter(|(case, _)| is_cuhip() || case / 2 != 1) {
        let (layout, operation) =
            (Layout::new([CSR, CSC, COO][case as usize / 2], [I32, I64][case as usize % 2], case % 2), case % 3);
        let (is_upper, is_unit, [alpha, _]) = (case % 2 == 1, case == 1, sparse.scalars(kind, kind == D));
        let (a, x, plan) = (dominant(&thin(kind, 5, 5)), full(kind, 5, 1), create!("SpSV_createDescr"));
        let stored = Stored::new(kind, &a, layout).unsorted();
        let of_a = stored.descriptor();
        choose_triangle(of_a, is_upper, is_unit);
        let buffer = buffer!(sparse, "SpSV_bufferSize", operation, alpha, of_a, 0, 0, kind, 0, plan);
        run!(sparse, "SpSV_analysis", operation, alpha, of_a, 0, 0, kind, 0, plan, buffer);
        let solve = |a: &Matrix| {
            let (b, of_b) = vector(kind, &right_side(&triangle(a, is_upper, is_unit), operation, &x, &alpha));
            run!(sparse, "SpSV_solve", operation, alpha, of_a, of_b, of_b, kind, 0, plan);
            b.expect(x.values.clone());
        };
        solve(&a);

        let (a, diagonal) = (dominant(&thin(kind, 5, 5)), Array::some(kind, 5));
        run! {
            sparse, "SpSV_updateMatrix", plan, Array::device(kind, &stored.values_of(&a)),
            CUSPARSE_SPSV_UPDATE_GENERAL
        };
        solve(&a);
        if !is_unit {
            run!(sparse, "SpSV_updateMatrix", plan, diagonal, CUSPARSE_SPSV_UPDATE_DIAGONAL);
            solve(&Matrix::new(
                5,
                5,
                |row, column| if row == column { diagonal.values[row] } else { a.at(row, column) },
            ));
        }
        set!("SpSV_destroyDescr", plan);
    }
}

/// The solution of a lower triangular system.
pub fn solved(sparse: &Sparse, a: &Stored, b: &Matrix) -> Vec<Number> {
    let (kind, of_a, plan) = (a.values.kind, a.descriptor(), create!("SpSM_createDescr"));
    let (one, x) = (Array::of(kind, &[1.0]), Array::device(kind, &b.values));
    let of_x = create!("CreateDnMat", b.rows, b.columns, b.rows, x, kind, BY_COLUMNS);
    // The analysis may have more columns.
    let wider = Dense::new(kind, &full(kind, b.rows, b.columns + 1), BY_COLUMNS).descriptor;
    let buffer = buffer!(sparse, "SpSM_bufferSize", N, N, one, of_a, wider, wider, kind, 0, plan);
    run!(sparse, "SpSM_analysis", N, N, one, of_a, wider, wider, kind, 0, plan, buffer);
    run!(sparse, "SpSM_solve", N, N, one, of_a, of_x, of_x, kind, 0, plan);
    set!("SpSM_destroyDescr", plan);
    x.read()
}

#[test]
fn a_zero_on_the_diagonal_gives_no_finite_number_and_a_missing_value_is_one() {
    let sparse = sparse();
    for kind in ALL {
        let diagonal =
            |values: [f64; 4]| Matrix::new(4, 4, |row, column| if row == column { values[row] } else { 0.0 }.into());
        let pattern = Stored::new(kind, &diagonal([1.0, 1.0, 0.0, 1.0]), Layout::csr(1));
        let values = Array::device(kind, &pattern.values_of(&diagonal([2.0, -0.0, 0.0, -2.0])));
        let b = full(kind, 4, 2);
        let x = solved(&sparse, &Stored { values, ..pattern }, &b);
        assert!(x.iter().enumerate().all(|(at, value)| value.is_finite() == (at % 4 != 1)), "{x:?}");
        assert_eq!([x[2], x[6]], [b.values[2], b.values[6]]);
    }
}

#[test]
fn a_matrix_is_solved_for() {
    let sparse = sparse();
    let plan = create!("SpSM_createDescr");
    for (kind, option) in each_kind().chain([(S, 4)]) {
        let ([on_a, on_b], is_upper, [alpha, _]) =
            ([option % 3, (option + 2) % (2 + u32::from(is_cuhip()))], option > 1, sparse.scalars(kind, false));
        // The last has no values at all, and a diagonal of ones.
        let (a, x, is_unit) = (masked(&dominant(&thin(kind, 5, 5)), |_, _| option < 4), full(kind, 5, 3), option == 4);
        let stored = Stored::new(kind, &a, Layout::csr(option % 2));
        let (of_a, orders) = (stored.descriptor(), [BY_COLUMNS, BY_ROWS]);
        choose_triangle(of_a, is_upper, is_unit);
        let b = right_side(&triangle(&a, is_upper, is_unit), on_a, &x, &alpha).operated(on_b);
        let (of_b, result) = (
            Dense::new(kind, &b, orders[option as usize % 2]).descriptor,
            Dense::new(kind, &full(kind, 5, 3), orders[usize::from(is_upper)]),
        );
        let buffer = buffer! {
            sparse, "SpSM_bufferSize", on_a, on_b, alpha, of_a, of_b, result.descriptor, kind, 0, plan
        };
        run!(sparse, "SpSM_analysis", on_a, on_b, alpha, of_a, of_b, result.descriptor, kind, 0, plan, buffer);
        run!(sparse, "SpSM_solve", on_a, on_b, alpha, of_a, of_b, result.descriptor, kind, 0, plan);
        result.expect(&x);
        run! {
            sparse, "SpSM_updateMatrix", plan, Array::device(kind, &stored.values_of(&a.scaled(0.5.into()))),
            CUSPARSE_SPSM_UPDATE_GENERAL
        };
        run!(sparse, "SpSM_solve", on_a, on_b, alpha, of_a, of_b, result.descriptor, kind, 0, plan);
        result.expect(&x.scaled(if is_unit { 1.0 } else { 2.0 }.into()));
    }
    set!("SpSM_destroyDescr", plan);
}

#[test]
fn blocks_are_solved_for() {
    let sparse = sparse();
    for (kind, option) in each_kind() {
        let (direction, operation, is_upper, [alpha, _]) =
            (option % 2, [N, ADJOINT, TRANSPOSE, N][option as usize], option % 3 == 0, sparse.scalars(kind, false));
        let (all, of_a, is_unit) = (dominant(&thin(kind, 6, 6)), described(option % 2), kind == Z);
        let Stored { count, outer, inner, values, .. } =
            Stored::new(kind, &all, Layout::blocks([2, 2], direction, option % 2));
        let (a, on_x) = (triangle(&all, is_upper, is_unit), u32::from(kind == C));
        set!("SetMatDiagType", of_a, u32::from(is_unit));
        set!("SetMatFillMode", of_a, u32::from(is_upper));

        let (x, info, result) = (full(kind, 6, 1), create!("CreateBsrsv2Info"), Array::some(kind, 6));
        let b = Array::device(kind, &right_side(&a, operation, &x, &alpha).values);
        let buffer = buffer! {
            sparse, "{kind}bsrsv2_bufferSize", direction, operation, 3, count, of_a, values, outer, inner, 2, info
        };
        run! {
            sparse, "{kind}bsrsv2_analysis", direction, operation, 3, count, of_a, values, outer, inner, 2, info, 0,
            buffer
        };
        run! {
            sparse, "{kind}bsrsv2_solve", direction, operation, 3, count, alpha, of_a, values, outer, inner, 2, info,
            b, result, 0, buffer
        };
        result.expect(x.values);
        assert_eq!(ask!(sparse, "Xbsrsv2_zeroPivot", info) as i32, -1);
        set!("DestroyBsrsv2Info", info);

        let (x, info, result) = (
            full(kind, 6, 2),
            create!("CreateBsrsm2Info"),
            Dense::new(kind, &full(kind, 6, 2).operated(on_x), BY_COLUMNS),
        );
        let b = Dense::new(kind, &right_side(&a, operation, &x, &alpha).operated(on_x), BY_COLUMNS);
        let buffer = buffer! {
            sparse, "{kind}bsrsm2_bufferSize", direction, operation, on_x, 3, 2, count, of_a, values, outer, inner, 2,
            info
        };
        run! {
            sparse, "{kind}bsrsm2_analysis", direction, operation, on_x, 3, 2, count, of_a, values, outer, inner, 2,
            info, 0, buffer
        };
        run! {
            sparse, "{kind}bsrsm2_solve", direction, operation, on_x, 3, 2, count, alpha, of_a, values, outer, inner,
            2, info, b.array, b.leading, result.array, b.leading, 0, buffer
        };
        result.expect(&x.operated(on_x));
        assert_eq!(ask!(sparse, "Xbsrsm2_zeroPivot", info) as i32, -1);
        set!("DestroyBsrsm2Info", info);
    }
}
