//! `cuFunc*`: attributes and parameters.

use crate::support::*;

#[track_caller]
fn attribute(function: CUfunction, attribute: CUfunction_attribute) -> i32 {
    get!(cuFuncGetAttribute(_, attribute, function))
}

#[test]
fn attributes_are_nvidias() {
    let gpu = gpu();
    let module = gpu.module(&assorted());
    let tiled = gpu.function(module, "tiled");
    for (which, value) in [
        (CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024),
        (CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 256),
        (CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, 16),
        (CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 0),
        (CU_FUNC_ATTRIBUTE_PTX_VERSION, 75),
        (CU_FUNC_ATTRIBUTE_BINARY_VERSION, 86),
        (CU_FUNC_ATTRIBUTE_CACHE_MODE_CA, 0),
        (CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 49152 - 256),
        (CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, -1),
        (CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, 0),
    ] {
        assert_eq!(attribute(tiled, which), value, "attribute {which}");
    }
    assert!((1..=32).contains(&attribute(tiled, CU_FUNC_ATTRIBUTE_NUM_REGS)));
    fails!(cuFuncGetAttribute(&mut 0, CU_FUNC_ATTRIBUTE_MAX, tiled), CUDA_ERROR_INVALID_VALUE);
    let most_threads = |name| attribute(gpu.function(module, name), CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    assert_eq!(["bounded", "shaped"].map(most_threads), [96, 1024]);
}

#[test]
fn an_array_with_a_variable_index_is_local_memory() {
    let gpu = gpu();
    let body =
        ".local .align 4 .b8 array[4000]; mov.u64 %rd0, array; mov.u32 %r0, %tid.x; mad.wide.u32 %rd1, %r0, 4, %rd0;
        st.local.u32 [%rd1], 5; ld.local.u32 %value, [array];";
    let function = gpu.kernel(&ptx(&[&entry("indexed", "", body)]), "indexed");
    assert!(attribute(function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES) >= 4000);
    assert_eq!(run(&gpu, function), 5);
}

#[test]
fn the_dynamic_shared_limit_governs_launches() {
    const LIMIT: CUfunction_attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    let gpu = gpu();
    let (function, out) = (gpu.kernel(&assorted(), "tiled"), gpu.zeros(4));
    let launch = |bytes: i32| gpu.try_launch(function, 1, 1, bytes as u32, CUstream::NULL, params![out]);
    let most = get!(cuDeviceGetAttribute(_, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 0)) - 256;
    fails!(launch(most), CUDA_ERROR_INVALID_VALUE);
    for limit in [most, 100] {
        ok!(cuFuncSetAttribute(function, LIMIT, limit));
        assert_eq!(
            (attribute(function, LIMIT), launch(limit), launch(limit + 1)),
            (limit, 0, CUDA_ERROR_INVALID_VALUE)
        );
    }
    for limit in [-1, most + 1] {
        fails!(cuFuncSetAttribute(function, LIMIT, limit), CUDA_ERROR_INVALID_VALUE);
    }
    assert_eq!(gpu.read::<u32>(out, 1), [1]);
}

#[test]
fn preferences_are_checked_and_change_no_result() {
    const CARVEOUT: CUfunction_attribute = CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
    let gpu = gpu();
    let function = gpu.kernel(&assorted(), "tiled");
    assert_eq!([-2, -1, 101, 100].map(|value| status!(cuFuncSetAttribute(function, CARVEOUT, value))), [1, 0, 1, 0]);
    assert_eq!([0, 1, 2, 3, 4].map(|value| status!(cuFuncSetCacheConfig(function, value))), [0, 0, 0, 0, 1]);
    assert_eq!([0, 1, 2, 3].map(|value| status!(cuFuncSetSharedMemConfig(function, value))), [0, 0, 0, 1]);
    fails!(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS, 1), CUDA_ERROR_INVALID_VALUE);
    fails!(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, 2), CUDA_ERROR_NOT_SUPPORTED);
    assert_eq!((attribute(function, CARVEOUT), run(&gpu, function)), (100, 1));
}

#[test]
fn parameters_keep_ptxs_offsets() {
    let gpu = gpu();
    let function = gpu.kernel(&assorted(), "mixed");
    let layout = [0, 1, 2, 3].map(|index| get!(cuFuncGetParamInfo(function, index, _, _)));
    assert_eq!(layout, [(0, 1), (8, 8), (16, 2), (32, 20)]);
    assert_eq!(get!(cuFuncGetParamInfo(function, 1, _, null_mut())), 8);
    fails!(cuFuncGetParamInfo(function, 4, &mut 0, &mut 0), CUDA_ERROR_INVALID_VALUE);
    fails!(cuFuncGetParamInfo(function, 0, null_mut(), &mut 0), CUDA_ERROR_INVALID_VALUE);
}

#[test]
fn a_native_kernel_is_described_by_its_metadata() {
    let gpu = gpu();
    let source = r#"extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 128))) void native(char a, int *out) {
        __attribute__((shared)) volatile int tile[16];
        tile[a] = __builtin_amdgcn_workgroup_size_x();
        *out = tile[1];
    }"#;
    let function = gpu.function(load(amd::code_object(&amd::processor(), source)).unwrap(), "native");
    let described = [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES];
    assert_eq!(described.map(|which| attribute(function, which)), [128, 64]);
    assert_eq!([0, 1].map(|index| get!(cuFuncGetParamInfo(function, index, _, _))), [(0, 1), (8, 8)]);
    fails!(cuFuncGetParamInfo(function, 2, &mut 0, &mut 0), CUDA_ERROR_INVALID_VALUE);
}
