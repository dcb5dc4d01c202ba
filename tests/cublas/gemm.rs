//! Products of matrices, in every form.

use crate::support::*;

const SIZES: [usize; 3] = [3, 2, 4];
/// NVIDIA's products of bytes need multiples of 4.
const LEADING: usize = 8;
const STRIDE: usize = 36;
const ANY: i32 = CUBLAS_GEMM_DEFAULT;

/// Two of each matrix.
pub struct Operands {
    first: u32,
    second: u32,
    alpha: Array,
    beta: Array,
    pub a: Array,
    b: Array,
    pub c: Array,
}

impl Operands {
    pub fn new([input, scale, output]: [Kind; 3], turn: u32) -> Self {
        let ([a, b, c], [alpha, beta]) =
            ([input, input, output].map(|kind| Array::some(kind, 2 * STRIDE)), [scale; 2].map(Array::scalar));
        Self { first: turn % 3, second: turn / 2 % 3, alpha, beta, a, b, c }
    }

    /// With the scalars where a pointer mode has them.
    pub fn for_mode(kinds: [Kind; 3], mode: u32) -> Self {
        let all = Self::new(kinds, 1);
        match mode {
            CUBLAS_POINTER_MODE_HOST => all,
            _ => Self { alpha: Array::some(kinds[1], 1), beta: Array::some(kinds[1], 1), ..all },
        }
    }

    fn lists(&self) -> [Array; 3] {
        [&self.a, &self.b, &self.c].map(|array| array.list([STRIDE, 0]))
    }

    /// Queues the first product.
    pub fn start(&self, handle: cublasHandle_t) -> u32 {
        let (Self { first, second, alpha, beta, a, b, c }, [m, n, k]) = (self, SIZES);
        let symbol = symbol_for(&format!("{}gemm", a.kind));
        call(
            "cublas",
            &symbol,
            &[&handle.0, first, second, &m, &n, &k, alpha, a, &LEADING, b, &LEADING, beta, c, &LEADING],
        )
    }

    #[track_caller]
    pub fn expect(&self, count: usize) {
        let [m, n, k] = SIZES;
        self.c.expect_changes((0..count).map(|index| index * STRIDE).flat_map(|start| {
            let operand = |array: &Array, operation, rows, columns| {
                let (rows, columns) = if operation == N { (rows, columns) } else { (columns, rows) };
                Matrix::stored(&array.values[start..], rows, columns, LEADING).operated(operation)
            };
            let product = operand(&self.a, self.first, m, k).times(&operand(&self.b, self.second, k, n));
            product
                .scaled(self.alpha.values[0])
                .plus(&operand(&self.c, N, m, n).scaled(self.beta.values[0]))
                .positions(start, LEADING)
        }));
    }
}

#[test]
fn named_after_a_type() {
    let (blas, [m, n, k]) = (blas(), SIZES);
    let plain = forms(&[S, D, C, Z, H]).into_iter().map(|form| (form, "gemm"));
    for ((kind, wide, turn), name) in plain.chain(forms(&[C, Z]).into_iter().map(|form| (form, "gemm3m"))) {
        let all @ Operands { first, second, alpha, beta, a, b, c } = &Operands::new([kind; 3], turn);
        run!(
            blas,
            "{kind}{name}{wide}",
            *first,
            *second,
            m,
            n,
            k,
            *alpha,
            *a,
            LEADING,
            *b,
            LEADING,
            *beta,
            *c,
            LEADING
        );
        all.expect(1);
        if (kind, name) == (Z, "gemm3m") {
            continue;
        }
        let all @ Operands { alpha, beta, a, b, c, .. } = &Operands::new([kind; 3], turn);
        run!(
            blas,
            "{kind}{name}StridedBatched{wide}",
            *first,
            *second,
            m,
            n,
            k,
            *alpha,
            *a,
            LEADING,
            STRIDE,
            *b,
            LEADING,
            STRIDE,
            *beta,
            *c,
            LEADING,
            STRIDE,
            2
        );
        all.expect(2);
        let all = Operands::new([kind; 3], turn);
        let [a, b, c] = all.lists();
        run!(
            blas,
            "{kind}{name}Batched{wide}",
            *first,
            *second,
            m,
            n,
            k,
            all.alpha,
            a,
            LEADING,
            b,
            LEADING,
            all.beta,
            c,
            LEADING,
            2
        );
        all.expect(2);
    }
}

#[test]
fn named_after_the_scalars() {
    let (blas, [m, n, k]) = (blas(), SIZES);
    for (name, kinds @ [input, _, output]) in [("SgemmEx", [H, S, H]), ("CgemmEx", [C; 3]), ("Cgemm3mEx", [C; 3])] {
        for wide in ["", "_64"] {
            let all @ Operands { first, second, alpha, beta, a, b, c } = &Operands::new(kinds, 1);
            run!(
                blas,
                "{name}{wide}",
                *first,
                *second,
                m,
                n,
                k,
                *alpha,
                *a,
                input,
                LEADING,
                *b,
                input,
                LEADING,
                *beta,
                *c,
                output,
                LEADING
            );
            all.expect(1);
        }
    }
}

