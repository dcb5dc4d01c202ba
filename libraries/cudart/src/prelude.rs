//! What every module needs: both APIs, and the library's side of the C boundary.

pub use std::ffi::{CStr, c_char, c_void};
pub use std::ptr::{null, null_mut};

pub use crate::call::*;
pub use crate::generated::backend::*;
pub use crate::generated::types::*;
