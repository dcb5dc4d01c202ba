//! The ROCm that the tests run on.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cuhip_catalog::Library;

use crate::dist::Tree;
use crate::workspace;

const DEFAULT: &str = "6.3.3";
/// Whichever 7.x Debian has today.
pub const DEBIAN: &str = "7";
pub const OTHER_VERSIONS: [&str; 2] = ["6.1.0", DEBIAN];
pub const VERSIONS: [&str; 3] = [DEFAULT, OTHER_VERSIONS[0], OTHER_VERSIONS[1]];

pub struct Rocm {
    /// As `--rocm` names it. `None` is whichever cuhip finds.
    pub version: Option<String>,
    /// A conda prefix, or the folder that Debian's packages are unpacked in.
    folder: PathBuf,
}

impl Rocm {
    pub fn set_up(tree: &Tree, version: Option<&str>) -> Result<Self> {
        if version == Some(DEBIAN) {
            return Self::debian();
        }
        Ok(Self { version: version.map(Into::into), folder: tree.set_up_rocm(version)? })
    }

    pub fn debian() -> Result<Self> {
        let rocm = Self { version: Some(DEBIAN.into()), folder: workspace::target().join("test/debian") };
        rocm.add_backends(std::iter::empty()).map(|_| rocm)
    }

    /// Fetches AMD's libraries that these of ours stand on. Only Debian has them, so it says whether that was possible.
    pub fn add_backends<'a>(&self, libraries: impl Iterator<Item = &'a Library>) -> Result<bool> {
        let packages: Vec<_> = libraries.flat_map(|it| it.backends).filter_map(|it| it.packages.first()).collect();
        let is_debian = self.is_debian();
        if is_debian {
            workspace::run(debian_script().arg("fetch").arg(&self.folder).args(&packages))?;
        }
        Ok(is_debian || packages.is_empty())
    }

    pub fn is_debian(&self) -> bool {
        self.version.as_deref() == Some(DEBIAN)
    }

    pub fn is_default(&self) -> bool {
        self.version.as_deref().is_none_or(|version| version == DEFAULT)
    }

    /// A program that will use this ROCm, even if a test gives it another home folder.
    pub fn command(&self, program: &Path) -> Command {
        if self.is_debian() {
            let mut command = debian_script();
            command.arg("run").arg(&self.folder).arg(program);
            return command;
        }
        let mut command = Command::new(program);
        command.env("CUHIP_ROCM_PATH", &self.folder);
        command
    }
}

fn debian_script() -> Command {
    let mut shell = Command::new("sh");
    shell.arg(workspace::root().join("xtask/debian-rocm.sh"));
    shell
}