const MIXTURES: [([Kind; 3], u32); 10] = [
    ([H, H, H], CUBLAS_COMPUTE_16F),
    ([H, S, H], CUBLAS_COMPUTE_32F),
    ([H, S, S], CUBLAS_COMPUTE_32F_PEDANTIC),
    ([T, S, T], CUBLAS_COMPUTE_32F),
    ([T, S, S], CUBLAS_COMPUTE_32F),
    ([I8, I32, I32], CUBLAS_COMPUTE_32I),
    ([I8, S, S], CUBLAS_COMPUTE_32F),
    ([S, S, S], CUBLAS_COMPUTE_32F_FAST_TF32),
    ([C, C, C], CUBLAS_COMPUTE_32F),
    ([Z, Z, Z], CUBLAS_COMPUTE_64F),
];

#[test]
fn mixtures_with_scalars_on_either_side() {
    let (blas, [m, n, k]) = (blas(), SIZES);
    for (mode, wide) in [(CUBLAS_POINTER_MODE_HOST, ""), (CUBLAS_POINTER_MODE_DEVICE, "_64")] {
        ok!(cublasSetPointerMode_v2(blas.handle, mode));
        for (kinds @ [input, _, output], compute) in MIXTURES {
            let new = || Operands::for_mode(kinds, mode);
            let all @ Operands { first, second, alpha, beta, a, b, c } = &new();
            run!(
                blas,
                "GemmEx{wide}",
                *first,
                *second,
                m,
                n,
                k,
                *alpha,
                *a,
                input,
                LEADING,
                *b,
                input,
                LEADING,
                *beta,
                *c,
                output,
                LEADING,
                compute,
                ANY
            );
            all.expect(1);
            let all @ Operands { alpha, beta, a, b, c, .. } = &new();
            run!(
                blas,
                "GemmStridedBatchedEx{wide}",
                *first,
                *second,
                m,
                n,
                k,
                *alpha,
                *a,
                input,
                LEADING,
                STRIDE,
                *b,
                input,
                LEADING,
                STRIDE,
                *beta,
                *c,
                output,
                LEADING,
                STRIDE,
                2,
                compute,
                ANY
            );
            all.expect(2);
            if output == S || mode == CUBLAS_POINTER_MODE_HOST {
                let all = new();
                let [a, b, c] = all.lists();
                run!(
                    blas,
                    "GemmBatchedEx{wide}",
                    *first,
                    *second,
                    m,
                    n,
                    k,
                    all.alpha,
                    a,
                    input,
                    LEADING,
                    b,
                    input,
                    LEADING,
                    all.beta,
                    c,
                    output,
                    LEADING,
                    2,
                    compute,
                    ANY
                );
                all.expect(2);
            }
        }
    }
}

#[test]
fn a_sum_of_halves_keeps_small_terms() {
    let (blas, mut values) = (blas(), vec![Number::ONE; 33]);
    values[0] = 2048.0.into();
    let (a, b, c) = (Array::device(H, &values), Array::device(H, &[Number::ONE; 33]), Array::some(H, 1));
    run!(blas, "Hgemm", N, N, 1, 1, 33, Array::of(H, &[1.0]), a, 1, b, 33, Array::of(H, &[0.0]), c, 1);
    c.expect([2080.0]);
}

#[test]
fn a_zero_on_the_device_hides_what_it_multiplies() {
    let blas = blas();
    ok!(cublasSetPointerMode_v2(blas.handle, CUBLAS_POINTER_MODE_DEVICE));
    let one = |value: f64| Array::device(S, &[value.into()]);
    for ([alpha, a, beta, c], expected) in [([2.0, 3.0, 0.0, f64::NAN], 18.0), ([0.0, f64::NAN, 2.0, 3.0], 6.0)] {
        let c = one(c);
        run!(blas, "Sgemm", N, N, 1, 1, 1, one(alpha), one(a), 1, one(a), 1, one(beta), c, 1);
        c.expect([expected]);
    }
}

#[test]
fn groups_have_their_own_sizes_and_scalars() {
    let blas = blas();
    // NVIDIA's kernel for halves needs aligned matrices.
    for (kind, wide, _) in forms(if is_cuhip() { &[S, D, H] } else { &[S, D] }) {
        let numbers = |values: [f64; 2]| Array::of(if wide.is_empty() { I32 } else { I64 }, &values);
        let (operations, orders, counts) = (Array::of(I32, &[0.0; 2]), numbers([2.0, 3.0]), numbers([2.0, 1.0]));
        let (scale, [a, b, c]) = (if kind == H { S } else { kind }, [kind; 3].map(|kind| Array::some(kind, 27)));
        let (alpha, beta, [x, y, z]) =
            (Array::of(scale, &[2.0, 3.0]), Array::of(scale, &[-1.0, 1.0]), [&a, &b, &c].map(|it| it.list([0, 9, 18])));
        match kind {
            H => run!(
                blas,
                "GemmGroupedBatchedEx{wide}",
                operations,
                operations,
                orders,
                orders,
                orders,
                alpha,
                x,
                H,
                orders,
                y,
                H,
                orders,
                beta,
                z,
                H,
                orders,
                2,
                counts,
                CUBLAS_COMPUTE_32F
            ),
            _ => run!(
                blas,
                "{kind}gemmGroupedBatched{wide}",
                operations,
                operations,
                orders,
                orders,
                orders,
                alpha,
                x,
                orders,
                y,
                orders,
                beta,
                z,
                orders,
                2,
                counts
            ),
        }
        c.expect_changes([(0, 0), (9, 0), (18, 1)].into_iter().flat_map(|(start, group)| {
            let [a, b, c] =
                [&a, &b, &c].map(|array| Matrix::stored(&array.values[start..], 2 + group, 2 + group, 2 + group));
            a.times(&b).scaled(alpha.values[group]).plus(&c.scaled(beta.values[group])).positions(start, 2 + group)
        }));
    }
}
