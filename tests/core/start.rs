//! Loading the library, `cuInit`, and what a user is told when it cannot work.

use std::collections::BTreeSet;

use cuhip_testkit::*;
use object::{Object, ObjectSymbol};

#[test]
fn exactly_cudas_names_are_exported() {
    let bytes = std::fs::read(dist().join("lib/libcuda.so.1")).unwrap();
    let library = object::read::elf::ElfFile64::<object::Endianness>::parse(&*bytes).unwrap();
    let defined = library.dynamic_symbols().filter(|symbol| symbol.is_definition());
    let exported: BTreeSet<&str> = defined.map(|symbol| symbol.name().unwrap()).collect();
    assert_eq!(exported, include_str!("../../mapping/cuda/inventory/exports.txt").lines().collect());
    assert_eq!(exported.len(), 679);
}

#[test]
fn only_version_and_error_texts_work_before_init() {
    isolated(&[], || {
        let calls = record_hip(|| {
            assert_eq!(get!(cuDriverGetVersion(_)), 13000);
            fails!(cuDeviceGetCount(&mut 0), CUDA_ERROR_NOT_INITIALIZED);
            fails!(cuMemAlloc_v2(&mut 0, 4), CUDA_ERROR_NOT_INITIALIZED);
            fails!(cuStreamQuery(CUstream::NULL), CUDA_ERROR_NOT_INITIALIZED);
            fails!(cuInit(1), CUDA_ERROR_INVALID_VALUE);
        });
        assert!(calls.is_empty(), "{calls:?}");
        ok!(cuInit(0));
        assert!(get!(cuDeviceGetCount(_)) > 0);
    });
}

#[test]
fn errors_have_cudas_names() {
    let text = |pointer: *const c_char| status!(CStr::from_ptr(pointer)).to_str().unwrap();
    assert_eq!(text(get!(cuGetErrorName(2, _))), "CUDA_ERROR_OUT_OF_MEMORY");
    assert_eq!(text(get!(cuGetErrorString(2, _))), "out of memory");
    for &(name, code) in enum_constants("CUresult") {
        assert_eq!(text(get!(cuGetErrorName(code as _, _))), name.to_str().unwrap());
        assert_ne!(text(get!(cuGetErrorString(code as _, _))), "");
    }
    fails!(cuGetErrorName(9, &mut null()), CUDA_ERROR_INVALID_VALUE);
}

#[test]
fn with_no_rocm_init_says_where_it_looked_and_what_to_do() {
    let empty = tempfile::tempdir().unwrap();
    let child = isolated(&[("CUHIP_ROCM_PATH", empty.path().to_str().unwrap())], || {
        fails!(cuInit(0), CUDA_ERROR_NO_DEVICE);
        fails!(cuInit(0), CUDA_ERROR_NO_DEVICE);
        fails!(cuDeviceGetCount(&mut 0), CUDA_ERROR_NOT_INITIALIZED);
    });
    assert_eq!(child.stderr.matches("cuInit").count(), 1, "{}", child.stderr);
    for part in ["libamdhip64", empty.path().to_str().unwrap(), "Set CUHIP_ROCM_PATH"] {
        assert!(child.stderr.contains(part), "{}", child.stderr);
    }
}

#[test]
fn with_no_gpu_init_says_what_to_check() {
    let child = isolated(&[("HIP_VISIBLE_DEVICES", "99")], || fails!(cuInit(0), CUDA_ERROR_NO_DEVICE));
    assert!(child.stderr.contains("/dev/kfd") && child.stderr.contains("cuhip doctor"), "{}", child.stderr);
}

#[test]
fn a_hip_that_is_too_old_or_too_new_is_named() {
    for (number, result, named) in [(50_700_000, CUDA_ERROR_NO_DEVICE, "HIP 5.7"), (90_100_000, 0, "HIP 9.1")] {
        let child = isolated(&[], || {
            let claim_version = move |call: &HipCall| {
                (call.name == "hipRuntimeGetVersion").then(|| {
                    status!((call.arguments()[0] as *mut i32).write(number));
                    hip::hipSuccess
                })
            };
            failing_hip(claim_version, || fails!(cuInit(0), result));
        });
        assert!(child.stderr.contains(named), "{}", child.stderr);
    }
}

#[test]
fn every_refused_symbol_gives_its_reason_once() {
    let refused = || {
        let symbols = cuhip_catalog::named("cuda").unwrap().symbols.iter();
        symbols
            .filter(|symbol| symbol.name != "cuGetExportTable")
            .filter_map(|symbol| Some((symbol.name, symbol.refusal?)))
    };
    let child = isolated(&[], || {
        for (name, _) in refused().chain(refused()) {
            // These read no argument.
            let function = status!(std::mem::transmute::<*mut c_void, extern "C" fn() -> CUresult>(symbol(name)));
            fails!(function(), CUDA_ERROR_NOT_SUPPORTED);
        }
    });
    let expected = refused().map(|(name, reason)| format!("cuhip: {name}: CUDA_ERROR_NOT_SUPPORTED: {reason}\n"));
    assert_eq!(child.stderr, expected.collect::<String>());
}

#[test]
fn hips_own_result_codes_become_cudas() {
    let gpu = gpu();
    let event = gpu.event();
    for (from_hip, for_program) in [
        (hip::hipErrorInvalidConfiguration, CUDA_ERROR_INVALID_VALUE),
        (hip::hipErrorInvalidKernelFile, CUDA_ERROR_INVALID_IMAGE),
        (hip::hipErrorRuntimeMemory, CUDA_ERROR_OUT_OF_MEMORY),
        (4242, CUDA_ERROR_UNKNOWN),
    ] {
        failing_hip(move |_| Some(from_hip), || fails!(cuEventQuery(event), for_program));
    }
}
