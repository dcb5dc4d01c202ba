//! Handles and their settings; contexts, GPUs, threads and faults.

use crate::support::*;

/// The driver then loads AMD's HIP itself, as it does for users.
const NO_RECORDER: (&str, &str) = ("CUHIP_HIP_LIBRARY", "");

/// The status of a solve with the factor 2, on this array of one number.
fn quarter(handle: cusolverDnHandle_t, factor: &Array, b: &Array) -> u32 {
    call("cusolver", "cusolverDnSpotrs", list![handle.0, LOWER, 1, 1, *factor, 1, *b, 1, NULL])
}

fn two() -> Array {
    Array::device(S, &[2.0.into()])
}

#[track_caller]
fn expect_to_work(handle: cusolverDnHandle_t) {
    let b = two();
    assert_eq!(quarter(handle, &two(), &b), CUSOLVER_STATUS_SUCCESS);
    b.expect([0.5]);
}

#[test]
fn the_version_is_that_of_each_major() {
    only_if!(is_cuhip(), "cuhip");
    assert_eq!((get!(cusolverGetVersion(_)), get!(cusolverGetProperty(PATCH_LEVEL, _))), (12004, 4));
    fails!(cusolverGetProperty(3, &mut 0), CUSOLVER_STATUS_INVALID_VALUE);
    let (older, mut version) = (library_symbol("cusolver", 12, "cusolverGetVersion"), 0);
    ok!(std::mem::transmute::<*mut c_void, extern "C" fn(&mut i32) -> u32>(older)(&mut version));
    assert_eq!(version, 11705);
}

#[test]
fn settings_read_back() {
    let (solver, value) = (solver(), Array::scalar(I32));
    for (name, first) in [("DeterministicMode", 1.0), ("MathMode", 1.0), ("EmulationStrategy", 0.0)] {
        for expected in [first, 2.0] {
            solver.run(&format!("Get{name}"), &[list![value]]);
            value.expect([expected]);
            solver.run(&format!("Set{name}"), &[list![2]]);
            // NVIDIA's library calls some of these an internal error.
            let status = solver.attempt(&format!("Set{name}"), &[list![3]]);
            assert!(status == CUSOLVER_STATUS_INVALID_VALUE || status != 0 && !is_cuhip(), "{status}");
        }
    }
    expect_to_work(solver.handle);
    let params = get!(cusolverDnCreateParams(_));
    ok!(cusolverDnSetAdvOptions(params, CUSOLVERDN_GETRF, CUSOLVER_ALG_1));
    fails!(cusolverDnSetAdvOptions(params, CUSOLVERDN_GETRF, 3), CUSOLVER_STATUS_INVALID_VALUE);
    ok!(cusolverDnDestroyParams(params));
    if is_cuhip() {
        fails!(cusolverDnDestroyParams(params), CUSOLVER_STATUS_INVALID_VALUE);
    }
}

#[test]
fn a_handle_is_refused_after_its_context_and_after_its_end() {
    only_if!(is_cuhip(), "cuhip");
    let (solver, a) = (solver(), two());
    let context = get!(cuCtxCreate_v2(_, 0, 0));
    let handle = get!(cusolverDnCreate(_));
    expect_to_work(handle);
    ok!(cuCtxDestroy_v2(context));
    assert_eq!(quarter(handle, &a, &a), CUSOLVER_STATUS_EXECUTION_FAILED);
    ok!(cusolverDnDestroy(handle));
    assert_eq!(quarter(handle, &a, &a), CUSOLVER_STATUS_NOT_INITIALIZED);
    fails!(cusolverDnDestroy(handle), CUSOLVER_STATUS_NOT_INITIALIZED);
    expect_to_work(solver.handle);
}

#[test]
fn threads_may_share_a_handle() {
    only_if!(is_cuhip(), "cuhip");
    let solver = solver();
    let (shared, context) = (solver.handle, solver.gpu.context);
    std::thread::scope(|scope| {
        for index in 0..4 {
            scope.spawn(move || {
                ok!(cuCtxSetCurrent(context));
                let handle = if index < 2 { shared } else { get!(cusolverDnCreate(_)) };
                (0..5).for_each(|_| expect_to_work(handle));
            });
        }
    });
}

#[test]
fn each_handle_keeps_to_its_gpu() {
    let devices = [("CUHIP_MOCK_DEVICES", "gfx1100,gfx942"), NO_RECORDER];
    isolated(&devices[usize::from(!is_mock())..], || {
        let (solver, factor, b) = (solver(), two(), two());
        if get!(cuDeviceGetCount(_)) > 1 {
            get!(cuCtxCreate_v2(_, 0, 1));
            assert_eq!(quarter(solver.handle, &factor, &b), CUSOLVER_STATUS_SUCCESS);
            expect_to_work(get!(cusolverDnCreate(_)));
            get!(cuCtxPopCurrent_v2(_));
            b.expect([0.5]);
        }
    });
}

#[test]
fn a_child_of_fork_is_refused_and_a_fault_sticks() {
    only_if!(is_cuhip(), "cuhip");
    isolated(&[NO_RECORDER], || {
        let (solver, a) = (solver(), two());
        let (child, mut status) = (status!(libc::fork()), -1);
        if child == 0 {
            std::process::exit(i32::from(quarter(solver.handle, &a, &a) != CUSOLVER_STATUS_NOT_INITIALIZED));
        }
        assert_eq!((status!(libc::waitpid(child, &mut status, 0)), status), (child, 0));
        expect_to_work(solver.handle);
        // The fault may come before the call returns.
        solver.attempt("Spotrs", &[list![LOWER, 1, 1, a, 1, 4096, 1, NULL]]);
        fails!(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
        assert_eq!(quarter(solver.handle, &a, &a), CUSOLVER_STATUS_EXECUTION_FAILED);
        fails!(cusolverDnCreate(&mut cusolverDnHandle_t::default()), CUSOLVER_STATUS_NOT_INITIALIZED);
        ok!(cusolverDnDestroy(solver.handle));
    });
}
