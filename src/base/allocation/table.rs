//! Every range of addresses that the program may hand to the driver.
//!
//! HIP frees interior pointers, mixes up kinds of memory and takes a stale pointer for host memory, so each pointer is
//! looked up here first.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::{RwLock, RwLockWriteGuard};

use super::Grants;
use crate::device::Device;
use crate::prelude::*;

/// Where a range came from, which decides how it is used and freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Device,
    Managed,
    Pinned {
        flags: u32,
    },
    /// The program's own memory. The GPU may see it at another address.
    Registered {
        flags: u32,
        on_device: u64,
    },
    /// That other address.
    Alias {
        on_host: u64,
    },
    Pool {
        pool: hipMemPool_t,
    },
    /// Another process's memory.
    Imported {
        opened: u32,
    },
    Mapped {
        physical: CUmemGenericAllocationHandle,
        grants: Grants,
    },
    Variable,
    ManagedVariable,
    Graph,
}

#[derive(Clone, Copy)]
pub struct Allocation {
    pub start: u64,
    pub size: usize,
    pub origin: Origin,
    /// Null for memory that outlives contexts.
    pub context: CUcontext,
    pub device: &'static Device,
    pub id: u64,
    /// `CU_POINTER_ATTRIBUTE_SYNC_MEMOPS`.
    pub is_synchronous: bool,
}

static ALLOCATIONS: RwLock<BTreeMap<u64, Allocation>> = RwLock::new(BTreeMap::new());
static CHANGES: AtomicU64 = AtomicU64::new(0);

/// What a thread has found since the last change, so that copies among the same few allocations take no lock.
struct Recent {
    changes: u64,
    found: [Option<Allocation>; 4],
}

thread_local! {
    static RECENT: RefCell<Recent> = const { RefCell::new(Recent { changes: 0, found: [None; _] }) };
}

fn for_change() -> RwLockWriteGuard<'static, BTreeMap<u64, Allocation>> {
    let all = ALLOCATIONS.write();
    CHANGES.fetch_add(1, Release);
    all
}

impl Allocation {
    pub fn new(context: CUcontext, device: &'static Device, start: u64, size: usize, origin: Origin) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self { start, size, origin, context, device, id: NEXT_ID.fetch_add(1, Relaxed), is_synchronous: false }
    }

    pub fn end(&self) -> u64 {
        self.start + self.size as u64
    }

    pub fn is_managed(&self) -> bool {
        matches!(self.origin, Origin::Managed | Origin::ManagedVariable)
    }

    pub fn is_page_locked(&self) -> bool {
        matches!(self.origin, Origin::Pinned { .. } | Origin::Registered { .. } | Origin::Alias { .. })
    }

    pub fn is_mapping(&self) -> bool {
        matches!(self.origin, Origin::Mapped { .. })
    }

    pub fn is_visible_to_host(&self) -> bool {
        self.is_managed() || self.is_page_locked()
    }

    pub fn insert(self) {
        for_change().insert(self.start, self);
    }

    /// Removes this very record, and not a later one at its address.
    pub fn remove(&self) {
        take(self.start, |found| found.id == self.id);
    }

    /// Inserts the record unless it overlaps another, which is then the error.
    pub fn claim(self) -> std::result::Result<Tentative, Allocation> {
        let mut all = for_change();
        if let Some((_, other)) = all.range(..self.end()).next_back().filter(|(_, other)| other.end() > self.start) {
            return Err(*other);
        }
        all.insert(self.start, self);
        Ok(Tentative { allocation: self, undo: Some(|allocation| allocation.remove()) })
    }
}

/// The allocation that holds `address`.
#[inline]
pub fn find(address: u64) -> Option<Allocation> {
    RECENT.with_borrow_mut(|recent| {
        let changes = CHANGES.load(Acquire);
        if recent.changes != changes {
            *recent = Recent { changes, found: [None; _] };
        }
        let known = recent.found.iter().flatten().find(|found| (found.start..found.end()).contains(&address));
        known.copied().or_else(|| {
            let found = search(address)?;
            recent.found.rotate_right(1);
            Some(*recent.found[0].insert(found))
        })
    })
}

