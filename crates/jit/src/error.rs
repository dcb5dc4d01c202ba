//! Why an image, a kernel or a link gave no code.

use serde::{Deserialize, Serialize};

/// The kinds of failure that callers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The bytes are damaged, too large, or no image at all.
    InvalidImage,
    /// The image is sound, but has nothing that this GPU can run.
    NoCodeForGpu,
    /// The PTX is wrong.
    InvalidPtx,
    /// The PTX version is newer than we know.
    PtxTooNew,
    /// The kernel is valid PTX, but uses something that we lack.
    Unsupported,
    /// comgr refused the source, the bitcode or the link.
    Rejected,
    /// comgr crashed, was killed or took too long.
    CompilerFailed,
    /// comgr cannot be found or started.
    NoCompiler,
}

/// A failure, with its whole message: our diagnostic or the compiler's log.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What kind it is.
    pub kind: ErrorKind,
    /// What to tell the user.
    pub message: String,
    /// Whether the compiler was stopped at a time limit.
    pub(crate) is_timeout: bool,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string(), is_timeout: false }
    }

    /// Adds the message of the failure behind this one.
    pub(crate) fn with_cause(self, cause: &Self) -> Self {
        Self { message: format!("{}\n{cause}", self.message), ..self }
    }

    /// Puts `context` before the message.
    pub(crate) fn within(self, context: impl std::fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }
}

impl From<cuhip_image::Error> for Error {
    fn from(error: cuhip_image::Error) -> Self {
        Self::new(if error.is_missing_code() { ErrorKind::NoCodeForGpu } else { ErrorKind::InvalidImage }, error)
    }
}

impl From<cuhip_ptx::Diagnostic> for Error {
    fn from(diagnostic: cuhip_ptx::Diagnostic) -> Self {
        let kind = match diagnostic.kind {
            cuhip_ptx::Kind::Invalid => ErrorKind::InvalidPtx,
            cuhip_ptx::Kind::TooNew => ErrorKind::PtxTooNew,
            cuhip_ptx::Kind::Unsupported => ErrorKind::Unsupported,
        };
        Self::new(kind, diagnostic)
    }
}
