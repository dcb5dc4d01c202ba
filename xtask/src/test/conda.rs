//! Environments from conda-forge, for the programs that only it has with PTX.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::python;
use crate::workspace;

pub const PYTORCH: &str = "pytorch=2.10.0=cuda129_mkl_py313_h623d66f_303";
/// The packages of those libraries of NVIDIA's that ours replace. They are half of what PyTorch downloads.
const REPLACED: [&str; 7] = ["libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse", "nccl"];

#[derive(Clone, Copy, Hash)]
pub struct Environment {
    pub packages: &'static [&'static str],
    /// For the Python among `packages`.
    pub from_pypi: &'static [&'static str],
    /// Without them, the programs start only under `cuhip run`.
    pub has_nvidia_libraries: bool,
}

#[derive(Deserialize)]
struct Solution {
    actions: Actions,
}

#[derive(Deserialize)]
struct Actions {
    #[serde(rename = "LINK")]
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    url: String,
    sha256: String,
}

impl Environment {
    /// Its `bin` folder. It is made once, under `target/`.
    pub fn programs(self) -> Result<PathBuf> {
        Ok(python::installed("conda", self, |folder| self.install(folder))?.join("prefix/bin"))
    }

    fn install(self, folder: &Path) -> Result<()> {
        let (prefix, list) = (folder.join("prefix"), folder.join("packages.txt"));
        let create = || {
            let mut command = Command::new("micromamba");
            command.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge", "--prefix"]);
            // The solver would look for NVIDIA's driver.
            command.arg(&prefix).env("CONDA_OVERRIDE_CUDA", "12.9");
            command
        };
        // micromamba refuses a prefix that an interrupted run has left half made.
        fs::remove_dir_all(folder).ok();
        fs::create_dir_all(folder)?;
        let solution = workspace::output(create().args(["--dry-run", "--json"]).args(self.packages))
            .with_context(|| format!("micromamba is needed, to install {}", self.packages.join(" and ")))?;
        fs::write(&list, self.explicit_list(&solution)?)?;
        workspace::run(create().arg("--file").arg(list))?;
        if self.from_pypi.is_empty() {
            return Ok(());
        }
        python::pip_install(&prefix, self.from_pypi)
    }

    /// The form in which micromamba installs packages without what they depend on.
    fn explicit_list(self, solution: &str) -> Result<String> {
        let Solution { actions } = serde_json::from_str(solution).context("cannot read micromamba's solution")?;
        let is_wanted = |package: &&Package| self.has_nvidia_libraries || !REPLACED.contains(&package.name.as_str());
        let lines = actions.packages.iter().filter(is_wanted).map(|it| format!("{}#{}\n", it.url, it.sha256));
        Ok(format!("@EXPLICIT\n{}", String::from_iter(lines)))
    }
}
