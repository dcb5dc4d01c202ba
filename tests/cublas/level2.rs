//! A matrix and vectors.

use crate::shapes::*;
use crate::support::*;

const ORDER: usize = 4;

/// The scalars and vectors of `y = alpha A x + beta y`.
struct Operands {
    alpha: Array,
    x: Vector,
    beta: Array,
    y: Vector,
}

impl Operands {
    fn new(kind: Kind, a: &Matrix) -> Self {
        let (x, y) = (Vector::some(kind, a.columns, 2), Vector::some(kind, a.rows, -1));
        Self { alpha: Array::scalar(kind), x, beta: Array::scalar(kind), y }
    }

    #[track_caller]
    fn expect(&self, a: &Matrix) {
        let product = a.times(&self.x.column()).scaled(self.alpha.values[0]);
        self.y.expect(&product.plus(&self.y.column().scaled(self.beta.values[0])));
    }
}

#[test]
fn general_products() {
    let blas = blas();
    for (kind, wide, turn) in forms(&ALL) {
        for storage in [Full, Band] {
            let (a, operation) = (Stored::new(kind, [3, ORDER], storage, General, UPPER), turn % 3);
            let dense = a.dense().operated(operation);
            let all @ Operands { alpha, x, beta, y } = &Operands::new(kind, &dense);
            match storage {
                Full => run!(
                    blas,
                    "{kind}gemv{wide}",
                    operation,
                    3,
                    ORDER,
                    *alpha,
                    a.array,
                    a.leading,
                    x.array,
                    2,
                    *beta,
                    y.array,
                    -1
                ),
                _ => run!(
                    blas,
                    "{kind}gbmv{wide}",
                    operation,
                    3,
                    ORDER,
                    1,
                    2,
                    *alpha,
                    a.array,
                    a.leading,
                    x.array,
                    2,
                    *beta,
                    y.array,
                    -1
                ),
            }
            all.expect(&dense);
        }
    }
}

#[test]
fn batches_of_products() {
    let blas = blas();
    let mixed = [("HSH", H, S, H), ("HSS", H, S, S), ("TST", T, S, T), ("TSS", T, S, S)]
        .map(|(name, a, b, c)| (name.to_owned(), a, b, c));
    for (letters, input, scale, output) in ALL.map(|kind| (kind.to_string(), kind, kind, kind)).into_iter().chain(mixed)
    {
        for (is_listed, wide) in [(false, ""), (false, "_64"), (true, ""), (true, "_64")] {
            let (a, x, y) = (Array::some(input, 14), Array::some(input, 8), Array::some(output, 6));
            let (alpha, beta) = (Array::scalar(scale), Array::scalar(scale));
            match is_listed {
                true => run!(
                    blas,
                    "{letters}gemvBatched{wide}",
                    N,
                    2,
                    3,
                    alpha,
                    a.list([7, 0]),
                    2,
                    x.list([4, 0]),
                    1,
                    beta,
                    y.list([3, 0]),
                    1,
                    2
                ),
                false => {
                    run!(blas, "{letters}gemvStridedBatched{wide}", N, 2, 3, alpha, a, 2, 7, x, 1, 4, beta, y, 1, 3, 2)
                }
            }
            y.expect_changes((0..2).flat_map(|at| {
                let product =
                    Matrix::stored(&a.values[7 * at..], 2, 3, 2).times(&Matrix::stored(&x.values[4 * at..], 3, 1, 3));
                let old = Matrix::stored(&y.values[3 * at..], 2, 1, 2);
                product.scaled(alpha.values[0]).plus(&old.scaled(beta.values[0])).positions(3 * at, 2)
            }));
        }
    }
}

/// Complex symmetric matrices have functions only in full storage.
fn storages(kind: Kind, structure: Structure) -> &'static [Storage] {
    if kind.is_complex() && structure == Symmetric { &[Full] } else { &[Full, Band, Packed] }
}

