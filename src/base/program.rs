//! The program's arrays, untyped values and callbacks, which are valid only together with another parameter.
//!
//! A row pairs them with the functions here, as in `program::list(nodes, count)`. Like `In` and `Out`, a list or a
//! room is good for the call that got it.

#![expect(unsafe_code, reason = "it takes the program's word for lengths, types and callbacks")]

use std::ffi::CStr;

use crate::prelude::*;

/// A parameter that leads to an array. An untyped one leads to bytes.
pub trait Start {
    type Item: Copy;

    fn first(self) -> *mut Self::Item;
}

impl<T: Copy> Start for In<T> {
    type Item = T;

    fn first(self) -> *mut T {
        self.as_ptr().cast_mut()
    }
}

impl<T: Copy> Start for Out<T> {
    type Item = T;

    fn first(self) -> *mut T {
        self.as_ptr()
    }
}

impl Start for *mut c_void {
    type Item = u8;

    fn first(self) -> *mut u8 {
        self.cast()
    }
}

/// A parameter that gives an array's length.
pub trait Length {
    fn get(self) -> usize;
}

macro_rules! lengths {
    ($($ty:ty),*) => {$(
        impl Length for $ty {
            fn get(self) -> usize {
                usize::try_from(self).unwrap_or(0)
            }
        }
    )*};
}

lengths!(i32, u32, usize);

impl Length for Out<usize> {
    fn get(self) -> usize {
        self.read().unwrap_or(0)
    }
}

/// An array to read. The default is a null one.
#[derive(Clone, Copy)]
pub struct List<T>(In<T>, usize);

/// # Safety
/// `start` must be null or lead to `length` values, which are what CUDA documents.
pub unsafe fn list<S: Start>(_: &Call, start: S, length: impl Length) -> List<S::Item> {
    // SAFETY: the caller's promise.
    List(unsafe { In::new(start.first()) }, length.get())
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(In::default(), 0)
    }
}

impl<T: Copy> List<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn length(&self) -> usize {
        self.1
    }

    /// Fails if it is null but not empty.
    pub fn get(&self) -> Result<&[T]> {
        // SAFETY: the promise made to `list`.
        unsafe { self.0.slice(self.1) }
    }
}

/// An array to write. The default is a null one.
#[derive(Clone, Copy)]
pub struct Room<T>(Out<T>, usize);

/// # Safety
/// `start` must be null or have room for `length` values.
pub unsafe fn room<S: Start>(_: &Call, start: S, length: impl Length) -> Room<S::Item> {
    // SAFETY: the caller's promise.
    Room(unsafe { Out::new(start.first()) }, length.get())
}

/// # Safety
/// Both arrays must be null or have `count` entries. Each start must be null or have room for its size.
pub unsafe fn rooms(
    call: &Call,
    starts: Out<*mut c_void>,
    sizes: Out<usize>,
    count: usize,
) -> Result<impl Iterator<Item = Room<u8>>> {
    // SAFETY: the caller's promises.
    unsafe {
        let (starts, sizes) = (starts.input().slice(count)?, sizes.input().slice(count)?);
        Ok(starts.iter().zip(sizes).map(|(&start, &size)| room(call, start, size)))
    }
}

impl<T> Default for Room<T> {
    fn default() -> Self {
        Self(Out::default(), 0)
    }
}

impl<T: Copy> Room<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// Fails if it is null.
    pub fn check(&self) -> Result {
        self.0.check()
    }

    pub fn length(&self) -> usize {
        self.1
    }

    /// Writes as many as fit. It fails if that is any, and the array is null.
    pub fn fill(self, values: impl IntoIterator<Item = T>) -> Result {
        // SAFETY: the promise made to `room`.
        unsafe { self.0.write_all(values.into_iter().take(self.1)) }
    }
}

impl Room<c_char> {
    /// Writes as much of `text` as fits with its terminator, and returns how much that was.
    pub fn write_text(self, text: &str) -> Result<usize> {
        // SAFETY: the promise made to `room`.
        unsafe { self.0.write_text(text.as_bytes(), self.1) }
    }
}

