//! HIP's streams and events, in types that can exist only while HIP's objects do.

#![expect(unsafe_code, reason = "it vouches to HIP for its streams and events")]

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::prelude::*;
use crate::program::HostFunction;
use crate::stream::HipStream;

/// A stream that is not destroyed during `'a`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LiveStream<'a>(hipStream_t, PhantomData<&'a HipStream>);

impl LiveStream<'_> {
    /// That of the selected device. HIP has its own handle for it, but several of its functions crash on that.
    pub const LEGACY: Self = Self(hipStream_t::NULL, PhantomData);

    /// # Safety
    /// The stream must outlive the result.
    #[inline(always)]
    pub unsafe fn new(raw: hipStream_t) -> Self {
        Self(raw, PhantomData)
    }

    #[inline(always)]
    pub fn raw(self) -> hipStream_t {
        self.0
    }

    #[inline(always)]
    pub fn query(self) -> Result {
        // SAFETY: the stream is live.
        unsafe { hipStreamQuery(self.0) }
    }

    #[inline(always)]
    pub fn synchronize(self) -> Result {
        // SAFETY: the stream is live.
        unsafe { hipStreamSynchronize(self.0) }
    }

    /// Makes later work wait for the event's last record.
    #[inline(always)]
    pub fn wait_for(self, event: &HipEvent) -> Result {
        // SAFETY: the stream and the event are live.
        unsafe { hipStreamWaitEvent(self.0, event.raw, 0) }
    }

    /// Has one of HIP's threads run `callback` in its turn. It must not panic.
    pub fn call_back<F: FnOnce() + Send + 'static>(self, callback: F) -> Result {
        unsafe extern "C" fn run<F: FnOnce()>(_: hipStream_t, _: hipError_t, callback: *mut c_void) {
            // SAFETY: HIP passes back the box from below, once.
            let callback = *unsafe { Box::from_raw(callback.cast::<F>()) };
            callback();
        }

        let callback = Box::into_raw(Box::new(callback));
        // SAFETY: the stream is live. HIP owns the box once it has succeeded, and never sees it again otherwise.
        unsafe {
            hipStreamAddCallback(self.0, Some(run::<F>), callback.cast(), 0)
                .inspect_err(|_| drop(Box::from_raw(callback)))
        }
    }

    /// Unlike a callback, this can be captured.
    pub fn launch_on_host(self, function: HostFunction) -> Result {
        let (function, data) = function.into_parts();
        // SAFETY: the stream is live, and the program vouches for the function.
        unsafe { hipLaunchHostFunc(self.0, function, data) }
    }

    pub fn prefetch(self, start: u64, size: usize, device: i32) -> Result {
        // SAFETY: the stream is live. Moving pages changes no byte.
        unsafe { hipMemPrefetchAsync(start as _, size, device, self.0) }
    }

    /// Has the GPU write a word of 4 or 8 bytes.
    #[inline(always)]
    pub fn write_word(self, address: CUdeviceptr, value: u64, bytes: usize) -> Result {
        // SAFETY: the stream is live, and HIP refuses an address that is not in memory of its own.
        unsafe {
            match bytes {
                4 => hipStreamWriteValue32(self.0, address as _, value as u32, 0),
                _ => hipStreamWriteValue64(self.0, address as _, value, 0),
            }
        }
    }

    /// Has the GPU write `count` elements of 1, 2 or 4 bytes.
    #[inline(always)]
    pub fn fill(self, start: CUdeviceptr, value: u32, element_bytes: usize, count: usize) -> Result {
        // SAFETY: the stream is live, and HIP refuses a range that is not in memory of its own.
        unsafe {
            match element_bytes {
                1 => hipMemsetD8Async(start as _, value as u8, count, self.0),
                2 => hipMemsetD16Async(start as _, value as u16, count, self.0),
                _ => hipMemsetD32Async(start as _, value as i32, count, self.0),
            }
        }
    }

    #[inline(always)]
    pub fn fill_rows(self, start: CUdeviceptr, pitch: usize, value: u8, width: usize, height: usize) -> Result {
        // SAFETY: as in `fill`.
        unsafe { hipMemset2DAsync(start as _, pitch, value.into(), width, height, self.0) }
    }
}

impl<'a> From<Option<&'a Arc<HipStream>>> for LiveStream<'a> {
    /// The legacy stream has no owner.
    #[inline(always)]
    fn from(owner: Option<&'a Arc<HipStream>>) -> Self {
        owner.map_or(Self::LEGACY, |stream| stream.live())
    }
}

/// Owns a HIP event.
pub struct HipEvent {
    raw: hipEvent_t,
    /// HIP's event points to the stream of its last record. If that were destroyed, a wait would be skipped and a
    /// query would read freed memory.
    stream: Mutex<Option<Arc<HipStream>>>,
    /// HIP's handle of that stream, so that recording in it again takes no lock.
    stream_bits: AtomicU64,
}

impl HipEvent {
    /// On the selected device.
    pub fn new(flags: u32) -> Result<Self> {
        let mut raw = hipEvent_t::NULL;
        // SAFETY: the output is valid to write.
        unsafe { hipEventCreateWithFlags(&mut raw, flags)? };
        Ok(Self { raw, stream: Mutex::default(), stream_bits: AtomicU64::default() })
    }

    pub fn raw(&self) -> hipEvent_t {
        self.raw
    }

    #[cold]
    fn hold(&self, stream: &Arc<HipStream>) {
        let mut held = self.stream.lock();
        self.stream_bits.store(stream.raw().0, Relaxed);
        *held = Some(stream.clone());
    }

    /// `None` is the legacy stream.
    #[inline(always)]
    pub fn record(&self, stream: Option<&Arc<HipStream>>) -> Result {
        if let Some(stream) = stream
            && self.stream_bits.load(Relaxed) != stream.raw().0
        {
            self.hold(stream);
        }
        // SAFETY: the event is live, and keeps the stream so.
        unsafe { hipEventRecord(self.raw, LiveStream::from(stream).0) }
    }

    /// The same for an event that is not shared, which needs no lock.
    pub fn move_to(&mut self, stream: Option<Arc<HipStream>>) -> Result {
        let raw = LiveStream::from(stream.as_ref()).0;
        *self.stream_bits.get_mut() = raw.0;
        let _earlier = std::mem::replace(self.stream.get_mut(), stream);
        // SAFETY: the event is live, and keeps the stream so.
        unsafe { hipEventRecord(self.raw, raw) }
    }

    /// Whether the last `move_to` named this stream.
    pub fn is_in(&self, stream: LiveStream) -> bool {
        self.stream_bits.load(Relaxed) == stream.0.0
    }

    #[inline(always)]
    pub fn query(&self) -> Result {
        // SAFETY: the event is live, and so is its stream.
        unsafe { hipEventQuery(self.raw) }
    }

    #[inline(always)]
    pub fn synchronize(&self) -> Result {
        // SAFETY: the event is live, and so is its stream.
        unsafe { hipEventSynchronize(self.raw) }
    }

    pub fn milliseconds_to(&self, later: &Self) -> Result<f32> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are live and the output is valid to write.
        unsafe { hipEventElapsedTime(&mut milliseconds, self.raw, later.raw) }.map(|()| milliseconds)
    }
}

impl Drop for HipEvent {
    fn drop(&mut self) {
        // SAFETY: the event is live and this is its owner.
        if let Err(error) = unsafe { hipEventDestroy(self.raw) } {
            log::debug!("an event could not be destroyed: {error}");
        }
    }
}
