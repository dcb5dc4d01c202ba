//! The header that hiprtc puts before every source, which stands in for `hip_runtime.h`.

use crate::{Component, locate};
use cuhip_host::environment::entries_starting_with;

/// The header of the ROCm whose comgr we use, if it has hiprtc. Its library holds only this text.
pub fn header() -> Option<&'static [u8]> {
    let comgr = locate(Component::Comgr).ok()?.path;
    let library = crate::open(entries_starting_with(comgr.parent()?, "libhiprtc-builtins.so").first()?).ok()?;
    // SAFETY: these are a character array and its length, and the library is never unloaded.
    unsafe {
        let text = *library.get::<*const u8>(b"__hipRTC_header\0").ok()?;
        let length = library.get::<*const u32>(b"__hipRTC_header_size\0").ok()?.read_unaligned();
        std::slice::from_raw_parts(text, length as usize).split(|&byte| byte == 0).next()
    }
}
