//! Reading, compiling and loading modules. `modules.c` and the `speed` example of `cuhip-ptx` do the timing.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cuhip_rocm::Component;

use super::{Bench, Row, Target, oracle};
use crate::test::python;
use crate::workspace;

const ARCHITECTURE: &str = "gfx1100";
/// Each repeat of the comparison with ptxas takes half a minute.
const COMPILE_REPEATS: usize = 3;

fn numbers(command: &mut Command) -> Result<Vec<f64>> {
    Ok(workspace::output(command)?.split_whitespace().map(str::parse).collect::<Result<_, _>>()?)
}

fn row(what: &str, beside: &str, unit: &'static str, target: Target, method: &str, pairs: Vec<(f64, f64)>) -> Row {
    Row { what: what.into(), beside: beside.into(), method: method.into(), unit, pairs, target }
}

/// A module of kernels that each scale an array by their own number.
fn many_kernels(bench: &Bench, count: usize) -> Result<PathBuf> {
    let kernel = |index| {
        format!(
            ".visible .entry k{index}(.param .u64 data, .param .u32 count)\n{{\n\t.reg .pred %p<2>;\n\t.reg .f32 %f<3>;\n\t.reg .b32 %r<6>;\n\
             \t.reg .b64 %rd<5>;\n\tld.param.u64 %rd1, [data];\n\tld.param.u32 %r1, [count];\n\tmov.u32 %r2, %ctaid.x;\n\
             \tmov.u32 %r3, %ntid.x;\n\tmov.u32 %r4, %tid.x;\n\tmad.lo.s32 %r5, %r2, %r3, %r4;\n\tsetp.ge.s32 %p1, %r5, %r1;\n\
             \t@%p1 bra DONE;\n\tcvta.to.global.u64 %rd2, %rd1;\n\tmul.wide.s32 %rd3, %r5, 4;\n\tadd.s64 %rd4, %rd2, %rd3;\n\
             \tld.global.f32 %f1, [%rd4];\n\tmul.f32 %f2, %f1, {index}.5;\n\tst.global.f32 [%rd4], %f2;\nDONE:\n\tret;\n}}\n"
        )
    };
    let path = bench.folder.join(format!("{count}.ptx"));
    fs::write(
        &path,
        ".version 8.0\n.target sm_80\n.address_size 64\n".to_owned() + &(0..count).map(kernel).collect::<String>(),
    )?;
    Ok(path)
}

fn program(bench: &Bench) -> Result<PathBuf> {
    bench.compile_c("modules", include_str!("modules.c"), &["-lcuda", "-ldl"])
}

pub fn loading(bench: &Bench) -> Result<Vec<Row>> {
    let (program, hip) =
        (program(bench)?, cuhip_rocm::locate_in_prefix(Component::Hip, &bench.rocm).context("no HIP")?);
    let ([one, small, large], object) =
        ([1, 1000, 10_000].map(|count| many_kernels(bench, count)), bench.folder.join("1.co"));
    let (one, small, large) = (one?, small?, large?);
    workspace::output(bench.cuhip().args(["compile", "--arch", ARCHITECTURE, "--output"]).args([&object, &one]))?;
    let load = |image: &Path, hip: Option<&Path>| {
        let mut command = bench.on_mock(ARCHITECTURE, &program);
        command.arg("load").arg(image).arg("k0").args(hip);
        command
    };
    numbers(&mut load(&one, None))?;
    let log = load(&one, None).env("CUHIP_LOG", "info").output()?.stderr;
    ensure!(log.is_empty(), "a cached kernel started the compiler: {}", String::from_utf8_lossy(&log));
    let (mut cached, mut time, mut memory, mut of_text) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for _ in 0..bench.repeats {
        cached.push((numbers(&mut load(&one, None))?[0], numbers(&mut load(&object, Some(&hip)))?[0]));
        let (large_run, small_run) = (numbers(&mut load(&large, None))?, numbers(&mut load(&small, None))?);
        time.push((large_run[0], small_run[0]));
        memory.push((large_run[1] / 1e6, small_run[1] / 1e6));
        of_text.push((large_run[1] / 1e6, fs::metadata(&large)?.len() as f64 / 1e6));
    }
    let (method, peak) =
        ("From the load to the end of one lookup, in a new process each time.", "The rise of the peak, as above.");
    Ok(vec![
        row("Loading a cached kernel", "HIP loading its code object", "ms", Target::Times(2.0), method, cached),
        row("Loading 10,000 kernels to use one", "1,000 kernels", "ms", Target::Times(11.0), method, time),
        row("Memory for 10,000 kernels", "1,000 kernels", "MB", Target::Times(11.0), peak, memory),
        row("Memory for 10,000 kernels", "their text", "MB", Target::Times(5.0), peak, of_text),
    ])
}

