//! `cuhip compile`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use cuhip_jit::cache::Origin;
use cuhip_jit::ptx::{Kernel, Module};
use cuhip_jit::{Emit, ErrorKind, Options, Part, Target};
use serde::Serialize;

use crate::environment::Device;
use crate::inputs::{self, Input};
use crate::output::{self, Format, counted};
use crate::parallel::{self, locked};
use crate::{cache, destination, probe};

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
    /// Write the code of one FILE here, as a bundle if it is for several GPUs; - is standard output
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
        targets.iter().try_for_each(cuhip_jit::check_target)?;
        if self.output.is_some() || self.emit.is_some() {
            let [input] = &inputs[..] else { bail!("code can be written for one file at a time") };
            return self.write(input, &targets);
        }
        let cache = cache::Info::read();
        ensure!(cache.enabled, "CUDA_CACHE_DISABLE is set, so nothing would be kept");
        if let Some(problem) = &cache.problem {
            bail!("the cache in {} cannot be used: {problem}", cache.folder());
        }
        let (report, lost) = cuhip_jit::cache::confirming(|| self.fill_cache(&inputs, &targets));
        let mut report = report?;
        report.errors.extend(lost);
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

    fn write(&self, input: &Input, targets: &[Target]) -> Result<ExitCode> {
        let output = self.output.as_deref().filter(|&path| path != Path::new("-"));
        let form = match (self.emit, output.and_then(|path| path.extension()?.to_str())) {
            (Some(Form::Ir), _) | (None, Some("ll")) => Emit::Ir,
            (Some(Form::Asm), _) | (None, Some("s")) => Emit::Assembly,
            _ => Emit::CodeObject,
        };
        ensure!(form != Emit::CodeObject || self.output.is_some(), "a code object needs --output");
        ensure!(form == Emit::CodeObject || targets.len() == 1, "IR and assembly can be written for one GPU at a time");
        let replaces_input = output.is_some_and(|path| destination::is_same_file(path, &input.path));
        ensure!(!replaces_input, "the output would replace the input");

        let image = input.open()?;
        let emit = |target| Ok((target, cuhip_jit::emit(&input.name(), &image, target, form, self.kernel.as_deref())?));
        let code = match targets.iter().map(emit).collect::<Result<Vec<_>>>() {
            Ok(mut codes) if codes.len() == 1 => codes.remove(0).1,
            Ok(codes) => cuhip_image::bundle::of_targets(&codes),
            Err(error) => {
                eprintln!("{error}");
                return Ok(crate::exit_status(false));
            }
        };
        output.map_or_else(|| output::write_out(&code), |path| destination::replace(path, &code))?;
        Ok(ExitCode::SUCCESS)
    }

    fn fill_cache(&self, inputs: &[Input], targets: &[Target]) -> Result<Report> {
        let mut report = Report { targets: targets.iter().map(Target::to_string).collect(), ..Report::default() };
        let mut modules = Vec::new();
        for input in inputs {
            let bytes = match input.open() {
                Ok(bytes) => bytes,
                Err(error) if input.is_named => return Err(error),
                Err(error) => {
                    report.errors.push(format!("{error:#}"));
                    continue;
                }
            };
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
        } else if jobs.is_empty() && report.native == 0 && report.errors.is_empty() {
            report.errors.push("there are no kernels to compile".into());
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
    let (progress, results) =
        (parallel::progress_bar(jobs.len() as u64, "{pos}/{len} kernels")?, Mutex::new(Vec::new()));
    parallel::for_each(jobs.iter(), |(module, kernel, target)| {
        let compiled = cuhip_jit::compile_kernel(module, kernel, target, Options::default());
        locked(&results).push(compiled.map(|compiled| compiled.origin));
        progress.inc(1);
    })?;
    Ok(results.into_inner()?)
}
