//! Stock CuPy, llama.cpp and PyTorch, with the cases of `../shared/apps`. They are slow, and belong to `--full`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::clients::CUPY;
use super::suite::{self, Outcome};
use super::{ARCHES, Arch, STRICT, Session, python};
use crate::workspace;

const SUITE: &str = "apps";
const NUMPY: &str = "numpy==2.4.6";
/// Less than the silence at which a whole suite is stopped, so that a hang costs one case.
const CASE_LIMIT: &str = "--timeout=540";

pub struct Application {
    name: &'static str,
    pub from_pypi: &'static [&'static str],
    /// It has the interpreter too, if nothing comes from PyPI.
    from_conda: Option<&'static str>,
}

pub const LLAMA: Application = Application {
    name: "llama",
    from_pypi: &["gguf==0.19.0", NUMPY],
    from_conda: Some("llama.cpp=7880=cuda129_heccb243_0"),
};
pub const TORCH: Application =
    Application { name: "torch", from_pypi: &[], from_conda: Some("pytorch=2.10.0=cuda129_mkl_py313_h623d66f_303") };
const APPLICATIONS: [Application; 3] = [
    Application {
        name: "cupy",
        from_pypi: &[CUPY, NUMPY, "nvidia-cuda-nvrtc==13.0.88", "nvidia-cuda-runtime==13.0.96"],
        from_conda: None,
    },
    LLAMA,
    TORCH,
];

pub(super) fn run(session: &mut Session) -> Result<()> {
    let (options, folder) = (session.options, workspace::shared().join(SUITE));
    for application in &APPLICATIONS {
        let name = format!("{SUITE}/{}", application.name);
        if !options.wants_slow(SUITE) && !options.wants_slow(&name) {
            continue;
        }
        let script = folder.join(format!("{}_accept.py", application.name));
        if !script.is_file() || !session.rocm.add_backends(cuhip_catalog::LIBRARIES.iter().copied())? {
            session.tally.lines.push(format!("{name} was not run, since it needs ../shared/{SUITE} and --rocm 7"));
            continue;
        }
        for arch in options.arches(&ARCHES) {
            session.record(&name, arch, |session| application.run(session, &script, arch))?;
        }
    }
    Ok(())
}

impl Application {
    /// Where it is installed from conda-forge.
    pub fn prefix(&self) -> Result<PathBuf> {
        Ok(conda_programs(self.from_conda.context("it is not from conda-forge")?)?.with_file_name(""))
    }

    fn run(&self, session: &Session, script: &Path, arch: Arch) -> Result<Outcome> {
        let programs = self.from_conda.map(conda_programs).transpose()?;
        let (interpreter, programs) = match (self.from_pypi, programs) {
            ([], Some(programs)) => (programs.join("python"), None),
            (packages, programs) => (python::environment_of(packages)?, programs),
        };
        let mut command = session.on_device(arch, 1, interpreter);
        command.env_remove(STRICT).arg("-u").arg(script).arg(CASE_LIMIT);
        if let Some(programs) = programs {
            command.arg("--bin").arg(programs);
        }
        // They would keep their compiled kernels in the user's home.
        let kernels = tempfile::tempdir()?;
        command.env("CUPY_CACHE_DIR", kernels.path()).env("PYTORCH_KERNEL_CACHE_PATH", kernels.path());
        suite::run(command.args(&session.options.arguments))
    }
}

/// The `bin` folder of an environment that has this package of conda-forge.
fn conda_programs(package: &str) -> Result<PathBuf> {
    let folder = python::installed("conda", package, |folder| {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge", "--prefix"]);
        // The solver would look for NVIDIA's driver.
        create.arg(folder.join("prefix")).arg(package).env("CONDA_OVERRIDE_CUDA", "12.9");
        workspace::run(&mut create).with_context(|| format!("micromamba is needed, to install {package}"))
    })?;
    Ok(folder.join("prefix/bin"))
}