#[test]
fn symmetric_and_hermitian_products() {
    let blas = blas();
    for (kind, wide, turn, structure, _) in mirrored() {
        for &storage in storages(kind, structure) {
            let (a, name) = (Stored::new(kind, [ORDER; 2], storage, structure, turn % 2), letters(structure, storage));
            let all @ Operands { alpha, x, beta, y } = &Operands::new(kind, &a.dense());
            let reach = a.reach[0] + a.reach[1];
            match storage {
                Full => run!(
                    blas,
                    "{kind}{name}mv{wide}",
                    a.fill,
                    ORDER,
                    *alpha,
                    a.array,
                    a.leading,
                    x.array,
                    2,
                    *beta,
                    y.array,
                    -1
                ),
                Band => run!(
                    blas,
                    "{kind}{name}mv{wide}",
                    a.fill,
                    ORDER,
                    reach,
                    *alpha,
                    a.array,
                    a.leading,
                    x.array,
                    2,
                    *beta,
                    y.array,
                    -1
                ),
                Packed => {
                    run!(blas, "{kind}{name}mv{wide}", a.fill, ORDER, *alpha, a.array, x.array, 2, *beta, y.array, -1)
                }
            }
            all.expect(&a.dense());
        }
    }
}

#[test]
fn triangular_products_and_solutions() {
    let blas = blas();
    for (kind, wide, turn) in forms(&ALL) {
        for (storage, verb) in [Full, Band, Packed].into_iter().flat_map(|storage| [(storage, "mv"), (storage, "sv")]) {
            let (operation, diagonal) = (turn % 3, turn / 2 % 2);
            let a = Stored::new(kind, [ORDER; 2], storage, [Triangular, Unit][diagonal as usize], turn % 2);
            let (x, name, reach) = (Vector::some(kind, ORDER, -2), letters(Unit, storage), a.reach[0] + a.reach[1]);
            match storage {
                Full => run!(
                    blas,
                    "{kind}{name}{verb}{wide}",
                    a.fill,
                    operation,
                    diagonal,
                    ORDER,
                    a.array,
                    a.leading,
                    x.array,
                    -2
                ),
                Band => run!(
                    blas,
                    "{kind}{name}{verb}{wide}",
                    a.fill,
                    operation,
                    diagonal,
                    ORDER,
                    reach,
                    a.array,
                    a.leading,
                    x.array,
                    -2
                ),
                Packed => {
                    run!(blas, "{kind}{name}{verb}{wide}", a.fill, operation, diagonal, ORDER, a.array, x.array, -2)
                }
            }
            let dense = a.dense().operated(operation);
            match verb {
                "mv" => x.expect(&dense.times(&x.column())),
                _ => kind.assert_close(&dense.times(&x.read()).values, &x.column().values),
            }
        }
    }
}

#[test]
fn general_updates() {
    let blas = blas();
    for (kind, wide, _) in forms(&ALL) {
        let names: &[_] =
            if kind.is_complex() { &[("geru", CUBLAS_OP_T), ("gerc", CUBLAS_OP_C)] } else { &[("ger", CUBLAS_OP_T)] };
        for &(name, operation) in names {
            let (a, alpha) = (Stored::general(kind, 3, ORDER), Array::scalar(kind));
            let (x, y) = (Vector::some(kind, 3, 2), Vector::some(kind, ORDER, -1));
            run!(blas, "{kind}{name}{wide}", 3, ORDER, alpha, x.array, 2, y.array, -1, a.array, a.leading);
            a.expect(&x.column().times(&y.column().operated(operation)).scaled(alpha.values[0]).plus(&a.dense()));
        }
    }
}

#[test]
fn symmetric_and_hermitian_updates() {
    let blas = blas();
    for (kind, wide, turn, structure, mirror) in mirrored() {
        for &storage in storages(kind, structure).iter().filter(|&&storage| storage != Band) {
            let (name, new) =
                (letters(structure, storage), || Stored::new(kind, [ORDER; 2], storage, structure, turn % 2));
            let (x, y) = (Vector::some(kind, ORDER, 2), Vector::some(kind, ORDER, -1));
            // A packed matrix's function does not read the last argument.
            let (a, alpha) = (new(), Array::scalar(if structure == Hermitian { kind.real() } else { kind }));
            run!(blas, "{kind}{name}r{wide}", a.fill, ORDER, alpha, x.array, 2, a.array, a.leading);
            a.expect(&x.column().times(&x.column().operated(mirror)).scaled(alpha.values[0]).plus(&a.dense()));

            let (a, alpha) = (new(), Array::scalar(kind));
            run!(blas, "{kind}{name}r2{wide}", a.fill, ORDER, alpha, x.array, 2, y.array, -1, a.array, a.leading);
            let half = x.column().times(&y.column().operated(mirror)).scaled(alpha.values[0]);
            a.expect(&half.plus(&half.operated(mirror)).plus(&a.dense()));
        }
    }
}
