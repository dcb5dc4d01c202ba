//! How fast the emulator runs kernels, beside the one of the first release. `emulator.c` does the timing.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Bench, Row, Target};
use crate::workspace;

const RELEASE: &str = "c5776c5";
/// The kernels of `emulator.cu`, each with its blocks.
const LAUNCHES: [&str; 10] =
    ["gemm", "32", "half_gemm", "32", "quantised_matvec", "1024", "dequantise", "8192", "softmax", "1024"];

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

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let (program, released) = (bench.compile_c("emulator", include_str!("emulator.c"), &["-lcuda"])?, released_mock()?);
    let (source, object, mut rows) = (bench.folder.join("emulator.cu"), bench.folder.join("emulator.co"), Vec::new());
    std::fs::write(&source, include_str!("emulator.cu"))?;
    for architecture in ["gfx1100", "gfx942"] {
        workspace::output(
            bench.cuhip().args(["compile", "--arch", architecture, "--output"]).args([&object, &source]),
        )?;
        let ours = || bench.on_mock(architecture, &program);
        let (mut theirs, mut alone) = (bench.on_mock(architecture, "sh"), ours());
        theirs.args(["-c", r#"LD_PRELOAD="$0:$LD_PRELOAD" exec "$@""#]).args([&released, &program]);
        alone.env("CUHIP_MOCK_THREADS", "1");
        let mut commands = [theirs, ours(), alone];
        commands.iter_mut().for_each(|command| _ = command.arg(&object).args(LAUNCHES));

        // Load only adds time, so each kernel counts with its best run.
        let mut best = commands.each_ref().map(|_| [f64::INFINITY; LAUNCHES.len() / 2]);
        for _ in 0..bench.repeats {
            for (command, best) in commands.iter_mut().zip(&mut best) {
                for (line, best) in workspace::output(command)?.lines().zip(best) {
                    *best = best.min(line.parse().context("emulator.c printed something else")?);
                }
            }
        }
        let [theirs, ours, alone] = best;
        for (threads, times, target) in
            [("all cores", ours, Target::MeanTimes(0.333)), ("one thread", alone, Target::None)]
        {
            let pairs: Vec<_> = times.into_iter().zip(theirs).collect();
            let each = LAUNCHES
                .iter()
                .step_by(2)
                .zip(&pairs)
                .map(|(name, (ours, theirs))| format!("{name} {:.1}", theirs / ours));
            rows.push(Row {
                what: format!("Emulating {architecture} on {threads}"),
                beside: format!("the emulator of {RELEASE}"),
                method: format!(
                    "The same instructions, this many times as fast: {}.",
                    each.collect::<Vec<_>>().join(", ")
                ),
                unit: "ms",
                pairs,
                target,
            });
        }
    }
    Ok(rows)
}
