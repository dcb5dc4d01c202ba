//! The C boundary. A null pointer gives `None`, which each library turns into its own code.

use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Status;

/// Runs the body of an exported function. A panic gives `internal`.
pub fn guarded(internal: Status, body: impl FnOnce() -> Result<(), Status>) -> Status {
    cuhip_host::environment::start_logging();
    catch_unwind(AssertUnwindSafe(body)).map_or(internal, |result| result.err().unwrap_or(0))
}

/// A copy of a string.
///
/// # Safety
/// The pointer must be null or lead to a terminated string.
pub unsafe fn text(pointer: *const c_char) -> Option<CString> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.into())
}

/// Writes one result.
///
/// # Safety
/// The pointer must be null or valid to write.
pub unsafe fn write<T>(out: *mut T, value: T) -> Option<()> {
    // SAFETY: the caller's promise.
    (!out.is_null()).then(|| unsafe { out.write_unaligned(value) })
}

/// Fills a buffer.
///
/// # Safety
/// The pointer must be null or have room for the bytes.
pub unsafe fn write_bytes(out: *mut c_char, bytes: &[u8]) -> Option<()> {
    // SAFETY: the caller's promise.
    (!out.is_null()).then(|| unsafe { out.copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len()) })
}

/// A list of strings, as C passes them.
#[derive(Clone, Debug, Default)]
pub struct Strings(pub Vec<CString>);

impl Strings {
    /// Copies a list.
    ///
    /// # Safety
    /// The list must be null or have `count` pointers, each null or leading to a terminated string.
    pub unsafe fn read(list: *const *const c_char, count: impl TryInto<usize>) -> Option<Self> {
        // SAFETY: the caller's promise.
        let read = |index| (!list.is_null()).then(|| unsafe { text(*list.add(index)) })?;
        (0..count.try_into().ok()?).map(read).collect::<Option<_>>().map(Self)
    }

    /// The pointers, which are valid while this exists.
    pub fn pointers(&self) -> Vec<*const c_char> {
        self.0.iter().map(|string| string.as_ptr()).collect()
    }

    /// The strings as text.
    pub fn lossy(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|string| string.to_string_lossy().into_owned())
    }
}
