//! The library's version, and its statuses in words.

use cuhip_bridge::about;

use crate::generated::major;
use crate::prelude::*;

const UNKNOWN: &std::ffi::CStr = c"<unrecognized status>";

fn parts() -> [u32; 3] {
    match major() {
        12 => [v12::CUBLAS_VER_MAJOR, v12::CUBLAS_VER_MINOR, v12::CUBLAS_VER_PATCH],
        _ => [CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH],
    }
}

pub fn number(_: &Call) -> Result<usize> {
    Ok(parts().into_iter().fold(0, |number, part| 100 * number + part as usize))
}

pub fn property(_: &Call, kind: libraryPropertyType, out: Out<i32>) -> Result {
    out.write(about::property(parts(), kind)?)
}

pub fn runtime_version(_: &Call) -> Result<usize> {
    Ok(about::runtime_version(major()))
}

pub fn status_name(_: &Call, status: cublasStatus_t) -> Result<*const c_char> {
    Ok(about::status_name::<Api>(status).unwrap_or(UNKNOWN).as_ptr())
}

pub fn status_text(_: &Call, status: cublasStatus_t) -> Result<*const c_char> {
    let text = match status {
        CUBLAS_STATUS_SUCCESS => c"success",
        CUBLAS_STATUS_NOT_INITIALIZED => c"the handle is not valid, or the library could not start",
        CUBLAS_STATUS_ALLOC_FAILED => c"there is not enough memory",
        CUBLAS_STATUS_INVALID_VALUE => c"an argument is not valid",
        CUBLAS_STATUS_ARCH_MISMATCH => c"this GPU lacks something that the function needs",
        CUBLAS_STATUS_MAPPING_ERROR => c"the GPU's memory could not be reached",
        CUBLAS_STATUS_EXECUTION_FAILED => c"the GPU could not run the work",
        CUBLAS_STATUS_INTERNAL_ERROR => c"the library failed internally",
        CUBLAS_STATUS_NOT_SUPPORTED => c"this is not supported",
        CUBLAS_STATUS_LICENSE_ERROR => c"a licence is missing",
        _ => UNKNOWN,
    };
    Ok(text.as_ptr())
}
