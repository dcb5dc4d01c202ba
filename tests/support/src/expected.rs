//! What HIP must receive from each function that a row forwards. This is written from the two headers and not from
//! the rows, so that a wrong row fails. A whole run fails if a forwarded function is missing here.

use cuhip_abi::*;
use cuhip_rocm::hip::*;

use crate::wiring::Passed::{self, *};

const ATTACHMENTS: &[(u32, u32)] = &[
    (CU_MEM_ATTACH_GLOBAL, hipMemAttachGlobal),
    (CU_MEM_ATTACH_HOST, hipMemAttachHost),
    (CU_MEM_ATTACH_SINGLE, hipMemAttachSingle),
];
const REGISTRATION: &[(u32, u32)] = &[
    (CU_MEMHOSTREGISTER_PORTABLE, hipHostRegisterPortable),
    (CU_MEMHOSTREGISTER_DEVICEMAP, hipHostRegisterMapped),
    (CU_MEMHOSTREGISTER_IOMEMORY, hipHostRegisterIoMemory),
    (CU_MEMHOSTREGISTER_READ_ONLY, hipHostRegisterReadOnly),
];
const POOL_ATTRIBUTES: &[(u32, u32)] = &[
    (CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES, hipMemPoolReuseFollowEventDependencies),
    (CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC, hipMemPoolReuseAllowOpportunistic),
    (CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, hipMemPoolReuseAllowInternalDependencies),
    (CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, hipMemPoolAttrReleaseThreshold),
    (CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, hipMemPoolAttrReservedMemCurrent),
    (CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, hipMemPoolAttrReservedMemHigh),
    (CU_MEMPOOL_ATTR_USED_MEM_CURRENT, hipMemPoolAttrUsedMemCurrent),
    (CU_MEMPOOL_ATTR_USED_MEM_HIGH, hipMemPoolAttrUsedMemHigh),
];
const SHARING: &[(u32, u32)] = &[(CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, hipMemHandleTypePosixFileDescriptor)];
const GRANULARITIES: &[(u32, u32)] = &[
    (CU_MEM_ALLOC_GRANULARITY_MINIMUM, hipMemAllocationGranularityMinimum),
    (CU_MEM_ALLOC_GRANULARITY_RECOMMENDED, hipMemAllocationGranularityRecommended),
];

/// HIP's function and its arguments.
pub fn of(symbol: &str) -> Option<(&'static str, &'static [Passed])> {
    Some(match symbol.trim_end_matches("_ptsz").trim_end_matches("_v2") {
        "cuCtxGetStreamPriorityRange" => ("hipDeviceGetStreamPriorityRange", &[Own, Own]),
        "cuDeviceGet" => ("hipDeviceGet", &[Own, Device(1)]),
        "cuDeviceGetName" => ("hipDeviceGetName", &[Same(0), Same(1), Device(2)]),
        "cuDeviceGetUuid" => ("hipDeviceGetUuid", &[Same(0), Device(1)]),
        "cuDeviceTotalMem" => ("hipDeviceTotalMem", &[Same(0), Device(1)]),
        "cuDeviceGetPCIBusId" => ("hipDeviceGetPCIBusId", &[Same(0), Same(1), Device(2)]),
        "cuDeviceCanAccessPeer" => ("hipDeviceCanAccessPeer", &[Same(0), Device(1), Device(2)]),
        "cuStreamQuery" => ("hipStreamQuery", &[Handle(0)]),
        "cuStreamSynchronize" => ("hipStreamSynchronize", &[Handle(0)]),

        "cuMemAlloc" => ("hipMalloc", &[Own, Same(1)]),
        "cuMemAllocManaged" => ("hipMallocManaged", &[Own, Same(1), Value(2, ATTACHMENTS)]),
        "cuMemAllocHost" => ("hipHostMalloc", &[Own, Same(1), Is(hipHostMallocMapped)]),
        "cuMemHostAlloc" => {
            ("hipHostMalloc", &[Own, Same(1), Bits(2, &[(CU_MEMHOSTALLOC_DEVICEMAP, hipHostMallocMapped)])])
        }
        "cuMemFreeHost" => ("hipHostFree", &[Same(0)]),
        "cuMemHostRegister" => ("hipHostRegister", &[Same(0), Same(1), Bits(2, REGISTRATION)]),
        "cuMemHostUnregister" => ("hipHostUnregister", &[Same(0)]),
        "cuMemHostGetDevicePointer" => ("hipHostGetDevicePointer", &[Same(0), Same(1), Is(0)]),
        "cuStreamAttachMemAsync" => ("hipStreamAttachMemAsync", &[Handle(0), Same(1), Is(0), Value(3, ATTACHMENTS)]),
        "cuIpcGetMemHandle" => ("hipIpcGetMemHandle", &[Same(0), StartOf(1)]),

        "cuDeviceGetDefaultMemPool" => ("hipDeviceGetDefaultMemPool", &[Own, Device(1)]),
        "cuDeviceGetMemPool" => ("hipDeviceGetMemPool", &[Own, Device(1)]),
        "cuDeviceSetMemPool" => ("hipDeviceSetMemPool", &[Device(0), Handle(1)]),
        "cuMemGetDefaultMemPool" => ("hipDeviceGetDefaultMemPool", &[Own, DeviceAt(1)]),
        "cuMemGetMemPool" => ("hipDeviceGetMemPool", &[Own, DeviceAt(1)]),
        "cuMemSetMemPool" => ("hipDeviceSetMemPool", &[DeviceAt(0), Handle(2)]),
        "cuMemPoolCreate" => ("hipMemPoolCreate", &[Own, Own]),
        "cuMemPoolTrimTo" => ("hipMemPoolTrimTo", &[Handle(0), Same(1)]),
        "cuMemPoolGetAttribute" => ("hipMemPoolGetAttribute", &[Handle(0), Value(1, POOL_ATTRIBUTES), Same(2)]),
        "cuMemPoolSetAttribute" => ("hipMemPoolSetAttribute", &[Handle(0), Value(1, POOL_ATTRIBUTES), Same(2)]),
        "cuMemPoolGetAccess" => ("hipMemPoolGetAccess", &[Own, Handle(1), Own]),
        "cuMemPoolSetAccess" => ("hipMemPoolSetAccess", &[Handle(0), Own, Same(2)]),
        "cuMemPoolExportToShareableHandle" => {
            ("hipMemPoolExportToShareableHandle", &[Own, Handle(1), Value(2, SHARING), Is(0)])
        }
        "cuMemPoolImportFromShareableHandle" => {
            ("hipMemPoolImportFromShareableHandle", &[Own, Same(1), Value(2, SHARING), Is(0)])
        }
        "cuMemPoolExportPointer" => ("hipMemPoolExportPointer", &[Same(0), Same(1)]),
        "cuMemPoolImportPointer" => ("hipMemPoolImportPointer", &[Own, Handle(1), Same(2)]),

        "cuMemGetAllocationGranularity" => ("hipMemGetAllocationGranularity", &[Same(0), Own, Value(2, GRANULARITIES)]),
        "cuMemCreate" => ("hipMemCreate", &[Own, Same(1), Own, Is(0)]),

        "cuMemExportToShareableHandle" => {
            ("hipMemExportToShareableHandle", &[Same(0), Handle(1), Value(2, SHARING), Is(0)])
        }
        "cuMemImportFromShareableHandle" => {
            ("hipMemImportFromShareableHandle", &[Own, Descriptor(1), Value(2, SHARING)])
        }
        _ => return None,
    })
}
