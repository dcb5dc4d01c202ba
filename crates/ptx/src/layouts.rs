//! Structures in memory that the driver fills and compiled kernels read.

use bytemuck::{Pod, Zeroable};

/// One for each context, in device memory. [`Slot::RuntimeBlock`](crate::Slot::RuntimeBlock) holds its address.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct RuntimeBlock {
    /// The address of the [`Mailbox`].
    pub mailbox: u64,
    /// The size of the ring that follows the mailbox, a power of two.
    pub ring_bytes: u64,
    /// The address of a word in host memory. A kernel sets it after each change to the mailbox or the ring.
    pub doorbell: u64,
    /// Bytes of the ring that kernels have taken since it was made.
    pub reserved: u64,
    /// The address of the [`Heap`], once a kernel that needs it has been loaded.
    pub heap: u64,
    /// A copy of [`Mailbox::fault`] that is cheap for kernels to poll.
    pub fault: u64,
    /// What `%envreg1` and `%envreg2` point to in a cooperative launch. CUDA's headers keep the grid's barrier there.
    pub grid_workspace: [u32; 2],
    /// `%nsmid`.
    pub multiprocessors: u64,
    /// For each `%smid`, the hardware's number for the multiprocessor that has taken it, plus one. It starts as zeros.
    pub multiprocessor_ids: [u32; MOST_MULTIPROCESSORS],
}

/// The most for which there is room in [`RuntimeBlock`] and [`FarShared`].
pub const MOST_MULTIPROCESSORS: usize = 1024;
/// The shared memory that AMD's hardware has for a block.
pub const NEAR_SHARED_BYTES: u32 = 64 << 10;

/// The start of the device memory in which blocks keep the rest of their shared memory. The pages follow it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct FarShared {
    /// How many pages there are.
    pub pages: u64,
    padding: [u64; 31],
    /// Not 0 for each page that a running block has.
    pub is_taken: [u32; MOST_MULTIPROCESSORS],
}

impl FarShared {
    /// Enough to make up CUDA's 99 KiB, with some to spare for alignment and for our own variables.
    pub const PAGE_BYTES: u32 = 40 << 10;

    /// With every page free.
    pub fn new(pages: u64) -> Self {
        Self { pages: pages.min(MOST_MULTIPROCESSORS as u64), ..Zeroable::zeroed() }
    }

    /// Its size with the pages.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.pages as usize * Self::PAGE_BYTES as usize
    }
}

/// In host memory, followed by a ring of records that `printf` and failed assertions write.
///
/// A record starts with eight bytes that are written last: its size in the low half, and in the high half the file
/// descriptor that it is for. Then comes the format, with each argument placed after the character that takes it: a
/// terminated string for `%s`, and eight bytes for anything else.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Mailbox {
    /// Bytes of the ring that the host has read and zeroed since it was made.
    pub consumed: u64,
    /// 0, or a [`Fault`].
    pub fault: u32,
    /// Not 0 if a record found no room.
    pub overflowed: u32,
}

/// Why a thread ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It executed `trap`.
    Trap = 1,
    /// An assertion failed.
    Assertion,
    /// It went outside a surface with `.trap`.
    OutsideSurface,
}

/// The start of the heap, in device memory. Blocks follow, each after a header of [`Heap::ALIGNMENT`] bytes that starts
/// with the size of both. The lowest bit of that size is set while the block is in use.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Heap {
    lock: u64,
    /// The size of the whole heap.
    pub bytes: u64,
    /// The offset at which the next search starts. It is 0 until the first `malloc`.
    pub rover: u64,
    padding: u64,
    /// The size of the first block.
    pub first_block: u64,
}

impl Heap {
    /// Of every block.
    pub const ALIGNMENT: u64 = 16;
    /// The offset of the first block.
    pub const START: u64 = std::mem::offset_of!(Self, first_block) as u64;

    /// An unused heap with room for one allocation of `capacity` bytes.
    pub fn new(capacity: u64) -> Self {
        let first_block = capacity.next_multiple_of(Self::ALIGNMENT) + Self::ALIGNMENT;
        Self { bytes: Self::START + first_block, first_block, ..Zeroable::zeroed() }
    }
}

/// What the handle of a texture or surface object points to, in device memory.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Image {
    /// From the largest down.
    pub levels: [ImageLevel; 16],
    /// How many of them exist.
    pub level_count: u32,
    /// 1, 2 or 4.
    pub channels: u32,
    /// 1, 2 or 4.
    pub channel_bytes: u32,
    /// The constants of this type.
    pub flags: u32,
    /// CUDA's `CUaddress_mode` for each axis.
    pub address_modes: [u32; 3],
    /// What an integer is divided by to give a fraction, or 0 if it is read as it is.
    pub full_scale: f32,
    /// The bits of each channel outside the image.
    pub border: [u32; 4],
    /// Added to the level of detail.
    pub level_bias: f32,
    /// The least and the greatest level of detail.
    pub level_range: [f32; 2],
    /// 0 unless the image is layered. A cubemap's layer has six faces.
    pub layers: u32,
    /// What `suq.channel_data_type` and `suq.channel_order` give, and the same for `txq`.
    pub queried_format: [u32; 2],
}

/// One level of an [`Image`].
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct ImageLevel {
    /// The address of the first element.
    pub data: u64,
    /// Width, height and depth, none of them 0. Layers and faces count as depth.
    pub size: [u32; 3],
    /// Bytes from one row to the next.
    pub pitch: u32,
}

impl Image {
    /// Channels are signed integers.
    pub const SIGNED: u32 = 1;
    /// Channels are floating-point numbers.
    pub const FLOAT: u32 = 2;
    /// Coordinates run from 0 to 1.
    pub const NORMALIZED: u32 = 4;
    /// Neighbouring elements are blended.
    pub const LINEAR: u32 = 8;
    /// Neighbouring levels are blended.
    pub const LINEAR_LEVELS: u32 = 16;
}
