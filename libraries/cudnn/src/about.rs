//! The library's version, and its errors in words.

use std::cell::RefCell;

use cuhip_bridge::about;

use crate::prelude::*;

thread_local!(static LAST_ERROR: RefCell<String> = const { RefCell::new(String::new()) });

const PARTS: [u32; 3] = [CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL];

pub fn number(_: &Call) -> Result<usize> {
    Ok(PARTS.into_iter().fold(0, |number, part| 100 * number + part as usize))
}

pub fn property(_: &Call, kind: libraryPropertyType, out: Out<i32>) -> Result {
    out.write(about::property(PARTS, kind)?)
}

/// That of the older major, since this one file serves both.
pub fn runtime_version(_: &Call) -> Result<usize> {
    Ok(about::runtime_version(12))
}

pub fn status_name(_: &Call, status: cudnnStatus_t) -> Result<*const c_char> {
    Ok(about::status_name::<Api>(status).unwrap_or(c"CUDNN_UNKNOWN_STATUS").as_ptr())
}

pub fn remember_error(call: impl FnOnce() -> Result) -> Result {
    // The thread's storage is gone if the program calls from a destructor.
    call().inspect_err(|error| _ = LAST_ERROR.try_with(|last| last.replace(error.to_string())))
}

/// # Safety
/// The buffer must be null or have that size.
pub unsafe fn last_error(_: &Call, out: Out<c_char>, size: usize) -> Result {
    let text = LAST_ERROR.try_with(RefCell::take).unwrap_or_default();
    // SAFETY: the caller's promise.
    unsafe { out.write_text(text.as_bytes(), size) }.map(drop)
}
