//! HIP source through comgr: to bitcode, to a relocatable object, to a code object.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::{Component, Path};
use std::time::Instant;

use cuhip_rocm::comgr::{Action, Kind, Language};
use memchr::memmem;
use once_cell::unsync::OnceCell;

use crate::worker::{Input, Job, Read, Step};
use crate::{Error, ErrorKind, Output, Target, cache};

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
const HIP_BUILT_IN: &str = "hiprtc_runtime.h";
/// The built-in header has all that kernels use of these.
pub(crate) const HIP_HEADERS: [&str; 3] = ["hip/hip_runtime.h", "hip/hip_fp16.h", "hip/hip_vector_types.h"];

impl<'a> Source<'a> {
    /// A source with hiprtc's header, if this ROCm has that.
    pub(crate) fn in_hip(name: &'a str, text: &'a [u8]) -> Self {
        let header = cuhip_rocm::hiprtc::header().unwrap_or_default();
        let headers = HIP_HEADERS.map(|name| (name, &[][..])).into_iter().chain([(HIP_BUILT_IN, header)]);
        let options =
            ["-D__HIPCC_RTC__", "-std=c++17", "-Wno-macro-redefined", "-include", HIP_BUILT_IN].map(String::from);
        let options =
            options.into_iter().chain(hip_names().map(|(name, meaning)| format!("-D{name}={meaning}"))).collect();
        Self { name, text, headers: headers.map(|(name, text)| (name.into(), text.into())).collect(), options }
    }

    /// Compiles in a worker, unless the cache has the result. A rejection's message is the log.
    ///
    /// The preprocessor says which files a source reads. One that reads none is known by its text from then on. Any other
    /// is preprocessed each time, since a new file can hide the one that was read before.
    pub fn compile(&self, target: &Target, output: SourceOutput) -> Result<Output, Error> {
        let subject = format!("source for {}", target.processor());
        let (inputs, steps) = (self.inputs()?, self.steps(output));
        let run = |output| {
            let mut job = Job::new(&target.without_features(), self.inputs()?, self.steps(output));
            job.directory = std::env::current_dir().ok().map(Into::into);
            job.run_reading(&subject)
        };
        let expanded = OnceCell::new();
        let expand = || expanded.get_or_try_init(|| run(SourceOutput::Preprocessed));
        let finish = || if output == SourceOutput::Preprocessed { expand().cloned() } else { run(output) };
        let key = |read: Option<Read>| ("source", target.processor(), &inputs, &steps, read);

        if !self.asks_whether_files_exist() {
            // An empty entry stands for a source that reads files.
            let alone = || Ok(if expand()?.1 == Read::Nothing { finish()?.0 } else { Output::default() });
            let output = cache::output(&subject, key(None), alone)?;
            if !output.bytes.is_empty() {
                return Ok(output);
            }
        }
        let (start, before, mut unfit) = (Instant::now(), expand()?.1, None);
        let cached = cache::output(&subject, key(Some(before)), || match finish()? {
            (output, after) if after == before && after != Read::Unknown => Ok(output),
            (output, _) => {
                unfit = Some(output);
                Err(Error::new(ErrorKind::CompilerFailed, "its files have changed, so the result must not be kept"))
            }
        });
        unfit.inspect(|_| cache::announce(&subject, start)).map_or(cached, Ok)
    }

    /// The compiler does not list the files that it has looked for in vain.
    pub(crate) fn asks_whether_files_exist(&self) -> bool {
        let headers = self.headers.iter().filter(|(name, _)| name != HIP_BUILT_IN).map(|(_, text)| &**text);
        let mut texts = headers.chain(self.options.iter().map(String::as_bytes)).chain([self.text]);
        texts.any(|text| mentions(text, &["__has_include", "__has_embed"]))
    }

    pub(crate) fn inputs(&self) -> Result<Vec<Input>, Error> {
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
}

/// HIP's own names for the built-in variables, which hiprtc's header may lack, with their meanings.
pub(crate) fn hip_names() -> impl Iterator<Item = (String, String)> {
    let names =
        [("ThreadIdx", "threadIdx"), ("BlockIdx", "blockIdx"), ("BlockDim", "blockDim"), ("GridDim", "gridDim")];
    names
        .into_iter()
        .flat_map(|(hip, cuda)| ['x', 'y', 'z'].map(|axis| (format!("hip{hip}_{axis}"), format!("{cuda}.{axis}"))))
}

pub(crate) fn mentions(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| memmem::find(text, word.as_bytes()).is_some())
}

/// `text` as the inside of a C string.
fn escaped(text: &str) -> String {
    text.bytes().fold(String::new(), |mut out, byte| {
        let is_plain = (byte.is_ascii_graphic() || byte == b' ') && !b"\"\\?".contains(&byte);
        let _ = if is_plain { out.write_char(byte.into()) } else { write!(out, "\\{byte:03o}") };
        out
    })
}
