//! The heaps behind all allocations.
//!
//! Linux allows a process about 65,000 mappings, so blocks are cut from large chunks. A chunk of device memory is two
//! mappings: addresses that the host cannot touch, and the bytes.

use std::fs::File;
use std::sync::Arc;

use parking_lot::Mutex;

use super::mapping::{Mapping, memory_file, page_size};
use super::ranges::FreeRanges;
use crate::abi::{Result, Status};

const CHUNK_BYTES: u64 = 256 << 20;
/// A larger block gets a chunk of its own, which is unmapped with it.
const LARGEST_SHARING_BLOCK: u64 = CHUNK_BYTES / 4;

pub static HOST: Heap = Heap { is_device: false, chunks: Mutex::new(Vec::new()) };
pub static DEVICE: Heap = Heap { is_device: true, chunks: Mutex::new(Vec::new()) };

pub struct Heap {
    is_device: bool,
    chunks: Mutex<Vec<Arc<Chunk>>>,
}

struct Chunk {
    /// `None` when the bytes are at their own addresses.
    addresses: Option<Mapping>,
    bytes: Mapping,
    file: Option<File>,
    free: Mutex<FreeRanges>,
}

/// The addresses after each block that belong to none, so that an overrun is caught. The checker catches longer ones.
pub fn gap_bytes() -> u64 {
    if crate::config::get().emulator.is_checked { page_size().max(256 << 10) } else { page_size() }
}

impl Heap {
    /// Zeroed whole pages, followed by a [gap](gap_bytes).
    pub fn allocate(&self, len: u64) -> Result<Block> {
        let pages = len.div_ceil(page_size()) + gap_bytes() / page_size();
        let len = pages.checked_mul(page_size()).ok_or(Status::OUT_OF_RESOURCES)?;
        let cut = |chunk: &Arc<Chunk>| Some(Block { offset: chunk.free.lock().take(len)?, len, chunk: chunk.clone() });
        if len > LARGEST_SHARING_BLOCK {
            return cut(&self.new_chunk(len)?).ok_or(Status::OUT_OF_RESOURCES);
        }
        let mut chunks = self.chunks.lock();
        loop {
            if let Some(block) = chunks.iter().find_map(cut) {
                return Ok(block);
            }
            chunks.push(self.new_chunk(CHUNK_BYTES)?);
        }
    }

    fn new_chunk(&self, len: u64) -> Result<Arc<Chunk>> {
        let is_hidden = self.is_device && !crate::config::get().machine.has_large_bar;
        let addresses = is_hidden.then(|| Mapping::reserve(len, 0)).transpose()?;
        let file = self.is_device.then(|| memory_file(len)).flatten();
        let bytes = file.as_ref().map_or_else(|| Mapping::private(len), |file| Mapping::of_file(file, 0, len))?;
        Ok(Arc::new(Chunk { addresses, bytes, file, free: Mutex::new(FreeRanges::new(len)) }))
    }
}

/// Freed when dropped.
pub struct Block {
    chunk: Arc<Chunk>,
    offset: u64,
    len: u64,
}

impl Block {
    /// Where GPUs see it.
    pub fn address(&self) -> u64 {
        self.chunk.addresses.as_ref().unwrap_or(&self.chunk.bytes).start() + self.offset
    }

    /// Where its bytes are in this process.
    pub fn host(&self) -> u64 {
        self.chunk.bytes.start() + self.offset
    }

    /// The file that holds its bytes, and their offset there.
    pub fn file(&self) -> Option<(&File, u64)> {
        Some((self.chunk.file.as_ref()?, self.offset))
    }

    /// Gives its pages back to the system.
    pub fn discard(&self) {
        self.discard_part(0, self.len);
    }

    pub fn discard_part(&self, offset: u64, len: u64) {
        assert!(offset + len <= self.len);
        self.chunk.bytes.discard(self.offset + offset, len);
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the block owns these bytes. GPUs reach them only once it has moved into a region.
        unsafe { std::slice::from_raw_parts_mut(self.host() as *mut u8, self.len as usize) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.discard();
        self.chunk.free.lock().give_back(self.offset, self.len);
    }
}
