//! One checked memory operation, in the form that `kernels.ptx` reads.

use crate::prelude::*;
use crate::unions::MemoryOperation;

const WRITE: u64 = 4;
const BARRIER: u64 = 5;
const WIDE: u64 = 8;

#[derive(Clone, Copy)]
pub struct Operation {
    code: u64,
    address: CUdeviceptr,
    value: u64,
}

/// Where kernels see a word. A kernel that touched anything else would fault.
pub fn device_address(address: CUdeviceptr, bytes: u64) -> Result<CUdeviceptr> {
    require(address != 0 && address.is_multiple_of(bytes), "the address is null or misaligned")?;
    let attributes = safe::pointer_attributes(address as _)?;
    require(attributes.r#type != hipMemoryTypeUnregistered, "the address is in no memory that the GPU can reach")?;
    Ok(if attributes.devicePointer.is_null() { address } else { attributes.devicePointer as _ })
}

impl Operation {
    const BARRIER: Self = Self { code: BARRIER, address: 0, value: 0 };

    fn access(code: u64, address: CUdeviceptr, value: u64, bytes: u64) -> Result<Self> {
        Ok(Self { code: code + if bytes == 8 { WIDE } else { 0 }, address: device_address(address, bytes)?, value })
    }

    pub fn wait(address: CUdeviceptr, value: u64, flags: u32, bytes: u64) -> Result<Self> {
        // Every wait ends by acquiring the whole system's writes, which is what a flush asks for.
        let condition = flags & !CU_STREAM_WAIT_VALUE_FLUSH;
        require(condition <= CU_STREAM_WAIT_VALUE_NOR, "the flags name no condition to wait for")?;
        Self::access(condition.into(), address, value, bytes)
    }

    pub fn write(address: CUdeviceptr, value: u64, flags: u32, bytes: u64) -> Result<Self> {
        require(flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER, "a write has no such flag")?;
        Self::access(WRITE, address, value, bytes)
    }

    pub fn from_cuda(MemoryOperation { kind, address, value, flags }: MemoryOperation) -> Result<Self> {
        match kind {
            CU_STREAM_MEM_OP_WAIT_VALUE_32 => Self::wait(address, value, flags, 4),
            CU_STREAM_MEM_OP_WAIT_VALUE_64 => Self::wait(address, value, flags, 8),
            CU_STREAM_MEM_OP_WRITE_VALUE_32 => Self::write(address, value, flags, 4),
            CU_STREAM_MEM_OP_WRITE_VALUE_64 => Self::write(address, value, flags, 8),
            CU_STREAM_MEM_OP_BARRIER if flags <= CU_STREAM_MEMORY_BARRIER_TYPE_GPU => Ok(Self::BARRIER),
            CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES if flags == 0 => Ok(Self::BARRIER),
            _ => Err(Error::invalid_value(format!("memory operation {kind} is unknown or has unknown flags"))),
        }
    }

    pub fn to_cuda(self) -> CUstreamBatchMemOpParams {
        let mut described = CUstreamBatchMemOpParams::default();
        let operation = match (self.code, self.is_wait(), self.code >= WIDE) {
            (BARRIER, ..) => CU_STREAM_MEM_OP_BARRIER,
            (_, true, false) => CU_STREAM_MEM_OP_WAIT_VALUE_32,
            (_, true, true) => CU_STREAM_MEM_OP_WAIT_VALUE_64,
            (_, false, false) => CU_STREAM_MEM_OP_WRITE_VALUE_32,
            (_, false, true) => CU_STREAM_MEM_OP_WRITE_VALUE_64,
        };
        described.operation = operation;
        described.waitValue.address = self.address;
        described.waitValue.anonymous.value64 = self.value;
        described.waitValue.flags = if self.is_wait() { (self.code % WIDE) as u32 } else { 0 };
        described
    }

    pub fn is_wait(self) -> bool {
        self.code % WIDE < WRITE
    }

    pub fn words(self) -> [u64; 3] {
        [self.code, self.address, self.value]
    }
}
