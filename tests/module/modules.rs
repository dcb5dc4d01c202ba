//! `cuModule*`: loading, lookups, ownership and unloading.

use crate::support::client::Process;
use crate::support::*;

#[test]
fn every_load_call_gives_a_module_that_runs() {
    let (gpu, folder) = (gpu(), tempdir().unwrap());
    let file = write(&folder, "a \"name\"\n\u{e9}", answer(1));
    assert_eq!(run_named(&gpu, get!(cuModuleLoad(_, c_path(&file).as_ptr())), "answer"), 1);
    assert!(!Process(std::process::id()).open_files().contains(&file));
    assert_eq!(run_named(&gpu, gpu.module(&answer(2)), "answer"), 2);
    assert_eq!(run_named(&gpu, load(answer(3)).unwrap(), "answer"), 3);
    let fatbin = containers::fatbin(&[containers::fatbin_entry(containers::PTX, 75, 0, answer(4).as_bytes())]);
    assert_eq!(run_named(&gpu, get!(cuModuleLoadFatBinary(_, fatbin.as_ptr().cast())), "answer"), 4);
}

#[test]
fn what_is_not_an_image_is_refused() {
    let (_gpu, mut module) = (gpu(), CUmodule::NULL);
    fails!(cuModuleLoadData(&mut module, null()), CUDA_ERROR_INVALID_VALUE);
    fails!(cuModuleLoadData(null_mut(), terminated(answer(1)).as_ptr().cast()), CUDA_ERROR_INVALID_VALUE);
    fails!(cuModuleLoad(&mut module, null()), CUDA_ERROR_INVALID_VALUE);
    fails!(cuModuleLoad(&mut module, c"/no/such/file".as_ptr()), CUDA_ERROR_FILE_NOT_FOUND);
    fails!(cuModuleLoad(&mut module, c"/dev/null".as_ptr()), CUDA_ERROR_INVALID_IMAGE);
    fails!(cuModuleLoad(&mut module, c"/dev/zero".as_ptr()), CUDA_ERROR_INVALID_IMAGE);
    for text in ["", "plain words", "Mark a kernel with __global__."] {
        refused(text, CUDA_ERROR_INVALID_IMAGE, &["not PTX"]);
    }
    refused(broken(), CUDA_ERROR_INVALID_PTX, &["frobnicate", ":8:"]);
    refused(answer(1).replace("7.0", "99.0"), CUDA_ERROR_UNSUPPORTED_PTX_VERSION, &["99.0"]);
}

#[test]
fn a_name_has_one_function() {
    let (gpu, mut function) = (gpu(), CUfunction::NULL);
    let module = gpu.module(&counting());
    assert_eq!(gpu.function(module, "bump"), gpu.function(module, "bump"));
    assert_ne!(gpu.function(module, "bump"), gpu.function(module, "peek"));
    for name in [c"absent", c"counter", c"bump\n"] {
        fails!(cuModuleGetFunction(&mut function, module, name.as_ptr()), CUDA_ERROR_NOT_FOUND);
    }
    for name in [c"".as_ptr(), null()] {
        fails!(cuModuleGetFunction(&mut function, module, name), CUDA_ERROR_INVALID_VALUE);
    }
}

#[test]
fn a_kernel_that_we_cannot_run_fails_alone() {
    let gpu = gpu();
    let hopper = entry("clustered", "", "barrier.cluster.arrive; barrier.cluster.wait;");
    let module = gpu.module(&ptx(&[&hopper, &answering("plain", 1)]).replace("7.0", "8.0").replace("sm_75", "sm_90"));
    fails!(cuModuleGetFunction(&mut CUfunction::default(), module, c"clustered".as_ptr()), CUDA_ERROR_NOT_SUPPORTED);
    assert_eq!(run_named(&gpu, module, "plain"), 1);
}

#[test]
fn enumerated_functions_load_when_asked() {
    let gpu = gpu();
    let module = gpu.module(&counting());
    assert_eq!(get!(cuModuleGetFunctionCount(_, module)), 3);
    let mut found = [CUfunction::NULL; 4];
    ok!(cuModuleEnumerateFunctions(found.as_mut_ptr(), 1, module));
    assert_eq!(found[1], CUfunction::NULL);
    ok!(cuModuleEnumerateFunctions(found.as_mut_ptr(), 4, module));
    let [bump, peek, last, beyond] = found;
    assert_eq!([bump, peek, last].map(|f| text(get!(cuFuncGetName(_, f)))), ["bump", "peek", "peek_managed"]);
    assert_eq!((beyond, get!(cuFuncGetModule(_, bump))), (CUfunction::NULL, module));

    let states = || [bump, peek].map(|function| get!(cuFuncIsLoaded(_, function)));
    assert_eq!(states(), [CU_FUNCTION_LOADING_STATE_UNLOADED; 2]);
    ok!(cuFuncLoad(bump));
    assert_eq!(states(), [CU_FUNCTION_LOADING_STATE_LOADED, CU_FUNCTION_LOADING_STATE_UNLOADED]);
    assert_eq!(run(&gpu, peek), 7);
    assert_eq!(get!(cuModuleGetLoadingMode(_)), CU_MODULE_LAZY_LOADING);
}

