//! Programs whose descriptors, stacks, folders or use of HIP are not the usual ones.

use std::os::fd::{AsFd, AsRawFd};

use cuhip_testkit::*;
use libloading::os::unix::Library;

use crate::objects::{PTX, objects};

fn use_every_object() {
    let _gpu = gpu();
    objects().iter().for_each(|object| assert_eq!(object.live(), Ok(()), "{}", object.name));
}

#[test]
fn closed_standard_streams_stay_closed() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name).to_str().unwrap().to_owned();
    isolated(&[("CUHIP_CACHE_DIR", &path("cache")), ("CUHIP_TRACE", &path("trace"))], || {
        let errors = std::io::stderr().as_fd().try_clone_to_owned().unwrap();
        // SAFETY: nothing else in this process uses the standard streams meanwhile.
        (0..3).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
        use_every_object();
        let _gpu = gpu();
        let _handles: Vec<_> = objects().iter().map(|object| (object.create)()).collect();
        let taken: Vec<_> =
            (0..3).filter_map(|number| std::fs::read_link(format!("/proc/self/fd/{number}")).ok()).collect();
        // SAFETY: as above.
        unsafe { libc::dup2(errors.as_raw_fd(), libc::STDERR_FILENO) };
        assert!(taken.is_empty(), "{taken:?}");
    });
}

#[test]
fn a_thread_with_a_small_stack_can_make_every_kind_of_object() {
    let cache = tempfile::tempdir().unwrap();
    isolated(&[("CUHIP_CACHE_DIR", cache.path().to_str().unwrap())], || {
        std::thread::Builder::new().stack_size(64 << 10).spawn(use_every_object).unwrap().join().unwrap();
    });
}

#[test]
fn a_temporary_folder_that_cannot_be_written_is_passed_over() {
    for folder in ["/proc", "/no/such/folder"] {
        isolated(&[("TMPDIR", folder)], || {
            let gpu = gpu();
            let word = get!(cuMemAlloc_v2(_, 4));
            ok!(cuMemsetD32_v2(word, 7, 1));
            assert_eq!(gpu.read::<u32>(word, 1), [7]);
            assert_eq!(std::env::var("TMPDIR").unwrap(), folder);
        });
    }
}

/// A function of the HIP that the driver has loaded.
fn of_hip<F: Copy>(name: &str) -> F {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let line = maps.lines().find(|line| line.contains("libamdhip64")).unwrap();
    // SAFETY: the library is loaded already and stays so, and callers give the function's type.
    unsafe { *Library::new(&line[line.find('/').unwrap()..]).unwrap().get::<F>(name.as_bytes()).unwrap() }
}

#[test]
fn the_program_and_the_driver_each_keep_their_choice_of_hips_device() {
    isolated(&[("CUHIP_MOCK_DEVICES", "gfx1100,gfx942")], || {
        ok!(cuInit(0));
        let set: extern "C" fn(i32) -> i32 = of_hip("hipSetDevice");
        let get: extern "C" fn(&mut i32) -> i32 = of_hip("hipGetDevice");
        let attribute: extern "C" fn(&mut i32, CUpointer_attribute, CUdeviceptr) -> i32 =
            of_hip("hipPointerGetAttribute");
        let count = get!(cuDeviceGetCount(_));
        for (ours, programs) in (0..count).flat_map(|ours| (0..count).map(move |programs| (ours, programs))) {
            let context = get!(cuCtxCreate_v2(_, 0, ours));
            assert_eq!(set(programs), 0);
            let (word, mut place, mut selected) = (get!(cuMemAlloc_v2(_, 4)), -1, -1);
            get!(cuModuleGetFunction(_, get!(cuModuleLoadData(_, PTX.as_ptr().cast())), c"add".as_ptr()));
            assert_eq!((attribute(&mut place, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, word), get(&mut selected)), (0, 0));
            assert_eq!((place, selected), (ours, programs));
            ok!(cuCtxDestroy_v2(context));
        }
    });
}
