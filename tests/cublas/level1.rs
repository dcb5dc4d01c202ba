//! Vectors.

use crate::support::*;

const LENGTH: usize = 5;

fn pair(kind: Kind) -> (Vector, Vector) {
    (Vector::some(kind, LENGTH, 2), Vector::some(kind, LENGTH, -1))
}

fn magnitudes(x: &Vector) -> Vec<f64> {
    x.column().values.iter().map(|value| value.l1_norm()).collect()
}

/// `S`, or `Sc` for a real result from complex values.
fn real_then_own(kind: Kind) -> String {
    if kind.is_complex() { format!("{}{}", kind.real(), kind.to_string().to_lowercase()) } else { kind.to_string() }
}

/// The kind's letter for each kind of scalar that it takes.
fn with_scalars(kind: Kind) -> Vec<(String, Kind)> {
    let real = (format!("{kind}{}", kind.real().to_string().to_lowercase()), kind.real());
    [(kind.to_string(), kind)].into_iter().chain(kind.is_complex().then_some(real)).collect()
}

#[test]
fn elementwise() {
    let blas = blas();
    for (kind, wide, _) in forms(&ALL) {
        let ((x, y), alpha) = (pair(kind), Array::scalar(kind));
        run!(blas, "{kind}axpy{wide}", LENGTH, alpha, x.array, x.step, y.array, y.step);
        y.expect(&x.column().scaled(alpha.values[0]).plus(&y.column()));
        run!(blas, "{kind}copy{wide}", LENGTH, x.array, x.step, y.array, y.step);
        y.expect(&x.column());
        let (x, y) = pair(kind);
        run!(blas, "{kind}swap{wide}", LENGTH, x.array, x.step, y.array, y.step);
        x.expect(&y.column());
        y.expect(&x.column());
        for (letters, scalar) in with_scalars(kind) {
            let (x, alpha) = (Vector::some(kind, LENGTH, 2), Array::scalar(scalar));
            run!(blas, "{letters}scal{wide}", LENGTH, alpha, x.array, x.step);
            x.expect(&x.column().scaled(alpha.values[0]));
        }
    }
}

#[test]
fn reductions() {
    let blas = blas();
    for (kind, wide, _) in forms(&ALL) {
        let ((x, y), letters, result) = (pair(kind), real_then_own(kind), Array::scalar(kind.real()));
        run!(blas, "{letters}asum{wide}", LENGTH, x.array, x.step, result);
        result.expect([magnitudes(&x).iter().sum::<f64>()]);
        run!(blas, "{letters}nrm2{wide}", LENGTH, x.array, x.step, result);
        result.expect([x.column().operated(CUBLAS_OP_C).times(&x.column()).values[0].sqrt()]);

        let (letter, index) =
            (kind.to_string().to_lowercase(), Array::of(if wide.is_empty() { I32 } else { I64 }, &[-1.0; 2]));
        for (name, pick) in [("amax", f64::max as fn(f64, f64) -> f64), ("amin", f64::min)] {
            run!(blas, "I{letter}{name}{wide}", LENGTH, x.array, x.step, index);
            let extreme = magnitudes(&x).into_iter().reduce(pick);
            index.expect([1.0 + magnitudes(&x).into_iter().position(|it| Some(it) == extreme).unwrap() as f64, -1.0]);
        }
        let dots: &[_] =
            if kind.is_complex() { &[("dotu", CUBLAS_OP_T), ("dotc", CUBLAS_OP_C)] } else { &[("dot", CUBLAS_OP_T)] };
        for &(name, operation) in dots {
            let result = Array::scalar(kind);
            run!(blas, "{kind}{name}{wide}", LENGTH, x.array, x.step, y.array, y.step, result);
            result.expect(x.column().operated(operation).times(&y.column()).values);
        }
    }
}

