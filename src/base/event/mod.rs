//! Events.

mod shared;
pub mod whole_context;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::capture;
use crate::prelude::*;
use crate::stream::{self, HipStream, Resolved};
use shared::Shared;

pub struct Event {
    pub handle: CUevent,
    pub context: Arc<Context>,
    pub hip: hipEvent_t,
    /// HIP's event points to the stream of its last record. If that were destroyed, a wait would be skipped and a
    /// query would read freed memory.
    stream: Mutex<Option<Arc<HipStream>>>,
    /// HIP's handle of that stream, so that recording in it again takes no lock.
    stream_bits: AtomicU64,
    /// Whether its last record was in a capture, so that it stands for nodes and not for work.
    pub is_captured: AtomicBool,
    /// If other processes can use it, its state is there and not in HIP's event.
    shared: Option<Shared>,
}

static EVENTS: Table<CUevent, Event> = Table::new(Kind::Event);

impl Event {
    #[cold]
    fn hold(&self, stream: &Arc<HipStream>) {
        let mut held = self.stream.lock();
        self.stream_bits.store(stream.raw().0, Relaxed);
        *held = Some(stream.clone());
    }

    pub fn is_shared(&self) -> bool {
        self.shared.is_some()
    }

    #[inline(always)]
    pub fn check_is_real(&self) -> Result {
        if self.is_captured.load(Relaxed) { Err(capture::refuse_event(self)) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn check_context(&self, context: &Arc<Context>) -> Result {
        if !Arc::ptr_eq(&self.context, context) {
            return Err(Error::new(CUDA_ERROR_INVALID_HANDLE, "the event belongs to another context"));
        }
        Ok(())
    }

    /// The stream must not be captured.
    #[inline(always)]
    pub fn record(&self, stream: &Resolved) -> Result {
        self.check_context(stream.context())?;
        if let Resolved::Created(stream) = stream
            && self.stream_bits.load(Relaxed) != stream.hip.raw().0
        {
            self.hold(&stream.hip);
        }
        self.record_in(stream.hip())
    }

    #[inline(always)]
    fn record_in(&self, stream: hipStream_t) -> Result {
        self.is_captured.store(false, Relaxed);
        // SAFETY: the event and the stream are live.
        self.shared.as_ref().map_or_else(|| unsafe { hipEventRecord(self.hip, stream) }, |shared| shared.record(stream))
    }

    #[inline(always)]
    pub fn query(&self) -> Result {
        // SAFETY: the event is live.
        self.shared.as_ref().map_or_else(|| unsafe { hipEventQuery(self.hip) }, Shared::query)?;
        self.context.after_wait()
    }

    pub fn synchronize(&self) -> Result {
        match &self.shared {
            Some(shared) => shared.synchronize(&self.context)?,
            // SAFETY: the event is live.
            None => unsafe { hipEventSynchronize(self.hip)? },
        }
        self.context.after_wait()
    }

    /// Makes a stream's later work wait for the last record.
    #[inline(always)]
    pub fn hold_up(&self, stream: hipStream_t) -> Result {
        match &self.shared {
            Some(shared) => shared.hold_up(stream),
            // SAFETY: the event and the stream are live.
            None => unsafe { hipStreamWaitEvent(stream, self.hip, 0) },
        }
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

#[inline(always)]
pub fn resolve(call: &Call, handle: CUevent) -> Result<Pinned<Event>> {
    let event = EVENTS.get_again(handle, &call.thread.recent_event)?;
    event.context.check()?;
    Ok(event)
}

const FLAGS: Map = Map::bits(
    "the flags",
    &[
        (CU_EVENT_BLOCKING_SYNC, hipEventBlockingSync),
        (CU_EVENT_DISABLE_TIMING, hipEventDisableTiming),
        (CU_EVENT_INTERPROCESS, 0),
    ],
);

fn hand_out(call: &Call, out: Out<CUevent>, flags: u32, shared: Option<Shared>) -> Result {
    let (context, mut hip) = (call.context()?.clone(), hipEvent_t::NULL);
    // SAFETY: the output is valid to write.
    unsafe { hipEventCreateWithFlags(&mut hip, flags)? };
    let (stream, stream_bits, is_captured) = Default::default();
    out.write(EVENTS.insert(|handle| Event { handle, context, hip, stream, stream_bits, is_captured, shared })?.handle)
}

pub fn create(call: &Call, out: Out<CUevent>, flags: u32) -> Result {
    let (hip_flags, is_shared) = (out.check().and(FLAGS.to_backend(flags))?, flags & CU_EVENT_INTERPROCESS != 0);
    require(!is_shared || flags & CU_EVENT_DISABLE_TIMING != 0, "an event for other processes cannot have a time")?;
    let device = call.context()?.device;
    hand_out(call, out, hip_flags, is_shared.then(|| Shared::new(device)).transpose()?)
}

pub fn export(call: &Call, out: Out<CUipcEventHandle>, event: CUevent) -> Result {
    out.check()?;
    let event = resolve(call, event)?;
    let unshared = Error::new(CUDA_ERROR_INVALID_HANDLE, "the event was not made with CU_EVENT_INTERPROCESS");
    out.write(event.shared.as_ref().ok_or(unshared)?.handle())
}

pub fn import(call: &Call, out: Out<CUevent>, handle: CUipcEventHandle) -> Result {
    let shared = out.check().and_then(|()| Shared::open(call.context()?.device, handle))?;
    hand_out(call, out, hipEventDisableTiming, Some(shared))
}

pub fn elapsed(call: &Call, out: Out<f32>, start: CUevent, end: CUevent) -> Result {
    out.check()?;
    let (start, end, mut milliseconds) = (resolve(call, start)?, resolve(call, end)?, 0.0);
    start.check_is_real().and_then(|()| end.check_is_real())?;
    // SAFETY: both events are live and the output is valid to write.
    unsafe { hipEventElapsedTime(&mut milliseconds, start.hip, end.hip)? };
    out.write(milliseconds)
}

#[inline(always)]
pub fn record(call: &Call, event: CUevent, stream: CUstream) -> Result {
    if capture::record_event(call, event, stream)? {
        return Ok(());
    }
    resolve(call, event)?.record(&stream::resolve(call, stream)?)
}

pub fn destroy(_: &Call, handle: CUevent) -> Result {
    EVENTS.remove(handle).map(drop).ok_or_else(|| EVENTS.invalid(handle, CUDA_ERROR_INVALID_HANDLE))
}

pub fn release(_: &Call, context: &Context) {
    EVENTS.remove_where(|event| *event.context == *context);
}
