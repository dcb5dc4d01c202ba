//! `cuhip setup`: fetches a pinned ROCm.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use cuhip_rocm::Component;

use crate::environment::Installation;

/// Each version's packages. The first is the default.
const VERSIONS: [(&str, &str); 2] =
    [("6.3.3", include_str!("../rocm/6.3.3.txt")), ("6.1.0", include_str!("../rocm/6.1.0.txt"))];
const DEFAULT_VERSION: &str = VERSIONS[0].0;

const FETCHER: &str = "lib/cuhip/fetch/cuhip-fetch";
/// Holds the list that a folder was made from, and so marks it as ours to replace.
const RECEIPT: &str = "cuhip-packages.txt";

#[derive(clap::Args)]
pub struct Setup {
    /// The version to fetch. Any but the default is used only when CUHIP_ROCM_PATH names it
    #[arg(long, value_name = "VERSION", default_value = DEFAULT_VERSION)]
    #[arg(value_parser = PossibleValuesParser::new(VERSIONS.map(|(version, _)| version)))]
    rocm: String,
    /// Fetch nothing if cuhip already finds a ROCm
    #[arg(long, conflicts_with = "rocm")]
    if_missing: bool,
    /// Fetch from this mirror of the conda-forge channel
    #[arg(long, value_name = "URL", value_hint = clap::ValueHint::Url)]
    channel: Option<String>,
}

impl Setup {
    pub fn run(self) -> Result<ExitCode> {
        if self.if_missing
            && let Some(prefix) = installed_prefix()?
        {
            eprintln!("Using the ROCm in {}", prefix.display());
            print_path(&prefix)?;
            return Ok(ExitCode::SUCCESS);
        }
        let (_, packages) =
            VERSIONS.into_iter().find(|(version, _)| *version == self.rocm).context("unknown version")?;
        let prefix = self.prefix()?;
        if is_complete(&prefix, packages) {
            eprintln!("ROCm {} is already there.", self.rocm);
        } else {
            ensure!(cfg!(target_arch = "x86_64"), "conda-forge has ROCm for x86-64 only");
            eprintln!("Fetching ROCm {} into {}", self.rocm, prefix.display());
            install(&prefix, packages, |folder| self.fetch(packages, folder))?;
        }
        print_path(&prefix)?;
        Ok(ExitCode::SUCCESS)
    }

    fn prefix(&self) -> Result<PathBuf> {
        let default = cuhip_host::environment::fetched_rocm();
        let default = default.context("there is no cache folder. Set HOME or XDG_CACHE_HOME to an absolute path")?;
        Ok(if self.rocm == DEFAULT_VERSION { default } else { default.with_file_name(format!("rocm-{}", self.rocm)) })
    }

    fn fetch(&self, packages: &str, folder: &Path) -> Result<()> {
        let mut fetcher = Command::new(Installation::find()?.file(FETCHER)?);
        let mut fetcher = fetcher.arg(folder).args(&self.channel).stdin(Stdio::piped()).spawn()?;
        fetcher.stdin.take().context("the fetcher has no input")?.write_all(packages.as_bytes())?;
        ensure!(fetcher.wait()?.success(), "nothing was installed. Check the network, or name a mirror with --channel");
        Ok(())
    }
}

/// Fetching cannot help when a variable points elsewhere, so that is an error.
fn installed_prefix() -> Result<Option<PathBuf>> {
    match cuhip_rocm::locate(Component::Comgr).and_then(|_| cuhip_rocm::locate(Component::Hip)) {
        Ok(hip) => {
            let libraries = hip.path.ancestors().find(|folder| folder.ends_with("lib") || folder.ends_with("lib64"));
            Ok(libraries.unwrap_or(&hip.path).parent().map(Path::to_owned))
        }
        Err(cuhip_rocm::Error::NotFound { pinned: false, .. }) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn is_complete(prefix: &Path, packages: &str) -> bool {
    let has = |component| cuhip_rocm::locate_in_prefix(component, prefix).is_some();
    fs::read_to_string(prefix.join(RECEIPT)).is_ok_and(|receipt| receipt == packages)
        && has(Component::Hip)
        && has(Component::Comgr)
}

/// Fills a folder beside `prefix` and renames it, so `prefix` is never half made.
fn install(prefix: &Path, packages: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let parent = prefix.parent().context("the cache folder has no parent")?;
    fs::create_dir_all(parent).with_context(|| format!("cannot create {}", parent.display()))?;
    let lock = File::create(prefix.with_added_extension("lock"));
    let lock = lock.with_context(|| format!("cannot write in {}", parent.display()))?;
    lock.lock()?;
    if is_complete(prefix, packages) {
        return Ok(());
    }
    let is_foreign =
        prefix.read_dir().is_ok_and(|mut entries| entries.next().is_some()) && !prefix.join(RECEIPT).exists();
    ensure!(!is_foreign, "{} was not made by `cuhip setup`. Move it away first", prefix.display());

    // One name serves every run, so what an interrupted run left does not pile up.
    let partial = prefix.with_added_extension("partial");
    fs::remove_dir_all(&partial).ok();
    fs::create_dir(&partial)?;
    if let Err(error) = fill(&partial) {
        fs::remove_dir_all(&partial).ok();
        return Err(error);
    }
    fs::write(partial.join(RECEIPT), packages)?;
    fs::remove_dir_all(prefix).ok();
    fs::rename(&partial, prefix).with_context(|| format!("cannot create {}", prefix.display()))
}

fn print_path(path: &Path) -> Result<()> {
    crate::output::write_out(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(name: &'static str) -> impl FnOnce(&Path) -> Result<()> {
        move |folder| Ok(fs::write(folder.join(name), "")?)
    }

    #[test]
    fn a_failed_update_keeps_the_old_copy_and_a_good_one_replaces_it() {
        let cache = tempfile::tempdir().unwrap();
        let prefix = cache.path().join("rocm");
        install(&prefix, "first", write("old")).unwrap();
        install(&prefix, "second", |_| anyhow::bail!("no network")).unwrap_err();
        assert!(prefix.join("old").exists() && !cache.path().join("rocm.partial").exists());
        install(&prefix, "second", write("new")).unwrap();
        assert!(prefix.join("new").exists() && !prefix.join("old").exists());
    }

    #[test]
    fn a_folder_of_the_users_is_left_alone() {
        let cache = tempfile::tempdir().unwrap();
        let prefix = cache.path().join("rocm");
        fs::create_dir(&prefix).unwrap();
        write("theirs")(&prefix).unwrap();
        assert!(install(&prefix, "list", write("ours")).unwrap_err().to_string().contains("Move it away"));
        assert!(prefix.join("theirs").exists());
    }
}
