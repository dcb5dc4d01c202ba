//! The test programs that Cargo builds: each crate's own, and the conformance tests in `tests/`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cuhip_catalog::{LIBRARIES, Library};

use super::suite::{self, Outcome};
use super::{ARCHES, Options, Session, python};
use crate::dist::package;
use crate::workspace::{self, Artifact};

/// It tests the command and the packages, and chooses its own devices.
const TOOLS_SUITE: &str = "tools";

#[derive(Clone)]
pub struct Program {
    pub suite: String,
    path: PathBuf,
    package_folder: PathBuf,
    /// Whether it goes through the built library.
    is_conformance: bool,
}

impl Program {
    pub fn is_chosen(&self, options: &Options) -> bool {
        options.wants(if self.is_conformance { &self.suite } else { "unit" })
    }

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

/// The arguments that make Cargo build the chosen suites.
pub fn choice(options: &Options) -> Result<Vec<String>> {
    if options.wants("unit") {
        return Ok(vec!["--workspace".into(), "--tests".into()]);
    }
    let folders =
        workspace::root().join("tests").read_dir()?.flatten().filter(|it| it.path().join("main.rs").is_file());
    let suites = folders.filter_map(|it| it.file_name().into_string().ok()).filter(|suite| options.builds(suite));
    Ok(suites.flat_map(|suite| ["--package".into(), "cuhip".into(), "--test".into(), suite]).collect())
}

/// The programs that are to run, unit tests first.
pub fn programs(options: &Options, built: Vec<Artifact>) -> Vec<Program> {
    let mut programs: Vec<_> = built.into_iter().filter_map(Program::new).collect();
    programs.retain(|program| program.is_chosen(options) || program.is_conformance && options.builds(&program.suite));
    programs.sort_by_cached_key(|program| (program.is_conformance, program.suite.clone()));
    programs
}

pub fn run(session: &mut Session, programs: &[Program]) -> Result<()> {
    let (options, calls) = (session.options, session.scratch.path().join("calls"));
    let mut left_out = Vec::new();
    for program in programs {
        if !program.is_conformance {
            session.record(&program.suite, None, |session| {
                run_harness(session.command(&program.path).current_dir(&program.package_folder), options)
            })?;
            continue;
        }
        // A suite lists there the libraries that it calls besides its own.
        let others = std::fs::read_to_string(program.package_folder.join(format!("tests/{}/uses.txt", program.suite)));
        let names = others.iter().flat_map(|names| names.lines()).chain([&*program.suite]);
        if !session.rocm.add_backends(names.filter_map(cuhip_catalog::named))? {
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
        let requirements = Some(program.package_folder.join(format!("tests/{}/requirements.txt", program.suite)));
        let wheels = requirements
            .filter(|file| file.exists())
            .map(|file| python::packages(&python::environment(&file)?))
            .transpose()?;
        for arch in options.arches(if is_tools { &ARCHES[..1] } else { &ARCHES }) {
            session.record(&program.suite, arch, |session| {
                let mut command = session.on_device(arch, 2, &program.path);
                command.env("CUHIP_TEST_DIST", &session.tree.root).env("CUHIP_TEST_PACKAGES", &packages);
                command.env("CUHIP_TEST_RECORDER", &session.recorder).env("CUHIP_TEST_CALLS", &calls);
                command.envs(wheels.iter().map(|folder| ("CUHIP_TEST_WHEELS", folder)));
                if cuhip_catalog::named(&program.suite).is_some_and(|library| !library.backends.is_empty()) {
                    command.env_remove(super::STRICT).env("CUHIP_SAVE_MODULES", session.helper_modules());
                }
                if let Some(jitter) = &session.jitter {
                    jitter.apply(&mut command);
                }
                // Such a test makes a kernel go wrong on purpose, and the checker lets that go on.
                command.args(session.findings.iter().flat_map(|_| ["--skip", "a_fault_"]));
                run_harness(&mut command, options)
            })?;
        }
    }
    if session.findings.is_some() {
        return Ok(());
    }
    // Real hardware and other ROCm versions skip some tests, so they cannot show that every function has one.
    let is_whole = options.suite.is_none() && session.rocm.is_default();
    let has_all_its_tests = |library: &&&Library| match library.backends {
        [] => is_whole,
        _ => options.wants(library.name) && options.arguments.is_empty() && !left_out.contains(&library.name),
    };
    for library in LIBRARIES.iter().filter(has_all_its_tests).filter(|_| options.arches(&ARCHES) != [None]) {
        let label = format!("every working function of {} is tested", library.title);
        session.tally.add_check(&label, check_tested(&calls, library));
    }
    Ok(())
}

fn run_harness(command: &mut Command, options: &Options) -> Result<Outcome> {
    command.args(options.full.then_some("--include-ignored"));
    suite::run(command.args(&options.arguments))
}

fn check_tested(calls: &Path, library: &Library) -> Result<()> {
    let log = std::fs::read_to_string(calls)?;
    let symbols = |mark| log.lines().filter_map(|line| line.strip_prefix(mark)).map(Into::into).collect::<HashSet<_>>();
    cuhip_generator::check_tested(&workspace::root(), library.name, &symbols("succeeded "), &symbols("recorded "))
}
