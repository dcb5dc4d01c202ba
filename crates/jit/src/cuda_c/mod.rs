//! CUDA C through comgr: our headers for it, and the text that our NVRTC hands out in place of PTX.
//!
//! That text is the preprocessed source without our headers, after a first line that names its format and options.

use std::borrow::Cow;
use std::fmt::Write;

use crate::{Error, ErrorKind, Source, SourceOutput, Target};

/// Programs save the text, so every later release must read what follows this.
const FIRST_LINE: &str = "// cuhip CUDA C, format 1:";
/// The options that still matter after preprocessing. No others are taken from an image.
const KEPT_OPTIONS: [&str; 8] = [
    "-std=c++03",
    "-std=c++11",
    "-std=c++14",
    "-std=c++17",
    "-std=c++20",
    "-ffp-contract=off",
    "-fgpu-flush-denormals-to-zero",
    "-w",
];
/// The source is checked for this GPU, whichever will run it.
const CHECKED_FOR: &str = "gfx1100";
const NAME_PREFIX: &str = "__cuhip_name_";

const CORE: &str = "cuhip_cuda.h";
const HEADERS: [(&str, &str); 6] = [
    (CORE, include_str!("core.h")),
    ("cuhip_math.h", include_str!("math.h")),
    ("cuhip_threads.h", include_str!("threads.h")),
    ("cuhip_narrow.h", include_str!("narrow.h")),
    ("cuda_fp16.h", include_str!("fp16.h")),
    ("cuda_bf16.h", include_str!("bf16.h")),
];
/// The core has all that kernels use of these.
const EMPTY_HEADERS: [&str; 6] = [
    "cuda_runtime.h",
    "device_launch_parameters.h",
    "vector_types.h",
    "vector_functions.h",
    "math_constants.h",
    "device_functions.h",
];

/// The target for work that does not depend on one.
pub(crate) fn any_target() -> Target {
    CHECKED_FOR.parse().expect("the name is a known one")
}

/// A source that a program gave to the driver as an image.
pub(crate) fn source<'a>(name: &'a str, text: &'a [u8]) -> Source<'a> {
    let headers = HEADERS.into_iter().chain(EMPTY_HEADERS.map(|name| (name, "")));
    let mut options: Vec<String> =
        ["-std=c++17", "-fdeclspec", "-Wno-macro-redefined", "-include", CORE].map(String::from).into();
    // The hardware finds a flat access's address space before it adds the offset. With this, LLVM folds none.
    options.extend(["-Xclang", "-target-feature", "-Xclang", "+flat-segment-offset-bug"].map(String::from));
    if let Some(line) =
        text.strip_prefix(FIRST_LINE.as_bytes()).and_then(|rest| rest.split(|&byte| byte == b'\n').next())
    {
        options.extend(kept(String::from_utf8_lossy(line).split_whitespace()));
    }
    Source { name, text, headers: headers.map(|(name, text)| (name.into(), text.as_bytes().into())).collect(), options }
}

pub(crate) fn is_packed(text: &[u8]) -> bool {
    text.starts_with(FIRST_LINE.as_bytes())
}

fn kept<'a>(options: impl Iterator<Item = &'a str>) -> Vec<String> {
    // Our headers need C++11, which accepts nearly all that the older standard does.
    options.filter(|option| KEPT_OPTIONS[1..].contains(option)).map(String::from).collect()
}

/// A translation unit in CUDA C.
pub struct Unit<'a> {
    /// The file name in messages.
    pub name: &'a str,
    /// The text.
    pub text: &'a [u8],
    /// Headers by name. They take the place of any of ours with that name.
    pub headers: Vec<(String, &'a [u8])>,
    /// Options for clang. The macro `__CUHIP_DEFAULT_DEVICE__` makes unmarked functions device functions too.
    pub options: Vec<String>,
    /// Kernels, and addresses of variables, whose symbols are wanted.
    pub name_expressions: Vec<String>,
}

/// A checked unit, as an image for any GPU.
pub struct Packed {
    /// The image. It has no NUL, and strings in it keep the encoding of the source.
    pub text: Vec<u8>,
    /// The symbol for each name expression.
    pub lowered_names: Vec<String>,
    /// The compiler's warnings.
    pub log: String,
}

