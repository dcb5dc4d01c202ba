//! Bad arguments, and what is not supported.

use crate::support::*;

#[test]
fn bad_descriptors_are_not_made() {
    let out = Slot::default();
    let statuses = [
        plain!("CreateDnVec", out, -1, 256, S),
        plain!("CreateDnVec", 0, 1, 256, S),
        plain!("CreateDnVec", out, 1, 256, 99),
        plain!("CreateSpVec", out, 2, 3, 256, 256, 2, 0, S),
        plain!("CreateDnMat", out, 3, 1, 2, 256, S, BY_COLUMNS),
        plain!("CreateDnMat", out, 1, 3, 2, 256, S, BY_ROWS),
        plain!("CreateDnMat", out, 1, 1, 1, 256, S, 0),
        plain!("CreateCsr", out, 2, 2, 5, 256, 256, 256, 2, 2, 0, S),
        plain!("CreateCsr", out, -2, -2, 1, 256, 256, 256, 2, 2, 0, S),
        plain!("CreateCoo", out, 2, 2, 1, 256, 256, 256, 2, 2, S),
        plain!("CreateBsr", out, 2, 2, 1, 0, 2, 256, 256, 256, 2, 2, 0, S, BY_ROWS),
    ];
    assert_eq!((statuses, out.get()), ([INVALID; 11], 0));
    if is_cuhip() {
        assert_eq!(plain!("CreateCoo", out, 2, 2, 1, 256, 256, 256, CUSPARSE_INDEX_16U, 0, S), UNSUPPORTED);
    }
}

#[test]
fn generic_operations_check_their_operands_and_change_nothing() {
    only_if!(is_cuhip(), "cuhip");
    let sparse = sparse();
    let (one, a, size) =
        (Array::of(S, &[1.0]), Stored::new(S, &thin(S, 3, 3), Layout::csr(0)).descriptor(), Slot::default());
    let [(result, y), (_, long), (_, double)] =
        [(S, 3), (S, 4), (D, 3)].map(|(kind, length)| vector(kind, &full(kind, length, 1)));
    let (null, plan, product) =
        (create!("CreateDnVec", 3, 0, S), create!("SpSV_createDescr"), create!("SpGEMM_createDescr"));
    let invalid = [
        plain!("SpMV", 0, N, one, a, y, one, y, S, 0, 0),
        attempt!(sparse, "SpMV", N, one, a, long, one, y, S, 0, 0),
        attempt!(sparse, "SpMV", 3, one, a, y, one, y, S, 0, 0),
        attempt!(sparse, "SpMV", N, 0, a, y, one, y, S, 0, 0),
        attempt!(sparse, "SpMV", N, one, y, y, one, y, S, 0, 0),
        attempt!(sparse, "SpMV", N, one, a, null, one, y, S, 0, 0),
        attempt!(sparse, "SpMV", N, one, a, y, one, y, S, 99, 0),
        attempt!(sparse, "SpMV_bufferSize", N, one, a, y, one, y, S, 0, 0),
        attempt!(sparse, "SpSV_solve", N, one, a, y, y, S, 0, plan),
        attempt!(sparse, "SpSV_analysis", N, one, a, y, y, S, 0, plan, 0),
        attempt!(sparse, "SpGEMM_copy", N, N, one, a, a, one, a, S, 0, product),
    ];
    assert_eq!(invalid, [INVALID; 11]);
    let (tall, high) = (
        create!("CreateCsr", 1_i64 << 31, 3, 1, 256, 256, 256, 3, 3, 0, S),
        create!("CreateDnVec", 1_i64 << 31, 256, S),
    );
    let unsupported = [
        attempt!(sparse, "SpMV", N, one, a, double, one, y, S, 0, 0),
        attempt!(sparse, "SpMV", N, one, a, y, one, y, D, 0, 0),
        attempt!(sparse, "SpMV", N, one, tall, y, one, high, S, 0, 0),
        attempt!(sparse, "SpGEMM_workEstimation", TRANSPOSE, N, one, a, a, one, a, S, 0, product, size, 0),
    ];
    assert_eq!(unsupported, [UNSUPPORTED; 4]);
    let status = attempt!(sparse, "SpGEMM_compute", N, N, one, a, a, one, a, S, 0, product, size, result);
    assert_eq!(status, CUSPARSE_STATUS_INSUFFICIENT_RESOURCES);
    result.expect_changes([]);
}

#[test]
fn legacy_functions_check_their_operands_and_change_nothing() {
    only_if!(is_cuhip(), "cuhip");
    let sparse = sparse();
    let (one, x, of, info, size) =
        (Array::of(S, &[1.0]), Array::some(S, 16), described(0), create!("CreateCsric02Info"), Slot::default());
    let invalid = [
        attempt!(sparse, "Sbsrmv", 0, N, -1, 1, 1, one, of, x, x, x, 2, x, one, x),
        attempt!(sparse, "Sbsrmv", 0, N, 1, 1, 1, one, of, x, x, x, 0, x, one, x),
        attempt!(sparse, "Sbsrmv", 2, N, 1, 1, 1, one, of, x, x, x, 2, x, one, x),
        attempt!(sparse, "Sbsrmv", 0, N, 1, 1, 1, one, 0, x, x, x, 2, x, one, x),
        attempt!(sparse, "Sbsrmv", 0, N, 1, 1, 1, one, of, x, x, x, 2, 0, one, x),
        attempt!(sparse, "Sgtsv2", 4, 1, x, x, x, x, 3, x),
        attempt!(sparse, "SgtsvInterleavedBatch", 3, 4, x, x, x, x, 1, x),
        attempt!(sparse, "Scsrilu02_bufferSize", 1, 1, of, x, x, x, info, size),
        attempt!(sparse, "Scsric02_bufferSize", 1, 1, of, x, x, x, info, 0),
        attempt!(sparse, "Scsric02", 1, 1, of, x, x, x, info, 0, x),
        attempt!(sparse, "Xcsrsort_bufferSizeExt", 1, 1, 1, x, x, 0),
        plain!("DestroyBsrsv2Info", info),
    ];
    assert_eq!(invalid, [INVALID; 12]);
    set!("DestroyCsric02Info", info);
    let (one, info) = (Array::of(C, &[1.0]), create!("CreateBsrsm2Info"));
    let unsupported = [
        attempt!(sparse, "Cgemvi", ADJOINT, 2, 2, one, x, 2, 1, x, x, one, x, 0, x),
        attempt!(sparse, "Sbsrmv", 0, TRANSPOSE, 1, 1, 1, one, of, x, x, x, 2, x, one, x),
        attempt!(sparse, "Sbsrxmv", 0, TRANSPOSE, 1, 1, 1, 1, one, of, x, x, x, x, x, 2, x, one, x),
        attempt!(sparse, "Cbsrmm", 0, TRANSPOSE, N, 1, 2, 1, 1, one, of, x, x, x, 2, x, 2, one, x, 2),
        attempt!(sparse, "Cbsrmm", 0, N, ADJOINT, 1, 2, 1, 1, one, of, x, x, x, 2, x, 2, one, x, 2),
        attempt!(sparse, "Cbsrsm2_analysis", 0, ADJOINT, N, 1, 1, 1, of, x, x, x, 2, info, 0, x),
    ];
    assert_eq!(unsupported, [UNSUPPORTED; 6]);
    set!("SetMatType", of, CUSPARSE_MATRIX_TYPE_SYMMETRIC);
    assert_eq!(
        attempt!(sparse, "Sbsrmv", 0, N, 1, 1, 1, one, of, x, x, x, 2, x, one, x),
        CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED
    );
    x.expect_changes([]);
}
