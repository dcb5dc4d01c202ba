//! One thing that would not run.

use cuhip_jit::ptx::{self, Diagnostic};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Unreadable,
    /// It is damaged, or is no image at all.
    Invalid,
    /// It needs one of NVIDIA's libraries that cuhip lacks.
    NvidiaLibrary,
    NoPtx,
    /// It has AMD code, but for other GPUs.
    WrongGpu,
    Unsupported,
    /// It imports a function that the driver refuses or lacks.
    RefusedFunction,
    /// Source, bitcode and their kin.
    NotChecked,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub kind: Kind,
    /// The function, kernel or library that it is about.
    pub subject: Option<String>,
    /// Within the PTX, even if that is embedded in another file.
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub source: Option<String>,
    pub message: String,
}

impl Finding {
    pub fn new(kind: Kind, subject: Option<&str>, message: impl ToString) -> Self {
        let severity = if kind == Kind::NotChecked { Severity::Warning } else { Severity::Error };
        let subject = subject.map(Into::into);
        Self { severity, kind, subject, line: None, column: None, source: None, message: message.to_string() }
    }

    /// For an import that does no harm unless it is called.
    pub fn only_if_called(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    /// What it has in common with others. The end of a message may name the function that a kernel calls.
    pub fn cause(&self) -> &str {
        self.message.split_once(" (in the function `").map_or(&self.message, |(cause, _)| cause)
    }
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Self {
        let kind = match diagnostic.kind {
            ptx::Kind::Invalid => Kind::Invalid,
            ptx::Kind::TooNew | ptx::Kind::Unsupported => Kind::Unsupported,
        };
        Self {
            line: Some(diagnostic.line),
            column: Some(diagnostic.column),
            source: Some(diagnostic.source_line.into()),
            ..Self::new(kind, diagnostic.function.as_deref(), diagnostic.cause)
        }
    }
}
