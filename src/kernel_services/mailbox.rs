//! The host's end of a [`Mailbox`].

#![expect(unsafe_code, reason = "it shares memory with kernels, and prints through C's streams")]

use std::mem::offset_of;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use cuhip_jit::ptx::layouts::{Fault, Mailbox};

use super::format;
use crate::allocation::HostMemory;
use crate::prelude::*;

const SMALLEST_RING: usize = 4096;
const LARGEST_RING: usize = 1 << 31;
const WORD: usize = size_of::<u64>();

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

pub struct Inbox {
    memory: HostMemory,
    ring_bytes: usize,
}

impl Inbox {
    pub fn new(bytes: usize) -> Result<Self> {
        let ring_bytes = bytes.clamp(SMALLEST_RING, LARGEST_RING).next_power_of_two();
        let size = size_of::<Mailbox>() + ring_bytes;
        let memory = HostMemory::new(size, hipHostMallocCoherent | hipHostMallocMapped)?;
        // SAFETY: the memory has that size.
        unsafe { memory.start().write_bytes(0, size) };
        Ok(Self { memory, ring_bytes })
    }

    pub fn address(&self) -> u64 {
        self.memory.start() as u64
    }

    pub fn ring_bytes(&self) -> usize {
        self.ring_bytes
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: callers give aligned offsets within the allocation, which lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.memory.start().add(offset).cast()) }
    }

    fn flag(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: as above.
        unsafe { AtomicU32::from_ptr(self.memory.start().add(offset).cast()) }
    }

    fn consumed(&self) -> &AtomicU64 {
        self.word(offset_of!(Mailbox, consumed))
    }

    pub fn is_used(&self) -> bool {
        self.consumed().load(Relaxed) != 0
    }

    /// Prints the finished records, and gives the result code for a fault.
    pub fn collect(&mut self) -> Option<CUresult> {
        // The flag is read first, because an assertion's message is written before it.
        let fault = self.flag(offset_of!(Mailbox, fault)).load(Acquire);
        while let Some((is_error, record)) = self.take_record() {
            print(is_error, &format::render(&record));
        }
        let overflowed = self.flag(offset_of!(Mailbox, overflowed));
        if overflowed.load(Relaxed) != 0 {
            overflowed.store(0, Relaxed);
            log::warn!(
                "kernels printed more than {} bytes, and the rest is lost. Raise CU_LIMIT_PRINTF_FIFO_SIZE.",
                self.ring_bytes
            );
        }
        match fault {
            0 => None,
            _ if fault == Fault::Assertion as u32 => Some(CUDA_ERROR_ASSERT),
            _ if fault == Fault::OutsideSurface as u32 => Some(CUDA_ERROR_ILLEGAL_ADDRESS),
            _ => Some(CUDA_ERROR_LAUNCH_FAILED),
        }
    }

    /// The next record without its header, and whether it is for the error stream.
    fn take_record(&self) -> Option<(bool, Vec<u8>)> {
        let start = self.consumed().load(Relaxed) as usize;
        let word = |offset: usize| self.word(size_of::<Mailbox>() + (start + offset) % self.ring_bytes);
        let header = word(0).load(Acquire);
        let size = header as u32 as usize;
        if !(WORD..=self.ring_bytes).contains(&size) || !size.is_multiple_of(WORD) {
            return None;
        }
        let bytes = (0..size).step_by(WORD).flat_map(|offset| word(offset).swap(0, Relaxed).to_le_bytes());
        let record = bytes.collect::<Vec<_>>().split_off(WORD);
        self.consumed().store((start + size) as u64, Release);
        Some((header >> 32 == libc::STDERR_FILENO as u64, record))
    }
}

/// Goes through C's streams, so that it stays in order with what the program prints.
fn print(is_error: bool, text: &[u8]) {
    // SAFETY: the C library's streams are always valid, and so is the text.
    unsafe {
        let file = if is_error { stderr } else { stdout };
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), file);
        libc::fflush(file);
    }
}
