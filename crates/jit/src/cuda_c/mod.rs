//! CUDA C to PTX, without NVIDIA's compiler. From there on it means what NVIDIA's PTX means.
//!
//! comgr's clang preprocesses the source with our `headers`. `dialect` rewrites what only NVRTC accepts. Clang then makes
//! optimised IR for `nvptx64`, and `cuhip_ptxgen` writes PTX from that and from the IR of `library.hip`.

mod dialect;
mod headers;
pub(crate) mod image;
mod tokens;

use std::path::Path;

use cuhip_ptx::{Diagnostic, LinkInput, Module};
pub use cuhip_ptxgen::Division;
use cuhip_ptxgen::{NAME_PREFIX, Ptx};
use cuhip_rocm::comgr::{Action, Kind, Language};
use once_cell::unsync::OnceCell;

use crate::worker::{self, Input, Job, Read, Step};
use crate::{Error, ErrorKind, Output, Source, Target, cache, ptx_target};

const SUBJECT: &str = "CUDA C to PTX";
/// In the PTX, a line that starts with this gives the symbol of a name expression.
const LOWERED_NAME: &str = "// name expression: ";

/// comgr asks for an AMD GPU. These come later on the command line, and win.
const FOR_NVPTX: [&str; 6] = ["-triple", "nvptx64-nvidia-cuda", "-target-cpu", "sm_86", "-target-feature", "+ptx80"];
const FRONT_END: &str = "-nogpuinc -nostdinc -fdeclspec -Wno-macro-redefined -Wno-builtin-macro-redefined";
/// Without this, clang leaves the macros in `#pragma unroll` unexpanded.
const PREPROCESS: &str = "-E -fms-extensions";
/// Programs count on NVIDIA's compiler not to use types against their aliasing, and pass unset values to shuffles.
const TO_IR: &str = "-S -O3 -Xclang -disable-llvm-passes -gline-tables-only -fdebug-compilation-dir=. -gno-column-info \
    -fno-strict-aliasing -fno-strict-return -fno-jump-tables -Xclang -no-enable-noundef-analysis";
/// It also inlines nearly everything.
const OPTIMISE: &str = "-S -O3 -fno-vectorize -fno-slp-vectorize -mllvm -inline-threshold=10000";
/// NVRTC accepts all of these, most of them silently.
const ACCEPTED: &str = "c++11-narrowing register gnu-line-marker cuda-compat unused-value asm-operand-widths \
    missing-template-arg-list-after-template-kw unknown-warning-option invalid-constexpr deprecated-declarations \
    reserved-user-defined-literal enum-constexpr-conversion deprecated-literal-operator writable-strings \
    c++14-extensions c++17-extensions c++20-extensions unknown-attributes user-defined-literals pointer-bool-conversion";

/// The target for work that does not depend on one.
pub(crate) fn any_target() -> Target {
    "gfx1100".parse().expect("the name is a known one")
}

/// What NVRTC's options say.
#[derive(Clone, Debug, Hash)]
pub struct Settings {
    /// Such as `86` or `90a`.
    pub architecture: String,
    /// Such as `c++17`.
    pub standard: String,
    /// Each name with its value, or with none to undefine it.
    pub macros: Vec<(String, Option<String>)>,
    /// Where headers are looked for.
    pub include_paths: Vec<String>,
    /// Headers that are read before the program.
    pub first_headers: Vec<String>,
    /// How `f32` is computed. Its target is not used.
    pub arithmetic: cuhip_ptxgen::Options,
    /// Whether a product and a sum may become one operation.
    pub fuses: bool,
    /// Whether `sinf` and its kin are their intrinsics.
    pub has_fast_maths: bool,
    /// Whether functions that are not marked are device functions.
    pub is_device_by_default: bool,
    /// Whether the program is meant to be linked.
    pub is_relocatable: bool,
    /// Whether unused functions stay even if it is not.
    pub keeps_functions: bool,
    /// Whether it must define all that it uses.
    pub is_whole: bool,
    /// Whether headers are told of `__int128`.
    pub has_int128: bool,
    /// Whether `std::move` and `std::forward` are built in.
    pub has_move_and_forward: bool,
    /// Whether `std::initializer_list` is.
    pub has_initializer_list: bool,
    /// Whether the PTX says which line each instruction came from.
    pub keeps_places: bool,
    /// Whether warnings are left out.
    pub is_quiet: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            architecture: "86".into(),
            standard: "c++17".into(),
            macros: Vec::new(),
            include_paths: Vec::new(),
            first_headers: Vec::new(),
            arithmetic: cuhip_ptxgen::Options::default(),
            fuses: true,
            has_fast_maths: false,
            is_device_by_default: false,
            is_relocatable: false,
            keeps_functions: false,
            is_whole: false,
            has_int128: false,
            has_move_and_forward: true,
            has_initializer_list: true,
            keeps_places: false,
            is_quiet: false,
        }
    }
}

