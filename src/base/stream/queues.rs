//! HIP's streams as a resource: they share hardware queues, and destroying one waits for its work.
//!
//! Destroying one can also crash another thread's call, since HIP lets the legacy stream refer to the commands of others.
//! So while other threads use the driver, finished streams are kept and given out again.

#![expect(unsafe_code, reason = "it owns HIP's streams")]

use std::sync::Once;

use once_cell::sync::Lazy;
use parking_lot::Mutex;

use crate::device::Device;
use crate::prelude::*;
use crate::{activity, readiness};

const QUEUES_VARIABLE: &str = "GPU_MAX_HW_QUEUES";
/// How many streams on one device each get a hardware queue of their own.
const INDEPENDENT_STREAMS: usize = 16;
/// The legacy stream, the driver's private one, and two threads' default streams.
const OTHER_QUEUES: usize = 4;

static USERS_QUEUE_COUNT: Lazy<Option<usize>> = Lazy::new(|| std::env::var(QUEUES_VARIABLE).ok()?.parse().ok());

/// Each existing stream, with HIP's ordinal of its device.
static EXISTING: Mutex<Vec<(hipStream_t, i32)>> = Mutex::new(Vec::new());
/// Streams that nobody holds, but whose work may go on.
static ABANDONED: Mutex<Vec<(hipStream_t, i32)>> = Mutex::new(Vec::new());

/// The setting that makes HIP use enough queues, unless the user has chosen. HIP's default is 4.
pub fn hip_settings() -> Option<String> {
    USERS_QUEUE_COUNT.is_none().then(|| format!("{QUEUES_VARIABLE}={}", INDEPENDENT_STREAMS + OTHER_QUEUES))
}

/// A stream that waits for a value holds up whatever shares its queue, perhaps the very stream that would write it.
pub fn warn_if_queues_are_shared(device: &Device) {
    static WARNED: Once = Once::new();
    let limit = USERS_QUEUE_COUNT.map_or(INDEPENDENT_STREAMS, |queues| queues.saturating_sub(OTHER_QUEUES));
    // One of the existing streams may be the private one.
    if !WARNED.is_completed() && EXISTING.lock().iter().filter(|(_, hip)| *hip == device.hip).count() > limit + 1 {
        WARNED.call_once(|| {
            log::warn!(
                "a stream waits for a value while more than {limit} streams exist on its device. They may share \
                 hardware queues, so the wait may stall another stream. If the program hangs, raise {QUEUES_VARIABLE}."
            );
        });
    }
}

/// Owns a HIP stream. Events hold one too, since HIP's events point to the stream that they were recorded in.
pub struct HipStream {
    raw: hipStream_t,
    device: i32,
}

impl HipStream {
    fn adopt(raw: hipStream_t, device: &Device) -> Self {
        EXISTING.lock().push((raw, device.hip));
        Self { raw, device: device.hip }
    }

    /// A stream of the default priority. The device must be selected.
    pub fn new(device: &Device, flags: u32) -> Result<Self> {
        Self::with_priority(device, flags, 0)
    }

    pub(super) fn with_priority(device: &Device, flags: u32, priority: i32) -> Result<Self> {
        if let Some(stream) = Self::reuse(device, flags, priority) {
            return Ok(stream);
        }
        let mut raw = hipStream_t::NULL;
        // SAFETY: the output is valid to write.
        unsafe { hipStreamCreateWithPriority(&mut raw, flags, priority)? };
        Ok(Self::adopt(raw, device))
    }

    /// A finished stream that nobody holds and that was made with these values of HIP's.
    fn reuse(device: &Device, flags: u32, priority: i32) -> Option<Self> {
        let fits = |&(raw, hip): &(hipStream_t, i32)| {
            let mut found = (0, 0);
            // SAFETY: the stream is live and the outputs are valid to write.
            let mut ask = || unsafe {
                hipStreamGetFlags(raw, &mut found.0)
                    .and(hipStreamGetPriority(raw, &mut found.1))
                    .and(hipStreamQuery(raw))
            };
            hip == device.hip && ask().is_ok() && found == (flags, priority)
        };
        let mut abandoned = ABANDONED.lock();
        let index = abandoned.iter().position(fits)?;
        Some(Self { raw: abandoned.remove(index).0, device: device.hip })
    }

    #[inline]
    pub fn raw(&self) -> hipStream_t {
        self.raw
    }

    #[inline]
    pub fn live(&self) -> LiveStream<'_> {
        // SAFETY: only an abandoned stream is destroyed.
        unsafe { LiveStream::new(self.raw) }
    }
}

impl Drop for HipStream {
    fn drop(&mut self) {
        ABANDONED.lock().push((self.raw, self.device));
        destroy_finished();
    }
}

pub(super) fn synchronize_all_but(device: &Device, others: &[hipStream_t]) -> Result {
    let is_chosen = |(raw, hip): &&(hipStream_t, i32)| *hip == device.hip && !others.contains(raw);
    let chosen: Vec<_> = EXISTING.lock().iter().filter(is_chosen).map(|&(raw, _)| raw).collect();
    // SAFETY: no other thread destroys a stream of HIP's while this one uses the driver.
    chosen.into_iter().try_for_each(|stream| unsafe { hipStreamSynchronize(stream) })
}

pub(super) fn destroy_finished() {
    let mut abandoned = std::mem::take(&mut *ABANDONED.lock());
    if !abandoned.is_empty() && readiness::check().is_ok() && activity::is_alone() {
        abandoned.retain(|&(raw, _)| !destroy_if_idle(raw));
    }
    ABANDONED.lock().append(&mut abandoned);
}

fn destroy_if_idle(raw: hipStream_t) -> bool {
    // SAFETY: the stream is live, and this thread alone has it.
    if unsafe { is_busy(raw) } {
        return false;
    }
    EXISTING.lock().retain(|&(other, _)| other != raw);
    // SAFETY: as above.
    if let Err(error) = unsafe { hipStreamDestroy(raw) } {
        log::debug!("a stream could not be destroyed: {error}");
    }
    true
}

/// # Safety
/// The stream must be live.
unsafe fn is_busy(raw: hipStream_t) -> bool {
    // SAFETY: the caller's promise.
    unsafe { hipStreamQuery(raw) }.is_err_and(|error| error.code == CUDA_ERROR_NOT_READY)
}
