//! The library's version.

use crate::prelude::*;

pub fn version(_: &Call, out: Out<i32>) -> Result {
    out.write((1000 * CURAND_VER_MAJOR + 100 * CURAND_VER_MINOR + CURAND_VER_PATCH).cast_signed())
}

pub fn property(_: &Call, kind: libraryPropertyType, out: Out<i32>) -> Result {
    out.write(cuhip_bridge::about::property([CURAND_VER_MAJOR, CURAND_VER_MINOR, CURAND_VER_PATCH], kind)?)
}
