//! What nearly every module needs: both APIs, and the means to check and convert arguments.

pub use std::ffi::{c_char, c_void};
pub use std::sync::Arc;

pub use cuhip_abi::*;

pub use crate::call::Call;
pub use crate::context::Context;
pub use crate::convert::{Argument, ByPointer, Map, Output};
pub use crate::error::{Error, Result, require};
pub use crate::handle::{Kind, Pinned, Table};
pub use crate::hip::*;
pub use crate::pointer::{In, Out};
