//! Streams: their order, the default ones, callbacks and attributes.

use std::sync::Mutex;

use cuhip_testkit::*;

use crate::kernels::Digits;

fn is_idle(stream: CUstream) -> bool {
    status!(cuStreamQuery(stream)) == CUDA_SUCCESS
}

#[test]
fn the_legacy_stream_waits_for_blocking_streams_only() {
    let gpu = gpu();
    let digits = Digits::new(&gpu);
    for (flags, legacy, expected) in
        [(CU_STREAM_DEFAULT, CUstream::NULL, 12), (CU_STREAM_NON_BLOCKING, CU_STREAM_LEGACY, 1221)]
    {
        let stream = get!(cuStreamCreate(_, flags));
        assert_eq!(get!(cuStreamGetFlags(stream, _)), flags);
        let gate = gpu.block(stream);
        digits.append(stream, 1);
        digits.append(legacy, 2);
        if flags == CU_STREAM_NON_BLOCKING {
            ok!(cuStreamSynchronize(legacy));
        }
        drop(gate);
        assert_eq!(digits.read(), expected);
    }
}

#[test]
fn asking_about_the_legacy_stream_queues_nothing_in_it() {
    let gpu = gpu();
    let stream: CUstream = get!(cuStreamCreate(_, CU_STREAM_DEFAULT));
    let _gate = gpu.block(stream);
    let calls = record_hip(|| fails!(cuStreamQuery(CUstream::NULL), CUDA_ERROR_NOT_READY));
    let asked = Vec::from_iter(calls.iter().filter(|call| call.name == "hipStreamQuery").map(|it| it.arguments()[0]));
    assert!(asked.len() == 1 && asked[0] != 0, "only the blocking stream is asked");
}

#[test]
fn null_is_the_per_thread_stream_in_ptsz_symbols() {
    let gpu = gpu();
    let blocking = get!(cuStreamCreate(_, CU_STREAM_DEFAULT));
    let gate = gpu.block(blocking);
    ok!(cuStreamSynchronize_ptsz(CUstream::NULL));
    fails!(cuStreamQuery(CUstream::NULL), CUDA_ERROR_NOT_READY);
    drop(gate);

    let gate = gpu.block(CU_STREAM_PER_THREAD);
    fails!(cuStreamQuery_ptsz(CUstream::NULL), CUDA_ERROR_NOT_READY);
    let (context, own) = (gpu.context, get!(cuStreamGetId_ptsz(CUstream::NULL, _)));
    let other = std::thread::spawn(move || {
        ok!(cuCtxSetCurrent(context));
        ok!(cuStreamSynchronize_ptsz(CUstream::NULL));
        get!(cuStreamGetId(CU_STREAM_PER_THREAD, _))
    });
    assert_ne!(other.join().unwrap(), own);
    drop(gate);
    eventually(|| is_idle(CU_STREAM_PER_THREAD));
}

