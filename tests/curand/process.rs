//! Contexts, GPUs, faults, `fork` and exit.

use crate::support::*;

/// The driver then loads AMD's HIP itself, as it does for users.
const NO_RECORDER: (&str, &str) = ("CUHIP_HIP_LIBRARY", "");

fn some() -> [Generator; 3] {
    [PHILOX, SOBOL32, MRG32K3A].map(Generator::device)
}

#[test]
fn a_generator_is_refused_and_then_destroyed_after_its_context() {
    only_if!(is_cuhip(), "cuhip");
    let (gpu, context) = (start(), get!(cuCtxCreate_v2(_, 0, 0)));
    let generators = some();
    ok!(cuCtxDestroy_v2(context));
    // It may get the address that Philox's states had.
    let later = gpu.upload(&vec![7_u64; 1 << 16]);
    for generator in generators {
        fails!(curandGenerate(generator.handle, later as _, 4), CURAND_STATUS_LAUNCH_FAILURE);
        ok!(curandDestroyGenerator(generator.handle));
    }
    assert_eq!(gpu.read::<u64>(later, 2), [7; 2]);
}

#[test]
fn each_generator_keeps_to_its_gpu() {
    let devices = [("CUHIP_MOCK_DEVICES", "gfx1100,gfx942"), NO_RECORDER];
    isolated(&devices[usize::from(!is_mock())..], || {
        let (gpu, first) = (start(), some());
        only_if!(get!(cuDeviceGetCount(_)) >= 2, "two GPUs");
        let outs = [(); 3].map(|()| gpu.zeros(16));
        get!(cuCtxCreate_v2(_, 0, 1));
        first.iter().zip(outs).for_each(|(generator, out)| ok!(curandGenerate(generator.handle, out as _, 4)));
        let second = some().map(|generator| generator.bits(4));
        get!(cuCtxPopCurrent_v2(_));
        assert_eq!(outs.map(|out| gpu.read::<u32>(out, 4)), second);
    });
}

#[test]
fn a_child_of_fork_is_refused_and_a_fault_sticks() {
    only_if!(is_cuhip(), "cuhip");
    isolated(&[NO_RECORDER], || {
        let (gpu, generators) = (start(), some());
        let (out, handles) = (gpu.zeros(16), generators.each_ref().map(|generator| generator.handle));
        let generate = |out: u64| handles.map(|handle| status!(curandGenerate(handle, out as _, 4)));
        let destroy = || handles.map(|handle| status!(curandDestroyGenerator(handle)));
        assert_eq!(generate(out), [0; 3]);
        let (child, mut status) = (status!(libc::fork()), -1);
        if child == 0 {
            std::process::exit(i32::from(
                [generate(out), destroy()] != [[CURAND_STATUS_INITIALIZATION_FAILED; 3], [0; 3]],
            ));
        }
        assert_eq!((status!(libc::waitpid(child, &mut status, 0)), status), (child, 0));

        // The fault may come before the call returns.
        generate(4096);
        fails!(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
        assert_eq!([generate(out), destroy()], [[CURAND_STATUS_LAUNCH_FAILURE; 3], [0; 3]]);
    });
}

#[test]
fn our_host_generators_start_nothing_and_exit_is_clean_with_work_in_flight() {
    only_if!(is_cuhip(), "cuhip");
    isolated(&[NO_RECORDER], || {
        Generator::host(PHILOX).bits(4);
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(!maps.contains("librocrand") && !maps.contains("libamdhip64"));
        let (generators, out) = (std::mem::ManuallyDrop::new(some()), get!(cuMemAlloc_v2(_, 16)));
        generators.iter().for_each(|generator| ok!(curandGenerate(generator.handle, out as _, 4)));
    });
}
