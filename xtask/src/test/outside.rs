//! Others' test suites and compilers, which need nothing from `../shared`. They are slow, and belong to `--full`.

use std::process::Command;

use anyhow::Result;

use super::suite::{self, Outcome};
use super::{ARCHES, Arch, Session, python};
use crate::workspace;

const OFFLOAD_COMPILER: &str = "x86_64-linux-gnu-accel-nvptx-none-gcc-12";

pub fn run(session: &mut Session) -> Result<()> {
    let options = session.options;
    if options.wants_slow("numba") && (session.rocm.is_default() || options.suite.is_some()) {
        for arch in options.arches(&ARCHES[..1]) {
            session.record("numba", arch, |session| numba(session, arch))?;
        }
    }
    if options.wants_slow("openmp") {
        if Command::new(OFFLOAD_COMPILER).arg("--version").output().is_err() {
            session.tally.lines.push("openmp was not run, since gcc-12-offload-nvptx is not installed".into());
            return Ok(());
        }
        for arch in options.arches(&ARCHES) {
            session.record("openmp", arch, |session| openmp(session, arch))?;
        }
    }
    Ok(())
}

fn numba(session: &Session, arch: Arch) -> Result<Outcome> {
    let folder = workspace::root().join("tests/numba");
    let mut command = session.on_device(arch, 1, python::environment(&folder.join("requirements.txt"))?);
    suite::run(command.arg("-u").arg(folder.join("run.py")).args(&session.options.arguments))
}

fn openmp(session: &Session, arch: Arch) -> Result<Outcome> {
    let (source, program) = (workspace::root().join("tests/openmp/offload.c"), session.scratch.path().join("offload"));
    let options =
        ["-O2", "-fopenmp", "-foffload=nvptx-none", "-fno-stack-protector", "-fcf-protection=none", "-no-pie"];
    workspace::run(Command::new("gcc-12").args(options).arg(source).arg("-o").arg(&program))?;
    suite::run(session.on_device(arch, 1, program).env("OMP_TARGET_OFFLOAD", "MANDATORY"))
}
