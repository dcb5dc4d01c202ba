//! One line of the file that the driver writes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::output::{printable, readable_name};

#[derive(Deserialize)]
pub struct Record {
    pub pid: u32,
    /// On the monotonic clock.
    pub start_ns: u64,
    #[serde(default)]
    pub duration_ns: u64,
    /// How many calls on its thread are open around a call that has ended.
    #[serde(skip)]
    pub depth: usize,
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
        kernel: Option<Work>,
    },
    /// Some work's time on the GPU.
    Work { gpu: Work },
    /// A call has begun. Only one that never returns is rendered.
    Start { tid: u32, started: String },
}

#[derive(Deserialize)]
pub struct Call {
    pub name: String,
    /// Each parameter's name and decoded value.
    pub args: Vec<(String, String)>,
    pub result: String,
}

#[derive(Deserialize, Serialize)]
pub struct Work {
    /// `kernel`, `copy`, `fill` or `graph`.
    pub kind: String,
    pub name: String,
    pub device: u32,
    pub stream: String,
    #[serde(flatten)]
    pub shape: Option<Shape>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
}

#[derive(Deserialize, Serialize)]
pub struct Shape {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u64,
}

impl fmt::Display for Call {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let arguments: Vec<_> = self.args.iter().map(|(name, value)| format!("{name}: {}", printable(value))).collect();
        write!(out, "{}({}) = {}", self.name, arguments.join(", "), self.result)
    }
}

impl fmt::Display for Work {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", printable(readable_name(&self.name)))?;
        if let Some(Shape { grid, block, shared_bytes }) = &self.shape {
            write!(out, " grid {grid:?} block {block:?} shared {shared_bytes}")?;
        }
        self.bytes.iter().try_for_each(|bytes| write!(out, " {bytes} bytes"))?;
        write!(out, " stream {} GPU {}", self.stream, self.device)
    }
}
