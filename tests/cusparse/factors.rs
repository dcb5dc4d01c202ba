//! Incomplete factors, and colouring.

use crate::support::*;

/// Factors `a` in place, after `before` has had the info. It gives the first zero pivot.
fn factor(sparse: &Sparse, method: &str, a: &Stored, before: impl Fn(&str, u64)) -> Option<i32> {
    let Stored { rows, count, outer, inner, values, layout, .. } = a;
    let (name, kind, of_a) =
        (format!("{}sr{method}02", if layout.format == BSR { "b" } else { "c" }), values.kind, described(layout.base));
    let title = name[..1].to_uppercase() + &name[1..];
    let (info, direction, size) = (create!("Create{title}Info"), layout.direction, layout.block[0]);
    before(&name, info);
    if layout.format == BSR {
        let buffer = buffer! {
            sparse, "{kind}{name}_bufferSize", direction, *rows, *count, of_a, *values, *outer, *inner, size, info
        };
        for step in ["_analysis", ""] {
            run! {
                sparse, "{kind}{name}{step}", direction, *rows, *count, of_a, *values, *outer, *inner, size, info, 1,
                buffer
            };
        }
    } else {
        let buffer = buffer!(sparse, "{kind}{name}_bufferSize", *rows, *count, of_a, *values, *outer, *inner, info);
        for step in ["_analysis", ""] {
            run!(sparse, "{kind}{name}{step}", *rows, *count, of_a, *values, *outer, *inner, info, 1, buffer);
        }
    }
    let position = Slot::default();
    let status = attempt!(sparse, "X{name}_zeroPivot", info, position);
    assert_eq!(status, if position.get() as i32 == -1 { 0 } else { CUSPARSE_STATUS_ZERO_PIVOT });
    set!("Destroy{title}Info", info);
    (status != 0).then_some(position.get() as i32)
}

fn layouts(option: u32) -> [Layout; 2] {
    [Layout::csr(option % 2), Layout::blocks([2, 2], option / 2, option % 2)]
}

/// The factors of a tridiagonal matrix have no other values, so the incomplete ones are exact.
fn bidiagonal(kind: Kind) -> Matrix {
    dominant(&masked(&full(kind, 6, 6), |row, column| row == column + 1)).scaled(0.125.into())
}

#[test]
fn lu_gives_the_factors() {
    let sparse = sparse();
    for (kind, layout) in each_kind().flat_map(|(kind, option)| layouts(option).map(|layout| (kind, layout))) {
        let (lower, upper) = (bidiagonal(kind), bidiagonal(kind).operated(TRANSPOSE));
        let a = Stored::new(kind, &triangle(&lower, false, true).times(&upper), layout);
        assert_eq!(factor(&sparse, "ilu", &a, |_, _| ()), None);
        a.values.expect(a.values_of(&masked(&lower, |row, column| row > column).plus(&upper)));
    }
}

#[test]
fn cholesky_gives_the_factor() {
    let sparse = sparse();
    for (kind, layout) in each_kind().flat_map(|(kind, option)| layouts(option).map(|layout| (kind, layout))) {
        let lower = bidiagonal(kind);
        let a = Stored::new(kind, &lower.times(&lower.operated(ADJOINT)), layout);
        assert_eq!(factor(&sparse, "ic", &a, |_, _| ()), None);
        let half = |values: Vec<Number>| {
            values
                .into_iter()
                .zip(&a.places)
                .filter(|(_, (row, column))| row >= column)
                .map(|it| it.0)
                .collect::<Vec<_>>()
        };
        kind.assert_close(&half(a.values.read()), &half(a.values_of(&lower)));
    }
}

#[test]
fn a_zero_pivot_is_reported_or_boosted_with_values_that_are_gone() {
    let sparse = sparse();
    for (kind, layout) in each_kind().flat_map(|(kind, option)| layouts(option).map(|layout| (kind, layout))) {
        // The second pivot is 0.
        let matrix = Matrix::new(4, 4, |row, column| if row.abs_diff(column) < 2 { 2.0 } else { 0.0 }.into());
        let [plain, boosted] = [(); 2].map(|()| Stored::new(kind, &matrix, layout));
        assert_eq!(factor(&sparse, "ilu", &plain, |_, _| ()), Some((1 / layout.block[0]) as i32 + layout.base as i32));
        let boost = |name: &str, info: u64| {
            let [tolerance, value] = [(D, 0.01), (kind, 8.0)].map(|(kind, value)| Array::of(kind, &[value]));
            run!(sparse, "{kind}{name}_numericBoost", info, 1, tolerance, value);
        };
        assert_eq!(factor(&sparse, "ilu", &boosted, boost), None);
        let below = boosted.places.iter().position(|&place| place == (2, 1)).unwrap();
        kind.assert_close(&boosted.values.read()[below..=below], &[0.25.into()]);
    }
}

#[test]
fn neighbours_get_different_colours() {
    let sparse = sparse();
    for kind in ALL {
        let lower = bidiagonal(kind);
        let (a, info) =
            (Stored::new(kind, &lower.plus(&lower.operated(TRANSPOSE)), Layout::csr(0)), create!("CreateColorInfo"));
        let (count, colours, order, all) =
            (Slot::default(), Array::some(I32, 6), Array::some(I32, 6), Array::of(kind.real(), &[1.0]));
        run! {
            sparse, "{kind}csrcolor", 6, a.count, described(0), a.values, a.outer, a.inner, all, count, colours,
            order, info
        };
        set!("DestroyColorInfo", info);
        let [colours, mut order] =
            [colours, order].map(|it| it.read().iter().map(|value| value.re as u64).collect::<Vec<_>>());
        assert!(a.places.iter().all(|&(row, column)| row == column || colours[row] != colours[column]), "{colours:?}");
        assert!(colours.iter().all(|&colour| colour < count.get()), "{colours:?} {}", count.get());
        assert!(order.is_sorted_by_key(|&row| colours[row as usize]), "{order:?} {colours:?}");
        order.sort_unstable();
        assert_eq!(order, [0, 1, 2, 3, 4, 5]);
    }
}
