//! The device attributes that describe cuhip rather than the card. `mapping/cuda/device.toml` lists those that HIP answers.

use crate::device::Device;
use crate::generated::CUdevice_attribute_MAP;
use crate::prelude::*;
use crate::{array, device, memory};

pub const COMPUTE_CAPABILITY: [i32; 2] = [8, 6];
pub const WARP_SIZE: u32 = 32;
pub const MAX_THREADS_PER_BLOCK: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
/// What a kernel may use without raising its own limit.
pub const DEFAULT_SHARED_BYTES: u32 = 48 << 10;
/// What it may raise that to. What the hardware lacks is kept in global memory.
pub const MOST_SHARED_BYTES: u32 = 99 << 10;

fn fixed(attribute: CUdevice_attribute, device: &Device) -> Option<u32> {
    Some(match attribute {
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => COMPUTE_CAPABILITY[0] as u32,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => COMPUTE_CAPABILITY[1] as u32,
        CU_DEVICE_ATTRIBUTE_WARP_SIZE => WARP_SIZE,
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => MAX_THREADS_PER_BLOCK,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X => MAX_BLOCK[0],
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => MAX_BLOCK[1],
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => MAX_BLOCK[2],
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => MAX_GRID[0],
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y => MAX_GRID[1],
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => MAX_GRID[2],
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => DEFAULT_SHARED_BYTES,
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => device.shared_bytes_per_block.max(MOST_SHARED_BYTES),
        // HIP's figure for a multiprocessor is that of the whole card on some versions.
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR => device.shared_bytes_per_block.max(100 << 10),
        CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK
        | CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR
        | CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY => 65536,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR => 32,
        CU_DEVICE_ATTRIBUTE_MAX_PITCH => i32::MAX as u32,
        // CDNA runs double precision at half rate or better.
        CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO => {
            if device.wave_size == 64 {
                2
            } else {
                32
            }
        }
        CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT => 2,
        CU_DEVICE_ATTRIBUTE_GPU_OVERLAP
        | CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING
        | CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED
        | CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED
        | CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED
        | CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_MEM_OPS_V1
        | CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS_V1
        | CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR_V1
        | CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS
        | CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR
        | CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT => 1,
        CU_DEVICE_ATTRIBUTE_NUMA_ID | CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID => u32::MAX,
        _ => return None,
    })
}

pub fn get(_: &Call, out: Out<i32>, attribute: CUdevice_attribute, ordinal: CUdevice) -> Result {
    out.write(value(device::get(ordinal)?, attribute)?)
}

/// An attribute that nobody lists describes a feature that we lack, and is 0.
pub fn value(device: &Device, attribute: CUdevice_attribute) -> Result<i32> {
    require((1..CU_DEVICE_ATTRIBUTE_MAX).contains(&attribute), "CUDA has no such device attribute")?;
    let ours = fixed(attribute, device)
        .or_else(|| memory::device_attribute(attribute, device))
        .or_else(|| array::device_attribute(attribute));
    match (ours, CUdevice_attribute_MAP.to_backend(attribute)) {
        (None, Ok(attribute)) => safe::device_attribute(attribute, device.hip),
        _ => Ok(ours.unwrap_or(0) as i32),
    }
}

pub fn compute_capability(_: &Call, major: Out<i32>, minor: Out<i32>, ordinal: CUdevice) -> Result {
    device::get(ordinal)?;
    major.write(COMPUTE_CAPABILITY[0])?;
    minor.write(COMPUTE_CAPABILITY[1])
}

pub fn properties(_: &Call, out: Out<CUdevprop>, ordinal: CUdevice) -> Result {
    let device = device::get(ordinal)?;
    let get = |attribute| value(device, attribute);
    out.write(CUdevprop {
        maxThreadsPerBlock: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        maxThreadsDim: MAX_BLOCK.map(|limit| limit as i32),
        maxGridSize: MAX_GRID.map(|limit| limit as i32),
        sharedMemPerBlock: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?,
        totalConstantMemory: get(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?,
        SIMDWidth: get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        memPitch: get(CU_DEVICE_ATTRIBUTE_MAX_PITCH)?,
        regsPerBlock: get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
        clockRate: get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
        textureAlign: get(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?,
    })
}

pub fn affinity_support(_: &Call, out: Out<i32>, ordinal: CUdevice) -> Result {
    device::get(ordinal).and_then(|_| out.write(0))
}
