//! Attributes, and what the library says of itself.

use crate::support::*;

#[test]
fn attributes_read_back_on_the_heap_and_in_place() {
    let _gpu = gpu();
    type Case<'a> = (&'a str, &'a [&'a dyn Passed], u32, Kind, f64);
    let cases: [Case; 5] = [
        ("MatrixLayout", &[&S, &3, &4, &5], CUBLASLT_MATRIX_LAYOUT_LD, I64, 5.0),
        ("MatmulDesc", &[&CUBLAS_COMPUTE_64F, &D], CUBLASLT_MATMUL_DESC_SCALE_TYPE, I32, 1.0),
        ("MatrixTransformDesc", &[&H], CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE, I32, 2.0),
        ("MatmulPreference", &[], CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, I32, 256.0),
        ("EmulationDesc", &[], CUBLASLT_EMULATION_DESC_STRATEGY, I32, 0.0),
    ];
    for (family, given, attribute, kind, first) in cases {
        let with =
            |verb: &str, arguments: &[&dyn Passed]| call("cublaslt", &format!("cublasLt{family}{verb}"), arguments);
        let (made, own, written, size) =
            (Array::of(I64, &[0.0]), Array::of(I64, &[0.0; 32]), Array::of(I64, &[0.0]), kind.bytes());
        if is_cuhip() {
            fails!(with("GetAttribute", &[&own, &attribute, &0, &0, &written]), CUBLAS_STATUS_INVALID_VALUE);
        }
        fails!(with("Init_internal", &[&[&own as &dyn Passed, &4], given].concat()), CUBLAS_STATUS_ALLOC_FAILED);
        ok!(with("Init_internal", &[&[&own as &dyn Passed, &256], given].concat()));
        ok!(with("Create", &[&[&made as &dyn Passed], given].concat()));
        let made = made.read()[0].re as u64;
        for descriptor in [made, own.address] {
            let value = Array::of(kind, &[77.0]);
            ok!(with("GetAttribute", &[&descriptor, &attribute, &0, &0, &written]));
            written.expect([size as f64]);
            ok!(with("GetAttribute", &[&descriptor, &attribute, &value, &size, &0]));
            value.expect([first]);
            fails!(with("SetAttribute", &[&descriptor, &attribute, &value, &(size + 1)]), CUBLAS_STATUS_INVALID_VALUE);
            fails!(with("SetAttribute", &[&descriptor, &999, &value, &size]), CUBLAS_STATUS_INVALID_VALUE);
            ok!(with("SetAttribute", &[&descriptor, &attribute, &Array::of(kind, &[4.0]), &size]));
            ok!(with("GetAttribute", &[&descriptor, &attribute, &value, &size, &0]));
            value.expect([4.0]);
        }
        ok!(with("Destroy", &[&made]));
    }
}

#[test]
fn the_library_describes_itself() {
    only_if!(is_cuhip(), "cuhip");
    let _gpu = gpu();
    assert_eq!((status!(cublasLtGetVersion()), get!(cublasLtGetProperty(MINOR_VERSION, _))), (130_100, 1));
    assert_eq!(status!(cublasLtGetCudartVersion()), 13_000);
    assert_eq!(status!(CStr::from_ptr(cublasLtGetStatusName(15))), c"CUBLAS_STATUS_NOT_SUPPORTED");
    assert_eq!(status!(CStr::from_ptr(cublasLtGetStatusString(15))), c"this is not supported");
    ok!(cublasLtHeuristicsCacheSetCapacity(5));
    assert_eq!(get!(cublasLtHeuristicsCacheGetCapacity(_)), 5);
}
