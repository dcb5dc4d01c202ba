//! Device memory that a library borrows for the work of one call.
//!
//! AMD's libraries keep one workspace in a handle, which two streams would then use at once. Here a block goes to
//! another stream only when its last one is idle.

use std::cell::RefCell;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::gpu::Lender;
use crate::allocation::Scratch;
use crate::capture;
use crate::prelude::*;
use crate::stream::{HipStream, Resolved};

/// Blocks of this size are kept until their context ends. Larger loans come from HIP's pool, in stream order.
pub const BLOCK_BYTES: usize = 32 << 20;

/// What keeps a stream alive. The legacy one needs nothing.
type Owner = Option<Arc<HipStream>>;

fn raw(stream: &Owner) -> hipStream_t {
    stream.as_ref().map_or(hipStream_t::NULL, |stream| stream.raw())
}

/// With the stream that used it last.
type Block = (Scratch, Owner);

/// A context's blocks that no running call has.
#[derive(Default)]
struct Blocks(Mutex<Vec<Block>>);

/// What one call has borrowed. Dropping it gives all back, for use after the work that the call has queued.
pub struct Loans<'a> {
    stream: &'a Resolved<'a>,
    blocks: RefCell<SmallVec<[(Block, Arc<Blocks>); 1]>>,
    large: RefCell<Vec<*mut c_void>>,
}

fn is_idle(stream: hipStream_t) -> bool {
    // Asking would invalidate a capture, which any stream but the legacy one can tell.
    let is_barred = if stream == hipStream_t::NULL { capture::is_any_active() } else { capture::includes(stream) };
    // SAFETY: the block's owner keeps the stream alive.
    !is_barred && unsafe { hipStreamQuery(stream) }.is_ok()
}

impl<'a> Loans<'a> {
    pub fn in_stream(stream: &'a Resolved<'a>) -> Self {
        Self { stream, blocks: RefCell::default(), large: RefCell::default() }
    }
}

impl Lender for Loans<'_> {
    fn take(&self, context: &Context, bytes: usize) -> Result<u64> {
        let stream = self.stream.hip();
        if bytes > BLOCK_BYTES {
            let mut start = std::ptr::null_mut();
            // SAFETY: the stream is live and the output is valid to write.
            unsafe { hipMallocAsync(&mut start, bytes, stream)? };
            self.large.borrow_mut().push(start);
            return Ok(start as u64);
        }
        let pool = context.state::<Blocks>();
        let mut free = pool.0.lock();
        let block = match free.iter().rposition(|(_, last)| raw(last) == stream) {
            Some(own) => free.swap_remove(own),
            None => {
                let idle = free.extract_if(.., |(_, last)| is_idle(raw(last))).next();
                (idle.map_or_else(|| Scratch::new(BLOCK_BYTES), |(memory, _)| Ok(memory))?, self.stream.owner())
            }
        };
        drop(free);
        let address = block.0.address();
        self.blocks.borrow_mut().push((block, pool));
        Ok(address)
    }
}

impl Drop for Loans<'_> {
    fn drop(&mut self) {
        for (block, pool) in self.blocks.get_mut().drain(..) {
            pool.0.lock().push(block);
        }
        for start in self.large.get_mut().drain(..) {
            // SAFETY: the memory came from this stream, which is live.
            if let Err(error) = unsafe { hipFreeAsync(start, self.stream.hip()) } {
                log::debug!("{start:p} could not be freed: {error}");
            }
        }
    }
}
