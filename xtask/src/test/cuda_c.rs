//! CUDA C without NVIDIA's compiler, against what NVIDIA's compiler and hardware gave.

use std::path::Path;

use anyhow::Result;

use super::{ARCHES, Session, python, suite};
use crate::workspace;

const FUNCTIONS: &str = "cuda-c";
const ORACLE: &str = "oracle/cuda-c";
/// Every run has this group of functions, since it holds the known failures.
const ALWAYS: &str = "textures";
const GROUPS: [&str; 9] =
    ["floats", "doubles", "intrinsics", "integers", "threads", "half", "bfloat16", "groups", "language"];
/// Into how many parts the oracle's sources fall.
const SHARES: usize = 6;

pub fn run(session: &mut Session) -> Result<()> {
    let (options, oracle) = (session.options, workspace::shared().join("oracle/ptx"));
    if options.wants(FUNCTIONS) {
        let parts = GROUPS.len();
        run_script(session, FUNCTIONS, "functions.py", None, (&GROUPS.map(String::from), parts), Some(ALWAYS))?;
    }
    if options.wants(ORACLE) && session.has_set(ORACLE, &oracle) {
        let files = oracle.join("kernels").read_dir()?.flatten();
        let mut sources: Vec<_> =
            files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".cu")?.to_owned())).collect();
        sources.sort();
        run_script(session, ORACLE, "oracle.py", Some(&oracle), (&sources, SHARES), None)?;
    }
    Ok(())
}

/// A plain run gives each device one of so many parts of the cases.
fn run_script(
    session: &mut Session,
    name: &str,
    script: &str,
    set: Option<&Path>,
    (cases, parts): (&[String], usize),
    always: Option<&str>,
) -> Result<()> {
    let (options, folder) = (session.options, workspace::root().join("tests/cuda_c"));
    let interpreter = python::environment(&folder.join("requirements.txt"))?;
    let headers = python::packages(&interpreter)?.join("nvidia/cu13/include");
    for (turn, arch) in options.arches(&ARCHES).into_iter().enumerate() {
        session.record(name, arch, |session| {
            let mut command = session.on_device(arch, 1, &interpreter);
            command.env("CUHIP_NVRTC", "none").arg("-u").arg(folder.join(script)).args(set).arg(&headers);
            if !options.wants_slow(name) {
                command.args(options.share(cases, if session.options.full { 1 } else { parts }, turn)).args(always);
            }
            suite::run(command.args(&options.arguments))
        })?;
    }
    Ok(())
}