/// A translation unit in CUDA C.
pub struct Unit<'a> {
    /// The file name in messages. Quoted includes are looked for beside it.
    pub name: &'a str,
    /// The text.
    pub text: &'a [u8],
    /// Headers by name. They take the place of any of ours with that name.
    pub headers: Vec<(String, &'a [u8])>,
    /// The options.
    pub settings: Settings,
    /// Kernels, and addresses of variables, whose symbols are wanted.
    pub name_expressions: Vec<String>,
}

/// A compiled unit.
pub struct Compiled {
    /// PTX text with no NUL.
    pub ptx: Vec<u8>,
    /// The symbol for each name expression.
    pub lowered_names: Vec<String>,
    /// The compiler's warnings.
    pub log: String,
}

impl Unit<'_> {
    /// Compiles the unit, unless the cache has it. A kernel that cuhip cannot run is an error here.
    pub fn compile(&self) -> Result<Compiled, Error> {
        let Output { bytes, log } = self.cached(true)?;
        let lines = bytes.split(|&byte| byte == b'\n');
        let names = lines.map_while(|line| line.strip_prefix(LOWERED_NAME.as_bytes()));
        let lowered_names = names.map(|name| String::from_utf8_lossy(name).into_owned()).collect();
        Ok(Compiled { ptx: bytes, lowered_names, log })
    }

    /// The same, but such a kernel is left to fail its own lookup.
    fn translated(&self) -> Result<Output, Error> {
        self.cached(false)
    }

    /// A source that reads no file is known by its text. Any other is preprocessed each time.
    fn cached(&self, checks_kernels: bool) -> Result<Output, Error> {
        let (text, expanded) = (self.whole_text(), OnceCell::new());
        let (source, rest) = (self.source(&text), (&self.settings, &self.name_expressions, checks_kernels));
        let expand = || expanded.get_or_try_init(|| self.expand(&source));
        let finish = |expanded: &Output| {
            let Output { bytes, log } = self.translate(&expanded.bytes, checks_kernels)?;
            Ok(Output { bytes, log: expanded.log.clone() + &log })
        };
        if !source.asks_whether_files_exist() {
            // An empty entry stands for a source that reads files.
            let output = cache::output(SUBJECT, ("CUDA C", source.inputs()?, rest), || match expand()? {
                (expanded, Read::Nothing) => finish(expanded),
                _ => Ok(Output::default()),
            })?;
            if !output.bytes.is_empty() {
                return Ok(output);
            }
        }
        let (expanded, _) = expand()?;
        cache::output(SUBJECT, ("expanded CUDA C", &expanded.bytes, &expanded.log, rest), || finish(expanded))
    }

    fn whole_text(&self) -> Vec<u8> {
        let mut text = [self.text, b"\n\n#line 1 \"name expressions\"\n"].concat();
        for (index, expression) in self.name_expressions.iter().enumerate() {
            let start = "extern \"C\" __attribute__((device, used)) const auto";
            text.extend(format!("{start} {NAME_PREFIX}{index} = {expression};\n").bytes());
        }
        if self.settings.is_device_by_default {
            text.extend(b"#pragma clang force_cuda_host_device end\n");
        }
        text
    }

    fn source<'s>(&'s self, text: &'s [u8]) -> Source<'s> {
        let Settings { include_paths, first_headers, .. } = &self.settings;
        let beside = Path::new(self.name).parent().and_then(Path::to_str).filter(|folder| !folder.is_empty());
        let options = [("-iquote", beside.unwrap_or(".")), ("-include", headers::PRELUDE)]
            .into_iter()
            .chain(include_paths.iter().map(|folder| ("-I", &**folder)))
            .chain(first_headers.iter().map(|name| ("-include", &**name)));
        let options = options.flat_map(|(option, value)| [option.into(), value.into()]).collect();
        Source { name: self.name, text, headers: headers::all(&self.settings, &self.headers), options }
    }

    fn run_front_end(&self, source: &Source<'_>, options: &str) -> Result<(Output, Read), Error> {
        let mut step = for_nvptx(Language::Hip, &[FRONT_END, options].join(" "));
        let Settings { standard, fuses, is_quiet, .. } = &self.settings;
        let fusion = if *fuses { "fast" } else { "off" };
        step.options.extend(ACCEPTED.split(' ').map(|warning| format!("-Wno-{warning}")));
        step.options.extend([format!("-std={standard}"), format!("-ffp-contract={fusion}")]);
        step.options.extend(is_quiet.then(|| "-w".into()).into_iter().chain(source.options.iter().cloned()));
        let mut job = Job::new(&any_target(), source.inputs()?, vec![step]);
        job.directory = std::env::current_dir().ok().map(Into::into);
        job.run_reading(SUBJECT)
    }

    fn expand(&self, source: &Source<'_>) -> Result<(Output, Read), Error> {
        let (Output { bytes, log }, read) = self.run_front_end(source, PREPROCESS)?;
        Ok((Output { bytes: dialect::adapted(&bytes), log }, read))
    }

    fn expanded(&self) -> Result<Output, Error> {
        let text = self.whole_text();
        Ok(self.expand(&self.source(&text))?.0)
    }

    fn plain_ir(&self, expanded: &[u8]) -> Result<Output, Error> {
        let source = Source { name: self.name, text: expanded, ..Source::default() };
        self.run_front_end(&source, TO_IR).map(|(output, _)| output).or_else(|error| {
            dialect::with_raw_shared(expanded, &error.message).map_or(Err(error), |text| self.plain_ir(&text))
        })
    }

    /// Like NVRTC, this drops the functions that no kernel reaches unless the program is to be linked. It does so before
    /// they are optimised, since some programs include thousands.
    fn ir(&self, expanded: &[u8]) -> Result<Output, Error> {
        let Output { mut bytes, log } = self.plain_ir(expanded)?;
        if !self.settings.is_relocatable && !self.settings.keeps_functions {
            let private = cuhip_ptxgen::with_private_functions(&String::from_utf8_lossy(&bytes));
            bytes = private.map_err(|error| Error::new(ErrorKind::Rejected, error))?.into();
        }
        let (input, step) = (Input::unnamed(Kind::Bitcode, 0, bytes), for_nvptx(Language::LlvmIr, OPTIMISE));
        Ok(Output { bytes: Job::new(&any_target(), vec![input], vec![step]).run(SUBJECT)?.bytes, log })
    }

    fn translate(&self, expanded: &[u8], checks_kernels: bool) -> Result<Output, Error> {
        let (Output { bytes, log }, library) = (self.ir(expanded)?, OnceCell::new());
        let refusal = |problem: &dyn std::fmt::Display| Error::new(ErrorKind::Rejected, format!("{log}{problem}\n"));
        let library_text = || match library.get_or_init(library_ir) {
            Ok(text) => Ok(text.as_str()),
            Err(error) => Err(format!("cuhip's device library does not compile: {error}")),
        };
        let target = format!("sm_{}", self.settings.architecture);
        let options = cuhip_ptxgen::Options { target, ..self.settings.arithmetic.clone() };
        let ir = String::from_utf8_lossy(&bytes);
        let Ptx { text, named, undefined } =
            cuhip_ptxgen::translate(&ir, &library_text, &options).map_err(|error| refusal(&error))?;
        if let Some(error) = undefined.first().filter(|_| self.settings.is_whole) {
            return Err(refusal(error));
        }
        if let Some(diagnostic) = first_problem(&text, checks_kernels && undefined.is_empty())? {
            let Diagnostic { cause, source_line, line, function, .. } = diagnostic;
            let within = function.map(|name| format!("in `{name}`: ")).unwrap_or_default();
            let (place, cause) = (cuhip_ptxgen::origin(&text, line), format!("{within}{cause}\n    {source_line}"));
            return Err(refusal(&cuhip_ptxgen::Error { place, cause }));
        }
        let mut ptx = String::new();
        for (index, expression) in self.name_expressions.iter().enumerate() {
            let symbol = named.iter().find(|(key, _)| key.parse() == Ok(index));
            let (_, symbol) =
                symbol.ok_or_else(|| refusal(&format!("error: {expression:?} names no kernel or variable")))?;
            ptx += &format!("{LOWERED_NAME}{symbol}\n");
        }
        ptx += &if self.settings.keeps_places { text } else { cuhip_ptxgen::without_places(&text) };
        Ok(Output { bytes: ptx.into_bytes(), log })
    }
}

