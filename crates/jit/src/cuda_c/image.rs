//! Source that is given to the driver as an image.

use super::tokens::tokens;
use super::{Settings, Unit};
use crate::source::{HIP_HEADERS, hip_names, mentions};
use crate::{Error, Output, Source};

/// Our NVRTC once handed out preprocessed source after this, and options. Programs have saved that text.
const FORMAT_1: &str = "// cuhip CUDA C, format 1:";
/// The names that the headers of that time have left in it.
const FORMAT_1_NAMES: [(&str, &str); 2] =
    [("__cuhip_sync_block", "__syncthreads"), ("amdgpu_flat_work_group_size(least, most)", "launch_bounds(most)")];
/// Only AMD's compiler has what starts with one of these.
const AMD_NAMES: [&str; 5] = ["__builtin_amdgcn_", "__ockl_", "__ocml_", "__hip_atomic_", "amdgpu_kernel"];

/// The file's name would be part of the cache key. Messages start with it anyway.
const NAME: &str = "source";

fn unit(text: &[u8]) -> Unit<'_> {
    let mut settings = Settings { keeps_places: true, keeps_functions: true, has_int128: true, ..Settings::default() };
    if let Some(rest) = text.strip_prefix(FORMAT_1.as_bytes()) {
        settings.macros.extend(FORMAT_1_NAMES.map(|(name, meaning)| (name.into(), Some(meaning.into()))));
        (settings.has_move_and_forward, settings.has_initializer_list) = (false, false);
        for option in String::from_utf8_lossy(rest.split(|&byte| byte == b'\n').next().unwrap_or_default()).split(' ') {
            match option {
                "-std=c++11" | "-std=c++14" | "-std=c++17" | "-std=c++20" => settings.standard = option[5..].into(),
                "-ffp-contract=off" => settings.fuses = false,
                "-fgpu-flush-denormals-to-zero" => settings.arithmetic.flushes = true,
                "-w" => settings.is_quiet = true,
                _ => {}
            }
        }
    }
    Unit { name: NAME, text, headers: Vec::new(), settings, name_expressions: Vec::new() }
}

/// The preprocessor decides, so that comments, strings and branches that are not taken count for nothing.
fn is_hip(text: &[u8]) -> bool {
    const SIGN: &str = "cuhip has found HIP";
    if !mentions(text, &[&["hip/", "hipThread", "hipBlock", "hipGrid"], &AMD_NAMES[..]].concat()) {
        return false;
    }
    let (mut probe, alarm) = (unit(text), format!("_Pragma(\"GCC warning \\\"{SIGN}\\\"\")"));
    probe.settings.is_quiet = false;
    probe.headers.extend(HIP_HEADERS.map(|name| (name.into(), alarm.as_bytes())));
    probe.settings.macros.extend(hip_names().map(|(name, _)| (name, Some(alarm.clone()))));
    let is_amds = |token: &[u8]| AMD_NAMES.iter().any(|start| token.starts_with(start.as_bytes()));
    match probe.expanded() {
        Ok(Output { bytes, log }) => log.contains(SIGN) || tokens(&bytes).any(is_amds),
        Err(error) => error.message.contains(SIGN),
    }
}

/// The PTX for a source, unless it is HIP.
pub(crate) fn to_ptx(text: &[u8]) -> Result<Option<Output>, Error> {
    (!is_hip(text)).then(|| unit(text).translated()).transpose()
}

/// A source as AMD's compiler takes it.
pub(crate) fn as_hip(text: &[u8]) -> Source<'_> {
    let mut source = Source::in_hip(NAME, text);
    source.options.push(format!("-D{}={}", FORMAT_1_NAMES[0].0, FORMAT_1_NAMES[0].1));
    source
}
