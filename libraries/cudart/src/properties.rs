//! `cudaDeviceProp`, which each major lays out in its own way.

use crate::context;
use crate::prelude::*;

pub trait Properties: Copy {
    fn of(device: i32) -> Result<Self>;

    /// Its name, memory and multiprocessors. The devices differ in nothing else that a program would choose by.
    fn summary(&self) -> (&[c_char], usize, i32);
}

fn attribute(device: i32, which: CUdevice_attribute) -> Result<i32> {
    // SAFETY: the output is valid to write.
    ask(|value| unsafe { cuDeviceGetAttribute(value, which, device) })
}

macro_rules! value {
    ($device:ident, [$($each:ident),+ $(,)?]) => { [$(attribute($device, $each)?),+] };
    ($device:ident, $one:ident) => { attribute($device, $one)? as _ };
}

/// Takes the attributes behind the members that all majors have, and then each major's type with its own.
macro_rules! properties {
    ($common:tt $($ty:ty => $own:tt)+) => { $(properties!(@one $ty, $common $own);)+ };
    (@one $ty:ty, $({ $($member:ident: $source:tt,)* })+) => {
        impl Properties for $ty {
            fn of(device: i32) -> Result<Self> {
                let mut made = Self { $($($member: value!(device, $source),)*)+ ..Self::default() };
                // SAFETY: each output is valid to write, and the name has this much room.
                unsafe {
                    cuDeviceGetName(made.name.as_mut_ptr(), made.name.len() as i32, device)?;
                    cuDeviceTotalMem_v2(&mut made.totalGlobalMem, device)?;
                    made.uuid.bytes = ask(|uuid| cuDeviceGetUuid_v2(uuid, device))?.bytes;
                }
                Ok(made)
            }

            fn summary(&self) -> (&[c_char], usize, i32) {
                let name = self.name.split(|&letter| letter == 0).next().unwrap_or_default();
                (name, self.totalGlobalMem, self.multiProcessorCount)
            }
        }
    };
}

