//! `cargo xtask bench`: each speed target, as a ratio of two things measured side by side in one run.

mod blas;
mod calls;
mod emulator;
mod kernels;
mod modules;
mod oracle;
mod row;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;

use crate::dist::{self, Tree};
use crate::workspace;
use row::{Row, Target};

type Measure = fn(&Bench) -> Result<Vec<Row>>;

const GROUPS: &[(&str, Measure)] = &[
    ("calls", calls::measure),
    ("blas", blas::measure),
    ("loading", modules::loading),
    ("compiling", modules::compiling),
    ("kernels", kernels::measure),
    ("emulator", emulator::measure),
];

#[derive(clap::Args)]
pub struct Options {
    /// Measure only these groups
    #[arg(value_parser = PossibleValuesParser::new(GROUPS.iter().map(|(name, _)| name)))]
    groups: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// How often to measure each pair
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u16).range(1..))]
    repeats: u16,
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

pub fn run(Options { groups, json, repeats, dev, layout }: Options) -> Result<()> {
    let (tree, artifacts) =
        dist::build_with(&dist::Options { dev, layout, packages: None }, &["--package=cuhip-recording-hip".into()])?;
    let folder = tempfile::tempdir()?;
    let bench = Bench {
        rocm: tree.set_up_rocm(None)?,
        tree,
        recorder: workspace::find_file(&artifacts, "libcuhip_recording_hip.so")?,
        folder: folder.path().to_owned(),
        repeats: repeats.into(),
    };
    let mut rows = Vec::new();
    for (name, measure) in GROUPS.iter().filter(|(name, _)| groups.is_empty() || groups.iter().any(|g| g == name)) {
        let measured = measure(&bench).with_context(|| format!("cannot measure {name}"))?;
        measured.iter().filter(|_| !json).for_each(|row| println!("{row}"));
        rows.extend(measured.iter().map(Row::to_json));
    }
    if json {
        println!("{}", serde_json::to_string_pretty(&rows)?);
    }
    Ok(())
}
