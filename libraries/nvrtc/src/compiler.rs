//! What concerns no program: versions, names and the heap of precompiled headers.

use cuhip_host::nvidia;

use crate::prelude::*;
use crate::{NVIDIA, from_nvidia};

/// The version whose interface this is.
const VERSION: (i32, i32) = (13, 0);
const ARCHITECTURES: [i32; 5] = [75, 80, 86, 87, 89];

/// Answers with NVIDIA's function if there is that library, and else with `$own`.
macro_rules! nvidia_or {
    ($name:literal($($out:ident: $ty:ty),*), $own:expr) => {
        match &*NVIDIA {
            // SAFETY: the types are those of nvrtc.h, and the pointers are the caller's.
            Some(library) => unsafe { nvidia!(library, NVRTC_ERROR_INTERNAL_ERROR, $name($($out => $ty),*)) }.map_err(from_nvidia),
            None => $own,
        }
    };
}

pub fn version(_: &Call, major: Out<i32>, minor: Out<i32>) -> Result {
    nvidia_or!(c"nvrtcVersion"(major: Out<i32>, minor: Out<i32>), major.write(VERSION.0).and(minor.write(VERSION.1)))
}

pub fn error_name(_: &Call, status: nvrtcResult) -> Result<*const c_char> {
    let constant = nvrtcResult_NAMES.iter().find(|(_, value)| *value == i64::from(status));
    Ok(constant.map_or(c"NVRTC_ERROR unknown", |(name, _)| name).as_ptr())
}

pub fn architecture_count(_: &Call, out: Out<i32>) -> Result {
    nvidia_or!(c"nvrtcGetNumSupportedArchs"(out: Out<i32>), out.write(ARCHITECTURES.len() as i32))
}

/// # Safety
/// `out` must have room for as many as `architecture_count` says.
pub unsafe fn architectures(_: &Call, out: Out<i32>) -> Result {
    // SAFETY: the caller's promise.
    nvidia_or!(c"nvrtcGetSupportedArchs"(out: Out<i32>), unsafe { out.write_all(ARCHITECTURES) })
}

pub fn heap_size(_: &Call, out: Out<usize>) -> Result {
    nvidia_or!(c"nvrtcGetPCHHeapSize"(out: Out<usize>), out.write(0))
}

pub fn set_heap_size(_: &Call, size: usize) -> Result {
    let alone = Error::new(NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED, "only NVIDIA's NVRTC makes precompiled headers");
    nvidia_or!(c"nvrtcSetPCHHeapSize"(size: usize), Err(alone))
}
