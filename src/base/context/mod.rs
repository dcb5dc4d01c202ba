//! Contexts. HIP has one for each device, so identity, ownership and sticky errors are all kept here.

pub mod attachment;
mod doorbell;
pub mod peer;
pub mod primary;
pub mod settings;
pub mod stack;

use std::any::Any;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::device::Device;
use crate::prelude::*;
use crate::{areas, capture, thread};

use doorbell::Doorbell;
pub use primary::Primary;

pub struct Context {
    pub handle: CUcontext,
    pub device: &'static Device,
    /// `device.hip`, one load nearer. Every call waits for that chain of loads.
    hip_device: i32,
    /// Kernels ring it for `areas::COLLECTORS`.
    doorbell: OnceCell<Doorbell>,
    /// How many threads are collecting, which others must wait for. A trace counts too, since it rings no bell.
    collectors: AtomicU32,
    /// How many of its streams the legacy one waits for.
    pub blocking_streams: AtomicU32,
    is_primary: bool,
    id: u64,
    flags: AtomicU32,
    /// What every call that uses the context returns: success, "destroyed", or a kernel's fault.
    status: AtomicU32,
    states: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

static CONTEXTS: Table<CUcontext, Context> = Table::new(Kind::Context);
static FINAL_FAULT: AtomicU32 = AtomicU32::new(CUDA_SUCCESS);

impl Context {
    fn create(device: &'static Device, is_primary: bool, flags: u32) -> Result<Arc<Self>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let context = CONTEXTS.insert(|handle| Self {
            handle,
            device,
            doorbell: OnceCell::new(),
            collectors: AtomicU32::new(crate::trace::is_on().into()),
            blocking_streams: AtomicU32::new(0),
            is_primary,
            id: NEXT_ID.fetch_add(1, Relaxed),
            flags: AtomicU32::new(flags),
            status: AtomicU32::new(CUDA_SUCCESS),
            hip_device: device.hip,
            states: Mutex::default(),
        })?;
        context.begin_life();
        Ok(context)
    }

    /// A fault may have come since `prepare_for` looked.
    fn begin_life(&self) {
        self.status.store(CUDA_SUCCESS, SeqCst);
        self.fail(FINAL_FAULT.load(SeqCst));
    }

    /// Checks that the context is usable, and selects its device in HIP.
    #[inline(always)]
    pub fn activate(&self, call: &Call) -> Result {
        call.thread.activity.uses(self);
        self.check()?;
        call.thread.select_ordinal(self.hip_device)
    }

    #[inline]
    pub fn check(&self) -> Result {
        match self.status.load(Acquire) {
            CUDA_SUCCESS => Ok(()),
            status => Err(Self::unusable(status)),
        }
    }

    #[cold]
    fn unusable(status: CUresult) -> Error {
        match status {
            CUDA_ERROR_CONTEXT_IS_DESTROYED => Error::new(status, "the context is gone"),
            fault => Error::new(fault, "a kernel has faulted in this context, which must be destroyed or reset"),
        }
    }

    fn is_destroyed(&self) -> bool {
        self.status.load(Acquire) == CUDA_ERROR_CONTEXT_IS_DESTROYED
    }

    /// Makes every later call fail with `code`. The first fault wins.
    pub fn fail(&self, code: CUresult) {
        let _ = self.status.compare_exchange(CUDA_SUCCESS, code, Release, Relaxed);
    }

    /// Call after waiting for the device: prints what kernels printed, and reports their faults.
    #[inline(always)]
    pub fn after_wait(&self) -> Result {
        if self.doorbell.get().is_some_and(Doorbell::has_rung) || self.collectors.load(Acquire) != 0 {
            self.collect_reports();
        }
        self.check()
    }

    #[inline(never)]
    fn collect_reports(&self) {
        self.collectors.fetch_add(1, SeqCst);
        self.doorbell.get().inspect(|doorbell| doorbell.clear());
        areas::COLLECTORS.iter().for_each(|collect| collect(self));
        self.collectors.fetch_sub(1, Release);
    }

    /// The address of the word that a kernel sets once it has left something for a collector.
    pub fn doorbell(&self) -> Result<u64> {
        self.doorbell.get_or_try_init(Doorbell::new).map(Doorbell::address)
    }

    /// This context's `T`, made at first use and dropped when the context is destroyed or reset.
    pub fn state<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut states = self.states.lock();
        states.iter().filter(|state| state.is::<T>()).find_map(|state| state.clone().downcast().ok()).unwrap_or_else(
            || {
                let state = Arc::<T>::default();
                states.push(state.clone());
                state
            },
        )
    }

    /// Waits for the context's work and frees all that it owns. If the wait fails, the context has ended all the same.
    fn tear_down(&self, call: &Call) -> Result {
        if self.status.swap(CUDA_ERROR_CONTEXT_IS_DESTROYED, Release) == CUDA_ERROR_CONTEXT_IS_DESTROYED {
            return Ok(());
        }
        crate::activity::wait_for_users(self);
        // After a fault HIP 7 refuses even this, perhaps before we have heard of the fault.
        unless_stopped(call.thread.select(self.device))?;
        let waited = unless_stopped(safe::synchronize_device());
        let _ = self.after_wait();
        areas::RELEASES.iter().for_each(|release| release(call, self));
        let states = std::mem::take(&mut *self.states.lock());
        drop(states);
        waited
    }
}

