//! Streams, events and capture.

use crate::support::*;

#[test]
fn settings_read_back() {
    let _runtime = runtime();
    let (_, greatest): (i32, i32) = get!(cudaDeviceGetStreamPriorityRange(_, _));
    let (urgent, plain) =
        (get!(cudaStreamCreateWithPriority(_, cudaStreamNonBlocking, -100)), get!(cudaStreamCreate(_)));
    assert!(greatest < 0 && greatest == get!(cudaStreamGetPriority(urgent, _)));
    assert_eq!(
        [cudaStreamNonBlocking, cudaStreamDefault],
        [urgent, plain].map(|stream| -> u32 { get!(cudaStreamGetFlags(stream, _)) })
    );
    let (which, value) =
        (cudaLaunchAttributeSynchronizationPolicy, cudaLaunchAttributeValue { syncPolicy: cudaSyncPolicyYield });
    ok!(cudaStreamSetAttribute(urgent, which, &value));
    ok!(cudaStreamCopyAttributes(plain, urgent));
    let found: cudaLaunchAttributeValue = get!(cudaStreamGetAttribute(plain, which, _));
    assert_eq!(status!(found.syncPolicy), cudaSyncPolicyYield);
    ok!(cudaStreamDestroy(plain));
    if is_cuhip() {
        fails!(cudaStreamQuery(plain), cudaErrorInvalidResourceHandle);
    }
}

#[test]
fn the_null_stream_of_a_per_thread_symbol_is_the_threads() {
    let _runtime = runtime();
    let ids: [u64; 3] = [
        get!(cudaStreamGetId_ptsz(DEFAULT, _)),
        get!(cudaStreamGetId(cudaStreamPerThread, _)),
        get!(cudaStreamGetId(DEFAULT, _)),
    ];
    assert!(ids[0] == ids[1] && ids[0] != ids[2]);
    let (data, blocking) = (upload(&[0_u32]), get!(cudaStreamCreate(_)));
    append(data, 1, DEFAULT);
    let _stall = Stall::new(blocking);
    ok!(cudaLaunchKernel_ptsz(kernel(c"append"), ONE, ONE, params![data, 2_u32].as_ptr().cast_mut(), 0, DEFAULT));
    let mut seen = 0_u32;
    ok!(cudaMemcpy_ptds(target(&mut seen), data, 4, cudaMemcpyDeviceToHost));
    assert_eq!(seen, 12);
}

#[test]
fn events_order_streams_and_measure_time() {
    let _runtime = runtime();
    let (data, first, second) = (upload(&[0_u32]), stream(), stream());
    let (start, end) = (get!(cudaEventCreate(_)), get!(cudaEventCreateWithFlags(_, cudaEventBlockingSync)));
    ok!(cudaEventRecord(start, first));
    let stall = Stall::new(first);
    append(data, 1, first);
    ok!(cudaEventRecordWithFlags(end, first, cudaEventRecordDefault));
    ok!(cudaStreamWaitEvent(second, end, 0));
    append(data, 2, second);
    fails!(cudaEventQuery(end), cudaErrorNotReady);
    drop(stall);
    ok!(cudaEventSynchronize(end));
    ok!(cudaEventQuery(end));
    let elapsed: f32 = get!(cudaEventElapsedTime(_, start, end));
    assert!(elapsed > 0. && word(data) == 12);
    ok!(cudaEventDestroy(end));
    if is_cuhip() {
        fails!(cudaEventQuery(end), cudaErrorInvalidResourceHandle);
    }
}

#[test]
fn host_functions_run_in_the_stream() {
    only_if!(is_cuhip(), "cuhip, whose runtime has the functions of CUDA 13.1 and later");
    extern "C" fn keep(stream: CUstream, status: cudaError_t, seen: *mut c_void) {
        status!(seen.cast::<(CUstream, cudaError_t)>().write((stream, status)));
    }
    let (_runtime, stream) = (runtime(), stream());
    let (mut calls, mut seen) = (0_u32, (DEFAULT, cudaErrorUnknown));
    ok!(cudaLaunchHostFunc(stream, Some(increment), target(&mut calls)));
    ok!(cudaLaunchHostFunc_v2(stream, Some(increment), target(&mut calls), cudaHostTaskSpinWait));
    fails!(cudaLaunchHostFunc_v2(stream, Some(increment), target(&mut calls), 9), cudaErrorInvalidValue);
    ok!(cudaStreamAddCallback(stream, Some(keep), target(&mut seen), 0));
    ok!(cudaStreamSynchronize(stream));
    assert_eq!((calls, seen), (2, (stream, cudaSuccess)));
}

#[test]
fn a_capture_can_be_asked_about_and_steered() {
    let (_runtime, stream) = (runtime(), stream());
    let (data, graph) = (upload(&[0_u32]), get!(cudaGraphCreate(_, 0)));
    ok!(cudaStreamBeginCaptureToGraph(stream, graph, null(), null(), 0, cudaStreamCaptureModeGlobal));
    assert_eq!(cudaStreamCaptureStatusActive, get!(cudaStreamIsCapturing(stream, _)));
    append(data, 1, stream);
    let info = || -> (u32, CUgraph, usize) {
        get!(cudaStreamGetCaptureInfo(stream, _, null_mut(), _, &mut null(), null_mut(), _))
    };
    assert_eq!(info(), (cudaStreamCaptureStatusActive, graph, 1));
    ok!(cudaStreamUpdateCaptureDependencies(stream, null_mut(), null(), 0, cudaStreamSetCaptureDependencies));
    assert_eq!(info().2, 0);

    let mut mode = cudaStreamCaptureModeRelaxed;
    ok!(cudaThreadExchangeStreamCaptureMode(&mut mode));
    ok!(cudaMalloc(&mut null_mut(), 4));
    ok!(cudaThreadExchangeStreamCaptureMode(&mut mode));
    fails!(cudaMalloc(&mut null_mut(), 4), cudaErrorStreamCaptureUnsupported);
    fails!(cudaStreamEndCapture(stream, &mut CUgraph::default()), cudaErrorStreamCaptureInvalidated);
}
