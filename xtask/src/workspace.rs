//! Where things are in the checkout, and running tools there.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};

/// The root of the repository.
pub fn root() -> PathBuf {
    // `cargo run` sets the variable afresh, which keeps this right in a checkout that was moved after it was built.
    let manifest = std::env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from).filter(|folder| folder.ends_with("xtask"));
    let manifest = manifest.as_deref().unwrap_or(Path::new(env!("CARGO_MANIFEST_DIR")));
    manifest.parent().unwrap_or(manifest).to_owned()
}

/// The recorded sets, which lie beside the repository if anywhere.
pub fn shared() -> PathBuf {
    root().with_file_name("shared")
}

/// Cargo's build folder.
pub fn target() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// The Cargo that started us, at the repository's root.
pub fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // Build scripts that watch these variables would run again each time that Cargo is started with and without us.
    let describes_xtask = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(describes_xtask)) {
        cargo.env_remove(name);
    }
    cargo.current_dir(root());
    cargo
}

/// Something that Cargo built.
#[derive(serde::Deserialize)]
pub struct Artifact {
    pub manifest_path: PathBuf,
    pub target: Target,
    pub profile: Profile,
    pub executable: Option<PathBuf>,
    filenames: Vec<PathBuf>,
}

#[derive(serde::Deserialize)]
pub struct Target {
    pub name: String,
    pub kind: Vec<String>,
}

#[derive(serde::Deserialize)]
pub struct Profile {
    pub test: bool,
}

/// Runs a Cargo command that builds, and returns what it made or found fresh.
pub fn artifacts(cargo: &mut Command) -> Result<Vec<Artifact>> {
    let messages = output(cargo.arg("--message-format=json-render-diagnostics"))?;
    Ok(messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

/// The built file of this name.
pub fn find_file(artifacts: &[Artifact], name: &str) -> Result<PathBuf> {
    let mut files = artifacts.iter().flat_map(|artifact| &artifact.filenames);
    files.find(|path| path.ends_with(name)).cloned().with_context(|| format!("Cargo did not build {name}"))
}

/// Runs a command to its end, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    check(command, status)
}

/// Runs a command like [`run`], and returns what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {:?}", command.get_program()))?;
    check(command, output.status)?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn check(command: &Command, status: ExitStatus) -> Result<()> {
    let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
    ensure!(status.success(), "`{}` failed ({status})", words.join(OsStr::new(" ")).display());
    Ok(())
}
