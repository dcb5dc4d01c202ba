//! Streams, and what the three default handles mean.

pub mod attributes;
pub mod callback;
mod per_thread;
mod queues;

use std::cell::Ref;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::capture;
use crate::event::whole_context;
use crate::prelude::*;

pub use per_thread::PerThread;
pub use queues::{HipStream, hip_settings, warn_if_queues_are_shared};

/// From most to least urgent. HIP also has 1, but in CUDA the default is the least urgent.
pub const PRIORITIES: RangeInclusive<i32> = -1..=0;

pub struct Stream {
    /// As the program knows it.
    pub handle: CUstream,
    pub context: Arc<Context>,
    /// Made at first use, since each takes a hardware queue and programs keep pools of idle streams.
    hip: OnceCell<Arc<HipStream>>,
    priority: i32,
    is_blocking: bool,
    id: u64,
    hints: Mutex<attributes::Hints>,
}

impl Stream {
    fn new(handle: CUstream, context: Arc<Context>, priority: i32, is_blocking: bool) -> Self {
        context.blocking_streams.fetch_add(is_blocking.into(), Relaxed);
        Self { handle, context, hip: OnceCell::new(), priority, is_blocking, id: new_id(), hints: Mutex::default() }
    }

    /// Its device must be selected.
    #[cold]
    fn start(&self) -> Result {
        let flags = if self.is_blocking { hipStreamDefault } else { hipStreamNonBlocking };
        whole_context::with_awaited(&self.context, |awaited| {
            let make = || {
                let hip = HipStream::with_priority(self.context.device, flags, self.priority)?;
                awaited.iter().try_for_each(|fence| fence.hold_up_hip(hip.live())).map(|()| Arc::new(hip))
            };
            self.hip.get_or_try_init(make).map(drop)
        })
    }
}

/// Those of the chosen streams that have ever been used.
fn used<'a>(chosen: impl Fn(&Stream) -> bool) -> impl Iterator<Item = Resolved<'a>> {
    STREAMS.iter().filter(move |stream| stream.hip.get().is_some() && chosen(stream)).map(Resolved::Created)
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.context.blocking_streams.fetch_sub(self.is_blocking.into(), Relaxed);
    }
}

static STREAMS: Table<CUstream, Stream> = Table::new(Kind::Stream);

fn new_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// A checked stream parameter. Its context is usable and its device is selected.
pub enum Resolved<'a> {
    Legacy(Ref<'a, Arc<Context>>),
    /// By the program, or for a thread as its default. It has been started, unless it comes from `find`.
    Created(Pinned<Stream>),
}

impl Resolved<'_> {
    #[inline]
    pub fn context(&self) -> &Arc<Context> {
        match self {
            Self::Legacy(context) => context,
            Self::Created(stream) => &stream.context,
        }
    }

    #[inline]
    pub fn live(&self) -> LiveStream<'_> {
        self.owner().into()
    }

    #[inline]
    pub fn hip(&self) -> hipStream_t {
        self.live().raw()
    }

    /// The handle that means this stream for every symbol.
    pub fn handle(&self) -> CUstream {
        match self {
            Self::Legacy(_) => CU_STREAM_LEGACY,
            Self::Created(stream) => stream.handle,
        }
    }

    /// What keeps HIP's stream alive, unless it is the legacy one.
    #[inline]
    pub fn owner(&self) -> Option<&Arc<HipStream>> {
        if let Self::Created(stream) = self { stream.hip.get() } else { None }
    }

    pub fn priority(&self) -> i32 {
        if let Self::Created(stream) = self { stream.priority } else { 0 }
    }

    /// Whether it and the legacy stream wait for each other.
    pub fn is_blocking(&self) -> bool {
        if let Self::Created(stream) = self { stream.is_blocking } else { true }
    }

    pub fn is_capturing(&self) -> bool {
        capture::includes(self.hip())
    }

    /// Whether all its work has ended, and all that it would wait for.
    pub fn is_idle(&self, call: &Call) -> Result<bool> {
        match check_not_held_up(call, self).and_then(|()| self.live().query()) {
            Err(error) if error.code == CUDA_ERROR_NOT_READY => Ok(false),
            answer => answer.map(|()| true),
        }
    }

    /// Waits for the stream's work, and reports what its kernels left.
    pub fn synchronize(&self) -> Result {
        self.live().synchronize()?;
        self.context().after_wait()
    }
}

impl Argument for Resolved<'_> {
    type Backend = hipStream_t;

    #[inline]
    fn pass(&mut self) -> hipStream_t {
        self.hip()
    }
}

#[inline(always)]
pub fn resolve<'a>(call: &Call<'a>, handle: CUstream) -> Result<Resolved<'a>> {
    let stream = find(call, handle)?;
    if let Resolved::Created(created) = &stream
        && created.hip.get().is_none()
    {
        created.start()?;
    }
    Ok(stream)
}

