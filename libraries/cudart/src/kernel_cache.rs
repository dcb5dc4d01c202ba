//! Finds a stub's kernel without a lock, once it has been used.
//!
//! A slot belongs to its first stub for good, so a reader never sees another stub's kernel. A stub that finds no free
//! slot nearby goes through the registry each time.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::prelude::*;

const SLOT_BITS: u32 = 15;
const MOST_PROBES: usize = 32;

struct Slot {
    stub: AtomicUsize,
    /// 0 while there is none.
    kernel: AtomicU64,
}

static SLOTS: [Slot; 1 << SLOT_BITS] =
    [const { Slot { stub: AtomicUsize::new(0), kernel: AtomicU64::new(0) } }; 1 << SLOT_BITS];

#[inline]
fn places(stub: usize) -> impl Iterator<Item = &'static Slot> {
    let first = stub.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SLOT_BITS);
    (first..first + MOST_PROBES).map(|index| &SLOTS[index % SLOTS.len()])
}

#[inline]
fn slot(stub: usize) -> Option<&'static Slot> {
    let owned = places(stub).map(|slot| (slot, slot.stub.load(Acquire)));
    owned.take_while(|&(_, owner)| owner != 0).find(|&(_, owner)| owner == stub).map(|(slot, _)| slot)
}

#[inline]
pub fn get(stub: usize) -> Option<CUkernel> {
    Some(CUkernel(slot(stub)?.kernel.load(Acquire))).filter(|&kernel| kernel != CUkernel::NULL)
}

pub fn keep(stub: usize, kernel: CUkernel) {
    let claim = |slot: &&Slot| slot.stub.compare_exchange(0, stub, Release, Acquire).err().is_none_or(|it| it == stub);
    if let Some(slot) = places(stub).find(claim) {
        slot.kernel.store(kernel.0, Release);
    }
}

pub fn forget(stub: usize) {
    if let Some(slot) = slot(stub) {
        slot.kernel.store(0, Release);
    }
}
