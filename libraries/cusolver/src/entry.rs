//! Brings the arguments of every form of a function to one type, so that its routine is compiled once.

use crate::prelude::*;

/// A number, a constant or a device address, as the program gave it.
#[derive(Clone, Copy)]
pub struct Given {
    pub value: i64,
    /// From 1, not counting the handle.
    pub position: i32,
}

/// Stands for a parameter that this form of the function lacks.
pub const NONE: Given = Given { value: 0, position: 0 };
pub const ONE: Given = Given { value: 1, position: 0 };

impl Given {
    pub fn address(self) -> u64 {
        self.value as u64
    }

    /// The least leading dimension for this many rows.
    pub fn as_leading(self) -> Self {
        Self { value: self.value.max(1), ..self }
    }
}

pub trait Word {
    fn word(self) -> i64;
}

macro_rules! words {
    ($($(@$generic:ident)? $ty:ty: |$value:ident| $word:expr,)*) => {$(
        impl$(<$generic: Copy>)? Word for $ty {
            fn word(self) -> i64 {
                let $value = self;
                $word as i64
            }
        }
    )*};
}

words! {
    i8: |letter| letter,
    i32: |number| number,
    u32: |constant| constant,
    i64: |number| number,
    @T In<T>: |pointer| pointer.as_ptr(),
    @T Out<T>: |pointer| pointer.as_ptr(),
    *const c_void: |pointer| pointer,
    *mut c_void: |pointer| pointer,
}

/// The size of the program's workspace, or where it wants to be told what is needed.
#[derive(Clone, Copy)]
pub enum Length {
    Elements(i32),
    Bytes(usize),
    AskedInElements(Out<i32>),
    AskedInBytes(Out<usize>),
}

impl From<i32> for Length {
    fn from(count: i32) -> Self {
        Self::Elements(count)
    }
}

impl From<usize> for Length {
    fn from(bytes: usize) -> Self {
        Self::Bytes(bytes)
    }
}

impl From<Out<i32>> for Length {
    fn from(out: Out<i32>) -> Self {
        Self::AskedInElements(out)
    }
}

impl From<Out<usize>> for Length {
    fn from(out: Out<usize>) -> Self {
        Self::AskedInBytes(out)
    }
}

/// What a call has besides the arguments of its routine.
pub struct Request {
    pub kind: cudaDataType,
    pub work: Given,
    pub length: Length,
    /// Where the status goes on the device.
    pub info: Given,
    /// A bit for the position of each parameter that a negative status does not count.
    uncounted: u64,
}

impl Request {
    /// For a generic function that counts as the typed one does: without the `params` at its start, and these types.
    pub fn counted_without(self, types: &[Given]) -> Self {
        Self { uncounted: types.iter().fold(1 << 1, |bits, it| bits | 1 << it.position), ..self }
    }

    /// The status for a bad argument.
    pub fn blame(&self, position: i32) -> i32 {
        (self.uncounted & ((1 << position) - 1)).count_ones().cast_signed() - position
    }
}

pub fn with(kind: cudaDataType, work: Given, length: impl Into<Length>, info: Given) -> Request {
    Request { kind, work, length: length.into(), info, uncounted: 0 }
}

/// For a function that is given no workspace.
pub fn without(kind: cudaDataType, info: Given) -> Request {
    with(kind, NONE, 0, info)
}

/// Declares functions for rows. Each has cuSOLVER's parameters after the handle, its `Request`, and its routine.
///
/// A parameter with no type becomes a `Given`. With `[kind]`, the row names the type of the elements first.
macro_rules! entries {
    ($($name:ident $([$kind:ident])? ($($parameter:ident $(: $ty:ty)?),*)
        $request:expr => $area:ident::$routine:ident($($argument:expr),*);)*) => {$(
        /// # Safety
        /// The pointers must be what cuSOLVER documents.
        #[allow(unused_variables, unused_assignments, reason = "not every parameter matters to rocSOLVER")]
        pub unsafe fn $name(
            _: &Call,
            $($kind: cudaDataType,)?
            handle: cusolverDnHandle_t,
            $($parameter: entries!(@type $($ty)?)),*
        ) -> Result {
            let mut position = 0;
            $(
                position += 1;
                let $parameter = entries!(@value $parameter, position $(, $ty)?);
            )*
            crate::handle::run(handle, $request, &|job| crate::$area::$routine(job, $($argument),*))
        }
    )*};
    (@type) => { impl crate::entry::Word };
    (@type $ty:ty) => { $ty };
    (@value $parameter:ident, $position:ident) => {
        crate::entry::Given { value: crate::entry::Word::word($parameter), position: $position }
    };
    (@value $parameter:ident, $position:ident, $ty:ty) => { $parameter };
}
