//! Allocation, pointers and pools.

use crate::support::*;

fn kind(pointer: *const c_void) -> cudaMemoryType {
    attributes(pointer).r#type
}

#[test]
fn each_kind_of_memory_is_known_until_it_is_freed() {
    let _runtime = runtime();
    let (on_device, on_host): (*mut c_void, *mut c_void) =
        (get!(cudaMalloc(_, 64)), get!(cudaHostAlloc(_, 64, cudaHostAllocDefault)));
    let managed: *mut c_void = get!(cudaMallocManaged(_, 64, cudaMemAttachGlobal));
    let seen = |pointer: *mut c_void| {
        let found = attributes(pointer);
        (found.r#type, found.device, found.devicePointer == pointer, found.hostPointer == pointer)
    };
    assert_eq!(seen(on_device), (cudaMemoryTypeDevice, 0, true, false));
    assert_eq!(seen(on_host), (cudaMemoryTypeHost, 0, true, true));
    assert_eq!(seen(managed), (cudaMemoryTypeManaged, 0, true, true));
    assert_eq!(cudaHostAllocMapped, get!(cudaHostGetFlags(_, on_host)));
    fails!(cudaFreeHost(on_device), cudaErrorInvalidValue);
    ok!(cudaFree(on_device));
    ok!(cudaFree(managed));
    ok!(cudaFreeHost(on_host));
    assert_eq!(
        [on_device, on_host, managed].map(seen),
        [(cudaMemoryTypeUnregistered, cudaInvalidDeviceId, false, true); 3]
    );
}

#[test]
fn no_bytes_give_null() {
    let (_runtime, mut pointers) = (runtime(), [std::ptr::dangling_mut(); 4]);
    ok!(cudaMalloc(&mut pointers[0], 0));
    ok!(cudaMallocHost(&mut pointers[1], 0));
    ok!(cudaMallocManaged(&mut pointers[2], 0, cudaMemAttachGlobal));
    ok!(cudaMallocPitch(&mut pointers[3], &mut 0, 0, 4));
    assert_eq!(pointers, [null_mut(); 4]);
    ok!(cudaFreeHost(null_mut()));
}

#[test]
fn rows_are_padded() {
    let _runtime = runtime();
    let (rows, pitch): (*mut c_void, usize) = get!(cudaMallocPitch(_, _, 100, 3));
    let made: cudaPitchedPtr = get!(cudaMalloc3D(_, extent(100, 3, 2)));
    assert_eq!((pitch, made.pitch, made.xsize, made.ysize), (512, 512, 100, 3));
    let size = |start: *mut c_void| -> usize { get!(cuMemGetAddressRange_v2(null_mut(), _, start as u64)) };
    assert_eq!([size(rows), size(made.ptr)], [3 * 512, 6 * 512]);
}

#[test]
fn kernels_reach_registered_memory() {
    let (_runtime, mut words) = (runtime(), vec![4_u32; 1024]);
    let start = target(&mut words[..]);
    ok!(cudaHostRegister(start, 4096, cudaHostRegisterMapped));
    append(get!(cudaHostGetDevicePointer(_, start, 0)), 2, DEFAULT);
    ok!(cudaDeviceSynchronize());
    assert_eq!(kind(start), cudaMemoryTypeHost);
    ok!(cudaHostUnregister(start));
    assert_eq!((kind(start), words[0]), (cudaMemoryTypeUnregistered, 42));
}

pub const MANAGED_BYTES: usize = 1 << 16;

pub fn range_attribute(data: *const c_void, which: cudaMemRangeAttribute) -> i32 {
    let mut value = 9;
    ok!(cudaDeviceSynchronize());
    ok!(cudaMemRangeGetAttribute(target(&mut value), 4, which, data, MANAGED_BYTES));
    value
}

#[test]
fn advice_and_prefetches_read_back() {
    let (_runtime, mut size) = (runtime(), MANAGED_BYTES);
    let (mut data, stream): (*mut c_void, _) = (get!(cudaMallocManaged(_, size, cudaMemAttachGlobal)), stream());
    let last_prefetch = move || range_attribute(data, cudaMemRangeAttributeLastPrefetchLocation);
    ok!(cudaStreamAttachMemAsync(stream, data, 0, cudaMemAttachGlobal));
    fails!(cudaStreamAttachMemAsync(stream, upload(&[0]), 0, cudaMemAttachGlobal), cudaErrorInvalidValue);
    ok!(cudaMemPrefetchAsync(data, size, DEVICE_0, 0, stream));
    assert_eq!(last_prefetch(), 0);
    let mut host = cudaMemLocation { r#type: cudaMemLocationTypeHost, id: 0 };
    ok!(cudaMemPrefetchBatchAsync(&mut data, &mut size, 1, &mut host, &mut 0, 1, 0, stream));
    assert_eq!(last_prefetch(), cudaCpuDeviceId);
    ok!(cudaMemDiscardBatchAsync(&mut data, &mut size, 1, 0, stream));
    ok!(cudaMemDiscardAndPrefetchBatchAsync(&mut data, &mut size, 1, &mut { DEVICE_0 }, &mut 0, 1, 0, stream));
    assert_eq!(last_prefetch(), 0);
    ok!(cudaMemAdvise(data, size, cudaMemAdviseSetReadMostly, DEVICE_0));
    let (mut value, mut which) = (9, cudaMemRangeAttributeReadMostly);
    ok!(cudaMemRangeGetAttributes(&mut target(&mut value), &mut 4, &mut which, 1, data, size));
    assert_eq!(value, 1);
}

pub fn pool_properties(handle_types: cudaMemAllocationHandleType) -> cudaMemPoolProps {
    cudaMemPoolProps {
        allocType: cudaMemAllocationTypePinned,
        handleTypes: handle_types,
        location: DEVICE_0,
        ..Default::default()
    }
}

fn bytes(pool: cudaMemPool_t, which: cudaMemPoolAttr) -> u64 {
    let mut value = 0_u64;
    ok!(cudaMemPoolGetAttribute(pool, which, target(&mut value)));
    value
}

#[test]
fn a_pool_keeps_freed_memory_until_it_is_trimmed() {
    let _runtime = runtime();
    let pool = get!(cudaMemPoolCreate(_, &pool_properties(cudaMemHandleTypeNone)));
    ok!(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, target(&mut { u64::MAX })));
    let data = get!(cudaMallocFromPoolAsync(_, 1 << 20, pool, DEFAULT));
    assert_eq!(bytes(pool, cudaMemPoolAttrUsedMemCurrent), 1 << 20);
    ok!(cudaFreeAsync(data, DEFAULT));
    ok!(cudaDeviceSynchronize());
    assert!(bytes(pool, cudaMemPoolAttrReservedMemCurrent) >= 1 << 20);
    ok!(cudaMemPoolTrimTo(pool, 0));
    assert_eq!(bytes(pool, cudaMemPoolAttrReservedMemCurrent), 0);
    let mut location = cudaMemLocation { id: device_count() - 1, ..DEVICE_0 };
    ok!(cudaMemPoolSetAccess(pool, &cudaMemAccessDesc { location, flags: cudaMemAccessFlagsProtReadWrite }, 1));
    assert_eq!(cudaMemAccessFlagsProtReadWrite, get!(cudaMemPoolGetAccess(_, pool, &mut location)));
    ok!(cudaMemPoolDestroy(pool));
    if is_cuhip() {
        assert_ne!(status!(cudaMemPoolTrimTo(pool, 0)), cudaSuccess);
    }
}

#[test]
fn allocations_come_from_the_current_pool() {
    let (_runtime, pinned) = (runtime(), cudaMemAllocationTypePinned);
    let (default, own): (cudaMemPool_t, _) =
        (get!(cudaDeviceGetDefaultMemPool(_, 0)), get!(cudaMemPoolCreate(_, &pool_properties(cudaMemHandleTypeNone))));
    assert_eq!(default, get!(cudaMemGetDefaultMemPool(_, &mut { DEVICE_0 }, pinned)));
    ok!(cudaDeviceSetMemPool(0, own));
    let data = get!(cudaMallocAsync(_, 4096, DEFAULT));
    assert_eq!((get!(cudaDeviceGetMemPool(_, 0)), bytes(own, cudaMemPoolAttrUsedMemCurrent)), (own, 4096));
    ok!(cudaFreeAsync(data, DEFAULT));
    ok!(cudaMemSetMemPool(&mut { DEVICE_0 }, pinned, default));
    assert_eq!(default, get!(cudaMemGetMemPool(_, &mut { DEVICE_0 }, pinned)));
}
