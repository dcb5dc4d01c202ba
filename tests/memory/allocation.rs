//! Device and page-locked memory, and what a pointer says about itself.

use cuhip_testkit::*;

use crate::{assert_usable, attribute};

#[test]
fn an_allocation_takes_memory_and_knows_its_range() {
    let gpu = gpu();
    let free = || -> (usize, usize) { get!(cuMemGetInfo_v2(_, _)) };
    let (before, data): (_, CUdeviceptr) = (free(), get!(cuMemAlloc_v2(_, 64 << 20)));
    assert!(free().0 <= before.0 - (64 << 20) && before.0 <= before.1);
    assert_usable(&gpu, data + 1000);
    assert_eq!(get!(cuMemGetAddressRange_v2(_, _, data + 5)), (data, 64 << 20));
    ok!(cuMemGetAddressRange_v2(null_mut(), null_mut(), data));
    assert_eq!(attribute::<CUcontext>(CU_POINTER_ATTRIBUTE_CONTEXT, data), gpu.context);
    assert_eq!(attribute::<[u64; 1]>(CU_POINTER_ATTRIBUTE_RANGE_SIZE, data + 9), [64 << 20]);
    ok!(cuPointerSetAttribute((&raw const *Box::leak(Box::new(1_u32))).cast(), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, data));
    let (mut names, mut values) = ([CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS], [0_u32; 2]);
    ok!(cuPointerGetAttributes(
        2,
        names.as_mut_ptr(),
        values.each_mut().map(|value| std::ptr::from_mut(value).cast()).as_mut_ptr(),
        data
    ));
    assert_eq!(values, [CU_MEMORYTYPE_DEVICE, 1]);
}

#[test]
fn only_the_start_of_a_live_allocation_of_the_right_kind_is_freed() {
    let gpu = gpu();
    let (data, host): (_, *mut c_void) = (gpu.zeros(64), get!(cuMemAllocHost_v2(_, 64)));
    fails!(cuMemAlloc_v2(&mut 0, 0), CUDA_ERROR_INVALID_VALUE);
    fails!(cuMemFree_v2(data + 8), CUDA_ERROR_INVALID_VALUE);
    fails!(cuMemFree_v2(host as u64), CUDA_ERROR_INVALID_VALUE);
    fails!(cuMemFreeHost(data as _), CUDA_ERROR_INVALID_VALUE);
    assert_usable(&gpu, data);
    ok!(cuMemFree_v2(data));
    ok!(cuMemFreeHost(host));
    fails!(cuMemFree_v2(data), CUDA_ERROR_INVALID_VALUE);
}

#[test]
fn rows_are_padded_to_a_pitch() {
    let gpu = gpu();
    let (data, pitch): (CUdeviceptr, usize) = get!(cuMemAllocPitch_v2(_, _, 100, 3, 4));
    assert_eq!(pitch, 512);
    assert_usable(&gpu, data + 2 * 512);
}

#[test]
fn the_gpu_reaches_page_locked_memory() {
    let gpu = gpu();
    let pinned: *mut c_void = get!(cuMemHostAlloc(_, 64, CU_MEMHOSTALLOC_DEVICEMAP));
    assert_eq!(CU_MEMHOSTALLOC_DEVICEMAP, get!(cuMemHostGetFlags(_, pinned)));
    let mut own = vec![0_u32; 4096];
    let registered = own.as_mut_ptr().cast();
    ok!(cuMemHostRegister_v2(registered, 4 * 4096, CU_MEMHOSTREGISTER_DEVICEMAP));
    fails!(cuMemHostRegister_v2(registered, 64, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    for host in [pinned, registered] {
        ok!(cuMemsetD32_v2(get!(cuMemHostGetDevicePointer_v2(_, host, 0)), 9, 1));
        gpu.synchronize();
        assert_eq!(
            (status!(host.cast::<u32>().read_volatile()), attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, host as u64)),
            (9, CU_MEMORYTYPE_HOST)
        );
    }
    ok!(cuMemHostUnregister(registered));
    fails!(cuMemHostUnregister(registered), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

/// As recorded from NVIDIA's driver. Garbage collectors rely on it.
#[test]
fn a_thread_with_no_context_can_free() {
    let gpu = gpu();
    let descriptor = CUDA_ARRAY_DESCRIPTOR { Width: 4, Height: 3, Format: CU_AD_FORMAT_FLOAT, NumChannels: 1 };
    let (device, array): (_, CUarray) = (gpu.zeros(64), get!(cuArrayCreate_v2(_, &descriptor)));
    let host: *mut c_void = get!(cuMemAllocHost_v2(_, 8));
    let host = host as usize;
    let free =
        move || [status!(cuMemFree_v2(device)), status!(cuMemFreeHost(host as _)), status!(cuArrayDestroy(array))];
    assert_eq!(std::thread::spawn(free).join().unwrap(), [CUDA_SUCCESS; 3]);
    assert!(!free().contains(&CUDA_SUCCESS));
}
