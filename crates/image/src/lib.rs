//! Says what some bytes are, and picks the best code in them for a GPU.
//!
//! An image is text, a code object, or a container of them. [`extent`] finds where one ends, [`split`] takes a host
//! library apart into one image for each source file, and [`select`] unpacks the [`Code`] that suits a [`Target`].

#![forbid(unsafe_code)]

pub mod amd;
pub mod bundle;
mod bytes;
mod compression;
mod error;
mod format;
mod host;
mod nvidia;
mod select;
mod target;
mod text;

pub use bytes::Memory;
pub use error::{Error, HOW_TO_GET_PTX};
pub use format::{Format, extent, identify, wrapped_address};
pub use host::split;
pub use nvidia::nvidia_kernel_names;
pub use select::{Code, Preference, Selection, amd_targets, select};
pub use target::Target;
pub use text::require_whole_text;

/// The largest image, packed or unpacked, in bytes.
pub const MAX_IMAGE_BYTES: usize = 8 << 30;
/// The most entries in one fatbin or bundle.
pub const MAX_ENTRIES: usize = 1 << 16;
/// How many times its own size an image may unpack to, once past [`FREE_UNPACKED_BYTES`].
pub const MAX_EXPANSION: usize = 512;
/// Past this many bytes, an image may unpack only to [`MAX_LARGE_EXPANSION`] times its size.
pub const LARGE_UNPACKED_BYTES: usize = 512 << 20;
/// No small image can claim gigabytes with this.
pub const MAX_LARGE_EXPANSION: usize = 64;
/// What any image may unpack to, however small it is.
pub const FREE_UNPACKED_BYTES: usize = 32 << 20;
