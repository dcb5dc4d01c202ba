//! Gathers the findings by cause, and prints them.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::hash::BuildHasher;

use serde::Serialize;

use super::finding::{Finding, Kind, Severity};
use super::verdict::Verdict;
use crate::output::{BAD, DOUBTFUL, counted, printable, readable_name};

/// How many findings of one cause are shown.
const EXAMPLES: usize = 3;

/// Jobs end in any order, and this restores theirs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: usize,
    pub part: usize,
}

/// The findings that have one cause.
#[derive(Default)]
struct Group {
    count: usize,
    /// Hashes of their files and subjects.
    subjects: HashSet<u64>,
    /// The first ones, by their place and their rank there.
    kept: BTreeMap<(Place, usize), Finding>,
}

pub struct Collector {
    files: Vec<CheckedFile>,
    groups: BTreeMap<(Severity, Kind, String), Group>,
    keeps_all: bool,
    /// How many kernels lie in files that have no PTX at all.
    stranded: usize,
}

#[derive(Serialize)]
struct CheckedFile {
    path: String,
    kernels: usize,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Cause {
    severity: Severity,
    kind: Kind,
    message: String,
    count: usize,
    /// The file and the finding in it, for each that was kept.
    #[serde(skip)]
    kept: Vec<(usize, usize)>,
}

#[derive(Serialize)]
pub struct Report {
    pub errors: usize,
    warnings: usize,
    verdict: Verdict,
    causes: Vec<Cause>,
    files: Vec<CheckedFile>,
}

impl Collector {
    pub fn new(paths: impl Iterator<Item = String>, keeps_all: bool) -> Self {
        let files = paths.map(|path| CheckedFile { path, kernels: 0, findings: Vec::new() }).collect();
        Self { files, groups: BTreeMap::new(), keeps_all, stranded: 0 }
    }

    pub fn add(&mut self, place: Place, findings: Vec<Finding>) {
        for (rank, finding) in findings.into_iter().enumerate() {
            let group = self.groups.entry((finding.severity, finding.kind, finding.cause().into())).or_default();
            // A library or a function counts once however many files import it.
            let file = (!matches!(finding.kind, Kind::NvidiaLibrary | Kind::RefusedFunction)).then_some(place.file);
            // PTX is added to a whole file.
            let subject = finding.subject.as_ref().filter(|_| finding.kind != Kind::NoPtx);
            group.subjects.insert(rustc_hash::FxBuildHasher.hash_one((file, subject)));
            group.count += 1;
            group.kept.insert((place, rank), finding);
            if !self.keeps_all && group.kept.len() > EXAMPLES {
                group.kept.pop_last();
            }
        }
    }

    pub fn finish_file(&mut self, file: usize, kernels: usize, findings: Vec<Finding>) {
        self.files[file].kernels = kernels;
        if findings.iter().any(|finding| finding.kind == Kind::NoPtx && finding.subject.is_none()) {
            self.stranded += kernels;
        }
        self.add(Place { file, part: usize::MAX }, findings);
    }

    pub fn report(&mut self) -> Report {
        let (mut files, mut groups) =
            (std::mem::take(&mut self.files), Vec::from_iter(std::mem::take(&mut self.groups)));
        groups.sort_by_key(|((severity, kind, _), group)| (*severity, *kind, std::cmp::Reverse(group.count)));
        let mut subjects = BTreeMap::<_, HashSet<_>>::new();
        let (mut causes, mut kept) = (Vec::new(), Vec::new());
        for ((severity, kind, message), group) in groups {
            subjects.entry((severity, kind)).or_default().extend(group.subjects);
            kept.extend(group.kept.into_iter().map(|(order, finding)| (order, causes.len(), finding)));
            causes.push(Cause { severity, kind, message, count: group.count, kept: Vec::new() });
        }
        kept.sort_by_key(|(order, ..)| *order);
        for ((Place { file, .. }, _), cause, finding) in kept {
            causes[cause].kept.push((file, files[file].findings.len()));
            files[file].findings.push(finding);
        }
        let count = |severity| causes.iter().filter(|cause| cause.severity == severity).map(|cause| cause.count).sum();
        let kernels = files.iter().map(|file| file.kernels).sum();
        let kinds = subjects.iter().map(|(&(severity, kind), all)| (severity, kind, all.len()));
        let verdict = Verdict::new(kernels, self.stranded, kinds);
        Report { errors: count(Severity::Error), warnings: count(Severity::Warning), verdict, causes, files }
    }
}

impl Report {
    pub fn has(&self, kind: Kind) -> bool {
        self.causes.iter().any(|cause| cause.kind == kind)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for cause in &self.causes {
            let (style, word) = if cause.severity == Severity::Error { (BAD, "error") } else { (DOUBTFUL, "warning") };
            for (file, finding) in
                cause.kept.iter().map(|&(file, at)| (&self.files[file], &self.files[file].findings[at]))
            {
                write!(out, "{}", printable(&file.path))?;
                if let Some((line, column)) = finding.line.zip(finding.column) {
                    write!(out, ":{line}:{column}")?;
                }
                write!(out, ": {style}{word}{style:#}: ")?;
                if let Some(subject) = &finding.subject {
                    write!(out, "`{}`: ", printable(readable_name(subject)))?;
                }
                writeln!(out, "{}", printable(&finding.message))?;
                if let Some(source) = &finding.source {
                    writeln!(out, "    {}", printable(source.trim().replace('\t', " ")))?;
                }
            }
            if cause.count > cause.kept.len() {
                writeln!(out, "    and {} more with this cause, which --all lists", cause.count - cause.kept.len())?;
            }
        }
        let kernels = self.files.iter().map(|file| file.kernels).sum();
        let (files, kernels) = (counted(self.files.len(), "file"), counted(kernels, "kernel"));
        writeln!(out, "{files}, {kernels}: {}, {}", counted(self.errors, "error"), counted(self.warnings, "warning"))?;
        write!(out, "{}", self.verdict)
    }
}
