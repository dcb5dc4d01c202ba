//! The program's tagged unions, as enums. Each is read from the program's memory, where the tag names the member set.

#![expect(unsafe_code, reason = "it reads the member of a union that the program's tag names")]

use crate::prelude::*;
use crate::program::List;

/// What a texture or a surface reads.
pub enum Texels {
    Array(CUarray),
    Mipmap(CUmipmappedArray),
    Line(CUDA_RESOURCE_DESC_v1_res_linear),
    Rows(CUDA_RESOURCE_DESC_v1_res_pitch2D),
    Unknown,
}

impl Texels {
    /// With the description as it was given.
    pub fn read(given: In<CUDA_RESOURCE_DESC>) -> Result<(CUDA_RESOURCE_DESC, Self)> {
        let given = given.read()?;
        // SAFETY: the type names the member.
        let texels = unsafe {
            match given.resType {
                CU_RESOURCE_TYPE_ARRAY => Self::Array(given.res.array.hArray),
                CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => Self::Mipmap(given.res.mipmap.hMipmappedArray),
                CU_RESOURCE_TYPE_LINEAR => Self::Line(given.res.linear),
                CU_RESOURCE_TYPE_PITCH2D => Self::Rows(given.res.pitch2D),
                _ => Self::Unknown,
            }
        };
        Ok((given, texels))
    }
}

pub enum StreamAttribute {
    Window(CUaccessPolicyWindow),
    Synchronization(CUsynchronizationPolicy),
    Domain(CUlaunchMemSyncDomain),
    DomainMap(CUlaunchMemSyncDomainMap),
    Priority(i32),
    Unknown,
}

/// # Safety
/// `value` must be null or have the member set that `id` names.
pub unsafe fn stream_attribute(_: &Call, id: CUstreamAttrID, value: In<CUstreamAttrValue>) -> Result<StreamAttribute> {
    let value = value.read()?;
    // SAFETY: the caller's promise.
    Ok(unsafe {
        match id {
            CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW => StreamAttribute::Window(value.accessPolicyWindow),
            CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY => StreamAttribute::Synchronization(value.syncPolicy),
            CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN => StreamAttribute::Domain(value.memSyncDomain),
            CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP => StreamAttribute::DomainMap(value.memSyncDomainMap),
            CU_STREAM_ATTRIBUTE_PRIORITY => StreamAttribute::Priority(value.priority),
            _ => StreamAttribute::Unknown,
        }
    })
}

pub enum LaunchAttribute {
    Cooperative(bool),
    Event(CUevent),
    Cluster([u32; 3]),
    Updatable(bool),
    /// One whose value is never looked at.
    Other(CUlaunchAttributeID),
}

impl LaunchAttribute {
    /// # Safety
    /// The member that the id names must be set.
    #[inline]
    pub unsafe fn of(CUlaunchAttribute { id, value, .. }: &CUlaunchAttribute) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            match *id {
                CU_LAUNCH_ATTRIBUTE_COOPERATIVE => Self::Cooperative(value.cooperative != 0),
                CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT => Self::Event(value.programmaticEvent.event),
                CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => Self::Event(value.launchCompletionEvent.event),
                CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION | CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION => {
                    Self::Cluster([value.clusterDim.x, value.clusterDim.y, value.clusterDim.z])
                }
                CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE => {
                    Self::Updatable(value.deviceUpdatableKernelNode.deviceUpdatable != 0)
                }
                id => Self::Other(id),
            }
        }
    }

    /// With a value of zeros.
    pub fn unset(id: CUlaunchAttributeID) -> Self {
        // SAFETY: zeros set every member.
        unsafe { Self::of(&CUlaunchAttribute { id, ..Default::default() }) }
    }
}

/// With the attribute as it was given.
///
/// # Safety
/// `value` must be null or have the member set that `id` names.
pub unsafe fn launch_attribute(
    _: &Call,
    id: CUlaunchAttributeID,
    value: In<CUlaunchAttributeValue>,
) -> Result<(CUlaunchAttribute, LaunchAttribute)> {
    let given = CUlaunchAttribute { id, value: value.read()?, ..Default::default() };
    // SAFETY: the caller's promise.
    Ok((given, unsafe { LaunchAttribute::of(&given) }))
}

/// What a kind does not have is 0.
#[derive(Default)]
pub struct MemoryOperation {
    pub kind: CUstreamBatchMemOpType,
    pub address: CUdeviceptr,
    pub value: u64,
    pub flags: u32,
}