properties! {
    {
        sharedMemPerBlock: CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK,
        regsPerBlock: CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK,
        warpSize: CU_DEVICE_ATTRIBUTE_WARP_SIZE,
        memPitch: CU_DEVICE_ATTRIBUTE_MAX_PITCH,
        maxThreadsPerBlock: CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
        maxThreadsDim: [
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
        ],
        maxGridSize: [
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
        ],
        totalConstMem: CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY,
        major: CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        minor: CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        textureAlignment: CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT,
        texturePitchAlignment: CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT,
        multiProcessorCount: CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
        integrated: CU_DEVICE_ATTRIBUTE_INTEGRATED,
        canMapHostMemory: CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY,
        maxTexture1D: CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH,
        maxTexture1DMipmap: CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH,
        maxTexture2D: [CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT],
        maxTexture2DMipmap: [
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT,
        ],
        maxTexture2DLinear: [
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH,
        ],
        maxTexture2DGather: [
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_HEIGHT,
        ],
        maxTexture3D: [
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH,
        ],
        maxTexture3DAlt: [
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE,
        ],
        maxTextureCubemap: CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH,
        maxTexture1DLayered: [
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_LAYERS,
        ],
        maxTexture2DLayered: [
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS,
        ],
        maxTextureCubemapLayered: [
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS,
        ],
        maxSurface1D: CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH,
        maxSurface2D: [CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT],
        maxSurface3D: [
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH,
        ],
        maxSurface1DLayered: [
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_LAYERS,
        ],
        maxSurface2DLayered: [
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_HEIGHT,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS,
        ],
        maxSurfaceCubemap: CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH,
        maxSurfaceCubemapLayered: [
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS,
        ],
        surfaceAlignment: CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT,
        concurrentKernels: CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS,
        ECCEnabled: CU_DEVICE_ATTRIBUTE_ECC_ENABLED,
        pciBusID: CU_DEVICE_ATTRIBUTE_PCI_BUS_ID,
        pciDeviceID: CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID,
        pciDomainID: CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID,
        tccDriver: CU_DEVICE_ATTRIBUTE_TCC_DRIVER,
        asyncEngineCount: CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT,
        unifiedAddressing: CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING,
        memoryBusWidth: CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH,
        l2CacheSize: CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
        persistingL2CacheMaxSize: CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE,
        maxThreadsPerMultiProcessor: CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
        streamPrioritiesSupported: CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED,
        globalL1CacheSupported: CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED,
        localL1CacheSupported: CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED,
        sharedMemPerMultiprocessor: CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
        regsPerMultiprocessor: CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR,
        managedMemory: CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY,
        isMultiGpuBoard: CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD,
        multiGpuBoardGroupID: CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID,
        hostNativeAtomicSupported: CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED,
        pageableMemoryAccess: CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
        concurrentManagedAccess: CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
        computePreemptionSupported: CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED,
        canUseHostPointerForRegisteredMem: CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
        cooperativeLaunch: CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH,
        sharedMemPerBlockOptin: CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        pageableMemoryAccessUsesHostPageTables: CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
        directManagedMemAccessFromHost: CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST,
        maxBlocksPerMultiProcessor: CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR,
        accessPolicyMaxWindowSize: CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE,
        reservedSharedMemPerBlock: CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK,
        hostRegisterSupported: CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED,
        sparseCudaArraySupported: CU_DEVICE_ATTRIBUTE_SPARSE_CUDA_ARRAY_SUPPORTED,
        hostRegisterReadOnlySupported: CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED,
        timelineSemaphoreInteropSupported: CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED,
        memoryPoolsSupported: CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
        gpuDirectRDMASupported: CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED,
        gpuDirectRDMAFlushWritesOptions: CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS,
        gpuDirectRDMAWritesOrdering: CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING,
        memoryPoolSupportedHandleTypes: CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES,
        deferredMappingCudaArraySupported: CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED,
        ipcEventSupported: CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED,
        clusterLaunch: CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH,
        unifiedFunctionPointers: CU_DEVICE_ATTRIBUTE_UNIFIED_FUNCTION_POINTERS,
    }
    cudaDeviceProp => {
        deviceNumaConfig: CU_DEVICE_ATTRIBUTE_NUMA_CONFIG,
        deviceNumaId: CU_DEVICE_ATTRIBUTE_NUMA_ID,
        mpsEnabled: CU_DEVICE_ATTRIBUTE_MPS_ENABLED,
        hostNumaId: CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID,
        gpuPciDeviceID: CU_DEVICE_ATTRIBUTE_GPU_PCI_DEVICE_ID,
        gpuPciSubsystemID: CU_DEVICE_ATTRIBUTE_GPU_PCI_SUBSYSTEM_ID,
        hostNumaMultinodeIpcSupported: CU_DEVICE_ATTRIBUTE_HOST_NUMA_MULTINODE_IPC_SUPPORTED,
    }
    v12::cudaDeviceProp => {
        clockRate: CU_DEVICE_ATTRIBUTE_CLOCK_RATE,
        deviceOverlap: CU_DEVICE_ATTRIBUTE_GPU_OVERLAP,
        kernelExecTimeoutEnabled: CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT,
        computeMode: CU_DEVICE_ATTRIBUTE_COMPUTE_MODE,
        maxTexture1DLinear: CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH,
        memoryClockRate: CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
        singleToDoublePrecisionPerfRatio: CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO,
        cooperativeMultiDeviceLaunch: CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH,
    }
}

pub fn get<T: Properties>(_: &Call, out: Out<T>, device: i32) -> Result {
    out.check()?;
    out.write(T::of(device)?)
}

/// The first of the devices that meet the most wishes.
pub fn choose<T: Properties>(_: &Call, out: Out<i32>, wishes: In<T>) -> Result {
    let (wishes, mut best) = (wishes.read()?, (0, 0));
    let (name, memory, multiprocessors) = wishes.summary();
    for device in 0..context::start()?.len() as i32 {
        let properties = T::of(device)?;
        let has = properties.summary();
        let met = [has.0 == name, has.1 >= memory, has.2 >= multiprocessors].into_iter().filter(|&met| met).count();
        best = if met > best.1 { (device, met) } else { best };
    }
    out.write(best.0)
}