#[test]
fn a_per_thread_stream_belongs_to_its_context() {
    let gpu = gpu();
    let (own, gate) = (get!(cuStreamGetId(CU_STREAM_PER_THREAD, _)), gpu.block(CU_STREAM_PER_THREAD));
    let other = get!(cuCtxCreate_v2(_, 0, 0));
    assert_eq!(get!(cuStreamGetCtx(CU_STREAM_PER_THREAD, _)), other);
    assert_ne!(get!(cuStreamGetId(CU_STREAM_PER_THREAD, _)), own);
    ok!(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    drop(gate);
    ok!(cuCtxDestroy_v2(other));
    assert_eq!(get!(cuStreamGetId(CU_STREAM_PER_THREAD, _)), own);
    fails!(cuStreamDestroy_v2(CU_STREAM_PER_THREAD), CUDA_ERROR_INVALID_HANDLE);
}

#[test]
fn a_per_thread_stream_works_after_a_reset() {
    isolated(&[], || {
        let gpu = gpu();
        for value in [1, 2] {
            ok!(cuCtxSetCurrent(get!(cuDevicePrimaryCtxRetain(_, 0))));
            let word = gpu.zeros(4);
            ok!(cuMemsetD32Async(word, value, 1, CU_STREAM_PER_THREAD));
            assert_eq!(gpu.read::<u32>(word, 1), [value]);
            ok!(cuDevicePrimaryCtxReset_v2(0));
        }
    });
}

#[test]
fn threads_that_end_hand_their_streams_on() {
    isolated(&[], || {
        let gpu = gpu();
        let context = gpu.context;
        let work = move || {
            record_hip(|| {
                ok!(cuCtxSetCurrent(context));
                ok!(cuStreamSynchronize(CU_STREAM_PER_THREAD));
            })
        };
        let calls = (0..20).flat_map(|_| std::thread::spawn(work).join().unwrap());
        assert_eq!(calls.filter(|call| call.name == "hipStreamCreateWithPriority").count(), 1);
    });
}

#[test]
fn default_handles_answer_questions() {
    let gpu = gpu();
    for stream in [CUstream::NULL, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD] {
        assert_eq!((get!(cuStreamGetFlags(stream, _)), get!(cuStreamGetPriority(stream, _))), (0, 0));
        assert_eq!(get!(cuStreamGetCtx(stream, _)), gpu.context);
        fails!(cuStreamDestroy_v2(stream), CUDA_ERROR_INVALID_HANDLE);
    }
}

#[test]
fn a_stream_brings_its_own_context() {
    let gpu = gpu();
    let stream = gpu.stream();
    get!(cuCtxPopCurrent_v2(_));
    assert_eq!(get!(cuStreamGetCtx_v2(stream, _, _)), (gpu.context, CUgreenCtx::NULL));
    assert_eq!(get!(cuStreamGetGreenCtx(stream, _)), CUgreenCtx::NULL);
    assert_eq!(get!(cuStreamGetDevice(stream, _)), 0);
    ok!(cuStreamSynchronize(stream));
}

#[test]
fn priorities_are_clamped_and_the_default_is_the_least() {
    let _gpu = gpu();
    let (least, greatest) = get!(cuCtxGetStreamPriorityRange(_, _));
    assert!(least == 0 && greatest < 0);
    for (asked, given) in [(5, least), (greatest, greatest), (-100, greatest)] {
        let stream = get!(cuStreamCreateWithPriority(_, CU_STREAM_NON_BLOCKING, asked));
        assert_eq!(get!(cuStreamGetPriority(stream, _)), given);
    }
}

#[test]
fn destroy_returns_at_once_and_the_work_finishes() {
    let gpu = gpu();
    let (digits, stream) = (Digits::new(&gpu), gpu.stream());
    let gate = gpu.block(stream);
    digits.append(stream, 7);
    ok!(cuStreamDestroy_v2(stream));
    drop(gate);
    assert_eq!(digits.read(), 7);
}

#[test]
fn stale_and_foreign_streams_never_reach_hip() {
    let gpu = gpu();
    let (stale, event) = (gpu.stream(), gpu.event());
    ok!(cuStreamDestroy_v2(stale));
    let calls = record_hip(|| {
        for stream in [stale, CUstream(event.0), CUstream(0x1000)] {
            fails!(cuStreamSynchronize(stream), CUDA_ERROR_INVALID_HANDLE);
            fails!(cuStreamDestroy_v2(stream), CUDA_ERROR_INVALID_HANDLE);
        }
    });
    assert!(calls.is_empty(), "{calls:?}");
}

#[test]
fn callbacks_run_in_order_and_get_cudas_handle() {
    static SEEN: Mutex<Vec<(u64, CUresult, usize)>> = Mutex::new(Vec::new());
    extern "C" fn callback(stream: CUstream, result: CUresult, data: *mut c_void) {
        SEEN.lock().unwrap().push((stream.0, result, data as usize));
    }
    extern "C" fn function(data: *mut c_void) {
        callback(CUstream::NULL, CUDA_SUCCESS, data);
    }
    let gpu = gpu();
    let stream = gpu.stream();
    let gate = gpu.block(stream);
    ok!(cuStreamAddCallback(stream, Some(callback), 7 as _, 0));
    ok!(cuLaunchHostFunc(stream, Some(function), 8 as _));
    fails!(cuStreamAddCallback(stream, Some(callback), 9 as _, 1), CUDA_ERROR_INVALID_VALUE);
    assert!(SEEN.lock().unwrap().is_empty());
    drop(gate);
    ok!(cuStreamSynchronize(stream));
    assert_eq!(*SEEN.lock().unwrap(), [(stream.0, CUDA_SUCCESS, 7), (0, CUDA_SUCCESS, 8)]);
}

#[test]
fn attributes_are_kept_and_copied() {
    let gpu = gpu();
    let (source, target) = (gpu.stream(), gpu.stream());
    let policy = |stream| {
        let value: CUstreamAttrValue =
            get!(cuStreamGetAttribute(stream, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, _));
        status!(value.syncPolicy)
    };
    let value = CUstreamAttrValue { syncPolicy: CU_SYNC_POLICY_YIELD };
    ok!(cuStreamSetAttribute(source, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
    assert_eq!((policy(source), policy(target)), (CU_SYNC_POLICY_YIELD, CU_SYNC_POLICY_AUTO));
    ok!(cuStreamCopyAttributes(target, source));
    assert_eq!(policy(target), CU_SYNC_POLICY_YIELD);
}

#[test]
fn a_wait_stalls_none_of_16_streams_and_warns_beyond() {
    for count in [16, 24] {
        let child = isolated(&[], || {
            let gpu = gpu();
            let digits = Digits::new(&gpu);
            let streams: Vec<_> = (0..count).map(|_| gpu.stream()).collect();
            // A stream gets its queue at first use.
            streams.iter().for_each(|&stream| digits.append(stream, 0));
            gpu.synchronize();
            for &stalled in &streams {
                let gate = gpu.block(stalled);
                for &other in
                    streams.iter().chain([&CU_STREAM_LEGACY]).filter(|&&other| other != stalled && count == 16)
                {
                    digits.append(other, 0);
                    eventually(|| is_idle(other));
                }
                fails!(cuStreamQuery(stalled), CUDA_ERROR_NOT_READY);
                drop(gate);
                gpu.synchronize();
            }
        });
        assert_eq!(child.stderr.matches("GPU_MAX_HW_QUEUES").count(), usize::from(count > 16), "{}", child.stderr);
    }
}

#[test]
fn a_pool_of_idle_streams_takes_no_hardware_queues() {
    let child = isolated(&[], || {
        let gpu = gpu();
        let digits = Digits::new(&gpu);
        let pool = Vec::from_iter((0..64).map(|at| get!(cuStreamCreateWithPriority(_, 0, -(at % 2)))));
        for (at, &stream) in (0..).zip(&pool) {
            assert_eq!((get!(cuStreamGetPriority(stream, _)), get!(cuStreamGetFlags(stream, _))), (-(at % 2), 0));
            assert_eq!(get!(cuStreamGetCtx(stream, _)), gpu.context);
        }
        pool[..3].iter().for_each(|&stream| digits.append(stream, 0));
        gpu.synchronize();
    });
    assert!(!child.stderr.contains("queues"), "{}", child.stderr);
}

#[test]
fn host_functions_leave_nothing_behind() {
    unsafe extern "C" fn function(_: *mut c_void) {}
    unsafe extern "C" fn callback(_: CUstream, _: CUresult, _: *mut c_void) {}
    isolated(&[], || {
        let gpu = gpu();
        let stream = gpu.stream();
        let heap_after = |rounds| {
            for _ in 0..rounds {
                ok!(cuLaunchHostFunc(stream, Some(function), null_mut()));
                ok!(cuStreamAddCallback(stream, Some(callback), null_mut(), 0));
                ok!(cuStreamSynchronize(stream));
            }
            status!(libc::mallinfo2()).uordblks
        };
        let (warm, later) = (heap_after(200), heap_after(500));
        assert!(later < warm + 500 * 400, "the heap grew from {warm} to {later} bytes");
    });
}
