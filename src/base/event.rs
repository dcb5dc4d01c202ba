//! Events.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::context;
use crate::prelude::*;
use crate::stream::{self, HipStream, Resolved};

pub struct Event {
    pub handle: CUevent,
    pub context: Arc<Context>,
    pub hip: hipEvent_t,
    /// HIP's event points to the stream of its last record. If that were destroyed, a wait would be skipped and a
    /// query would read freed memory.
    stream: Mutex<Option<Arc<HipStream>>>,
    /// HIP's handle of that stream, so that recording in it again takes no lock.
    stream_bits: AtomicU64,
}

static EVENTS: Table<CUevent, Event> = Table::new(Kind::Event);

impl Event {
    #[cold]
    fn hold(&self, stream: &Arc<HipStream>) {
        let mut held = self.stream.lock();
        self.stream_bits.store(stream.raw().0, Relaxed);
        *held = Some(stream.clone());
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is live and this is its last owner.
        if let Err(error) = unsafe { hipEventDestroy(self.hip) } {
            log::debug!("an event could not be destroyed: {error}");
        }
    }
}

impl Argument for Pinned<Event> {
    type Backend = hipEvent_t;

    #[inline]
    fn pass(&mut self) -> hipEvent_t {
        self.hip
    }
}

#[inline(always)]
pub fn resolve(call: &Call, handle: CUevent) -> Result<Pinned<Event>> {
    let event = EVENTS.get_again(handle, &call.thread.recent_event)?;
    event.context.check()?;
    Ok(event)
}

/// For an event that is known to have happened.
#[inline(always)]
pub fn after_wait(_: &Call, event: &Event) -> Result {
    event.context.after_wait()
}

/// For the event that HIP makes.
pub fn created(call: &Call, out: Out<CUevent>) -> Result<impl Argument<Backend = *mut hipEvent_t>> {
    out.check()?;
    let context = call.context()?.clone();
    Ok(Output::new(hipEvent_t::NULL, move |_, hip| {
        let (stream, stream_bits) = Default::default();
        out.write(EVENTS.insert(|handle| Event { handle, context, hip, stream, stream_bits })?.handle)
    }))
}

/// Runs just before an event is recorded.
#[inline(always)]
pub fn bind(_: &Call, event: &Event, stream: &Resolved) -> Result {
    if !Arc::ptr_eq(&event.context, stream.context()) {
        return Err(Error::new(CUDA_ERROR_INVALID_HANDLE, "the event and the stream belong to different contexts"));
    }
    if let Resolved::Created(stream) = stream
        && event.stream_bits.load(Relaxed) != stream.hip.raw().0
    {
        event.hold(&stream.hip);
    }
    Ok(())
}

/// Makes the event cover the work of every stream in a context.
pub fn record_context(call: &Call, context: CUcontext, event: CUevent) -> Result {
    context::get(context)?;
    let (context, event) = (context::named(call, context)?, resolve(call, event)?);
    if event.context != context {
        return Err(Error::new(CUDA_ERROR_INVALID_HANDLE, "the event belongs to another context"));
    }
    // The event is recorded last in a stream of its own, which first waits for each of the others.
    let joining = stream::helper(&context)?;
    stream::for_each_in(&context, |stream| {
        // SAFETY: the event and both streams are live. A wait refers to the record before it, so one event serves.
        unsafe { hipEventRecord(event.hip, stream).and_then(|()| hipStreamWaitEvent(joining.raw(), event.hip, 0)) }
    })?;
    // SAFETY: as above.
    unsafe { hipEventRecord(event.hip, joining.raw())? };
    event.hold(&Arc::new(joining));
    Ok(())
}

/// Makes the later work of every stream in a context wait for the event.
pub fn hold_up_context(call: &Call, context: CUcontext, event: CUevent) -> Result {
    context::get(context)?;
    let (context, event) = (context::named(call, context)?, resolve(call, event)?);
    // SAFETY: the event and the stream are live.
    stream::for_each_in(&context, |stream| unsafe { hipStreamWaitEvent(stream, event.hip, 0) })
}

pub fn destroy(_: &Call, handle: CUevent) -> Result {
    EVENTS.remove(handle).map(drop).ok_or_else(|| EVENTS.invalid(handle, CUDA_ERROR_INVALID_HANDLE))
}

pub fn release(_: &Call, context: &Context) {
    EVENTS.remove_where(|event| *event.context == *context);
}