/// Whether `test` holds for the allocations that this thread has found last. It fails if they may be out of date.
#[inline(always)]
pub fn test_recent(test: impl FnOnce(&[Option<Allocation>]) -> bool) -> bool {
    RECENT.with_borrow(|recent| recent.changes == CHANGES.load(Acquire) && test(&recent.found))
}

fn search(address: u64) -> Option<Allocation> {
    let all = ALLOCATIONS.read();
    all.range(..=address).next_back().map(|(_, found)| *found).filter(|found| address < found.end())
}

/// Like `find`, but fails with `CUDA_ERROR_INVALID_VALUE`.
pub fn get(address: u64) -> Result<Allocation> {
    find(address).ok_or_else(|| Error::invalid_value(format!("{address:#x} is not in a live allocation")))
}

/// Whether any allocation starts within the range.
pub fn any_starts_in(range: std::ops::Range<u64>) -> bool {
    ALLOCATIONS.read().range(range).next().is_some()
}

/// Changes the allocation that starts at `start`, if there is one.
pub fn update<R>(start: u64, change: impl FnOnce(&mut Allocation) -> R) -> Option<R> {
    for_change().get_mut(&start).map(change)
}

fn take(start: u64, accepts: impl FnOnce(&Allocation) -> bool) -> Option<Allocation> {
    match for_change().entry(start) {
        std::collections::btree_map::Entry::Occupied(entry) if accepts(entry.get()) => Some(entry.remove()),
        _ => None,
    }
}

pub fn take_all(chosen: impl Fn(&Allocation) -> bool) -> Vec<Allocation> {
    for_change().extract_if(.., |_, allocation| chosen(allocation)).map(|(_, allocation)| allocation).collect()
}

/// Removes the allocation that starts at `start`. That must come before HIP frees it, since HIP may give the address
/// to another thread at once.
pub fn withdraw(start: u64, accepts: impl FnOnce(&Allocation) -> bool) -> Option<Tentative> {
    take(start, accepts).map(|allocation| Tentative { allocation, undo: Some(Allocation::insert) })
}

/// A change of the table that is undone unless HIP's call succeeds.
pub struct Tentative {
    pub allocation: Allocation,
    undo: Option<fn(Allocation)>,
}

impl Tentative {
    pub fn commit(mut self) -> Allocation {
        self.undo = None;
        self.allocation
    }

    /// Passes the start of the range to HIP, and calls `then` once the change stands.
    pub fn argument(self, then: impl FnOnce(Allocation) -> Result) -> impl Argument<Backend = *mut c_void> {
        Address::new(self.allocation.start, move || then(self.commit()))
    }
}

impl Drop for Tentative {
    fn drop(&mut self) {
        if let Some(undo) = self.undo {
            undo(self.allocation);
        }
    }
}

/// An address for HIP, and what to do once HIP has succeeded.
pub struct Address<F>(u64, F);

impl<F: FnOnce() -> Result> Address<F> {
    pub fn new(address: u64, then: F) -> Self {
        Self(address, then)
    }
}

impl<F: FnOnce() -> Result> Argument for Address<F> {
    type Backend = *mut c_void;

    fn pass(&mut self) -> *mut c_void {
        self.0 as *mut c_void
    }

    fn finish(self, _: &Call) -> Result {
        self.1()
    }
}

/// Keeps memory that another part of the driver owns in the table. Drop it before that memory is freed.
pub struct Registration(Allocation);

pub fn register(
    context: Option<&Context>,
    device: &'static Device,
    address: u64,
    size: usize,
    origin: Origin,
) -> Registration {
    let context = context.map_or(CUcontext::NULL, |context| context.handle);
    let allocation = Allocation::new(context, device, address, size, origin);
    if size > 0 {
        allocation.insert();
    }
    Registration(allocation)
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.remove();
    }
}
