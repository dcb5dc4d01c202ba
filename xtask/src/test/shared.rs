//! The sets that are recorded from NVIDIA's hardware or use others' software. They lie in `../shared`, if anywhere.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::suite::{self, Outcome};
use super::{ARCHES, Arch, NEWEST_ARCHES, STRICT, Session, python};
use crate::workspace;

/// Each set's folder, and the mock devices that a whole run uses.
const SETS: [(&str, &[&str]); 3] = [("oracle/api", &[ARCHES[0]]), ("oracle/ptx", &ARCHES), ("images", &ARCHES)];
/// It has an area for each of the libraries that it has probes for.
const PROBES: &str = "oracle/libraries";
/// Into how many parts the PTX modules fall, for the GPUs that get a share.
const SHARES: usize = 16;
/// Modules are compiled for these, with or without an emulator to run them.
const COMPILED_ARCHES: [&str; 4] = ["gfx906", "gfx90a", "gfx1030", "gfx1201"];

pub fn run(session: &mut Session) -> Result<()> {
    let (options, shared) = (session.options, workspace::shared());
    for (name, usual) in SETS.into_iter().filter(|(name, _)| options.wants(name)) {
        let folder = shared.join(name);
        if !session.has_set(name, &folder) {
            continue;
        }
        for arch in options.arches(usual) {
            session.record(name, arch, |session| run_set(session, name, &folder, arch, &[]))?;
        }
        if name == "oracle/ptx" {
            let modules = ptx_files(&[folder.join("modules")]);
            for (arch, share) in session.shares(&modules, SHARES) {
                let only = |file: &&PathBuf| format!("--only={}", file.file_stem().unwrap_or_default().display());
                let share: Vec<_> = share.iter().map(only).collect();
                session.record(name, Some(arch), |session| run_set(session, name, &folder, Some(arch), &share))?;
            }
        }
    }
    if options.wants(PROBES) {
        run_probes(session, &shared.join(PROBES))?;
    }
    if options.wants("compile") && session.rocm.is_default() {
        let of_clients = ptx_files(&[shared.join("clients/ptx")]);
        let all = ptx_files(&[shared.join("clients/ptx"), shared.join("oracle/ptx"), workspace::root().join("tests")]);
        let others = COMPILED_ARCHES.iter().filter(|_| options.full).map(|arch| (arch, &all));
        for (arch, files) in ARCHES.iter().map(|arch| (arch, &of_clients)).chain(others) {
            if !files.is_empty() {
                session.record("compile", Some(arch), |session| compile(session, files, arch))?;
            }
        }
    }
    if options.wants_slow("compile") && session.rocm.is_debian() {
        let folders = ["src", "tests"].map(|folder| workspace::root().join(folder));
        let others = [shared.join("clients/ptx"), shared.join("oracle/ptx"), session.helper_modules()];
        let files = ptx_files(&[&folders[..], &others].concat());
        for arch in NEWEST_ARCHES {
            session.record("compile", Some(arch), |session| compile(session, &files, arch))?;
        }
    }
    Ok(())
}

fn run_probes(session: &mut Session, folder: &Path) -> Result<()> {
    let has_probes = |library: &&cuhip_catalog::Library| folder.join(format!("probes/{}.py", library.name)).is_file();
    let libraries: Vec<_> = cuhip_catalog::LIBRARIES.iter().copied().filter(has_probes).collect();
    if libraries.is_empty() || !session.rocm.add_backends(libraries.iter().copied())? {
        session.tally.lines.push(format!("{PROBES} was not run, since it needs ../shared/{PROBES} and --rocm 7"));
        return Ok(());
    }
    for arch in session.options.arches(&ARCHES) {
        session.record(PROBES, arch, |session| {
            let mut command = session.on_device(arch, 1, "python3");
            command.env_remove(STRICT).arg("-u").arg(folder.join("run.py")).args([
                "--verbose",
                "--timeout",
                "500",
                "-j",
            ]);
            command.arg(std::thread::available_parallelism()?.to_string());
            // Arguments may choose areas of their own.
            if session.options.arguments.iter().all(|argument| !argument.starts_with("--area")) {
                command.args(libraries.iter().flat_map(|library| ["--area", library.name]));
            }
            suite::run(command.args(&session.options.arguments))
        })?;
    }
    Ok(())
}

fn run_set(session: &Session, name: &str, folder: &Path, arch: Arch, share: &[String]) -> Result<Outcome> {
    let interpreter = match (name, &session.options.python) {
        ("oracle/ptx", Some(python)) => python.clone(),
        ("oracle/ptx", None) => python::environment(&workspace::root().join("tests/requirements.txt"))?,
        _ => "python3".into(),
    };
    let mut command = session.on_device(arch, 1, interpreter);
    command.arg("-u").arg(folder.join("run.py"));
    match name {
        "images" => command.args(arch.map(|arch| format!("--arch={arch}"))),
        _ => command.arg("-j").arg(std::thread::available_parallelism()?.to_string()),
    };
    suite::run(command.args(share).args(&session.options.arguments))
}

fn compile(session: &Session, files: &[PathBuf], arch: &str) -> Result<Outcome> {
    let mut outcome = Outcome::of_single_cases();
    for file in files {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if !session.options.arguments.iter().all(|filter| name.contains(filter)) {
            continue;
        }
        let mut cuhip = session.command(session.tree.cuhip().get_program());
        let output = cuhip.args(["compile", "--arch", arch]).arg(file).output()?;
        outcome.add(name.into(), output.status.success());
        if !output.status.success() {
            String::from_utf8_lossy(&output.stderr).lines().take(8).for_each(|line| println!("    {line}"));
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
