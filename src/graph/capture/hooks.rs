//! Hands the lower floors' work to the captures.

use super::{Member, abandon, events, member, record, refuse, refuse_in};
use crate::capture::{CAPTURES, Captures};
use crate::graph::Work;
use crate::graph::kernel::Kernel;
use crate::prelude::*;
use crate::stream::Resolved;
use crate::{launch, memop};

pub fn connect() {
    CAPTURES.set(Captures {
        intercept: |stream| Ok(record::intercept(stream)?.map(|member| member as _)),
        includes: |stream| member(stream).is_some(),
        refuse,
        refuse_in,
        record_event: events::record_if_captured,
        refuse_event: events::refuse,
        explain_event: events::explain,
        abandon,
    });
    launch::CAPTURE.set(|launch, stream| {
        offer(stream, |member| {
            let node = member.add_node(Work::Kernel(Kernel::new(launch, stream.context())?))?;
            node.attributes.lock().is_cooperative = launch.is_cooperative();
            Ok(())
        })
    });
    memop::CAPTURE.set(|batch, stream| offer(stream, |member| member.add(Work::batch(batch, stream.context())?)));
}

/// Says whether the stream is being captured, and so took the work.
fn offer(stream: &Resolved, add: impl FnOnce(&Member) -> Result) -> Result<bool> {
    member(stream.hip()).map_or(Ok(false), |member| add(&member).map(|()| true))
}
