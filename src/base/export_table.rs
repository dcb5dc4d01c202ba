//! `cuGetExportTable`, which NVIDIA's own libraries call for their private interfaces.

use std::ffi::CStr;
use std::path::Path;

use crate::prelude::*;

/// These carry on when they are refused.
const HARMLESS: [&str; 4] = ["libnvrtc", "libnvJitLink", "libnvvm", "libnvfatbin"];
const FRAMES: usize = 32;

/// For this function's refusal, adds who asked to the reason, and keeps quiet if nothing is lost.
#[inline]
pub fn explain(symbol: &str, error: &Error) -> Option<Error> {
    (symbol == "cuGetExportTable").then(|| refusal(&error.reason))
}

#[cold]
fn refusal(reason: &str) -> Error {
    let caller = caller().unwrap_or_else(|| "a library".into());
    let name = Path::new(&caller).file_name().unwrap_or_default().to_string_lossy();
    let message = format!(
        "{caller} has NVIDIA's own CUDA runtime, which cannot run here. {reason} `cuhip run` puts ours in its place, \
         but for a stripped file it needs the libcudart_static.a that was linked: install that, or name it in \
         CUHIP_CUDART_ARCHIVE. `cuhip check` says more."
    );
    Error { is_loud: !HARMLESS.iter().any(|start| name.starts_with(start)), ..Error::unsupported(message) }
}

/// The file of the nearest code on the stack that is not ours.
fn caller() -> Option<String> {
    let describe = |address: *mut c_void| {
        // SAFETY: the structure is plain data, and `dladdr` only looks the address up.
        unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address, &mut found) != 0 && !found.dli_fname.is_null())
                .then(|| (found.dli_fbase, CStr::from_ptr(found.dli_fname).to_string_lossy().into_owned()))
        }
    };
    let (mut frames, (ours, _)) = ([std::ptr::null_mut(); FRAMES], describe(caller as *mut c_void)?);
    // SAFETY: the array has room for that many frames.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), FRAMES as i32) };
    let outward = frames[..count.max(0) as usize].iter().filter_map(|&address| describe(address));
    outward.skip_while(|&(base, _)| base != ours).find(|&(base, _)| base != ours).map(|(_, file)| file)
}
