//! What surrounds a call of RCCL.

use std::ffi::CStr;

use crate::prelude::*;

/// Runs `job` inside a `Place`. RCCL selects each communicator's GPU in HIP, and after a failure may leave it selected,
/// while the driver counts on its own choice.
pub fn keeping_device(job: impl FnOnce() -> Result) -> Result {
    let mut device = 0;
    // SAFETY: the output is valid to write.
    let is_known = unsafe { backend::hipGetDevice(&mut device) }? == backend::hipSuccess;
    let result = job();
    if is_known {
        // SAFETY: it takes a number.
        unsafe { backend::hipSetDevice(device) }?;
    }
    result.map_err(explained)
}

/// Adds RCCL's own words to one of its errors.
pub fn explained(error: Error) -> Error {
    if error.code == ncclInProgress {
        return error;
    }
    // SAFETY: RCCL ignores the communicator, and gives a terminated text of its own.
    let words = unsafe { backend::ncclGetLastError(backend::ncclComm_t::NULL).map(|text| CStr::from_ptr(text)) };
    match words.map(CStr::to_string_lossy) {
        Ok(words) if !words.is_empty() => {
            Error { reason: format!("{}. RCCL's last warning: {}", error.reason, words.trim()).into(), ..error }
        }
        _ => error,
    }
}

/// Whether a call has succeeded, or goes on in the background.
pub fn is_accepted(result: &Result) -> bool {
    result.as_ref().err().is_none_or(|error| error.code == ncclInProgress)
}
