//! A word that kernels set when they leave something for the host, so that a wait which finds it clear is done.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, SeqCst};

use parking_lot::Mutex;

use crate::allocation::HostMemory;
use crate::prelude::*;

/// The memory is never freed, since that would wait for the device wherever a context's last user lets it go.
static SPARE: Mutex<Vec<&AtomicU32>> = Mutex::new(Vec::new());

pub struct Doorbell(&'static AtomicU32);

impl Doorbell {
    pub fn new() -> Result<Self> {
        let spare = SPARE.lock().pop();
        spare.map_or_else(HostMemory::lasting_word, Ok).map(Self)
    }

    pub fn address(&self) -> u64 {
        self.0.as_ptr() as u64
    }

    #[inline(always)]
    pub fn has_rung(&self) -> bool {
        self.0.load(Acquire) != 0
    }

    /// Call before looking at what kernels have left. One that leaves more rings again.
    pub fn clear(&self) {
        self.0.store(0, SeqCst);
        std::sync::atomic::fence(SeqCst);
    }
}

impl Drop for Doorbell {
    fn drop(&mut self) {
        SPARE.lock().push(self.0);
    }
}