/// The milliseconds of a compile that starts the worker, and then of each module in the same process.
pub fn compile_times(bench: &Bench, modules: &[PathBuf]) -> Result<Vec<f64>> {
    let mut command = bench.on_mock(ARCHITECTURE, program(bench)?);
    numbers(command.arg("compile").arg(many_kernels(bench, 1)?).args(modules).env("CUDA_CACHE_DISABLE", "1"))
}

pub fn compiling(bench: &Bench) -> Result<Vec<Row>> {
    let all = oracle::modules("")?;
    let kernels = oracle::modules("kernel_")?;
    let interpreter = python::environment(&workspace::root().join("xtask/src/bench/requirements.txt"))?;
    let packages = python::packages(&interpreter)?;
    let mut pairs = vec![(f64::MAX, f64::MAX); kernels.len()];
    let mut starts = Vec::new();
    for _ in 0..bench.repeats.min(COMPILE_REPEATS) {
        let ours = compile_times(bench, &kernels)?;
        for ((pair, ours), module) in pairs.iter_mut().zip(&ours[1..]).zip(&kernels) {
            let (mut ptxas, start) = (Command::new(packages.join("nvidia/cu13/bin/ptxas")), Instant::now());
            // ptxas refuses to optimise a module that is marked for debugging.
            let level = if fs::read_to_string(module)?.contains(", debug") { "-g" } else { "-O3" };
            workspace::output(
                ptxas.args([level, "-arch=sm_86", "-o"]).arg(bench.folder.join("out.cubin")).arg(module),
            )?;
            *pair = (pair.0.min(*ours), pair.1.min(start.elapsed().as_secs_f64() * 1e3));
        }
        starts.push((ours[0], pairs.iter().map(|pair| pair.0).fold(f64::MAX, f64::min)));
    }
    let speed = |modules: &[PathBuf]| {
        numbers(
            workspace::cargo()
                .args(["run", "--quiet", "--release", "-p", "cuhip-ptx", "--example", "speed"])
                .args(modules),
        )
    };
    let own =
        speed(&kernels)?.chunks(3).zip(&pairs).map(|(times, pair)| ((times[1] + times[2]) * 1e3, pair.0)).collect();
    let totals = speed(&all)?.chunks(3).fold((0.0, 0.0), |(bytes, seconds), file| (bytes + file[0], seconds + file[1]));
    let method = "Each module of the oracle's kernels group, with all its kernels, by the best of three runs. \
                  ptxas has a process each time.";
    Ok(vec![
        row("First compile with a warm worker", "ptxas", "ms", Target::MeanTimes(2.0), method, pairs),
        row(
            "Our own code in a compile",
            "the whole compile",
            "ms",
            Target::MeanTimes(0.05),
            "Reading, hashing and lowering the same modules.",
            own,
        ),
        row(
            "A compile that starts the worker",
            "the quickest later one",
            "ms",
            Target::None,
            "The first kernel of a process.",
            starts,
        ),
        row(
            "Reading and checking PTX",
            "nothing",
            "MB/s",
            Target::Alone,
            "All the oracle's modules.",
            vec![(totals.0 / totals.1 / 1e6, 0.0)],
        ),
    ])
}
