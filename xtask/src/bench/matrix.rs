//! Matrix kernels from NVIDIA's PTX, beside AMD's own builds of them. `matrix.py` runs and checks both.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use cuhip_rocm::Component;
use serde::Deserialize;

use super::kernels::{Dispatch, executed};
use super::{Bench, Row, Target};
use crate::test::python;
use crate::workspace;

pub const ARCHITECTURES: [&str; 2] = ["gfx1100", "gfx942"];
const BUILTINS: &str = "the same tiling with AMD's builtins";
/// Each kernel's name, its title, its baseline, and its targets on those GPUs.
const KERNELS: [(&str, &str, &str, [f64; 2]); 5] = [
    ("gemm_f16", "A tiled GEMM of f16", BUILTINS, [1.25, 2.5]),
    ("gemm_bf16", "A tiled GEMM of bf16", BUILTINS, [1.25, 2.5]),
    ("gemm_s8", "A tiled GEMM of int8", BUILTINS, [1.25, 2.5]),
    ("matmul", "Triton's matmul", "Triton's AMD back end", [1.5, 2.5]),
    ("attention", "Flash attention", BUILTINS, [1.5, 2.5]),
];

/// A line that `matrix.py` prints.
#[derive(Deserialize)]
struct Pair {
    kernel: String,
    gfx: String,
    sides: [Side; 2],
}

#[derive(Deserialize)]
struct Side {
    milliseconds: Vec<f64>,
    registers: u64,
    scratch_bytes: u64,
    blocks: u64,
}

fn hiprtc(bench: &Bench) -> Result<PathBuf> {
    let hip = cuhip_rocm::locate_in_prefix(Component::Hip, &bench.rocm).context("there is no HIP")?;
    let neighbours = hip.parent().context("HIP is in no folder")?.read_dir()?.flatten();
    let found = neighbours.into_iter().find(|entry| entry.file_name().to_string_lossy().starts_with("libhiprtc.so"));
    Ok(found.with_context(|| format!("there is no hiprtc beside {}", hip.display()))?.path())
}

/// `cuhip` is the command up to the program that it runs.
fn run(bench: &Bench, mut cuhip: Command, repeats: usize) -> Result<Vec<Pair>> {
    let folder = workspace::root().join("xtask/src/bench");
    cuhip.arg(python::environment_with(&folder.join("requirements.txt"), &["triton==3.6.0"])?);
    cuhip.arg(folder.join("matrix.py")).arg(hiprtc(bench)?).arg(repeats.to_string());
    let output = workspace::output(cuhip.env("TRITON_CACHE_DIR", bench.folder.join("triton")))?;
    Ok(output.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

impl Pair {
    fn row(&self, unit: &'static str, mut profile: Vec<(&str, [u64; 2])>, pairs: Vec<(f64, f64)>) -> Result<Row> {
        let (_, title, beside, targets) = KERNELS.iter().find(|it| it.0 == self.kernel).context("an unknown kernel")?;
        let each = |value: fn(&Side) -> u64| self.sides.each_ref().map(value);
        profile.push(("vector registers", each(|side| side.registers)));
        profile.push(("bytes of scratch", each(|side| side.scratch_bytes)));
        profile.push(("blocks resident on a multiprocessor", each(|side| side.blocks)));
        let profile =
            Vec::from_iter(profile.iter().map(|(what, [ours, theirs])| format!("{what} {ours} and {theirs}")));
        Ok(Row {
            what: format!("{title} on {}", self.gfx),
            beside: (*beside).into(),
            method: format!("Ours and the baseline's: {}.", profile.join(", ")),
            unit,
            pairs,
            target: Target::Times(targets[usize::from(self.gfx.starts_with("gfx9"))]),
        })
    }
}

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let under = |options: &[String]| {
        let mut command = bench.cuhip();
        command.arg("run").args(options).arg("--");
        command
    };
    if bench.is_on_gpu {
        let timed = |pair: Pair| {
            let [ours, theirs] = pair.sides.each_ref().map(|side| side.milliseconds.iter().copied());
            pair.row("ms", Vec::new(), ours.zip(theirs).collect())
        };
        return run(bench, under(&[]), bench.repeats)?.into_iter().map(timed).collect();
    }
    let mut rows = Vec::new();
    for architecture in ARCHITECTURES {
        let (mut command, log) = (under(&[format!("--mock={architecture}")]), bench.folder.join(architecture));
        command.env("CUHIP_MOCK_COUNTS", &log);
        let (pairs, mut dispatches) = (run(bench, command, 0)?, BTreeMap::<_, Vec<_>>::new());
        for line in fs::read_to_string(log)?.lines() {
            let dispatch: Dispatch = serde_json::from_str(line)?;
            dispatches.entry(dispatch.kernel.clone()).or_default().push(dispatch);
        }
        for pair in pairs {
            let both = dispatches.get(&pair.kernel).and_then(|all| all.as_array::<2>());
            let both = both.with_context(|| format!("{} did not run twice", pair.kernel))?.each_ref();
            let count = |class: &str| both.map(|dispatch| dispatch.counts[class] as u64);
            let profile = vec![
                ("matrix instructions", count("matrix")),
                ("LDS accesses", count("lds")),
                ("their bank conflicts", both.map(|dispatch| dispatch.bank_conflicts)),
                ("global accesses", count("global")),
                ("scratch accesses", count("scratch")),
            ];
            rows.push(pair.row("instructions", profile, vec![both.map(|it| executed(&it.counts)).into()])?);
        }
    }
    Ok(rows)
}
