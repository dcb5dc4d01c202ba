//! A launch as a trace shows it.

use std::ffi::CStr;

use serde_json::{Value, json};

use super::{Launch, Shape};
use crate::prelude::*;
use crate::stream::Resolved;
use crate::trace::{self, timeline};

pub use timeline::collect;

pub fn describe(name: &CStr, Shape { grid, block, shared_bytes }: Shape) -> Value {
    let name = name.to_string_lossy();
    json!({ "kind": "kernel", "name": name, "grid": grid, "block": block, "shared_bytes": shared_bytes })
}

pub(super) fn around(launch: &Launch, stream: &Resolved, enqueue: impl FnOnce() -> Result) -> Result {
    let kernel = || describe(&launch.function.name, launch.shape);
    if trace::is_on() {
        trace::kernel(timeline::placed(kernel(), stream));
    }
    timeline::around(stream, kernel, enqueue)
}
