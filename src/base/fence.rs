//! A point in a stream, which tells the driver when it may free or reuse something.

use std::time::Duration;

use crate::live::HipEvent;
use crate::prelude::*;
use crate::stream::{HipStream, Resolved};

const POLLING_PAUSE: Duration = Duration::from_millis(1);

pub struct Fence {
    event: HipEvent,
    device: i32,
}

impl Fence {
    /// After the work that a stream has now.
    pub fn after(stream: &Resolved) -> Result<Self> {
        Self::in_hip(stream.context(), stream.owner().cloned())
    }

    /// The same for a stream of the driver's, or the legacy one. The context's device must be selected.
    pub fn in_hip(context: &Context, stream: Option<Arc<HipStream>>) -> Result<Self> {
        let mut event = HipEvent::new(hipEventDisableTiming)?;
        event.move_to(stream).map(|()| Self { event, device: context.device.hip })
    }

    /// Whether it can be moved to this stream.
    pub fn fits(&self, stream: &Resolved) -> bool {
        self.device == stream.context().device.hip
    }

    pub fn move_to(&mut self, stream: &Resolved) -> Result {
        self.event.move_to(stream.owner().cloned())
    }

    /// After a fault no work goes on, so every fence counts as passed.
    pub fn is_passed(&self) -> bool {
        !self.event.query().is_err_and(|error| error.code == CUDA_ERROR_NOT_READY)
    }

    /// No call is there to report a failure, so if HIP cannot wait, this asks until the work is over.
    pub fn wait(&self) {
        if let Err(error) = crate::context::unless_stopped(self.event.synchronize()) {
            log::warn!("cannot wait for the GPU, and polls it instead: {error}");
            while !self.is_passed() {
                std::thread::sleep(POLLING_PAUSE);
            }
        }
    }

    /// Makes a stream's later work wait for this point.
    pub fn hold_up(&self, stream: &Resolved) -> Result {
        if self.fits(stream) && self.event.is_in(stream.live()) { Ok(()) } else { self.hold_up_hip(stream.live()) }
    }

    pub fn hold_up_hip(&self, stream: LiveStream) -> Result {
        stream.wait_for(&self.event)
    }
}
