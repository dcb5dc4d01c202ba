//! `cargo xtask dist`: the relocatable tree, and its packages.

mod link;
mod names;
mod notices;
pub mod package;
mod parts;

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;

use crate::workspace::{self, Artifact};
use parts::{AUDITOR, FETCHER, PARTS, Part};

#[derive(clap::Args, Default)]
pub struct Options {
    /// Build with the dev profile, without the downloader of `cuhip setup`, and make no packages
    #[arg(long)]
    pub dev: bool,
    #[command(flatten)]
    pub layout: Layout,
    /// Where to put the tarball and the wheel [default: target/packages]
    #[arg(long, value_name = "DIR", conflicts_with_all = ["dev", "only"])]
    pub packages: Option<PathBuf>,
}

/// What to build, and where.
#[derive(clap::Args, Clone, Default)]
pub struct Layout {
    /// Where to put the tree
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Refresh only these parts of the tree
    #[arg(long, value_name = "PART", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(PARTS.iter().map(|part| part.name)))]
    pub only: Vec<String>,
}

/// A built tree.
pub struct Tree {
    pub root: PathBuf,
    dev: bool,
}

pub fn run(options: Options) -> Result<()> {
    let tree = build(&options)?;
    println!("{}", tree.root.display());
    if !options.dev && options.layout.only.is_empty() {
        let folder = options.packages.unwrap_or_else(|| workspace::target().join("packages"));
        package::write(&tree, &folder)?.iter().for_each(|package| println!("{}", package.display()));
    }
    Ok(())
}

/// The names of the parts that every run needs, with those of the chosen libraries.
pub fn parts_with(is_wanted: impl Fn(&cuhip_catalog::Library) -> bool) -> Vec<String> {
    let is_needed = |part: &&Part| match part.stands_for {
        Some((library, _)) => part.artifact.ends_with(".so") || is_wanted(library),
        None => part.name != FETCHER && cuhip_catalog::named(part.name).is_none_or(&is_wanted),
    };
    PARTS.iter().filter(is_needed).map(|part| part.name.into()).collect()
}

/// Builds the tree, without its packages.
pub fn build(options: &Options) -> Result<Tree> {
    Ok(build_with(options, &[])?.0)
}

/// Gives the same run of Cargo `more` arguments, and returns all that it made.
pub fn build_with(options: &Options, more: &[String]) -> Result<(Tree, Vec<Artifact>)> {
    let Options { dev, layout: Layout { out, only }, .. } = options;
    let root = std::path::absolute(out.clone().unwrap_or_else(|| workspace::target().join("dist")))?;
    let tree = Tree { root, dev: *dev };
    let is_wanted = |part: &&Part| match only[..] {
        [] => !dev || part.name != FETCHER,
        _ => only.iter().any(|name| name == part.name),
    };
    let artifacts = tree.add(&PARTS.iter().filter(is_wanted).collect::<Vec<_>>(), more)?;
    for (name, content) in plain_files()? {
        install(&tree.root.join(name), &content, if content.starts_with(b"#!") { 0o755 } else { 0o644 })?;
    }
    Ok((tree, artifacts))
}

impl Tree {
    /// Its `cuhip` command.
    pub fn cuhip(&self) -> Command {
        Command::new(self.root.join("bin/cuhip"))
    }

    /// Returns the prefix of a ROCm: the pinned one of this version, or else any that is installed.
    pub fn set_up_rocm(&self, version: Option<&str>) -> Result<PathBuf> {
        let choice = version.map_or_else(|| "--if-missing".into(), |version| format!("--rocm={version}"));
        let setup = || {
            let mut command = self.cuhip();
            command.args(["setup", &choice]);
            command
        };
        // The downloader is built only if `cuhip setup` fails without it.
        let fetcher: Vec<_> = PARTS.iter().filter(|part| part.name == FETCHER).collect();
        if fetcher.iter().any(|part| !self.root.join(&part.path).exists()) && !setup().output()?.status.success() {
            self.add(&fetcher, &[])?;
        }
        let prefix = workspace::output(&mut setup())?;
        Ok(prefix.strip_suffix('\n').unwrap_or(&prefix).into())
    }

    fn add(&self, parts: &[&Part], more: &[String]) -> Result<Vec<Artifact>> {
        let (bare, usual): (Vec<&Part>, Vec<&Part>) = parts.iter().partition(|part| part.name == AUDITOR);
        let mut artifacts = build_packages("bare", &bare, &[])?;
        artifacts.extend(build_packages(if self.dev { "dev" } else { "release" }, &usual, more)?);
        for part in parts {
            let mut file = workspace::find_file(&artifacts, part.artifact)?;
            if let Some((library, major)) = part.stands_for.filter(|_| part.artifact.ends_with(".a")) {
                file = link::link(library, major, &file)?;
            }
            install(&self.root.join(&part.path), &fs::read(file)?, 0o755)?;
            for link in names::all().filter(|link| link.file == part.path) {
                let path = self.root.join(link.path);
                if path.read_link().ok().as_ref() != Some(&link.target) {
                    fs::create_dir_all(path.parent().context("the link has no folder")?)?;
                    fs::remove_file(&path).ok();
                    symlink(link.target, path)?;
                }
            }
        }
        Ok(artifacts)
    }

    /// The paths of its files, links aside. Anything else that lies in its folder is not part of it.
    fn files(&self) -> Result<Vec<String>> {
        let built = PARTS.iter().map(|part| part.path.clone()).filter(|path| self.root.join(path).exists());
        Ok(built.chain(plain_files()?.into_iter().map(|(name, _)| name)).chain([notices::FILE.into()]).collect())
    }
}

fn build_packages(profile: &str, parts: &[&Part], more: &[String]) -> Result<Vec<Artifact>> {
    let choices: Vec<_> =
        parts.iter().flat_map(|part| ["--package", part.package]).chain(more.iter().map(String::as_str)).collect();
    if choices.is_empty() {
        return Ok(Vec::new());
    }
    workspace::artifacts(workspace::cargo().args(["build", "--profile", profile]).args(choices))
}

/// The path and content of each file that Cargo does not build.
fn plain_files() -> Result<Vec<(String, Vec<u8>)>> {
    let root = workspace::root();
    let pkg_config = include_str!("cuhip.pc").replace("@VERSION@", env!("CARGO_PKG_VERSION"));
    let mut files = vec![("lib/pkgconfig/cuhip.pc".to_owned(), pkg_config.into_bytes())];
    files.push(("lib/cuhip/ptxas/ptxas".into(), include_bytes!("ptxas").into()));
    for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
        files.push((format!("share/doc/cuhip/{licence}"), fs::read(root.join(licence))?));
    }
    for header in fs::read_dir(root.join("include"))? {
        let header = header?;
        files.push((format!("include/{}", header.file_name().display()), fs::read(header.path())?));
    }
    for library in cuhip_catalog::LIBRARIES {
        let source = root.join("mapping").join(library.name).join("installed");
        for folder in source.read_dir().into_iter().flatten() {
            for file in folder?.path().read_dir()? {
                let path = file?.path();
                files.push((format!("{}/{}", library.folder, path.strip_prefix(&source)?.display()), fs::read(&path)?));
            }
        }
    }
    files.sort();
    Ok(files)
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
    if !path.is_symlink() && fs::read(path).is_ok_and(|current| current == content) {
        return Ok(());
    }
    replace().with_context(|| format!("cannot write {}", path.display()))
}
