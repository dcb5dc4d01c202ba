//! Streams, graphs, threads, contexts, faults and `fork`.

use crate::convolution::*;
use crate::support::*;

/// The driver then loads AMD's HIP itself, as it does for users.
const NO_RECORDER: (&str, &str) = ("CUHIP_HIP_LIBRARY", "");

/// It takes both MIOpen and kernels of our own.
fn mixed() -> Problem {
    Problem::new(S, POINT, CUDNN_TENSOR_NHWC)
}

fn check(handle: u64) {
    let problem = mixed();
    ok!(problem.start_forward(handle));
    problem.expect_forward();
}

#[test]
fn a_convolution_waits_in_its_stream_and_the_host_does_not() {
    only_if!(is_cuhip(), "cuhip");
    let ((gpu, handle), problem, stream) = (start(), mixed(), get!(cuStreamCreate(_, 0)));
    let x = &problem.tensors[0].array;
    let (real, bytes) = (Array::device(S, &x.values), x.values.len() * S.bytes());
    ok!(cuMemsetD8_v2(x.address, 0, bytes));
    run!("SetStream", handle, stream);
    assert_eq!(written!("GetStream", handle), stream.0);
    // Loading kernels may wait.
    ok!(problem.start_forward(handle));
    let gate = gpu.block(stream);
    ok!(cuMemcpyDtoDAsync_v2(x.address, real.address, bytes, stream));
    ok!(problem.start_forward(handle));
    drop(gate);
    problem.expect_forward();
}

#[test]
fn a_first_convolution_goes_into_a_graph() {
    let ((_gpu, handle), problem, stream) = (start(), mixed(), get!(cuStreamCreate(_, 1)));
    run!("SetStream", handle, stream);
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    ok!(problem.start(handle, FORWARD, 1, [1.0, 1.0], (0, 0)));
    let executable = get!(cuGraphInstantiateWithFlags(_, get!(cuStreamEndCapture(stream, _)), 0));
    problem.tensors[FORWARD].array.expect_changes([]);
    (0..2).for_each(|_| ok!(cuGraphLaunch(executable, stream)));
    ok!(cuStreamSynchronize(stream));
    problem.tensors[FORWARD].expect_blend(&problem.expected(FORWARD), [2.0, 1.0]);
}

#[test]
fn threads_have_their_own_handles_and_share_one() {
    let (gpu, shared) = start();
    let context = gpu.context;
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(move || {
                ok!(cuCtxSetCurrent(context));
                [shared, written!("Create")].into_iter().for_each(check);
            });
        }
    });
}

#[test]
fn a_handle_is_refused_and_then_destroyed_after_its_context() {
    only_if!(is_cuhip(), "cuhip");
    let ((_gpu, survivor), context) = (start(), get!(cuCtxCreate_v2(_, 0, 0)));
    let (handle, problem) = (written!("Create"), mixed());
    check(handle);
    ok!(cuCtxDestroy_v2(context));
    assert_eq!(problem.start_forward(handle), CUDNN_STATUS_EXECUTION_FAILED);
    run!("Destroy", handle);
    check(survivor);
}

#[test]
fn a_child_of_fork_is_refused_and_a_fault_sticks() {
    only_if!(is_cuhip(), "cuhip");
    isolated(&[NO_RECORDER], || {
        let ((_gpu, handle), problem, one) = (start(), mixed(), factor(S, 1.0));
        check(handle);
        let (child, mut status) = (status!(libc::fork()), -1);
        if child == 0 {
            let got = [problem.start_forward(handle), attempt!("Destroy", handle)];
            std::process::exit(i32::from(got != [CUDNN_STATUS_NOT_INITIALIZED, CUDNN_STATUS_SUCCESS]));
        }
        assert_eq!((status!(libc::waitpid(child, &mut status, 0)), status), (child, 0));

        // The fault may come before the call returns.
        let layout = problem.tensors[0].layout;
        attempt!("AddTensor", handle, one, layout, 4096, one, layout, 4096);
        fails!(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
        assert_eq!(problem.start_forward(handle), CUDNN_STATUS_EXECUTION_FAILED);
        run!("Destroy", handle);
    });
}

#[test]
#[ignore = "slow"]
fn each_handle_keeps_to_its_kind_of_gpu() {
    only_if!(is_mock(), "two kinds of GPU");
    isolated(&[("CUHIP_MOCK_DEVICES", "gfx1100,gfx942"), NO_RECORDER], || {
        let ((_gpu, first), problem) = (start(), Problem::new(S, PLANE, CUDNN_TENSOR_NHWC));
        get!(cuCtxCreate_v2(_, 0, 1));
        let other = Problem::new(S, PLANE, CUDNN_TENSOR_NHWC);
        ok!(other.start_forward(written!("Create")));
        ok!(problem.start_forward(first));
        other.expect_forward();
        get!(cuCtxPopCurrent_v2(_));
        problem.expect_forward();
    });
}
