//! Shared memory beyond what the hardware has, for [`Variant::has_far_shared`](crate::Variant::has_far_shared).
//!
//! A block takes a page of [`FarShared`] when it starts, and its last thread gives that back. Addresses stay as they are,
//! and each access chooses between the hardware's memory and the page.

use std::mem::offset_of;

use super::Emitter;
use crate::Slot;
use crate::family::barrier::sync_waves;
use crate::family::ordering::{Order, Scope};
use crate::family::{runtime, special};
use crate::ir::{AddressSpace, Role, Ty, Value};
use crate::layouts::{FarShared, NEAR_SHARED_BYTES};
use crate::syntax::Geometry;

/// Offsets of what the block keeps in shared memory: its page's address and flag, and how many threads have ended.
const PAGE: u32 = 0;
const FLAG: u32 = 8;
const ENDED: u32 = 16;

impl Emitter<'_> {
    fn far_record(&self, offset: u32) -> Value {
        self.offset(self.unit.shared_memory("far page", 20, 8), offset)
    }

    /// Runs at the start of the kernel, with all its threads.
    pub(super) fn take_far_page(&self) {
        if !self.unit.variant.has_far_shared {
            return;
        }
        self.when(self.icmp("eq", special::thread_index(self), 0), || {
            let pool = self.slot(Slot::FarShared, AddressSpace::Global);
            let pages =
                self.zext(self.load_invariant(Ty::I64, self.offset(pool, offset_of!(FarShared, pages)), 8), Ty::I32);
            let element = |start: usize, index, bytes: u32| {
                self.offset(pool, self.add(self.mul(self.zext(index, Ty::I64), bytes), start))
            };
            let block = (0..3).fold(Value::i32(0), |sum, axis| {
                self.add(self.mul(sum, 61), special::dimension(self, Geometry::BlockId, axis))
            });
            let index = self.variable_from(block);
            self.repeat(|| {
                let next = self.binary("urem", self.add(self.read(index), 1), pages);
                self.write(index, next);
                let flag = element(offset_of!(FarShared, is_taken), next, 4);
                let was_taken =
                    self.compare_exchange(flag, Value::i32(0), Value::i32(1), Scope::Device, Order::Acquire);
                // A block that faulted may never give its page back.
                self.if_else(self.icmp("ne", was_taken, 0), || self.not(runtime::has_failed(self)), || Value::FALSE)
            });
            let index = self.read(index);
            let page = element(size_of::<FarShared>(), index, FarShared::PAGE_BYTES);
            self.note_range(Role::FarShared, || {
                let end =
                    self.add(self.to_integer(self.unit.dynamic_shared_memory()), special::dynamic_shared_size(self));
                [self.to_integer(page), self.intrinsic("usub.sat", &[end, Value::i32(NEAR_SHARED_BYTES)])]
            });
            self.store(page, self.far_record(PAGE), 8);
            self.store(element(offset_of!(FarShared, is_taken), index, 4), self.far_record(FLAG), 8);
            self.store(Value::i32(0), self.far_record(ENDED), 4);
        });
        sync_waves(self);
    }

    /// Runs as each thread ends.
    pub(super) fn return_far_page(&self) {
        if !self.unit.variant.has_far_shared {
            return;
        }
        let count =
            format_args!("atomicrmw add {}, i32 1 {} {}", self.far_record(ENDED), Scope::Block, Order::AcquireRelease);
        let ended = self.add(self.value(Ty::I32, count), 1);
        self.when(self.icmp("eq", ended, special::block_size(self)), || {
            let flag = self.load(Ty::Pointer(AddressSpace::Global), self.far_record(FLAG), 8);
            self.store_atomic(Value::i32(0), flag, Scope::Device, Order::Release);
        });
    }

    fn load_far_page(&self) -> Value {
        self.load(Ty::Pointer(AddressSpace::Global), self.far_record(PAGE), 8)
    }

    /// Runs at the start of each function, and saves a load at each access.
    pub(super) fn remember_far_page(&self) {
        if self.unit.variant.has_far_shared {
            self.frame.far_page.get_or_init(|| self.variable_from(self.load_far_page()));
        }
    }

    /// The pointer through which to access what `pointer` means. No access may go more than 16 aligned bytes from it.
    pub fn reach(&self, pointer: Value) -> Value {
        let may_be_shared = matches!(pointer.ty, Ty::Pointer(AddressSpace::Shared | AddressSpace::Flat));
        if !self.unit.variant.has_far_shared || !may_be_shared {
            return pointer;
        }
        let address = self.zext(self.to_integer(pointer), Ty::I32);
        let is_far =
            self.and(self.is_in_space(pointer, AddressSpace::Shared), self.icmp("uge", address, NEAR_SHARED_BYTES));
        let page = self.frame.far_page.get().map_or_else(|| self.load_far_page(), |&page| self.read(page));
        let far = self.offset(page, self.zext(self.sub(address, NEAR_SHARED_BYTES), Ty::I64));
        self.select(is_far, self.to_space(far, AddressSpace::Flat), self.to_space(pointer, AddressSpace::Flat))
    }
}
