//! Sums of matrices of any orders and types.

use crate::support::*;

#[test]
fn orders_and_types_are_converted() {
    let _gpu = gpu();
    let handle = get!(cublasLtCreate(_));
    for (scale, [a, b, c], operation, has_b) in
        [(S, [I8, H, T], CUBLAS_OP_T, true), (Z, [Z, C, Z], CUBLAS_OP_C, true), (D, [D; 3], CUBLAS_OP_N, false)]
    {
        let description = get!(cublasLtMatrixTransformDescCreate(_, scale as u32));
        set("MatrixTransformDesc", description, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA, operation);
        let (a, b, c) =
            (Laid::some(a, SIZES, operation, COLUMNS), Laid::some(b, SIZES, 0, COLUMNS), Laid::some(c, SIZES, 0, ROWS));
        let (alpha, beta) = (Array::scalar(scale), if has_b { Array::scalar(scale) } else { Array::of(scale, &[0.0]) });
        let (second, layout) = if has_b { (b.array.address as _, b.layout) } else { (null(), null_mut()) };
        let (first, out) = (a.array.address as _, c.array.address as _);
        let status = status!(cublasLtMatrixTransform(
            handle,
            description,
            alpha.address as _,
            first,
            a.layout,
            beta.address as _,
            second,
            layout,
            out,
            c.layout,
            CUstream::NULL
        ));
        if has_run(status) {
            c.expect(|index| {
                a.dense(index).operated(operation).scaled(alpha.values[0]).plus(&b.dense(index).scaled(beta.values[0]))
            });
        }
        ok!(cublasLtMatrixTransformDescDestroy(description));
    }
    ok!(cublasLtDestroy(handle));
}