impl PartialEq for Context {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// Call before a context on this device begins its life.
fn prepare_for(call: &Call, device: &Device) -> Result {
    match FINAL_FAULT.load(SeqCst) {
        CUDA_SUCCESS => device.prepare(call),
        fault => {
            Err(Error::new(fault, "a kernel's fault has stopped the GPU for this process, which must start again"))
        }
    }
}

/// The context of a handle, whatever its state.
pub fn get(handle: CUcontext) -> Result<Pinned<Context>> {
    CONTEXTS.find(handle).ok_or_else(|| CONTEXTS.invalid(handle, CUDA_ERROR_INVALID_CONTEXT))
}

/// The activated context of a handle, where null means the current one.
pub fn named(call: &Call, handle: CUcontext) -> Result<Arc<Context>> {
    if handle == CUcontext::NULL {
        return Ok(call.context()?.clone());
    }
    let context = get(handle)?;
    context.activate(call).map(|()| context.clone())
}

/// HIP's ordinal for the device of a context.
pub fn hip_device(_: &Call, handle: CUcontext) -> Result<i32> {
    let context = get(handle)?;
    context.check().map(|()| context.device.hip)
}

/// For a fault after which the GPU runs nothing more of this process, in any context.
pub fn fail_all(code: CUresult) {
    let _ = FINAL_FAULT.compare_exchange(CUDA_SUCCESS, code, SeqCst, SeqCst);
    CONTEXTS.iter().for_each(|context| context.fail(code));
}

/// Whether it is the code of a kernel's fault. One from HIP has made the current context fail.
#[inline]
pub fn is_fault(code: CUresult) -> bool {
    matches!(code, CUDA_ERROR_ILLEGAL_ADDRESS | CUDA_ERROR_LAUNCH_FAILED | CUDA_ERROR_ASSERT)
}

/// For a step before something is freed. If it failed because a fault has stopped the GPU, no work goes on either.
pub fn unless_stopped(waited: Result) -> Result {
    waited.or_else(
        |error| if is_fault(error.code) || FINAL_FAULT.load(SeqCst) != CUDA_SUCCESS { Ok(()) } else { Err(error) },
    )
}

/// HIP 7 reports a kernel's fault through whichever call comes next.
pub fn note_hip_failure(code: CUresult) {
    if is_fault(code) {
        thread::with(|thread| thread.current().map(|context| context.fail(code)));
    }
}

/// Null means the current context.
pub fn synchronize(call: &Call, handle: CUcontext) -> Result {
    let context = named(call, handle)?;
    capture::refuse_in(&context)?;
    crate::stream::synchronize_all(&context)?;
    context.after_wait()
}
