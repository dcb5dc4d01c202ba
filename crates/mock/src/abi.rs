//! The C boundary: status codes, and pointer types that only a C caller can make.
//!
//! Exports take these types in place of raw pointers, so their bodies are safe code. An HSA handle is a struct of one
//! 64-bit field, which is passed exactly as a `u64` or a reference is.

use std::ffi::{CStr, c_char, c_void};
use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::system;

/// `hsa_status_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(u32);

pub type Result<T = ()> = std::result::Result<T, Status>;

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const APERTURE_VIOLATION: Self = Self(41);
    pub const ILLEGAL_INSTRUCTION: Self = Self(42);
    pub const ERROR: Self = Self(0x1000);
    pub const INVALID_ARGUMENT: Self = Self(0x1001);
    pub const INVALID_ALLOCATION: Self = Self(0x1003);
    pub const INVALID_AGENT: Self = Self(0x1004);
    pub const INVALID_SIGNAL: Self = Self(0x1006);
    pub const INVALID_QUEUE: Self = Self(0x1007);
    pub const OUT_OF_RESOURCES: Self = Self(0x1008);
    pub const INVALID_PACKET_FORMAT: Self = Self(0x1009);
    pub const NOT_INITIALIZED: Self = Self(0x100b);
    pub const INCOMPATIBLE_ARGUMENTS: Self = Self(0x100d);
    pub const INVALID_CODE_OBJECT: Self = Self(0x1010);
    pub const INVALID_SYMBOL_NAME: Self = Self(0x1013);
    pub const EXCEPTION: Self = Self(0x1016);

    pub fn into_result(self) -> Result {
        if self == Self::SUCCESS { Ok(()) } else { Err(self) }
    }

    /// HIP prints this text for queue errors only.
    pub fn text(self) -> &'static CStr {
        match self {
            Self::SUCCESS => c"success",
            Self::APERTURE_VIOLATION => c"a kernel used an address beyond the largest legal one",
            Self::OUT_OF_RESOURCES => c"the mock device lacks the resources",
            Self::ILLEGAL_INSTRUCTION => c"the mock device cannot execute an instruction",
            Self::INVALID_PACKET_FORMAT => c"a packet is malformed",
            Self::EXCEPTION => c"a kernel raised an exception",
            _ => c"the mock device refused a request",
        }
    }
}

/// Runs the body of an export.
pub fn call(body: impl FnOnce() -> Result) -> Status {
    if system::is_forked() {
        return Status::NOT_INITIALIZED;
    }
    catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Status::ERROR)).err().unwrap_or(Status::SUCCESS)
}

/// Tells the user something that HIP would reduce to an error number.
pub fn report(message: impl Display) {
    // There is nowhere to report that standard error is closed.
    let _ = std::io::stderr().write_all(format!("cuhip mock: {message}\n").as_bytes());
}

pub fn unknown_attribute(subject: &str, attribute: u32) -> Result {
    report(format_args!("unknown {subject} attribute {attribute:#x}"));
    Err(Status::INVALID_ARGUMENT)
}

/// Where the caller wants a result.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    /// An element of an array that the caller passes for both questions and answers.
    pub fn element(array: &Array<T>, index: usize) -> Self {
        Self(array.0.cast_mut().wrapping_add(index))
    }

    pub fn put(self, value: T) -> Result {
        if self.0.is_null() {
            return Err(Status::INVALID_ARGUMENT);
        }
        // SAFETY: HSA's callers pass null or room for a `T`.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

#[cfg(test)]
impl<T> Out<T> {
    /// The value that an export writes.
    pub fn of(export: impl FnOnce(Self) -> Status) -> Result<T> {
        let mut value = std::mem::MaybeUninit::uninit();
        export(Self(value.as_mut_ptr())).into_result()?;
        // SAFETY: an export that succeeds has written its result.
        Ok(unsafe { value.assume_init() })
    }
}

/// Where the caller wants an attribute, whose number decides its type.
#[repr(transparent)]
pub struct AttributeOut(*mut c_void);

impl AttributeOut {
    /// `T` must be the type that the HSA headers give for the attribute.
    pub fn put<T: Copy>(self, value: T) -> Result {
        Out(self.0.cast()).put(value)
    }

    /// Writes the text and a NUL.
    pub fn put_text(self, text: &str) -> Result {
        let mut bytes = text.bytes().chain([0]).enumerate();
        bytes.try_for_each(|(index, byte)| Out(self.0.cast::<u8>().wrapping_add(index)).put(byte))
    }
}

/// The caller's array, whose length is another argument.
#[repr(transparent)]
pub struct Array<T>(*const T);

impl<T> Array<T> {
    pub fn first(&self, count: usize) -> &[T] {
        if self.0.is_null() {
            return &[];
        }
        // SAFETY: HSA's callers pass as many elements as they count.
        unsafe { std::slice::from_raw_parts(self.0, count) }
    }
}

#[cfg(test)]
impl<T> From<&[T]> for Array<T> {
    fn from(elements: &[T]) -> Self {
        Self(elements.as_ptr())
    }
}

/// The caller's C string.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> Result<&[u8]> {
        if self.0.is_null() {
            return Err(Status::INVALID_ARGUMENT);
        }
        // SAFETY: HSA's callers pass null or a C string.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }
}

/// The value that a caller wants passed back to its callback.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct UserData(pub usize);

/// The callback of an `iterate` function.
pub type Visitor<T> = Option<extern "C" fn(T, UserData) -> Status>;

/// Visits each item, until the callback returns something other than success.
pub fn visit<T>(items: impl IntoIterator<Item = T>, visitor: Visitor<T>, data: UserData) -> Result {
    let visitor = visitor.ok_or(Status::INVALID_ARGUMENT)?;
    items.into_iter().try_for_each(|item| visitor(item, data).into_result())
}
