//! Launches, the attributes of kernels, and libraries.

use crate::support::*;

#[test]
fn every_form_of_launch_keeps_its_shape() {
    let (_runtime, shape) = (runtime(), kernel(c"shape"));
    let (out, grid, block) = (upload(&[0_u32; 7]), dim3 { x: 2, y: 1, z: 3 }, dim3 { x: 4, y: 3, z: 2 });
    let mut arguments = [source(&out).cast_mut()];
    ok!(cudaLaunchKernel(shape, grid, block, arguments.as_mut_ptr(), 16, DEFAULT));
    assert_eq!(read::<u32, 7>(out), [2, 1, 3, 4, 3, 2, 16]);
    ok!(cudaLaunchCooperativeKernel(shape, ONE, block, arguments.as_mut_ptr(), 32, DEFAULT));
    assert_eq!(read::<u32, 7>(out), [1, 1, 1, 4, 3, 2, 32]);
    let mut attribute = cudaLaunchAttribute { id: cudaLaunchAttributeCooperative, ..Default::default() };
    attribute.val.cooperative = 1;
    let mut configuration = cudaLaunchConfig_t {
        gridDim: block,
        blockDim: grid,
        dynamicSmemBytes: 8,
        stream: stream(),
        ..Default::default()
    };
    ok!(cudaLaunchKernelExC(&configuration, shape, arguments.as_mut_ptr()));
    assert_eq!(read::<u32, 7>(out), [4, 3, 2, 2, 1, 3, 8]);
    (configuration.attrs, configuration.numAttrs, configuration.gridDim.x) = (&raw mut attribute, 1, 1 << 20);
    fails!(cudaLaunchKernelExC(&configuration, shape, arguments.as_mut_ptr()), cudaErrorCooperativeLaunchTooLarge);
    fails!(cudaLaunchKernel(shape, ONE, ONE, arguments.as_mut_ptr(), 1 << 32, DEFAULT), cudaErrorInvalidValue);
    fails!(launch(null(), DEFAULT, &[]), cudaErrorInvalidDeviceFunction);
}

#[test]
fn a_launch_brings_back_a_context_that_is_gone() {
    let (_runtime, add_up) = (runtime(), kernel(c"add_up"));
    for lose_context in [(|| ok!(cudaDeviceReset())) as fn(), || ok!(cuCtxSetCurrent(CUcontext::NULL))] {
        ok!(launch(add_up, DEFAULT, &[]));
        lose_context();
        ok!(launch(add_up, DEFAULT, &[]));
        assert_eq!(state(), (true, true));
    }
    ok!(cudaGetLastError());
}

#[test]
fn a_stub_a_kernel_and_a_function_are_the_same_code() {
    let (_runtime, stub) = (runtime(), kernel(c"append"));
    let (handle, function): (cudaKernel_t, cudaFunction_t) =
        (get!(cudaGetKernel(_, stub)), get!(cudaGetFuncBySymbol(_, stub)));
    assert_eq!(function, get!(cuKernelGetFunction(_, handle)));
    for given in [stub, handle.0 as _] {
        assert_eq!(status!(CStr::from_ptr(get!(cudaFuncGetName(_, given)))), c"append");
        assert_eq!((8_usize, 4_usize), get!(cudaFuncGetParamInfo(given, 1, _, _)));
        assert_eq!(2_usize, get!(cudaFuncGetParamCount(given, _)));
    }
}

#[test]
fn attributes_and_occupancy_are_the_drivers() {
    let (_runtime, stub) = (runtime(), kernel(c"add_up"));
    ok!(cudaFuncSetAttribute(stub, cudaFuncAttributeMaxDynamicSharedMemorySize, 50 << 10));
    ok!(cudaKernelSetAttributeForDevice(
        get!(cudaGetKernel(_, stub)),
        cudaFuncAttributePreferredSharedMemoryCarveout,
        25,
        0
    ));
    let found: cudaFuncAttributes = get!(cudaFuncGetAttributes(_, stub));
    assert_eq!((found.maxThreadsPerBlock, found.ptxVersion, found.binaryVersion), (64, 75, 86));
    assert_eq!((found.maxDynamicSharedSizeBytes, found.preferredShmemCarveout), (50 << 10, 25));
    ok!(cudaFuncSetCacheConfig(stub, cudaFuncCachePreferShared));
    fails!(cudaFuncSetCacheConfig(stub, 9), cudaErrorInvalidValue);
    ok!(cudaFuncSetSharedMemConfig(stub, cudaSharedMemBankSizeEightByte));

    let function = get!(cudaGetFuncBySymbol(_, stub));
    let blocks: i32 = get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(_, function, 64, 20_000));
    assert_eq!(blocks, get!(cudaOccupancyMaxActiveBlocksPerMultiprocessor(_, stub, 64, 20_000)));
    assert_eq!(blocks, get!(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(_, stub, 64, 20_000, 0)));
    let room: usize = get!(cuOccupancyAvailableDynamicSMemPerBlock(_, function, 2, 64));
    assert_eq!(room, get!(cudaOccupancyAvailableDynamicSMemPerBlock(_, stub, 2, 64)));
}

#[test]
fn libraries_load_from_memory_and_from_files() {
    let _runtime = runtime();
    let (text, path) = (CString::new(PTX).unwrap(), c"tests/cudart/kernels.ptx".as_ptr());
    let libraries: [cudaLibrary_t; 2] = [
        get!(cudaLibraryLoadData(_, text.as_ptr().cast(), null_mut(), null_mut(), 0, null_mut(), null_mut(), 0)),
        get!(cudaLibraryLoadFromFile(_, path, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0)),
    ];
    for library in libraries {
        let (add_up, mut all): (cudaKernel_t, _) =
            (get!(cudaLibraryGetKernel(_, library, c"add_up".as_ptr())), [CUkernel::NULL; 5]);
        ok!(cudaLibraryEnumerateKernels(all.as_mut_ptr(), 5, library));
        assert!(all.contains(&add_up) && 5_u32 == get!(cudaLibraryGetKernelCount(_, library)));
        ok!(launch(add_up.0 as _, DEFAULT, &[]));
        let (table, size): (*mut c_void, usize) = get!(cudaLibraryGetGlobal(_, _, library, c"table".as_ptr()));
        let total: *mut c_void = get!(cudaLibraryGetManaged(_, null_mut(), library, c"total".as_ptr()));
        assert_eq!((word(table), size, word(total)), (10, 16, 61));
        ok!(cudaLibraryUnload(library));
        if is_cuhip() {
            fails!(launch(add_up.0 as _, DEFAULT, &[]), cudaErrorInvalidResourceHandle);
        }
    }
}
