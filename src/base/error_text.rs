//! The name and the description of each result code.

use std::ffi::{CStr, CString};

use once_cell::sync::Lazy;

use crate::prelude::*;

/// Programs match the first three against NVIDIA's wording. Codes that are not here are described by their names.
const DESCRIPTIONS: &[(CUresult, &str)] = &[
    (CUDA_SUCCESS, "no error"),
    (CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    (CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    (CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded in this process"),
    (CUDA_ERROR_DEINITIALIZED, "the driver has shut down"),
    (CUDA_ERROR_NO_DEVICE, "no usable GPU was found"),
    (CUDA_ERROR_INVALID_DEVICE, "no device has this ordinal"),
    (CUDA_ERROR_INVALID_IMAGE, "the kernel image is damaged or of an unknown kind"),
    (CUDA_ERROR_INVALID_CONTEXT, "no valid context is current or was given"),
    (CUDA_ERROR_NO_BINARY_FOR_GPU, "the image holds no code that this GPU can run"),
    (CUDA_ERROR_INVALID_PTX, "the PTX could not be compiled"),
    (CUDA_ERROR_INVALID_HANDLE, "a handle is null, destroyed or from elsewhere"),
    (CUDA_ERROR_NOT_FOUND, "nothing has this name"),
    (CUDA_ERROR_NOT_READY, "the work has not finished yet"),
    (CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel made an illegal memory access"),
    (CUDA_ERROR_ASSERT, "a device-side assert failed"),
    (CUDA_ERROR_LAUNCH_FAILED, "a kernel trapped or failed"),
    (CUDA_ERROR_NOT_SUPPORTED, "the operation is not supported"),
    (CUDA_ERROR_UNKNOWN, "an unknown error occurred"),
];

/// In the order of `CUresult_NAMES`.
static TEXTS: Lazy<Vec<CString>> = Lazy::new(|| {
    let describe = |&(name, value): &(&CStr, i64)| {
        let written =
            DESCRIPTIONS.iter().find(|(code, _)| i64::from(*code) == value).map(|(_, text)| (*text).to_owned());
        let spelled = || name.to_string_lossy().trim_start_matches("CUDA_ERROR_").replace('_', " ").to_lowercase();
        CString::new(written.unwrap_or_else(spelled)).unwrap_or_default()
    };
    CUresult_NAMES.iter().map(describe).collect()
});

fn position(code: CUresult) -> Option<usize> {
    CUresult_NAMES.iter().position(|&(_, value)| value == i64::from(code))
}

pub fn name(code: CUresult) -> Option<&'static CStr> {
    position(code).map(|index| CUresult_NAMES[index].0)
}

fn deliver(text: Option<&'static CStr>, out: Out<*const c_char>) -> Result {
    out.write(text.map_or(std::ptr::null(), CStr::as_ptr))?;
    require(text.is_some(), "CUDA has no such result code")
}

pub fn get_name(_: &Call, code: CUresult, out: Out<*const c_char>) -> Result {
    deliver(name(code), out)
}

pub fn get_description(_: &Call, code: CUresult, out: Out<*const c_char>) -> Result {
    deliver(position(code).map(|index| TEXTS[index].as_c_str()), out)
}
