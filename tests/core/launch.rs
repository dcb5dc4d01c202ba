//! Launches: shapes, both forms of arguments, attributes and refusals.

use cuhip_testkit::*;

use crate::device;
use crate::kernels::{Digits, PTX};

fn launch_with_extra(function: CUfunction, extra: &mut [*mut c_void]) -> CUresult {
    status!(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, CUstream::NULL, null_mut(), extra.as_mut_ptr()))
}

fn config(attributes: &mut [CUlaunchAttribute]) -> CUlaunchConfig {
    let sizes = CUlaunchConfig {
        gridDimX: 2,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: 3,
        blockDimY: 1,
        blockDimZ: 1,
        ..Default::default()
    };
    CUlaunchConfig { attrs: attributes.as_mut_ptr(), numAttrs: attributes.len() as u32, ..sizes }
}

fn attribute(id: CUlaunchAttributeID, set: impl FnOnce(&mut CUlaunchAttributeValue)) -> CUlaunchAttribute {
    let mut attribute = CUlaunchAttribute { id, ..Default::default() };
    set(&mut attribute.value);
    attribute
}

#[test]
fn a_kernel_sees_its_shape() {
    let gpu = gpu();
    let out = gpu.zeros(32);
    ok!(gpu.try_launch(gpu.kernel(PTX, "shape"), [2, 3, 4], [5, 6, 7], 120, CUstream::NULL, params![out]));
    assert_eq!(gpu.read::<u32>(out, 8), [2, 3, 4, 5, 6, 7, 120, 5040]);
}

#[test]
fn extra_is_rebuilt_in_hips_order_and_ends_in_three() {
    let gpu = gpu();
    let (mixed, out) = (gpu.kernel(PTX, "mixed"), gpu.zeros(8));
    let (mut buffer, mut size) = ([0xf1, out, 0xf234], 18_usize);
    let mut extra = [
        CU_LAUNCH_PARAM_BUFFER_SIZE,
        (&raw mut size).cast(),
        CU_LAUNCH_PARAM_BUFFER_POINTER,
        buffer.as_mut_ptr().cast(),
        CU_LAUNCH_PARAM_END,
    ];
    let check_list = |call: &HipCall| {
        if call.name == "hipModuleLaunchKernel" {
            let list = status!((call.arguments()[10] as *const [usize; 5]).read());
            assert_eq!([list[0], list[2], list[4]], [1, 2, 3]);
        }
        None
    };
    ok!(failing_hip(check_list, || launch_with_extra(mixed, &mut extra)));
    assert_eq!(gpu.read::<u32>(out, 2), [0xf1, 0xf234]);
    status!(extra[1].cast::<usize>().write(17));
    ok!(launch_with_extra(mixed, &mut extra));
    assert_eq!(gpu.read::<u32>(out, 2), [0xf1, 0x34], "NVIDIA accepts a short buffer, and HIP must not read past it");
}

#[test]
fn launches_beyond_cudas_limits_never_reach_hip() {
    let gpu = gpu();
    let module = gpu.module(PTX);
    let [empty, bounded, exact, append] =
        ["empty", "bounded", "exact", "append"].map(|name| gpu.function(module, name));
    let calls = record_hip(|| {
        for (kernel, grid, block, shared_bytes) in [
            (empty, [0, 1, 1], [1; 3], 0),
            (empty, [1; 3], [1, 0, 1], 0),
            (empty, [1, 65536, 1], [1; 3], 0),
            (empty, [1; 3], [1, 1, 65], 0),
            (empty, [1; 3], [33, 32, 1], 0),
            (empty, [1; 3], [1; 3], 49153),
            (bounded, [1; 3], [65, 1, 1], 0),
            (exact, [1; 3], [16, 1, 1], 0),
        ] {
            fails!(gpu.try_launch(kernel, grid, block, shared_bytes, CUstream::NULL, &[]), CUDA_ERROR_INVALID_VALUE);
        }
        fails!(launch_with_extra(append, &mut [CU_LAUNCH_PARAM_END]), CUDA_ERROR_INVALID_VALUE);
    });
    assert!(calls.is_empty(), "{calls:?}");
    gpu.launch(exact, 1, [8, 2, 1], &[]);
    gpu.synchronize();
}

