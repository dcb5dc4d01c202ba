//! What the emulator needs from its caller: a dispatch, and the device around the compute units.

use std::any::Any;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

/// Flat addresses in the 4 GiB from here select LDS. Host addresses never reach this high.
pub const SHARED_APERTURE: u64 = 0x1000_0000_0000_0000;
/// Flat addresses in the 4 GiB from here select the lane's scratch memory.
pub const PRIVATE_APERTURE: u64 = 0x2000_0000_0000_0000;
/// The rate of [`Device::timestamp`], which is that of the constant clock on both GPUs.
pub const TIMESTAMP_HZ: u64 = 100_000_000;

/// One kernel launch: the fields of an AQL dispatch packet, and where the packet came from.
#[derive(Clone, Debug, Default)]
pub struct Dispatch {
    /// Device address of the kernel descriptor, the symbol `NAME.kd`.
    pub kernel_object: u64,
    /// Device address of the kernel's arguments.
    pub kernarg_address: u64,
    /// Threads in a workgroup.
    pub workgroup_size: [u16; 3],
    /// Threads, not workgroups, in the grid.
    pub grid_size: [u32; 3],
    /// Bytes of LDS for each workgroup, static and dynamic together.
    pub group_segment_size: u32,
    /// Bytes of scratch for each lane.
    pub private_segment_size: u32,
    /// Device address of the packet, which kernels may read.
    pub packet_address: u64,
    /// Device address of the `amd_queue_t`, which kernels may read.
    pub queue_address: u64,
    /// The packet's index in its queue.
    pub dispatch_id: u64,
    /// Whether the kernel does nothing but copy memory. The checker then moves its marks with the bytes.
    pub only_copies: bool,
}

/// A part of some memory that a program has as its own: a variable, or what an allocator has cut from a larger block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// Its addresses.
    pub range: Range<u64>,
    /// Whether it was given back.
    pub is_freed: bool,
}

/// A range of device addresses and the host memory behind it.
#[derive(Clone, Debug)]
pub struct Region {
    /// The first device address.
    pub start: u64,
    /// The length in bytes.
    pub len: u64,
    /// Where `start` lives in this process. It must equal `start` modulo 8, so that atomics stay aligned.
    pub host: *mut u8,
    /// Whether kernels may store to it.
    pub writable: bool,
    /// How the GPU gets to it.
    pub reach: Reach,
    /// The addresses that the program asked for. Only checked kernels are held to them.
    pub allocation: Range<u64>,
    /// For checked kernels, marks for its whole pages: 0xff for each byte that was written, and 0 for the others.
    pub written: Option<NonNull<u8>>,
    /// Held for as long as the emulator may use `host`, so that freeing memory under a kernel harms nothing.
    pub owner: Option<Arc<dyn Any + Send + Sync>>,
}

/// The path from a GPU to some memory, which decides what atomics and polling can do there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Everything works.
    Coherent,
    /// The GPU's own coarse-grained memory. Its cache hides what others write there while a kernel runs.
    Cached,
    /// Another GPU's coarse-grained memory.
    Peer,
    /// Across PCIe, whose only atomics are integer add, exchange and compare-and-swap.
    Bus,
    /// Across PCIe, on a machine that carries no atomics.
    BusWithoutAtomics,
}

/// The size of a GPU, and choices about how it is emulated.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// They bound the workgroups that are alive together. A Radeon has an even number.
    pub compute_units: u32,
    /// The most host threads that one dispatch uses.
    pub threads: usize,
    /// Decides the order in which the waves of a workgroup run.
    pub seed: u64,
    /// Whether [`Counts::bank_conflicts`](crate::Counts::bank_conflicts) are counted, which takes time.
    pub counts_conflicts: bool,
    /// Whether RDNA3's WMMA on 16-bit floats loses what its adder does. Otherwise it rounds once.
    pub has_inexact_wmma: bool,
    /// Whether kernels are checked against CUDA's rules, with findings going to [`Device::report`].
    pub is_checked: bool,
}

/// The memory and interrupt lines that a kernel sees.
///
/// # Safety
///
/// A returned [`Region`] must be readable, and writable if it says so, until the emulator drops it. That is at the
/// latest when the dispatch ends. Its marks must be writable for as long.
pub unsafe trait Device: Sync {
    /// How to run kernels.
    fn settings(&self) -> Settings;

    /// The region that holds `address`. The emulator caches the answers, so this may take a lock.
    fn region(&self, address: u64) -> Option<Region>;

    /// The device's constant clock, in ticks of [`TIMESTAMP_HZ`].
    fn timestamp(&self) -> u64;

    /// Polled while a kernel runs. `true` ends it with [`FaultKind::Stopped`](crate::FaultKind::Stopped).
    fn should_stop(&self) -> bool {
        false
    }

    /// A kernel sent `MSG_INTERRUPT`, which it does after changing a signal.
    fn interrupt(&self) {}

    /// A kernel has polled a word of [`Reach::Cached`] memory. `true` says that a peer or a copy engine has written
    /// it since the first time, and ends the kernel with [`FaultKind::Incoherent`](crate::FaultKind::Incoherent).
    fn is_stale(&self, _address: u64) -> bool {
        false
    }

    /// A kernel is about to write [`Reach::Peer`] memory.
    fn writes_to_peer(&self, _address: u64, _size: u32) {}

    /// The object nearest to an address, if its region is divided into objects. Checked kernels may use only those.
    fn object(&self, _address: u64) -> Option<Object> {
        None
    }

    /// A number that changes whenever addresses that checked kernels could use become forbidden.
    fn frees(&self) -> u64 {
        0
    }

    /// A checked kernel says that an allocator has made an object.
    fn note_allocation(&self, _range: Range<u64>, _is_written: bool) {}

    /// It says that the one at an address is given back. Returns whether there was one.
    fn note_free(&self, _address: u64) -> bool {
        true
    }

    /// A checked kernel has broken a rule, and goes on. One place may be reported several times.
    fn report(&self, _finding: &crate::Fault) {}
}
