//! Modules that are registered through nvcc's hooks.

use crate::support::*;

const HEADER: &str = ".version 7.0\n.target sm_75\n.address_size 64\n";

/// A module whose kernel `store` writes what `body` leaves in `value`.
fn storing(declarations: &str, body: &str) -> String {
    format!(
        "{HEADER}{declarations}\n.visible .entry store(.param .u64 out) {{\n.reg .b32 value;\n.reg .b64 address;\n{body}\n\
         ld.param.u64 address, [out];\nst.global.u32 [address], value;\nret;\n}}\n"
    )
}

fn stored(stub: *const c_void) -> u32 {
    let out = upload(&[0_u32]);
    ok!(launch(stub, DEFAULT, params![out]));
    word(out)
}

/// What nvcc makes of `<<<>>>`.
fn launch_as_nvcc(handle: cudaKernel_t, arguments: &[*mut c_void]) -> cudaError_t {
    let (grid, block, shared, stream) = get!(__cudaPopCallConfiguration(_, _, _, _));
    status!(__cudaLaunchKernel(handle, grid, block, arguments.as_ptr().cast_mut(), shared, stream))
}

#[test]
fn configurations_nest_and_a_handle_outlives_a_reset() {
    let _runtime = runtime();
    let handle = get!(__cudaGetKernel(_, kernel(c"shape")));
    ok!(cudaDeviceReset());
    let [inner, outer] = [(); 2].map(|()| upload(&[0_u32; 7]));
    ok!(__cudaPushCallConfiguration(dim3 { x: 1, y: 2, z: 3 }, dim3 { x: 4, y: 5, z: 6 }, 8, DEFAULT));
    ok!(__cudaPushCallConfiguration(ONE, dim3 { x: 2, ..ONE }, 0, DEFAULT));
    ok!(launch_as_nvcc(handle, params![inner]));
    ok!(launch_as_nvcc(handle, params![outer]));
    assert_eq!([inner, outer].map(|out| read::<u32, 7>(out)), [[1, 1, 1, 2, 1, 1, 0], [1, 2, 3, 4, 5, 6, 8]]);
    fails!(
        __cudaPopCallConfiguration(&mut { ONE }, &mut { ONE }, &mut 0, &mut { DEFAULT }),
        cudaErrorMissingConfiguration
    );
}

#[test]
fn a_bad_module_fails_only_its_own_kernels_and_says_why() {
    only_if!(is_cuhip(), "cuhip");
    let Finished { stderr, .. } = isolated(&[], || {
        let broken = Module::new(&storing("", "frobnicate;")).kernel(c"store");
        let without_ptx = Module::of(wrapper(fatbin(2, b"\x7fELF"), &[])).kernel(c"store");
        for (stub, error) in [(broken, cudaErrorInvalidPtx), (without_ptx, cudaErrorNoKernelImageForDevice)] {
            let handle = get!(__cudaGetKernel(_, stub));
            for _ in 0..2 {
                ok!(__cudaPushCallConfiguration(ONE, ONE, 0, DEFAULT));
                fails!(launch_as_nvcc(handle, params![0_u64]), error);
                fails!(cudaGetLastError(), error);
            }
        }
        assert_eq!(stored(Module::new(&storing("", "mov.u32 value, 5;")).kernel(c"store")), 5);
    });
    let program = std::env::current_exe().unwrap();
    for words in
        ["frobnicate", "-gencode arch=compute_86,code=compute_86", program.file_name().unwrap().to_str().unwrap()]
    {
        assert!(stderr.contains(words), "{words} is not in {stderr}");
    }
}

#[test]
fn a_program_with_no_ptx_is_told_once_what_to_do() {
    only_if!(is_cuhip(), "cuhip");
    let Finished { stderr, .. } = isolated(&[], || {
        for _ in 0..3 {
            let stub = Module::of(wrapper(fatbin(2, b"\x7fELF"), &[])).kernel(c"store");
            fails!(launch(stub, DEFAULT, params![0_u64]), cudaErrorNoKernelImageForDevice);
        }
    });
    let messages: Vec<_> = stderr.lines().filter(|line| line.starts_with("cuhip")).collect();
    let [message] = messages[..] else { panic!("{stderr}") };
    assert!(message.contains("and no PTX") && message.contains("Install a build that has PTX"), "{message}");
}

