//! Events.

use cuhip_testkit::*;

use crate::kernels::Digits;

#[test]
fn an_event_orders_two_streams() {
    let gpu = gpu();
    let digits = Digits::new(&gpu);
    let streams = [(gpu.stream(), 12), (CU_STREAM_LEGACY, 1212), (CU_STREAM_PER_THREAD, 121_212)];
    for (first, expected) in streams {
        let (second, event) = (gpu.stream(), gpu.event());
        let gate = gpu.block(first);
        digits.append(first, 1);
        ok!(cuEventRecordWithFlags(event, first, CU_EVENT_RECORD_DEFAULT));
        ok!(cuStreamWaitEvent(second, event, CU_EVENT_WAIT_DEFAULT));
        digits.append(second, 2);
        fails!(cuEventQuery(event), CUDA_ERROR_NOT_READY);
        drop(gate);
        ok!(cuEventSynchronize(event));
        ok!(cuEventQuery(event));
        assert_eq!(digits.read(), expected);
    }
}

#[test]
fn an_event_outlives_its_stream() {
    let gpu = gpu();
    let (digits, first, second, event) = (Digits::new(&gpu), gpu.stream(), gpu.stream(), gpu.event());
    let gate = gpu.block(first);
    digits.append(first, 1);
    ok!(cuEventRecord(event, first));
    ok!(cuStreamDestroy_v2(first));
    ok!(cuStreamWaitEvent(second, event, 0));
    digits.append(second, 2);
    drop(gate);
    assert_eq!(digits.read(), 12);
}

#[test]
fn elapsed_time_covers_a_stall() {
    let gpu = gpu();
    let (stream, start, end) = (gpu.stream(), gpu.event(), gpu.event());
    let untimed = get!(cuEventCreate(_, CU_EVENT_DISABLE_TIMING | CU_EVENT_BLOCKING_SYNC));
    fails!(cuEventElapsedTime_v2(&mut 0.0, start, end), CUDA_ERROR_INVALID_HANDLE);
    ok!(cuEventRecord(start, stream));
    ok!(cuEventSynchronize(start));
    let gate = gpu.block(stream);
    ok!(cuEventRecord(end, stream));
    ok!(cuEventRecord(untimed, stream));
    fails!(cuEventElapsedTime_v2(&mut 0.0, start, end), CUDA_ERROR_NOT_READY);
    std::thread::sleep(std::time::Duration::from_millis(20));
    drop(gate);
    ok!(cuEventSynchronize(untimed));
    assert!(get!(cuEventElapsedTime_v2(_, start, end)) >= 15.0);
    fails!(cuEventElapsedTime_v2(&mut 0.0, start, untimed), CUDA_ERROR_INVALID_HANDLE);
}

#[test]
fn bad_events_and_flags_never_reach_hip() {
    let gpu = gpu();
    let (stream, live, stale) = (gpu.stream(), gpu.event(), gpu.event());
    ok!(cuEventDestroy_v2(stale));
    ok!(cuStreamSynchronize(stream));
    let calls = record_hip(|| {
        for event in [CUevent::NULL, stale, CUevent(stream.0)] {
            fails!(cuEventQuery(event), CUDA_ERROR_INVALID_HANDLE);
            fails!(cuEventRecord(event, stream), CUDA_ERROR_INVALID_HANDLE);
            fails!(cuEventDestroy_v2(event), CUDA_ERROR_INVALID_HANDLE);
        }
        fails!(cuEventCreate(&mut CUevent::default(), 0x100), CUDA_ERROR_INVALID_VALUE);
        assert_ne!(status!(cuStreamWaitEvent(stream, live, CU_EVENT_WAIT_EXTERNAL)), CUDA_SUCCESS);
    });
    assert!(calls.is_empty(), "{calls:?}");
}

#[test]
fn a_context_that_waits_holds_up_the_streams_that_it_makes_later() {
    let gpu = gpu();
    let (digits, first, event) = (Digits::new(&gpu), gpu.stream(), gpu.event());
    let gate = gpu.block(first);
    digits.append(first, 1);
    ok!(cuEventRecord(event, first));
    ok!(cuCtxWaitEvent(gpu.context, event));
    ok!(cuEventDestroy_v2(event));
    let later = gpu.stream();
    digits.append(later, 2);
    std::thread::sleep(std::time::Duration::from_millis(50));
    fails!(cuStreamQuery(later), CUDA_ERROR_NOT_READY);
    drop(gate);
    assert_eq!(digits.read(), 12);
}
