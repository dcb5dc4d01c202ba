//! `cargo xtask dist`: the relocatable tree.

mod parts;

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;

use crate::workspace;
use parts::{PARTS, Part};

#[derive(clap::Args, Default)]
pub struct Options {
    /// Build with the dev profile, and make no packages
    #[arg(long)]
    pub dev: bool,
    /// Where to put the tree [default: target/dist]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Refresh only these parts, and make no packages
    #[arg(long, value_name = "PART", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(PARTS.iter().map(|part| part.name)))]
    pub only: Vec<String>,
}

/// A built tree.
pub struct Tree {
    pub root: PathBuf,
}

impl Tree {
    /// Its `cuhip` command.
    pub fn cuhip(&self) -> Command {
        Command::new(self.root.join("bin/cuhip"))
    }
}

pub fn run(options: Options) -> Result<()> {
    println!("{}", build(&options)?.root.display());
    Ok(())
}

/// Builds the tree, without its packages.
pub fn build(options: &Options) -> Result<Tree> {
    let root = std::path::absolute(options.out.clone().unwrap_or_else(|| workspace::target().join("dist")))?;
    let is_wanted = |part: &&Part| options.only.is_empty() || options.only.iter().any(|name| name == part.name);
    let parts: Vec<&Part> = PARTS.iter().filter(is_wanted).collect();
    let artifacts = compile(&parts, options.dev)?;
    for part in parts {
        let artifact = artifacts.iter().find(|path| path.ends_with(part.artifact));
        let artifact = artifact.with_context(|| format!("Cargo did not build {}", part.artifact))?;
        let path = root.join(part.path);
        install(&path, &fs::read(artifact)?, 0o755)?;
        for link in part.links.iter().map(|name| path.with_file_name(name)).filter(|link| !link.exists()) {
            symlink(path.file_name().unwrap_or_default(), link)?;
        }
    }
    for header in fs::read_dir(workspace::root().join("include")).into_iter().flatten() {
        let header = header?;
        install(&root.join("include").join(header.file_name()), &fs::read(header.path())?, 0o644)?;
    }
    Ok(Tree { root })
}

/// Returns the files that Cargo built.
fn compile(parts: &[&Part], dev: bool) -> Result<Vec<PathBuf>> {
    #[derive(serde::Deserialize)]
    struct Artifact {
        filenames: Vec<PathBuf>,
    }
    let mut cargo = workspace::cargo();
    cargo.args(["build", "--message-format=json-render-diagnostics", "--profile", if dev { "dev" } else { "release" }]);
    cargo.args(parts.iter().flat_map(|part| ["--package", part.package]));
    let messages = workspace::output(&mut cargo)?;
    let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    Ok(artifacts.flat_map(|artifact| artifact.filenames).collect())
}

/// Replaces a file by renaming, because writing over a library would crash the programs that have it loaded.
fn install(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    let replace = || -> Result<()> {
        let folder = path.parent().context("the path has no folder")?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
        Ok(file.into_temp_path().persist(path)?)
    };
    if fs::read(path).is_ok_and(|current| current == content) {
        return Ok(());
    }
    replace().with_context(|| format!("cannot write {}", path.display()))
}
