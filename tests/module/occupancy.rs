//! `cuOccupancy*`. HIP's figures differ between releases, so these tests pin only how they relate.

use crate::support::*;

#[track_caller]
fn blocks(function: CUfunction, threads: i32, shared_bytes: usize) -> i32 {
    get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(_, function, threads, shared_bytes))
}

fn of_device(attribute: CUdevice_attribute) -> i32 {
    get!(cuDeviceGetAttribute(_, attribute, 0))
}

#[test]
fn resident_blocks_fit_the_multiprocessor() {
    let gpu = gpu();
    let function = gpu.kernel(&assorted(), "tiled");
    let threads = of_device(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    let shared = of_device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    for size in [32, 64, 256, 1024] {
        assert!((1..=threads / size).contains(&blocks(function, size, 0)), "{size} threads");
    }
    assert!(blocks(function, 64, 0) > blocks(function, 1024, 0));
    assert!((1..=shared / 20_000).contains(&blocks(function, 32, 20_000)));
    assert_eq!([blocks(function, 1025, 0), blocks(function, 32, 60_000), blocks(function, 32, 1 << 30)], [0; 3]);
    for flags in [CU_OCCUPANCY_DEFAULT, CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE] {
        let flagged = get!(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(_, function, 64, 9000, flags));
        assert_eq!(flagged, blocks(function, 64, 9000));
    }
    fails!(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&mut 0, function, 64, 0, 2), CUDA_ERROR_INVALID_VALUE);
    fails!(cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut 0, function, 0, 0), CUDA_ERROR_INVALID_VALUE);
}

#[test]
fn a_kernel_serves_as_a_function() {
    let gpu = gpu();
    let kernel = get!(cuLibraryGetKernel(_, library(assorted()), c"tiled".as_ptr()));
    assert_eq!(blocks(as_function(kernel), 64, 9000), blocks(gpu.kernel(&assorted(), "tiled"), 64, 9000));
}

#[test]
fn the_suggested_block_launches_and_its_grid_fills_the_device() {
    let gpu = gpu();
    let module = gpu.module(&assorted());
    for (name, limit, most) in [("tiled", 0, 1024), ("tiled", 100, 100), ("tiled", 5000, 1024), ("bounded", 0, 96)] {
        let function = gpu.function(module, name);
        let (grid, block) = get!(cuOccupancyMaxPotentialBlockSize(_, _, function, None, 0, limit));
        assert!((32..=most).contains(&block) && block % 32 == 0, "{name} gets {block}");
        assert_eq!(grid, blocks(function, block, 0) * of_device(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
        gpu.launch(function, 1, block as u32, params![gpu.zeros(4)]);
    }
}

#[test]
fn the_suggestion_heeds_shared_memory() {
    extern "C" fn too_much_past_128(threads: i32) -> usize {
        if threads > 128 { 1 << 20 } else { 0 }
    }
    let gpu = gpu();
    let function = gpu.kernel(&assorted(), "tiled");
    let (_, block) = get!(cuOccupancyMaxPotentialBlockSizeWithFlags(_, _, function, Some(too_much_past_128), 0, 0, 0));
    assert_eq!(block, 128);
    assert_eq!(get!(cuOccupancyMaxPotentialBlockSize(_, _, function, None, 1 << 20, 0)), (0, 0));
    fails!(cuOccupancyMaxPotentialBlockSize(&mut 0, &mut 0, function, None, 0, -1), CUDA_ERROR_INVALID_VALUE);
}

#[test]
fn the_available_shared_memory_is_the_most_that_keeps_the_blocks() {
    let gpu = gpu();
    let function = gpu.kernel(&assorted(), "tiled");
    assert_eq!(get!(cuOccupancyAvailableDynamicSMemPerBlock(_, function, 1, 32)), 49152 - 256);
    let bytes = get!(cuOccupancyAvailableDynamicSMemPerBlock(_, function, 8, 32));
    assert!(blocks(function, 32, bytes) >= 8 && blocks(function, 32, bytes + 1) < 8);
    for (count, threads) in [(0, 32), (1, 0), (3, 1024), (1, 2000)] {
        fails!(cuOccupancyAvailableDynamicSMemPerBlock(&mut 0, function, count, threads), CUDA_ERROR_INVALID_VALUE);
    }
}
