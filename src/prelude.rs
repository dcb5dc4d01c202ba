//! What nearly every module needs: both APIs, and the means to check and convert arguments.

pub use std::ffi::{c_char, c_void};
pub use std::sync::Arc;

pub use cuhip_abi::*;

pub use crate::call::{
    Api, Argument, ByPointer, Call, Error, In, Map, Needs, Out, Output, Result, require, translated_back,
};
pub use crate::context::Context;
pub use crate::handle::{Kind, Pinned, Table};
pub use crate::hip::*;
pub use crate::live::LiveStream;
pub use crate::program::{List, Room};
