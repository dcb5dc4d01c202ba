//! Python environments for the tests that need others' packages.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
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
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((fs::read(requirements)?, more));
    let folder = workspace::target().join(format!("test/python-{hash:016x}"));
    let (python, done) = (folder.join("bin/python"), folder.join("complete"));
    if !done.exists() {
        println!("Installing {} into {}", requirements.display(), folder.display());
        workspace::run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&folder))?;
        let install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile", "-r"];
        workspace::run(Command::new(&python).args(install).arg(requirements).args(more))?;
        fs::write(done, "")?;
    }
    Ok(python)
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
