//! Device memory that a library borrows for the work of one call.
//!
//! AMD's libraries keep one workspace in a handle, which two streams would then use at once. Here a block goes to
//! another stream only when its last one is idle.

use std::cell::RefCell;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::gpu::Lender;
use crate::allocation::{Scratch, StreamMemory};
use crate::capture;
use crate::prelude::*;
use crate::stream::{HipStream, Resolved};

/// Blocks of this size are kept until their context ends. Larger loans come from HIP's pool, in stream order.
pub const BLOCK_BYTES: usize = 32 << 20;

/// What keeps a stream alive. The legacy one needs nothing.
type Owner = Option<Arc<HipStream>>;

fn live(stream: &Owner) -> LiveStream<'_> {
    stream.as_ref().into()
}

/// With the stream that used it last.
type Block = (Scratch, Owner);

/// A context's blocks that no running call has.
#[derive(Default)]
struct Blocks(Mutex<Vec<Block>>);

/// With where it goes back to.
type Loan = (Block, Arc<Blocks>);

/// What one call has borrowed. Dropping it gives all back, for use after the work that the call has queued.
pub struct Loans<'a> {
    stream: &'a Resolved<'a>,
    blocks: RefCell<SmallVec<[Loan; 1]>>,
    large: RefCell<Vec<StreamMemory<'a>>>,
}

fn is_idle(stream: LiveStream) -> bool {
    // Asking would invalidate a capture, which any stream but the legacy one can tell.
    let is_barred =
        if stream == LiveStream::LEGACY { capture::is_any_active() } else { capture::includes(stream.raw()) };
    !is_barred && stream.query().is_ok()
}

impl<'a> Loans<'a> {
    pub fn in_stream(stream: &'a Resolved<'a>) -> Self {
        Self { stream, blocks: RefCell::default(), large: RefCell::default() }
    }
}

impl Lender for Loans<'_> {
    fn take(&self, context: &Context, bytes: usize) -> Result<u64> {
        let stream = self.stream.live();
        if bytes > BLOCK_BYTES {
            return Ok(self.large.borrow_mut().push_mut(StreamMemory::new(bytes, stream)?).address());
        }
        let pool = context.state::<Blocks>();
        let mut free = pool.0.lock();
        let block = match free.iter().rposition(|(_, last)| live(last) == stream) {
            Some(own) => free.swap_remove(own),
            None => {
                let idle = free.extract_if(.., |(_, last)| is_idle(live(last))).next();
                (
                    idle.map_or_else(|| Scratch::new(BLOCK_BYTES), |(memory, _)| Ok(memory))?,
                    self.stream.owner().cloned(),
                )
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
    }
}
