//! A handle: its context, its stream, its settings and a handle of rocBLAS's.

use cuhip_bridge::Place;
use parking_lot::Mutex;

use crate::common::session::{Choices, Rocblas, Session, not_started};
use crate::prelude::*;
use crate::settings::Settings;

const WORKSPACE_ALIGNMENT: usize = 256;

pub struct Handle {
    own: cublasHandle_t,
    place: Place,
    pub settings: Mutex<Settings>,
    /// Threads may share a handle, but not rocBLAS's. It is gone once the handle is destroyed.
    rocblas: Mutex<Option<Rocblas>>,
}

pub static HANDLES: Table<cublasHandle_t, Handle> = Table::new(Kind::Handle);

cuhip_boundary::passed_as_it_is!(rocblas_handle);

pub fn create(_: &Call, out: Out<cublasHandle_t>) -> Result {
    out.check()?;
    let place = Place::current().map_err(not_started)?;
    let rocblas = Mutex::new(Some(Rocblas::new(&place).map_err(not_started)?));
    out.write(HANDLES.insert(|own| Handle { own, place, settings: Mutex::default(), rocblas })?.own)
}

pub fn destroy(_: &Call, handle: cublasHandle_t) -> Result {
    let handle = HANDLES.remove(handle).ok_or_else(|| stale(handle))?;
    let rocblas = handle.rocblas.lock().take();
    rocblas.map_or(Ok(()), |rocblas| rocblas.destroy(&handle.place))
}

fn stale(handle: cublasHandle_t) -> Error {
    HANDLES.invalid(handle, CUBLAS_STATUS_NOT_INITIALIZED)
}

/// Runs `body` in the handle's stream.
#[inline(never)]
pub fn enter(handle: cublasHandle_t, body: &mut dyn FnMut(&Session) -> Result) -> Result {
    let handle = HANDLES.get(handle)?;
    let Settings { workspace, pointer_mode, atomics_mode, .. } = *handle.settings.lock();
    let choices = Choices {
        workspace,
        has_device_scalars: pointer_mode == CUBLAS_POINTER_MODE_DEVICE,
        allows_atomics: atomics_mode == CUBLAS_ATOMICS_ALLOWED,
    };
    handle.rocblas.lock().as_ref().ok_or_else(|| stale(handle.own))?.enter(&handle.place, choices, body)
}

/// For a row that is one call of rocBLAS.
#[inline(never)]
pub fn around(_: &Call, handle: cublasHandle_t, row: &mut dyn FnMut(rocblas_handle) -> Result) -> Result {
    enter(handle, &mut |session| session.call(session.choices.has_device_scalars, row))
}

/// The workspace goes with the old stream.
pub fn set_stream(_: &Call, handle: cublasHandle_t, stream: cudaStream_t) -> Result {
    let handle = HANDLES.get(handle)?;
    handle.settings.lock().workspace = None;
    handle.place.set_stream(stream);
    Ok(())
}

pub fn stream(_: &Call, handle: cublasHandle_t, out: Out<cudaStream_t>) -> Result {
    out.write(HANDLES.get(handle)?.place.stream())
}

pub fn set_workspace(_: &Call, handle: cublasHandle_t, start: *mut c_void, bytes: usize) -> Result {
    let handle = HANDLES.get(handle)?;
    require(start.addr().is_multiple_of(WORKSPACE_ALIGNMENT), "the workspace is not aligned to 256 bytes")?;
    handle.settings.lock().workspace = (!start.is_null() && bytes != 0).then_some((start as u64, bytes));
    Ok(())
}

pub fn version(call: &Call, out: Out<i32>) -> Result {
    out.write(crate::about::number(call)? as i32)
}
