//! Handles, settings, copies, and what the library says of itself.

use crate::gemm::Operands;
use crate::support::*;

#[test]
fn settings_read_back() {
    let blas = blas();
    for (name, first, valid, invalid) in [
        ("PointerMode", 0, 1, Some(2)),
        ("AtomicsMode", 0, 1, Some(2)),
        ("MathMode", 0, 19, Some(99)),
        ("SmCountTarget", 0, 2, Some(-1)),
        ("EmulationStrategy", 0, 2, Some(3)),
        ("EmulationSpecialValuesSupport", 0xffff, 2, Some(-1)),
        ("FixedPointEmulationMantissaControl", 0, 1, Some(2)),
        ("FixedPointEmulationMaxMantissaBitCount", 0, 55, Some(-1)),
        ("FixedPointEmulationMantissaBitOffset", 0, -4, None),
    ] {
        let value = Array::of(I32, &[77.0]);
        run!(blas, "Get{name}", value);
        value.expect([f64::from(first)]);
        run!(blas, "Set{name}", valid);
        invalid
            .into_iter()
            .for_each(|invalid| assert_eq!(attempt!(blas, "Set{name}", invalid), CUBLAS_STATUS_INVALID_VALUE));
        run!(blas, "Get{name}", value);
        value.expect([f64::from(valid)]);
    }
}

#[test]
fn each_major_has_its_version() {
    only_if!(is_cuhip(), "cuhip");
    let _gpu = gpu();
    let parts = [MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL].map(|kind| get!(cublasGetProperty(kind, _)));
    assert_eq!(
        (parts, get!(cublasGetVersion_v2(cublasHandle_t::NULL, _)), status!(cublasGetCudartVersion())),
        ([13, 1, 0], 130_100, 13_000)
    );
    fails!(cublasGetProperty(3, &mut 0), CUBLAS_STATUS_INVALID_VALUE);
    let (older, mut version) = (library_symbol("cublas", 12, "cublasGetVersion_v2"), 0);
    ok!(std::mem::transmute::<*mut c_void, unsafe extern "C" fn(u64, &mut i32) -> u32>(older)(0, &mut version));
    assert_eq!(version, 120_901);
    assert_eq!(status!(CStr::from_ptr(cublasGetStatusName(7))), c"CUBLAS_STATUS_INVALID_VALUE");
    assert_eq!(status!(CStr::from_ptr(cublasGetStatusString(7))), c"an argument is not valid");
}

#[test]
fn a_destroyed_handle_is_refused() {
    only_if!(is_cuhip(), "cuhip");
    let blas = blas();
    let (handle, all) = (get!(cublasCreate_v2(_)), Operands::new([S; 3], 0));
    ok!(cublasDestroy_v2(handle));
    for stale in [handle, cublasHandle_t::NULL] {
        assert_eq!([all.start(stale), status!(cublasDestroy_v2(stale))], [CUBLAS_STATUS_NOT_INITIALIZED; 2]);
    }
    ok!(all.start(blas.handle));
    all.expect(1);
}

#[test]
fn a_small_workspace_is_made_up_for() {
    only_if!(is_cuhip(), "cuhip");
    let (blas, result) = (blas(), Array::scalar(S));
    let (x, space) = (Array::some(S, 100_000), blas.gpu.zeros(512));
    fails!(cublasSetWorkspace_v2(blas.handle, (space + 4) as _, 64), CUBLAS_STATUS_INVALID_VALUE);
    ok!(cublasSetWorkspace_v2(blas.handle, space as _, 64));
    run!(blas, "Sasum", x.values.len(), x, 1, result);
    result.expect([x.values.iter().map(|value| value.re.abs()).sum::<f64>()]);
    assert_eq!(blas.gpu.read::<u8>(space + 64, 448), [0; 448]);
}

#[test]
fn vectors_and_matrices_are_copied() {
    let gpu = gpu();
    let stream = get!(cuStreamCreate(_, 0));
    for (form, is_to_device) in
        ["", "_64", "Async", "Async_64"].into_iter().flat_map(|form| [(form, true), (form, false)])
    {
        let copy = |name: &str, sizes: &[&dyn Passed], steps: [usize; 2], moved: &[(usize, usize)]| {
            let (host, device) = (Array::host(D, &D.samples(12)), Array::some(D, 12));
            let (verb, from, to) = if is_to_device { ("Set", host, device) } else { ("Get", device, host) };
            let rest: [&dyn Passed; 6] = [&8, &from, &steps[0], &to, &steps[1], &stream];
            ok!(call("cublas", &format!("cublas{verb}{name}{form}"), &[sizes, &rest].concat()));
            gpu.synchronize();
            to.expect_changes(moved.iter().map(|&(source, target)| (target, from.values[source])));
        };
        copy("Vector", &[&3], [2, 3], &[(0, 0), (2, 3), (4, 6)]);
        copy("Vector", &[&2], [1, 1], &[(0, 0), (1, 1)]);
        copy("Matrix", &[&2, &2], [3, 4], &[(0, 0), (1, 1), (3, 4), (4, 5)]);
    }
}
