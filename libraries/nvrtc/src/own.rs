//! A compile without NVIDIA's library.

use cuhip_jit::ErrorKind;
use cuhip_jit::cuda_c::Unit;

use crate::prelude::*;
use crate::{ARCHITECTURE, Input, Outcome, as_text, value_of};

/// These ask for debug information, limits or permissions, and cannot make a result wrong.
const HINTS: &str = "-G --device-debug -lineinfo --generate-line-info --use_fast_math -use_fast_math --restrict -restrict \
    --extra-device-vectorization -extra-device-vectorization --minimal -minimal --device-int128 -device-int128 --no-cache \
    --no-source-include -no-source-include --display-error-number -err-no --no-display-error-number -no-err-no --pch -pch";
const HINTS_WITH_VALUES: [&str; 21] = [
    "--maxrregcount",
    "-maxrregcount",
    "--dopt",
    "-dopt",
    "--ptxas-options",
    "-Xptxas",
    "--prec-sqrt",
    "-prec-sqrt",
    "--prec-div",
    "-prec-div",
    "--diag-suppress",
    "-diag-suppress",
    "--diag-warn",
    "-diag-warn",
    "--split-compile",
    "-split-compile",
    "--Ofast-compile",
    "-Ofc",
    "--builtin-move-forward",
    "--builtin-initializer-list",
    "--brief-diagnostics",
];
/// NVRTC's two names for an option with a value, and clang's.
const RENAMED: [([&str; 2], &str); 5] = [
    (["--define-macro", "-D"], "-D"),
    (["--undefine-macro", "-U"], "-U"),
    (["--include-path", "-I"], "-I"),
    (["--pre-include", "-include"], "-include"),
    (["--std", "-std"], "-std="),
];

/// Clang's options for NVRTC's, or the first that has no counterpart.
fn translate(options: &[CString]) -> std::result::Result<Vec<String>, String> {
    let (mut rest, mut translated) = (as_text(options).map(|option| option.trim().to_owned()), Vec::new());
    while let Some(option) = rest.next() {
        let mut value = |names: &[&str]| value_of(&option, names, &mut rest);
        if let Some((name, value)) = RENAMED.iter().find_map(|(names, clang)| Some((*clang, value(names)?))) {
            translated.extend(if name.ends_with('=') {
                vec![format!("{name}{value}")]
            } else {
                vec![name.into(), value]
            });
        } else if let Some(name) = value(&ARCHITECTURE) {
            let number = name
                .strip_prefix("sm_")
                .or(name.strip_prefix("compute_"))
                .map(|number| number.trim_end_matches(['a', 'f']));
            let number: u32 = number.and_then(|number| number.parse().ok()).ok_or(option)?;
            translated.push(format!("-D__CUDA_ARCH__={number}0"));
        } else if let Some(value) = value(&["--fmad", "-fmad"]) {
            translated.extend((value == "false").then(|| "-ffp-contract=off".into()));
        } else if let Some(value) = value(&["--ftz", "-ftz"]) {
            translated.extend((value == "true").then(|| "-fgpu-flush-denormals-to-zero".into()));
        } else if value(&["--relocatable-device-code", "-rdc"]).or_else(|| value(&HINTS_WITH_VALUES)).is_some() {
            // Source is always linked as source, so it needs no other form.
        } else if matches!(&*option, "-w" | "--disable-warnings") {
            translated.push("-w".into());
        } else if matches!(&*option, "-default-device" | "--device-as-default-execution-space") {
            translated.push("-D__CUHIP_DEFAULT_DEVICE__".into());
        } else if ["-D", "-U", "-I"].iter().any(|start| option.starts_with(start)) {
            translated.push(option);
        } else if !HINTS.split(' ').chain(["-dc", "--device-c", "-dw", "--device-w", ""]).any(|hint| hint == option) {
            return Err(option);
        }
    }
    Ok(translated)
}

pub fn compile(input: &Input, options: &[CString], output: &mut Outcome) -> Result {
    cuhip_jit::send_jobs_through(cuhip_bridge::compile);
    if let Some(option) = options.iter().find(|option| option.to_str().is_err()) {
        output.log = format!("nvrtc: error: {option:?} must be UTF-8 without NVIDIA's NVRTC\n").into();
        return Err(Error::new(NVRTC_ERROR_INVALID_OPTION, "the log names the option"));
    }
    let options = translate(options).map_err(|option| {
        output.log =
            format!("nvrtc: error: {option:?} is not an option that cuhip has without NVIDIA's NVRTC\n").into();
        Error::new(NVRTC_ERROR_INVALID_OPTION, "the log names the option")
    })?;
    let unit = Unit {
        name: &input.name.to_string_lossy(),
        text: input.source.as_bytes(),
        headers: as_text(&input.header_names).zip(input.headers.iter().map(|text| text.as_bytes())).collect(),
        options,
        name_expressions: input.name_expressions.iter().map(|name| name.to_string_lossy().into_owned()).collect(),
    };
    let packed = unit.pack().map_err(|error| {
        output.log = error.message.into();
        let is_at_fault = error.kind == ErrorKind::Rejected;
        Error::new(
            if is_at_fault { NVRTC_ERROR_COMPILATION } else { NVRTC_ERROR_BUILTIN_OPERATION_FAILURE },
            "see the log",
        )
    })?;
    let lowered = packed.lowered_names.into_iter().map(|name| CString::new(name).unwrap_or_default());
    output.lowered_names = input.name_expressions.iter().cloned().zip(lowered).collect();
    (output.log, output.text) = (packed.log.into(), [packed.text, vec![0]].concat());
    Ok(())
}
