//! A `libnvrtc` whose output the cuhip driver can load.
//!
//! If NVIDIA's library is present, `fronted` has it make PTX where a cubin is asked for. Otherwise `own` makes PTX
//! with comgr's clang.

mod compiler;
mod fronted;
#[rustfmt::skip]
mod generated;
mod own;
mod prelude;
mod program;
mod results;

use std::collections::HashMap;
use std::sync::LazyLock;

use cuhip_host::nvidia::{Nvidia, Search};

use prelude::*;

/// Keeps the code of a failure in NVIDIA's library, whose log says more.
fn from_nvidia(status: nvrtcResult) -> Error {
    Error::new(status, "NVIDIA's NVRTC failed")
}

fn as_text(strings: &[CString]) -> impl Iterator<Item = String> {
    strings.iter().map(|string| string.to_string_lossy().into_owned())
}

static NVIDIA: LazyLock<Option<Nvidia>> = LazyLock::new(|| {
    let search = Search {
        stem: "libnvrtc",
        wheel: "cuda_nvrtc",
        variable: "CUHIP_NVRTC",
        companion: Some("libnvrtc-builtins.so."),
    };
    search.run().or_else(|| {
        log::info!("libnvrtc: NVIDIA's was not found, so CUDA C is compiled with AMD's comgr");
        None
    })
});

/// What the program gives.
struct Input {
    source: CString,
    name: CString,
    headers: Vec<CString>,
    header_names: Vec<CString>,
    name_expressions: Vec<CString>,
}

/// What a compile leaves, even a failed one.
#[derive(Default)]
struct Outcome {
    log: Vec<u8>,
    /// With its terminator, or empty.
    text: Vec<u8>,
    lto_ir: Vec<u8>,
    /// How making a precompiled header went, and the heap that it needs.
    precompiled: Option<(nvrtcResult, usize)>,
    lowered_names: HashMap<CString, CString>,
}

/// Splits `--name=value` and `--name value` alike. It gives `None` if the option has another name.
fn value_of(option: &str, names: &[&str], rest: &mut impl Iterator<Item = String>) -> Option<String> {
    let tail = names
        .iter()
        .find_map(|name| option.strip_prefix(name).filter(|tail| tail.is_empty() || tail.starts_with(['=', ' '])))?;
    if tail.is_empty() { Some(rest.next().unwrap_or_default()) } else { Some(tail[1..].trim().to_owned()) }
}

const ARCHITECTURE: [&str; 2] = ["--gpu-architecture", "-arch"];

/// Whether the options name a real GPU, for which NVIDIA's library makes a cubin.
fn asks_for_cubin(options: &[CString]) -> bool {
    let (mut options, mut asks) = (as_text(options), false);
    while let Some(option) = options.next() {
        asks = value_of(&option, &ARCHITECTURE, &mut options).map_or(asks, |value| value.starts_with("sm_"));
    }
    asks
}
