//! Others' software, with the self-checking programs of `../shared/clients`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::IgnoredAny;

use super::suite::{self, Outcome};
use super::{ARCHES, Arch, Session, python};
use crate::workspace;

const SUITE: &str = "clients";
/// The set names it, and leaves it out of its requirements.
pub const CUPY: &str = "cupy-cuda13x==14.2.0";

type Variables<'a> = &'a [(&'a str, &'a OsStr)];

pub fn run(session: &mut Session) -> Result<()> {
    let (options, folder) = (session.options, workspace::shared().join(SUITE));
    if !options.wants(SUITE) || !session.has_set(SUITE, &folder) {
        return Ok(());
    }
    for arch in options.arches(&ARCHES) {
        session.record(SUITE, arch, |session| run_set(session, &folder, arch, &[]))?;
        if options.arguments.is_empty() {
            session.record("clients/routes", arch, |session| other_routes(session, &folder, arch))?;
        }
    }
    Ok(())
}

fn interpreter(session: &Session, folder: &Path) -> Result<PathBuf> {
    let installed = || python::environment_with(&folder.join("requirements.txt"), &[CUPY]);
    session.options.python.clone().map_or_else(installed, Ok)
}

/// With no `names` it runs all, of which the runner would leave some out.
pub fn run_set(session: &Session, folder: &Path, arch: Arch, names: &[&str]) -> Result<Outcome> {
    let clients: BTreeMap<String, IgnoredAny> = serde_json::from_slice(&std::fs::read(folder.join("clients.json"))?)?;
    let mut command = session.on_device(arch, 1, "python3");
    command.arg("-u").arg(folder.join("run.py")).arg("--python").arg(interpreter(session, folder)?);
    // CuPy would keep its compiled kernels in the user's home.
    command.env("CUPY_CACHE_DIR", session.scratch.path().join("cupy"));
    let chosen = &session.options.arguments;
    suite::run(command.args(clients.keys().filter(|_| chosen.is_empty() && names.is_empty())).args(names).args(chosen))
}

/// The clients from a user's shell, where no runner has put NVIDIA's libraries on the search path, and with those
/// libraries absent, added, or the newest that there are.
fn other_routes(session: &Session, folder: &Path, arch: Arch) -> Result<Outcome> {
    let interpreter = interpreter(session, folder)?;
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
