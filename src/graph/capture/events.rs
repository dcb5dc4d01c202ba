//! The calls on events that a capture changes.

use std::sync::atomic::Ordering::Relaxed;

use super::{Member, check_allowed, is_any_active, member, members};
use crate::event::{self, Event};
use crate::graph::Work;
use crate::prelude::*;
use crate::stream::{self, Resolved};

const ENDED: &str = "the event was last recorded in a capture that has ended";

/// Says whether the stream is being captured, and so took the record.
#[cold]
pub fn record_if_captured(call: &Call, event: CUevent, stream: CUstream) -> Result<bool> {
    let (stream, event) = (stream::resolve(call, stream)?, event::resolve(call, event)?);
    let Some(member) = member(stream.hip()) else { return Ok(false) };
    member.capture.check().and_then(|()| event.check_context(stream.context()))?;
    if event.is_shared() {
        return Err(Error::new(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a capture cannot record a shared event"));
    }
    for origin in members(|member| member.is_origin) {
        origin.capture.events.lock().remove(&event.handle);
    }
    member.capture.events.lock().insert(event.handle, member.tail.lock().clone());
    event.is_captured.store(true, Relaxed);
    Ok(true)
}

/// The stream that began the capture in which an event was last recorded, while that goes on.
fn origin_of(event: &Event) -> Option<Arc<Member>> {
    let has_it = |member: &Member| member.is_origin && member.capture.events.lock().contains_key(&event.handle);
    event.is_captured.load(Relaxed).then(|| members(has_it).pop())?
}

pub fn explain(event: &Event) -> Error {
    match origin_of(event) {
        Some(_) => Error::new(CUDA_ERROR_CAPTURED_EVENT, "the event was recorded in a capture"),
        None => Error::invalid_value(ENDED),
    }
}

pub fn refuse(event: &Event) -> Error {
    origin_of(event).inspect(|origin| origin.capture.is_invalidated.store(true, Relaxed));
    explain(event)
}

/// With the external flags, an event becomes a node. `kind` says which.
fn add_node(call: &Call, event: CUevent, stream: CUstream, kind: CUgraphNodeType) -> Result {
    let member = member(stream::resolve(call, stream)?.hip())
        .ok_or(Error::new(CUDA_ERROR_ILLEGAL_STATE, "the external flag needs a stream that is being captured"))?;
    match Work::event(call, event, kind)? {
        Work::Wait(event) if event.is_captured.load(Relaxed) && origin_of(&event).is_none() => {
            Err(member.capture.spoil(CUDA_ERROR_INVALID_VALUE, ENDED))
        }
        work => member.add(work),
    }
}

#[inline(always)]
pub fn record(call: &Call, event: CUevent, stream: CUstream, flags: u32) -> Result {
    match flags {
        CU_EVENT_RECORD_DEFAULT => event::record(call, event, stream),
        CU_EVENT_RECORD_EXTERNAL => add_node(call, event, stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD),
        _ => Err(Error::invalid_value("CUDA has no such flag for recording an event")),
    }
}

#[inline(always)]
fn for_host(call: &Call, event: CUevent) -> Result<Pinned<Event>> {
    let event = event::resolve(call, event)?;
    event.check_is_real().and_then(|()| check_allowed(call)).map(|()| event)
}

#[inline(always)]
pub fn query(call: &Call, event: CUevent) -> Result {
    for_host(call, event)?.query()
}

pub fn synchronize(call: &Call, event: CUevent) -> Result {
    for_host(call, event)?.synchronize()
}

#[inline(always)]
pub fn wait(call: &Call, stream: CUstream, event: CUevent, flags: u32) -> Result {
    if flags == CU_EVENT_WAIT_EXTERNAL {
        return add_node(call, event, stream, CU_GRAPH_NODE_TYPE_WAIT_EVENT);
    }
    let (stream, event) = (stream::resolve(call, stream)?, event::resolve(call, event)?);
    require(flags == CU_EVENT_WAIT_DEFAULT, "CUDA has no such flag for waiting")?;
    if is_any_active() {
        wait_among_captures(&stream, &event)
    } else {
        event.check_is_real().and_then(|()| event.hold_up(stream.live()))
    }
}

#[cold]
fn wait_among_captures(stream: &Resolved, event: &Event) -> Result {
    let waiting = member(stream.hip());
    let Some(origin) = origin_of(event) else {
        return match waiting {
            None => event.check_is_real().and_then(|()| event.hold_up(stream.live())),
            Some(waiting) if event.is_captured.load(Relaxed) => {
                Err(waiting.capture.spoil(CUDA_ERROR_INVALID_VALUE, ENDED))
            }
            Some(waiting) if event.was_recorded.load(Relaxed) || event.query().is_err() => {
                let reason = "a capture cannot wait for work outside it, even if that has ended";
                Err(waiting.capture.spoil(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, reason))
            }
            Some(_) => Ok(()),
        };
    };
    let capture = &origin.capture;
    capture.check()?;
    let nodes = capture.events.lock().get(&event.handle).cloned().unwrap_or_default();
    match waiting {
        None if stream.hip() == hipStream_t::NULL => {
            Err(capture.spoil(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream cannot join a capture"))
        }
        None => capture.admit(stream, false, nodes),
        Some(waiting) if Arc::ptr_eq(&waiting.capture, capture) => {
            waiting.follow(&nodes);
            Ok(())
        }
        Some(waiting) => {
            capture.is_invalidated.store(true, Relaxed);
            Err(waiting.capture.spoil(CUDA_ERROR_STREAM_CAPTURE_MERGE, "two captures cannot be merged"))
        }
    }
}
