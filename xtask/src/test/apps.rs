//! Stock CuPy, llama.cpp and PyTorch, with the cases of `../shared/apps` and with the examples that use them. They are
//! slow, and belong to `--full`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::clients::CUPY;
use super::conda::{Environment, PYTORCH};
use super::suite::{self, Outcome};
use super::{ARCHES, Arch, STRICT, Session, python};
use crate::workspace;

const SUITE: &str = "apps";
const NUMPY: &str = "numpy==2.4.6";
/// Less than the silence at which a whole suite is stopped, so that a hang costs one case.
const CASE_SECONDS: &str = "540";
/// No compile ends so soon, so a run that passes with this limit has compiled nothing.
const NO_COMPILING: (&str, &str) = ("CUHIP_COMPILE_TIMEOUT", "1e-9");

/// What writes a model for llama.cpp.
pub const GGUF: [&str; 2] = ["gguf==0.19.0", NUMPY];
pub const LLAMA: Environment =
    Environment { packages: &["llama.cpp=7880=cuda129_heccb243_0"], from_pypi: &[], has_nvidia_libraries: false };
/// All but the first package are for the examples. Triton needs CUDA's headers.
pub const TORCH: Environment = Environment {
    packages: &[PYTORCH, "cuda-cudart-dev=12.9"],
    from_pypi: &["transformers==5.27.1", "pillow==13.0.0", GGUF[0], "sentencepiece==0.2.3"],
    has_nvidia_libraries: false,
};

struct Application {
    name: &'static str,
    from_pypi: &'static [&'static str],
    /// It has the interpreter too, if nothing comes from PyPI.
    from_conda: Option<Environment>,
    /// The cases that also run without NVIDIA's NVRTC.
    without_nvrtc: &'static [&'static str],
}

const APPLICATIONS: [Application; 3] = [
    Application {
        name: "cupy",
        from_pypi: &[CUPY, NUMPY, "nvidia-cuda-nvrtc==13.0.88", "nvidia-cuda-runtime==13.0.96"],
        from_conda: None,
        without_nvrtc: &["core", "kernel"],
    },
    Application { name: "llama", from_pypi: &GGUF, from_conda: Some(LLAMA), without_nvrtc: &[] },
    Application { name: "torch", from_pypi: &[], from_conda: Some(TORCH), without_nvrtc: &["jit"] },
];

/// Each file of `examples/`, with its arguments and its number of GPUs.
const EXAMPLES: [(&str, &[&str], usize); 6] = [
    ("torch_generate", &[], 1),
    ("llama_generate", &[], 1),
    ("torch_classify", &[], 1),
    ("torch_compile", &[], 1),
    ("torch_distributed", &["gloo"], 2),
    ("torch_distributed", &["nccl"], 2),
];

pub(super) fn run(session: &mut Session) -> Result<()> {
    for application in &APPLICATIONS {
        let script = workspace::shared().join(SUITE).join(format!("{}_accept.py", application.name));
        on_each_gpu(session, application.name, Some(&script), |session, arch| application.run(session, &script, arch))?;
    }
    on_each_gpu(session, "examples", None, examples)
}

fn on_each_gpu(
    session: &mut Session,
    part: &str,
    script: Option<&Path>,
    run: impl Fn(&Session, Arch) -> Result<Outcome>,
) -> Result<()> {
    let (options, name) = (session.options, format!("{SUITE}/{part}"));
    if !options.wants_slow(SUITE) && !options.wants_slow(&name) {
        return Ok(());
    }
    let lacking = if script.is_some_and(|script| !script.is_file()) {
        "../shared/apps"
    } else if !session.rocm.add_backends(cuhip_catalog::LIBRARIES.iter().copied())? {
        "--rocm 7"
    } else {
        let mut arches = options.arches(&ARCHES).into_iter();
        return arches.try_for_each(|arch| session.record(&name, arch, |session| run(session, arch)));
    };
    session.tally.lines.push(format!("{name} was not run, since it needs {lacking}"));
    Ok(())
}

/// Keeps what the programs compile themselves out of the user's home, and out of later runs.
fn start(session: &Session, arch: Arch, devices: usize, program: impl Into<PathBuf>, caches: &Path) -> Command {
    let variables = ["CUPY_CACHE_DIR", "PYTORCH_KERNEL_CACHE_PATH", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"];
    let mut command = session.on_device(arch, devices, program);
    command.env_remove(STRICT).envs(variables.map(|name| (name, caches))).env("PYTHONUNBUFFERED", "1");
    command
}

impl Application {
    fn run(&self, session: &Session, script: &Path, arch: Arch) -> Result<Outcome> {
        let programs = self.from_conda.map(Environment::programs).transpose()?;
        let (interpreter, programs) = match (self.from_pypi, programs) {
            ([], Some(programs)) => (programs.join("python"), None),
            (packages, programs) => (python::environment_of(packages)?, programs),
        };
        let caches = tempfile::tempdir()?;
        let accept = |caches: &Path| {
            let mut command = start(session, arch, 1, &interpreter, caches);
            command.arg(script).args(["--timeout", CASE_SECONDS]);
            if let Some(programs) = &programs {
                command.arg("--bin").arg(programs);
            }
            command
        };
        let mut outcome = suite::run(accept(caches.path()).args(&session.options.arguments))?;

        let cases = workspace::output(accept(caches.path()).arg("--list").args(&session.options.arguments))?;
        let first = cases.lines().next().context("there are no cases")?;
        if !outcome.failures.contains(first) {
            println!("A second run, which may compile nothing:");
            let again = suite::run(accept(caches.path()).arg(first).envs([NO_COMPILING]))?;
            outcome.add("second_run".into(), again.finished && again.failed == 0);
        }
        if !self.without_nvrtc.is_empty() && session.options.arguments.is_empty() {
            println!("Without NVIDIA's NVRTC:");
            let caches = tempfile::tempdir()?;
            let alone = suite::run(accept(caches.path()).args(self.without_nvrtc).env("CUHIP_NVRTC", "none"))?;
            outcome.add("without_nvrtc".into(), alone.finished && alone.failed == 0);
        }
        Ok(outcome)
    }
}

fn examples(session: &Session, arch: Arch) -> Result<Outcome> {
    let (torch, filters) = (TORCH.programs()?, &session.options.arguments);
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let folders = [torch.clone(), LLAMA.programs()?].into_iter().chain(std::env::split_paths(&inherited));
    let (path, caches) = (std::env::join_paths(folders)?, tempfile::tempdir()?);
    let mut outcome = Outcome::of_single_cases();
    for (file, arguments, devices) in EXAMPLES {
        let name = [&[file], arguments].concat().join(".");
        if !filters.is_empty() && !filters.iter().any(|prefix| name.starts_with(prefix)) {
            continue;
        }
        println!("{name}:");
        let mut command = start(session, arch, devices, "timeout", caches.path());
        command.arg(CASE_SECONDS).env("PATH", &path).env("HF_HOME", workspace::target().join("test/models"));
        if devices > 1 && arch.is_some() {
            command.args(["unshare", "--map-root-user", "--mount", "--net", "python", "tests/nccl/machine.py"]);
            command.env("GLOO_SOCKET_IFNAME", "lo");
        }
        command.arg(torch.join("python")).arg(format!("examples/{file}.py")).args(arguments);
        outcome.add(name, command.status()?.success());
    }
    Ok(outcome)
}
