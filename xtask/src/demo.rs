//! `cargo xtask demo`: from a fresh checkout to a CUDA program that runs.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::{dist, workspace};

/// The kernel driver's interface for compute, which exists when an AMD GPU does.
const GPU_DEVICE: &str = "/dev/kfd";

pub fn run() -> Result<()> {
    eprintln!("== Building cuhip");
    let tree = dist::build(&dist::Options::default())?;
    eprintln!("== Finding ROCm");
    tree.set_up_rocm(None)?;

    eprintln!("== Compiling examples/vector_add.c, an ordinary CUDA driver API program");
    let program = workspace::target().join("vector_add");
    let mut compiler = Command::new(std::env::var_os("CC").unwrap_or_else(|| "cc".into()));
    compiler.arg(workspace::root().join("examples/vector_add.c")).arg("-I").arg(tree.root.join("include"));
    workspace::run(compiler.arg("-L").arg(tree.root.join("lib")).args(["-lcuda", "-o"]).arg(&program))?;

    let has_gpu = Path::new(GPU_DEVICE).exists() && tree.cuhip().arg("doctor").output()?.status.success();
    if has_gpu {
        eprintln!("== Running it on this machine's AMD GPU");
    } else {
        eprintln!("== Running it on the mock device, since there is no usable AMD GPU (`cuhip doctor` says why)");
    }
    workspace::run(tree.cuhip().arg("run").args((!has_gpu).then_some("--mock")).arg("--").arg(&program))?;
    let (cuhip, flag) = (tree.root.join("bin/cuhip"), if has_gpu { "" } else { " --mock" });
    eprintln!("== To run a program of your own: {} run{flag} -- PROGRAM", cuhip.display());
    Ok(())
}
