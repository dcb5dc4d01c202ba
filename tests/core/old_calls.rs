//! The calls of CUDA 3 that NVIDIA's driver still serves.

use cuhip_testkit::*;

use crate::kernels::{Digits, PTX};

#[test]
fn a_launch_takes_the_block_that_its_function_stores() {
    let gpu = gpu();
    let (shape, mut out) = (gpu.kernel(PTX, "shape"), gpu.zeros(32));
    ok!(cuFuncSetBlockShape(shape, 4, 2, 3));
    ok!(cuFuncSetSharedSize(shape, 48));
    ok!(cuParamSetv(shape, 0, (&raw mut out).cast(), 8));
    ok!(cuParamSetSize(shape, 8));
    ok!(cuParamSetTexRef(shape, CU_PARAM_TR_DEFAULT, get!(cuTexRefCreate(_))));
    ok!(cuLaunchGrid(shape, 5, 2));
    assert_eq!(gpu.read::<u32>(out, 8), [5, 2, 1, 4, 2, 3, 48, 240]);
    ok!(cuLaunch(shape));
    assert_eq!(gpu.read::<u32>(out, 8), [1, 1, 1, 4, 2, 3, 48, 264]);
}

#[test]
fn a_queued_launch_keeps_its_arguments() {
    let gpu = gpu();
    let (mut digits, append, stream) = (Digits::new(&gpu), gpu.kernel(PTX, "append"), gpu.stream());
    ok!(cuFuncSetBlockShape(append, 1, 1, 1));
    ok!(cuParamSetSize(append, 12));
    ok!(cuParamSetv(append, 0, (&raw mut digits.word).cast(), 8));
    ok!(cuParamSeti(append, 8, 1));
    ok!(cuLaunchGridAsync(append, 1, 1, stream));
    ok!(cuParamSetf(append, 8, f32::from_bits(2)));
    ok!(cuLaunchGridAsync(append, 1, 1, stream));
    assert_eq!(digits.read(), 12);
}

#[test]
fn a_context_ends_with_its_last_use() {
    let gpu = gpu();
    let (context, memory) = (get!(cuCtxCreate_v2(_, 0, 0)), gpu.zeros(4));
    assert_eq!(get!(cuCtxAttach(_, 0)), context);
    ok!(cuCtxDetach(context));
    assert_eq!(gpu.read::<u32>(memory, 1), [0]);
    ok!(cuCtxDetach(context));
    assert_eq!(get!(cuCtxGetCurrent(_)), gpu.context);
    fails!(cuMemFree_v2(memory), CUDA_ERROR_INVALID_VALUE);
}

#[test]
fn a_range_for_the_profiler_runs_as_usual() {
    let gpu = gpu();
    let digits = Digits::new(&gpu);
    ok!(cuProfilerStart());
    digits.append(CUstream::NULL, 1);
    ok!(cuProfilerStop());
    digits.append(CUstream::NULL, 2);
    assert_eq!(digits.read(), 12);
}
