//! Pools and stream-ordered allocation.

use cuhip_testkit::*;

use crate::{DEVICE_0, assert_usable, attribute};

pub fn pool(handle_types: CUmemAllocationHandleType) -> CUmemoryPool {
    let properties = CUmemPoolProps {
        allocType: CU_MEM_ALLOCATION_TYPE_PINNED,
        handleTypes: handle_types,
        location: DEVICE_0,
        ..Default::default()
    };
    get!(cuMemPoolCreate(_, &properties))
}

fn bytes(pool: CUmemoryPool, attribute: CUmemPool_attribute) -> u64 {
    let mut value = 0_u64;
    ok!(cuMemPoolGetAttribute(pool, attribute, (&raw mut value).cast()));
    value
}

#[test]
fn a_pool_keeps_freed_memory_until_it_is_trimmed() {
    let gpu = gpu();
    let (pool, stream, mut threshold) = (pool(CU_MEM_HANDLE_TYPE_NONE), CUstream::NULL, u64::MAX);
    ok!(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, (&raw mut threshold).cast()));
    let data: CUdeviceptr = get!(cuMemAllocFromPoolAsync(_, 1 << 20, pool, stream));
    assert_usable(&gpu, data);
    assert_eq!(bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 1 << 20);
    ok!(cuMemFreeAsync(data, stream));
    gpu.synchronize();
    assert!(bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) >= 1 << 20);
    ok!(cuMemPoolTrimTo(pool, 0));
    assert_eq!(bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 0);
    ok!(cuMemPoolDestroy(pool));
}

#[test]
fn allocations_come_from_the_current_pool() {
    let _gpu = gpu();
    let (default, own, pinned): (CUmemoryPool, _, _) =
        (get!(cuDeviceGetDefaultMemPool(_, 0)), pool(CU_MEM_HANDLE_TYPE_NONE), CU_MEM_ALLOCATION_TYPE_PINNED);
    let source = || {
        let data: CUdeviceptr = get!(cuMemAllocAsync(_, 64, CUstream::NULL));
        let pool: CUmemoryPool = attribute(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, data);
        ok!(cuMemFreeAsync(data, CUstream::NULL));
        pool
    };
    assert_eq!(default, get!(cuMemGetDefaultMemPool(_, &mut { DEVICE_0 }, pinned)));
    ok!(cuDeviceSetMemPool(0, own));
    assert_eq!([source(), get!(cuDeviceGetMemPool(_, 0))], [own; 2]);
    ok!(cuMemSetMemPool(&mut { DEVICE_0 }, pinned, default));
    assert_eq!([source(), get!(cuMemGetMemPool(_, &mut { DEVICE_0 }, pinned))], [default; 2]);
    fails!(cuMemPoolDestroy(default), CUDA_ERROR_INVALID_VALUE);
}

#[test]
fn a_pool_grants_access() {
    let _gpu = gpu();
    let (pool, count): (_, i32) = (pool(CU_MEM_HANDLE_TYPE_NONE), get!(cuDeviceGetCount(_)));
    let mut location = CUmemLocation { id: count - 1, ..DEVICE_0 };
    ok!(cuMemPoolSetAccess(pool, &CUmemAccessDesc { location, flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE }, 1));
    assert_eq!(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, get!(cuMemPoolGetAccess(_, pool, &mut location)));
}

#[test]
fn more_than_a_pool_can_give_is_an_error() {
    let _gpu = gpu();
    let default = get!(cuDeviceGetDefaultMemPool(_, 0));
    for size in [1 << 46, usize::MAX] {
        fails!(cuMemAllocFromPoolAsync(&mut 0, size, default, CUstream::NULL), CUDA_ERROR_OUT_OF_MEMORY);
        fails!(cuMemAllocAsync(&mut 0, size, CUstream::NULL), CUDA_ERROR_OUT_OF_MEMORY);
    }
}
