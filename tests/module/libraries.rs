//! `cuLibrary*` and `cuKernel*`: code that belongs to no context.

use crate::support::*;

const LIMIT: CUfunction_attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;

#[track_caller]
fn kernel(library: CUlibrary, name: &CStr) -> CUkernel {
    get!(cuLibraryGetKernel(_, library, name.as_ptr()))
}

#[test]
fn a_kernel_runs_directly_and_through_its_function() {
    let gpu = gpu();
    let library = library(counting());
    let (bump, module) = (kernel(library, c"bump"), get!(cuLibraryGetModule(_, library)));
    let function = get!(cuKernelGetFunction(_, bump));
    assert_eq!([run(&gpu, as_function(bump)), run(&gpu, function)], [8, 9]);
    assert_eq!((function, bump), (gpu.function(module, "bump"), kernel(library, c"bump")));
    let (counter, size) = get!(cuLibraryGetGlobal(_, _, library, c"counter".as_ptr()));
    assert_eq!((gpu.read::<u32>(counter, 1), size), (vec![9], 4));
    fails!(cuLibraryGetKernel(&mut CUkernel::default(), library, c"absent".as_ptr()), CUDA_ERROR_NOT_FOUND);
    fails!(cuModuleUnload(module), CUDA_ERROR_NOT_PERMITTED);

    ok!(cuLibraryUnload(library));
    let stale = [
        status!(cuLibraryUnload(library)),
        status!(cuLibraryGetKernelCount(&mut 0, library)),
        status!(cuKernelGetFunction(&mut CUfunction::default(), bump)),
        status!(cuModuleGetFunctionCount(&mut 0, module)),
        gpu.try_launch(function, 1, 1, 0, CUstream::NULL, params![0_u64]),
        gpu.try_launch(as_function(bump), 1, 1, 0, CUstream::NULL, params![0_u64]),
    ];
    assert_eq!(stale, [CUDA_ERROR_INVALID_HANDLE; _]);
}

#[test]
fn a_file_loads_and_describes_its_kernels_with_no_context() {
    let (gpu, folder, none) = (gpu(), tempdir().unwrap(), null_mut());
    get!(cuCtxPopCurrent_v2(_));
    let path = c_path(&write(&folder, "library", assorted()));
    let library = get!(cuLibraryLoadFromFile(_, path.as_ptr(), null_mut(), none, 0, null_mut(), none, 0));
    folder.close().unwrap();
    assert_eq!(get!(cuLibraryGetKernelCount(_, library)), 4);
    let mut kernels = [CUkernel::NULL; 4];
    ok!(cuLibraryEnumerateKernels(kernels.as_mut_ptr(), 4, library));
    assert_eq!(kernels.map(|kernel| text(get!(cuKernelGetName(_, kernel)))), ["tiled", "bounded", "shaped", "mixed"]);
    assert_eq!(get!(cuKernelGetLibrary(_, kernels[0])), library);
    assert_eq!(get!(cuKernelGetAttribute(_, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernels[0], 0)), 256);

    fails!(cuKernelGetParamInfo(kernels[3], 3, &mut 0, &mut 0), CUDA_ERROR_INVALID_CONTEXT);
    fails!(cuKernelGetFunction(&mut CUfunction::default(), kernels[0]), CUDA_ERROR_INVALID_CONTEXT);
    fails!(cuLibraryGetModule(&mut CUmodule::default(), library), CUDA_ERROR_INVALID_CONTEXT);
    fails!(cuLibraryGetGlobal(&mut 0, &mut 0, library, c"table".as_ptr()), CUDA_ERROR_INVALID_CONTEXT);
    let missing = status!(cuLibraryLoadFromFile(
        &mut CUlibrary::default(),
        path.as_ptr(),
        null_mut(),
        none,
        0,
        null_mut(),
        none,
        0
    ));
    assert_eq!(missing, CUDA_ERROR_FILE_NOT_FOUND);
    ok!(cuCtxPushCurrent_v2(gpu.context));
    assert_eq!(get!(cuKernelGetParamInfo(kernels[3], 3, _, _)), (32, 20));
}

#[test]
fn a_bad_image_is_reported_at_its_first_use() {
    let _gpu = gpu();
    for (image, code) in [(broken(), CUDA_ERROR_INVALID_PTX), ("plain words".into(), CUDA_ERROR_INVALID_IMAGE)] {
        let library = library(image);
        fails!(cuLibraryGetKernel(&mut CUkernel::default(), library, c"answer".as_ptr()), code);
        ok!(cuLibraryUnload(library));
    }
}

