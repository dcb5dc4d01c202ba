//! Beginning, ending and inspecting a capture.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashSet;

use super::{Capture, Member, holds_up_legacy, member, members};
use crate::graph::{self, Graph, edges};
use crate::prelude::*;
use crate::stream::{self, Resolved};

fn check_mode(mode: CUstreamCaptureMode) -> Result {
    require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "CUDA has no such capture mode")
}

fn not_capturing() -> Error {
    Error::new(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured")
}

fn start(
    stream: &Resolved,
    graph: Arc<Graph>,
    owns_graph: bool,
    tail: &[CUgraphNode],
    mode: CUstreamCaptureMode,
) -> Result {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    check_mode(mode)?;
    if let Resolved::Legacy(_) = stream {
        return Err(Error::new(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured"));
    }
    if member(stream.hip()).is_some() {
        return Err(Error::new(CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured already"));
    }
    graph.check_members(tail)?;
    let (id, thread, is_invalidated) =
        (NEXT_ID.fetch_add(1, Relaxed), std::thread::current().id(), AtomicBool::new(false));
    Arc::new(Capture { id, graph, owns_graph, mode, thread, is_invalidated, events: Default::default() }).admit(
        stream,
        true,
        tail.into(),
    )
}

pub fn begin(call: &Call, stream: CUstream, mode: CUstreamCaptureMode) -> Result {
    let (stream, graph) = (stream::resolve(call, stream)?, Graph::empty()?);
    start(&stream, graph.0.clone(), true, &[], mode).map(|()| _ = graph.hand_over())
}

pub fn begin_in(
    call: &Call,
    stream: CUstream,
    graph: CUgraph,
    after: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
    mode: CUstreamCaptureMode,
) -> Result {
    let after = edges::check_data(data).and_then(|()| after.get())?;
    start(&stream::resolve(call, stream)?, graph::get(graph)?.clone(), false, after, mode)
}

pub fn end(call: &Call, stream: CUstream, out: Out<CUgraph>) -> Result {
    let origin = member(stream::resolve(call, stream)?.hip()).ok_or_else(not_capturing)?;
    let capture = &origin.capture;
    out.write_if_given(CUgraph::NULL);
    if !origin.is_origin {
        return Err(capture.spoil(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began in another stream"));
    }
    let streams = capture.end();
    let outcome = if capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture.thread != std::thread::current().id() {
        Err(Error::new(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began in another thread"))
    } else {
        capture.check().and_then(|()| check_joined(&origin, &streams))
    };
    if outcome.is_err() || out.is_null() {
        capture.discard_graph();
    }
    outcome.map(|()| out.write_if_given(capture.graph.handle))
}

fn check_joined(origin: &Member, streams: &[Arc<Member>]) -> Result {
    if streams.len() == 1 {
        return Ok(());
    }
    let (mut reached, mut pending) = (FxHashSet::default(), origin.tail.lock().clone());
    let structure = origin.capture.graph.structure.lock();
    while let Some(handle) = pending.pop() {
        if reached.insert(handle) {
            pending.extend(&structure.vertex(handle)?.dependencies);
        }
    }
    drop(structure);
    if streams.iter().all(|stream| stream.tail.lock().iter().all(|node| reached.contains(node))) {
        return Ok(());
    }
    Err(Error::new(
        CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
        "a stream that joined the capture has work that the first does not wait for",
    ))
}

#[expect(clippy::too_many_arguments, reason = "they are CUDA's")]
pub fn information(
    call: &Call,
    stream: CUstream,
    status: Out<CUstreamCaptureStatus>,
    id: Out<u64>,
    graph: Out<CUgraph>,
    nodes: Out<*const CUgraphNode>,
    data: Out<*const CUgraphEdgeData>,
    count: Out<usize>,
) -> Result {
    let stream = stream::resolve(call, stream)?;
    if matches!(stream, Resolved::Legacy(_)) && super::is_any_active() && !members(holds_up_legacy).is_empty() {
        return Err(Error::new(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "a blocking stream is being captured"));
    }
    let Some(member) = member(stream.hip()) else { return status.write(CU_STREAM_CAPTURE_STATUS_NONE) };
    if member.capture.check().is_err() {
        return status.write(CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    }
    require(data.is_null() || !nodes.is_null(), "edge data needs the list of nodes")?;
    let (tail, mut edge_data) = (member.tail.lock(), member.edge_data.lock());
    edge_data.resize(tail.len(), CUgraphEdgeData::default());
    id.write_if_given(member.capture.id);
    graph.write_if_given(member.capture.graph.handle);
    nodes.write_if_given(tail.as_ptr());
    data.write_if_given(edge_data.as_ptr());
    count.write_if_given(tail.len());
    status.write(CU_STREAM_CAPTURE_STATUS_ACTIVE)
}

pub fn update_dependencies(
    call: &Call,
    stream: CUstream,
    nodes: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
    flags: u32,
) -> Result {
    let member = member(stream::resolve(call, stream)?.hip()).ok_or_else(not_capturing)?;
    require(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES, "CUDA has no such flag")?;
    // The list is copied, since it may be the one that `information` gave.
    let nodes = edges::check_data(data).and_then(|()| nodes.get())?.to_vec();
    member.capture.check().and_then(|()| member.capture.graph.check_members(&nodes))?;
    if flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES {
        member.tail.lock().clear();
    }
    member.follow(&nodes);
    Ok(())
}

pub fn exchange_mode(call: &Call, mode: Out<CUstreamCaptureMode>) -> Result {
    let new = mode.read()?;
    check_mode(new).and_then(|()| mode.write(call.thread.capture_mode.replace(new)))
}
