//! Module variables, which kernels that were compiled apart must share.

use crate::support::*;

#[track_caller]
fn variable(module: CUmodule, name: &CStr) -> (CUdeviceptr, usize) {
    get!(cuModuleGetGlobal_v2(_, _, module, name.as_ptr()))
}

#[test]
fn variables_have_their_sizes_alignments_and_initial_values() {
    let gpu = gpu();
    let module = gpu.module(&ptx(&[
        ".global .u8 private = 3;",
        ".visible .const .align 4 .u32 partly[4] = {1, 2};",
        ".visible .global .align 4096 .b8 large[200000];",
        ".visible .global .align 8 .u64 pointer = partly + 4;",
    ]));
    let bytes = |name| {
        let (address, size) = variable(module, name);
        gpu.read::<u8>(address, size)
    };
    assert_eq!(bytes(c"private"), [3]);
    assert_eq!(bytes(c"partly"), [1_u32, 2, 0, 0].map(u32::to_le_bytes).concat());
    assert_eq!((bytes(c"large"), variable(module, c"large").0 % 4096), (vec![0; 200_000], 0));
    assert_eq!(bytes(c"pointer"), (variable(module, c"partly").0 + 4).to_le_bytes());
}

#[test]
fn the_host_and_all_kernels_share_a_variable_and_modules_do_not() {
    let gpu = gpu();
    let [module, twin] = [(); 2].map(|()| gpu.module(&counting()));
    assert_eq!([run_named(&gpu, module, "bump"), run_named(&gpu, module, "peek")], [8, 8]);
    let (counter, _) = variable(module, c"counter");
    ok!(cuMemsetD32_v2(counter, 100, 1));
    assert_eq!([run_named(&gpu, module, "bump"), run_named(&gpu, twin, "peek")], [101, 7]);
    assert_eq!(gpu.read::<u32>(counter, 1), [101]);
}

#[test]
fn a_variable_is_memory_that_the_program_cannot_free() {
    let gpu = gpu();
    let native =
        amd::code_object(&amd::processor(), &amd::source("__attribute__((device)) unsigned counter = 7;", "counter"));
    for module in [gpu.module(&counting()), load(native).unwrap()] {
        let (counter, _) = variable(module, c"counter");
        assert_eq!(get!(cuMemGetAddressRange_v2(_, _, counter + 1)), (counter, 4));
        fails!(cuMemFree_v2(counter), CUDA_ERROR_INVALID_VALUE);
        assert_eq!(gpu.read::<u32>(counter, 1), [7]);
        ok!(cuModuleUnload(module));
        assert_ne!(status!(cuMemGetAddressRange_v2(&mut 0, &mut 0, counter)), CUDA_SUCCESS);
    }
}

#[test]
fn the_host_uses_a_managed_variable_directly() {
    let gpu = gpu();
    let module = gpu.module(&counting());
    let (address, _) = variable(module, c"shared_by_all");
    let mut is_managed = 0_u32;
    ok!(cuPointerGetAttribute((&raw mut is_managed).cast(), CU_POINTER_ATTRIBUTE_IS_MANAGED, address));
    // SAFETY: the variable is managed, and no kernel is running.
    assert_eq!((is_managed, unsafe { (address as *mut u32).replace(10) }), (1, 9));
    assert_eq!(run_named(&gpu, module, "peek_managed"), 10);
}

#[test]
fn a_bad_lookup_says_why() {
    let gpu = gpu();
    let module = gpu.module(&counting());
    fails!(cuModuleGetGlobal_v2(&mut 0, &mut 0, module, c"absent".as_ptr()), CUDA_ERROR_NOT_FOUND);
    fails!(cuModuleGetGlobal_v2(&mut 0, &mut 0, module, c"bump".as_ptr()), CUDA_ERROR_INVALID_VALUE);
    fails!(cuModuleGetGlobal_v2(null_mut(), null_mut(), module, c"counter".as_ptr()), CUDA_ERROR_INVALID_VALUE);
}

#[test]
fn variables_that_do_not_fit_fail_the_load() {
    let _gpu = gpu();
    let (code, _) = load(ptx(&[".visible .global .b8 huge[1000000000000];"])).unwrap_err();
    assert_eq!(code, CUDA_ERROR_OUT_OF_MEMORY);
}

#[test]
fn one_kernel_writes_a_vtable_and_another_calls_through_it() {
    let gpu = gpu();
    let construct = |name, vtable| {
        entry(name, "", &format!("mov.u64 %rd0, {vtable}; st.global.u64 [object], %rd0; mov.u32 %value, 0;"))
    };
    let call = "ld.global.u64 %rd0, [object]; ld.global.u64 %rd1, [%rd0];
        method: .callprototype (.reg .b32 _) _ (.reg .b32 _);
        mov.u32 %r0, 10; call (%value), %rd1, (%r0), method;";
    let module = gpu.module(&ptx(&[
        &device_function("doubled", "mul.lo.u32 %x, %x, 2;"),
        &device_function("tripled", "mul.lo.u32 %x, %x, 3;"),
        ".global .u64 fixed[1] = {doubled};\n.global .u64 written[1];\n.global .u64 object;",
        &entry("fill_table", "", "mov.u64 %rd0, tripled; st.global.u64 [written], %rd0; mov.u32 %value, 0;"),
        &construct("make_fixed", "fixed"),
        &construct("make_written", "written"),
        &entry("call_method", "", call),
    ]));
    let order = ["make_fixed", "call_method", "fill_table", "make_written", "call_method"];
    assert_eq!(order.map(|name| run_named(&gpu, module, name)), [0, 20, 0, 0, 30]);
}
