//! Versions, and the texts of errors.

use std::ffi::CStr;

use cuhip_abi::CUDA_VERSION;

use crate::prelude::*;

/// NVIDIA's first release for this version of CUDA. Programs compare it with the one that a feature came in.
const DRIVER_RELEASE: &str = "580.65.06";
const _: () = assert!(CUDA_VERSION == 13_000, "choose the release that goes with the new version");

/// # Safety
/// `out` must be null or have room for `capacity` bytes.
pub unsafe fn driver_version(_: &Call, out: Out<c_char>, capacity: u32) -> Result {
    // SAFETY: the caller's promise.
    unsafe { write_whole(out, capacity, DRIVER_RELEASE) }
}

/// # Safety
/// `out` must be null or have room for `capacity` bytes.
pub unsafe fn library_version(_: &Call, out: Out<c_char>, capacity: u32) -> Result {
    // SAFETY: the caller's promise.
    unsafe { write_whole(out, capacity, &format!("{}.{DRIVER_RELEASE}", CUDA_VERSION / 1000)) }
}

pub fn cuda_version(_: &Call, out: Out<i32>) -> Result {
    out.write(CUDA_VERSION.cast_signed())
}

pub fn error_text(_: &Call, status: nvmlReturn_t) -> Result<*const c_char> {
    let text: &CStr = match status {
        NVML_SUCCESS => c"Success",
        NVML_ERROR_UNINITIALIZED => c"Uninitialized",
        NVML_ERROR_INVALID_ARGUMENT => c"Invalid Argument",
        NVML_ERROR_NOT_SUPPORTED => c"Not Supported",
        NVML_ERROR_NO_PERMISSION => c"Insufficient Permissions",
        NVML_ERROR_NOT_FOUND => c"Not Found",
        NVML_ERROR_INSUFFICIENT_SIZE => c"Insufficient Size",
        NVML_ERROR_DRIVER_NOT_LOADED => c"Driver Not Loaded",
        NVML_ERROR_GPU_IS_LOST => c"GPU is lost",
        NVML_ERROR_MEMORY => c"Insufficient Memory",
        NVML_ERROR_ARGUMENT_VERSION_MISMATCH => c"Argument Version Mismatch",
        // No call of ours gives one of the others.
        _ => cuhip_bridge::about::status_name::<Api>(status)
            .filter(|_| status != NVML_ERROR_UNKNOWN)
            .unwrap_or(c"Unknown Error"),
    };
    Ok(text.as_ptr())
}
