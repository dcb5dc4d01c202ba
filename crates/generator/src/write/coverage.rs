//! Writes the coverage pages, and holds the tests to what they claim.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::NOTICE;
use crate::library::Library;
use crate::plan::{Body, Function, Plan};

pub const INDEX: &str = "docs/coverage/README.md";

pub fn path(library: &Library) -> String {
    library.manifest.paths.coverage.clone().unwrap_or_else(|| format!("docs/coverage/{}.md", library.name))
}

/// A function is classed by its newest symbol.
fn newest(function: &Function) -> Option<&Body> {
    function.exports.last().map(|export| &export.code.body)
}

/// Whether the form with 64-bit sizes works, if the function has one.
fn wide_works(function: &Function) -> Option<bool> {
    let export = function.exports.iter().rfind(|export| export.symbols.iter().any(|symbol| symbol.wide.is_some()))?;
    Some(!matches!(export.code.body, Body::Refused(..)))
}

/// How many public functions work, and how many there are. A form with 64-bit sizes counts by itself.
fn count(plan: &Plan) -> (usize, usize) {
    let forms = |function| [Some(!matches!(newest(function), Some(Body::Refused(..)))), wide_works(function)];
    let public = plan.functions().filter(|function| function.is_public && !function.name.starts_with('_'));
    let all: Vec<_> = public.flat_map(forms).flatten().collect();
    (all.iter().filter(|&&works| works).count(), all.len())
}

pub fn index(plans: &[Plan]) -> String {
    let row = |plan: &Plan| {
        let (manifest, (working, all)) = (&plan.library.manifest, count(plan));
        let sonames: Vec<_> = manifest.majors.iter().map(|major| format!("`{}`", major.soname)).collect();
        let page = path(plan.library).replace("docs/coverage/", "").replace("docs/", "../");
        format!("| [{}]({page}) | {} | {working} of {all} |\n", manifest.title, sonames.join(", "))
    };
    format!(
        "<!-- {NOTICE} -->\n# API coverage\n\n| Library | Files | Functions that work |\n| --- | --- | --- |\n{}\n\
         A function counts if NVIDIA's main headers declare it, once for all its `_vN`, `_ptsz` and `_ptds` symbols. A `_64` \
         form counts by itself.\n`cargo xtask test` fails unless a test calls each one that works, successfully, through the \
         built library.\n",
        plans.iter().map(row).collect::<String>()
    )
}

pub fn page(plan: &Plan) -> String {
    let (manifest, (working, all)) = (&plan.library.manifest, count(plan));
    let mut text = format!(
        "<!-- {NOTICE} -->\n# Coverage of {}\n\n\
         {working} of the {all} functions in CUDA {}'s main headers work. Others are listed but not counted.\n\
         An unsupported function returns `{}` and prints its reason once.\n",
        manifest.title, manifest.majors[0].number, manifest.status.not_supported,
    );
    if let Some(rule) = &manifest.old_versions {
        text += &format!("An old symbol with other parameters than the current one may say: \"{}\"\n", rule.reason);
    }
    for (area, functions) in plan.areas.iter().filter(|(_, functions)| !functions.is_empty()) {
        let title = area.title.trim_end_matches('.');
        text += &format!(
            "\n## {title}\n\n| Function | How | Differences from NVIDIA's, or reason |\n| --- | --- | --- |\n"
        );
        for function in functions {
            let differs = function.differs.as_deref().unwrap_or_default();
            let (how, note) = match newest(function) {
                Some(Body::Forward(forward, _)) => (format!("`{forward}`"), differs),
                Some(Body::Refused(reason)) => ("unsupported".to_owned(), reason.as_str()),
                _ => ("hand-written".to_owned(), differs),
            };
            let lacks_wide = wide_works(function) == Some(false) && how != "unsupported";
            text += &format!(
                "| `{}` | {how}{} | {note} |\n",
                function.name,
                if lacks_wide { ", without `_64`" } else { "" }
            );
        }
    }
    text
}

pub fn check_tested(plan: &Plan, succeeded: &HashSet<String>, recorded: &HashSet<String>) -> Result<()> {
    let (is_watched, mut problems) = (plan.library.manifest.watched, Vec::new());
    for function in plan.functions() {
        let (name, symbols) = (&function.name, || function.exports.iter().flat_map(|export| &export.symbols));
        let is_in =
            |seen: &HashSet<String>, wide| symbols().any(|it| it.wide.is_some() == wide && seen.contains(&it.name));
        match newest(function) {
            Some(Body::Refused(..)) => {}
            _ if !is_in(succeeded, false) => problems.push(format!("no test calls {name} successfully")),
            _ if wide_works(function) == Some(true) && !is_in(succeeded, true) => {
                problems.push(format!("no test calls the 64-bit form of {name} successfully"));
            }
            Some(Body::Forward(..)) if is_watched && !is_in(recorded, false) => {
                problems.push(format!("no test saw {name} forwarded"));
            }
            _ => {}
        }
    }
    ensure!(problems.is_empty(), "{} claims more than the tests show:\n{}", path(plan.library), problems.join("\n"));
    Ok(())
}
