//! Stream capture.

use cuhip_testkit::*;

use crate::support::*;

fn state(stream: CUstream) -> CUstreamCaptureStatus {
    get!(cuStreamIsCapturing(stream, _))
}

#[test]
fn every_kind_of_work_is_recorded_and_not_run() {
    let bench = Bench::new();
    let (data, host): (_, *mut c_void) = (bench.gpu.zeros(64), get!(cuMemAllocHost_v2(_, 64)));
    let graph = bench.capture(|stream| {
        let scratch: CUdeviceptr = get!(cuMemAllocAsync(_, 64, stream));
        ok!(cuMemsetD32Async(scratch, 0, 16, stream));
        ok!(cuMemsetD2D16Async(scratch, 8, 3, 1, 3, stream));
        ok!(cuStreamWriteValue32_v2(stream, data, 4, 0));
        ok!(cuMemcpyDtoDAsync_v2(bench.word, data, 4, stream));
        ok!(bench.launch(stream, 2));
        ok!(cuMemcpyDtoHAsync_v2(host, scratch, 64, stream));
        ok!(cuMemFreeAsync(scratch, stream));
    });
    assert_eq!((bench.take(), bench.gpu.read::<u32>(data, 1)), (0, vec![0]));
    let executable = instantiate(graph);
    assert_eq!([bench.replay(executable), bench.replay(executable)], [42, 42]);
    assert_eq!(status!(*host.cast::<[u32; 7]>()), [3, 0, 3, 0, 3, 0, 0]);
    ok!(cuGraphExecDestroy(executable));
    ok!(cuGraphDestroy(graph));
}

