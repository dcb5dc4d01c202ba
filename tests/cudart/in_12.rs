//! What CUDA 12 does differently. Its runtime lives in this process beside CUDA 13's.

use crate::copies::{batched_row, in_order};
use crate::generated::in_12 as old;
use crate::graph_nodes::{Appending, graph, run};
use crate::memory::{MANAGED_BYTES, range_attribute};
use crate::support::*;
use crate::textures::{floats, sample};

/// Symbols with the same signature in both majors.
mod twin {
    use crate::support::*;

    cuhip_testkit::bind! {
        "cudart", 12;
        fn __cudaRegisterFatBinary(wrapper: *const c_void) -> usize;
        fn __cudaRegisterFunction(module: usize, stub: *const c_void, unused: *const c_void, name: *const c_char) -> ();
        fn __cudaRegisterVar(module: usize, shadow: *const c_void, unused: *const c_void, name: *const c_char) -> ();
        fn cudaGetLastError();
        fn cudaGetSymbolSize(size: *mut usize, symbol: *const c_void);
        fn cudaLaunchKernel(kernel: *const c_void, grid: dim3, block: dim3, arguments: *mut *mut c_void, shared: usize, stream: CUstream);
        fn cudaRuntimeGetVersion(version: *mut i32);
    }
}

/// What a call writes, which must be no more than a `T`.
fn written<T: Copy + Default>(call: impl FnOnce(*mut T) -> cudaError_t) -> T {
    #[repr(C)]
    struct Guarded<T>(T, [u8; 128]);
    let mut guarded = Guarded(T::default(), [0xee; 128]);
    ok!(call((&raw mut guarded).cast()));
    assert_eq!(guarded.1, [0xee; 128]);
    guarded.0
}

#[test]
fn both_majors_share_the_device_and_keep_their_own_errors() {
    let _runtime = runtime();
    let (module, stub, missing) = (
        status!(twin::__cudaRegisterFatBinary(wrapper(fatbin(1, PTX.as_bytes()), &[]))),
        host_address(),
        host_address(),
    );
    status!(twin::__cudaRegisterFunction(module, stub, null(), c"append".as_ptr()));
    status!(twin::__cudaRegisterVar(module, missing, null(), c"missing".as_ptr()));
    let (data, digit) = (upload(&[4_u32]), 2_u32);
    let launch = |x, shared| {
        status!(twin::cudaLaunchKernel(
            stub,
            ONE,
            dim3 { x, ..ONE },
            params![data, digit].as_ptr().cast_mut(),
            shared,
            DEFAULT
        ))
    };
    assert_eq!(
        [launch(1, 0), launch(1025, 0), launch(1, 1 << 20)],
        [cudaSuccess, cudaErrorInvalidConfiguration, cudaErrorInvalidValue]
    );
    fails!(twin::cudaGetSymbolSize(&mut 0, missing), cudaErrorInvalidSymbol);
    ok!(cudaGetLastError());
    fails!(twin::cudaGetLastError(), cudaErrorInvalidSymbol);
    assert_eq!((word(data), written(|out| status!(twin::cudaRuntimeGetVersion(out)))), (42, 12090));
}

#[test]
fn structures_have_their_own_layouts() {
    let _runtime = runtime();
    let (new, found): (cudaDeviceProp, _) =
        (get!(cudaGetDeviceProperties(_, 0)), written(|out| status!(old::cudaGetDeviceProperties_v2(out, 0))));
    assert_eq!(
        (found.name, found.l2CacheSize, found.sharedMemPerBlockOptin),
        (new.name, new.l2CacheSize, new.sharedMemPerBlockOptin)
    );
    assert_eq!(found.clockRate, get!(cudaDeviceGetAttribute(_, cudaDevAttrClockRate, 0)));
    let data = upload(&[0]);
    assert_eq!(written(|out| status!(old::cudaPointerGetAttributes(out, data))).devicePointer, data);

    let (mut resource, array) = (v12::cudaResourceDesc::default(), status!(floats().res.array.array));
    resource.res.array.array = array;
    let view = v12::cudaResourceViewDesc { format: cudaResViewFormatFloat1, width: 2, height: 2, ..Default::default() };
    let texture = written(|out| status!(old::cudaCreateTextureObject(out, &resource, &Default::default(), &view)));
    assert_eq!(sample(texture, 1.5, 1.5), 20.);
    assert_eq!(status!(written(|out| old::cudaGetTextureObjectResourceDesc(out, texture)).res.array.array), array);
    assert_eq!(written(|out| status!(old::cudaGetTextureObjectResourceViewDesc(out, texture))).width, 2);
}