fn for_nvptx(language: Language, options: &str) -> Step {
    let target = FOR_NVPTX.into_iter().flat_map(|option| ["-Xclang", option]);
    let options: Vec<_> = target.chain(["-nogpulib", "-Qunused-arguments"]).chain(options.split(' ')).collect();
    Step::new(Action::SourceToBitcode, &options).in_language(language)
}

/// What the PTX compiler would say later, when the user's file and line are no longer at hand.
fn first_problem(ptx: &str, checks_kernels: bool) -> Result<Option<Diagnostic>, Error> {
    if !checks_kernels {
        return Ok(LinkInput::load("", ptx).err());
    }
    let (target, llvm) = (any_target(), worker::llvm_version()?);
    Ok(Module::load("", ptx).map_or_else(Some, |module| {
        module.kernels().iter().find_map(|kernel| module.findings(kernel, ptx_target(&target, llvm)).into_iter().next())
    }))
}

/// The second step folds the settings of AMD's library into it, which comgr links only after it has optimised.
fn library_ir() -> Result<String, Error> {
    let source = Source { name: "library.hip", text: include_bytes!("library.hip"), ..Source::default() };
    let options = ["-O3", "-mcode-object-version=5", "-nogpuinc", "-fno-vectorize", "-fno-slp-vectorize"];
    let steps = vec![
        Step::new(Action::SourceWithLibrariesToBitcode, &[&options[..], &["-std=c++17", "-ffp-contract=off"]].concat())
            .in_language(Language::Hip),
        Step::new(Action::SourceToBitcode, &[&options[..], &["-nogpulib", "-S"]].concat())
            .in_language(Language::LlvmIr),
    ];
    let output = cache::run("the device library", &Job::new(&any_target(), source.inputs()?, steps))?;
    Ok(String::from_utf8_lossy(&output.bytes).into_owned())
}
