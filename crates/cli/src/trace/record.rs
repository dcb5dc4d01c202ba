//! One line of the file that the driver writes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::output::printable;

#[derive(Deserialize)]
pub struct Record {
    pub pid: u32,
    /// On the monotonic clock.
    pub start_ns: u64,
    pub duration_ns: u64,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Event {
    /// A driver call, with the HIP calls that it became.
    Call {
        tid: u32,
        #[serde(flatten)]
        call: Call,
        hip: Vec<Call>,
        kernel: Option<Kernel>,
    },
    /// A kernel's time on the GPU.
    Kernel { gpu: Kernel },
}

#[derive(Deserialize)]
pub struct Call {
    pub name: String,
    /// Each parameter's name and decoded value.
    pub args: Vec<(String, String)>,
    pub result: String,
}

#[derive(Deserialize, Serialize)]
pub struct Kernel {
    pub name: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u64,
    pub stream: String,
}

impl fmt::Display for Call {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let arguments: Vec<_> = self.args.iter().map(|(name, value)| format!("{name}: {}", printable(value))).collect();
        write!(out, "{}({}) = {}", self.name, arguments.join(", "), self.result)
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, grid, block, shared_bytes, stream } = self;
        write!(out, "{} grid {grid:?} block {block:?} shared {shared_bytes} stream {stream}", printable(name))
    }
}
