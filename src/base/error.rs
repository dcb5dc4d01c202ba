//! A failed call: CUDA's result code, and the reason.

use std::borrow::Cow;
use std::fmt;

use crate::error_text;
use crate::prelude::*;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: CUresult,
    /// Whether the user sees the reason without asking. Programs provoke ordinary errors on purpose, so those are quiet.
    pub is_loud: bool,
    pub reason: Cow<'static, str>,
}

impl Error {
    pub fn new(code: CUresult, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { code, is_loud: false, reason: reason.into() }
    }

    pub fn invalid_value(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(CUDA_ERROR_INVALID_VALUE, reason)
    }

    /// Something that NVIDIA's driver does and we do not.
    pub fn unsupported(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(CUDA_ERROR_NOT_SUPPORTED, reason).loud()
    }

    /// Prints the reason, the first time that it occurs in each function.
    pub fn loud(self) -> Self {
        Self { is_loud: true, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = error_text::name(self.code).unwrap_or(c"an unknown error");
        write!(f, "{}: {}", name.to_string_lossy(), self.reason)
    }
}

/// Fails with `CUDA_ERROR_INVALID_VALUE` unless `condition` holds.
#[inline]
pub fn require(condition: bool, otherwise: &'static str) -> Result {
    if condition { Ok(()) } else { Err(Error::invalid_value(otherwise)) }
}
