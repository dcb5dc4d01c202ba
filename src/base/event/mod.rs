//! Events.

mod shared;
pub mod whole_context;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::capture;
use crate::live::HipEvent;
use crate::prelude::*;
use crate::stream::{self, HipStream, Resolved};
use shared::Shared;

pub struct Event {
    pub handle: CUevent,
    pub hip: HipEvent,
    pub context: Arc<Context>,
    /// Whether its last record was in a capture, so that it stands for nodes and not for work.
    pub is_captured: AtomicBool,
    /// Whether it has ever stood for work.
    pub was_recorded: AtomicBool,
    /// If other processes can use it, its state is there and not in HIP's event.
    shared: Option<Shared>,
}

static EVENTS: Table<CUevent, Event> = Table::new(Kind::Event);

impl Event {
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
        self.record_in(stream.owner())
    }

    #[inline(always)]
    fn record_in(&self, stream: Option<&Arc<HipStream>>) -> Result {
        self.is_captured.store(false, Relaxed);
        self.was_recorded.store(true, Relaxed);
        match &self.shared {
            Some(shared) => shared.record(stream.into()),
            None => self.hip.record(stream),
        }
    }

    #[inline(always)]
    pub fn query(&self) -> Result {
        self.shared.as_ref().map_or_else(|| self.hip.query(), Shared::query)?;
        self.context.after_wait()
    }

    pub fn synchronize(&self) -> Result {
        match &self.shared {
            Some(shared) => shared.synchronize(&self.context)?,
            None => self.hip.synchronize()?,
        }
        self.context.after_wait()
    }

    /// Makes a stream's later work wait for the last record.
    #[inline(always)]
    pub fn hold_up(&self, stream: LiveStream) -> Result {
        match &self.shared {
            Some(shared) => shared.hold_up(stream),
            None => stream.wait_for(&self.hip),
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
    let (context, hip, (is_captured, was_recorded)) = (call.context()?.clone(), HipEvent::new(flags)?, <_>::default());
    out.write(EVENTS.insert(|handle| Event { handle, context, hip, is_captured, was_recorded, shared })?.handle)
}

pub fn create(call: &Call, out: Out<CUevent>, flags: u32) -> Result {
    let (hip_flags, is_shared) = (out.check().and(FLAGS.to_backend(flags))?, flags & CU_EVENT_INTERPROCESS != 0);
    require(!is_shared || flags & CU_EVENT_DISABLE_TIMING != 0, "an event for other processes cannot have a time")?;
    let device = call.context()?.device;
    hand_out(call, out, hip_flags, is_shared.then(|| Shared::new(device)).transpose()?)
}

pub fn export(call: &Call, out: Out<CUipcEventHandle>, event: CUevent) -> Result {
    out.check().and(require(event != CUevent::NULL, "the event is null"))?;
    let event = resolve(call, event)?;
    let unshared = Error::new(CUDA_ERROR_INVALID_HANDLE, "the event was not made with CU_EVENT_INTERPROCESS");
    out.write(event.shared.as_ref().ok_or(unshared)?.handle())
}

pub fn import(call: &Call, out: Out<CUevent>, handle: CUipcEventHandle) -> Result {
    let shared = out.check().and_then(|()| Shared::open(call.context()?.device, handle))?;
    hand_out(call, out, hipEventDisableTiming, Some(shared))
}

pub fn elapsed(call: &Call, out: Out<f32>, start: CUevent, end: CUevent) -> Result {
    out.check().map_err(|error| Error::new(CUDA_ERROR_INVALID_HANDLE, error.reason))?;
    let (start, end) = (resolve(call, start)?, resolve(call, end)?);
    end.check_context(&start.context)?;
    if let Some(captured) = [&start, &end].into_iter().find(|event| event.is_captured.load(Relaxed)) {
        return Err(capture::explain_event(captured));
    }
    out.write(start.hip.milliseconds_to(&end.hip)?)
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