#[test]
fn each_context_has_its_own_variables_but_for_managed_ones() {
    let gpu = gpu();
    let library = library(counting());
    let [bump, peek_managed] = [c"bump", c"peek_managed"].map(|name| as_function(kernel(library, name)));
    let (managed, size) = get!(cuLibraryGetManaged(_, _, library, c"shared_by_all".as_ptr()));
    // SAFETY: the variable is managed, and no kernel is running.
    assert_eq!((size, unsafe { (managed as *mut u32).replace(10) }), (4, 9));
    assert_eq!([run(&gpu, bump), run(&gpu, bump)], [8, 9]);
    for device in (0..get!(cuDeviceGetCount(_))).cycle().take(6) {
        let context = get!(cuCtxCreate_v2(_, 0, device));
        assert_eq!([run(&gpu, bump), run(&gpu, peek_managed)], [8, 10]);
        ok!(cuCtxDestroy_v2(context));
    }
    assert_eq!([run(&gpu, bump), run(&gpu, peek_managed)], [10, 10]);
    fails!(cuLibraryGetManaged(&mut 0, &mut 0, library, c"counter".as_ptr()), CUDA_ERROR_NOT_FOUND);
    ok!(cuLibraryUnload(library));
}

#[test]
fn a_library_outlives_a_reset_and_the_bytes_that_it_came_from() {
    let gpu = gpu();
    let images = [answer(1).into_bytes(), amd::answer_object(&amd::processor(), 2)];
    let kernels = images.map(|image| as_function(kernel(library(image), c"answer")));
    for _ in 0..2 {
        ok!(cuCtxSetCurrent(get!(cuDevicePrimaryCtxRetain(_, 0))));
        assert_eq!(kernels.map(|kernel| run(&gpu, kernel)), [1, 2]);
        ok!(cuDevicePrimaryCtxRelease_v2(0));
    }
}

#[test]
fn a_functions_setting_comes_before_its_kernels() {
    let _gpu = gpu();
    let kernel = kernel(library(assorted()), c"tiled");
    let function = get!(cuKernelGetFunction(_, kernel));
    let limits = || (get!(cuKernelGetAttribute(_, LIMIT, kernel, 0)), get!(cuFuncGetAttribute(_, LIMIT, function)));
    ok!(cuKernelSetAttribute(LIMIT, 100, kernel, 0));
    assert_eq!(limits(), (100, 100));
    ok!(cuFuncSetAttribute(function, LIMIT, 200));
    ok!(cuKernelSetAttribute(LIMIT, 300, kernel, 0));
    assert_eq!(limits(), (300, 200));
    for other in 1..get!(cuDeviceGetCount(_)) {
        assert_eq!(get!(cuKernelGetAttribute(_, LIMIT, kernel, other)), 49152 - 256);
    }
    fails!(cuKernelSetAttribute(LIMIT, 1, kernel, 999), CUDA_ERROR_INVALID_DEVICE);
    fails!(cuFuncSetAttribute(as_function(kernel), LIMIT, 1), CUDA_ERROR_INVALID_HANDLE);
}

#[test]
fn a_kernels_cache_preference_is_checked_and_changes_no_result() {
    let gpu = gpu();
    let kernel = kernel(library(assorted()), c"tiled");
    ok!(cuKernelSetCacheConfig(kernel, CU_FUNC_CACHE_PREFER_L1, 0));
    fails!(cuKernelSetCacheConfig(kernel, 9, 0), CUDA_ERROR_INVALID_VALUE);
    assert_eq!(run(&gpu, as_function(kernel)), 1);
}

#[test]
fn a_kernels_first_launch_may_be_captured() {
    let gpu = gpu();
    // With no context yet, even the variables are left for the first launch.
    get!(cuCtxPopCurrent_v2(_));
    let library = library(counting());
    let kernel = get!(cuLibraryEnumerateKernels(_, 1, library));
    ok!(cuCtxPushCurrent_v2(gpu.context));
    let (stream, out) = (get!(cuStreamCreate(_, CU_STREAM_DEFAULT)), gpu.zeros(4));
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    ok!(gpu.try_launch(as_function(kernel), 1, 1, 0, stream, params![out]));
    let graph = get!(cuGraphInstantiateWithFlags(_, get!(cuStreamEndCapture(stream, _)), 0));
    for expected in [0, 8, 9] {
        assert_eq!(gpu.read::<u32>(out, 1), [expected]);
        ok!(cuGraphLaunch(graph, stream));
    }
}

#[test]
fn library_options_are_checked() {
    let gpu = gpu();
    let (image, mut library) = (terminated(answer(1)), CUlibrary::NULL);
    let results = [99, CU_LIBRARY_BINARY_IS_PRESERVED].map(|mut option| {
        let value = &mut std::ptr::dangling_mut();
        status!(cuLibraryLoadData(
            &mut library,
            image.as_ptr().cast(),
            null_mut(),
            null_mut(),
            0,
            &mut option,
            value,
            1
        ))
    });
    assert_eq!(results, [CUDA_ERROR_INVALID_VALUE, CUDA_SUCCESS]);
    assert_eq!(run(&gpu, as_function(kernel(library, c"answer"))), 1);
}
