//! What cuhip adds to the start of stock PyTorch. `sampler.c` says whose code the time goes to.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Bench, Row, Target};
use crate::test::conda::{Environment, PYTORCH};
use crate::test::rocm::Rocm;
use crate::workspace;

/// A plain import needs NVIDIA's libraries.
const STOCK: Environment = Environment { packages: &[PYTORCH], from_pypi: &[], has_nvidia_libraries: true };
const IMPORT: &str = "import resource, torch; used = resource.getrusage(resource.RUSAGE_SELF); \
                      print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, end='')";
const STEP_METHOD: &str = "CPU samples of all threads, with a warm cache, on Debian's ROCm 7 and the mock. Time in the \
                           C library counts for its caller. The mock's own time is left out of the whole.";

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let python = STOCK.programs()?.join("python");
    let mut rows = import(bench, &python)?;
    rows.push(training_step(bench, &python)?);
    Ok(rows)
}

fn import(bench: &Bench, python: &Path) -> Result<Vec<Row>> {
    let cost = |command: &mut Command| -> Result<(f64, f64)> {
        let output = workspace::output(command.args(["-c", IMPORT]))?;
        let (seconds, mebibytes) = output.split_once(' ').context("Python printed something else")?;
        Ok((seconds.parse()?, mebibytes.parse()?))
    };
    let pair = || Ok((cost(bench.cuhip().args(["run", "--"]).arg(python))?, cost(&mut Command::new(python))?));
    // The first pair reads the files from disk.
    pair()?;
    let costs = (0..bench.repeats).map(|_| pair()).collect::<Result<Vec<_>>>()?;
    let (times, peaks) = costs.iter().map(|(ours, plain)| ((ours.0, plain.0), (ours.1, plain.1))).unzip();
    let row = |what: &str, method: &str, unit, pairs| {
        let [what, beside, method] = [what, "a plain import, which loads NVIDIA's libraries", method].map(Into::into);
        Row { what, beside, method, unit, pairs, target: Target::Times(1.1) }
    };
    Ok(vec![
        row(
            "`import torch` under `cuhip run`",
            "CPU time since the process started, `cuhip run` included.",
            "s",
            times,
        ),
        row("Its peak memory", "The resident set.", "MiB", peaks),
    ])
}

fn training_step(bench: &Bench, python: &Path) -> Result<Row> {
    let rocm = Rocm::debian()?;
    rocm.add_backends(["cublas", "cublaslt"].into_iter().filter_map(cuhip_catalog::named))?;
    let sampler = bench.compile_c("sampler", include_str!("sampler.c"), &["-shared", "-fPIC"])?;
    let tree = bench.tree.root.canonicalize()?;
    let pair = || {
        let mut command = rocm.command(bench.tree.cuhip().get_program().as_ref());
        command.env("CUHIP_CACHE_DIR", bench.folder.join("cache")).env("LD_PRELOAD", &sampler);
        command.args(["run", "--mock=gfx1100", "--"]).arg(python).args(["-c", include_str!("torch_step.py")]);
        let (mut ours, mut whole) = (0.0, 0.0);
        for line in workspace::output(&mut command)?.lines() {
            let (milliseconds, file) = line.split_once(' ').context("the sampler printed something else")?;
            let (milliseconds, file): (f64, _) = (milliseconds.parse()?, Path::new(file));
            if !file.starts_with(tree.join("lib/cuhip/mock")) {
                whole += milliseconds;
                ours += if file.starts_with(&tree) { milliseconds } else { 0.0 };
            }
        }
        ensure!(ours > 0.0, "no sample fell in {}", tree.display());
        Ok((ours, whole))
    };
    // This one fills the cache.
    pair()?;
    let pairs = (0..bench.repeats).map(|_| pair()).collect::<Result<_>>()?;
    let [what, beside, method] =
        ["cuhip's own code, up to the first result of a training step", "the whole", STEP_METHOD].map(Into::into);
    Ok(Row { what, beside, method, unit: "ms", pairs, target: Target::Times(0.1) })
}
