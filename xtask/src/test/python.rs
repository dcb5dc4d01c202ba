//! Python environments for the tests that need others' packages.

use std::ffi::OsStr;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::workspace;

/// The interpreter of an environment that has these requirements. It is made once, under `target/`.
pub fn environment(requirements: &Path) -> Result<PathBuf> {
    environment_with(requirements, &[])
}

/// The same, with further packages.
pub fn environment_with(requirements: &Path, more: &[&str]) -> Result<PathBuf> {
    let folder = installed("python", (fs::read(requirements)?, more), |folder| {
        install(folder, [OsStr::new("-r"), requirements.as_ref()].into_iter().chain(more.iter().map(OsStr::new)))
    })?;
    Ok(folder.join("bin/python"))
}

/// The interpreter of an environment that has just these packages.
pub fn environment_of(packages: &[&str]) -> Result<PathBuf> {
    Ok(installed("python", packages, |folder| install(folder, packages.iter().map(OsStr::new)))?.join("bin/python"))
}

/// The folder under `target/` that stands for `contents`. `fill` runs unless it has succeeded before.
pub fn installed(kind: &str, contents: impl Hash, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(contents);
    let folder = workspace::target().join(format!("test/{kind}-{hash:016x}"));
    let done = folder.join("complete");
    if !done.exists() {
        println!("Installing packages into {}", folder.display());
        fill(&folder)?;
        fs::write(done, "")?;
    }
    Ok(folder)
}

fn install<'a>(folder: &Path, packages: impl Iterator<Item = &'a OsStr>) -> Result<()> {
    workspace::run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(folder))?;
    pip_install(folder, packages)
}

/// Adds packages to the environment in `folder`.
pub fn pip_install(folder: &Path, packages: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<()> {
    let install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"];
    workspace::run(Command::new(folder.join("bin/python")).args(install).args(packages))
}

/// Runs `mapping/extract.py`, which reads every size, offset and constant from the vendors' pinned packages.
pub fn extract_inventories(arguments: &[String]) -> Result<()> {
    let folder = workspace::root().join("mapping");
    let mut python = Command::new(environment(&folder.join("requirements.txt"))?);
    workspace::run(python.arg(folder.join("extract.py")).arg(workspace::target().join("test/packages")).args(arguments))
}

/// The folder in which an interpreter's packages are installed.
pub fn packages(interpreter: &Path) -> Result<PathBuf> {
    let script = "import sysconfig; print(sysconfig.get_path('purelib'), end='')";
    Ok(workspace::output(Command::new(interpreter).args(["-c", script]))?.into())
}
