//! Why a kernel stopped early.

use std::fmt;

use crate::Object;

/// A kernel's fault, and the thread that met it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What went wrong.
    pub kind: FaultKind,
    /// The kernel's symbol, without `.kd`.
    pub kernel: String,
    /// The workgroup's index in the grid.
    pub block: [u32; 3],
    /// The thread's index in its workgroup. For a scalar instruction, the wave's first active thread.
    pub thread: [u32; 3],
    /// The instruction's address within the ELF, as `llvm-objdump` prints it.
    pub pc: u64,
    /// The instruction's text; empty if the kernel never started.
    pub instruction: String,
    /// `file:line`, if the code object has a line table.
    pub source: Option<String>,
    /// For a race or a missing thread.
    pub other: Option<OtherThread>,
    /// The one nearest to the address, if the checker knows any in that memory.
    pub object: Option<Object>,
}

/// The second party to a fault, in the same workgroup. The fields are those of [`Fault`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OtherThread {
    /// Its index.
    pub thread: [u32; 3],
    /// The address of its instruction.
    pub pc: u64,
    /// That instruction's `file:line`.
    pub source: Option<String>,
}

impl std::error::Error for Fault {}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, kernel, pc, instruction, .. } = self;
        let [block, thread] = [self.block, self.thread].map(|[x, y, z]| (x, y, z));
        write!(f, "{kind} in kernel {kernel}, block {block:?}, thread {thread:?}, at ")?;
        match &self.source {
            Some(source) => f.write_str(source)?,
            None => write!(f, "{pc:#x} `{instruction}`")?,
        }
        let Some(OtherThread { thread: [x, y, z], pc, source }) = &self.other else { return Ok(()) };
        write!(
            f,
            "\n  the other is thread ({x}, {y}, {z}), at {}",
            source.clone().unwrap_or_else(|| format!("{pc:#x}"))
        )
    }
}

/// What went wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    /// An access outside every region, or a store to a read-only one.
    #[error("stray {access} of {size} bytes at {space} address {address:#x}")]
    StrayAccess {
        /// The address, which for LDS and scratch is an offset.
        address: u64,
        /// The width of the access in bytes.
        size: u32,
        /// What the instruction tried.
        access: Access,
        /// The memory that the address belongs to.
        space: Space,
    },
    /// An access that is not naturally aligned, as CUDA requires.
    #[error("misaligned {access} of {size} bytes at {space} address {address:#x}")]
    Misaligned {
        /// The address, which for LDS is an offset.
        address: u64,
        /// The width of the access in bytes.
        size: u32,
        /// What the instruction did.
        access: Access,
        /// The memory that the address belongs to.
        space: Space,
    },
    /// A read of device memory that nothing has written.
    #[error("uninitialised read of {size} bytes at global address {address:#x}")]
    Unwritten {
        /// The address.
        address: u64,
        /// The width of the access in bytes.
        size: u32,
    },
    /// A copy out of device memory, of bytes that nothing has written.
    #[error("copy to the host from uninitialised global address {address:#x}")]
    UnwrittenCopy {
        /// The address.
        address: u64,
    },
    /// A kernel frees what is not the start of a live object.
    #[error("invalid free of global address {address:#x}")]
    InvalidFree {
        /// The address.
        address: u64,
    },
    /// Two threads' accesses to LDS, which nothing orders.
    #[error("race between a {access} and another thread's {earlier_access} at shared address {address:#x}")]
    Race {
        /// The offset in LDS.
        address: u64,
        /// What this thread did.
        access: Access,
        /// What the other did.
        earlier_access: Access,
    },
    /// A thread takes part in a warp operation whose mask leaves it out.
    #[error("warp operation by a thread outside its mask {mask:#010x}")]
    NotInMask {
        /// The mask.
        mask: u32,
    },
    /// A thread that the mask names skipped a warp operation, and did not exit.
    #[error("warp operation that another thread of its mask {mask:#010x} skips")]
    MissingThread {
        /// The mask.
        mask: u32,
    },
    /// The same for a barrier of the whole block.
    #[error("barrier that another thread of the block skips")]
    SkippedBarrier,
    /// An atomic that is not naturally aligned.
    #[error("misaligned atomic at address {address:#x}")]
    MisalignedAtomic {
        /// The address.
        address: u64,
    },
    /// An atomic on memory across PCIe, which does not carry it. The hardware goes on as if it had returned 0.
    #[error("atomic at address {address:#x} that PCIe would drop")]
    DroppedAtomic {
        /// The address.
        address: u64,
    },
    /// The kernel polls device memory for a write that the hardware would show only to a later kernel.
    #[error(
        "wait at device address {address:#x} for a write by a peer or a copy, which a running kernel may never see,"
    )]
    Incoherent {
        /// The address.
        address: u64,
    },
    /// The instruction uses a register that this earlier one loads, and no wait between them covers it.
    #[error("missing wait for `{0}`")]
    MissingWait(String),
    /// The kernel executed `s_trap`.
    #[error("trap {0}")]
    Trap(u32),
    /// An instruction, operand or modifier that the emulator does not execute.
    #[error("unknown instruction ({0})")]
    UnknownInstruction(String),
    /// The kernel did something whose result the ISA manual leaves open.
    #[error("undefined behaviour ({0})")]
    Undefined(&'static str),
    /// A jump to an address that holds no instruction of this code object.
    #[error("jump to {0:#x}, which is not code")]
    WildJump(u64),
    /// The packet or the kernel descriptor asks for something that the GPU cannot do.
    #[error("invalid dispatch ({0})")]
    InvalidDispatch(String),
    /// [`Device::should_stop`](crate::Device::should_stop) said so.
    #[error("stopped")]
    Stopped,
}

/// The direction of a memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A load.
    Read,
    /// A store or an atomic.
    Write,
}

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Device or host memory.
    Global,
    /// The workgroup's shared memory.
    Lds,
    /// The lane's private memory.
    Scratch,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
        })
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Global => "global",
            Self::Lds => "shared",
            Self::Scratch => "local",
        })
    }
}
