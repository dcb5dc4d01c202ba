//! A handle: its context, its stream, its pointer mode and a handle of hipSPARSE's.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread::ThreadId;

use cuhip_bridge::Place;
use parking_lot::Mutex;

use crate::check;
use crate::prelude::*;
use crate::session::Hipsparse;

/// `CU_STREAM_PER_THREAD`
const PER_THREAD: u64 = 2;

struct Handle {
    own: cusparseHandle_t,
    place: Arc<Place>,
    pointer_mode: AtomicU32,
    /// The stream that last used the device memory of hipSPARSE's handle.
    memory_user: Mutex<Option<(u64, Option<ThreadId>)>>,
    /// Threads may share a handle, but not hipSPARSE's. It is gone once the handle is destroyed.
    hipsparse: Mutex<Option<Hipsparse>>,
}

static HANDLES: Table<cusparseHandle_t, Handle> = Table::new(Kind::Handle);

pub fn create(_: &Call, out: Out<cusparseHandle_t>) -> Result {
    out.check()?;
    let start = || Place::current().map_err(Error::from).and_then(|place| Ok((Hipsparse::new(&place)?, place)));
    let (hipsparse, place) = start().map_err(|error| match error.code {
        CUSPARSE_STATUS_ALLOC_FAILED => error,
        _ => error.with_code(CUSPARSE_STATUS_NOT_INITIALIZED),
    })?;
    let handle = HANDLES.insert(|own| Handle {
        own,
        place: Arc::new(place),
        pointer_mode: CUSPARSE_POINTER_MODE_HOST.into(),
        memory_user: Mutex::default(),
        hipsparse: Mutex::new(Some(hipsparse)),
    });
    out.write(handle?.own)
}

fn stale(handle: cusparseHandle_t) -> Error {
    HANDLES.invalid(handle, CUSPARSE_STATUS_INVALID_VALUE)
}

pub fn destroy(_: &Call, handle: cusparseHandle_t) -> Result {
    let Handle { hipsparse, place, .. } = &*HANDLES.remove(handle).ok_or_else(|| stale(handle))?;
    hipsparse.lock().take().map_or(Ok(()), |hipsparse| hipsparse.destroy(place))
}

/// Runs a row in the handle's stream.
#[inline(never)]
pub fn around(call: &Call, handle: cusparseHandle_t, row: &mut dyn FnMut(&Session) -> Result) -> Result {
    let handle = HANDLES.get(handle)?;
    let hipsparse = handle.hipsparse.lock();
    if call.0 == Needs::HandleMemory {
        handle.claim_memory()?;
    }
    let has_device_scalars = handle.pointer_mode.load(Relaxed) == CUSPARSE_POINTER_MODE_DEVICE;
    hipsparse.as_ref().ok_or_else(|| stale(handle.own))?.enter(&handle.place, has_device_scalars, row)
}

impl Handle {
    /// Waits for the GPU if another stream may still use that memory.
    fn claim_memory(&self) -> Result {
        let stream = self.place.stream().0;
        let user = (stream, (stream == PER_THREAD).then(|| std::thread::current().id()));
        match self.memory_user.lock().replace(user) {
            Some(last) if last != user => self.place.dispose(&mut || Ok(())),
            _ => Ok(()),
        }
    }
}

pub fn set_stream(_: &Call, handle: cusparseHandle_t, stream: cudaStream_t) -> Result {
    HANDLES.get(handle).map(|handle| handle.place.set_stream(stream))
}

pub fn stream(_: &Call, handle: cusparseHandle_t, out: Out<cudaStream_t>) -> Result {
    out.write(HANDLES.get(handle)?.place.stream())
}

pub fn set_pointer_mode(_: &Call, handle: cusparseHandle_t, mode: cusparsePointerMode_t) -> Result {
    let handle = HANDLES.get(handle)?;
    check::constant("cusparsePointerMode_t", mode).map(|mode| handle.pointer_mode.store(mode, Relaxed))
}

pub fn pointer_mode(_: &Call, handle: cusparseHandle_t, out: Out<cusparsePointerMode_t>) -> Result {
    out.write(HANDLES.get(handle)?.pointer_mode.load(Relaxed))
}
