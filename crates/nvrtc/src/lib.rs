//! A `libnvrtc` whose output the cuhip driver can load.
//!
//! If NVIDIA's library is present, `fronted` has it make PTX where a cubin is asked for. Otherwise `own` checks the
//! source with comgr, and hands it out as text that the driver compiles for whichever GPU loads it.

mod exports;
mod fronted;
mod own;

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::LazyLock;

use cuhip_front::{Nvidia, Search, Status, Strings};

const INVALID_INPUT: Status = 3;
const INVALID_PROGRAM: Status = 4;
const INVALID_OPTION: Status = 5;
const COMPILATION: Status = 6;
const BUILTIN_OPERATION_FAILURE: Status = 7;
const NO_NAME_EXPRESSIONS_AFTER_COMPILATION: Status = 8;
const NO_LOWERED_NAMES_BEFORE_COMPILATION: Status = 9;
const NAME_EXPRESSION_NOT_VALID: Status = 10;
const INTERNAL_ERROR: Status = 11;
const NO_PCH_CREATE_ATTEMPTED: Status = 13;
const CANCELLED: Status = 16;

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
    headers: Strings,
    header_names: Strings,
    name_expressions: Vec<CString>,
}

/// What a compile leaves, even a failed one.
#[derive(Default)]
struct Output {
    log: Vec<u8>,
    /// With its terminator, or empty.
    text: Vec<u8>,
    lto_ir: Vec<u8>,
    /// How making a precompiled header went, and the heap that it needs.
    precompiled: Option<(Result<(), Status>, usize)>,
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
fn asks_for_cubin(options: &Strings) -> bool {
    let (mut options, mut asks) = (options.lossy(), false);
    while let Some(option) = options.next() {
        asks = value_of(&option, &ARCHITECTURE, &mut options).map_or(asks, |value| value.starts_with("sm_"));
    }
    asks
}
