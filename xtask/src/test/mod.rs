//! `cargo xtask test`.

pub mod apps;
mod checked;
mod clients;
pub mod conda;
mod cuda_c;
mod jitter;
mod known_failures;
mod outside;
mod programs;
pub mod python;
pub mod rocm;
mod rust;
mod shared;
mod suite;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::PossibleValuesParser;
use cuhip_catalog::Library;
use tempfile::TempDir;

use crate::dist::{self, Layout, Tree};
use crate::workspace;
use jitter::Jitter;
use known_failures::KnownFailures;
use rocm::Rocm;
use suite::{Outcome, Tally};

const ARCHES: [&str; 2] = ["gfx1100", "gfx942"];
/// A whole run gives each of these a share of some sets, and `--full` gives them all.
const OTHER_ARCHES: [&str; 3] = ["gfx1201", "gfx1030", "gfx90a"];
/// ROCm 7 compiles for these, and no emulator runs them.
const NEWEST_ARCHES: [&str; 2] = ["gfx950", "gfx1151"];
/// Stands for the suites of all libraries that call AMD's maths libraries.
const MATHS: &str = "maths";
const DRIVER_SUITES: [&str; 9] =
    ["core", "graph", "images", "memory", "module", "oracle/api", "oracle/ptx", "ptx", "robust"];
/// It checks whole code objects, which takes seconds for each of AMD's maths libraries' own.
const STRICT: &str = "CUHIP_MOCK_STRICT";
const RECORDER_PACKAGE: &str = "cuhip-recording-hip";
const RECORDER_FILE: &str = "libcuhip_recording_hip.so";

#[derive(clap::Args)]
pub struct Options {
    /// Run these suites, with commas between: a folder of tests/, maths, unit, generated, inventory, numba, openmp,
    /// cuda-c, or of ../shared: oracle/api, oracle/ptx, oracle/cuda-c, oracle/runtime, oracle/runtime-12,
    /// oracle/libraries, images, clients, compile, programs, faults, planted, checked, apps
    suite: Option<String>,
    /// For that suite's program, such as a filter on test names. Put -- before any that start with a dash
    arguments: Vec<String>,
    /// What to run on
    #[arg(long, value_enum, default_value_t = Device::Mock)]
    device: Device,
    /// The mock devices to run on, one after the other [default: both, or gfx1100 for one suite]
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(ARCHES.iter().chain(&OTHER_ARCHES)), conflicts_with = "device")]
    arch: Vec<String>,
    /// The ROCm to fetch and use [default: the installed one, or else 6.3.3]
    #[arg(long, value_name = "VERSION", value_parser = PossibleValuesParser::new(rocm::VERSIONS))]
    rocm: Option<String>,
    /// Add the slow tests: other targets, other ROCm versions, installs from source, soak tests, the vendors' headers
    #[arg(long)]
    full: bool,
    /// Pause the conformance tests' threads at random, to bring out races
    #[arg(long)]
    jitter: bool,
    /// Run the chosen suites under the checker, and fail on each finding
    #[arg(long, requires = "suite", conflicts_with = "device")]
    sanitize: bool,
    /// Run the Rust suites this many times
    #[arg(long, value_name = "N", default_value_t = 1)]
    loops: u32,
    /// Choose the shares of the large sets by this number [default: one that comes from the commit]
    #[arg(long, value_name = "N", default_value_t = seed_of_commit(), hide_default_value = true)]
    seed: usize,
    /// Test the optimised build that `cargo xtask dist` makes [default for a whole run]
    #[arg(long)]
    release: bool,
    /// Test a build with the dev profile, which is quick to make and checks overflow [default for chosen suites]
    #[arg(long, conflicts_with = "release")]
    dev: bool,
    /// Fail if the recorded sets in ../shared are missing, instead of leaving them out
    #[arg(long)]
    require_shared: bool,
    /// A Python that has the clients' packages [default: install them under target/]
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    #[command(flatten)]
    layout: Layout,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Device {
    /// Emulated GPUs under AMD's real HIP
    Mock,
    /// This machine's AMD GPUs
    Gpu,
}

/// A mock device's name, or `None` for real hardware.
type Arch<'name> = Option<&'name str>;

impl Options {
    fn wants(&self, suite: &str) -> bool {
        let is_maths = cuhip_catalog::named(suite).is_some_and(|library| !library.backends.is_empty());
        self.suite.as_deref().is_none_or(|list| list.split(',').any(|name| name == suite || name == MATHS && is_maths))
    }

    /// Whether a chosen suite may need this library beside the driver.
    fn may_use(&self, library: &Library) -> bool {
        let needs = |suite: &str| match cuhip_catalog::named(suite) {
            Some(other) => other.name == library.name || !other.backends.is_empty() && !library.backends.is_empty(),
            None => !DRIVER_SUITES.contains(&suite),
        };
        self.suite.as_deref().is_none_or(|list| list.split(',').any(needs))
    }

