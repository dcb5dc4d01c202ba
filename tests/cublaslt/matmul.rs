//! Products.

use crate::support::*;

#[test]
fn types_operations_and_orders() {
    let _gpu = gpu();
    for (kinds, compute, operations, orders) in [
        ([S; 3], CUBLAS_COMPUTE_32F, [0, 1], [COLUMNS; 4]),
        ([S; 3], CUBLAS_COMPUTE_32F_FAST_TF32, [0, 1], [ROWS; 4]),
        ([D; 3], CUBLAS_COMPUTE_64F, [1, 0], [ROWS, COLUMNS, ROWS, COLUMNS]),
        ([H; 3], CUBLAS_COMPUTE_16F, [0, 0], [COLUMNS, ROWS, ROWS, ROWS]),
        ([T, S, S], CUBLAS_COMPUTE_32F, [1, 1], [COLUMNS; 4]),
        ([C; 3], CUBLAS_COMPUTE_32F, [2, 0], [ROWS; 4]),
        ([I8, I32, I32], CUBLAS_COMPUTE_32I, [1, 0], [COLUMNS; 4]),
    ] {
        println!("{kinds:?}");
        // NVIDIA's library needs C in the order of D.
        let orders = if is_cuhip() { orders } else { [orders[0], orders[1], orders[3], orders[3]] };
        let matmul = Matmul::new(kinds, compute, operations, orders);
        ok!(matmul.start());
        matmul.expect_sum();
    }
}

#[test]
fn bytes_are_clamped() {
    only_if!(is_cuhip(), "cuhip");
    let _gpu = gpu();
    for scale in [S, I32] {
        let mut matmul = Matmul::new([I8, scale, I8], CUBLAS_COMPUTE_32I, [1, 0], [COLUMNS; 4]);
        matmul.alpha = Array::of(scale, &[20.0]);
        ok!(matmul.start());
        assert!(matmul.sum(0).values.iter().any(|value| value.re.abs() > 128.0));
        matmul.matrices[3].expect(|index| {
            Matrix::new(3, 5, |row, column| matmul.sum(index).at(row, column).re.clamp(-128.0, 127.0).into())
        });
    }
}

fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

#[test]
fn epilogues() {
    let _gpu = gpu();
    let [same, relu]: [fn(f64) -> f64; 2] = [|x| x, |x| x.max(0.0)];
    for (kind, order, beta, epilogue, activation) in [
        (H, COLUMNS, 0.0, CUBLASLT_EPILOGUE_BIAS, same),
        (S, ROWS, 0.0, CUBLASLT_EPILOGUE_RELU_BIAS, relu),
        (T, COLUMNS, 1.0, CUBLASLT_EPILOGUE_RELU_BIAS, relu),
        (S, COLUMNS, 1.0, CUBLASLT_EPILOGUE_GELU_AUX_BIAS, gelu),
    ] {
        let mut matmul = Matmul::new([kind, S, kind], CUBLAS_COMPUTE_32F, [1, 0], [order; 4]);
        let (bias, auxiliary) = (Array::some(kind, 8), Laid::some(kind, SIZES, CUBLAS_OP_N, COLUMNS));
        (matmul.alpha, matmul.beta) = (Array::of(S, &[0.25]), Array::of(S, &[beta]));
        matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
        if is_cuhip() {
            fails!(matmul.start(), CUBLAS_STATUS_INVALID_VALUE);
        }
        matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.address);
        matmul.set(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, 4_i64);
        matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, auxiliary.array.address);
        matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, LEADING);
        matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, STRIDE);
        if !has_run(matmul.start()) {
            continue;
        }
        let biased = |index| matmul.sum(index).plus(&Matrix::new(3, 5, |row, _| bias.values[4 * index + row]));
        matmul.matrices[3]
            .expect(|index| Matrix::new(3, 5, |row, column| activation(biased(index).at(row, column).re).into()));
        auxiliary.expect(|index| {
            if epilogue == CUBLASLT_EPILOGUE_GELU_AUX_BIAS { biased(index) } else { auxiliary.dense(index) }
        });
    }
}

#[test]
fn scalars_and_vectors_on_the_device() {
    let _gpu = gpu();
    for (mode, alpha, beta) in [
        (CUBLASLT_POINTER_MODE_DEVICE, Array::some(S, 1), Array::some(S, 1)),
        (CUBLASLT_POINTER_MODE_DEVICE_VECTOR, Array::some(S, 3), Array::some(S, 3)),
        (CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO, Array::some(S, 3), Array::of(S, &[0.0])),
        (CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST, Array::some(S, 3), Array::scalar(S)),
    ] {
        let mut matmul = Matmul::new([S; 3], CUBLAS_COMPUTE_32F, [0, 0], [mode % 2; 4]);
        (matmul.alpha, matmul.beta) = (alpha, beta);
        matmul.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, mode);
        if has_run(matmul.start()) {
            matmul.expect_sum();
        }
    }
}

#[test]
fn a_leading_dimension_of_zero_repeats_the_first_column_of_c() {
    let (_gpu, matmul) = (gpu(), Matmul::of(S));
    set("MatrixLayout", matmul.matrices[2].layout, CUBLASLT_MATRIX_LAYOUT_LD, 0_i64);
    ok!(matmul.start());
    matmul.matrices[3].expect(|index| {
        let c = matmul.matrices[2].dense(index);
        let change = Matrix::new(3, 5, |row, column| c.at(row, 0) - c.at(row, column));
        matmul.sum(index).plus(&change.scaled(matmul.beta.values[0]))
    });
}