/// For a question that HIP has no part in, which must not make an idle stream take a hardware queue.
#[inline(always)]
fn find<'a>(call: &Call<'a>, handle: CUstream) -> Result<Resolved<'a>> {
    match handle {
        CUstream::NULL if call.per_thread => per_thread::get(call).map(Resolved::Created),
        CUstream::NULL | CU_STREAM_LEGACY => call.context().map(Resolved::Legacy),
        CU_STREAM_PER_THREAD => per_thread::get(call).map(Resolved::Created),
        _ => {
            let stream = STREAMS.get_again(handle, &call.thread.recent_stream)?;
            stream.context.activate(call).map(|()| Resolved::Created(stream))
        }
    }
}

/// The stream that the null handle means for the symbol that was called.
#[inline(always)]
pub fn default<'a>(call: &Call<'a>) -> Result<Resolved<'a>> {
    resolve(call, CUstream::NULL)
}

/// Says "not ready" for the legacy stream while a blocking stream is busy. HIP would queue a wait to find that out, and
/// then say it once more than is true.
#[inline(always)]
pub fn check_not_held_up(_: &Call, stream: &Resolved) -> Result {
    #[cold]
    fn query_blocking_streams(context: &Context) -> Result {
        let streams = used(|stream| stream.is_blocking && *stream.context == *context);
        streams.filter(|stream| !stream.is_capturing()).try_for_each(|stream| stream.live().query())
    }
    match stream {
        Resolved::Legacy(context) if context.blocking_streams.load(Relaxed) > 0 => query_blocking_streams(context),
        _ => Ok(()),
    }
}

/// For a stream whose work is known to be finished.
#[inline(always)]
pub fn after_wait(_: &Call, stream: &Resolved) -> Result {
    stream.context().after_wait()
}

pub fn create(call: &Call, out: Out<CUstream>, flags: u32, priority: i32) -> Result {
    queues::destroy_finished();
    let context = out.check().and_then(|()| call.context())?.clone();
    require(flags & !CU_STREAM_NON_BLOCKING == 0, "CUDA has no such flag for a stream")?;
    let (priority, is_blocking) = (clamped_priority(call, priority)?, flags != CU_STREAM_NON_BLOCKING);
    out.write(STREAMS.insert(|handle| Stream::new(handle, context, priority, is_blocking))?.handle)
}

pub fn clamped_priority(_: &Call, priority: i32) -> Result<i32> {
    Ok(priority.clamp(*PRIORITIES.start(), *PRIORITIES.end()))
}

/// For one end of HIP's range of priorities, which the program need not ask for.
pub fn priority_bound(_: &Call, out: Out<i32>) -> Result<impl Argument<Backend = *mut i32>> {
    Ok(Output::new(0, move |call: &Call, bound| clamped_priority(call, bound).map(|bound| out.write_if_given(bound))))
}

pub fn destroy(_: &Call, handle: CUstream) -> Result {
    remove(handle).ok_or_else(|| STREAMS.invalid(handle, CUDA_ERROR_INVALID_HANDLE))
}

fn remove(handle: CUstream) -> Option<()> {
    STREAMS.remove(handle).map(|stream| stream.hip.get().into_iter().for_each(|hip| capture::abandon(hip.raw())))
}

pub fn release(_: &Call, context: &Context) {
    STREAMS.remove_where(|stream| *stream.context == *context);
    queues::destroy_finished();
}

#[derive(Default)]
struct Private(OnceCell<Arc<HipStream>>);

/// A non-blocking stream for the driver's own copies, which waits for nothing that the program has queued.
/// It is kept until the context is destroyed or reset. The context's device must be selected.
pub fn private(context: &Context) -> Result<Arc<HipStream>> {
    context.state::<Private>().0.get_or_try_init(|| helper(context).map(Arc::new)).cloned()
}

/// A new non-blocking stream that has no CUDA handle.
pub fn helper(context: &Context) -> Result<HipStream> {
    HipStream::new(context.device, hipStreamNonBlocking)
}

/// Visits every stream of a context that has a handle, starting with `None` for the legacy one.
pub fn for_each_in(context: &Context, visit: impl FnMut(Option<&Arc<HipStream>>) -> Result) -> Result {
    let streams: Vec<_> = used(|stream| *stream.context == *context).collect();
    capture::refuse_in(context)?;
    [None].into_iter().chain(streams.iter().map(Resolved::owner)).try_for_each(visit)
}

/// Waits for a context's work, and as far as HIP allows for no other's. Its device must be selected.
pub fn synchronize_all(context: &Context) -> Result {
    let is_neighbour = |stream: &Stream| *stream.context != *context && stream.context.device.hip == context.device.hip;
    let others: Vec<_> = used(is_neighbour).map(|stream| stream.hip()).collect();
    if others.is_empty() {
        return safe::synchronize_device();
    }
    // A destroyed stream may still have work of this context.
    queues::synchronize_all_but(context.device, &others).and_then(|()| LiveStream::LEGACY.synchronize())
}
