//! A handle: a context, a stream, and AMD's handles once a call has needed them.

use cuhip_bridge::Place;
use parking_lot::Mutex;

use crate::convolution::miopen::Miopen;
use crate::prelude::*;
use crate::session::Rocblas;

pub struct Handle {
    name: cudnnHandle_t,
    pub place: Place,
    pub miopen: Mutex<Option<Miopen>>,
    pub rocblas: Mutex<Option<Rocblas>>,
}

static HANDLES: Table<cudnnHandle_t, Handle> = Table::new(Kind::Handle);

pub fn get(handle: cudnnHandle_t) -> Result<cuhip_boundary::Pinned<Handle>> {
    HANDLES.get(handle)
}

/// Queues the work of one call in the handle's stream.
pub fn run(handle: cudnnHandle_t, body: &mut dyn FnMut(&Work) -> Result) -> Result {
    get(handle)?.place.run(&mut |queue| body(&Work::new(queue)))
}

pub fn create(_: &Call, out: Out<cudnnHandle_t>) -> Result {
    out.check()?;
    let place = Place::current().map_err(|failure| Error::from(failure).with_code(CUDNN_STATUS_NOT_INITIALIZED))?;
    out.write(HANDLES.insert(|name| Handle { name, place, miopen: Mutex::default(), rocblas: Mutex::default() })?.name)
}

pub fn destroy(_: &Call, handle: cudnnHandle_t) -> Result {
    let handle = HANDLES.remove(handle).ok_or_else(|| HANDLES.invalid(handle, CUDNN_STATUS_BAD_PARAM))?;
    let (miopen, rocblas) = (handle.miopen.lock().take(), handle.rocblas.lock().take());
    let outcome = miopen.map_or(Ok(()), |miopen| miopen.destroy(&handle.place));
    rocblas.map_or(Ok(()), |rocblas| rocblas.destroy(&handle.place)).and(outcome)
}

pub fn set_stream(_: &Call, handle: cudnnHandle_t, stream: cudaStream_t) -> Result {
    get(handle).map(|handle| handle.place.set_stream(stream))
}

pub fn stream(_: &Call, handle: cudnnHandle_t, out: Out<cudaStream_t>) -> Result {
    out.write(get(handle)?.place.stream())
}
