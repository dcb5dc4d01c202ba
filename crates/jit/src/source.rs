//! HIP and CUDA C source through comgr: to bitcode, to a relocatable object, to a code object.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::{Component, Path};

use cuhip_rocm::comgr::{Action, Kind, Language};

use crate::worker::{Input, Job, Step};
use crate::{Error, ErrorKind, Output, Target, cache, cuda_c};

/// A translation unit in HIP C++. comgr brings no headers, not even for `__global__`.
#[derive(Clone, Debug, Default)]
pub struct Source<'a> {
    /// The file name in messages and `__FILE__`.
    pub name: &'a str,
    /// The text.
    pub text: &'a [u8],
    /// Headers, by the names that `#include` and `-include` use. A name may have folders, but no `..`.
    pub headers: Vec<(Cow<'a, str>, Cow<'a, [u8]>)>,
    /// Options for clang. They come after ours, so they win.
    pub options: Vec<String>,
}

/// How far to take a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceOutput {
    /// Text with its headers and macros expanded.
    Preprocessed,
    /// Bitcode that holds what it needs of the device libraries.
    Bitcode,
    /// Assembly text.
    Assembly,
    /// A code object.
    CodeObject,
}

const COMMON: [&str; 2] = ["-O3", "-mcode-object-version=5"];

impl<'a> Source<'a> {
    /// A source that a program gave to the driver. It is CUDA C unless it asks for HIP's headers or names.
    pub(crate) fn from_image(text: &'a [u8]) -> Self {
        // The file's name would be part of the cache key. Messages start with it anyway.
        let name = "source";
        const BUILT_IN: &str = "hiprtc_runtime.h";
        const COVERED: [&str; 3] = ["hip/hip_runtime.h", "hip/hip_fp16.h", "hip/hip_vector_types.h"];
        let words = String::from_utf8_lossy(text);
        let is_hip =
            !cuda_c::is_packed(text) && ["<hip/", "\"hip/", "hipThreadIdx_"].iter().any(|mark| words.contains(mark));
        let Some(header) = is_hip.then(cuhip_rocm::hiprtc::header).flatten() else { return cuda_c::source(name, text) };
        let headers = COVERED.map(|name| (name, &[][..])).into_iter().chain([(BUILT_IN, header)]);
        let options = ["-D__HIPCC_RTC__", "-std=c++17", "-include", BUILT_IN].map(String::from).into();
        Self { name, text, headers: headers.map(|(name, text)| (name.into(), text.into())).collect(), options }
    }

    /// Compiles in a worker. The result is cached, unless it may depend on files. A rejection's message is the log.
    pub fn compile(&self, target: &Target, output: SourceOutput) -> Result<Output, Error> {
        let mut job = Job::new(&target.without_features(), self.inputs()?, self.steps(output));
        let subject = format!("source for {}", target.processor());
        if !self.may_read_files() {
            return cache::run(&subject, &job);
        }
        job.directory = std::env::current_dir().ok().map(Into::into);
        cache::announced(&subject, || job.run(&subject))
    }

    fn inputs(&self) -> Result<Vec<Input>, Error> {
        // comgr writes each input to a file of its name, so the user's name goes in a directive.
        let text = self.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(self.text);
        let bytes = [format!("#line 1 \"{}\"\n", escaped(self.name)).as_bytes(), text].concat();
        let mut inputs = vec![Input { kind: Kind::Source, name: "source.hip".into(), bytes }];
        for (name, text) in &self.headers {
            let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
            if name.is_empty() || !Path::new(&**name).components().all(stays_inside) {
                let problem = format!("the header name {name:?} must be a relative path with no `..`");
                return Err(Error::new(ErrorKind::Rejected, problem));
            }
            inputs.push(Input { kind: Kind::Include, name: name.to_string(), bytes: text.to_vec() });
        }
        Ok(inputs)
    }

    fn steps(&self, output: SourceOutput) -> Vec<Step> {
        let front_end = |action, extra: &[&str]| {
            let mut step = Step::new(action, &[&COMMON, &["-nogpuinc"][..], extra].concat()).in_language(Language::Hip);
            step.options.extend(self.options.iter().cloned());
            step
        };
        let bitcode = front_end(Action::SourceWithLibrariesToBitcode, &[]);
        match output {
            // comgr 2's own action for this does not work with HIP.
            SourceOutput::Preprocessed => {
                vec![front_end(Action::SourceToBitcode, &["-nogpulib", "-E", "-Qunused-arguments"])]
            }
            SourceOutput::Bitcode => vec![bitcode],
            SourceOutput::Assembly => vec![bitcode, Step::new(Action::BitcodeToAssembly, &COMMON)],
            SourceOutput::CodeObject => {
                vec![bitcode, Step::new(Action::BitcodeToRelocatable, &COMMON), Step::new(Action::LinkExecutable, &[])]
            }
        }
    }

    /// Whether an option or a path in the text could bring in a file of the user's, which the key would not cover.
    fn may_read_files(&self) -> bool {
        let is_given = |name: &String| self.headers.iter().any(|(given, _)| given == name);
        let names_files = |(at, option): (usize, &String)| match option.as_str() {
            "-include" => !self.options.get(at + 1).is_some_and(is_given),
            option => ["-I", "-i", "--include", "@"].iter().any(|start| option.starts_with(start)),
        };
        let has_path = |text: &[u8]| String::from_utf8_lossy(text).lines().any(includes_by_path);
        self.options.iter().enumerate().any(names_files)
            || has_path(self.text)
            || self.headers.iter().any(|(_, text)| has_path(text))
    }
}

/// Whether a directive holds a path that leaves the compiler's folders. A `#define` counts, since it may be included.
fn includes_by_path(line: &str) -> bool {
    let is_path = |name: &str| name.starts_with('/') || name.contains("../");
    line.trim_start().starts_with('#') && line.split(['"', '<']).skip(1).any(is_path)
}

/// `text` as the inside of a C string.
fn escaped(text: &str) -> String {
    text.bytes().fold(String::new(), |mut out, byte| {
        let is_plain = (byte.is_ascii_graphic() || byte == b' ') && !b"\"\\?".contains(&byte);
        let _ = if is_plain { out.write_char(byte.into()) } else { write!(out, "\\{byte:03o}") };
        out
    })
}
