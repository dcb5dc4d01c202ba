//! Device memory that a library borrows for the work of one call.
//!
//! AMD's libraries keep one workspace in a handle, which two streams would then use at once. Here a block goes to
//! another stream only when its last one is idle. A thread keeps its last block, so a run of calls takes no lock.

use std::cell::{Cell, RefCell};
use std::sync::Weak;

use parking_lot::Mutex;

use super::gpu::Lender;
use crate::allocation::{Scratch, StreamMemory};
use crate::graph::notes;
use crate::prelude::*;
use crate::stream::{HipStream, Resolved};
use crate::{capture, readiness};

/// Blocks of this size are kept until their context ends. Larger loans come from HIP's pool, in stream order.
pub const BLOCK_BYTES: usize = cuhip_bridge::Queue::LOAN_BYTES;

/// What keeps a stream alive. The legacy one needs nothing.
type Owner = Option<Arc<HipStream>>;

fn live(stream: &Owner) -> LiveStream<'_> {
    stream.as_ref().into()
}

/// With the stream that used it last.
type Block = (Scratch, Owner);

/// A context's blocks.
#[derive(Default)]
struct Pool {
    free: Vec<Block>,
    lent: Vec<Block>,
}

/// The right to one block, for work in one stream. Dropping it gives the block back.
struct Loan {
    address: u64,
    context: CUcontext,
    stream: hipStream_t,
    /// The context owns the block, so that it is freed whichever thread has it.
    pool: Weak<Mutex<Pool>>,
}

thread_local!(static KEPT: Cell<Option<Loan>> = const { Cell::new(None) });

/// What one call has borrowed. Dropping it frees all for use after the work that the call has queued.
pub struct Loans<'a> {
    stream: &'a Resolved<'a>,
    last: Cell<Option<Loan>>,
    earlier: RefCell<Vec<Loan>>,
    large: RefCell<Vec<StreamMemory<'a>>>,
}

fn is_idle(stream: LiveStream) -> bool {
    // Asking would invalidate a capture, which any stream but the legacy one can tell.
    let is_barred =
        if stream == LiveStream::LEGACY { capture::is_any_active() } else { capture::includes(stream.raw()) };
    !is_barred && stream.query().is_ok()
}

impl Loan {
    #[cold]
    fn new(context: &Context, stream: &Resolved) -> Result<Self> {
        let shared = context.state::<Mutex<Pool>>();
        let mut pool = shared.lock();
        let block = match pool.free.iter().rposition(|(_, last)| live(last) == stream.live()) {
            Some(own) => pool.free.swap_remove(own),
            None => {
                let idle = pool.free.extract_if(.., |(_, last)| is_idle(live(last))).next();
                (idle.map_or_else(|| Scratch::new(BLOCK_BYTES), |(memory, _)| Ok(memory))?, stream.owner().cloned())
            }
        };
        let address = pool.lent.push_mut(block).0.address();
        Ok(Self { address, context: context.handle, stream: stream.hip(), pool: Arc::downgrade(&shared) })
    }

    /// A primary context keeps its handle when it is reset, but not its pool.
    fn serves(&self, context: &Context, stream: &Resolved) -> bool {
        self.context == context.handle && self.stream == stream.hip() && self.pool.strong_count() != 0
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // After a fork the other threads are gone, perhaps with the lock.
        let Some(pool) = self.pool.upgrade().filter(|_| !readiness::is_forked()) else { return };
        let Pool { free, lent } = &mut *pool.lock();
        free.extend(lent.extract_if(.., |(memory, _)| memory.address() == self.address));
    }
}

impl<'a> Loans<'a> {
    pub fn in_stream(stream: &'a Resolved<'a>) -> Self {
        Self { stream, last: Cell::default(), earlier: RefCell::default(), large: RefCell::default() }
    }
}

impl Lender for Loans<'_> {
    fn take(&self, context: &Context, bytes: usize) -> Result<u64> {
        if bytes > BLOCK_BYTES {
            let start = self.large.borrow_mut().push_mut(StreamMemory::new(bytes, self.stream.live())?).address();
            // The program may have had these bytes, and freed them.
            return notes::enqueue(self.stream.context(), self.stream.live(), start, bytes).map(|()| start);
        }
        let loan = match KEPT.try_with(Cell::take).ok().flatten().filter(|kept| kept.serves(context, self.stream)) {
            Some(kept) => kept,
            None => Loan::new(context, self.stream)?,
        };
        let address = loan.address;
        if let Some(earlier) = self.last.replace(Some(loan)) {
            self.earlier.borrow_mut().push(earlier);
        }
        Ok(address)
    }
}

impl Drop for Loans<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(loan) = self.last.take() {
            let _ = KEPT.try_with(|kept| kept.set(Some(loan)));
        }
    }
}
