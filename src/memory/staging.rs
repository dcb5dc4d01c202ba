//! Page-locked buffers through which small copies from pageable memory go.
//!
//! CUDA reads such a source during the call, and does not wait for the stream. HIP waits, which never ends if the
//! program itself is to let the stream go on.

use std::collections::{BTreeMap, VecDeque};

use parking_lot::Mutex;

use crate::allocation::HostMemory;
use crate::fence::Fence;
use crate::prelude::*;
use crate::stream::Resolved;

const SMALLEST: usize = 16 << 10;
/// NVIDIA's driver also waits for the stream if a copy is large, or too many are queued.
const LARGEST: usize = 4 << 20;
const MOST_IN_CONTEXT: usize = 128 << 20;

pub struct Buffer {
    memory: HostMemory,
    size: usize,
}

/// Freeing a buffer would wait for the device, so each lives as long as its context.
#[derive(Default)]
struct Buffers {
    /// By size, each with the end of its last copy.
    sent: BTreeMap<usize, VecDeque<(Buffer, Option<Fence>)>>,
    bytes: usize,
}

impl Buffers {
    fn take(&mut self, size: usize) -> Option<Buffer> {
        let (sent, has_room) = (self.sent.entry(size).or_default(), self.bytes + size <= MOST_IN_CONTEXT);
        // Buffers take turns, so the first is nearly always the one to ask about.
        for _ in 0..if has_room { sent.len().min(2) } else { sent.len() } {
            match sent.pop_front()? {
                (buffer, fence) if fence.as_ref().is_none_or(Fence::is_passed) => return Some(buffer),
                busy => sent.push_back(busy),
            }
        }
        let memory = has_room.then(|| HostMemory::new(size, hipHostMallocDefault))?.ok()?;
        self.bytes += size;
        Some(Buffer { memory, size })
    }
}

/// A buffer of at least `size` bytes, unless the copy is to be left to HIP. A captured one reads its source when it runs.
pub fn borrow(stream: &Resolved, size: usize) -> Option<Buffer> {
    if size > LARGEST || stream.is_capturing() {
        return None;
    }
    stream.context().state::<Mutex<Buffers>>().lock().take(size.max(SMALLEST).next_power_of_two())
}

impl Buffer {
    pub fn start(&self) -> *mut u8 {
        self.memory.start()
    }

    /// Lets `copy` queue work that reads from the buffer's address, and gives the buffer back.
    pub fn send(self, stream: &Resolved, copy: impl FnOnce(u64) -> Result) -> Result {
        let (copied, fence) = (copy(self.start() as u64), Fence::after(stream));
        // Without a fence, only a wait makes the buffer safe to use again.
        let outcome = if fence.is_ok() { copied } else { copied.and(stream.synchronize()) };
        let buffers = stream.context().state::<Mutex<Buffers>>();
        buffers.lock().sent.entry(self.size).or_default().push_back((self, fence.ok()));
        outcome
    }
}
