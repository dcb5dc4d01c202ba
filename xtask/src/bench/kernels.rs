//! The instructions that a kernel executes when it comes through PTX, and when AMD's compiler gets its CUDA C.
//!
//! Both run the oracle's cases, whose results are checked. The second has the source in place of each module's PTX.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{AS_HIP, Bench, Row, Target, oracle};
use crate::test::python;
use crate::workspace;

/// The oracle's modules that are built with ordinary options, from sources that need no header but ours.
const MODULES: [&str; 16] = [
    "hash_table",
    "histogram",
    "layernorm",
    "local_arrays",
    "matmul_registers",
    "matmul_tiled",
    "reduce_shuffle_lineinfo",
    "reduce_tree",
    "saxpy",
    "scan",
    "sha256",
    "softmax",
    "sort_bitonic",
    "transpose",
    "sparse_matvec",
    "stencil_lineinfo",
];
/// They compute nothing, and how many a GPU needs depends on its latencies.
const UNCOUNTED: &str = "wait";

#[derive(Deserialize)]
pub struct Dispatch {
    pub kernel: String,
    pub counts: BTreeMap<String, f64>,
    pub bank_conflicts: u64,
}

pub fn executed(counts: &BTreeMap<String, f64>) -> f64 {
    counts.iter().filter(|(class, _)| *class != UNCOUNTED).map(|(_, count)| count).sum()
}

/// What one way of building gives for a kernel.
#[derive(Default)]
struct Built {
    counts: BTreeMap<String, f64>,
    vector_registers: f64,
    scratch_bytes: f64,
    occupancy: f64,
    rounds_in_several_ways: bool,
}

impl Built {
    fn total(&self) -> f64 {
        executed(&self.counts)
    }
}

/// A copy of the oracle with only our modules.
fn stage(bench: &Bench, is_native: bool) -> Result<PathBuf> {
    let (from, to) = (oracle::folder(), bench.folder.join(if is_native { "native" } else { "ptx" }));
    fs::create_dir_all(to.join("modules"))?;
    fs::copy(from.join("run.py"), to.join("run.py")).context("this needs the PTX oracle")?;
    for module in MODULES {
        for extension in ["json", "in.npz", "out.npz", "ptx"] {
            let name = format!("modules/kernel_{module}.{extension}");
            let source = format!("kernels/{}.cu", module.trim_end_matches("_lineinfo"));
            let (head, file) = if is_native && extension == "ptx" { (AS_HIP, &source) } else { ("", &name) };
            fs::write(to.join(&name), [head.as_bytes(), &fs::read(from.join(file))?].concat())?;
        }
    }
    Ok(to)
}

