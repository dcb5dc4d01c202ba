//! A communicator of RCCL's, with the context that it works in.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Acquire};
use std::time::Duration;

use cuhip_bridge::Place;
use parking_lot::Mutex;

use crate::prelude::*;
use crate::{about, group, rccl};

static COMMUNICATORS: Table<ncclComm_t, Communicator> = Table::new(Kind::Communicator);

const POLLING_PAUSE: Duration = Duration::from_micros(20);

/// The context of a communicator, which those that are split off it share.
pub struct Home {
    pub place: Place,
    pub context: CUcontext,
    device: CUdevice,
}

impl Home {
    pub fn current() -> Result<Arc<Self>> {
        let mut home = Self { place: Place::current()?, context: CUcontext::NULL, device: 0 };
        // SAFETY: the outputs are valid to write.
        unsafe { backend::cuCtxGetCurrent(&mut home.context).and(backend::cuCtxGetDevice(&mut home.device)) }?;
        Ok(Arc::new(home))
    }

    /// For a call of RCCL that takes no stream. In a group, it becomes part of that.
    pub fn prepare(self: &Arc<Self>, job: &mut dyn FnMut() -> Result) -> Result {
        self.place.prepare(&mut || rccl::keeping_device(|| group::join(self).and_then(|()| job())))
    }
}

/// Runs calls of the driver in a context.
pub fn inside<T>(context: CUcontext, job: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: the driver checks the handle.
    unsafe { backend::cuCtxPushCurrent_v2(context) }?;
    let result = job();
    // SAFETY: the output is valid to write.
    unsafe { backend::cuCtxPopCurrent_v2(&mut CUcontext::default()) }.and(result)
}

pub struct Communicator {
    pub handle: ncclComm_t,
    pub home: Arc<Home>,
    /// RCCL's handle. It writes a new one here, perhaps later and in a thread of its own.
    raw: AtomicU64,
    /// Locked while RCCL is asked for its state, which a program's other thread may abort meanwhile.
    has_ended: Mutex<bool>,
}

impl Communicator {
    /// One that RCCL has yet to fill in.
    pub fn new(home: Arc<Home>) -> Result<Arc<Self>> {
        COMMUNICATORS.insert(|handle| Self { handle, home, raw: AtomicU64::new(0), has_ended: Mutex::new(false) })
    }

    pub fn of(handle: ncclComm_t) -> Result<Arc<Self>> {
        COMMUNICATORS.get(handle).map(|pinned| Arc::clone(&pinned))
    }

    /// Where RCCL puts its handle.
    pub fn slot(&self) -> *mut backend::ncclComm_t {
        self.raw.as_ptr().cast()
    }

    pub fn is_made(&self) -> bool {
        self.raw.load(Acquire) != 0
    }

    /// For one that RCCL has refused to make.
    pub fn withdraw(&self) {
        COMMUNICATORS.remove(self.handle);
    }

    pub fn raw(&self) -> Result<backend::ncclComm_t> {
        require(!*self.has_ended.lock(), "the communicator has been destroyed")?;
        require(self.is_made(), "the communicator is still being made")?;
        Ok(backend::ncclComm_t(self.raw.load(Acquire)))
    }

    /// How its work in the background stands.
    fn state(&self) -> Result<ncclResult_t> {
        let (has_ended, mut state) = (self.has_ended.lock(), ncclInProgress);
        require(!*has_ended, "the communicator has been destroyed")?;
        if self.is_made() {
            // SAFETY: the lock keeps the communicator alive, and the output is valid to write.
            unsafe { backend::ncclCommGetAsyncError(backend::ncclComm_t(self.raw.load(Acquire)), &mut state) }?;
        }
        Ok(state)
    }

    /// Waits for what RCCL does in the background for a communicator that does not block.
    pub fn settle(&self) -> Result {
        loop {
            match self.state()? {
                ncclSuccess => return Ok(()),
                ncclInProgress => std::thread::sleep(POLLING_PAUSE),
                code => return Err(Error::new(code, BACKGROUND_FAILURE)),
            }
        }
    }
}

const BACKGROUND_FAILURE: &str = "RCCL failed in the background";

pub fn resolve(_: &Call, handle: ncclComm_t) -> Result<backend::ncclComm_t> {
    Communicator::of(handle)?.raw()
}

pub fn on_device(_: &Call, handle: ncclComm_t, row: &mut dyn FnMut(backend::ncclComm_t) -> Result) -> Result {
    let communicator = Communicator::of(handle)?;
    let raw = communicator.raw()?;
    communicator.home.prepare(&mut || row(raw))
}

pub fn device(_: &Call, handle: ncclComm_t, out: Out<i32>) -> Result {
    out.write(Communicator::of(handle)?.home.device)
}

pub fn async_error(_: &Call, handle: ncclComm_t, out: Out<ncclResult_t>) -> Result {
    let state = Communicator::of(handle)?.state()?;
    if state != ncclSuccess {
        about::note_failure(&rccl::explained(Error::new(state, BACKGROUND_FAILURE)));
    }
    out.write(state)
}

pub fn destroy(_: &Call, handle: ncclComm_t) -> Result {
    end(handle, backend::ncclCommDestroy)
}

pub fn abort(_: &Call, handle: ncclComm_t) -> Result {
    end(handle, backend::ncclCommAbort)
}

fn end(handle: ncclComm_t, function: unsafe fn(backend::ncclComm_t) -> Result) -> Result {
    if handle == ncclComm_t::NULL {
        return Ok(());
    }
    let communicator = COMMUNICATORS.remove(handle).ok_or(COMMUNICATORS.invalid(handle, ncclInvalidArgument))?;
    let Ok(raw) = communicator.raw() else {
        // RCCL may still write its handle there.
        std::mem::forget(communicator);
        return Ok(());
    };
    *communicator.has_ended.lock() = true;
    let mut has_run = false;
    // `dispose` waits for the GPU, whose kernels may be waiting for the abort. So it serves only a context that is lost.
    let result = communicator.home.prepare(&mut || {
        has_run = true;
        // SAFETY: the communicator is live, and only this thread has taken it from the table.
        unsafe { function(raw) }
    });
    if has_run {
        return result;
    }
    // SAFETY: as above.
    communicator.home.place.dispose(&mut || rccl::keeping_device(|| unsafe { function(raw) }))
}
