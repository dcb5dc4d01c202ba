//! NVML as a guest in a process: starts, forks, threads and signals.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::*;

#[test]
fn starts_are_counted() {
    isolated(&[], || {
        fails!(nvmlDeviceGetCount_v2(&mut 0), NVML_ERROR_UNINITIALIZED);
        fails!(nvmlUnitGetCount(&mut 0), NVML_ERROR_UNINITIALIZED);
        ok!(nvmlInit());
        ok!(nvmlInitWithFlags(NVML_INIT_FLAG_NO_ATTACH));
        ok!(nvmlShutdown());
        let gpu = get!(nvmlDeviceGetHandleByIndex_v2(0, _));
        ok!(nvmlShutdown());
        fails!(nvmlDeviceGetIndex(gpu, &mut 0), NVML_ERROR_UNINITIALIZED);
        fails!(nvmlShutdown(), NVML_ERROR_UNINITIALIZED);
        // A second survey would fail with this ROCm.
        // SAFETY: no other thread runs.
        unsafe { std::env::set_var("CUHIP_HIP_LIBRARY", "/none") };
        assert_eq!(started(0), gpu);
    });
}

#[test]
fn a_program_can_fork_after_any_query() {
    isolated(&[], || {
        let gpu = started(0);
        assert_ne!(get!(nvmlDeviceGetMemoryInfo(gpu, _)).free, 0);
        assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("libamdhip64"));
        fails!(cuDeviceGetCount(&mut 0), CUDA_ERROR_NOT_INITIALIZED);
        // SAFETY: the other thread is the harness's, which waits and holds no lock.
        let status = unsafe {
            let (child, mut status) = (libc::fork(), -1);
            if child == 0 {
                libc::_exit(i32::from(!std::panic::catch_unwind(|| uuids() == drivers_uuids()).unwrap_or(false)));
            }
            libc::waitpid(child, &mut status, 0);
            status
        };
        assert_eq!(status, 0);
    });
}

#[test]
fn threads_can_start_it_together_and_the_program_sees_no_child() {
    static SIGNALLED: AtomicBool = AtomicBool::new(false);
    extern "C" fn note(_: i32) {
        SIGNALLED.store(true, SeqCst);
    }
    isolated(&[], || {
        // SAFETY: the handler only stores a flag.
        unsafe { libc::signal(libc::SIGCHLD, note as *const () as usize) };
        let lists = [(); 3].map(|()| std::thread::spawn(uuids)).map(|thread| thread.join().unwrap());
        assert!(!lists[0].is_empty() && lists.iter().all(|list| *list == lists[0]));
        // SAFETY: the call may get a null pointer.
        let unreaped = unsafe { libc::waitpid(-1, null_mut(), libc::WNOHANG | libc::__WALL) };
        assert_eq!((SIGNALLED.load(SeqCst), unreaped), (false, -1));
    });
}

#[test]
fn without_a_gpu_it_says_why_and_can_try_again() {
    let finished = isolated(&[("CUDA_DEVICE_ORDER", "RANDOM")], || {
        fails!(nvmlInit_v2(), NVML_ERROR_DRIVER_NOT_LOADED);
        fails!(nvmlDeviceGetCount_v2(&mut 0), NVML_ERROR_UNINITIALIZED);
        ok!(nvmlInitWithFlags(NVML_INIT_FLAG_NO_GPUS));
        assert_eq!(get!(nvmlDeviceGetCount_v2(_)), 0);
        ok!(nvmlShutdown());
        // SAFETY: no other thread runs.
        unsafe { std::env::remove_var("CUDA_DEVICE_ORDER") };
        assert!(!uuids().is_empty());
    });
    assert!(finished.stderr.contains("Set it to FASTEST_FIRST or PCI_BUS_ID"), "{}", finished.stderr);
}

#[test]
fn what_is_not_supported_is_explained_only_on_request() {
    for (level, is_told) in [("", false), ("info", true)] {
        let finished = isolated(&[("CUHIP_LOG", level)], || {
            fails!(nvmlDeviceGetNvLinkState(started(0), 0, &mut 0), NVML_ERROR_NOT_SUPPORTED);
        });
        assert_eq!(finished.stderr.contains("no NVLink"), is_told, "{}", finished.stderr);
    }
}