pub fn memory_operations(list: &List<CUstreamBatchMemOpParams>) -> Result<impl Iterator<Item = MemoryOperation>> {
    // SAFETY: every member starts with the kind, which names it. Waits are laid out as writes are, and flushes as barriers.
    let read = |given: &CUstreamBatchMemOpParams| unsafe {
        let kind = given.operation;
        let value = match kind {
            CU_STREAM_MEM_OP_WAIT_VALUE_32 | CU_STREAM_MEM_OP_WRITE_VALUE_32 => given.waitValue.anonymous.value.into(),
            CU_STREAM_MEM_OP_WAIT_VALUE_64 | CU_STREAM_MEM_OP_WRITE_VALUE_64 => given.waitValue.anonymous.value64,
            CU_STREAM_MEM_OP_BARRIER | CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES => {
                return MemoryOperation { kind, flags: given.memoryBarrier.flags, ..Default::default() };
            }
            _ => return MemoryOperation { kind, ..Default::default() },
        };
        MemoryOperation { kind, address: given.waitValue.address, value, flags: given.waitValue.flags }
    };
    Ok(list.get()?.iter().map(read))
}

/// One end of a copy in a batch.
pub enum Operand {
    Pointer(CUmemcpy3DOperand_v1_op_ptr),
    Array(CUarray, CUoffset3D),
    Unknown,
}

/// Each copy with its target and its source.
pub fn copies(
    list: &List<CUDA_MEMCPY3D_BATCH_OP>,
) -> Result<impl Iterator<Item = (&CUDA_MEMCPY3D_BATCH_OP, Operand, Operand)>> {
    // SAFETY: the type names the member.
    let read = |operand: &CUmemcpy3DOperand| unsafe {
        match operand.r#type {
            CU_MEMCPY_OPERAND_TYPE_POINTER => Operand::Pointer(operand.op.ptr),
            CU_MEMCPY_OPERAND_TYPE_ARRAY => Operand::Array(operand.op.array.array, operand.op.array.offset),
            _ => Operand::Unknown,
        }
    };
    Ok(list.get()?.iter().map(move |copy| (copy, read(&copy.dst), read(&copy.src))))
}

/// A question about a pointer, with the place for its answer. The attribute decides how wide that is.
pub struct PointerAttribute(CUpointer_attribute, *mut c_void);

/// # Safety
/// `data` must be null or have room for the attribute's type.
pub unsafe fn pointer_attribute(_: &Call, data: *mut c_void, attribute: CUpointer_attribute) -> PointerAttribute {
    PointerAttribute(attribute, data)
}

/// # Safety
/// Both arrays must be null or have `count` entries, each pair as `pointer_attribute` requires.
pub unsafe fn pointer_attributes(
    _: &Call,
    count: u32,
    attributes: Out<CUpointer_attribute>,
    data: Out<*mut c_void>,
) -> Result<impl ExactSizeIterator<Item = PointerAttribute>> {
    // SAFETY: the caller's promise.
    let (attributes, data) = unsafe { (attributes.input().slice(count as _)?, data.input().slice(count as _)?) };
    Ok(attributes.iter().zip(data).map(|(&attribute, &data)| PointerAttribute(attribute, data)))
}

impl PointerAttribute {
    pub fn id(&self) -> CUpointer_attribute {
        self.0
    }

    pub fn answer(self, value: u64) -> Result {
        // SAFETY: the promise made for the pair, and these are the attributes' types.
        unsafe {
            match self.0 {
                CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
                | CU_POINTER_ATTRIBUTE_MEMORY_TYPE
                | CU_POINTER_ATTRIBUTE_SYNC_MEMOPS
                | CU_POINTER_ATTRIBUTE_IS_MANAGED
                | CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE
                | CU_POINTER_ATTRIBUTE_MAPPED
                | CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE
                | CU_POINTER_ATTRIBUTE_ACCESS_FLAGS
                | CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE => Out::new(self.1.cast()).write(value as u32),
                CU_POINTER_ATTRIBUTE_P2P_TOKENS => {
                    Err(Error::unsupported("peer-to-peer tokens are for NVIDIA's kernel driver"))
                }
                CU_POINTER_ATTRIBUTE_CONTEXT..=CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => {
                    Out::new(self.1.cast()).write(value)
                }
                _ => Err(Error::invalid_value("CUDA has no such attribute of a pointer")),
            }
        }
    }
}
