//! The context stack, primary contexts, settings, ownership and sticky errors.

use cuhip_testkit::*;

use crate::device;
use crate::kernels::{Digits, PTX};

fn current() -> CUcontext {
    get!(cuCtxGetCurrent(_))
}

#[test]
fn contexts_are_distinct_and_stack_up() {
    let gpu = gpu();
    let last = device::count() - 1;
    let upper = get!(cuCtxCreate_v4(_, null_mut(), 0, last));
    assert_eq!((current(), get!(cuCtxGetDevice(_))), (upper, last));
    assert_ne!(get!(cuCtxGetId(upper, _)), get!(cuCtxGetId(gpu.context, _)));
    assert_eq!(get!(cuCtxGetDevice_v2(_, gpu.context)), 0);
    assert_eq!(get!(cuCtxGetApiVersion(upper, _)), 3020);

    assert_eq!(get!(cuCtxPopCurrent_v2(_)), upper);
    let data = gpu.zeros(4);
    let mut owner = -1;
    ok!(cuPointerGetAttribute((&raw mut owner).cast(), CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, data));
    assert_eq!((current(), owner), (gpu.context, 0));

    ok!(cuCtxPushCurrent_v2(upper));
    ok!(cuCtxSetCurrent(CUcontext::NULL));
    assert_eq!(current(), gpu.context);
    ok!(cuCtxSetCurrent(upper));
    ok!(cuCtxDestroy_v2(upper));
    assert_eq!(current(), CUcontext::NULL);
    fails!(cuMemAlloc_v2(&mut 0, 4), CUDA_ERROR_INVALID_CONTEXT);
}

#[test]
fn a_new_thread_has_no_context() {
    let gpu = gpu();
    let context = gpu.context;
    let other = std::thread::spawn(move || {
        assert_eq!(current(), CUcontext::NULL);
        fails!(cuCtxSynchronize(), CUDA_ERROR_INVALID_CONTEXT);
        ok!(cuCtxSynchronize_v2(context));
    });
    other.join().unwrap();
}

#[test]
fn a_stale_context_and_all_that_it_owned_never_reach_hip() {
    let gpu = gpu();
    let doomed = get!(cuCtxCreate_v2(_, 0, 0));
    let (stream, event, data, kernel) = (gpu.stream(), gpu.event(), gpu.zeros(4), gpu.kernel(PTX, "empty"));
    ok!(cuCtxDestroy_v2(doomed));
    let calls = record_hip(|| {
        fails!(cuCtxDestroy_v2(doomed), CUDA_ERROR_INVALID_CONTEXT);
        fails!(cuCtxSetCurrent(doomed), CUDA_ERROR_INVALID_CONTEXT);
        fails!(cuCtxPushCurrent_v2(CUcontext(stream.0)), CUDA_ERROR_INVALID_CONTEXT);
        fails!(cuStreamQuery(stream), CUDA_ERROR_INVALID_HANDLE);
        fails!(cuEventQuery(event), CUDA_ERROR_INVALID_HANDLE);
        fails!(cuMemFree_v2(data), CUDA_ERROR_INVALID_VALUE);
        fails!(gpu.try_launch(kernel, 1, 1, 0, CUstream::NULL, &[]), CUDA_ERROR_INVALID_HANDLE);
    });
    assert!(calls.is_empty(), "{calls:?}");
}

