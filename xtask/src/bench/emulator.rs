//! How fast the emulator runs kernels, beside the one of the first release, and what the checker costs.
//! `emulator.c` does the timing.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{Bench, Row, Target};
use crate::workspace;

const RELEASE: &str = "c5776c5";
/// The kernels of `emulator.cu`, each with its blocks.
const LAUNCHES: [&str; 10] =
    ["gemm", "32", "half_gemm", "32", "quantised_matvec", "1024", "dequantise", "8192", "softmax", "1024"];
/// The same for `emulator.ptx`.
const CHECKED_LAUNCHES: [&str; 4] = ["tiled", "64", "scale", "4096"];

/// That release's mock device, built from this repository's history and kept.
fn released_mock() -> Result<PathBuf> {
    let folder = workspace::target().join("bench").join(RELEASE);
    let library = folder.join("target/release/libhsa_runtime64.so");
    if !library.exists() {
        std::fs::create_dir_all(&folder)?;
        let archive = folder.join("source.tar");
        workspace::run(
            Command::new("git").current_dir(workspace::root()).args(["archive", RELEASE, "-o"]).arg(&archive),
        )?;
        workspace::run(Command::new("tar").current_dir(&folder).arg("xf").arg(&archive))?;
        let build = ["build", "--release", "--package", "cuhip-mock", "--target-dir", "target"];
        workspace::run(workspace::cargo().current_dir(&folder).args(build))?;
    }
    Ok(library)
}

/// For each command, the milliseconds of each kernel. Load only adds time, so a kernel counts with its best run.
fn best_times<const N: usize>(
    bench: &Bench,
    mut commands: [Command; N],
    image: &Path,
    launches: &[&str],
) -> Result<[Vec<f64>; N]> {
    commands.iter_mut().for_each(|command| _ = command.arg(image).args(launches));
    let mut best = [(); N].map(|()| vec![f64::INFINITY; launches.len() / 2]);
    for _ in 0..bench.repeats {
        for (command, best) in commands.iter_mut().zip(&mut best) {
            for (line, best) in workspace::output(command)?.lines().zip(best) {
                *best = best.min(line.parse().context("emulator.c printed something else")?);
            }
        }
    }
    Ok(best)
}

fn row(what: String, beside: &str, launches: &[&str], [ours, theirs]: [&[f64]; 2], target: Target) -> Row {
    let pairs: Vec<_> = ours.iter().copied().zip(theirs.iter().copied()).collect();
    let each =
        launches.iter().step_by(2).zip(&pairs).map(|(name, (ours, theirs))| format!("{name} {:.2}", ours / theirs));
    let method = format!("The best time of each kernel: {}.", each.collect::<Vec<_>>().join(", "));
    Row { what, beside: beside.into(), method, unit: "ms", pairs, target }
}

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let (program, released) = (bench.compile_c("emulator", include_str!("emulator.c"), &["-lcuda"])?, released_mock()?);
    let [source, object, ptx] =
        ["cu", "co", "ptx"].map(|extension| bench.folder.join("emulator").with_extension(extension));
    std::fs::write(&source, [super::AS_HIP, include_str!("emulator.cu")].concat())?;
    std::fs::write(&ptx, include_str!("emulator.ptx"))?;
    let (mut rows, old) = (Vec::new(), format!("the emulator of {RELEASE}"));
    for architecture in ["gfx1100", "gfx942"] {
        workspace::output(
            bench.cuhip().args(["compile", "--arch", architecture, "--output"]).args([&object, &source]),
        )?;
        let plain = || bench.on_mock(architecture, &program);
        let (mut theirs, mut alone, mut checked) = (bench.on_mock(architecture, "sh"), plain(), plain());
        theirs.args(["-c", r#"LD_PRELOAD="$0:$LD_PRELOAD" exec "$@""#]).args([&released, &program]);
        alone.env("CUHIP_MOCK_THREADS", "1");
        checked.env("CUHIP_DEBUG_KERNELS", "1").env("CUHIP_MOCK_FINDINGS", bench.folder.join("findings"));

        let [theirs, ours, alone] = best_times(bench, [theirs, plain(), alone], &object, &LAUNCHES)?;
        let [unchecked, checked] = best_times(bench, [plain(), checked], &ptx, &CHECKED_LAUNCHES)?;
        let what = |how| format!("Emulating {architecture} {how}");
        rows.extend([
            row(what("on all cores"), &old, &LAUNCHES, [&ours, &theirs], Target::MeanTimes(0.333)),
            row(what("on one thread"), &old, &LAUNCHES, [&alone, &theirs], Target::None),
            row(
                what("with --sanitize"),
                "a plain run",
                &CHECKED_LAUNCHES,
                [&checked, &unchecked],
                Target::MeanTimes(4.0),
            ),
        ]);
    }
    Ok(rows)
}
