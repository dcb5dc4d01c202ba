//! Events that cover all the streams of a context, or hold them all up.

use parking_lot::Mutex;

use super::resolve;
use crate::fence::Fence;
use crate::prelude::*;
use crate::{context, stream};

/// Passed once every event that the context was told to wait for has happened.
#[derive(Default)]
struct Awaited(Mutex<Option<Fence>>);

pub fn record(call: &Call, context: CUcontext, event: CUevent) -> Result {
    context::get(context)?;
    let (context, event) = (context::named(call, context)?, resolve(call, event)?);
    event.check_context(&context)?;
    // The event is recorded last in a stream of its own, which first waits for each of the others.
    let joining = Arc::new(stream::helper(&context)?);
    // A wait refers to the record before it, so one event serves.
    stream::for_each_in(&context, |stream| {
        event.hip.record(stream).and_then(|()| joining.live().wait_for(&event.hip))
    })?;
    event.record_in(Some(&joining))
}

pub fn wait(call: &Call, context: CUcontext, event: CUevent) -> Result {
    context::get(context)?;
    let (context, event) = (context::named(call, context)?, resolve(call, event)?);
    crate::capture::refuse_in(&context).and_then(|()| event.check_is_real())?;
    // The program may record the event again, so the streams that it starts to use later wait for a copy.
    let (awaited, waiting) = (context.state::<Awaited>(), Arc::new(stream::helper(&context)?));
    let mut fence = awaited.0.lock();
    fence.iter().try_for_each(|earlier| earlier.hold_up_hip(waiting.live()))?;
    event.hold_up(waiting.live())?;
    let fence = fence.insert(Fence::in_hip(&context, Some(waiting))?);
    stream::for_each_in(&context, |stream| fence.hold_up_hip(stream.into()))
}

/// Lends what the streams of a context must wait for, if anything. No further wait is added meanwhile.
pub fn with_awaited<R>(context: &Context, body: impl FnOnce(Option<&Fence>) -> R) -> R {
    let awaited = context.state::<Awaited>();
    let mut fence = awaited.0.lock();
    fence.take_if(|fence| fence.is_passed());
    body(fence.as_ref())
}