#[test]
fn separately_compiled_files_are_linked() {
    only_if!(is_cuhip(), "cuhip");
    let _runtime = runtime();
    let user = storing(".extern .global .u32 elsewhere;", "ld.global.u32 value, [elsewhere];");
    let parts = [user, format!("{HEADER}.visible .global .u32 elsewhere = 6;\n")].map(|ptx| fatbin(1, ptx.as_bytes()));
    let module = Module::of(wrapper(fatbin(2, b"\x7fELF"), &parts));
    let stub = module.kernel(c"store");
    assert_eq!(stored(stub), 6);
    ok!(cudaMemcpyToSymbol(module.variable(c"elsewhere"), source(&7), 4, 0, cudaMemcpyHostToDevice));
    assert_eq!(stored(stub), 7);
}

#[test]
fn an_address_means_the_first_module_that_is_still_registered() {
    only_if!(is_cuhip(), "cuhip");
    let (_runtime, stub) = (runtime(), host_address());
    let register = |value: u32| {
        let module = Module::new(&storing("", &format!("mov.u32 value, {value};")));
        status!(__cudaRegisterFunction(module.0, stub, null(), c"store".as_ptr()));
        status!(__cudaRegisterFatBinaryEnd(module.0));
        module
    };
    for (module, value) in [(register(5), 5), (register(6), 6)] {
        assert_eq!(stored(stub), value);
        let handle = get!(cudaGetKernel(_, stub));
        status!(__cudaUnregisterFatBinary(module.0));
        fails!(cuKernelGetFunction(&mut Default::default(), handle), CUDA_ERROR_INVALID_HANDLE);
    }
    fails!(launch(stub, DEFAULT, params![0_u64]), cudaErrorInvalidResourceHandle);
    register(5);
    assert_eq!(stored(stub), 5);
}

#[test]
fn a_managed_variable_is_one_for_the_host_and_kernels() {
    only_if!(is_cuhip(), "cuhip");
    let (_runtime, module) = (runtime(), Module::new(PTX));
    let pointer = host_address().cast_mut().cast::<*mut c_void>();
    status!(__cudaRegisterManagedVar(module.0, pointer, null(), c"total".as_ptr()));
    assert!(status!(*pointer).is_null());
    assert_eq!(status!(__cudaInitModule(module.0)), 1);
    let (total, add_up) = (status!(*pointer), module.kernel(c"add_up"));
    assert_eq!((status!(*total.cast::<u32>()), attributes(total).r#type), (41, cudaMemoryTypeManaged));
    ok!(cudaMemcpyToSymbol(total, source(&1), 4, 0, cudaMemcpyHostToDevice));
    ok!(launch(add_up, DEFAULT, &[]));
    ok!(cudaDeviceSynchronize());
    assert_eq!(status!(*total.cast::<u32>()), 21);
}

#[test]
fn a_module_loads_inside_a_capture_and_once_for_many_threads() {
    only_if!(is_cuhip(), "cuhip");
    let _runtime = runtime();
    let (module, stream, data) = (Module::new(PTX), stream(), upload(&[0_u32]));
    ok!(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    ok!(launch(module.kernel(c"append"), stream, params![data, 4_u32]));
    let graph = get!(cudaStreamEndCapture(stream, _));
    assert_eq!(word(data), 0);
    ok!(cudaGraphLaunch(get!(cudaGraphInstantiate(_, graph, 0)), stream));
    assert_eq!(word(data), 4);

    let shadow = Module::new(PTX).variable(c"table") as usize;
    let address = move || -> *mut c_void { get!(cudaGetSymbolAddress(_, shadow as _)) };
    let threads = [(); 4].map(|()| std::thread::spawn(move || address() as usize));
    assert_eq!(threads.map(|thread| thread.join().unwrap()), [address() as usize; 4]);
}
