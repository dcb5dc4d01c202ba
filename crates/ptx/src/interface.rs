//! What the driver learns about a module, and what it gets for one kernel.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A PTX ISA version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version {
    /// The number before the point.
    pub major: u32,
    /// The number after the point.
    pub minor: u32,
}

impl Version {
    /// The newest version whose whole language we know. In a later one, what looks wrong may only be new.
    pub const KNOWN: Self = Self::new(9, 0);
    /// From here on a number names no release, and is refused as NVIDIA's driver refuses it.
    pub const UNRELEASED: Self = Self::new(99, 0);

    /// The version `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// An `.entry` of a module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// The PTX name, which is also the symbol in the code object.
    pub name: Box<str>,
    /// The parameters, in order.
    pub parameters: Box<[Parameter]>,
    /// The tuning directives.
    pub bounds: LaunchBounds,
    pub(crate) symbol: u32,
}

impl Kernel {
    /// The size of the packed parameters in bytes.
    pub fn parameter_bytes(&self) -> u32 {
        self.parameters.last().map_or(0, |last| last.offset + last.size)
    }
}

/// Where a kernel parameter lies in the packed parameter buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    /// Bytes from the start of the buffer.
    pub offset: u32,
    /// Size in bytes.
    pub size: u32,
}

/// A kernel's tuning directives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchBounds {
    /// `.maxntid`. Only the product limits a launch.
    pub max_block: Option<[u32; 3]>,
    /// `.reqntid`. The driver must refuse any other block shape, because the code relies on it.
    pub required_block: Option<[u32; 3]>,
    /// `.minnctapersm`.
    pub min_blocks_per_multiprocessor: Option<u32>,
    /// `.maxnreg`.
    pub max_registers: Option<u32>,
}

impl LaunchBounds {
    /// The most threads that a block may have.
    pub fn max_threads(&self) -> u32 {
        let threads = |block: [u32; 3]| block.into_iter().fold(1, u32::saturating_mul);
        self.required_block.or(self.max_block).map_or(1024, threads).min(1024)
    }
}

/// A `.global` or `.const` variable, which the driver allocates and initialises at load.
///
/// A module's `.const` variables must lie within 2 GiB of each other, since PTX may address them with 32 bits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    /// The PTX name. A variable declared inside a function gets a name that PTX cannot spell.
    pub name: Box<str>,
    /// Size in bytes.
    pub size: u64,
    /// Alignment in bytes, a power of two.
    pub align: u32,
    /// Whether it is in the `.const` space.
    pub constant: bool,
    /// Whether it has `.attribute(.managed)`.
    pub managed: bool,
    /// The first bytes of the initial value. The rest are zero.
    pub initial: Vec<u8>,
    /// Addresses to write over `initial`. Each lies within it.
    pub relocations: Vec<Relocation>,
    /// If it is a texture or surface reference, the variable holds an [`Image`](crate::layouts::Image).
    pub reference: Option<Opaque>,
}

/// A type whose values only the driver can set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Opaque {
    /// `.texref`, or `.tex` before PTX ISA 1.5.
    Texture,
    /// `.surfref`
    Surface,
    /// `.samplerref`
    Sampler,
}

/// Some bytes of one variable's address within the initial value of another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relocation {
    /// Where the bytes go.
    pub offset: usize,
    /// Whose address it is, as an index into [`Module::variables`](crate::Module::variables).
    pub variable: usize,
    /// Added to the address.
    pub addend: i64,
    /// Which bytes of the little-endian sum are stored.
    pub bytes: Range<usize>,
}

impl Relocation {
    /// Writes this part of `address`, where [`Self::variable`] was allocated, into a copy of the initial value.
    pub fn apply(&self, initial: &mut [u8], address: u64) {
        let sum = address.wrapping_add_signed(self.addend).to_le_bytes();
        initial[self.offset..][..self.bytes.len()].copy_from_slice(&sum[self.bytes.clone()]);
    }
}

/// The GPU and compiler that IR is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target<'a> {
    /// The processor without features, such as `gfx942`.
    pub gfx: &'a str,
    /// 32 or 64. It must be the processor's default, since the IR does not select one.
    pub wave_size: u32,
    /// The major version of the LLVM that will read the IR.
    pub llvm: u32,
}

/// What a launch may need of a kernel's code, beyond the quickest form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    /// It does nothing if a kernel of its context has faulted.
    pub heeds_faults: bool,
    /// Shared memory from [`NEAR_SHARED_BYTES`](crate::layouts::NEAR_SHARED_BYTES) on lies in global memory.
    pub has_far_shared: bool,
    /// The context's stack limit, for a kernel with [`LaunchNeeds::own_stack`]. 0 stands for a small one.
    pub stack_bytes: u32,
    /// It has a line table.
    pub has_lines: bool,
    /// It has that too, makes each load and store just as the PTX has it, and has notes for a debugger.
    pub is_debug: bool,
    /// It serves the blocks that the quickest form does not [suit](LaunchNeeds::suits).
    pub has_any_shape: bool,
}

/// The symbol of the slot table: a protected constant array of 64-bit slots, absent when there are none.
pub const SLOT_TABLE: &str = "__cuhip_slots";

/// What the driver must write into one slot of the table.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Slot {
    /// The address of the module variable with this name.
    Variable(Box<str>),
    /// The address of the context's runtime block.
    RuntimeBlock,
    /// The address of the context's [`FarShared`](crate::layouts::FarShared).
    FarShared,
    /// The launch's dynamic shared memory in bytes, when that is more than HIP is told.
    DynamicSharedBytes,
}

/// What a launch must know about a compiled kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchNeeds {
    /// Bytes of `.shared` variables, as CUDA reports them. The code object may use a few more.
    pub static_shared_bytes: u32,
    /// Bytes of `.local` variables.
    pub local_bytes: u32,
    /// The most threads that a block may have, from the launch bounds.
    pub max_threads: u32,
    /// The kernel recurses or uses `alloca`, so its stack size comes from the context's limit.
    pub dynamic_stack: bool,
    /// The most private memory that the processor can give a thread.
    pub most_private_bytes: u32,
    /// Its threads wait for each other while they recurse, on a stack whose size is part of the code.
    pub own_stack: bool,
    /// It reads the size of its dynamic shared memory.
    pub reads_shared_size: bool,
    /// The kernel calls `malloc`.
    pub heap: bool,
    /// The kernel may synchronise its grid, which needs a cooperative launch.
    pub grid_sync: bool,
    /// The size of a wave, if the code is only for blocks that fill theirs. Otherwise 0.
    pub whole_wave: u32,
}

impl LaunchNeeds {
    /// Whether the code serves a block of this shape. A wave is filled if rows are whole warps and planes whole waves.
    #[inline]
    pub fn suits(&self, [width, height, _]: [u32; 3]) -> bool {
        self.whole_wave == 0 || width % 32 == 0 && width.wrapping_mul(height) & (self.whole_wave - 1) == 0
    }
}

/// One kernel and everything that it calls, as LLVM IR.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lowered {
    /// A whole IR module that needs no device library.
    pub ir: String,
    /// The meaning of each slot of [`SLOT_TABLE`].
    pub slots: Vec<Slot>,
    /// What a launch must know.
    pub needs: LaunchNeeds,
}
