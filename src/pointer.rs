//! Pointer parameters of exported functions.
//!
//! `In` and `Out` come into being only as arguments from C, where CUDA's contract makes each null or valid for one
//! value during the call. That is what makes their plain methods safe.

use std::ffi::CStr;
use std::fmt;

use crate::prelude::*;
use crate::trace;

const NULL_POINTER: &str = "a pointer that must be given is null";

/// A `const T *`.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct In<T>(*const T);

/// A `T *`.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<T>(*mut T);

impl<T: Copy> In<T> {
    /// # Safety
    /// `pointer` must be null, or valid to read for as long as the result is used.
    pub unsafe fn new(pointer: *const T) -> Self {
        Self(pointer)
    }

    pub fn as_ptr(self) -> *const T {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn check(self) -> Result {
        require(!self.is_null(), NULL_POINTER)
    }

    pub fn read(self) -> Result<T> {
        // SAFETY: the pointer is not null, so it is valid.
        self.check().map(|()| unsafe { self.0.read_unaligned() })
    }

    /// # Safety
    /// The pointer must be null or lead to `count` values that stay unchanged for `'a`.
    pub unsafe fn slice<'a>(self, count: usize) -> Result<&'a [T]> {
        if count == 0 {
            return Ok(&[]);
        }
        self.check()?;
        require(
            self.0.is_aligned() && count <= isize::MAX as usize / size_of::<T>(),
            "an array is misaligned or too long",
        )?;
        // SAFETY: the caller vouches for the count.
        Ok(unsafe { std::slice::from_raw_parts(self.0, count) })
    }
}

impl In<c_char> {
    pub fn text(&self) -> Result<&CStr> {
        // SAFETY: the API's `const char *` parameters are terminated strings.
        self.check().map(|()| unsafe { CStr::from_ptr(self.0) })
    }
}

impl<T: Copy> Out<T> {
    /// # Safety
    /// `pointer` must be null, or valid to read and write for as long as the result is used.
    pub unsafe fn new(pointer: *mut T) -> Self {
        Self(pointer)
    }

    pub fn as_ptr(self) -> *mut T {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// For a parameter that is read as well as written, or that the header merely does not mark `const`.
    pub fn input(self) -> In<T> {
        In(self.0)
    }

    pub fn check(self) -> Result {
        self.input().check()
    }

    pub fn read(self) -> Result<T> {
        self.input().read()
    }

    pub fn write(self, value: T) -> Result {
        self.check().map(|()| self.write_if_given(value))
    }

    pub fn write_if_given(self, value: T) {
        if !self.is_null() {
            // SAFETY: the pointer is not null, so it is valid.
            unsafe { self.0.write_unaligned(value) }
        }
    }

    /// # Safety
    /// The pointer must be null or have room for all of `values`.
    pub unsafe fn write_all(self, values: impl IntoIterator<Item = T>) -> Result {
        values.into_iter().enumerate().try_for_each(|(index, value)| {
            self.check()?;
            Self(self.0.wrapping_add(index)).write(value)
        })
    }
}

impl Out<c_char> {
    /// Writes as much of `text` as fits with its terminator, and returns how much that was.
    ///
    /// # Safety
    /// The pointer must be null or have room for `capacity` bytes.
    pub unsafe fn write_text(self, text: &[u8], capacity: usize) -> Result<usize> {
        let Some(room) = capacity.checked_sub(1) else { return Ok(0) };
        let kept = &text[..text.len().min(room)];
        // SAFETY: at most `capacity` bytes are written.
        unsafe { self.write_all(kept.iter().map(|&byte| byte as c_char).chain([0])) }.map(|()| kept.len())
    }
}

impl<T> Default for In<T> {
    fn default() -> Self {
        Self(std::ptr::null())
    }
}

impl<T> Default for Out<T> {
    fn default() -> Self {
        Self(std::ptr::null_mut())
    }
}

// Traces show what a pointer leads to. It may be an empty array's, so it is not simply dereferenced.
impl<T: Copy + fmt::Debug> fmt::Debug for In<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: `T` is one of the API's C types, for which any bytes are valid.
        match unsafe { trace::peek(self.0) } {
            Some(value) => write!(f, "{:p}{}{value:?}", self.0, trace::POINTS_TO),
            None => write!(f, "{:p}", self.0),
        }
    }
}

impl<T: Copy + fmt::Debug> fmt::Debug for Out<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.input().fmt(f)
    }
}