    /// Whether a suite of `tests/` is to run, by itself or under the checker.
    fn builds(&self, suite: &str) -> bool {
        self.wants(suite)
            || self.wants_slow(checked::SUITE)
                && checked::LIBRARIES.contains(&suite)
                && self.rocm.as_deref() == Some(rocm::DEBIAN)
    }

    /// Whether a suite that belongs to `--full` is to run.
    fn wants_slow(&self, suite: &str) -> bool {
        self.wants(suite) && (self.full || self.suite.is_some())
    }

    /// One of `parts` shares of the cases. Each seed has another, and so has each turn.
    fn share<'case, T>(&self, cases: &'case [T], parts: usize, turn: usize) -> Vec<&'case T> {
        cases.iter().skip((self.seed + turn) % parts).step_by(parts).collect()
    }

    /// The devices for a suite, of which a whole run uses `usual`.
    fn arches<'own>(&'own self, usual: &[&'own str]) -> Vec<Arch<'own>> {
        match (self.device, &self.arch[..]) {
            (Device::Gpu, _) => vec![None],
            (_, []) if self.suite.is_some() => vec![Some(ARCHES[0])],
            (_, []) => usual.iter().copied().map(Some).collect(),
            (_, chosen) => chosen.iter().map(|arch| Some(arch.as_str())).collect(),
        }
    }
}

/// One pass over the suites, with one ROCm.
struct Session<'run> {
    options: &'run Options,
    tree: &'run Tree,
    recorder: PathBuf,
    jitter: Option<Jitter>,
    rocm: Rocm,
    known: KnownFailures,
    scratch: TempDir,
    /// Set while programs run under the checker.
    findings: Option<PathBuf>,
    tally: &'run mut Tally,
}

pub fn run(options: Options) -> Result<()> {
    let shared = workspace::shared();
    ensure!(
        shared.is_dir() || !options.require_shared,
        "the recorded sets are missing: there is no {}",
        shared.display()
    );
    let out = options.layout.out.clone().unwrap_or_else(|| workspace::target().join("test/dist"));
    let mut layout = Layout { out: Some(out), ..options.layout.clone() };
    // A release build of other parts would get other features of the shared crates, and so be made anew.
    if options.suite.is_some() && !options.release && layout.only.is_empty() {
        layout.only = dist::parts_with(|library| options.may_use(library));
    }
    let dev = options.dev || options.suite.is_some() && !options.release;
    let (recorder, tests) = (["--package".to_owned(), RECORDER_PACKAGE.into()], rust::choice(&options)?);
    // With the same profile, one run of Cargo saves building the shared crates twice.
    let together = if dev && !tests.is_empty() && !options.wants("unit") {
        [&["--lib".into(), "--bins".into()], &tests[..]].concat()
    } else {
        Vec::new()
    };
    let (tree, artifacts) =
        dist::build_with(&dist::Options { dev, layout, packages: None }, &[&recorder[..], &together].concat())?;
    let recorder = workspace::find_file(&artifacts, RECORDER_FILE)?;
    let apart = || workspace::artifacts(workspace::cargo().arg("build").args(&tests));
    let programs =
        rust::programs(&options, if tests.is_empty() || !together.is_empty() { artifacts } else { apart()? });

    let chosen: Vec<_> = programs.iter().filter(|program| program.is_chosen(&options)).cloned().collect();

    let mut versions = vec![options.rocm.as_deref()];
    if options.full && options.suite.is_none() && options.rocm.is_none() {
        versions.extend(rocm::OTHER_VERSIONS.map(Some));
    }
    let mut tally = Tally::default();
    for (pass, version) in versions.into_iter().enumerate() {
        let scratch = tempfile::tempdir()?;
        let mut session = Session {
            options: &options,
            tree: &tree,
            recorder: recorder.clone(),
            jitter: options.jitter.then(|| Jitter::build(scratch.path())).transpose()?,
            rocm: Rocm::set_up(&tree, version)?,
            known: KnownFailures::read()?,
            scratch,
            findings: None,
            tally: &mut tally,
        };
        session.findings = options.sanitize.then(|| session.findings_file());
        if options.device == Device::Gpu {
            let mut doctor = session.command(tree.cuhip().get_program());
            workspace::run(doctor.arg("doctor")).context("--device gpu needs a GPU that works")?;
        }
        (0..options.loops).try_for_each(|_| rust::run(&mut session, &chosen))?;
        if pass == 0 {
            session.check_sources();
        }
        shared::run(&mut session)?;
        cuda_c::run(&mut session)?;
        clients::run(&mut session)?;
        programs::run(&mut session)?;
        checked::run(&mut session, &programs)?;
        outside::run(&mut session)?;
        apps::run(&mut session)?;
    }
    conclude(&tally, &options)
}

