//! How fast the emulator runs kernels, beside the one of the first release, and what the checker costs.
//! The kernels are matrix products, which `emulator.c` times, and those of stock llama.cpp, which times them itself.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Bench, Row, Target};
use crate::test::{apps, python};
use crate::workspace;

const RELEASE: &str = "c5776c5";
/// The kernels of `emulator.cu`, each with its blocks.
const LAUNCHES: [&str; 4] = ["gemm", "32", "half_gemm", "64"];
/// The same for `emulator.ptx`.
const CHECKED_LAUNCHES: [&str; 4] = ["tiled", "64", "scale", "4096"];
/// A prompt of 32 tokens, and then 4 tokens one at a time. Each has a run to warm up.
const LLAMA_OPTIONS: &str = "-p 32 -n 4 -r 1 -t 1 -fa 1 -o jsonl";
const LLAMA_CASES: [&str; 2] = ["llama.cpp's prompt", "llama.cpp's tokens"];
/// A round takes many seconds.
const MOST_ROUNDS: usize = 5;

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

/// How a program is run.
#[derive(Clone, Copy)]
enum Way<'a> {
    Plain,
    OneThread,
    Checked,
    OnMock(&'a Path),
}

impl Way<'_> {
    fn command(self, bench: &Bench, architecture: &str, program: &[OsString]) -> Command {
        let mut command = bench.cuhip();
        command.args(["run", &format!("--mock={architecture}")]);
        match self {
            Self::Plain => command.arg("--"),
            Self::OneThread => command.env("CUHIP_MOCK_THREADS", "1").arg("--"),
            // `--sanitize` would fail, since llama.cpp reads padding that it never wrote.
            Self::Checked => command
                .env("CUHIP_DEBUG_KERNELS", "1")
                .env("CUHIP_MOCK_FINDINGS", bench.folder.join("findings"))
                .arg("--"),
            Self::OnMock(mock) => {
                command.args(["--", "sh", "-c", r#"LD_PRELOAD="$0:$LD_PRELOAD" exec "$@""#]).arg(mock)
            }
        };
        command.args(program);
        command
    }
}

/// A line of `emulator.c` or of llama-bench.
fn milliseconds(line: &str) -> Result<f64> {
    let value: Value = serde_json::from_str(line)?;
    value.as_f64().or(value["avg_ns"].as_f64().map(|time| time / 1e6)).with_context(|| format!("{line} has no time"))
}

/// For each way, the milliseconds of each case of a program. Load only adds time, so a case counts with its best run.
fn best_times<const N: usize>(
    bench: &Bench,
    architecture: &str,
    ways: [Way; N],
    program: &[OsString],
) -> Result<[Vec<f64>; N]> {
    let mut best = [(); N].map(|()| Vec::new());
    for _ in 0..bench.repeats.min(MOST_ROUNDS) {
        for (way, best) in ways.iter().zip(&mut best) {
            let output = workspace::output(&mut way.command(bench, architecture, program))?;
            best.resize(output.lines().count(), f64::INFINITY);
            for (line, best) in output.lines().zip(best) {
                *best = best.min(milliseconds(line)?);
            }
        }
    }
    Ok(best)
}

/// Each side has the times of `launches`, and then those of llama.cpp.
fn row(what: String, beside: &str, launches: &[&str], [ours, theirs]: [[&[f64]; 2]; 2], target: Target) -> Row {
    let pairs: Vec<_> = ours.concat().into_iter().zip(theirs.concat()).collect();
    let names = launches.iter().step_by(2).chain(&LLAMA_CASES);
    let each = names.zip(&pairs).map(|(name, (ours, theirs))| format!("{name} {:.2}", ours / theirs));
    let method = format!("The best time of each case: {}.", each.collect::<Vec<_>>().join(", "));
    Row { what, beside: beside.into(), method, unit: "ms", pairs, target }
}

/// The command that times llama.cpp.
fn llama(bench: &Bench) -> Result<Vec<OsString>> {
    let model = bench.folder.join("model.gguf");
    workspace::run(
        Command::new(python::environment_of(&apps::GGUF)?).args(["-c", include_str!("model.py")]).arg(&model),
    )?;
    let start = [apps::LLAMA.programs()?.join("llama-bench").into(), "-m".into(), model.into()];
    Ok(start.into_iter().chain(LLAMA_OPTIONS.split(' ').map(Into::into)).collect())
}

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let (program, released) = (bench.compile_c("emulator", include_str!("emulator.c"), &["-lcuda"])?, released_mock()?);
    let [source, object, ptx] =
        ["cu", "co", "ptx"].map(|extension| bench.folder.join("emulator").with_extension(extension));
    std::fs::write(&source, [super::AS_HIP, include_str!("emulator.cu")].concat())?;
    std::fs::write(&ptx, include_str!("emulator.ptx"))?;
    let launching = |image: &Path, launches: &[&str]| -> Vec<OsString> {
        [program.as_path(), image].map(Into::into).into_iter().chain(launches.iter().map(Into::into)).collect()
    };
    let (mut rows, old, llama) = (Vec::new(), format!("the emulator of {RELEASE}"), llama(bench)?);
    for architecture in ["gfx1100", "gfx942"] {
        workspace::output(
            bench.cuhip().args(["compile", "--arch", architecture, "--output"]).args([&object, &source]),
        )?;
        let ways = [Way::OnMock(&released), Way::Plain, Way::OneThread, Way::Checked];
        let [theirs, ours, alone] =
            best_times(bench, architecture, [ways[0], ways[1], ways[2]], &launching(&object, &LAUNCHES))?;
        let [plain, checked] =
            best_times(bench, architecture, [ways[1], ways[3]], &launching(&ptx, &CHECKED_LAUNCHES))?;
        let [their_llama, our_llama, llama_alone, llama_checked] = best_times(bench, architecture, ways, &llama)?;
        let (what, theirs) = (|how| format!("Emulating {architecture} {how}"), [&theirs[..], &their_llama]);
        rows.extend([
            row(what("on all cores"), &old, &LAUNCHES, [[&ours, &our_llama], theirs], Target::MeanTimes(0.333)),
            row(what("on one thread"), &old, &LAUNCHES, [[&alone, &llama_alone], theirs], Target::None),
            row(
                what("with --sanitize"),
                "a plain run",
                &CHECKED_LAUNCHES,
                [[&checked, &llama_checked], [&plain, &our_llama]],
                Target::MeanTimes(4.0),
            ),
        ]);
    }
    Ok(rows)
}
