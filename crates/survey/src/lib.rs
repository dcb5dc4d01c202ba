//! Has a child process describe the driver's GPUs, so that the caller need not start HIP and can still fork.
//!
//! The child is the program `cuhip-survey`. It asks the driver itself, so the two cannot disagree.

mod ask;
mod driver;
mod setting;

use serde::{Deserialize, Serialize};

pub use driver::Driver;
pub use setting::Setting;

/// It is the reason, in words.
pub type Result<T> = std::result::Result<T, String>;

/// What never changes about a GPU.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gpu {
    /// The product's.
    pub name: String,
    /// From ROCm, these are the 16 hexadecimal digits of the chip's own number.
    pub uuid: [u8; 16],
    /// Domain, bus and device.
    pub pci: [u32; 3],
    /// Major and minor.
    pub compute_capability: [i32; 2],
    /// What programs can have.
    pub memory_bytes: u64,
    /// In bits.
    pub memory_bus_width: u32,
    /// Of the cores and of the memory.
    pub highest_megahertz: [u32; 2],
    /// Whether it is part of the processor.
    pub is_integrated: bool,
    /// The GPUs whose memory it can reach.
    pub peers: Vec<usize>,
}

/// What the child gets as its argument, in JSON. It answers with a line of JSON on its standard input, a socket.
#[derive(Serialize, Deserialize)]
pub enum Question {
    /// For [`Driver::gpus`].
    Gpus,
    /// For [`Driver::free_bytes`].
    FreeBytes(i32),
}
