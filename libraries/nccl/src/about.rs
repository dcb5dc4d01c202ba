//! The library's version, and its errors in words.

use std::cell::RefCell;
use std::ffi::CString;

use parking_lot::Mutex;

use crate::prelude::*;

/// Of any thread, since programs often ask in another than the one that failed.
static LAST_FAILURE: Mutex<String> = Mutex::new(String::new());

pub fn version(_: &Call, out: Out<i32>) -> Result {
    out.write(NCCL_VERSION_CODE.cast_signed())
}

pub fn error_text(_: &Call, status: ncclResult_t) -> Result<*const c_char> {
    let text = match status {
        ncclSuccess => c"no error",
        ncclUnhandledCudaError => c"a call of the GPU's driver failed",
        ncclSystemError => c"a call of the system failed",
        ncclInternalError => c"internal error",
        ncclInvalidArgument => c"invalid argument",
        ncclInvalidUsage => c"invalid usage",
        ncclRemoteError => c"another rank has gone, or the network failed",
        ncclInProgress => c"still in progress",
        _ => c"unknown result code",
    };
    Ok(text.as_ptr())
}

pub fn note_failure(error: &Error) {
    if error.code != ncclInProgress {
        *LAST_FAILURE.lock() = error.reason.to_string();
    }
}

pub fn noting_failure(call: impl FnOnce() -> Result) -> Result {
    call().inspect_err(note_failure)
}

/// As in NCCL, the text is the process's and not the communicator's. It lasts until the thread asks again.
pub fn last_error(_: &Call, _: ncclComm_t) -> Result<*const c_char> {
    thread_local!(static LENT: RefCell<CString> = RefCell::default());
    let text = CString::new(LAST_FAILURE.lock().as_str()).unwrap_or_default();
    let address = LENT.try_with(|lent| {
        lent.replace(text);
        lent.borrow().as_ptr()
    });
    Ok(address.unwrap_or(c"".as_ptr()))
}
