//! Pointer parameters of exported functions.
//!
//! `In` and `Out` come into being only as arguments from C, where CUDA's contract makes each null or valid for one
//! value during the call. That is what makes their plain methods safe.

use std::ffi::{CStr, CString, c_char};
use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use crate::{Error, Status, require, trace};

const NULL_POINTER: &str = "a pointer that must be given is null";

/// A `const T *`.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct In<T, S>(*const T, PhantomData<S>);

/// A `T *`.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<T, S>(*mut T, PhantomData<S>);

impl<T: Copy, S: Status> In<T, S> {
    /// # Safety
    /// `pointer` must be null, or valid to read for as long as the result is used.
    pub unsafe fn new(pointer: *const T) -> Self {
        Self(pointer, PhantomData)
    }

    /// The bare pointer.
    pub fn as_ptr(self) -> *const T {
        self.0
    }

    /// Whether the caller gave none.
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Fails if it is null.
    pub fn check(self) -> Result<(), Error<S>> {
        require(!self.is_null(), NULL_POINTER)
    }

    /// The value, unless the pointer is null.
    pub fn read(self) -> Result<T, Error<S>> {
        // SAFETY: the pointer is not null, so it is valid.
        self.check().map(|()| unsafe { self.0.read_unaligned() })
    }

    /// # Safety
    /// The pointer must be null or lead to `count` values that stay unchanged for `'a`.
    pub unsafe fn slice<'a>(self, count: usize) -> Result<&'a [T], Error<S>> {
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

impl<S: Status> In<*const c_char, S> {
    /// Copies a list of strings.
    ///
    /// # Safety
    /// The pointer must be null or lead to `count` pointers, each null or leading to a terminated string.
    pub unsafe fn texts(self, count: impl TryInto<usize>) -> Result<Vec<CString>, Error<S>> {
        let count = count.try_into().map_err(|_| Error::invalid_value("a count is negative"))?;
        // SAFETY: the caller's promise.
        unsafe { self.slice(count) }?.iter().map(|&text| In(text, PhantomData).text().map(CString::from)).collect()
    }
}

impl<S: Status> In<c_char, S> {
    /// The string, unless the pointer is null.
    pub fn text(&self) -> Result<&CStr, Error<S>> {
        // SAFETY: the API's `const char *` parameters are terminated strings.
        self.check().map(|()| unsafe { CStr::from_ptr(self.0) })
    }
}

impl<T: Copy, S: Status> Out<T, S> {
    /// # Safety
    /// `pointer` must be null, or valid to read and write for as long as the result is used.
    pub unsafe fn new(pointer: *mut T) -> Self {
        Self(pointer, PhantomData)
    }

    /// The bare pointer.
    pub fn as_ptr(self) -> *mut T {
        self.0
    }

    /// Whether the caller gave none.
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// For a parameter that is read as well as written, or that the header merely does not mark `const`.
    pub fn input(self) -> In<T, S> {
        In(self.0, PhantomData)
    }

    /// Fails if it is null.
    pub fn check(self) -> Result<(), Error<S>> {
        self.input().check()
    }

    /// The value, unless the pointer is null.
    pub fn read(self) -> Result<T, Error<S>> {
        self.input().read()
    }

    /// Fails if the pointer is null.
    pub fn write(self, value: T) -> Result<(), Error<S>> {
        self.check().map(|()| self.write_if_given(value))
    }

    /// For a result that the caller may decline with null.
    pub fn write_if_given(self, value: T) {
        if !self.is_null() {
            // SAFETY: the pointer is not null, so it is valid.
            unsafe { self.0.write_unaligned(value) }
        }
    }

    /// # Safety
    /// The pointer must be null or have room for all of `values`.
    pub unsafe fn write_all(self, values: impl IntoIterator<Item = T>) -> Result<(), Error<S>> {
        values.into_iter().enumerate().try_for_each(|(index, value)| {
            self.check()?;
            Self(self.0.wrapping_add(index), PhantomData).write(value)
        })
    }
}

impl<S: Status> Out<c_char, S> {
    /// Fills a buffer.
    ///
    /// # Safety
    /// The pointer must be null or have room for the bytes.
    pub unsafe fn write_bytes(self, bytes: &[u8]) -> Result<(), Error<S>> {
        // SAFETY: the caller's promise.
        self.check().map(|()| unsafe { self.0.copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len()) })
    }

    /// Writes as much of `text` as fits with its terminator, and returns how much that was.
    ///
    /// # Safety
    /// The pointer must be null or have room for `capacity` bytes.
    pub unsafe fn write_text(self, text: &[u8], capacity: usize) -> Result<usize, Error<S>> {
        let Some(room) = capacity.checked_sub(1) else { return Ok(0) };
        let kept = &text[..text.len().min(room)];
        // SAFETY: at most `capacity` bytes are written.
        unsafe { self.write_all(kept.iter().map(|&byte| byte as c_char).chain([0])) }.map(|()| kept.len())
    }
}

impl<T, S: Status> Default for In<T, S> {
    fn default() -> Self {
        Self(std::ptr::null(), PhantomData)
    }
}

impl<T, S: Status> Default for Out<T, S> {
    fn default() -> Self {
        Self(std::ptr::null_mut(), PhantomData)
    }
}

// Traces show what a pointer leads to. It may be an empty array's, so it is not simply dereferenced.
impl<T: Copy + fmt::Debug, S: Status> fmt::Debug for In<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: `T` is one of the API's C types, for which any bytes are valid.
        match unsafe { peek(self.0) } {
            Some(value) => write!(f, "{:p}{}{value:?}", self.0, trace::POINTS_TO),
            None => write!(f, "{:p}", self.0),
        }
    }
}

impl<T: Copy + fmt::Debug, S: Status> fmt::Debug for Out<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.input().fmt(f)
    }
}

/// Reads a value, unless its address is not readable.
///
/// # Safety
/// Any bytes must be a valid `T`.
pub unsafe fn peek<T>(pointer: *const T) -> Option<T> {
    let mut value = MaybeUninit::<T>::uninit();
    let local = libc::iovec { iov_base: value.as_mut_ptr().cast(), iov_len: size_of::<T>() };
    let remote = libc::iovec { iov_base: pointer.cast_mut().cast(), ..local };
    // SAFETY: the kernel checks the remote range, and the local one is `value`, which a full read initialises.
    unsafe {
        let read = libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0);
        (read == size_of::<T>() as isize).then(|| value.assume_init())
    }
}
