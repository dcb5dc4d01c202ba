//! The runtime's version, and the driver's functions by name.

use crate::generated::major;
use crate::prelude::*;

fn version() -> u32 {
    if major() == 12 { v12::CUDART_VERSION } else { CUDART_VERSION }
}

pub fn runtime_version(_: &Call, out: Out<i32>) -> Result {
    out.write(version() as i32)
}

pub fn find(call: &Call, name: In<c_char>, code: Out<*mut c_void>, flags: u64, status: Out<u32>) -> Result {
    find_in_version(call, name, code, version(), flags, status)
}

pub fn find_in_version(
    call: &Call,
    name: In<c_char>,
    code: Out<*mut c_void>,
    version: u32,
    flags: u64,
    status: Out<u32>,
) -> Result {
    let follows_symbol = call.per_thread && flags == cudaEnableDefault.into();
    let flags = if follows_symbol { cudaEnablePerThreadDefaultStream.into() } else { flags };
    let version = version.try_into().unwrap_or(i32::MAX);
    // SAFETY: each pointer is null or valid.
    unsafe { cuGetProcAddress_v2(name.as_ptr(), code.as_ptr(), version, flags, status.as_ptr()) }
}