#[test]
fn a_grid_that_would_wrap_is_refused() {
    let gpu = gpu();
    fails!(gpu.try_launch(gpu.kernel(PTX, "empty"), 4_194_305, 1024, 0, CUstream::NULL, &[]), CUDA_ERROR_NOT_SUPPORTED);
}

#[test]
fn a_function_runs_only_in_its_own_context() {
    let gpu = gpu();
    let (module, own_stream) = (gpu.module(PTX), gpu.stream());
    let other = get!(cuCtxCreate_v2(_, 0, device::count() - 1));
    let other_stream = gpu.stream();
    ok!(cuCtxPushCurrent_v2(gpu.context));
    let empty = gpu.function(module, "empty");
    fails!(gpu.try_launch(empty, 1, 1, 0, other_stream, &[]), CUDA_ERROR_INVALID_HANDLE);
    get!(cuCtxPopCurrent_v2(_));
    fails!(gpu.try_launch(empty, 1, 1, 0, CUstream::NULL, &[]), CUDA_ERROR_INVALID_HANDLE);
    ok!(gpu.try_launch(empty, 1, 1, 0, own_stream, &[]));
    ok!(cuCtxDestroy_v2(other));
}

#[test]
fn cooperative_grids_must_fit() {
    let gpu = gpu();
    let (shape, out) = (gpu.kernel(PTX, "shape"), gpu.zeros(32));
    let launch = |blocks| {
        let arguments: &[_] = params![out];
        status!(cuLaunchCooperativeKernel(
            shape,
            blocks,
            1,
            1,
            64,
            1,
            1,
            0,
            CUstream::NULL,
            arguments.as_ptr().cast_mut()
        ))
    };
    let multiprocessors = get!(cuDeviceGetAttribute(_, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    let room = (get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(_, shape, 64, 0)) * multiprocessors) as u32;
    fails!(launch(room + 1), CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    ok!(launch(room));
    assert_eq!(gpu.read::<u32>(out, 8), [room, 1, 1, 64, 1, 1, 0, room * 64]);
}

#[test]
fn attributes_are_honoured_or_refused() {
    let gpu = gpu();
    let (shape, out) = (gpu.kernel(PTX, "shape"), gpu.zeros(32));
    let event = get!(cuEventCreate(_, CU_EVENT_DISABLE_TIMING));
    let launch = |attributes: &mut [CUlaunchAttribute]| {
        let arguments: &[_] = params![out];
        status!(cuLaunchKernelEx(&config(attributes), shape, arguments.as_ptr().cast_mut(), null_mut()))
    };
    ok!(launch(&mut [attribute(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, |value| value.cooperative = 1)]));
    let gate = gpu.block(CUstream::NULL);
    ok!(launch(&mut [
        attribute(CU_LAUNCH_ATTRIBUTE_PRIORITY, |value| value.priority = -1),
        attribute(CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT, |value| value.launchCompletionEvent.event = event),
    ]));
    fails!(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    drop(gate);
    fails!(launch(&mut [attribute(99, |_| {})]), CUDA_ERROR_INVALID_VALUE);
    assert_eq!(gpu.read::<u32>(out, 8), [2, 1, 1, 3, 1, 1, 0, 12]);
    let cluster = attribute(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, |value| value.clusterDim.x = 2);
    fails!(launch(&mut [cluster]), CUDA_ERROR_INVALID_CLUSTER_SIZE);
}

#[test]
fn a_blocking_launch_reports_its_own_fault() {
    isolated(&[("CUDA_LAUNCH_BLOCKING", "1")], || {
        let gpu = gpu();
        let (digits, stream) = (Digits::new(&gpu), gpu.stream());
        digits.append(stream, 5);
        assert_eq!(gpu.read::<u32>(digits.word, 1), [5]);
        let stray: &[_] = params![8_u64, 1_u32];
        fails!(gpu.try_launch(gpu.kernel(PTX, "append"), 1, 1, 0, stream, stray), CUDA_ERROR_ILLEGAL_ADDRESS);
    });
}
