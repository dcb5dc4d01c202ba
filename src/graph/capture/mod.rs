//! Stream capture: which streams are being recorded into which graphs.
//!
//! HIP's own capture is not used. It runs memory operations at once, leaves streams broken after an invalid capture, and
//! makes nodes of which we would have no record.

pub mod calls;
pub mod events;
pub mod hooks;
pub mod record;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::ThreadId;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::node::Node;
use super::{Graph, Work};
use crate::capture::{is_any_active, set_any_active};
use crate::prelude::*;
use crate::stream::Resolved;
use crate::thread;

struct Capture {
    id: u64,
    graph: Arc<Graph>,
    /// Whether the graph is destroyed if the capture fails.
    owns_graph: bool,
    mode: CUstreamCaptureMode,
    thread: ThreadId,
    is_invalidated: AtomicBool,
    /// The nodes that each event recorded in the capture stands for.
    events: Mutex<FxHashMap<CUevent, Vec<CUgraphNode>>>,
}

/// A stream that takes part in a capture.
pub struct Member {
    capture: Arc<Capture>,
    stream: hipStream_t,
    pub context: Arc<Context>,
    is_origin: bool,
    is_blocking: bool,
    /// The nodes that the stream's next work will follow.
    tail: Mutex<Vec<CUgraphNode>>,
    /// As many default values, for `cuStreamGetCaptureInfo` to point to.
    edge_data: Mutex<Vec<CUgraphEdgeData>>,
}

static MEMBERS: Mutex<Vec<Arc<Member>>> = Mutex::new(Vec::new());

fn members(chosen: impl Fn(&Member) -> bool) -> Vec<Arc<Member>> {
    MEMBERS.lock().iter().filter(|member| chosen(member)).cloned().collect()
}

fn remove_members(chosen: impl Fn(&Member) -> bool) -> Vec<Arc<Member>> {
    let mut all = MEMBERS.lock();
    let removed = all.extract_if(.., |member| chosen(member)).collect();
    set_any_active(!all.is_empty());
    removed
}

#[inline]
pub fn member(stream: hipStream_t) -> Option<Arc<Member>> {
    #[cold]
    fn find(stream: hipStream_t) -> Option<Arc<Member>> {
        members(|member| member.stream == stream).pop()
    }
    if is_any_active() { find(stream) } else { None }
}

/// Invalidates the captures of some streams, and fails with `code` if there are any.
fn spoil(chosen: impl Fn(&Member) -> bool, code: CUresult, reason: &'static str) -> Result {
    let mut errors: Vec<_> = members(chosen).iter().map(|member| member.capture.spoil(code, reason)).collect();
    errors.pop().map_or(Ok(()), Err)
}

impl Capture {
    fn spoil(&self, code: CUresult, reason: &'static str) -> Error {
        self.is_invalidated.store(true, Relaxed);
        Error::new(code, reason)
    }

    fn check(&self) -> Result {
        if self.is_invalidated.load(Relaxed) {
            return Err(Error::new(
                CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
                "an earlier call has invalidated the capture",
            ));
        }
        Ok(())
    }

    fn admit(self: &Arc<Self>, stream: &Resolved, is_origin: bool, tail: Vec<CUgraphNode>) -> Result {
        let is_blocking = stream.is_blocking();
        let (capture, stream, context, tail) = (self.clone(), stream.hip(), stream.context().clone(), Mutex::new(tail));
        let mut all = MEMBERS.lock();
        all.push(Arc::new(Member {
            capture,
            stream,
            context,
            is_origin,
            is_blocking,
            tail,
            edge_data: Mutex::default(),
        }));
        set_any_active(!all.is_empty());
        Ok(())
    }

    /// Ends the capture for all its streams, and returns them.
    fn end(self: &Arc<Self>) -> Vec<Arc<Member>> {
        remove_members(|member| Arc::ptr_eq(&member.capture, self))
    }

    fn discard_graph(&self) {
        if self.owns_graph {
            super::GRAPHS.remove(self.graph.handle);
        }
    }
}

impl Member {
    /// Adds a node after the stream's earlier work.
    pub fn add(&self, work: Work) -> Result {
        self.add_node(work).map(drop)
    }

    fn add_node(&self, work: Work) -> Result<Arc<Node>> {
        self.capture.check()?;
        let mut tail = self.tail.lock();
        self.capture.graph.add(Arc::new(work), &tail).inspect(|node| *tail = vec![node.handle])
    }

    /// Invalidates the capture, and fails.
    pub fn refuse_because(&self, reason: &'static str) -> Result {
        Err(self.capture.spoil(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, reason))
    }

    fn follow(&self, nodes: &[CUgraphNode]) {
        let mut tail = self.tail.lock();
        nodes.iter().for_each(|node| {
            if !tail.contains(node) {
                tail.push(*node)
            }
        });
    }
}

/// Fails, and invalidates the capture, if the stream is being captured.
pub fn refuse(stream: &Resolved, reason: &'static str) -> Result {
    member(stream.hip())
        .map_or(Ok(()), |member| Err(member.capture.spoil(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, reason)))
}

/// The same for any stream of a context.
pub fn refuse_in(context: &Context) -> Result {
    let reason = "a whole context cannot be waited for while one of its streams is being captured";
    if is_any_active() {
        spoil(|member| *member.context == *context, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, reason)
    } else {
        Ok(())
    }
}

/// Whether the legacy stream of the current context would have to wait for this member.
fn holds_up_legacy(member: &Member) -> bool {
    member.is_blocking && thread::with(|thread| thread.current().is_some_and(|context| **context == *member.context))
}

fn check_legacy() -> Result {
    spoil(
        holds_up_legacy,
        CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
        "the legacy stream would depend on a blocking stream that is being captured",
    )
}

/// For a call that is not recorded, and so would not happen again when the graph is launched.
#[inline]
pub fn check_allowed(call: &Call) -> Result {
    if is_any_active() { check_modes(call.thread.capture_mode.get()) } else { Ok(()) }
}

#[cold]
fn check_modes(own_mode: CUstreamCaptureMode) -> Result {
    if own_mode == CU_STREAM_CAPTURE_MODE_RELAXED {
        return Ok(());
    }
    let forbids = |member: &Member| match member.capture.mode {
        CU_STREAM_CAPTURE_MODE_RELAXED => false,
        CU_STREAM_CAPTURE_MODE_GLOBAL if own_mode == CU_STREAM_CAPTURE_MODE_GLOBAL => true,
        _ => member.capture.thread == std::thread::current().id(),
    };
    spoil(forbids, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the capture's mode forbids this call")
}

pub(super) fn is_building(graph: CUgraph) -> bool {
    is_any_active() && !members(|member| member.capture.graph.handle == graph).is_empty()
}

/// Takes streams that are being destroyed out of their captures. One that began a capture takes that with it.
fn abandon_where(chosen: impl Fn(&Member) -> bool) {
    for origin in remove_members(chosen).into_iter().filter(|member| member.is_origin) {
        origin.capture.end();
        origin.capture.discard_graph();
    }
}

pub fn abandon(stream: hipStream_t) {
    if is_any_active() {
        abandon_where(|member| member.stream == stream);
    }
}

pub(super) fn abandon_all(context: &Context) {
    abandon_where(|member| *member.context == *context);
}
