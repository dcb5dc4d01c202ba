//! The library's version.

use crate::generated::major;
use crate::prelude::*;

fn parts() -> [u32; 3] {
    match major() {
        12 => [v12::CUFFT_VER_MAJOR, v12::CUFFT_VER_MINOR, v12::CUFFT_VER_PATCH],
        _ => [CUFFT_VER_MAJOR, CUFFT_VER_MINOR, CUFFT_VER_PATCH],
    }
}

pub fn version(_: &Call, out: Out<i32>) -> Result {
    let [major, minor, patch] = parts();
    out.write((1000 * major + 100 * minor + patch).cast_signed())
}

pub fn property(_: &Call, kind: libraryPropertyType, out: Out<i32>) -> Result {
    out.write(cuhip_bridge::about::property(parts(), kind).map_err(|error: Error| error.with_code(CUFFT_INVALID_TYPE))?)
}