/// # Safety
/// `value` must be null or lead to a `T`.
pub unsafe fn input<T: Copy>(_: &Call, value: *const c_void) -> In<T> {
    // SAFETY: the caller's promise.
    unsafe { In::new(value.cast()) }
}

/// # Safety
/// `value` must be null or have room for a `T`.
pub unsafe fn output<T: Copy>(_: &Call, value: *mut c_void) -> Out<T> {
    // SAFETY: the caller's promise.
    unsafe { Out::new(value.cast()) }
}

/// What frees one of the program's resources.
pub struct Destructor(unsafe extern "C" fn(*mut c_void), usize);

/// # Safety
/// Any thread must be able to call `function` with `data`, once.
pub unsafe fn destructor(_: &Call, function: CUhostFn, data: *mut c_void) -> Option<Destructor> {
    function.map(|function| Destructor(function, data as usize))
}

impl Destructor {
    pub fn run(self) {
        // SAFETY: the promise made to `destructor`.
        unsafe { self.0(self.1 as _) }
    }
}

/// Work for the host in a stream, which may be null.
#[derive(Clone, Copy)]
pub struct HostFunction(CUhostFn, usize);

/// # Safety
/// Any thread must be able to call `function` with `data`, each time that the work runs.
pub unsafe fn host_function(_: &Call, function: CUhostFn, data: *mut c_void) -> HostFunction {
    // SAFETY: the caller's promise.
    unsafe { HostFunction::new(function, data) }
}

impl HostFunction {
    /// # Safety
    /// As for [`host_function`].
    pub unsafe fn new(function: CUhostFn, data: *mut c_void) -> Self {
        Self(function, data as usize)
    }

    pub fn into_parts(self) -> (CUhostFn, *mut c_void) {
        (self.0, self.1 as _)
    }

    pub fn run(self) {
        // SAFETY: the promise made to `host_function`.
        self.0.inspect(|function| unsafe { function(self.1 as _) });
    }

    pub fn is_null(self) -> bool {
        self.0.is_none()
    }
}

/// What learns how a stream's earlier work has ended.
pub struct StreamCallback(unsafe extern "C" fn(CUstream, CUresult, *mut c_void), usize);

/// # Safety
/// Any thread must be able to call `function` with `data`, once.
pub unsafe fn stream_callback(_: &Call, function: CUstreamCallback, data: *mut c_void) -> Option<StreamCallback> {
    function.map(|function| StreamCallback(function, data as usize))
}

impl StreamCallback {
    pub fn run(self, stream: CUstream, status: CUresult) {
        // SAFETY: the promise made to `stream_callback`.
        unsafe { self.0(stream, status, self.1 as _) }
    }
}

/// What gets the messages of CUDA's error log.
pub struct Listener(unsafe extern "C" fn(*mut c_void, CUlogLevel, *mut c_char, usize), usize);

/// # Safety
/// Any thread must be able to call `function` with `data` and a message.
pub unsafe fn listener(_: &Call, function: CUlogsCallback, data: *mut c_void) -> Option<Listener> {
    function.map(|function| Listener(function, data as usize))
}

impl Listener {
    pub fn tell(&self, level: CUlogLevel, message: &CStr) {
        let mut text = message.to_bytes_with_nul().to_vec();
        // SAFETY: the promise made to `listener`, and the text is terminated.
        unsafe { self.0(self.1 as _, level, text.as_mut_ptr().cast(), text.len() - 1) }
    }
}

/// The dynamic shared memory for each size of a block, which is `fixed` if there is no function.
///
/// # Safety
/// `function` must be safe to call.
pub unsafe fn shared_bytes(_: &Call, function: CUoccupancyB2DSize, fixed: usize) -> impl Fn(i32) -> usize {
    // SAFETY: the caller's promise.
    move |threads| function.map_or(fixed, |function| unsafe { function(threads) })
}
