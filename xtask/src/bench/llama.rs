//! llama.cpp's CUDA build, beside the counts that were recorded for its HIP build.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::matrix::ARCHITECTURES;
use super::{Bench, Row, Target};
use crate::test::rocm::Rocm;
use crate::test::{apps, python};
use crate::workspace;

const KERNEL: &str = "mul_mat_q";
/// Runs that have no recorded count: their weights and tokens, and the weights of the recorded run that is most alike.
const FURTHER: [(&str, u32, &str); 7] = [
    ("Q8_0", 16, "Q8_0"),
    ("Q8_0", 64, "Q8_0"),
    ("Q8_0", 128, "Q8_0"),
    ("Q4_K", 128, "Q4_K"),
    ("Q4_0", 32, "Q8_0"),
    ("Q5_K", 32, "Q4_K"),
    ("Q6_K", 32, "Q4_K"),
];

/// As the set's runner reads it.
#[derive(Deserialize, Serialize)]
struct Run {
    weights: String,
    tokens: u32,
    /// For each part, the baseline's count and the target.
    #[serde(rename = "native and limit")]
    parts: BTreeMap<String, (f64, f64)>,
    /// What stands in for a recorded count.
    #[serde(skip)]
    scaled_from: Option<String>,
}

fn further(recorded: &[Run], (weights, tokens, alike): (&str, u32, &str)) -> Option<Run> {
    let model = recorded.iter().find(|run| run.weights == alike)?;
    let (count, limit) = model.parts.get(KERNEL)?;
    let parts = [(KERNEL.into(), (count * f64::from(tokens) / f64::from(model.tokens), *limit))].into();
    let scaled_from = Some(format!("as many tokens in its HIP build with {alike}, {} at a time", model.tokens));
    Some(Run { weights: weights.into(), tokens, parts, scaled_from })
}

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let folder = workspace::shared().join("speed");
    let native = fs::read(folder.join("native.json")).with_context(|| format!("this needs {}", folder.display()))?;
    let (mut runs, rocm): (BTreeMap<String, Vec<Run>>, _) = (serde_json::from_slice(&native)?, Rocm::debian()?);
    for recorded in runs.values_mut() {
        recorded.extend(FURTHER.map(|run| further(recorded, run)).into_iter().flatten());
    }
    fs::write(bench.folder.join("native.json"), serde_json::to_vec(&runs)?)?;
    rocm.add_backends(cuhip_catalog::named("cublas").into_iter())?;
    let mut rows = Vec::new();
    for architecture in ARCHITECTURES {
        let mut command = rocm.command(bench.tree.cuhip().get_program().as_ref());
        command.env("CUHIP_CACHE_DIR", bench.folder.join("cache"));
        command.args(["run", &format!("--mock={architecture}"), "--"]);
        command.arg(python::environment_of(&apps::GGUF)?).arg(folder.join("run.py")).arg("--set").arg(&bench.folder);
        // It fails if a target is missed, which is for the rows to say.
        let output = command.arg("--llama").arg(apps::LLAMA.programs()?.with_file_name("")).output()?;
        let text = String::from_utf8_lossy(&output.stdout);
        ensure!(text.contains(" passed, "), "llama.cpp did not run: {}", String::from_utf8_lossy(&output.stderr));
        for run in &runs[architecture] {
            for (part, &(theirs, limit)) in &run.parts {
                let what = format!("{}, {} tokens, {part}", run.weights, run.tokens);
                let ratio = text.split_once(&format!(" {what}: ")).and_then(|(_, rest)| rest.split_once('x'));
                let ratio: f64 = ratio.with_context(|| format!("there is no count for {what}"))?.0.parse()?;
                rows.push(Row {
                    what: format!("llama.cpp with {what} on {architecture}"),
                    beside: run.scaled_from.clone().unwrap_or("its HIP build".into()),
                    method: "Executed by the emulator, without waits and BLAS kernels. The ratio has two decimals."
                        .into(),
                    unit: "instructions",
                    pairs: vec![(theirs * ratio, theirs)],
                    target: if run.scaled_from.is_some() { Target::None } else { Target::Times(limit) },
                });
            }
        }
    }
    Ok(rows)
}