#[test]
fn lists_of_matrices() {
    let (_gpu, matmul) = (gpu(), Matmul::of(S));
    let lists = matmul.matrices.each_ref().map(|laid| {
        set("MatrixLayout", laid.layout, CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, CUBLASLT_BATCH_MODE_POINTER_ARRAY);
        laid.array.list([STRIDE, 0]).address
    });
    ok!(matmul.start_with(lists, null()));
    matmul.expect_sum();
}

#[test]
fn a_handle_of_cublas_serves() {
    let (_gpu, mut matmul) = (gpu(), Matmul::of(S));
    ok!(cublasLtDestroy(matmul.handle));
    if is_cuhip() {
        fails!(matmul.start(), CUBLAS_STATUS_NOT_INITIALIZED);
    }
    ok!(call("cublas", "cublasCreate_v2", &[&((&raw mut matmul.handle) as u64)]));
    ok!(matmul.start());
    matmul.expect_sum();
    ok!(call("cublas", "cublasDestroy_v2", &[&matmul.handle.0]));
}

#[test]
fn what_would_change_the_result_is_refused() {
    only_if!(is_cuhip(), "cuhip");
    let _gpu = gpu();
    let refused = |change: &dyn Fn(&Matmul), status| {
        let matmul = Matmul::of(S);
        change(&matmul);
        fails!(matmul.start(), status);
        matmul.matrices[3].array.expect_changes([]);
    };
    let layout = |matmul: &Matmul| matmul.matrices[1].layout;
    refused(&|it| it.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, 256_u64), CUBLAS_STATUS_NOT_SUPPORTED);
    refused(&|it| it.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BGRADB), CUBLAS_STATUS_NOT_SUPPORTED);
    refused(&|it| it.set(CUBLASLT_MATMUL_DESC_FILL_MODE, CUBLAS_FILL_MODE_LOWER), CUBLAS_STATUS_NOT_SUPPORTED);
    refused(&|it| it.set(CUBLASLT_MATMUL_DESC_SCALE_TYPE, CUDA_R_64F), CUBLAS_STATUS_NOT_SUPPORTED);
    refused(
        &|it| set("MatrixLayout", layout(it), CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_COL32),
        CUBLAS_STATUS_NOT_SUPPORTED,
    );
    refused(&|it| set("MatrixLayout", layout(it), CUBLASLT_MATRIX_LAYOUT_ROWS, 5_u64), CUBLAS_STATUS_INVALID_VALUE);
    refused(&|it| set("MatrixLayout", layout(it), CUBLASLT_MATRIX_LAYOUT_LD, 3_i64), CUBLAS_STATUS_INVALID_VALUE);
    refused(&|it| set("MatrixLayout", layout(it), CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 3), CUBLAS_STATUS_INVALID_VALUE);
}

#[test]
fn a_product_with_an_epilogue_goes_into_a_graph() {
    let (_gpu, mut matmul) = (gpu(), Matmul::of(H));
    matmul.stream = get!(cuStreamCreate(_, 0));
    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_GELU);
    ok!(cuStreamBeginCapture_v2(matmul.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    ok!(matmul.start());
    let executable = get!(cuGraphInstantiateWithFlags(_, get!(cuStreamEndCapture(matmul.stream, _)), 0));
    matmul.matrices[3].array.expect_changes([]);
    ok!(cuGraphLaunch(executable, matmul.stream));
    matmul.matrices[3]
        .expect(|index| Matrix::new(3, 5, |row, column| gelu(matmul.sum(index).at(row, column).re).into()));
}

#[test]
fn the_algorithm_is_found_by_each_route() {
    only_if!(is_cuhip(), "cuhip");
    let (_gpu, matmul) = (gpu(), Matmul::of(S));
    let (handle, [a, b, c, d], compute) =
        (matmul.handle, matmul.matrices.each_ref().map(|it| it.layout), CUBLAS_COMPUTE_32F);
    let (preference, mut found) =
        (get!(cublasLtMatmulPreferenceCreate(_)), [cublasLtMatmulHeuristicResult_t::default(); 2]);
    let count = get!(cublasLtMatmulAlgoGetHeuristic(
        handle,
        matmul.description,
        a,
        b,
        c,
        d,
        preference,
        2,
        found.as_mut_ptr(),
        _
    ));
    assert_eq!((count, found.map(|it| it.state), found[0].workspaceSize), (1, [0, CUBLAS_STATUS_NOT_INITIALIZED], 0));
    ok!(matmul.start_with(matmul.addresses(), &found[0].algo));
    matmul.expect_sum();
    fails!(matmul.start_with(matmul.addresses(), &found[1].algo), CUBLAS_STATUS_INVALID_VALUE);

    assert_eq!(get!(cublasLtMatmulAlgoGetIds(handle, compute, 0, 0, 0, 0, 0, 1, _, _)), (0, 1));
    assert_eq!(get!(cublasLtMatmulAlgoGetIds(handle, compute, 0, 1, 0, 0, 0, 1, _, _)).1, 0);
    let mut algorithm = get!(cublasLtMatmulAlgoInit(handle, compute, 0, 0, 0, 0, 0, 0, _));
    set("MatmulAlgoConfig", &raw mut algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, 3);
    assert_eq!(get!(cublasLtMatmulAlgoCheck(handle, matmul.description, a, b, c, d, &algorithm, _)).wavesCount, 1.0);
    let mut values = [0_u32; 2];
    let [splits, modes] = values.each_mut().map(|value| std::ptr::from_mut(value).cast());
    assert_eq!(
        get!(cublasLtMatmulAlgoConfigGetAttribute(&algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, splits, 4, _)),
        4
    );
    assert_eq!(
        get!(cublasLtMatmulAlgoCapGetAttribute(&algorithm, CUBLASLT_ALGO_CAP_POINTER_MODE_MASK, modes, 4, _)),
        4
    );
    assert_eq!(values, [3, 31]);
    ok!(cublasLtMatmulPreferenceDestroy(preference));
}