fn conclude(tally: &Tally, options: &Options) -> Result<()> {
    if let (Some(suite), true) = (&options.suite, tally.lines.is_empty()) {
        bail!("there is no suite named {suite:?}. `cargo xtask test --help` lists them");
    }
    println!("\n== Summary");
    tally.lines.iter().for_each(|line| println!("{line}"));
    tally.problems.iter().for_each(|problem| println!("FAILED {problem}"));
    println!("{} passed, {} failed, {} skipped or known to fail", tally.passed, tally.problems.len(), tally.skipped);
    ensure!(tally.problems.is_empty(), "some tests failed, with --seed {}", options.seed);
    ensure!(tally.passed + tally.skipped != 0, "no test was selected");
    Ok(())
}

/// The first digits of the commit, or 0 outside a repository.
fn seed_of_commit() -> usize {
    let commit = workspace::output(Command::new("git").current_dir(workspace::root()).args(["rev-parse", "HEAD"]));
    commit.ok().and_then(|commit| usize::from_str_radix(commit.get(..6)?, 16).ok()).unwrap_or(0)
}

impl Session<'_> {
    /// A program, with the variables that every test gets.
    fn command(&self, program: impl Into<PathBuf>) -> Command {
        // A whole run starts with an empty cache, as a new user does. Runs of one suite share one, to be quick.
        let is_whole = self.options.suite.is_none();
        let cache = if is_whole { self.scratch.path().join("cache") } else { workspace::target().join("test/cache") };
        let mut command = self.rocm.command(&program.into());
        command.current_dir(workspace::root()).env("CUHIP_CACHE_DIR", cache).env(STRICT, "1");
        command.envs(self.options.full.then_some(("CUHIP_TEST_FULL", "1"))).env("PYTHONDONTWRITEBYTECODE", "1");
        command.envs(self.rocm.is_debian().then(|| ("CUHIP_TEST_NEWEST_GPUS", NEWEST_ARCHES.join(","))));
        command.env("CUHIP_TEST_SEED", self.options.seed.to_string()).env_remove("CUHIP_MOCK_DEVICES");
        command
    }

    /// A program under `cuhip run`, with this many mock devices.
    fn on_device(&self, arch: Arch, devices: usize, program: impl Into<PathBuf>) -> Command {
        let mut command = self.command(self.tree.cuhip().get_program());
        command.arg("run").args(arch.map(|arch| format!("--mock={}", vec![arch; devices].join(","))));
        if let Some(findings) = &self.findings {
            command.args(["--sanitize", "--findings"]).arg(findings);
        }
        command.arg("--").arg(program.into());
        command
    }

    fn findings_file(&self) -> PathBuf {
        self.scratch.path().join("findings.json")
    }

    /// Where the maths suites leave the modules that they load, which are our helper kernels.
    fn helper_modules(&self) -> PathBuf {
        self.scratch.path().join("helpers")
    }

    /// Whether a set of `../shared` is there. The summary names one that is not.
    fn has_set(&mut self, name: &str, folder: &Path) -> bool {
        let is_there = folder.join("run.py").is_file();
        self.tally.lines.extend((!is_there).then(|| format!("{name} was not run, since it is not in ../shared")));
        is_there
    }

    /// For a whole run, each other GPU with one of `parts` shares of the cases.
    fn shares<'case, T>(&self, cases: &'case [T], parts: usize) -> Vec<(&'static str, Vec<&'case T>)> {
        let options = self.options;
        if options.suite.is_some() || options.arches(&ARCHES) != ARCHES.map(Some) || !self.rocm.is_default() {
            return Vec::new();
        }
        let parts = if options.full { 1 } else { parts };
        OTHER_ARCHES.into_iter().enumerate().map(|(turn, arch)| (arch, options.share(cases, parts, turn))).collect()
    }

    /// Runs a suite and holds its outcome against the known failures.
    fn record(&mut self, suite: &str, arch: Arch, run: impl FnOnce(&Self) -> Result<Outcome>) -> Result<()> {
        let rocm = self.rocm.version.as_ref().map(|version| format!(" with ROCm {version}")).unwrap_or_default();
        let checker = if self.findings.is_some() { " under the checker" } else { "" };
        let label = format!("{suite}{}{rocm}{checker}", arch.map(|arch| format!(" on {arch}")).unwrap_or_default());
        println!("\n== {label}");
        let (known, start) = (self.known.of(suite, arch, self.rocm.version.as_deref()), Instant::now());
        let mut outcome = run(self)?;
        self.findings.iter().try_for_each(|file| checked::add_findings(file, &mut outcome))?;
        self.tally.add(&label, &outcome, &known, self.options.arguments.is_empty());
        let Outcome { passed, failed, .. } = outcome;
        self.tally.lines.push(format!("{passed:6} ok {failed:4} not {:5} s  {label}", start.elapsed().as_secs()));
        Ok(())
    }

    fn check_sources(&mut self) {
        if self.options.wants("generated") {
            self.tally.add_check("generated files are current", cuhip_generator::check(&workspace::root()));
        }
        if self.options.wants_slow("inventory") {
            self.tally.add_check(
                "the inventories match the vendors' headers",
                python::extract_inventories(&["--check".into()]),
            );
        }
    }
}
