//! The test programs that Cargo builds: each crate's own, and the conformance tests in `tests/`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cuhip_catalog::LIBRARIES;

use super::known_failures::Known;
use super::suite::{self, Outcome};
use super::{ARCHES, Options, Session};
use crate::dist::package;
use crate::workspace::{self, Artifact};

/// It tests the command and the packages, and chooses its own devices.
const TOOLS_SUITE: &str = "tools";

pub struct Program {
    suite: String,
    path: PathBuf,
    package_folder: PathBuf,
    /// Whether it goes through the built library.
    is_conformance: bool,
}

impl Program {
    fn new(artifact: Artifact) -> Option<Self> {
        let path = artifact.executable.filter(|_| artifact.profile.test)?;
        let package_folder = artifact.manifest_path.parent()?.to_owned();
        let package = package_folder.strip_prefix(workspace::root()).unwrap_or(&package_folder);
        let (is_root, is_apart) = (package == Path::new(""), artifact.target.kind == ["test"]);
        let suite = match (is_root, is_apart) {
            (true, true) => artifact.target.name,
            (true, false) => "src".into(),
            (false, true) => format!("{}/tests/{}", package.display(), artifact.target.name),
            (false, false) => package.display().to_string(),
        };
        Some(Self { suite, path, package_folder, is_conformance: is_root && is_apart })
    }
}

/// Builds the programs that are to run, unit tests first.
pub fn build(options: &Options) -> Result<Vec<Program>> {
    let mut cargo = workspace::cargo();
    cargo.args(["build", "--profile", "test"]);
    match options.suite.as_deref() {
        None | Some("unit") => cargo.args(["--workspace", "--tests"]),
        Some(name) if workspace::root().join("tests").join(name).join("main.rs").is_file() => {
            cargo.args(["--package", "cuhip", "--test", name])
        }
        Some(_) => return Ok(Vec::new()),
    };
    let mut programs: Vec<_> = workspace::artifacts(&mut cargo)?.into_iter().filter_map(Program::new).collect();
    programs.retain(|program| options.wants(if program.is_conformance { &program.suite } else { "unit" }));
    programs.sort_by_cached_key(|program| (program.is_conformance, program.suite.clone()));
    Ok(programs)
}

pub fn run(session: &mut Session, programs: &[Program]) -> Result<()> {
    let (options, calls) = (session.options, session.scratch.path().join("calls"));
    let mut left_out = Vec::new();
    for program in programs {
        if !program.is_conformance {
            session.record(&program.suite, None, |session, known| {
                run_harness(session.command(&program.path).current_dir(&program.package_folder), options, known)
            })?;
            continue;
        }
        if !session.rocm.add_backends(cuhip_catalog::named(&program.suite).into_iter())? {
            let suite = &program.suite;
            session
                .tally
                .lines
                .push(format!("{suite} was not run, since it needs AMD's maths libraries: add --rocm 7"));
            left_out.push(suite.as_str());
            continue;
        }
        let (is_tools, packages) = (program.suite == TOOLS_SUITE, session.scratch.path().join("packages"));
        if is_tools {
            package::write(session.tree, &packages)?;
        }
        for arch in options.arches(if is_tools { &ARCHES[..1] } else { &ARCHES }) {
            session.record(&program.suite, arch, |session, known| {
                let mut command = session.on_device(arch, 2, &program.path);
                command.env("CUHIP_TEST_DIST", &session.tree.root).env("CUHIP_TEST_PACKAGES", &packages);
                command.env("CUHIP_TEST_RECORDER", &session.recorder).env("CUHIP_TEST_CALLS", &calls);
                if let Some(jitter) = &session.jitter {
                    jitter.apply(&mut command);
                }
                run_harness(&mut command, options, known)
            })?;
        }
    }
    // Real hardware and other ROCm versions skip some tests, so they cannot show that every function has one.
    if options.suite.is_none() && options.arches(&ARCHES) != [None] && session.rocm.is_default() {
        session.tally.add_check("every working function is tested", check_tested(&calls, &left_out));
    }
    Ok(())
}

fn run_harness(command: &mut Command, options: &Options, known: &Known) -> Result<Outcome> {
    command.args(options.full.then_some("--include-ignored"));
    suite::run(command.args(known.skipped.iter().flat_map(|name| ["--skip", name])).args(&options.arguments))
}

fn check_tested(calls: &Path, left_out: &[&str]) -> Result<()> {
    let log = std::fs::read_to_string(calls)?;
    let symbols = |mark| log.lines().filter_map(|line| line.strip_prefix(mark)).map(Into::into).collect::<HashSet<_>>();
    let (root, succeeded, recorded) = (workspace::root(), symbols("succeeded "), symbols("recorded "));
    let mut tested = LIBRARIES.iter().filter(|library| !left_out.contains(&library.name));
    tested.try_for_each(|library| cuhip_generator::check_tested(&root, library.name, &succeeded, &recorded))
}
