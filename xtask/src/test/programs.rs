//! The sets in `../shared` that are whole programs: the runtime's probes, what nvcc builds, and past and planted faults.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::suite::{self, Outcome};
use super::{ARCHES, Arch, Session, python};
use crate::workspace;

const PROGRAMS: &str = "programs";
const PLANTED: &str = "planted";
/// Into how many parts nvcc's programs fall, for the GPUs that get a share.
const SHARES: usize = 8;

/// Each suite's name, its folder, the mock devices of a whole run, and the arguments of its runner.
const SETS: [(&str, &str, &[&str], &[&str]); 4] = [
    ("oracle/runtime", "oracle/runtime", &[ARCHES[0]], &["-j2"]),
    ("oracle/runtime-12", "oracle/runtime", &[ARCHES[1]], &["-j2", "--cuda12"]),
    (PROGRAMS, PROGRAMS, &ARCHES, &["-j2"]),
    // A case that needs another device starts it.
    ("faults", "faults", &[ARCHES[0]], &["--timeout=120"]),
];

pub fn run(session: &mut Session) -> Result<()> {
    let options = session.options;
    for (name, folder, usual, arguments) in SETS.into_iter().filter(|(name, ..)| options.wants(name)) {
        let folder = workspace::shared().join(folder);
        if !session.has_set(name, &folder) {
            continue;
        }
        for arch in options.arches(usual) {
            session.record(name, arch, |session| run_set(session, &folder, arch, arguments))?;
        }
        if name == PROGRAMS {
            let sources = sources(&folder)?;
            for (arch, share) in session.shares(&sources, SHARES) {
                let names = share.iter().filter_map(|source| source.file_stem()?.to_str());
                let arguments: Vec<_> = arguments.iter().copied().chain(names).collect();
                session.record(name, Some(arch), |session| run_set(session, &folder, Some(arch), &arguments))?;
            }
        }
    }
    let folder = workspace::shared().join(PLANTED);
    if options.wants(PLANTED) && session.has_set(PLANTED, &folder) {
        for arch in options.arches(&ARCHES).into_iter().flatten() {
            session.record(PLANTED, Some(arch), |session| planted(session, &folder, arch))?;
        }
    }
    Ok(())
}

pub fn sources(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = folder.read_dir()?.flatten().map(|entry| entry.path());
    let mut sources: Vec<_> = files.filter(|file| file.extension() == Some("cu".as_ref())).collect();
    sources.sort();
    Ok(sources)
}

pub fn run_set(session: &Session, folder: &Path, arch: Arch, arguments: &[&str]) -> Result<Outcome> {
    let requirements = folder.join("requirements.txt");
    let interpreter = if requirements.exists() { python::environment(&requirements)? } else { "python3".into() };
    let mut command = session.on_device(arch, 1, interpreter);
    command.env("CUHIP", session.tree.cuhip().get_program()).arg("-u").arg(folder.join("run.py"));
    suite::run(command.args(arguments).args(&session.options.arguments))
}

/// Its runner starts the checker itself, once for each case.
fn planted(session: &Session, folder: &Path, arch: &str) -> Result<Outcome> {
    let with_nvcc = python::environment(&workspace::shared().join(PROGRAMS).join("requirements.txt"))?;
    let mut command = session.command(with_nvcc);
    command.arg("-u").arg(folder.join("run.py")).arg("--").arg(session.tree.cuhip().get_program());
    suite::run(command.args(["run", &format!("--mock={arch}"), "--sanitize", "--"]))
}
