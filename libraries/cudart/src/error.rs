//! The last error, and the name and description of each code.

use std::ffi::CString;
use std::sync::LazyLock;

use crate::context;
use crate::prelude::*;

/// The reason of an error that is only being read back.
pub const REPORTED_BEFORE: &str = "";
const UNKNOWN: &CStr = c"unrecognized error code";

/// Programs match the first five against NVIDIA's wording. Codes that are not here are described by their names.
const DESCRIPTIONS: &[(cudaError_t, &str)] = &[
    (cudaSuccess, "no error"),
    (cudaErrorInvalidValue, "invalid argument"),
    (cudaErrorMemoryAllocation, "out of memory"),
    (cudaErrorAssert, "device-side assert triggered"),
    (cudaErrorInvalidDevice, "invalid device ordinal"),
    (cudaErrorInitializationError, "the driver could not start, or this process was forked after it had"),
    (cudaErrorCudartUnloading, "the driver is shutting down"),
    (cudaErrorInvalidConfiguration, "a size of the grid or the block is 0 or too large"),
    (cudaErrorInvalidSymbol, "the address is not that of a device variable"),
    (cudaErrorInsufficientDriver, "cuhip's driver could not be loaded"),
    (cudaErrorInvalidDeviceFunction, "the address is not that of a kernel"),
    (cudaErrorNoDevice, "no usable GPU was found"),
    (cudaErrorInvalidKernelImage, "the kernel image is damaged or of an unknown kind"),
    (cudaErrorDeviceUninitialized, "no valid context is current or was given"),
    (cudaErrorNoKernelImageForDevice, "the kernel image holds no code that this GPU can run"),
    (cudaErrorInvalidPtx, "the PTX could not be compiled"),
    (cudaErrorInvalidResourceHandle, "a handle is null, destroyed or from elsewhere"),
    (cudaErrorSymbolNotFound, "nothing has this name"),
    (cudaErrorNotReady, "the work has not finished yet"),
    (cudaErrorIllegalAddress, "a kernel made an illegal memory access"),
    (cudaErrorLaunchFailure, "a kernel trapped or failed"),
    (cudaErrorNotSupported, "the operation is not supported"),
    (cudaErrorUnknown, "an unknown error occurred"),
];

/// In the order of `cudaError_NAMES`.
static TEXTS: LazyLock<Vec<CString>> = LazyLock::new(|| {
    let describe = |&(name, value): &(&CStr, i64)| {
        let written = DESCRIPTIONS.iter().find(|(code, _)| i64::from(*code) == value);
        CString::new(written.map_or_else(|| in_words(name), |(_, text)| (*text).to_owned())).unwrap_or_default()
    };
    cudaError_NAMES.iter().map(describe).collect()
});

fn in_words(name: &CStr) -> String {
    let (mut words, mut previous) = (String::new(), ' ');
    for letter in name.to_string_lossy().trim_start_matches("cudaError").chars() {
        words.extend((letter.is_uppercase() && previous.is_lowercase()).then_some(' '));
        words.push(letter.to_ascii_lowercase());
        previous = letter;
    }
    words
}

fn position(code: cudaError_t) -> Option<usize> {
    cudaError_NAMES.iter().position(|&(_, value)| value == i64::from(code))
}

pub fn name(_: &Call, code: cudaError_t) -> Result<*const c_char> {
    Ok(position(code).map_or(UNKNOWN, |index| cudaError_NAMES[index].0).as_ptr())
}

pub fn description(_: &Call, code: cudaError_t) -> Result<*const c_char> {
    Ok(position(code).map_or(UNKNOWN, |index| &TEXTS[index]).as_ptr())
}

/// A driver that did not start is reported every time.
#[inline]
fn read_back(code: cudaError_t) -> Result {
    match context::failure_to_start().unwrap_or(code) {
        0 => Ok(()),
        code => Err(Error::new(code, REPORTED_BEFORE)),
    }
}

#[inline]
pub fn last(call: &Call) -> Result {
    read_back(call.thread.last_error.get())
}

#[inline]
pub fn take_last(call: &Call) -> Result {
    read_back(call.thread.last_error.take())
}
