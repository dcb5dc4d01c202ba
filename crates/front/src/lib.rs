//! What our `libnvrtc` and `libnvJitLink` share: each stands in front of NVIDIA's library of that name, if there is one.

pub mod build;
mod c;
mod handles;
mod nvidia;

pub use c::{Strings, guarded, text, write, write_bytes};
pub use handles::Handles;
pub use nvidia::{Nvidia, Search};

/// The major versions whose sonames one file answers to, newest first.
const MAJORS: [u32; 2] = [13, 12];

/// A result code of either library. 0 is success in both.
pub type Status = i32;
