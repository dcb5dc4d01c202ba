//! A handle: its context, its stream, its settings and a handle of rocBLAS's. And the library's version.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cuhip_bridge::{Place, about};
use parking_lot::Mutex;

use crate::entry::{Length, Request};
use crate::generated::major;
use crate::job::{Job, Routine};
use crate::prelude::*;
use crate::session::{Choices, Rocblas, not_started};

/// Each setting's values. The first is the default.
const SETTINGS: [RangeInclusive<u32>; 3] = [
    CUSOLVER_DETERMINISTIC_RESULTS..=CUSOLVER_ALLOW_NON_DETERMINISTIC_RESULTS,
    CUSOLVER_DEFAULT_MATH..=CUSOLVER_FP32_EMULATED_BF16X9_MATH,
    CUDA_EMULATION_STRATEGY_DEFAULT..=CUDA_EMULATION_STRATEGY_EAGER,
];
const DETERMINISM: usize = 0;

pub struct Handle {
    own: cusolverDnHandle_t,
    place: Place,
    settings: [AtomicU32; SETTINGS.len()],
    /// Threads may share a handle, but not rocBLAS's. It is gone once the handle is destroyed.
    rocblas: Mutex<Option<Rocblas>>,
}

pub static HANDLES: Table<cusolverDnHandle_t, Handle> = Table::new(Kind::Handle);

pub fn create(_: &Call, out: Out<cusolverDnHandle_t>) -> Result {
    out.check()?;
    let (place, settings) = (Place::current().map_err(not_started)?, SETTINGS.map(|it| AtomicU32::new(*it.start())));
    place.prepare(&mut || ROCSOLVER.load().map(drop)).map_err(not_started)?;
    let rocblas = Mutex::new(Some(Rocblas::new(&place).map_err(not_started)?));
    out.write(HANDLES.insert(|own| Handle { own, place, settings, rocblas })?.own)
}

pub fn destroy(_: &Call, handle: cusolverDnHandle_t) -> Result {
    let removed = HANDLES.remove(handle).ok_or_else(|| stale(handle))?;
    removed.rocblas.lock().take().map_or(Ok(()), |rocblas| rocblas.destroy(&removed.place))
}

fn stale(handle: cusolverDnHandle_t) -> Error {
    HANDLES.invalid(handle, CUSOLVER_STATUS_NOT_INITIALIZED)
}

/// Runs a routine in the handle's stream, or says how much workspace it needs.
#[inline(never)]
pub fn run(handle: cusolverDnHandle_t, request: Request, routine: Routine) -> Result {
    let handle = HANDLES.get(handle)?;
    let locked = handle.rocblas.lock();
    let rocblas = locked.as_ref().ok_or_else(|| stale(handle.own))?;
    if matches!(request.length, Length::AskedInElements(_) | Length::AskedInBytes(_)) {
        return handle.place.prepare(&mut || Job::size(rocblas, &request, routine));
    }
    let allows_atomics = handle.settings[DETERMINISM].load(Relaxed) == CUSOLVER_ALLOW_NON_DETERMINISTIC_RESULTS;
    let mut verdict = Ok(());
    rocblas.enter(&handle.place, Choices { allows_atomics, ..Choices::default() }, &mut |session| {
        Job::run(rocblas, session, &request, routine).map(|found| verdict = found)
    })?;
    verdict
}

pub fn set_stream(_: &Call, handle: cusolverDnHandle_t, stream: cudaStream_t) -> Result {
    HANDLES.get(handle).map(|handle| handle.place.set_stream(stream))
}

pub fn stream(_: &Call, handle: cusolverDnHandle_t, out: Out<cudaStream_t>) -> Result {
    out.write(HANDLES.get(handle)?.place.stream())
}

/// `setting` is a position in `SETTINGS`.
pub fn set(_: &Call, handle: cusolverDnHandle_t, value: u32, setting: usize) -> Result {
    let handle = HANDLES.get(handle)?;
    require(SETTINGS[setting].contains(&value), "the setting has no such value")?;
    handle.settings[setting].store(value, Relaxed);
    Ok(())
}

pub fn get(_: &Call, handle: cusolverDnHandle_t, out: Out<u32>, setting: usize) -> Result {
    out.write(HANDLES.get(handle)?.settings[setting].load(Relaxed))
}

fn release() -> [u32; 3] {
    match major() {
        12 => [v12::CUSOLVER_VER_MAJOR, v12::CUSOLVER_VER_MINOR, v12::CUSOLVER_VER_PATCH],
        _ => [CUSOLVER_VER_MAJOR, CUSOLVER_VER_MINOR, CUSOLVER_VER_PATCH],
    }
}

pub fn version(_: &Call, out: Out<i32>) -> Result {
    let [major, minor, patch] = release();
    out.write((1000 * major + 100 * minor + patch).cast_signed())
}

pub fn property(_: &Call, kind: libraryPropertyType, out: Out<i32>) -> Result {
    out.write(about::property(release(), kind)?)
}
