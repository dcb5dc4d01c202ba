//! Writes `docs/coverage.md`, and holds the tests to what it claims.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::NOTICE;
use super::inventory::Apis;
use super::plan::{self, Body, Function, PlannedArea};
use super::table::Table;

/// A function is classed by its newest symbol.
fn newest(function: &Function) -> Option<&Body> {
    function.exports.last().map(|export| &export.body)
}

pub fn page(areas: &[PlannedArea]) -> String {
    let counted = || areas.iter().flat_map(|area| &area.functions).filter(|function| function.in_header);
    let forwarded = counted().filter(|function| matches!(newest(function), Some(Body::Forward(_)))).count();
    let manual = counted().filter(|function| matches!(newest(function), Some(Body::Manual(_)))).count();
    let (all, working) = (counted().count(), forwarded + manual);
    let mut text = format!(
        "<!-- {NOTICE} -->\n# API coverage\n\n\
         {working} of the {all} functions in CUDA 13.0's `cuda.h` work. A name counts once, without `_vN`, `_ptsz` or `_ptds`.\n\
         `cargo xtask test` fails unless a test calls each of them successfully through the library, on AMD's HIP.\n\n\
         | Kind | Functions |\n| --- | --- |\n| Forwarded to HIP by a table row | {forwarded} |\n\
         | Hand-written | {manual} |\n| Unsupported | {} |\n\n\
         An unsupported function returns `CUDA_ERROR_NOT_SUPPORTED` and prints its reason once. \
         Functions from other headers are listed but not counted.\n\
         Of the functions that CUDA 3.2 widened to 64 bits, only the wide `_v2` symbols work.\n",
        all - working
    );
    for area in areas.iter().filter(|area| !area.functions.is_empty()) {
        let title = area.source.title.trim_end_matches('.');
        text += &format!(
            "\n## {title}\n\n| Function | How | Differences from NVIDIA's driver, or reason |\n| --- | --- | --- |\n"
        );
        for function in &area.functions {
            let differs = function.differs.as_deref().unwrap_or_default();
            let (how, note) = match newest(function) {
                Some(Body::Forward(forward)) => (format!("`{}`", forward.function), differs),
                Some(Body::Refused(reason, _)) => ("unsupported".to_owned(), reason.as_str()),
                _ => ("hand-written".to_owned(), differs),
            };
            text += &format!("| `{}` | {how} | {note} |\n", function.name);
        }
    }
    text
}

/// Fails unless each working function has a symbol in `succeeded`, and each forwarding one a symbol in `recorded`.
pub fn check_tested(succeeded: &HashSet<String>, recorded: &HashSet<String>) -> Result<()> {
    let mapping = crate::workspace::root().join("mapping/cuda");
    let (apis, table) = (Apis::read(&mapping.join("inventory"))?, Table::read(&mapping)?);
    let mut problems = Vec::new();
    for area in &table.areas {
        for function in plan::area(&apis, &table, area)?.functions {
            let symbols = || function.exports.iter().flat_map(|export| &export.symbols);
            let is_in = |seen: &HashSet<String>| symbols().any(|symbol| seen.contains(&symbol.name));
            match newest(&function) {
                Some(Body::Refused(..)) => {}
                _ if !is_in(succeeded) => problems.push(format!("no test calls {} successfully", function.name)),
                Some(Body::Forward(_)) if !is_in(recorded) => {
                    problems.push(format!("the recording HIP never saw {} forwarded", function.name));
                }
                _ => {}
            }
        }
    }
    ensure!(problems.is_empty(), "docs/coverage.md claims more than the tests show:\n{}", problems.join("\n"));
    Ok(())
}