#[test]
fn a_stream_that_forks_must_join() {
    let bench = Bench::new();
    let (other, event) = (bench.gpu.stream(), bench.gpu.event());
    let follow = |stream, leader| {
        ok!(cuEventRecord(event, leader));
        ok!(cuStreamWaitEvent(stream, event, 0));
    };
    let fork = |stream| {
        ok!(bench.launch(stream, 1));
        follow(other, stream);
        ok!(bench.launch(other, 2));
    };
    let graph = bench.capture(|stream| {
        fork(stream);
        follow(stream, other);
        ok!(bench.launch(stream, 3));
    });
    assert_eq!((bench.run(graph), state(other)), (123, CU_STREAM_CAPTURE_STATUS_NONE));
    ok!(cuStreamBeginCapture_v2(bench.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    fork(bench.stream);
    fails!(cuStreamEndCapture(bench.stream, &mut CUgraph::default()), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
}

#[test]
fn a_forbidden_call_invalidates_the_capture_and_the_stream_works_afterwards() {
    let bench = Bench::new();
    let (blocking, event): (CUstream, _) = (get!(cuStreamCreate(_, 0)), bench.gpu.event());
    let calls: [(&dyn Fn() -> CUresult, CUresult); 5] = [
        (&|| status!(cuStreamQuery(blocking)), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
        (&|| status!(cuCtxSynchronize()), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
        (&|| status!(cuMemAlloc_v2(&mut 0, 4)), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
        (&|| bench.launch(CUstream::NULL, 1), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT),
        (&|| status!(cuEventRecord(event, blocking).max(cuEventQuery(event))), CUDA_ERROR_CAPTURED_EVENT),
    ];
    for (call, expected) in calls {
        ok!(cuStreamBeginCapture_v2(blocking, CU_STREAM_CAPTURE_MODE_GLOBAL));
        fails!(call(), expected);
        fails!(bench.launch(blocking, 1), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        fails!(cuStreamEndCapture(blocking, &mut CUgraph::default()), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        ok!(bench.launch(blocking, 5));
        assert_eq!(bench.take(), 5);
    }
}

#[test]
fn a_relaxed_thread_may_allocate() {
    let bench = Bench::new();
    let graph = bench.capture(|stream| {
        let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        ok!(cuThreadExchangeStreamCaptureMode(&mut mode));
        ok!(cuMemAlloc_v2(&mut 0, 4));
        ok!(cuThreadExchangeStreamCaptureMode(&mut mode));
        assert_eq!((mode, state(stream)), (CU_STREAM_CAPTURE_MODE_RELAXED, CU_STREAM_CAPTURE_STATUS_ACTIVE));
    });
    assert_eq!(nodes(graph), []);
}

#[test]
fn nodes_can_be_added_by_hand_during_a_capture_into_an_existing_graph() {
    let bench = Bench::new();
    let ((graph, first), stream) = (bench.chain(&[1]), CU_STREAM_PER_THREAD);
    ok!(cuStreamBeginCaptureToGraph(stream, graph, &first[0], null(), 1, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    ok!(bench.launch(stream, 2));
    let (_, _, found, tail, count): (u32, u64, CUgraph, *const CUgraphNode, usize) =
        get!(cuStreamGetCaptureInfo_v2(stream, _, _, _, _, _));
    assert_eq!((found, count), (graph, 1));
    let mut added = bench.add(graph, 3, &[status!(*tail)]);
    ok!(cuStreamUpdateCaptureDependencies_v2(stream, &mut added, null(), 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES));
    ok!(bench.launch(stream, 4));
    assert_eq!(bench.run(get!(cuStreamEndCapture(stream, _))), 1234);
}

#[test]
fn external_events_become_nodes() {
    let bench = Bench::new();
    let event = bench.gpu.event();
    let graph = bench.capture(|stream| {
        ok!(cuStreamWaitEvent(stream, event, CU_EVENT_WAIT_EXTERNAL));
        ok!(cuEventRecordWithFlags(event, stream, CU_EVENT_RECORD_EXTERNAL));
    });
    assert_eq!(
        Vec::from_iter(nodes(graph).into_iter().map(kind)),
        [CU_GRAPH_NODE_TYPE_WAIT_EVENT, CU_GRAPH_NODE_TYPE_EVENT_RECORD]
    );
}

fn array() -> CUarray {
    let descriptor = CUDA_ARRAY_DESCRIPTOR { Width: 4, Height: 3, Format: CU_AD_FORMAT_UNSIGNED_INT32, NumChannels: 1 };
    get!(cuArrayCreate_v2(_, &descriptor))
}

#[test]
fn copies_to_and_from_arrays_are_recorded() {
    let bench = Bench::new();
    let (array, data) = (array(), bench.gpu.upload(&[1_u32, 2, 3, 4]));
    let host: *mut c_void = get!(cuMemAllocHost_v2(_, 8));
    let window = CUDA_MEMCPY2D {
        srcMemoryType: CU_MEMORYTYPE_DEVICE,
        srcDevice: data,
        srcPitch: 8,
        dstMemoryType: CU_MEMORYTYPE_ARRAY,
        dstArray: array,
        dstXInBytes: 4,
        WidthInBytes: 8,
        Height: 2,
        ..Default::default()
    };
    bench.run(bench.capture(|stream| {
        ok!(cuMemcpy2DAsync_v2(&window, stream));
        ok!(cuMemcpyAtoHAsync_v2(host, array, 4, 8, stream));
    }));
    assert_eq!(status!(*host.cast::<[u32; 2]>()), [1, 2]);
}

/// As recorded from NVIDIA's driver.
#[test]
fn calls_that_wait_or_manage_resources_spoil_a_strict_capture() {
    let gpu = gpu();
    let (stream, event, array) = (gpu.stream(), gpu.event(), array());
    let (host, pool): (*mut c_void, CUmemoryPool) = (get!(cuMemAllocHost_v2(_, 8)), get!(cuDeviceGetMemPool(_, 0)));
    let calls: [&dyn Fn() -> CUresult; 6] = [
        &|| status!(cuEventQuery(event)),
        &|| status!(cuEventSynchronize(event)),
        &|| status!(cuArrayDestroy(array)),
        &|| status!(cuMemFreeHost(host)),
        &|| status!(cuMemPoolTrimTo(pool, 0)),
        &|| status!(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048)),
    ];
    for call in calls {
        ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        assert_eq!(call(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        let mut graph = CUgraph::NULL;
        fails!(cuStreamEndCapture(stream, &mut graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    }
}

#[test]
fn a_wait_between_captures_invalidates_both_and_leaves_its_event_stale() {
    let gpu = gpu();
    let (streams, event) = ([gpu.stream(), gpu.stream()], gpu.event());
    for stream in streams {
        ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    }
    ok!(cuEventRecord(event, streams[0]));
    fails!(cuStreamWaitEvent(streams[1], event, 0), CUDA_ERROR_STREAM_CAPTURE_MERGE);
    for stream in streams {
        fails!(cuStreamEndCapture(stream, &mut CUgraph::default()), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    }
    fails!(cuStreamWaitEvent(streams[1], event, 0), CUDA_ERROR_INVALID_VALUE);
    ok!(cuEventRecord(event, streams[0]));
    ok!(cuStreamWaitEvent(streams[1], event, 0));
}
