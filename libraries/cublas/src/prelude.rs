//! The library's side of the C boundary.

pub use std::ffi::{c_char, c_void};

pub use crate::generated::backend::*;
pub use crate::generated::types::*;

cuhip_bridge::stateless_api!(Gpu);
cuhip_boundary::kinds!(Handle = crate::common::CUBLAS_HANDLE_TAG as isize);

/// An `int`, or the `int64_t` of a `_64` function.
pub trait Size: Copy + Into<i64> {}

impl Size for i32 {}
impl Size for i64 {}
