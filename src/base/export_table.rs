//! `cuGetExportTable`, which NVIDIA's own libraries call for their private interfaces.

use std::path::Path;

use crate::prelude::*;

/// These carry on when they are refused.
const HARMLESS: [&str; 4] = ["libnvrtc", "libnvJitLink", "libnvvm", "libnvfatbin"];

/// For this function's refusal, adds who asked to the reason, and keeps quiet if nothing is lost.
#[inline]
pub fn explain(symbol: &str, error: &Error) -> Option<Error> {
    (symbol == "cuGetExportTable").then(|| refusal(&error.reason))
}

#[cold]
fn refusal(reason: &str) -> Error {
    let caller = crate::system::caller().unwrap_or_else(|| "a library".into());
    let name = Path::new(&caller).file_name().unwrap_or_default().to_string_lossy();
    let message = format!(
        "{caller} has NVIDIA's own CUDA runtime, which cannot run here. {reason} `cuhip run` puts ours in its place, \
         but for a stripped file it needs the libcudart_static.a that was linked: install that, or name it in \
         CUHIP_CUDART_ARCHIVE. `cuhip check` says more."
    );
    Error { is_loud: !HARMLESS.iter().any(|start| name.starts_with(start)), ..Error::unsupported(message) }
}
