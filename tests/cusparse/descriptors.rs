//! Descriptors, handles and the library itself: what is set reads back. No address here is used.

use std::ffi::CStr;

use crate::support::*;

/// Asserts all that a function writes through the parameters after its first.
#[track_caller]
fn reads<const COUNT: usize>(name: &str, descriptor: u64, expected: [u64; COUNT]) {
    let slots = expected.map(|_| Slot::default());
    let arguments: Vec<&dyn Passed> =
        [&descriptor as _].into_iter().chain(slots.iter().map(|slot| slot as _)).collect();
    assert_eq!(call("cusparse", &format!("cusparse{name}"), &arguments), 0, "{name}");
    assert_eq!(slots.map(|slot| slot.get()), expected, "{name}");
}

/// Changes the values' address, and destroys the descriptor.
fn finish(kind: &str, constant: &str, descriptor: u64) {
    set!("{kind}SetValues", descriptor, 0x900);
    reads(&format!("{constant}{kind}GetValues"), descriptor, [0x900]);
    [descriptor, 0].into_iter().for_each(|descriptor| set!("Destroy{kind}", descriptor));
    if is_cuhip() {
        assert_eq!([plain!("Destroy{kind}", descriptor), plain!("{kind}SetValues", descriptor, 0x900)], [INVALID; 2]);
    }
}

#[test]
fn vectors_and_dense_matrices_read_back() {
    for constant in ["", "Const"] {
        let dense = create!("Create{constant}DnVec", 7, 0x100, Z);
        reads(&format!("{constant}DnVecGet"), dense, [7, 0x100, 5]);
        finish("DnVec", constant, dense);

        let sparse = create!("Create{constant}SpVec", 7, 4, 0x100, 0x200, 3, 1, H);
        reads(&format!("{constant}SpVecGet"), sparse, [7, 4, 0x100, 0x200, 3, 1, 2]);
        reads("SpVecGetIndexBase", sparse, [1]);
        finish("SpVec", constant, sparse);

        let matrix = create!("Create{constant}DnMat", 7, 3, 4, 0x100, D, BY_ROWS);
        reads(&format!("{constant}DnMatGet"), matrix, [7, 3, 4, 0x100, 1, 2]);
        reads("DnMatGetStridedBatch", matrix, [1, 0]);
        set!("DnMatSetStridedBatch", matrix, 5, 40);
        reads("DnMatGetStridedBatch", matrix, [5, 40]);
        finish("DnMat", constant, matrix);
    }
}

#[test]
fn sparse_matrices_read_back() {
    for constant in ["", "Const"] {
        for (name, format) in [("Csr", CSR), ("Csc", CSC)] {
            let matrix = create!("Create{constant}{name}", 7, 5, 9, 0x100, 0x200, 0x300, 3, 3, 1, C);
            reads(&format!("{constant}{name}Get"), matrix, [7, 5, 9, 0x100, 0x200, 0x300, 3, 3, 1, 4]);
            set!("{name}SetPointers", matrix, 0x400, 0x500, 0x600);
            reads(&format!("{constant}{name}Get"), matrix, [7, 5, 9, 0x400, 0x500, 0x600, 3, 3, 1, 4]);
            reads("SpMatGetFormat", matrix, [format.into()]);
            assert_eq!(plain!("CooSetPointers", matrix, 0, 0, 0), INVALID);
            finish("SpMat", constant, matrix);
        }
        let matrix = create!("Create{constant}Coo", 7, 5, 9, 0x100, 0x200, 0x300, 3, 1, C);
        set!("CooSetPointers", matrix, 0x400, 0x500, 0x600);
        reads(&format!("{constant}CooGet"), matrix, [7, 5, 9, 0x400, 0x500, 0x600, 3, 1, 4]);
        set!("CooSetStridedBatch", matrix, 6, 9);
        reads("SpMatGetStridedBatch", matrix, [6]);
        finish("SpMat", constant, matrix);

        let matrix = create!("Create{constant}Bsr", 7, 5, 9, 2, 2, 0x100, 0x200, 0x300, 2, 2, 1, S, BY_ROWS);
        reads("SpMatGetFormat", matrix, [BSR.into()]);
        reads("SpMatGetSize", matrix, [14, 10, 36]);
        reads("SpMatGetIndexBase", matrix, [1]);
        set!("SpMatSetAttribute", matrix, CUSPARSE_SPMAT_DIAG_TYPE, Array::of(I32, &[1.0]), 4);
        for (attribute, expected) in [(CUSPARSE_SPMAT_FILL_MODE, 0.0), (CUSPARSE_SPMAT_DIAG_TYPE, 1.0)] {
            let value = Array::scalar(I32);
            set!("SpMatGetAttribute", matrix, attribute, value, 4);
            value.expect([expected]);
        }
        finish("SpMat", constant, matrix);
    }
}

#[test]
fn a_legacy_descriptor_reads_back() {
    let of = get!(cusparseCreateMatDescr(_));
    let all = || {
        [
            status!(cusparseGetMatType(of)),
            status!(cusparseGetMatFillMode(of)),
            status!(cusparseGetMatDiagType(of)),
            status!(cusparseGetMatIndexBase(of)),
        ]
    };
    for (index, name) in ["Type", "FillMode", "DiagType", "IndexBase"].into_iter().enumerate() {
        assert_eq!(all(), std::array::from_fn(|other| u32::from(other < index)));
        set!("SetMat{name}", of.0, 1);
        assert_eq!(plain!("SetMat{name}", of.0, 4), INVALID);
    }
    assert_eq!(all(), [1; 4]);
    [of.0, 0].into_iter().for_each(|of| set!("DestroyMatDescr", of));
    if is_cuhip() {
        assert_eq!(plain!("DestroyMatDescr", of.0), INVALID);
    }
}

#[test]
fn the_handle_and_the_library_describe_themselves() {
    let sparse = sparse();
    assert_eq!((get!(cusparseGetPointerMode(sparse.handle, _)), get!(cusparseGetStream(sparse.handle, _)).0), (0, 0));
    let (stream, _) = (sparse.own_stream(), sparse.scalars(S, true));
    assert_eq!(
        (get!(cusparseGetPointerMode(sparse.handle, _)), get!(cusparseGetStream(sparse.handle, _))),
        (1, stream)
    );
    let [major, minor, patch] =
        [MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL].map(|part| get!(cusparseGetProperty(part, _)));
    assert_eq!((major, get!(cusparseGetVersion(sparse.handle, _))), (12, 12_000 + 100 * minor + patch));
    assert_eq!(status!(CStr::from_ptr(cusparseGetErrorName(INVALID))), c"CUSPARSE_STATUS_INVALID_VALUE");
    assert_eq!(status!(CStr::from_ptr(cusparseGetErrorString(INVALID))), c"invalid value");
}
