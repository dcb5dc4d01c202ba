//! The time to compile kernels of real applications, beside NVIDIA's `ptxas`. `samples.py` draws them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Bench, Row, Target};
use crate::test::{apps, python};
use crate::workspace;

const ARCHITECTURE: &str = "gfx1100";

/// The processor time of a command and of the children that it waits for, in milliseconds.
fn milliseconds(command: &mut Command) -> Result<f64> {
    let so_far = || {
        // SAFETY: zeros are a valid record, and the pointer is to one.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
            usage
        };
        [usage.ru_utime, usage.ru_stime]
            .iter()
            .map(|time| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3)
            .sum::<f64>()
    };
    let before = so_far();
    workspace::output(command)?;
    Ok(so_far() - before)
}

fn ours(bench: &Bench, module: &Path) -> Result<f64> {
    let mut command = bench.cuhip();
    command.args(["compile", "--arch", ARCHITECTURE, "--output"]).arg(bench.folder.join("out.co")).arg(module);
    milliseconds(command.env("CUDA_CACHE_DISABLE", "1"))
}

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let sources = workspace::root().join("xtask/src/bench");
    let interpreter = python::environment(&sources.join("requirements.txt"))?;
    let (ptxas, mut rows) = (python::packages(&interpreter)?.join("nvidia/cu13/bin/ptxas"), Vec::new());
    let empty = bench.folder.join("empty.ptx");
    fs::write(&empty, ".version 7.0\n.target sm_80\n.address_size 64\n.entry k() { ret; }\n")?;
    let start = (0..5).try_fold(f64::MAX, |least, _| ours(bench, &empty).map(|time| time.min(least)))?;
    for (name, application, library) in
        [("llama.cpp", apps::LLAMA, "lib/libggml-cuda.so"), ("PyTorch", apps::TORCH, "lib/libtorch_cuda.so")]
    {
        let folder = bench.folder.join(name);
        fs::create_dir(&folder)?;
        let mut draw = Command::new(&interpreter);
        draw.arg(sources.join("samples.py")).arg(application.programs()?.with_file_name("").join(library));
        workspace::run(draw.arg(bench.samples.to_string()).arg(&folder))?;
        let mut timed = Vec::new();
        for module in folder.read_dir()?.flatten().map(|entry| entry.path()) {
            let text = fs::read_to_string(&module)?;
            let word_after = |start| text.split_once(start)?.1.split(['(', ',', '\n']).next();
            let (sm, kernel) = word_after("\n.target ").zip(word_after(".entry ")).context("a sample has no kernel")?;
            let mut theirs = Command::new(&ptxas);
            theirs.args(["-O3", "-arch", sm, "-o"]).arg(bench.folder.join("out.cubin")).arg(&module);
            timed.push(((ours(bench, &module)?, milliseconds(&mut theirs)?), kernel.to_owned()));
        }
        let ratio = |(ours, theirs): (f64, f64)| ours / theirs;
        let (worst, kernel) =
            timed.iter().max_by(|a, b| ratio(a.0).total_cmp(&ratio(b.0))).context("no kernel was drawn")?;
        let row =
            |what, target, method, pairs| Row { what, beside: "ptxas -O3".into(), method, unit: "ms", pairs, target };
        let what = |how| format!("Compiling {} kernels of {name}, {how}", timed.len());
        let method = format!("Processor time for {ARCHITECTURE}, with a new process for each kernel on both sides.");
        rows.push(row(
            what("each from a cold start"),
            Target::MeanTimes(3.0),
            method,
            timed.iter().map(|it| it.0).collect(),
        ));
        let method =
            format!("The same, less the {start:.0} ms that we take for an empty kernel, but at least a fifth.");
        let warm = timed.iter().map(|&((ours, theirs), _)| ((ours - start).max(ours / 5.0), theirs)).collect();
        rows.push(row(what("without the start"), Target::MeanTimes(3.0), method, warm));
        rows.push(row(
            "The worst of them, from a cold start".into(),
            Target::Times(20.0),
            format!("It is {kernel}."),
            vec![*worst],
        ));
    }
    Ok(rows)
}

/// How the time grows with a kernel's instructions, and with the values that it keeps across a barrier.
pub fn growth(bench: &Bench) -> Result<Vec<Row>> {
    let time = |count: usize, live: usize| {
        let group = |first: usize| {
            let loads = (0..live).map(|it| format!("ld.global.u32 r{it}, [a+{}];\n", 1024 * (first + it)));
            let stores =
                (0..live).map(|it| format!("st.global.u32 [a+{}], r{};\n", 1024 * (first + it), live - 1 - it));
            loads.chain(["bar.sync 0;\n".into()]).chain(stores).collect::<String>()
        };
        let text = format!(
            ".version 7.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 p) {{\n.reg .b64 a; .reg .b32 t, r<{live}>;\n\
             ld.param.u64 a, [p]; mov.u32 t, %tid.x; mad.wide.u32 a, t, 4, a;\n{}}}\n",
            (0..count).step_by(live).map(group).collect::<String>()
        );
        let module = bench.folder.join("growth.ptx");
        fs::write(&module, text)?;
        ours(bench, &module)
    };
    let row = |what: &str, pair| Row {
        what: format!("Compiling ten times the {what}"),
        beside: "a tenth".into(),
        method: "Processor time for a kernel that loads values, passes a barrier and stores them.".into(),
        unit: "ms",
        pairs: vec![pair],
        target: Target::Times(40.0),
    };
    Ok(vec![
        row("instructions", (time(5000, 20)?, time(500, 20)?)),
        row("live values", (time(1000, 1000)?, time(100, 100)?)),
    ])
}
