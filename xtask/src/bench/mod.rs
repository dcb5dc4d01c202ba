//! `cargo xtask bench`: each speed target, as a ratio of two things measured side by side in one run.

mod blas;
mod calls;
mod emulator;
mod kernels;
mod llama;
mod matrix;
mod modules;
mod oracle;
mod row;
mod samples;
mod torch;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::dist::{self, Tree};
use crate::test::Device;
use crate::workspace;
use row::{Row, Target};

/// Before a CUDA source, this has AMD's compiler build it with no PTX between.
const AS_HIP: &str = include_str!("as_hip.h");

type Measure = fn(&Bench) -> Result<Vec<Row>>;

const GROUPS: &[(&str, Measure)] = &[
    ("calls", calls::measure),
    ("blas", blas::measure),
    ("loading", modules::loading),
    ("compiling", modules::compiling),
    ("growth", samples::growth),
    ("samples", samples::measure),
    ("kernels", kernels::measure),
    ("matrix", matrix::measure),
    ("llama", llama::measure),
    ("emulator", emulator::measure),
    ("torch", torch::measure),
];

/// They install gigabytes of applications, and run only when named.
const ON_REQUEST: [&str; 3] = ["samples", "llama", "torch"];
/// The group that can be timed on a GPU.
const TIMED: &str = "matrix";

#[derive(clap::Args)]
pub struct Options {
    /// Measure only these groups [default: all but samples, llama and torch]
    #[arg(value_parser = PossibleValuesParser::new(GROUPS.iter().map(|(name, _)| name)))]
    groups: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// How often to measure each pair
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u16).range(1..))]
    repeats: u16,
    /// How many kernels of each application the group samples compiles
    #[arg(long, default_value_t = 200)]
    samples: usize,
    /// What to run on. A GPU times the group matrix, where the mock counts its instructions
    #[arg(long, value_enum, default_value_t = Device::Mock)]
    device: Device,
    /// Use the dev profile. Counts of instructions stay right, but times mean nothing
    #[arg(long)]
    dev: bool,
    #[command(flatten)]
    layout: dist::Layout,
}

/// What every group may use.
pub struct Bench {
    pub tree: Tree,
    pub rocm: PathBuf,
    /// The recording HIP.
    pub recorder: PathBuf,
    /// Empty at first, and removed afterwards.
    pub folder: PathBuf,
    pub repeats: usize,
    pub samples: usize,
    pub is_on_gpu: bool,
}

impl Bench {
    /// The `cuhip` command, with this run's ROCm and cache.
    pub fn cuhip(&self) -> Command {
        let mut command = self.tree.cuhip();
        command.env("CUHIP_ROCM_PATH", &self.rocm).env("CUHIP_CACHE_DIR", self.folder.join("cache"));
        command
    }

    /// A program on one mock GPU.
    pub fn on_mock(&self, architecture: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.cuhip();
        command.args(["run", &format!("--mock={architecture}"), "--"]).arg(program);
        command
    }

    /// Compiles C against our headers, with optimisation, into the run's folder.
    pub fn compile_c(&self, name: &str, source: &str, flags: &[&str]) -> Result<PathBuf> {
        let (output, input) = (self.folder.join(name), self.folder.join(format!("{name}.c")));
        std::fs::write(&input, source)?;
        let mut cc = Command::new("cc");
        cc.args(["-O2", "-Wall", "-o"]).args([&output, &input]).arg("-I").arg(self.tree.root.join("include"));
        workspace::run(cc.arg("-L").arg(self.tree.root.join("lib")).args(flags))?;
        Ok(output)
    }
}

pub fn run(Options { groups, json, repeats, samples, device, dev, layout }: Options) -> Result<()> {
    let is_on_gpu = device == Device::Gpu;
    ensure!(!is_on_gpu || groups.iter().all(|group| group == TIMED), "only the group {TIMED} runs on a GPU");
    let is_usual = |name: &str| if is_on_gpu { name == TIMED } else { !ON_REQUEST.contains(&name) };
    let (tree, artifacts) =
        dist::build_with(&dist::Options { dev, layout, packages: None }, &["--package=cuhip-recording-hip".into()])?;
    let folder = tempfile::tempdir()?;
    let bench = Bench {
        rocm: tree.set_up_rocm(None)?,
        tree,
        recorder: workspace::find_file(&artifacts, "libcuhip_recording_hip.so")?,
        folder: folder.path().to_owned(),
        repeats: repeats.into(),
        samples,
        is_on_gpu,
    };
    let mut rows = Vec::new();
    for (name, measure) in
        GROUPS.iter().filter(|(name, _)| groups.is_empty() && is_usual(name) || groups.iter().any(|g| g == name))
    {
        let measured = measure(&bench).with_context(|| format!("cannot measure {name}"))?;
        measured.iter().filter(|_| !json).for_each(|row| println!("{row}"));
        rows.extend(measured.iter().map(Row::to_json));
    }
    if json {
        println!("{}", serde_json::to_string_pretty(&rows)?);
    }
    Ok(())
}
