//! `cuhip doctor`: checks each link between the hardware and a running kernel.

mod links;

use std::fmt;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::styling::Style;
use serde::Serialize;

use crate::environment::Device;
use crate::output::{BAD, DOUBTFUL, Format, GOOD, printable};

#[derive(clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    device: Device,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Failed,
    Skipped,
}

#[derive(Serialize)]
struct Link {
    name: &'static str,
    status: Status,
    detail: String,
    fix: Option<String>,
}

impl Link {
    fn ok(name: &'static str, detail: impl ToString) -> Self {
        Self { name, status: Status::Ok, detail: detail.to_string(), fix: None }
    }

    fn skipped(name: &'static str, why: &str) -> Self {
        Self { status: Status::Skipped, ..Self::ok(name, why) }
    }

    fn warning(name: &'static str, detail: impl ToString, fix: impl ToString) -> Self {
        Self { status: Status::Warning, fix: Some(fix.to_string()), ..Self::ok(name, detail) }
    }

    fn failed(name: &'static str, detail: impl ToString, fix: impl ToString) -> Self {
        Self { status: Status::Failed, ..Self::warning(name, detail, fix) }
    }
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    checks: Vec<Link>,
}

impl Doctor {
    pub fn run(self) -> Result<ExitCode> {
        let device = self.device.or_inherited();
        let holds = |links: &[Link]| links.iter().all(|link| link.status != Status::Failed);
        let after = |earlier: &[Link], name, check: &dyn Fn() -> Vec<Link>| {
            if holds(earlier) { check() } else { vec![Link::skipped(name, "an earlier link is broken")] }
        };
        let mut checks = vec![links::installation(), links::kernel_driver(&device), links::hip(), links::compiler()];
        checks.extend(after(&checks, "gpu", &|| links::gpus(&device)));
        checks.extend([links::maths(), links::cache(), links::other_libcuda()]);
        checks.extend(after(&checks, "kernel", &|| vec![links::kernel(&device)]));
        let report = Report { ok: holds(&checks), checks };
        self.format.print(&report)?;
        Ok(crate::exit_status(report.ok))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for link in &self.checks {
            let (style, word) = match link.status {
                Status::Ok => (GOOD, "ok"),
                Status::Warning => (DOUBTFUL, "warning"),
                Status::Failed => (BAD, "failed"),
                Status::Skipped => (Style::new(), "skipped"),
            };
            let advice = link.fix.iter().filter(|_| link.status == Status::Warning).map(String::as_str);
            let lines: Vec<_> = link.detail.lines().chain(advice).map(printable).collect();
            writeln!(out, "{style}{word:8}{style:#}{:14}{}", link.name, lines.join(&format!("\n{:22}", "")))?;
        }
        match self.checks.iter().find(|link| link.status == Status::Failed) {
            Some(Link { name, fix, .. }) => writeln!(out, "\nMend `{name}` first. {}", fix.as_deref().unwrap_or("")),
            None => writeln!(out, "\ncuhip is ready."),
        }
    }
}