#[test]
fn the_thread_functions_are_the_devices() {
    let _runtime = runtime();
    ok!(old::cudaThreadSetLimit(cudaLimitMallocHeapSize, 16 << 20));
    assert_eq!(written(|out| status!(old::cudaThreadGetLimit(out, cudaLimitMallocHeapSize))), 16 << 20);
    ok!(old::cudaThreadSetCacheConfig(cudaFuncCachePreferL1));
    assert_eq!(written(|out| status!(old::cudaThreadGetCacheConfig(out))), cudaFuncCachePreferL1);
    let (mut number, stream) = (1.5, stream());
    ok!(old::cudaSetDoubleForDevice(&mut number));
    ok!(old::cudaSetDoubleForHost(&mut number));
    append(upload(&[0_u32]), 1, stream);
    ok!(old::cudaThreadSynchronize());
    ok!(cudaStreamQuery(stream));
    ok!(old::cudaThreadExit());
    assert_eq!((number, state().0), (1.5, false));
}

#[test]
fn older_forms_of_memory_calls() {
    let (_runtime, stream) = (runtime(), stream());
    let managed: *mut c_void = get!(cudaMallocManaged(_, MANAGED_BYTES, cudaMemAttachGlobal));
    ok!(old::cudaMemAdvise(managed, MANAGED_BYTES, cudaMemAdviseSetPreferredLocation, 0));
    ok!(old::cudaMemPrefetchAsync(managed, MANAGED_BYTES, cudaCpuDeviceId, stream));
    let both = [cudaMemRangeAttributePreferredLocation, cudaMemRangeAttributeLastPrefetchLocation];
    assert_eq!(both.map(|which| range_attribute(managed, which)), [0, cudaCpuDeviceId]);

    let (mut from, mut data, mut failed) = (pinned(b"ab"), upload(b"...."), 0);
    ok!(old::cudaMemcpyBatchAsync(&mut data, &mut from, &mut 2, 1, &mut in_order(), &mut 0, 1, &mut failed, stream));
    ok!(old::cudaMemcpy3DBatchAsync(1, &mut batched_row(data.wrapping_add(3), from, 1), &mut failed, 0, stream));
    assert_eq!(&bytes_at(data), b"ab.a");
}

#[test]
fn older_forms_of_graph_calls_have_no_edge_data() {
    let (_runtime, graph) = (runtime(), graph());
    let (data, stream) = (upload(&[0_u32]), stream());
    let first = Appending::new(data, 1).add_to(graph);
    // Only the runtime that registered a stub knows it, but a kernel's handle serves both.
    let (mut node, handle): (_, cudaKernel_t) =
        (Appending::new(data, 2).general(), get!(cudaGetKernel(_, kernel(c"append"))));
    node.anonymous.kernel.func = handle.0 as _;
    let second = written(|out| status!(old::cudaGraphAddNode(out, graph, &first, 1, &mut node)));
    assert_eq!(written(|out| status!(old::cudaGraphNodeGetDependencies(second, out, &mut 1))), first);
    ok!(old::cudaGraphRemoveDependencies(graph, &first, &second, 1));
    ok!(old::cudaGraphAddDependencies(graph, &second, &first, 1));
    assert_eq!(written(|out| status!(old::cudaGraphNodeGetDependentNodes(second, out, &mut 1))), first);
    assert_eq!(written(|out| status!(old::cudaGraphGetEdges(graph, out, &mut Default::default(), &mut 1))), second);

    ok!(cudaStreamBeginCaptureToGraph(stream, graph, null(), null(), 0, cudaStreamCaptureModeGlobal));
    ok!(old::cudaStreamUpdateCaptureDependencies(stream, &mut { first }, 1, cudaStreamAddCaptureDependencies));
    assert_eq!(
        written(|out| status!(old::cudaStreamGetCaptureInfo(stream, out, null_mut()))),
        cudaStreamCaptureStatusActive
    );
    assert_eq!(
        written(|out| status!(old::cudaStreamGetCaptureInfo_v2(
            stream,
            &mut 0,
            null_mut(),
            null_mut(),
            &mut null(),
            out
        ))),
        1
    );
    append(data, 3, stream);
    run(get!(cudaStreamEndCapture(stream, _)));
    assert_eq!(word(data), 213);
}
