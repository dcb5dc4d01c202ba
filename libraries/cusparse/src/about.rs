//! The library's version, and its statuses in words.

use cuhip_bridge::about;

use crate::prelude::*;

const UNKNOWN: &std::ffi::CStr = c"unrecognized error code";

pub fn version(_: &Call, out: Out<i32>) -> Result {
    out.write(CUSPARSE_VERSION as i32)
}

pub fn property(_: &Call, kind: libraryPropertyType, out: Out<i32>) -> Result {
    out.write(about::property([CUSPARSE_VER_MAJOR, CUSPARSE_VER_MINOR, CUSPARSE_VER_PATCH], kind)?)
}

pub fn status_name(_: &Call, status: cusparseStatus_t) -> Result<*const c_char> {
    Ok(about::status_name::<Api>(status).unwrap_or(UNKNOWN).as_ptr())
}

pub fn status_text(_: &Call, status: cusparseStatus_t) -> Result<*const c_char> {
    let text = match status {
        CUSPARSE_STATUS_SUCCESS => c"success",
        CUSPARSE_STATUS_NOT_INITIALIZED => c"the library could not start",
        CUSPARSE_STATUS_ALLOC_FAILED => c"out of memory",
        CUSPARSE_STATUS_INVALID_VALUE => c"invalid value",
        CUSPARSE_STATUS_ARCH_MISMATCH => c"this GPU lacks something that the function needs",
        CUSPARSE_STATUS_MAPPING_ERROR => c"the GPU's memory could not be reached",
        CUSPARSE_STATUS_EXECUTION_FAILED => c"the GPU could not run the work",
        CUSPARSE_STATUS_INTERNAL_ERROR => c"internal error",
        CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED => c"the function does not take this type of matrix",
        CUSPARSE_STATUS_ZERO_PIVOT => c"a pivot is zero",
        CUSPARSE_STATUS_NOT_SUPPORTED => c"operation not supported",
        CUSPARSE_STATUS_INSUFFICIENT_RESOURCES => c"insufficient resources",
        _ => UNKNOWN,
    };
    Ok(text.as_ptr())
}
