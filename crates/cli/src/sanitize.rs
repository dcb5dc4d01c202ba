//! `cuhip run --sanitize`. The mock prints each finding as it is made and appends it to a file, which this sums up.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::destination;
use crate::output::counted;
use crate::run::Run;
use crate::trace::supervise::Supervisor;

#[derive(clap::Args)]
pub struct Checked {
    /// Check kernels for stray, misaligned and uninitialised accesses, races and wrong masks, and fail if any is found
    #[arg(long, requires = "mock")]
    sanitize: bool,
    /// Write what --sanitize finds to this file, as JSON
    #[arg(long, value_name = "FILE", requires = "sanitize")]
    findings: Option<PathBuf>,
    #[command(flatten)]
    program: Run,
}

impl Checked {
    pub fn run(self) -> Result<ExitCode> {
        if !self.sanitize {
            return self.program.run();
        }
        let records =
            tempfile::NamedTempFile::with_prefix("cuhip-findings-").context("cannot create a temporary file")?;
        // A path that cannot be written should not cost a whole run.
        if let Some(path) = &self.findings {
            fs::File::options()
                .append(true)
                .create(true)
                .open(path)
                .with_context(|| format!("cannot create {path:?}"))?;
        }
        let mut command = self.program.command()?;
        command.env("CUHIP_MOCK_FINDINGS", std::path::absolute(records.path())?).env("CUHIP_DEBUG_KERNELS", "1");
        // HIP 7 would cut a pool's allocations from one range, with no gap for an overrun to land in.
        command.env("DEBUG_HIP_MEM_POOL_VMHEAP", "0");
        let status = match Supervisor::start(command) {
            Ok(supervisor) => supervisor.wait(|| ())?,
            Err(error) => return Ok(self.program.cannot_start(&error)),
        };
        let text = fs::read_to_string(records.path()).context("cannot read the findings")?;
        let findings = text
            .lines()
            .map(serde_json::from_str)
            .collect::<Result<Vec<Value>, _>>()
            .context("a finding is cut short")?;
        eprintln!("cuhip: {}", summary(&findings));
        if let Some(path) = &self.findings {
            destination::replace(path, format!("{:#}\n", json!({ "findings": findings })).as_bytes())?;
        }
        Ok(if status == ExitCode::SUCCESS && !findings.is_empty() { ExitCode::FAILURE } else { status })
    }
}

fn summary(findings: &[Value]) -> String {
    let mut kinds = BTreeMap::<&str, usize>::new();
    findings.iter().for_each(|finding| *kinds.entry(finding["kind"].as_str().unwrap_or_default()).or_default() += 1);
    let kinds: Vec<_> = kinds.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
    match findings.len() {
        0 => "the checker found nothing".into(),
        count => format!("the checker has {}: {}", counted(count, "finding"), kinds.join(", ")),
    }
}
