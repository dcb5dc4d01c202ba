//! A failed call: the library's result code, and the reason.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use crate::trace::{self, Constants};

/// A library's result codes, of which 0 is success.
pub trait Status: Copy + fmt::Debug + Send + Sync + 'static {
    /// The name of their enum.
    const TYPE: &str;
    /// For a bad argument, such as a null pointer.
    const INVALID_VALUE: u32;
    /// For a handle that is null, stale or foreign.
    const INVALID_HANDLE: u32;
    /// For what NVIDIA's library does and ours does not.
    const NOT_SUPPORTED: u32;
    /// For a lack of memory or of handles.
    const OUT_OF_MEMORY: u32;
    /// For a panic, or an answer from below that makes no sense.
    const INTERNAL: u32;

    /// The constants of the enum called `name`, in this library or one that it calls.
    fn constants(name: &str) -> Constants;
}

/// Lets `?` turn another crate's error into this library's.
pub trait Converts<E>: Status {
    /// The code and reason for it.
    fn convert(error: E) -> Error<Self>;
}

/// Why a call failed.
#[derive(Clone, Debug)]
pub struct Error<S> {
    /// What the call returns.
    pub code: u32,
    /// Whether the user sees the reason without asking. Programs provoke ordinary errors on purpose, so those are quiet.
    pub is_loud: bool,
    /// In words, for the log.
    pub reason: Cow<'static, str>,
    #[doc(hidden)]
    pub status: PhantomData<S>,
}

impl<S: Status> Error<S> {
    /// A quiet error.
    pub fn new(code: u32, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { code, is_loud: false, reason: reason.into(), status: PhantomData }
    }

    /// A bad argument.
    pub fn invalid_value(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(S::INVALID_VALUE, reason)
    }

    /// Something that NVIDIA's library does and ours does not.
    pub fn unsupported(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(S::NOT_SUPPORTED, reason).loud()
    }

    /// Prints the reason, the first time that it occurs in each function.
    #[must_use]
    pub fn loud(self) -> Self {
        Self { is_loud: true, ..self }
    }

    /// The same failure under another code.
    #[must_use]
    pub fn with_code(self, code: u32) -> Self {
        Self { code, ..self }
    }
}

impl<S: Converts<E>, E: std::error::Error> From<E> for Error<S> {
    fn from(error: E) -> Self {
        S::convert(error)
    }
}

impl<S: Status> fmt::Display for Error<S> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", trace::status_name::<S>(self.code), self.reason)
    }
}

/// Fails with the code for an invalid value unless `condition` holds.
#[inline]
pub fn require<S: Status>(condition: bool, otherwise: &'static str) -> Result<(), Error<S>> {
    if condition { Ok(()) } else { Err(Error::invalid_value(otherwise)) }
}