#[test]
fn eager_loading_loads_every_function() {
    isolated(&[("CUDA_MODULE_LOADING", "EAGER")], || {
        let gpu = gpu();
        assert_eq!(get!(cuModuleGetLoadingMode(_)), CU_MODULE_EAGER_LOADING);
        let function = get!(cuModuleEnumerateFunctions(_, 1, gpu.module(&answer(1))));
        assert_eq!(get!(cuFuncIsLoaded(_, function)), CU_FUNCTION_LOADING_STATE_LOADED);
        assert_eq!(run(&gpu, function), 1);
        let (image, out) = (terminated(broken()), &mut CUlibrary::default());
        let result = status!(cuLibraryLoadData(
            out,
            image.as_ptr().cast(),
            null_mut(),
            null_mut(),
            0,
            null_mut(),
            null_mut(),
            0
        ));
        assert_eq!(result, CUDA_ERROR_INVALID_PTX);
    });
}

#[test]
fn stale_handles_never_reach_hip() {
    let gpu = gpu();
    let ends: [fn(CUmodule); 2] =
        [|module| ok!(cuModuleUnload(module)), |_| ok!(cuCtxDestroy_v2(get!(cuCtxGetCurrent(_))))];
    for end in ends {
        get!(cuCtxCreate_v2(_, 0, 0));
        let module = gpu.module(&counting());
        let function = gpu.function(module, "bump");
        end(module);
        let calls = record_hip(|| {
            for (module, function) in [(module, function), (CUmodule::NULL, CUfunction::NULL)] {
                let results = [
                    status!(cuModuleUnload(module)),
                    status!(cuModuleGetFunction(&mut CUfunction::default(), module, c"bump".as_ptr())),
                    status!(cuModuleGetGlobal_v2(&mut 0, &mut 0, module, c"counter".as_ptr())),
                    status!(cuModuleGetFunctionCount(&mut 0, module)),
                    status!(cuFuncGetAttribute(&mut 0, CU_FUNC_ATTRIBUTE_NUM_REGS, function)),
                    status!(cuFuncLoad(function)),
                    status!(cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut 0, function, 32, 0)),
                    gpu.try_launch(function, 1, 1, 0, CUstream::NULL, params![0_u64]),
                ];
                assert_eq!(results, [CUDA_ERROR_INVALID_HANDLE; _]);
            }
        });
        assert_eq!(calls.len(), 0, "{calls:?}");
    }
}

#[test]
fn a_module_answers_in_any_context_but_launches_only_in_its_own() {
    let gpu = gpu();
    let module = gpu.module(&counting());
    let other = get!(cuCtxCreate_v2(_, 0, get!(cuDeviceGetCount(_)) - 1));
    let function = gpu.function(module, "bump");
    assert_eq!(get!(cuModuleGetGlobal_v2(null_mut(), _, module, c"counter".as_ptr())), 4);
    assert!(get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(_, function, 32, 0)) > 0);
    fails!(gpu.try_launch(function, 1, 1, 0, CUstream::NULL, params![0_u64]), CUDA_ERROR_INVALID_HANDLE);
    assert_eq!(run(&gpu, gpu.kernel(&answer(1), "answer")), 1);
    ok!(cuCtxDestroy_v2(other));
    assert_eq!(run(&gpu, function), 8);
}

#[test]
fn loading_needs_a_context() {
    let _gpu = gpu();
    get!(cuCtxPopCurrent_v2(_));
    fails!(
        cuModuleLoadData(&mut CUmodule::default(), terminated(answer(1)).as_ptr().cast()),
        CUDA_ERROR_INVALID_CONTEXT
    );
}

#[test]
fn unloading_waits_for_kernels_that_have_not_run() {
    let gpu = gpu();
    let (module, stream, out) = (gpu.module(&answer(6)), gpu.stream(), gpu.zeros(4));
    let (function, gate) = (gpu.function(module, "answer"), gpu.block(stream));
    ok!(gpu.try_launch(function, 1, 1, 0, stream, params![out]));
    std::thread::scope(|scope| {
        let unloading = scope.spawn(|| ok!(cuModuleUnload(module)));
        // In long bursts, so that one of these calls is likely to hold the module when it is unloaded.
        let is_stale = |_| {
            assert!(!unloading.is_finished());
            status!(cuModuleGetFunctionCount(&mut 0, module)) == CUDA_ERROR_INVALID_HANDLE
        };
        eventually(|| (0..1_000_000).any(is_stale));
        std::thread::sleep(std::time::Duration::from_millis(100));
        assert!(!unloading.is_finished());
        drop(gate);
    });
    assert_eq!(gpu.read::<u32>(out, 1), [6]);
}

#[test]
fn a_load_and_a_first_lookup_do_not_wait_for_a_stalled_stream() {
    let gpu = gpu();
    let stream = get!(cuStreamCreate(_, CU_STREAM_DEFAULT));
    let gate = gpu.block(stream);
    let function = gpu.kernel(&counting(), "bump");
    fails!(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
    drop(gate);
    assert_eq!(run(&gpu, function), 8);
}

#[test]
fn threads_that_look_up_one_kernel_together_get_one_function() {
    let gpu = gpu();
    let module = gpu.module(&answer(77));
    let look_up = || get!(cuModuleGetFunction(_, module, c"answer".as_ptr()));
    let functions =
        std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(look_up)).map(|thread| thread.join().unwrap()));
    assert_eq!(functions, [functions[0]; 8]);
    assert_eq!(run(&gpu, functions[0]), 77);
}