#[test]
fn the_primary_context_counts_references_and_frees_on_reset() {
    let gpu = gpu();
    let is_active = || get!(cuDevicePrimaryCtxGetState(0, _, _)).1 == 1;
    fails!(cuDevicePrimaryCtxRelease_v2(0), CUDA_ERROR_INVALID_CONTEXT);
    ok!(cuDevicePrimaryCtxSetFlags_v2(0, CU_CTX_SCHED_YIELD));
    assert_eq!(get!(cuDevicePrimaryCtxGetState(0, _, _)), (CU_CTX_SCHED_YIELD, 0));

    let survivor = gpu.upload(&[7_u32]);
    let primary = get!(cuDevicePrimaryCtxRetain(_, 0));
    assert_eq!(get!(cuDevicePrimaryCtxRetain(_, 0)), primary);
    ok!(cuDevicePrimaryCtxRelease_v2(0));
    assert!(is_active());
    ok!(cuCtxPushCurrent_v2(primary));
    assert_eq!(get!(cuCtxGetFlags(_)) & CU_CTX_SCHED_MASK, CU_CTX_SCHED_YIELD);
    let lost = gpu.zeros(4);

    ok!(cuDevicePrimaryCtxReset_v2(0));
    assert!(!is_active());
    fails!(cuMemAlloc_v2(&mut 0, 4), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    assert_eq!(get!(cuDevicePrimaryCtxRetain(_, 0)), primary);
    fails!(cuMemFree_v2(lost), CUDA_ERROR_INVALID_VALUE);
    ok!(cuDevicePrimaryCtxRelease_v2(0));
    ok!(cuDevicePrimaryCtxRelease_v2(0));
    assert!(!is_active());
    get!(cuCtxPopCurrent_v2(_));
    assert_eq!(gpu.read::<u32>(survivor, 1), [7]);
}

#[test]
fn settings_are_kept_for_each_context() {
    let _gpu = gpu();
    let limits =
        [(CU_LIMIT_STACK_SIZE, 2048), (CU_LIMIT_PRINTF_FIFO_SIZE, 16 << 20), (CU_LIMIT_MALLOC_HEAP_SIZE, 16 << 20)];
    let other = get!(cuCtxCreate_v2(_, 0, 0));
    for (limit, value) in limits {
        ok!(cuCtxSetLimit(limit, value));
        assert_eq!(get!(cuCtxGetLimit(_, limit)), value);
    }
    ok!(cuCtxSetFlags(CU_CTX_SCHED_BLOCKING_SYNC));
    assert_eq!(get!(cuCtxGetFlags(_)) & CU_CTX_SCHED_MASK, CU_CTX_SCHED_BLOCKING_SYNC);
    ok!(cuCtxResetPersistingL2Cache());
    assert_eq!(get!(cuCtxGetLimit(_, CU_LIMIT_PERSISTING_L2_CACHE_SIZE)), 0);
    ok!(cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_L1));
    assert_eq!(get!(cuCtxGetCacheConfig(_)), CU_FUNC_CACHE_PREFER_L1);
    ok!(cuCtxSetSharedMemConfig(CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
    assert_eq!(get!(cuCtxGetSharedMemConfig(_)), CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
    fails!(cuCtxSetLimit(99, 1), CUDA_ERROR_INVALID_VALUE);
    fails!(cuCtxSetFlags(CU_CTX_SCHED_SPIN | CU_CTX_SCHED_YIELD), CUDA_ERROR_INVALID_VALUE);
    ok!(cuCtxDestroy_v2(other));

    assert!(limits.iter().all(|&(limit, value)| get!(cuCtxGetLimit(_, limit)) < value));
    assert_eq!(get!(cuCtxGetCacheConfig(_)), CU_FUNC_CACHE_PREFER_NONE);
}

#[test]
fn a_context_has_every_multiprocessor() {
    let _gpu = gpu();
    let mut affinity: CUexecAffinityParam = get!(cuCtxGetExecAffinity(_, CU_EXEC_AFFINITY_TYPE_SM_COUNT));
    let all = get!(cuDeviceGetAttribute(_, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    assert_eq!(status!(affinity.param.smCount.val), all as u32);
    fails!(cuCtxCreate_v3(&mut CUcontext::default(), &mut affinity, 1, 0, 0), CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
}

#[test]
fn peer_access_lets_a_kernel_reach_another_device() {
    let gpu = gpu();
    only_if!(device::count() >= 2 && get!(cuDeviceCanAccessPeer(_, 0, 1)) == 1, "two devices that are peers");
    let peer = get!(cuCtxCreate_v2(_, 0, 1));
    let word = gpu.upload(&[4_u32]);
    get!(cuCtxPopCurrent_v2(_));
    fails!(cuCtxDisablePeerAccess(peer), CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    ok!(cuCtxEnablePeerAccess(peer, 0));
    fails!(cuCtxEnablePeerAccess(peer, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    gpu.launch(gpu.kernel(PTX, "append"), 1, 1, params![word, 2_u32]);
    gpu.synchronize();
    assert_eq!(gpu.read::<u32>(word, 1), [42]);
    ok!(cuCtxDisablePeerAccess(peer));
    ok!(cuCtxEnablePeerAccess(peer, 0));
    ok!(cuCtxDestroy_v2(peer));
}

#[test]
fn an_event_can_stand_for_a_whole_context() {
    let gpu = gpu();
    let (digits, event) = (Digits::new(&gpu), gpu.event());
    let (first, second) = (gpu.stream(), gpu.stream());
    let gate = gpu.block(first);
    digits.append(first, 1);
    ok!(cuCtxRecordEvent(gpu.context, event));
    ok!(cuCtxWaitEvent(gpu.context, event));
    digits.append(second, 2);
    fails!(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    fails!(cuStreamQuery(second), CUDA_ERROR_NOT_READY);
    drop(gate);
    assert_eq!(digits.read(), 12);
}

#[test]
fn a_stray_access_is_sticky_and_described() {
    let child = isolated(&[], || {
        let gpu = gpu();
        let (append, stream) = (gpu.kernel(PTX, "append"), gpu.stream());
        gpu.launch(append, 1, 1, params![0xdead_0000_u64, 1_u32]);
        fails!(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
        fails!(cuMemAlloc_v2(&mut 0, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
        fails!(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
        ok!(cuCtxDestroy_v2(gpu.context));
    });
    let parts: &[&str] =
        if is_mock() { &["append", "block", "thread", "0xdead0000", "nearest"] } else { &["0xdead0000"] };
    assert!(parts.iter().all(|part| child.stderr.contains(part)), "{}", child.stderr);
}
