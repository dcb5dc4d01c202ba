//! Right programs under the checker, which must find nothing in them.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::rust::{self, Program};
use super::suite::Outcome;
use super::{ARCHES, Session, clients, programs};
use crate::workspace;

pub const SUITE: &str = "checked";
/// Into how many parts nvcc's programs fall, unless all are run.
const SHARES: usize = 8;
/// They are quick, and come from different compilers.
const QUICK_CLIENTS: [&str; 2] = ["tinygrad-ptx", "bindings-nvrtc"];
/// These stand for AMD's libraries.
pub const LIBRARIES: [&str; 2] = ["cublas", "cufft"];

pub fn run(session: &mut Session, built: &[Program]) -> Result<()> {
    let options = session.options;
    if !options.wants(SUITE) || options.arches(&ARCHES) == [None] || session.findings.is_some() {
        return Ok(());
    }
    session.findings = Some(session.findings_file());
    let ran = run_sets(session, built);
    session.findings = None;
    ran
}

fn run_sets(session: &mut Session, built: &[Program]) -> Result<()> {
    let (options, shared) = (session.options, workspace::shared());
    let (of_programs, of_clients) = (shared.join("programs"), shared.join("clients"));
    let takes_all = options.wants_slow(SUITE);
    for (turn, arch) in options.arches(&ARCHES).into_iter().enumerate() {
        if !session.rocm.is_default() && options.suite.is_none() {
            break;
        }
        if session.has_set("checked/programs", &of_programs) {
            let sources = programs::sources(&of_programs)?;
            let share = options.share(&sources, if takes_all { 1 } else { SHARES }, turn);
            let names = share.iter().filter_map(|source| source.file_stem()?.to_str());
            let arguments: Vec<_> = ["-j2", "--link=shared"].into_iter().chain(names).collect();
            session.record("checked/programs", arch, |session| {
                programs::run_set(session, &of_programs, arch, &arguments)
            })?;
        }
        if session.has_set("checked/clients", &of_clients) {
            let chosen = if takes_all { &[] } else { &QUICK_CLIENTS[turn % 2..][..1] };
            session.record("checked/clients", arch, |session| clients::run_set(session, &of_clients, arch, chosen))?;
        }
    }
    if takes_all {
        rust::run(session, &built.iter().filter(|it| LIBRARIES.contains(&&*it.suite)).cloned().collect::<Vec<_>>())?;
    }
    Ok(())
}

/// Counts each finding as a failed case, and removes the file. A suite that started no checker has left none.
pub fn add_findings(file: &Path, outcome: &mut Outcome) -> Result<()> {
    let Ok(text) = std::fs::read(file) else { return Ok(()) };
    let report: Value = serde_json::from_slice(&text)?;
    for finding in report["findings"].as_array().into_iter().flatten() {
        println!("{}", finding["message"].as_str().unwrap_or_default());
        outcome.add(format!("{} in {}", finding["kind"], finding["kernel"]), false);
    }
    Ok(std::fs::remove_file(file)?)
}
