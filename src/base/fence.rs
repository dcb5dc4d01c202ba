//! A point in a stream, which tells the driver when it may free or reuse something.

use crate::prelude::*;
use crate::stream::{HipStream, Resolved};

pub struct Fence {
    event: hipEvent_t,
    device: i32,
    /// HIP's event points to its stream. The legacy one has no owner.
    stream: Option<Arc<HipStream>>,
}

impl Fence {
    /// After the work that a stream has now.
    pub fn after(stream: &Resolved) -> Result<Self> {
        Self::in_hip(stream.context(), stream.owner())
    }

    /// The same for a stream of the driver's, or the legacy one. The context's device must be selected.
    pub fn in_hip(context: &Context, stream: Option<Arc<HipStream>>) -> Result<Self> {
        let mut event = hipEvent_t::NULL;
        // SAFETY: the output is valid to write.
        unsafe { hipEventCreateWithFlags(&mut event, hipEventDisableTiming)? };
        let fence = Self { event, device: context.device.hip, stream };
        fence.record().map(|()| fence)
    }

    fn hip_stream(&self) -> hipStream_t {
        self.stream.as_deref().map_or(hipStream_t::NULL, HipStream::raw)
    }

    fn record(&self) -> Result {
        // SAFETY: the event and the stream are live.
        unsafe { hipEventRecord(self.event, self.hip_stream()) }
    }

    /// Whether it can be moved to this stream.
    pub fn fits(&self, stream: &Resolved) -> bool {
        self.device == stream.context().device.hip
    }

    pub fn move_to(&mut self, stream: &Resolved) -> Result {
        let _earlier = std::mem::replace(&mut self.stream, stream.owner());
        self.record()
    }

    /// After a fault no work goes on, so every fence counts as passed.
    pub fn is_passed(&self) -> bool {
        // SAFETY: the event is live.
        !unsafe { hipEventQuery(self.event) }.is_err_and(|error| error.code == CUDA_ERROR_NOT_READY)
    }

    pub fn wait(&self) {
        // SAFETY: the event is live. If the call fails the device has stopped, which serves as well.
        let _ = unsafe { hipEventSynchronize(self.event) };
    }

    /// Makes a stream's later work wait for this point.
    pub fn hold_up(&self, stream: &Resolved) -> Result {
        if self.fits(stream) && self.hip_stream() == stream.hip() { Ok(()) } else { self.hold_up_hip(stream.hip()) }
    }

    pub fn hold_up_hip(&self, stream: hipStream_t) -> Result {
        // SAFETY: the event is live, and streams come from the base.
        unsafe { hipStreamWaitEvent(stream, self.event, 0) }
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        // SAFETY: the event is live and this is its owner.
        if let Err(error) = unsafe { hipEventDestroy(self.event) } {
            log::debug!("an event could not be destroyed: {error}");
        }
    }
}