#[track_caller]
fn expect_turned((x, y): &(Vector, Vector), [h11, h21, h12, h22]: [Number; 4]) {
    x.expect(&x.column().scaled(h11).plus(&y.column().scaled(h12)));
    y.expect(&x.column().scaled(h21).plus(&y.column().scaled(h22)));
}

#[test]
fn rotations_are_applied() {
    let blas = blas();
    for (kind, wide, _) in forms(&ALL) {
        for (letters, scalar) in with_scalars(kind) {
            let (both, c, s) = (pair(kind), Array::scalar(kind.real()), Array::scalar(scalar));
            run!(blas, "{letters}rot{wide}", LENGTH, both.0.array, 2, both.1.array, -1, c, s);
            expect_turned(&both, [c.values[0], -s.values[0].conj(), s.values[0], c.values[0]]);
        }
        if !kind.is_complex() {
            let both = pair(kind);
            run!(
                blas,
                "{kind}rotm{wide}",
                LENGTH,
                both.0.array,
                2,
                both.1.array,
                -1,
                Array::of(kind, &[-1.0, 1.0, 2.0, 3.0, 4.0])
            );
            expect_turned(&both, [1.0, 2.0, 3.0, 4.0].map(Number::from));
        }
    }
}

#[test]
fn rotations_are_found() {
    let blas = blas();
    for kind in ALL {
        let (a, b, c, s) =
            (Array::of(kind, &[3.0]), Array::of(kind, &[4.0]), Array::scalar(kind.real()), Array::scalar(kind));
        run!(blas, "{kind}rotg", a, b, c, s);
        [(a, 5.0), (c, 0.6), (s, 0.8)].iter().for_each(|(array, value)| array.expect([*value]));
    }
    for kind in [S, D] {
        let ([d1, d2, x, y], found) =
            ([1.0, 1.0, 4.0, 2.0].map(|value| Array::of(kind, &[value])), Array::of(kind, &[9.0; 5]));
        run!(blas, "{kind}rotmg", d1, d2, x, y, found);
        [(d1, 0.8), (d2, 0.8), (x, 5.0)].iter().for_each(|(array, value)| array.expect([*value]));
        found.expect([0.0, 9.0, -0.5, 0.5, 9.0]);
    }
}

#[test]
fn types_as_arguments() {
    let blas = blas();
    for (kind, wide, _) in forms(&[H, T, Z]) {
        let exact = if kind == Z { Z } else { S };
        let ((x, y), result, alpha) = (pair(kind), Array::scalar(kind), Array::scalar(exact));
        for (name, operation) in [("Dot", CUBLAS_OP_T), ("Dotc", CUBLAS_OP_C)] {
            run!(blas, "{name}Ex{wide}", LENGTH, x.array, kind, 2, y.array, kind, -1, result, kind, exact);
            result.expect(x.column().operated(operation).times(&y.column()).values);
        }
        let result = Array::scalar(kind.real());
        run!(blas, "Nrm2Ex{wide}", LENGTH, x.array, kind, 2, result, kind.real(), exact.real());
        result.expect([x.column().operated(CUBLAS_OP_C).times(&x.column()).values[0].sqrt()]);
        run!(blas, "AxpyEx{wide}", LENGTH, alpha, exact, x.array, kind, 2, y.array, kind, -1, exact);
        y.expect(&x.column().scaled(alpha.values[0]).plus(&y.column()));
        run!(blas, "ScalEx{wide}", LENGTH, alpha, exact, x.array, kind, 2, exact);
        x.expect(&x.column().scaled(alpha.values[0]));
        let (both, c, s) = (pair(kind), Array::of(kind.real(), &[2.0]), Array::of(kind.real(), &[3.0]));
        run!(blas, "RotEx{wide}", LENGTH, both.0.array, kind, 2, both.1.array, kind, -1, c, s, kind.real(), exact);
        expect_turned(&both, [2.0, -3.0, 3.0, 2.0].map(Number::from));
    }
}
