//! The cache, contexts, faults, `fork` and exit.

use crate::support::*;

/// The driver then loads AMD's HIP itself, as it does for users.
const NO_RECORDER: (&str, &str) = ("CUHIP_HIP_LIBRARY", "");

#[test]
fn a_second_run_compiles_nothing_and_the_environment_stays() {
    only_if!(is_cuhip(), "cuhip");
    // A child runs this test again, and must not make a folder of its own.
    const FOLDER: &str = "CUHIP_TEST_PLANS";
    let folder = std::env::var_os(FOLDER).is_none().then(|| tempfile::tempdir().unwrap());
    let path = folder.as_ref().map_or("", |folder| folder.path().to_str().unwrap());
    let compiles = || {
        let run = isolated(&[NO_RECORDER, (FOLDER, path), ("CUHIP_CACHE_DIR", path), ("CUHIP_LOG", "info")], || {
            // Unlike strides leave the fewest kernels to compile.
            let (_gpu, two, before) = (start(), Array::of(I32, &[2.0]), std::env::vars_os().collect::<Vec<_>>());
            let (x, y) = (Array::some(C, 4), Array::some(C, 2));
            run!("ExecC2C", written!("PlanMany"; I32, 1, two, two, 2, 4, two, 1, 2, CUFFT_C2C, 1), x, y, FORWARD);
            y.expect([x.values[0] + x.values[2], x.values[0] - x.values[2]]);
            assert_eq!(std::env::vars_os().collect::<Vec<_>>(), before);
        });
        run.stderr.contains("rocFFT compiled kernels")
    };
    assert_eq!([compiles(), compiles()], [true, false]);
}

#[test]
fn a_plan_is_refused_and_then_destroyed_after_its_context() {
    only_if!(is_cuhip(), "cuhip");
    let (_gpu, survivor, context) = (start(), eights(1), get!(cuCtxCreate_v2(_, 0, 0)));
    let (plan, x) = (eights(1), Array::some(C, 8));
    ok!(cuCtxDestroy_v2(context));
    assert_eq!(attempt!("ExecC2C", plan, x, x, FORWARD), CUFFT_EXEC_FAILED);
    ok!(cufftDestroy(plan));
    check_complex(survivor, &[8], 1);
}

#[test]
fn a_child_of_fork_is_refused_and_a_fault_sticks() {
    only_if!(is_cuhip(), "cuhip");
    isolated(&[NO_RECORDER], || {
        let (_gpu, plan, x) = (start(), eights(1), Array::some(C, 8));
        let (child, mut status) = (status!(libc::fork()), -1);
        if child == 0 {
            let got = [attempt!("ExecC2C", plan, x, x, FORWARD), attempt!("Destroy", plan)];
            std::process::exit(i32::from(got != [CUFFT_SETUP_FAILED, CUFFT_SUCCESS]));
        }
        assert_eq!((status!(libc::waitpid(child, &mut status, 0)), status), (child, 0));
        check_complex(plan, &[8], 1);

        // The fault may come before the call returns.
        attempt!("ExecC2C", plan, 4096, 4096, FORWARD);
        fails!(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
        assert_eq!(attempt!("ExecC2C", plan, x, x, FORWARD), CUFFT_EXEC_FAILED);
        fails!(cufftPlan1d(&mut 0, 8, CUFFT_C2C, 1), CUFFT_INTERNAL_ERROR);
        ok!(cufftDestroy(plan));
    });
}

#[test]
fn a_plan_starts_the_driver_and_exit_is_clean_with_work_in_flight() {
    isolated(&[NO_RECORDER], || {
        let (plan, x) = (eights(1), Array::some(C, 8));
        run!("ExecC2C", plan, x, x, FORWARD);
    });
}

#[test]
#[ignore = "slow"]
fn each_plan_keeps_to_its_kind_of_gpu() {
    only_if!(is_mock(), "two kinds of GPU");
    isolated(&[("CUHIP_MOCK_DEVICES", "gfx1100,gfx942"), NO_RECORDER], || {
        let (_gpu, first, x) = (start(), eights(1), Array::some(C, 8));
        get!(cuCtxCreate_v2(_, 0, 1));
        check_complex(eights(1), &[8], 1);
        run!("ExecC2C", first, x, x, FORWARD);
        ok!(cufftSetStream(first, get!(cuStreamCreate(_, 0))));
        assert_eq!(attempt!("ExecC2C", first, x, x, FORWARD), CUFFT_EXEC_FAILED);
        get!(cuCtxPopCurrent_v2(_));
        x.expect(fourier(&x.values, &[8], FORWARD));
    });
}
