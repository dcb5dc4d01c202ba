//! The sets that are recorded from NVIDIA's hardware or use others' software. They lie in `../shared`, if anywhere.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::suite::{self, Outcome};
use super::{ARCHES, Arch, STRICT, Session, python};
use crate::workspace;

/// Each set's folder, and the mock devices that a whole run uses.
const SETS: [(&str, &[&str]); 4] =
    [("oracle/api", &[ARCHES[0]]), ("oracle/ptx", &ARCHES), ("images", &ARCHES), ("clients", &ARCHES)];
/// It has an area for each of the libraries that it has probes for.
const PROBES: &str = "oracle/libraries";
/// A whole run gives each of these a share of the PTX cases, and `--full` gives them all.
const OTHER_ARCHES: [&str; 3] = ["gfx1201", "gfx1030", "gfx90a"];
const SHARES: usize = 16;
/// Modules are compiled for these, with or without an emulator to run them.
const COMPILED_ARCHES: [&str; 4] = ["gfx906", "gfx90a", "gfx1030", "gfx1201"];

type Variables<'a> = &'a [(&'a str, &'a OsStr)];

pub fn run(session: &mut Session) -> Result<()> {
    let (options, shared) = (session.options, workspace::root().with_file_name("shared"));
    for (name, usual) in SETS.into_iter().filter(|(name, _)| options.wants(name)) {
        let folder = shared.join(name);
        if !folder.join("run.py").is_file() {
            session.tally.lines.push(format!("{name} was not run, since there is no ../shared/{name}"));
            continue;
        }
        for arch in options.arches(usual) {
            session.record(name, arch, |session| run_set(session, name, &folder, arch, &[]))?;
        }
        let is_whole = options.suite.is_none() && options.arches(usual) == ARCHES.map(Some);
        if name == "oracle/ptx" && is_whole && session.rocm.is_default() {
            for (turn, arch) in OTHER_ARCHES.into_iter().enumerate() {
                let share = if options.full { Vec::new() } else { share_of_modules(&folder, turn) };
                session.record(name, Some(arch), |session| run_set(session, name, &folder, Some(arch), &share))?;
            }
        }
    }
    if options.wants(PROBES) {
        run_probes(session, &shared.join(PROBES))?;
    }
    if options.wants("clients") && shared.join("clients").is_dir() {
        for arch in options.arches(&ARCHES) {
            session.record("clients/routes", arch, |session| other_routes(session, &shared.join("clients"), arch))?;
        }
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

/// The clients from a user's shell, where no runner has put NVIDIA's libraries on the search path, and with those
/// libraries absent, added, or the newest that there are.
fn other_routes(session: &Session, folder: &Path, arch: Arch) -> Result<Outcome> {
    let installed = || python::environment(&folder.join("requirements.txt"));
    let interpreter = session.options.python.clone().map_or_else(installed, Ok)?;
    let with_nvjitlink = python::packages(&python::environment(&workspace::root().join("tests/requirements.txt"))?)?;
    let (none, found) = ("none".as_ref(), with_nvjitlink.join("nvidia/cu13/lib/libnvJitLink.so.13"));
    let newest = python::packages(&python::environment(&workspace::root().join("tests/requirements-newest.txt"))?)?;
    let [new_nvrtc, new_linker] =
        ["libnvrtc.so.13", "libnvJitLink.so.13"].map(|file| newest.join("nvidia/cu13/lib").join(file));
    let newest = [("CUHIP_NVRTC", new_nvrtc.as_os_str()), ("CUHIP_NVJITLINK", new_linker.as_os_str())];
    let cases: [(&str, Variables<'_>, &str); _] = [
        ("tinygrad_mlp.py nvrtc", &[], "libnvrtc: using NVIDIA's"),
        ("tinygrad_mlp.py nvrtc", &[("CUHIP_NVRTC", none)], "compiled with AMD's comgr"),
        ("cuda_bindings_pipeline.py nvrtc", &[("CUHIP_NVRTC", none)], "compiled with AMD's comgr"),
        ("cuda_bindings_pipeline.py nvrtc", &newest, "libnvrtc: using NVIDIA's"),
        ("cuda_core_heat.py cubin", &[("CUHIP_NVRTC", none)], "compiled with AMD's comgr"),
        ("cuda_core_heat.py cubin", &[("CUHIP_NVJITLINK", none)], ""),
        ("cuda_core_heat.py cubin", &[("CUHIP_NVJITLINK", found.as_ref())], ""),
        ("cuda_core_heat.py cubin", &newest, "libnvrtc: using NVIDIA's"),
        ("numba_cuda_kernels.py", &[("CUHIP_NVJITLINK", none)], "LTO IR cannot be linked"),
        ("numba_cuda_kernels.py", &[("CUHIP_NVJITLINK", found.as_ref())], "libnvJitLink: using NVIDIA's"),
        ("numba_cuda_kernels.py", &newest, "libnvJitLink: using NVIDIA's"),
        ("triton_kernels.py basic", &[("TRITON_DISABLE_LINE_INFO", "1".as_ref())], ""),
    ];
    let mut outcome = Outcome::of_single_cases();
    for (client, variables, logged) in cases {
        let mut command = session.on_device(arch, 1, &interpreter);
        command.args(client.split(' ')).current_dir(folder).env("CUHIP_LOG", "info").envs(variables.iter().copied());
        let (home, name) = (tempfile::tempdir()?, format!("{client} with {variables:?}"));
        let output = command.env("TRITON_CACHE_DIR", home.path()).env("CACHEDB", home.path().join("db")).output()?;
        let log = String::from_utf8_lossy(&output.stderr);
        let is_right = output.status.success() && log.contains(logged);
        if !is_right {
            println!(
                "{}",
                log.lines().filter(|line| !line.starts_with("cuhip: compiled")).collect::<Vec<_>>().join("\n")
            );
        }
        outcome.add(name, is_right);
    }
    Ok(outcome)
}

/// Arguments that choose some of the PTX modules. Each commit has other ones.
fn share_of_modules(folder: &Path, turn: usize) -> Vec<String> {
    let commit = workspace::output(Command::new("git").current_dir(workspace::root()).args(["rev-parse", "HEAD"]));
    let first = turn + commit.unwrap_or_default().bytes().map(usize::from).sum::<usize>();
    let modules = ptx_files(&[folder.join("modules")]).into_iter().skip(first % SHARES).step_by(SHARES);
    modules.map(|file| format!("--only={}", file.file_stem().unwrap_or_default().display())).collect()
}

fn run_set(session: &Session, name: &str, folder: &Path, arch: Arch, share: &[String]) -> Result<Outcome> {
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
