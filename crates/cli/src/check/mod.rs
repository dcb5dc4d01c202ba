//! `cuhip check`: what in some files would not run.

mod host;
mod kernels;

use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use cuhip_image::Target;
use serde::Serialize;

use crate::inputs::{self, Input};
use crate::output::{BAD, DOUBTFUL, Format, counted, printable};

#[derive(clap::Args)]
pub struct Check {
    /// PTX, fat binaries, programs, libraries, or folders to search for them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The GPUs to check for [default: gfx1100,gfx942]
    #[arg(long, value_delimiter = ',')]
    arch: Vec<Target>,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    /// It imports a function that the driver refuses or lacks.
    RefusedFunction,
    /// It needs libcudart, or a library that is built on it.
    NvidiaLibrary,
    NoPtx,
    /// It has AMD code, but for other GPUs.
    WrongGpu,
    /// It is damaged, or is no image at all.
    Invalid,
    Unsupported,
    /// A kernel could hang when a warp's threads run in lockstep.
    Lockstep,
    /// Source, bitcode and their kin.
    NotChecked,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    Error,
    Warning,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Finding {
    severity: Severity,
    kind: Kind,
    /// The function, kernel or library that it is about.
    subject: Option<String>,
    /// Within the PTX, even if that is embedded in another file.
    line: Option<u32>,
    column: Option<u32>,
    source: Option<String>,
    message: String,
}

impl Finding {
    fn new(kind: Kind, subject: Option<&str>, message: impl ToString) -> Self {
        let severity =
            if matches!(kind, Kind::Lockstep | Kind::NotChecked) { Severity::Warning } else { Severity::Error };
        let subject = subject.map(Into::into);
        Self { severity, kind, subject, line: None, column: None, source: None, message: message.to_string() }
    }
}

#[derive(Serialize)]
struct CheckedFile {
    path: String,
    kernels: usize,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Report {
    errors: usize,
    warnings: usize,
    files: Vec<CheckedFile>,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let checker = kernels::Checker::new(&self.arch)?;
        let files =
            inputs::expand(&self.files)?.iter().map(|input| check(input, &checker)).collect::<Result<Vec<_>>>()?;
        let count =
            |severity| files.iter().flat_map(|file| &file.findings).filter(|it| it.severity == severity).count();
        let report = Report { errors: count(Severity::Error), warnings: count(Severity::Warning), files };
        self.format.print(&report)?;
        Ok(crate::exit_status(report.errors == 0))
    }
}

fn check(input: &Input, checker: &kernels::Checker) -> Result<CheckedFile> {
    let (path, bytes) = (input.name(), input.read()?);
    let (kernels, in_kernels) = checker.check(&bytes);
    let findings = host::check(&bytes).into_iter().chain(in_kernels).collect();
    Ok(CheckedFile { path, kernels, findings })
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (file, finding) in self.files.iter().flat_map(|file| file.findings.iter().map(move |it| (file, it))) {
            write!(out, "{}", printable(&file.path))?;
            if let Some((line, column)) = finding.line.zip(finding.column) {
                write!(out, ":{line}:{column}")?;
            }
            let (style, word) =
                if finding.severity == Severity::Error { (BAD, "error") } else { (DOUBTFUL, "warning") };
            write!(out, ": {style}{word}{style:#}: ")?;
            if let Some(subject) = &finding.subject {
                write!(out, "`{}`: ", printable(subject))?;
            }
            writeln!(out, "{}", printable(&finding.message))?;
            if let Some(source) = &finding.source {
                writeln!(out, "    {}", printable(source.trim().replace('\t', " ")))?;
            }
        }
        let kernels = self.files.iter().map(|file| file.kernels).sum();
        let (files, kernels) = (counted(self.files.len(), "file"), counted(kernels, "kernel"));
        writeln!(out, "{files}, {kernels}: {}, {}", counted(self.errors, "error"), counted(self.warnings, "warning"))
    }
}
