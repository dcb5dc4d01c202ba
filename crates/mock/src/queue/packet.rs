//! The 64-byte packets in a queue's ring.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use cuhip_emulator::Dispatch;

use crate::signal::{Condition, Handle, Signal};

const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const KERNEL_DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const VENDOR_BARRIER_VALUE: u8 = 2;

/// One place in the ring. The producer writes the first word last.
#[repr(C, align(64))]
pub struct Slot([AtomicU32; 16]);

pub enum Packet {
    /// The fields that describe the queue are left at zero.
    Dispatch(Dispatch),
    /// Waits until each signal is zero.
    Barrier([Handle; 5]),
    BarrierValue {
        signal: Handle,
        mask: i64,
        condition: Condition,
        operand: i64,
    },
    Unknown {
        header: u32,
    },
}

impl Slot {
    pub fn is_filled(&self) -> bool {
        // No packet has a header of zero, so a new ring needs no marks and costs no memory until it is used.
        let header = self.0[0].load(Acquire);
        header != 0 && header as u8 != INVALID
    }

    pub fn clear(&self) {
        self.0[0].store(INVALID.into(), Release);
    }

    pub fn read(&self) -> Packet {
        let header = self.u32_at(0);
        match header.to_le_bytes() {
            [KERNEL_DISPATCH, ..] => Packet::Dispatch(Dispatch {
                workgroup_size: [self.u32_at(4), self.u32_at(4) >> 16, self.u32_at(8)].map(|size| size as u16),
                grid_size: [12, 16, 20].map(|offset| self.u32_at(offset)),
                private_segment_size: self.u32_at(24),
                group_segment_size: self.u32_at(28),
                kernel_object: self.u64_at(32),
                kernarg_address: self.u64_at(40),
                packet_address: std::ptr::from_ref(self) as u64,
                ..Dispatch::default()
            }),
            [BARRIER_AND, ..] => Packet::Barrier([8, 16, 24, 32, 40].map(|offset| self.signal_at(offset))),
            [VENDOR, _, VENDOR_BARRIER_VALUE, _] => Packet::BarrierValue {
                signal: self.signal_at(8),
                operand: self.u64_at(16) as i64,
                mask: self.u64_at(24) as i64,
                condition: Condition(self.u32_at(32)),
            },
            _ => Packet::Unknown { header },
        }
    }

    pub fn completion_signal(&self) -> Handle {
        self.signal_at(56)
    }

    fn u32_at(&self, offset: usize) -> u32 {
        self.0[offset / 4].load(Relaxed)
    }

    fn u64_at(&self, offset: usize) -> u64 {
        u64::from(self.u32_at(offset)) | u64::from(self.u32_at(offset + 4)) << 32
    }

    fn signal_at(&self, offset: usize) -> Handle {
        // SAFETY: the producer puts null or one of our handles here, and signals are never unmapped.
        unsafe { (self.u64_at(offset) as *const Signal).as_ref() }
    }
}