fn build(bench: &Bench, folder: &Path, architecture: &str) -> Result<BTreeMap<String, Built>> {
    let (log, assembly) = (folder.join(format!("{architecture}.jsonl")), folder.join("code.s"));
    let mut runner =
        bench.on_mock(architecture, python::environment(&workspace::root().join("xtask/src/bench/requirements.txt"))?);
    workspace::output(runner.arg(folder.join("run.py")).env("CUHIP_MOCK_COUNTS", &log))?;
    let mut kernels = BTreeMap::<String, Built>::new();
    for line in fs::read_to_string(log)?.lines() {
        let Dispatch { kernel, counts, .. } = serde_json::from_str(line)?;
        if !kernel.starts_with("__amd") {
            let totals = &mut kernels.entry(kernel).or_default().counts;
            counts.into_iter().for_each(|(class, count)| *totals.entry(class).or_default() += count);
        }
    }
    for module in MODULES {
        let text = fs::read_to_string(folder.join(format!("modules/kernel_{module}.ptx")))?;
        let mut compile = bench.cuhip();
        compile.args(["compile", "--emit", "asm", "--arch", architecture, "--output"]).arg(&assembly);
        workspace::output(compile.arg(folder.join(format!("modules/kernel_{module}.ptx"))))?;
        for part in fs::read_to_string(&assembly)?.split(".amdhsa_kernel ").skip(1) {
            let value = |name| {
                part.split_once(name)
                    .and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok())
                    .unwrap_or(f64::NAN)
            };
            if let Some(kernel) = kernels.get_mut(part.lines().next().unwrap_or_default()) {
                (kernel.vector_registers, kernel.scratch_bytes) =
                    (value(".amdhsa_next_free_vgpr"), value(".amdhsa_private_segment_fixed_size"));
                kernel.rounds_in_several_ways = [".rz.f", ".rm.f", ".rp.f"].iter().any(|mode| text.contains(mode));
                kernel.occupancy = value("; Occupancy:");
            }
        }
    }
    Ok(kernels)
}

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let (ptx, native, mut rows) = (stage(bench, false)?, stage(bench, true)?, Vec::new());
    for architecture in ["gfx1100", "gfx942"] {
        let (ours, theirs) = (build(bench, &ptx, architecture)?, build(bench, &native, architecture)?);
        let both: Vec<_> = ours.iter().filter_map(|(name, ours)| Some((name, ours, theirs.get(name)?))).collect();
        let mut add = |what: &str, unit, target, method: String, pairs| {
            rows.push(Row {
                what: format!("{what} on {architecture}"),
                beside: "the native build".into(),
                method,
                unit,
                pairs,
                target,
            });
        };
        let each = |value: fn(&Built) -> f64| {
            both.iter().map(|(_, ours, theirs)| (value(ours), value(theirs))).collect::<Vec<_>>()
        };
        let ratios = both.iter().map(|(name, ours, theirs)| format!("{name} {:.2}", ours.total() / theirs.total()));
        let method = format!("Executed by the emulator, without waits: {}.", ratios.collect::<Vec<_>>().join(", "));
        add("Instructions", "instructions", Target::MeanTimes(1.1), method, each(Built::total));
        let (name, most, least) = both
            .iter()
            .max_by(|a, b| (a.1.total() / a.2.total()).total_cmp(&(b.1.total() / b.2.total())))
            .context("no kernel ran")?;
        add(
            "The worst kernel",
            "instructions",
            Target::Times(1.5),
            format!("It is {name}."),
            vec![(most.total(), least.total())],
        );
        let classes = [
            ("Global memory instructions", "global", "More would mean that vector loads were split."),
            ("Vector arithmetic", "vector", "More would mean that uniform values left the scalar registers."),
        ];
        for (what, class, method) in classes {
            let pairs = both.iter().map(|(_, ours, theirs)| (ours.counts[class], theirs.counts[class])).collect();
            add(what, "instructions", Target::MeanTimes(1.1), method.into(), pairs);
        }
        add(
            "Vector registers",
            "registers",
            Target::None,
            "From the assembly.".into(),
            each(|built| built.vector_registers),
        );
        add("Occupancy", "waves", Target::None, "As LLVM computes it.".into(), each(|built| built.occupancy));
        let features: [(&str, Feature); 3] = [
            ("Kernels with scratch", |built| built.scratch_bytes > 0.0),
            ("Kernels with flat accesses", |built| built.counts["flat"] > 0.0),
            ("Kernels with one rounding mode that switch it", |built| {
                built.counts["mode"] > 0.0 && !built.rounds_in_several_ways
            }),
        ];
        for (what, has) in features {
            let only_ours = both
                .iter()
                .filter(|(_, ours, theirs)| has(ours) && !has(theirs))
                .map(|(name, ..)| name)
                .collect::<Vec<_>>();
            add(
                what,
                "kernels",
                Target::More(0.0),
                format!("Where the native build has none: {only_ours:?}."),
                vec![(only_ours.len() as f64, 0.0)],
            );
        }
    }
    Ok(rows)
}

type Feature = fn(&Built) -> bool;
