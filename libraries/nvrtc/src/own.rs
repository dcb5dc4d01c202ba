//! A compile without NVIDIA's library.

use cuhip_jit::ErrorKind;
use cuhip_jit::cuda_c::{Division, Settings, Unit};

use crate::prelude::*;
use crate::{ARCHITECTURE, Input, Outcome, as_text, asks_for_cubin, value_of};

/// These ask for limits, permissions or forms of messages, and cannot make a result wrong.
const HINTS: &str = "--restrict -restrict --extra-device-vectorization -extra-device-vectorization --minimal -minimal \
    --no-cache -no-cache --no-source-include -no-source-include --display-error-number -err-no --no-display-error-number \
    -no-err-no --pch -pch --modify-stack-limit -modify-stack-limit --expt-relaxed-constexpr -expt-relaxed-constexpr";
const HINTS_WITH_VALUES: &str = "--maxrregcount -maxrregcount --dopt -dopt --ptxas-options -Xptxas --diag-suppress \
    -diag-suppress --diag-warn -diag-warn --split-compile -split-compile --Ofast-compile -Ofc --brief-diagnostics \
    -brief-diag --jump-table-density -jtd --frandom-seed -frandom-seed --optimization-info -opt-info";

/// The options that `--use_fast_math` gives a default to.
#[derive(Default)]
struct Precision {
    flushes: Option<bool>,
    exact_division: Option<bool>,
    exact_roots: Option<bool>,
}

/// Applies one option, which may take its value from `rest`. It gives `None` if we have no such option or value.
fn apply(
    option: &str,
    rest: &mut impl Iterator<Item = String>,
    settings: &mut Settings,
    precision: &mut Precision,
) -> Option<()> {
    let mut value = |names: &[&str]| {
        let joined = || option.strip_prefix(names.get(1).filter(|short| short.len() == 2)?).map(String::from);
        value_of(option, names, rest).or_else(joined)
    };
    if let Some(definition) = value(&["--define-macro", "-D"]) {
        let (name, meaning) = definition.split_once('=').unwrap_or((&definition, "1"));
        settings.macros.push((name.into(), Some(meaning.into())));
    } else if let Some(name) = value(&["--undefine-macro", "-U"]) {
        settings.macros.push((name, None));
    } else if let Some(folder) = value(&["--include-path", "-I"]) {
        settings.include_paths.push(folder);
    } else if let Some(name) = value(&["--pre-include", "-include"]) {
        settings.first_headers.push(name);
    } else if let Some(name) = value(&["--std", "-std"]) {
        // Our headers need C++11, which accepts nearly all that the older standard does.
        let name = name.replace("c++03", "c++11");
        settings.standard = ["c++11", "c++14", "c++17", "c++20"].contains(&&*name).then_some(name)?;
    } else if let Some(name) = value(&ARCHITECTURE) {
        settings.architecture = name.strip_prefix("sm_").or(name.strip_prefix("compute_"))?.into();
        settings.architecture.strip_suffix(['a', 'f']).unwrap_or(&settings.architecture).parse::<u16>().ok()?;
    } else if let Some(choice) = value(&["--fmad", "-fmad"]) {
        settings.fuses = choice.parse().ok()?;
    } else if let Some(choice) = value(&["--ftz", "-ftz"]) {
        precision.flushes = Some(choice.parse().ok()?);
    } else if let Some(choice) = value(&["--prec-div", "-prec-div"]) {
        precision.exact_division = Some(choice.parse().ok()?);
    } else if let Some(choice) = value(&["--prec-sqrt", "-prec-sqrt"]) {
        precision.exact_roots = Some(choice.parse().ok()?);
    } else if let Some(choice) = value(&["--relocatable-device-code", "-rdc"]) {
        settings.is_relocatable = choice.parse().ok()?;
    } else if let Some(choice) = value(&["--builtin-move-forward", "-builtin-move-forward"]) {
        settings.has_move_and_forward = choice.parse().ok()?;
    } else if let Some(choice) = value(&["--builtin-initializer-list", "-builtin-initializer-list"]) {
        settings.has_initializer_list = choice.parse().ok()?;
    } else if value(&HINTS_WITH_VALUES.split(' ').collect::<Vec<_>>()).is_none() {
        *match option {
            "-w" | "--disable-warnings" => &mut settings.is_quiet,
            "-default-device" | "--device-as-default-execution-space" => &mut settings.is_device_by_default,
            "-use_fast_math" | "--use_fast_math" => &mut settings.has_fast_maths,
            "-device-int128" | "--device-int128" => &mut settings.has_int128,
            "-dc" | "--device-c" | "-ewp" | "--extensible-whole-program" => &mut settings.is_relocatable,
            "-G" | "--device-debug" | "-lineinfo" | "--generate-line-info" => &mut settings.keeps_places,
            _ => return HINTS.split(' ').chain(["-dw", "--device-w", ""]).any(|hint| hint == option).then_some(()),
        } = true;
    }
    Some(())
}

/// What the options say, or what is wrong with one.
fn settings(options: &[CString]) -> std::result::Result<Settings, String> {
    if let Some(option) = options.iter().find(|option| option.to_str().is_err()) {
        return Err(format!("{option:?} must be UTF-8"));
    }
    let (mut settings, mut precision) = (Settings::default(), Precision::default());
    let mut rest = as_text(options).map(|option| option.trim().to_owned());
    while let Some(option) = rest.next() {
        apply(&option, &mut rest, &mut settings, &mut precision)
            .ok_or_else(|| format!("{option:?} is not an option that cuhip has"))?;
    }
    let is_fast = settings.has_fast_maths;
    settings.arithmetic.flushes = precision.flushes.unwrap_or(is_fast);
    settings.arithmetic.approximates_roots = !precision.exact_roots.unwrap_or(!is_fast);
    if !precision.exact_division.unwrap_or(!is_fast) {
        settings.arithmetic.division = if is_fast { Division::Approximate } else { Division::FullRange };
    }
    settings.is_whole = asks_for_cubin(options) && !settings.is_relocatable;
    Ok(settings)
}

pub fn compile(input: &Input, options: &[CString], output: &mut Outcome) -> Result {
    cuhip_jit::send_jobs_through(cuhip_bridge::compile);
    let settings = settings(options).map_err(|problem| {
        output.log = format!("nvrtc: error: {problem} without NVIDIA's NVRTC\n").into();
        Error::new(NVRTC_ERROR_INVALID_OPTION, "the log names the option")
    })?;
    let unit = Unit {
        name: &input.name.to_string_lossy(),
        text: input.source.as_bytes(),
        headers: as_text(&input.header_names).zip(input.headers.iter().map(|text| text.as_bytes())).collect(),
        settings,
        name_expressions: as_text(&input.name_expressions).collect(),
    };
    let compiled = unit.compile().map_err(|error| {
        output.log = error.message.into();
        let is_at_fault = error.kind == ErrorKind::Rejected;
        Error::new(
            if is_at_fault { NVRTC_ERROR_COMPILATION } else { NVRTC_ERROR_BUILTIN_OPERATION_FAILURE },
            "see the log",
        )
    })?;
    let lowered = compiled.lowered_names.into_iter().map(|name| CString::new(name).unwrap_or_default());
    output.lowered_names = input.name_expressions.iter().cloned().zip(lowered).collect();
    (output.log, output.text) = (compiled.log.into(), [compiled.ptx, vec![0]].concat());
    Ok(())
}