impl Unit<'_> {
    /// Preprocesses and checks the unit.
    pub fn pack(&self) -> Result<Packed, Error> {
        let mut text = self.text.to_vec();
        for (index, expression) in self.name_expressions.iter().enumerate() {
            text.extend(
                format!(
                    "\nextern \"C\" __device__ __attribute__((used)) const auto {NAME_PREFIX}{index} = {expression};"
                )
                .bytes(),
            );
        }
        let (mut whole, target) = (source(self.name, &text), any_target());
        let ours: Vec<_> = HEADERS
            .iter()
            .map(|header| header.0)
            .filter(|&name| self.headers.iter().all(|given| given.0 != name))
            .collect();
        whole.headers.retain(|(name, _)| self.headers.iter().all(|given| given.0 != *name));
        whole.headers.extend(self.headers.iter().map(|(name, text)| (Cow::from(&**name), Cow::from(*text))));
        whole.options.extend(self.options.iter().filter(|option| *option != KEPT_OPTIONS[0]).cloned());
        let expanded = whole.compile(&target, SourceOutput::Preprocessed)?;
        let mut packed = format!("{FIRST_LINE} {}\n", kept(self.options.iter().map(String::as_str)).join(" "));
        // Each byte travels as one character, so that no encoding is assumed.
        let expanded_text: String =
            expanded.bytes.iter().filter(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect();
        let body = without_headers(&expanded_text, &ours);
        if self.options.iter().any(|option| option == "-D__CUHIP_DEFAULT_DEVICE__") {
            let _ = write!(
                packed,
                "#pragma clang force_cuda_host_device begin\n{body}#pragma clang force_cuda_host_device end\n"
            );
        } else {
            packed += &body;
        }
        let packed: Vec<u8> = packed.chars().map(|character| character as u8).collect();
        let output = if self.name_expressions.is_empty() { SourceOutput::Bitcode } else { SourceOutput::Assembly };
        let checked = source(self.name, &packed).compile(&target, output)?;
        let assembly = String::from_utf8_lossy(&checked.bytes);
        let lowered_names = self.name_expressions.iter().enumerate().map(|(index, expression)| {
            let problem = || Error::new(ErrorKind::Rejected, format!("{expression:?} names no kernel or variable"));
            symbol_in(&assembly, index).ok_or_else(problem)
        });
        Ok(Packed {
            lowered_names: lowered_names.collect::<Result<_, _>>()?,
            text: packed,
            log: expanded.log + &checked.log,
        })
    }
}

/// Puts an `#include` back in place of each of our headers, which the line markers delimit.
fn without_headers(expanded: &str, ours: &[&str]) -> String {
    let (mut result, mut depth) = (String::new(), 0);
    for line in expanded.lines() {
        let marker = line
            .strip_prefix("# ")
            .and_then(|rest| rest.split_once(" \""))
            .and_then(|(number, rest)| Some((number, rest.rsplit_once('"')?)));
        let Some((number, (path, flags))) = marker else {
            result.extend([line, "\n"].into_iter().filter(|_| depth == 0));
            continue;
        };
        // comgr keeps the headers that it is given in a new folder each time.
        let name = path
            .split_once("/comgr-")
            .and_then(|(_, rest)| rest.split_once("/include/"))
            .map_or(path, |(_, name)| name);
        match flags.split_whitespace().next() {
            Some("1") if depth == 0 && ours.contains(&name) => {
                result.extend(["#include <", name, ">\n"].into_iter().filter(|_| name != CORE));
                depth = 1;
            }
            Some("1") if depth != 0 => depth += 1,
            Some("2") if depth != 0 => depth -= 1,
            _ => {}
        }
        if depth == 0 && !name.starts_with('<') && !name.ends_with("/source.hip") && number != "0" {
            let _ = writeln!(result, "#line {number} \"{name}\"");
        }
    }
    result
}

/// The symbol whose address the variable for a name expression holds.
fn symbol_in(assembly: &str, index: usize) -> Option<String> {
    let label = format!("{NAME_PREFIX}{index}:");
    let value =
        assembly.lines().skip_while(|line| !line.starts_with(&label)).nth(1)?.trim().strip_prefix(".quad")?.trim();
    Some(value.to_owned()).filter(|symbol| !symbol.starts_with(|c: char| c.is_ascii_digit()))
}
