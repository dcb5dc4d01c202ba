//! Calls that must return while a stream waits for the caller. One that does not hangs its test.

use cuhip_testkit::*;

#[test]
fn copies_from_pageable_memory_read_it_during_the_call() {
    let gpu = gpu();
    let (stream, data) = (gpu.stream(), gpu.zeros(4 * 44));
    let (gate, mut source) = (gpu.block(stream), [0_u32; 3]);
    for index in 0..40 {
        source[0] = index;
        ok!(cuMemcpyHtoDAsync_v2(data + 4 * u64::from(index), source.as_ptr().cast(), 4, stream));
    }
    source = [40, 0, 41];
    let rows = CUDA_MEMCPY2D {
        srcMemoryType: CU_MEMORYTYPE_HOST,
        srcHost: source.as_ptr().cast(),
        srcPitch: 8,
        dstMemoryType: CU_MEMORYTYPE_DEVICE,
        dstDevice: data + 4 * 40,
        dstPitch: 4,
        WidthInBytes: 4,
        Height: 2,
        ..Default::default()
    };
    ok!(cuMemcpy2DAsync_v2(&rows, stream));
    source = [42, 43, 0];
    let mut how =
        CUmemcpyAttributes { srcAccessOrder: CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL, ..Default::default() };
    ok!(cuMemcpyBatchAsync_v2(
        &mut (data + 4 * 42),
        &mut (source.as_ptr() as u64),
        &mut 8,
        1,
        &mut how,
        &mut 0,
        1,
        stream
    ));
    std::hint::black_box(&mut source).fill(0);
    drop(gate);
    ok!(cuStreamSynchronize(stream));
    assert_eq!(gpu.read::<u32>(data, 44), Vec::from_iter(0..44));
}

#[test]
fn the_buffers_for_such_copies_are_used_again() {
    let gpu = gpu();
    let (stream, data) = (gpu.stream(), gpu.zeros(4));
    let calls = record_hip(|| {
        for value in 0..20_u32 {
            ok!(cuMemcpyHtoDAsync_v2(data, (&raw const value).cast(), 4, stream));
            ok!(cuStreamSynchronize(stream));
        }
    });
    assert_eq!(calls.iter().filter(|call| call.name == "hipHostMalloc").count(), 1);
    assert_eq!(gpu.read::<u32>(data, 1), [19]);
}

#[test]
fn plain_memory_is_freed_in_stream_order() {
    let gpu = gpu();
    let (stream, source, target) = (gpu.stream(), gpu.upload(&vec![7_u32; 16 << 20]), gpu.zeros(4));
    let free_bytes = || get!(cuMemGetInfo_v2(_, null_mut()));
    let (gate, before) = (gpu.block(stream), free_bytes());
    ok!(cuMemcpyDtoDAsync_v2(target, source, 4, stream));
    ok!(cuMemFreeAsync(source, stream));
    drop(gate);
    eventually(|| free_bytes() > before + (32 << 20));
    assert_eq!(gpu.read::<u32>(target, 1), [7]);
}

#[test]
fn a_context_is_waited_for_without_its_neighbour() {
    let gpu = gpu();
    let gate = gpu.block(gpu.stream());
    let neighbour = get!(cuCtxCreate_v2(_, 0, 0));
    let (stream, word) = (gpu.stream(), get!(cuMemHostAlloc(_, 4, CU_MEMHOSTALLOC_DEVICEMAP)));
    ok!(cuMemsetD32Async(word as u64, 5, 1, stream));
    ok!(cuStreamDestroy_v2(stream));
    gpu.synchronize();
    assert_eq!(status!(word.cast::<u32>().read_volatile()), 5);
    drop(gate);
    ok!(cuCtxDestroy_v2(neighbour));
}
