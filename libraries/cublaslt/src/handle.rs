//! A handle holds nothing. Each call works in the current context, with any idle handle of rocBLAS's for its GPU.

use cuhip_bridge::Place;
use parking_lot::Mutex;

use crate::common::CUBLAS_HANDLE_TAG;
use crate::common::session::{Choices, Rocblas, Session, not_started};
use crate::prelude::*;

static HANDLES: Table<cublasLtHandle_t, cublasLtHandle_t> = Table::new(Kind::Handle);
/// Each with HIP's ordinal of its GPU. They own no device memory, and are kept for good.
static IDLE: Mutex<Vec<(i32, Rocblas)>> = Mutex::new(Vec::new());

pub fn create(_: &Call, out: Out<cublasLtHandle_t>) -> Result {
    out.check()?;
    let place = Place::current().map_err(not_started)?;
    if !IDLE.lock().iter().any(|(device, _)| *device == place.device()) {
        let rocblas = Rocblas::new(&place).map_err(not_started)?;
        IDLE.lock().push((place.device(), rocblas));
    }
    out.write(*HANDLES.insert(|handle| handle)?)
}

pub fn destroy(_: &Call, handle: cublasLtHandle_t) -> Result {
    HANDLES.remove(handle).map(drop).ok_or_else(|| HANDLES.invalid(handle, CUBLAS_STATUS_NOT_INITIALIZED))
}

/// A handle of cuBLAS's serves as well.
pub fn check(handle: cublasLtHandle_t) -> Result {
    if handle.0.to_be_bytes()[0] == CUBLAS_HANDLE_TAG { Ok(()) } else { HANDLES.get(handle).map(drop) }
}

pub fn place(stream: cudaStream_t) -> Result<Place> {
    Ok(Place::current().inspect(|place| place.set_stream(stream))?)
}

pub fn enter(stream: cudaStream_t, choices: Choices, body: &mut dyn FnMut(&Session) -> Result) -> Result {
    let place = place(stream)?;
    let idle = IDLE.lock().extract_if(.., |(device, _)| *device == place.device()).next();
    let rocblas = idle.map_or_else(|| Rocblas::new(&place), |(_, rocblas)| Ok(rocblas))?;
    let outcome = rocblas.enter(&place, choices, body);
    IDLE.lock().push((place.device(), rocblas));
    outcome
}
