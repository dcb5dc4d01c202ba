//! The time to compile kernels of real applications, beside NVIDIA's `ptxas`. `samples.py` draws them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Bench, Row, Target, modules};
use crate::test::{apps, python};
use crate::workspace;

const ARCHITECTURE: &str = "gfx1100";
const BATCH: usize = 20;
/// PyTorch's PTX has kernels that only a later GPU than ours launches.
const TOO_NEW: &str = "needs a GPU newer than sm_86";
const WARM: &str = "The time to load the module and its kernel on the mock gfx1100, beside ptxas's processor time.";
const COLD: &str = "Processor time for gfx1100. Ours includes loading LLVM, which a program does once.";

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
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(so_far() - before)
}

fn ours(bench: &Bench, module: &Path) -> Result<f64> {
    let mut command = bench.cuhip();
    command.args(["compile", "--arch", ARCHITECTURE, "--output"]).arg(bench.folder.join("out.co")).arg(module);
    milliseconds(command.env("CUDA_CACHE_DISABLE", "1"))
}

/// The name of the module's kernel, and ptxas's time for it.
fn theirs(bench: &Bench, ptxas: &Path, module: &Path) -> Result<(String, f64)> {
    let text = fs::read_to_string(module)?;
    let word_after = |start| text.split_once(start)?.1.split(['(', ',', '\n']).next();
    let (sm, kernel) = word_after("\n.target ").zip(word_after(".entry ")).context("a sample has no kernel")?;
    let mut command = Command::new(ptxas);
    command.args(["-O3", "-arch", sm, "-o"]).arg(bench.folder.join("out.cubin")).arg(module);
    Ok((kernel.into(), milliseconds(&mut command)?))
}

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let sources = workspace::root().join("xtask/src/bench");
    let interpreter = python::environment(&sources.join("requirements.txt"))?;
    let (ptxas, mut rows) = (python::packages(&interpreter)?.join("nvidia/cu13/bin/ptxas"), Vec::new());
    for (name, application, library) in
        [("llama.cpp", apps::LLAMA, "lib/libggml-cuda.so"), ("PyTorch", apps::TORCH, "lib/libtorch_cuda.so")]
    {
        let folder = bench.folder.join(name);
        fs::create_dir(&folder)?;
        let mut draw = Command::new(&interpreter);
        draw.arg(sources.join("samples.py")).arg(application.programs()?.with_file_name("").join(library));
        workspace::run(draw.arg((2 * bench.samples).to_string()).arg(&folder))?;
        let mut files: Vec<_> = folder.read_dir()?.flatten().map(|entry| entry.path()).collect();
        files.sort();
        let (mut warm, mut cold, mut kernels, mut files) = (Vec::new(), Vec::new(), Vec::new(), files.into_iter());
        // In small batches, so that all three meet the same load on the host.
        while cold.len() < bench.samples {
            let (mut batch, room) = (Vec::new(), BATCH.min(bench.samples - cold.len()));
            while batch.len() < room {
                let module = files.next().context("too few kernels were drawn")?;
                let time = match ours(bench, &module) {
                    Err(error) if error.to_string().contains(TOO_NEW) => continue,
                    time => time?,
                };
                let (kernel, theirs) = theirs(bench, &ptxas, &module)?;
                cold.push((time, theirs));
                kernels.push(kernel);
                batch.push(module);
            }
            let times = modules::compile_times(bench, &batch)?.into_iter().skip(1);
            warm.extend(times.zip(&cold[warm.len()..]).map(|(time, &(_, theirs))| (time, theirs)));
        }
        let row =
            |what, target, method, pairs| Row { what, beside: "ptxas -O3".into(), method, unit: "ms", pairs, target };
        for (how, pairs, method) in [("in a running program", warm, WARM), ("each in a new process", cold, COLD)] {
            let ratio = |index: &usize| pairs[*index].0 / pairs[*index].1;
            let worst = (0..pairs.len()).max_by(|a, b| ratio(a).total_cmp(&ratio(b))).context("no kernel was drawn")?;
            let (what, pair) = (format!("Compiling {} kernels of {name}, {how}", pairs.len()), vec![pairs[worst]]);
            rows.push(row(what, Target::MeanTimes(3.0), method.into(), pairs));
            rows.push(row("The worst of them".into(), Target::Times(20.0), format!("It is {}.", kernels[worst]), pair));
        }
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
