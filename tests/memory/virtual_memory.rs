//! Reserved addresses, and physical memory mapped into them.

use cuhip_testkit::*;

use crate::{DEVICE_0, pattern};

pub fn properties(handle_types: CUmemAllocationHandleType) -> (CUmemAllocationProp, usize) {
    let properties = CUmemAllocationProp {
        r#type: CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: handle_types,
        location: DEVICE_0,
        ..Default::default()
    };
    (properties, get!(cuMemGetAllocationGranularity(_, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM)))
}

/// Maps each of `parts` in a row.
pub fn mapped(parts: &[CUmemGenericAllocationHandle], size: usize) -> CUdeviceptr {
    let start: CUdeviceptr = get!(cuMemAddressReserve(_, parts.len() * size, 0, 0, 0));
    parts.iter().enumerate().for_each(|(index, &part)| ok!(cuMemMap(start + (index * size) as u64, size, 0, part, 0)));
    ok!(cuMemSetAccess(
        start,
        parts.len() * size,
        &CUmemAccessDesc { location: DEVICE_0, flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE },
        1
    ));
    start
}

#[test]
fn adjacent_mappings_act_as_one_range_and_outlive_their_handles() {
    let gpu = gpu();
    let (properties, size) = properties(CU_MEM_HANDLE_TYPE_NONE);
    let parts: [CUmemGenericAllocationHandle; 2] = [(); 2].map(|()| get!(cuMemCreate(_, size, &properties, 0)));
    let found: CUmemAllocationProp = get!(cuMemGetAllocationPropertiesFromHandle(_, parts[0]));
    let (start, values) = (mapped(&parts, size), pattern(64));
    let seam = start + size as u64 - 32;
    assert_eq!((found.r#type, get!(cuMemRetainAllocationHandle(_, (seam + 32) as _))), (properties.r#type, parts[1]));
    [parts[0], parts[1], parts[1]].into_iter().for_each(|part| ok!(cuMemRelease(part)));
    assert_eq!(u64::from(CU_MEM_ACCESS_FLAGS_PROT_READWRITE), get!(cuMemGetAccess(_, &DEVICE_0, start)));
    ok!(cuMemcpyHtoD_v2(seam, values.as_ptr().cast(), 64));
    ok!(cuMemsetD8_v2(seam + 30, 0, 4));
    assert_eq!(gpu.read::<u8>(seam, 64), [&values[..30], &[0; 4], &values[34..]].concat());
    ok!(cuMemUnmap(start, 2 * size));
    fails!(cuMemsetD8_v2(start, 0, 4), CUDA_ERROR_INVALID_VALUE);
    ok!(cuMemAddressFree(start, 2 * size));
}

/// llama.cpp's pool grows by mappings, and its captured sort copies into that pool.
#[test]
fn a_graph_copies_and_fills_across_mappings() {
    const WIDTH: usize = 24;
    const PITCH: usize = 32;
    let gpu = gpu();
    let (properties, size) = properties(CU_MEM_HANDLE_TYPE_NONE);
    let parts: [CUmemGenericAllocationHandle; 6] = [(); 6].map(|()| get!(cuMemCreate(_, size, &properties, 0)));
    // HIP's nodes fail on what is larger than one mapping.
    let bytes = size + 8 * PITCH;
    let (start, stream, values, plain) = (mapped(&parts, size), gpu.stream(), pattern(bytes), gpu.zeros(bytes));
    // The seams cut other rows of the two, and in other places.
    let (source, target) = (start + size as u64 - 88, start + 4 * size as u64 - 180);
    let captured = |operation: &dyn Fn() -> CUresult| -> CUgraph {
        ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
        ok!(operation());
        get!(cuStreamEndCapture(stream, _))
    };
    let rows = |to| CUDA_MEMCPY2D {
        srcMemoryType: CU_MEMORYTYPE_DEVICE,
        srcDevice: source,
        srcPitch: PITCH,
        dstMemoryType: CU_MEMORYTYPE_DEVICE,
        dstDevice: to,
        dstPitch: PITCH,
        WidthInBytes: WIDTH,
        Height: bytes / PITCH,
        ..Default::default()
    };
    let fill = |dst, element: u32, width, height| {
        let fill = CUDA_MEMSET_NODE_PARAMS { dst, pitch: PITCH, value: 7, elementSize: element, width, height };
        let (graph, context): (CUgraph, CUcontext) = (get!(cuGraphCreate(_, 0)), get!(cuCtxGetCurrent(_)));
        let _: CUgraphNode = get!(cuGraphAddMemsetNode(_, graph, null(), 0, &fill, context));
        graph
    };
    let in_rows = |at: usize, byte: u8| if at % PITCH < WIDTH { byte } else { 0 };
    type Case<'a> = (&'a dyn Fn(CUdeviceptr) -> CUgraph, &'a dyn Fn(usize) -> u8);
    let cases: [Case; 5] = [
        (&|to| captured(&|| status!(cuMemcpyDtoDAsync_v2(to, source, bytes, stream))), &|at| values[at]),
        (&|to| captured(&|| status!(cuMemcpyHtoDAsync_v2(to, values.as_ptr().cast(), bytes, stream))), &|at| {
            values[at]
        }),
        (&|to| captured(&|| status!(cuMemcpy2DAsync_v2(&rows(to), stream))), &|at| in_rows(at, values[at])),
        (&|to| fill(to, 4, bytes / 4, 1), &|at| if at % 4 == 0 { 7 } else { 0 }),
        (&|to| fill(to, 1, WIDTH, bytes / PITCH), &|at| in_rows(at, 7)),
    ];
    ok!(cuMemcpyHtoD_v2(source, values.as_ptr().cast(), bytes));
    for (index, (graph, expected)) in cases.into_iter().enumerate() {
        let executable: CUgraphExec = get!(cuGraphInstantiateWithFlags(_, graph(target), 0));
        // An update may take the node out of the mappings, and back.
        for to in [target, plain, target] {
            ok!(cuGraphExecUpdate_v2(executable, graph(to), &mut Default::default()));
            ok!(cuMemsetD8Async(to, 0, bytes, stream));
            ok!(cuGraphLaunch(executable, stream));
            gpu.synchronize();
            assert!(gpu.read::<u8>(to, bytes).into_iter().eq((0..bytes).map(expected)), "case {index}");
        }
        ok!(cuGraphExecDestroy(executable));
    }
    ok!(cuMemUnmap(start, parts.len() * size));
    parts.into_iter().for_each(|part| ok!(cuMemRelease(part)));
    ok!(cuMemAddressFree(start, parts.len() * size));
}

#[test]
fn a_pool_grows_by_uneven_steps() {
    let gpu = gpu();
    let (properties, unit) = properties(CU_MEM_HANDLE_TYPE_NONE);
    let access = CUmemAccessDesc { location: DEVICE_0, flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
    let start: CUdeviceptr = get!(cuMemAddressReserve(_, 16 * unit, 0, 0, 0));
    let mut end = start;
    for size in [5, 3, 2, 1].map(|units| units * unit) {
        let part: CUmemGenericAllocationHandle = get!(cuMemCreate(_, size, &properties, 0));
        ok!(cuMemMap(end, size, 0, part, 0));
        ok!(cuMemRelease(part));
        ok!(cuMemSetAccess(end, size, &access, 1));
        assert_eq!(u64::from(access.flags), get!(cuMemGetAccess(_, &DEVICE_0, end)));
        end += size as u64;
        ok!(cuMemsetD8_v2(end - 4, 7, 4));
        assert_eq!(gpu.read::<u8>(end - 4, 4), [7; 4]);
    }
    ok!(cuMemUnmap(start, (end - start) as usize));
    ok!(cuMemAddressFree(start, 16 * unit));
}

#[test]
fn a_freed_range_is_kept_from_hip_for_a_while() {
    isolated(&[], || {
        let gpu = gpu();
        let (properties, size) = properties(CU_MEM_HANDLE_TYPE_NONE);
        let part: CUmemGenericAllocationHandle = get!(cuMemCreate(_, size, &properties, 0));
        let mut starts = Vec::new();
        let calls = record_hip(|| {
            for round in 0..300 {
                let start = mapped(&[part], size);
                ok!(cuMemsetD32_v2(start, round, 1));
                assert_eq!(gpu.read::<u32>(start, 1), [round]);
                ok!(cuMemUnmap(start, size));
                ok!(cuMemAddressFree(start, size));
                starts.push(start);
            }
        });
        let freed = calls.iter().filter(|call| call.name == "hipMemAddressFree").map(|call| call.arguments()[0]);
        assert_eq!(freed.collect::<Vec<_>>(), starts[..300 - 256]);

        let last = starts[299];
        fails!(cuMemMap(last, size, 0, part, 0), CUDA_ERROR_INVALID_VALUE);
        fails!(cuMemAddressFree(last, size), CUDA_ERROR_INVALID_VALUE);
        assert_eq!(last, get!(cuMemAddressReserve(_, size, 0, last, 0)));
        assert_ne!(last, get!(cuMemAddressReserve(_, size, 0, last, 0)));
        ok!(cuMemMap(last, size, 0, part, 0));
    });
}
