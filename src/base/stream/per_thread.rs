//! Per-thread default streams, which are blocking streams like any other.
//!
//! HIP's own are not used: a thread or a process that has one cannot end before that stream's work does.

use std::cell::RefCell;

use super::{STREAMS, Stream, remove};
use crate::prelude::*;

/// One thread's streams, each with its context. The program never sees these handles.
pub struct PerThread(RefCell<Vec<(CUcontext, CUstream)>>);

impl PerThread {
    pub const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    fn find(&self, context: &Context) -> Option<CUstream> {
        self.0.borrow().iter().find(|(owner, _)| *owner == context.handle).map(|&(_, stream)| stream)
    }

    /// For a thread that ends. Work that it has queued goes on.
    pub fn clear(&self) {
        for (_, stream) in self.0.take() {
            remove(stream);
        }
    }
}

/// The calling thread's stream in the current context, made at first use.
pub(super) fn get(call: &Call) -> Result<Pinned<Stream>> {
    let context = call.context()?;
    let known = call.thread.default_streams.find(&context);
    // A context that was reset has lost its streams.
    known
        .and_then(|stream| STREAMS.get_again(stream, &call.thread.recent_stream).ok())
        .map_or_else(|| create(call, &context), Ok)
}

#[cold]
fn create(call: &Call, context: &Arc<Context>) -> Result<Pinned<Stream>> {
    let mut hidden = CUstream::NULL;
    STREAMS.insert(|handle| {
        hidden = handle;
        Stream::new(CU_STREAM_PER_THREAD, context.clone(), 0, true)
    })?;
    let mut streams = call.thread.default_streams.0.take();
    streams.retain(|&(_, stream)| STREAMS.find(stream).is_some());
    streams.push((context.handle, hidden));
    call.thread.default_streams.0.replace(streams);
    STREAMS.get(hidden)
}
