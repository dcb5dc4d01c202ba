//! What each of NVIDIA's maths libraries says about itself.

use std::ffi::CStr;

use cuhip_boundary::{Error, Status};

/// The part of a major, minor and patch number that a `libraryPropertyType` asks for.
pub fn property<S: Status>(version: [u32; 3], kind: u32) -> Result<i32, Error<S>> {
    version.get(kind as usize).map(|part| part.cast_signed()).ok_or(Error::invalid_value("there is no such property"))
}

/// The name of a status's constant.
pub fn status_name<S: Status>(status: u32) -> Option<&'static CStr> {
    S::constants(S::TYPE).iter().find(|(_, value)| *value == i64::from(status)).map(|&(name, _)| name)
}

/// The version of the CUDA runtime that our libraries of this major go with.
pub fn runtime_version(major: u32) -> usize {
    if major == 12 { 12_090 } else { 13_000 }
}
