//! Bad arguments.

use crate::support::*;

#[test]
fn they_are_refused_even_where_there_is_no_work() {
    let blas = blas();
    let (a, one, list) = (Array::some(S, 64), Array::of(S, &[1.0]), Array::some(I64, 1));
    let statuses = [
        attempt!(blas, "Sgemm", N, N, 0, 3, 3, one, a, 0, a, 3, one, a, 1),
        attempt!(blas, "Sgemm_64", CUBLAS_OP_T, N, 2, 2, 3, one, a, 2, a, 3, one, a, 2),
        attempt!(blas, "Sgemm", 7, N, 2, 2, 2, one, a, 2, a, 2, one, a, 2),
        attempt!(blas, "Sgemm", N, N, 2, 2, 2, 0, a, 2, a, 2, one, a, 2),
        attempt!(blas, "SgemmBatched", N, N, 2, 2, 2, one, list, 2, list, 2, one, list, 2, -1),
        attempt!(blas, "Sgemv", N, 2, 2, one, a, 1, a, 1, one, a, 1),
        attempt!(blas, "Strsv", UPPER, N, 0, 2, a, 2, a, 0),
        attempt!(blas, "Sgbmv", N, 2, 2, 1, 1, one, a, 2, a, 1, one, a, 1),
        attempt!(blas, "Sspr", CUBLAS_FILL_MODE_FULL, 0, one, a, 1, a),
        attempt!(blas, "Ssyrk", UPPER, N, 0, 2, one, a, 0, one, a, 1),
        attempt!(blas, "Strsm", CUBLAS_SIDE_RIGHT, UPPER, N, 0, 2, 3, one, a, 2, a, 2),
        attempt!(blas, "Strmv", UPPER, N, 2, 2, a, 2, a, 1),
        attempt!(blas, "Sgeam", N, N, 0, 2, one, a, 0, one, a, 1, a, 1),
        attempt!(blas, "SgetrfBatched", -1, list, 1, 0, a, 1),
        attempt!(blas, "SmatinvBatched", 33, list, 33, list, 33, a, 1),
        attempt!(blas, "Stpttr", UPPER, 3, a, a, 2),
    ];
    assert_eq!(statuses, [CUBLAS_STATUS_INVALID_VALUE; _]);
    run!(blas, "Sgemv", N, 0, 2, one, a, 0, a, 1, one, a, 1);
    run!(blas, "Sgemv_64", N, 2, 0, one, a, 0, a, 1, one, a, 1);
    for ([input, output], compute) in
        [([S, H], CUBLAS_COMPUTE_32F), ([T, T], CUBLAS_COMPUTE_16F), ([D, D], CUBLAS_COMPUTE_32F)]
    {
        let status =
            attempt!(blas, "GemmEx", N, N, 2, 2, 2, one, a, input, 2, a, input, 2, one, a, output, 2, compute, -1);
        assert_eq!(status, CUBLAS_STATUS_NOT_SUPPORTED);
    }
    a.expect_changes([]);
}
