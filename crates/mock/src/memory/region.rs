//! A range of addresses that GPUs can reach.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use cuhip_emulator::{CodeObject, Reach};

use super::heap::Block;
use super::mapping::{Mapping, page_size};
use super::marks::Marks;
use super::objects::Objects;
use super::svm::Attributes;
use super::virtual_memory::Physical;
use crate::agent::{Agent, Model};
use crate::config;
use crate::pool::{Charge, Pool};

/// What a region is for, and what keeps its bytes alive.
pub enum Backing {
    Allocation {
        block: Block,
        _charge: Charge,
    },
    /// Signals and queues.
    Runtime {
        _block: Block,
    },
    Code {
        _block: Block,
        code: Box<CodeObject>,
    },
    /// The caller's own memory.
    Locked {
        writable: bool,
    },
    /// Shared virtual memory, which is the caller's too.
    Managed(Attributes),
    /// Another process's allocation.
    Attached {
        _addresses: Mapping,
        _bytes: Mapping,
    },
    Mapped(Arc<Physical>),
}

pub struct Region {
    pub start: u64,
    /// The size that was asked for. As on a GPU, the rest of the last page can be reached too.
    pub len: u64,
    pub pool: Pool,
    pub backing: Backing,
    /// They come with the offset of that of its first byte.
    pub marks: Option<(Arc<Marks>, u64)>,
    pub objects: Objects,
    host: u64,
    /// Sets of agents.
    readers: AtomicU64,
    writers: AtomicU64,
}

/// `hsa_access_permission_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Permission(u32);

impl Permission {
    pub const READ_WRITE: Self = Self(3);

    pub fn can_read(self) -> bool {
        self.0 & 1 != 0
    }

    pub fn can_write(self) -> bool {
        self.0 & 2 != 0
    }
}

impl Region {
    /// `host` is where `backing` keeps the byte at `start`. Device memory starts out open to its owner alone.
    pub fn new(start: u64, host: u64, len: u64, pool: Pool, backing: Backing) -> Self {
        let readers = match backing {
            Backing::Mapped(_) => 0,
            _ if pool.owner() == Agent::CPU => u64::MAX,
            _ => pool.owner().bit(),
        };
        let writers = if matches!(backing, Backing::Locked { writable: false }) { 0 } else { readers };
        let (marks, objects) = Default::default();
        Self { start, len, pool, backing, marks, objects, host, readers: readers.into(), writers: writers.into() }
    }

    /// The start of the first page.
    pub fn begin(&self) -> u64 {
        self.start - self.start % page_size()
    }

    /// The end of the last page.
    pub fn end(&self) -> u64 {
        (self.start + self.len).next_multiple_of(page_size())
    }

    /// The addresses that the program asked for. Several locks or mappings may make up one range, so those count whole.
    pub fn allocation(&self) -> Range<u64> {
        match self.backing {
            Backing::Allocation { .. } | Backing::Managed(_) | Backing::Attached { .. } => {
                self.start..self.start + self.len
            }
            _ => self.begin()..self.end(),
        }
    }

    pub fn host_address(&self, address: u64) -> *mut u8 {
        self.host.wrapping_add(address.wrapping_sub(self.start)) as *mut u8
    }

    /// Whether the host can use the region's addresses.
    pub fn is_on_host(&self) -> bool {
        self.start == self.host
    }

    /// Whether any agent may write to it.
    pub fn is_writable(&self) -> bool {
        self.writers.load(Relaxed) != 0
    }

    pub fn permission(&self, agent: Agent) -> Permission {
        let has = |set: &AtomicU64| u32::from(set.load(Relaxed) & agent.bit() != 0);
        Permission(has(&self.readers) | has(&self.writers) << 1)
    }

    pub fn set_permission(&self, agent: Agent, permission: Permission) {
        for (set, member) in [(&self.readers, permission.can_read()), (&self.writers, permission.can_write())] {
            if member {
                set.fetch_or(agent.bit(), Relaxed);
            } else {
                set.fetch_and(!agent.bit(), Relaxed);
            }
        }
    }

    /// How a GPU gets to the region.
    pub fn reach(&self, agent: Agent) -> Reach {
        let (owner, config) = (self.pool.owner(), config::get());
        let Ok(gpu) = agent.gpu() else { return Reach::Coherent };
        match self.pool.is_fine_grained() {
            false if owner == agent => Reach::Cached,
            false if owner != Agent::CPU => Reach::Peer,
            true if owner != agent && !gpu.integrated && !config.machine.has_atomics => Reach::BusWithoutAtomics,
            true if owner != agent && !gpu.integrated && !Model::of(gpu.arch).has_all_bus_atomics => Reach::Bus,
            _ => Reach::Coherent,
        }
    }

    /// A name for messages.
    pub fn kind(&self) -> &'static str {
        match self.backing {
            Backing::Allocation { .. } if self.pool.owner() == Agent::CPU => "pinned host memory",
            Backing::Allocation { .. } => "device memory",
            Backing::Runtime { .. } => "the runtime's own memory",
            Backing::Code { .. } => "a loaded code object",
            Backing::Locked { .. } => "registered host memory",
            Backing::Managed(_) => "managed memory",
            Backing::Attached { .. } => "another process's device memory",
            Backing::Mapped(_) => "mapped virtual memory",
        }
    }
}
