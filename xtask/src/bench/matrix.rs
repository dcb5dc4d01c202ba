//! Matrix kernels from NVIDIA's PTX, beside AMD's own builds of them. `matrix.py` runs and checks both.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cuhip_rocm::Component;
use serde::Deserialize;

use super::kernels::{Dispatch, executed};
use super::{Bench, Row, Target};
use crate::test::rocm::Rocm;
use crate::test::{apps, python};
use crate::workspace;

const ARCHITECTURES: [&str; 2] = ["gfx1100", "gfx942"];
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

/// llama.cpp's CUDA build, beside the counts that were recorded for its HIP build.
pub fn llama(bench: &Bench) -> Result<Vec<Row>> {
    let folder = workspace::shared().join("speed");
    let native = fs::read(folder.join("native.json")).with_context(|| format!("this needs {}", folder.display()))?;
    let (native, rocm): (serde_json::Value, _) = (serde_json::from_slice(&native)?, Rocm::debian()?);
    rocm.add_backends(cuhip_catalog::named("cublas").into_iter())?;
    let mut rows = Vec::new();
    for architecture in ARCHITECTURES {
        let mut command = rocm.command(bench.tree.cuhip().get_program().as_ref());
        command.env("CUHIP_CACHE_DIR", bench.folder.join("cache")).args([
            "run",
            &format!("--mock={architecture}"),
            "--",
        ]);
        command.arg(python::environment_of(&apps::GGUF)?).arg(folder.join("run.py"));
        // It fails if a target is missed, which is for the rows to say.
        let output = command.arg("--llama").arg(apps::LLAMA.programs()?.with_file_name("")).output()?;
        let text = String::from_utf8_lossy(&output.stdout);
        ensure!(text.contains(" passed, "), "llama.cpp did not run: {}", String::from_utf8_lossy(&output.stderr));
        let row = |line: &str| {
            let (what, figures) = line.get(5..)?.split_once(": ")?;
            let ((ratio, limit), (weights, part)) =
                (figures.split_once("x, limit ")?, (what.split(',').next()?, what.rsplit(' ').next()?));
            let run = native[architecture].as_array()?.iter().find(|run| run["weights"] == weights)?;
            let theirs = run["native and limit"][part][0].as_f64()?;
            Some(Row {
                what: format!("llama.cpp with {what} on {architecture}"),
                beside: "its HIP build".into(),
                method: "Executed by the emulator, without waits and BLAS kernels. The ratio has two decimals.".into(),
                unit: "instructions",
                pairs: vec![(theirs * ratio.parse::<f64>().ok()?, theirs)],
                target: Target::Times(limit.parse().ok()?),
            })
        };
        rows.extend(text.lines().filter_map(row));
    }
    Ok(rows)
}
