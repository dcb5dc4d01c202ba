//! The sets that are recorded from NVIDIA's hardware or use others' software. They lie in `../shared`, if anywhere.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::suite::{self, Outcome};
use super::{ARCHES, Arch, Session, python};
use crate::workspace;

/// Each set's folder, and the mock devices that a whole run uses.
const SETS: [(&str, &[&str]); 4] =
    [("oracle/api", &[ARCHES[0]]), ("oracle/ptx", &ARCHES), ("images", &ARCHES), ("clients", &ARCHES)];
/// No emulator runs these, so modules are only compiled for them.
const COMPILED_ARCHES: [&str; 4] = ["gfx906", "gfx90a", "gfx1030", "gfx1201"];

pub fn run(session: &mut Session) -> Result<()> {
    let (options, shared) = (session.options, workspace::root().with_file_name("shared"));
    for (name, usual) in SETS.into_iter().filter(|(name, _)| options.wants(name)) {
        let folder = shared.join(name);
        if !folder.join("run.py").is_file() {
            session.tally.lines.push(format!("{name} was not run, since there is no ../shared/{name}"));
            continue;
        }
        for arch in options.arches(usual) {
            session.record(name, arch, |session, _| run_set(session, name, &folder, arch))?;
        }
    }
    if options.wants("compile") && session.rocm.is_default() {
        let of_clients = ptx_files(&[shared.join("clients/ptx")]);
        let all = ptx_files(&[shared.join("clients/ptx"), shared.join("oracle/ptx"), workspace::root().join("tests")]);
        let others = COMPILED_ARCHES.iter().filter(|_| options.full).map(|arch| (arch, &all));
        for (arch, files) in ARCHES.iter().map(|arch| (arch, &of_clients)).chain(others) {
            if !files.is_empty() {
                session.record("compile", Some(arch), |session, _| compile(session, files, arch))?;
            }
        }
    }
    Ok(())
}

fn run_set(session: &Session, name: &str, folder: &Path, arch: Arch) -> Result<Outcome> {
    let interpreter = match (name, &session.options.python) {
        ("oracle/ptx", Some(python)) => python.clone(),
        ("oracle/ptx", None) => python::environment(&workspace::root().join("tests/requirements.txt"))?,
        _ => "python3".into(),
    };
    let mut command = session.on_device(arch, 1, interpreter);
    command.arg("-u").arg(folder.join("run.py"));
    match (name, &session.options.python) {
        ("images", _) => command.args(arch.map(|arch| format!("--arch={arch}"))),
        ("clients", Some(python)) => command.arg("--python").arg(python),
        ("clients", None) => command.arg("--python").arg(python::environment(&folder.join("requirements.txt"))?),
        _ => command.arg("-j").arg(std::thread::available_parallelism()?.to_string()),
    };
    suite::run(command.args(&session.options.arguments))
}

fn compile(session: &Session, files: &[PathBuf], arch: &str) -> Result<Outcome> {
    let mut outcome = Outcome { finished: true, ..Outcome::default() };
    for file in files {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if !session.options.arguments.iter().all(|filter| name.contains(filter)) {
            continue;
        }
        let mut cuhip = session.command(session.tree.cuhip().get_program());
        let output = cuhip.args(["compile", "--arch", arch]).arg(file).output()?;
        if output.status.success() {
            outcome.passed += 1;
        } else {
            println!("FAIL {name}");
            String::from_utf8_lossy(&output.stderr).lines().take(8).for_each(|line| println!("    {line}"));
            outcome.failed += 1;
            outcome.failures.insert(name.into());
        }
    }
    Ok(outcome)
}

fn ptx_files(folders: &[PathBuf]) -> Vec<PathBuf> {
    let entries = folders.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    let (below, mut files): (Vec<_>, Vec<_>) = entries.map(|entry| entry.path()).partition(|path| path.is_dir());
    files.retain(|file| file.extension().is_some_and(|extension| extension == "ptx"));
    if !below.is_empty() {
        files.extend(ptx_files(&below));
    }
    files.sort();
    files
}
