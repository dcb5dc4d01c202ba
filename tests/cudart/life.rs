//! Starting, forking and exiting.

use crate::support::*;

#[test]
fn only_calls_that_need_a_context_make_one() {
    isolated(&[], || {
        assert!(device_count() > 0);
        assert_eq!((0, cudaDeviceMapHost), (get!(cudaGetDevice(_)), get!(cudaGetDeviceFlags(_))));
        ok!(cudaGetDeviceProperties(&mut Default::default(), 0));
        ok!(cudaDeviceReset());
        assert_eq!(state(), (false, false));
        ok!(cudaInitDevice(0, cudaDeviceScheduleYield, cudaInitDeviceFlagsAreValid));
        assert_eq!(state(), (true, false));
        assert_eq!(cudaDeviceScheduleYield | cudaDeviceMapHost, get!(cudaGetDeviceFlags(_)));
        ok!(cudaFree(null_mut()));
        assert_eq!(state(), (true, true));
    });
}

#[test]
fn the_profiler_calls_only_make_a_context() {
    isolated(&[], || {
        ok!(cudaProfilerStart());
        assert_eq!(state(), (true, true));
        ok!(cudaProfilerStop());
    });
}

#[test]
fn a_primary_context_outlives_the_programs_own_reference() {
    isolated(&[], || {
        ok!(cuInit(0));
        ok!(cuCtxSetCurrent(get!(cuDevicePrimaryCtxRetain(_, 0))));
        let data = upload(&[3_u32]);
        ok!(cuDevicePrimaryCtxRelease_v2(0));
        assert_eq!(word(data), 3);
    });
}

#[test]
fn with_no_device_every_call_says_so() {
    isolated(&[("CUDA_VISIBLE_DEVICES", "")], || {
        let mut count = 7;
        fails!(cudaGetDeviceCount(&mut count), cudaErrorNoDevice);
        assert_eq!(count, 0);
        fails!(cudaGetLastError(), cudaErrorNoDevice);
        fails!(cudaGetLastError(), cudaErrorNoDevice);
        fails!(cudaMalloc(&mut null_mut(), 4), cudaErrorNoDevice);
    });
}

#[test]
fn a_forked_child_gets_errors_and_unregisters_in_silence() {
    only_if!(is_cuhip(), "cuhip");
    let Finished { stderr, .. } = isolated(&[], || {
        let (module, data) = (Module::new(PTX), upload(&[0_u32]));
        ok!(launch(module.kernel(c"append"), DEFAULT, params![data, 1_u32]));
        let (child, mut ending) = (status!(libc::fork()), 0);
        if child == 0 {
            status!(__cudaUnregisterFatBinary(module.0));
            status!(libc::write(2, c"unregistered\n".as_ptr().cast(), 13));
            // SAFETY: the output is valid to write, and the child must not run the parent's exit handlers.
            unsafe { libc::_exit(cudaMalloc(&mut null_mut(), 4) as i32) };
        }
        status!(libc::waitpid(child, &mut ending, 0));
        assert_eq!((libc::WEXITSTATUS(ending) as u32, word(data)), (cudaErrorInitializationError, 1));
    });
    assert!(stderr.starts_with("unregistered\n") && stderr.contains("forked"), "{stderr}");
}

#[test]
fn a_trace_has_the_drivers_calls_below_the_runtimes() {
    only_if!(is_cuhip(), "cuhip");
    let script =
        "import ctypes as c; r = c.CDLL('libcudart.so.13'); r.cudaFree(None); r.cudaMalloc(c.byref(c.c_void_p()), 64)";
    let Finished { stderr, .. } =
        Finished::run(cuhip().arg("trace").args(is_mock().then_some("--mock")).args(["--", "python3", "-c", script]));
    let below = stderr.split_once("size: 64) = cudaSuccess").expect(&stderr).1.lines().skip(1);
    let below: Vec<_> = below.map_while(|line| line.strip_prefix(&" ".repeat(13))?.split('(').next()).collect();
    assert!(below.contains(&"cuMemAlloc_v2") && below.contains(&"  hipMalloc"), "{stderr}");
    let row = stderr.lines().find(|line| line.ends_with(" cudaMalloc")).expect(&stderr);
    assert_eq!(row.split_whitespace().count(), 4, "it counts no error: {row}");
}

#[test]
fn exit_handlers_can_call_until_the_driver_is_gone() {
    only_if!(is_cuhip(), "cuhip");
    extern "C" fn allocate() {
        println!("{}", status!(cudaMalloc(&mut null_mut(), 4)));
    }
    let Finished { stdout, .. } = isolated(&[], || {
        status!(libc::atexit(allocate));
        append(upload(&[0_u32]), 1, stream());
        status!(libc::atexit(allocate));
    });
    assert_eq!(stdout, format!("{cudaSuccess}\n{cudaErrorCudartUnloading}\n"));
}
