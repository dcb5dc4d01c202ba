//! `cuhip compile`.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use cuhip_jit::cache::Origin;
use cuhip_jit::ptx::{Kernel, Module};
use cuhip_jit::{Emit, ErrorKind, Options, Part, Target};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::environment::Device;
use crate::inputs::{self, Input};
use crate::output::{Format, counted};
use crate::{cache, probe};

#[derive(clap::Args)]
pub struct Compile {
    /// PTX, kernel source, fat binaries, programs, libraries, or folders to search for them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The GPUs to compile for, such as gfx1100 [default: this machine's]
    #[arg(long, value_delimiter = ',', conflicts_with = "mock")]
    arch: Vec<Target>,
    #[command(flatten)]
    device: Device,
    /// Compile only the PTX kernel of this name
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Write the code of one FILE for one GPU here; - is standard output
    #[arg(short, long, value_name = "FILE", conflicts_with = "json")]
    output: Option<PathBuf>,
    /// What to write [default: by the output's extension, .ll or .s, and otherwise an object]
    #[arg(long, value_name = "FORM", conflicts_with = "json")]
    emit: Option<Form>,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// An AMD code object, which cuModuleLoad accepts
    Object,
    /// LLVM IR
    Ir,
    /// AMD GPU assembly
    Asm,
}

#[derive(Default, Serialize)]
struct Report {
    targets: Vec<String>,
    /// PTX kernels, once for each target.
    compiled: usize,
    cached: usize,
    /// Kernels that came as source, bitcode or AMD code, and are ready too.
    native: usize,
    errors: Vec<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { targets, compiled, cached, native, errors } = self;
        write!(out, "{}: {} compiled, {cached} already cached", targets.join(", "), counted(*compiled, "kernel"))?;
        if *native != 0 {
            write!(out, ", {native} not from PTX")?;
        }
        writeln!(out, ", {}", counted(errors.len(), "error"))
    }
}

impl Compile {
    pub fn run(self) -> Result<ExitCode> {
        let inputs = inputs::expand(&self.files)?;
        let targets = self.targets()?;
        cuhip_jit::llvm_version()?;
        if self.output.is_some() || self.emit.is_some() {
            let ([input], [target]) = (&inputs[..], &targets[..]) else {
                bail!("code can be written for one file and one GPU at a time");
            };
            return self.write(input, target);
        }
        let cache = cache::Info::read();
        ensure!(cache.enabled, "CUDA_CACHE_DISABLE is set, so nothing would be kept");
        if let Some(problem) = &cache.problem {
            bail!("the cache in {} cannot be used: {problem}", cache.folder());
        }
        let report = self.fill_cache(&inputs, &targets)?;
        report.errors.iter().for_each(|error| eprintln!("{error}"));
        self.format.print(&report)?;
        Ok(crate::exit_status(report.errors.is_empty()))
    }

    fn targets(&self) -> Result<Vec<Target>> {
        let mut targets = self.arch.clone();
        if targets.is_empty() {
            let hip = probe::hip(&self.device.or_inherited());
            let gpus = hip.context("found no GPU to compile for. Name one with --arch, such as --arch gfx1100")?.gpus;
            targets = gpus.iter().map(|gpu| gpu.arch.parse()).collect::<Result<_, _>>().map_err(anyhow::Error::msg)?;
        }
        targets.sort_by_cached_key(Target::to_string);
        targets.dedup();
        Ok(targets)
    }

    fn write(&self, input: &Input, target: &Target) -> Result<ExitCode> {
        let output = self.output.as_deref().filter(|&path| path != Path::new("-"));
        let form = match (self.emit, output.and_then(|path| path.extension()?.to_str())) {
            (Some(Form::Ir), _) | (None, Some("ll")) => Emit::Ir,
            (Some(Form::Asm), _) | (None, Some("s")) => Emit::Assembly,
            _ => Emit::CodeObject,
        };
        ensure!(form != Emit::CodeObject || self.output.is_some(), "a code object needs --output");
        let is_input = |path: &Path| path.canonicalize().is_ok_and(|path| input.path.canonicalize().ok() == Some(path));
        ensure!(!output.is_some_and(is_input), "the output would replace the input");

        match (cuhip_jit::emit(&input.name(), &input.read()?, target, form, self.kernel.as_deref()), output) {
            (Ok(code), Some(path)) => std::fs::write(path, code).with_context(|| format!("cannot write {path:?}"))?,
            (Ok(code), None) => std::io::stdout().write_all(&code)?,
            (Err(error), _) => {
                eprintln!("{error}");
                return Ok(crate::exit_status(false));
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn fill_cache(&self, inputs: &[Input], targets: &[Target]) -> Result<Report> {
        let mut report = Report { targets: targets.iter().map(Target::to_string).collect(), ..Report::default() };
        let mut modules = Vec::new();
        for input in inputs {
            let bytes = input.read()?;
            if !input.is_named && cuhip_image::split(&bytes).is_ok_and(|images| images.is_empty()) {
                continue;
            }
            for target in targets {
                modules.extend(load(input, &bytes, target, &mut report)?.into_iter().map(|module| (module, target)));
            }
        }
        let is_wanted = |kernel: &&Kernel| self.kernel.as_deref().is_none_or(|name| *kernel.name == *name);
        let mut jobs = Vec::new();
        for (module, target) in &modules {
            jobs.extend(module.kernels().iter().filter(is_wanted).map(|kernel| (module, kernel, *target)));
        }
        if let (Some(name), true) = (&self.kernel, jobs.is_empty()) {
            report.errors.push(format!("there is no PTX kernel named {name:?}"));
        }
        for result in compile_on_all_cores(&jobs)? {
            match result {
                Ok(Origin::Compiler) => report.compiled += 1,
                Ok(Origin::Disk | Origin::Memory) => report.cached += 1,
                Err(error) => report.errors.push(error.message),
            }
        }
        report.errors.sort();
        report.errors.dedup();
        Ok(report)
    }
}

/// Returns the PTX modules of an image. Anything else in it is compiled here and now.
fn load(input: &Input, bytes: &[u8], target: &Target, report: &mut Report) -> Result<Vec<Module>> {
    let mut modules = Vec::new();
    match cuhip_jit::load(&input.name(), bytes, target) {
        Ok(program) => {
            report.errors.extend(program.skipped.into_iter().map(|error| error.message));
            for part in program.parts {
                match part {
                    Part::Ptx(module) => modules.push(*module),
                    Part::Native(native) => report.native += native.object.kernels.len(),
                }
            }
        }
        Err(error) if error.kind == ErrorKind::NoCompiler => return Err(error.into()),
        Err(error) => report.errors.push(error.message),
    }
    Ok(modules)
}

/// One queue serves all modules, so that many small files keep the cores as busy as one large file does.
fn compile_on_all_cores(jobs: &[(&Module, &Kernel, &Target)]) -> Result<Vec<Result<Origin, cuhip_jit::Error>>> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} kernels, {eta} left")?;
    let progress = ProgressBar::new(jobs.len() as u64).with_style(style);
    let queue = Mutex::new(jobs.iter());
    let work = || {
        let next = || queue.lock().ok()?.next();
        let results = std::iter::from_fn(next).map(|(module, kernel, target)| {
            cuhip_jit::compile_kernel(module, kernel, target, Options::default()).map(|compiled| compiled.origin)
        });
        results.inspect(|_| progress.inc(1)).collect::<Vec<_>>()
    };
    let results = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        threads.into_iter().map(|thread| thread.join().ok()).collect::<Option<Vec<_>>>()
    });
    progress.finish_and_clear();
    Ok(results.context("a compile thread panicked")?.concat())
}
