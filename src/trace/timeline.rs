//! When each piece of work ran on a GPU, for the trace. Events on either side of it are read once it has ended.

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::live::HipEvent;
use crate::prelude::*;
use crate::stream::{self, HipStream, Resolved};
use crate::trace;

struct Mark(HipEvent);

impl Mark {
    fn record(stream: Option<Arc<HipStream>>) -> Result<Self> {
        let mut event = HipEvent::new(hipEventDefault)?;
        event.move_to(stream).map(|()| Self(event))
    }

    fn nanoseconds_to(&self, later: &Self) -> Result<u64> {
        Ok((f64::from(self.0.milliseconds_to(&later.0)?) * 1e6) as u64)
    }
}

struct Running {
    work: Value,
    start: Mark,
    end: Mark,
}

#[derive(Default)]
struct Timeline {
    /// One moment on the GPU's clock and on the trace's.
    origin: OnceCell<(Mark, u64)>,
    running: Mutex<Vec<Running>>,
}

fn quietly<R>(body: impl FnOnce() -> R) -> R {
    trace::unrecorded(body)
}

fn origin(context: &Context) -> Result<(Mark, u64)> {
    let mark = Mark::record(Some(stream::private(context)?))?;
    mark.0.synchronize()?;
    Ok((mark, trace::now()))
}

/// A copy or a fill.
pub fn transfer(kind: &str, bytes: usize) -> Value {
    json!({ "kind": kind, "name": kind, "bytes": bytes })
}

/// Times a copy of so many bytes.
#[inline(always)]
pub fn around_copy(stream: &Resolved, bytes: usize, enqueue: impl FnOnce() -> Result) -> Result {
    around(stream, || transfer("copy", bytes), enqueue)
}

/// Adds the GPU and the stream to a description of some work.
pub fn placed(mut work: Value, stream: &Resolved) -> Value {
    work["device"] = stream.context().device.ordinal.into();
    work["stream"] = format!("{:?}", stream.handle()).into();
    work
}

/// Times what `enqueue` puts in the stream, if there is a trace. `describe` gives its `kind`, its `name` and any details.
#[inline(always)]
pub fn around(stream: &Resolved, describe: impl FnOnce() -> Value, enqueue: impl FnOnce() -> Result) -> Result {
    if trace::is_on() { timed(stream, placed(describe(), stream), enqueue) } else { enqueue() }
}

#[cold]
fn timed(stream: &Resolved, work: Value, enqueue: impl FnOnce() -> Result) -> Result {
    let timeline = stream.context().state::<Timeline>();
    // Work that cannot be timed is still queued.
    let start = quietly(|| {
        (!stream.is_capturing()).then_some(())?;
        timeline.origin.get_or_try_init(|| origin(stream.context())).ok()?;
        Mark::record(stream.owner().cloned()).ok()
    });
    enqueue()?;
    if let Some((start, end)) =
        start.and_then(|start| Some((start, quietly(|| Mark::record(stream.owner().cloned())).ok()?)))
    {
        timeline.running.lock().push(Running { work, start, end });
    }
    Ok(())
}

/// Writes the times of the context's work that has ended.
#[inline]
pub fn collect(context: &Context) {
    if trace::is_on() {
        write_ended(context);
    }
}

#[cold]
fn write_ended(context: &Context) {
    let timeline = context.state::<Timeline>();
    let Some((origin, origin_time)) = timeline.origin.get() else { return };
    quietly(|| {
        timeline.running.lock().retain(|running| match running.start.nanoseconds_to(&running.end) {
            Ok(duration) => {
                let start = origin_time + origin.nanoseconds_to(&running.start).unwrap_or_default();
                let pid = std::process::id();
                trace::write(&json!({ "pid": pid, "gpu": running.work, "start_ns": start, "duration_ns": duration }));
                false
            }
            Err(error) => error.code == CUDA_ERROR_NOT_READY,
        });
    });
}
