//! Errors and warnings: cheap while they travel, and rendered against the source at the crate's edge.

use std::fmt;

use crate::positions::Positions;

/// The widest part of a source line that a diagnostic quotes, in characters.
const QUOTED_WIDTH: usize = 160;

/// What a diagnostic means for the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The text is not valid PTX, or is past a limit: `CUDA_ERROR_INVALID_PTX`.
    Invalid,
    /// `.version` names no release: `CUDA_ERROR_UNSUPPORTED_PTX_VERSION`.
    TooNew,
    /// The PTX is valid but uses something that we lack. Only the kernels that reach it fail.
    Unsupported,
}

/// A message about a place in PTX text. `Display` prints it the way a compiler does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// What it means for the module.
    pub kind: Kind,
    /// The name that the text was loaded under.
    pub file: Box<str>,
    /// The line, from 1.
    pub line: u32,
    /// The column in characters, from 1.
    pub column: u32,
    /// The kernel or function that it concerns.
    pub function: Option<Box<str>>,
    /// The source line, or the part of a long one around the column.
    pub source_line: Box<str>,
    /// What is wrong.
    pub cause: Box<str>,
    /// Characters of `source_line` before the column.
    caret: u32,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}: error: ", self.file, self.line, self.column)?;
        if let Some(function) = &self.function {
            write!(f, "in `{function}`: ")?;
        }
        write!(f, "{}\n    {}\n    {:caret$}^", self.cause, self.source_line, "", caret = self.caret as usize)
    }
}

impl std::error::Error for Diagnostic {}

/// A diagnostic that knows only its byte offset. Boxed, so that the results of the parser stay small.
#[derive(Clone, Debug)]
pub(crate) struct Error(Box<Report>);

#[derive(Clone, Debug)]
struct Report {
    kind: Kind,
    at: u32,
    function: Option<Box<str>>,
    cause: String,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub fn new(kind: Kind, at: u32, cause: impl fmt::Display) -> Self {
        Self(Box::new(Report { kind, at, function: None, cause: cause.to_string() }))
    }

    #[cold]
    pub fn invalid(at: u32, cause: impl fmt::Display) -> Self {
        Self::new(Kind::Invalid, at, cause)
    }

    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    pub fn at(&self) -> u32 {
        self.0.at
    }

    pub fn within(mut self, function: &str) -> Self {
        self.0.function = Some(function.into());
        self
    }

    pub fn with_kind(mut self, kind: Kind) -> Self {
        self.0.kind = kind;
        self
    }

    pub fn with_note(mut self, note: impl fmt::Display) -> Self {
        self.0.cause = format!("{} ({note})", self.0.cause);
        self
    }

    pub fn render(self, file: &str, text: &str) -> Diagnostic {
        self.render_with(file, text, &Positions::default())
    }

    /// For one of many diagnostics about `text`.
    pub fn render_with(self, file: &str, text: &str, positions: &Positions) -> Diagnostic {
        const NEAR: usize = QUOTED_WIDTH * size_of::<char>();
        let Report { kind, at, function, cause } = *self.0;
        let at = text.floor_char_boundary(at as usize);
        let (line, column) = positions.find(text, at);
        let before = &text[text.floor_char_boundary(at.saturating_sub(NEAR))..at];
        let before = before.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}');
        let after = text[at..text.floor_char_boundary(at + NEAR)].lines().next().unwrap_or_default().trim_end();

        let before = before.trim_start();
        let width = before.chars().count();
        let caret = width.min(QUOTED_WIDTH / 2);
        let quoted = before.chars().skip(width - caret).chain(after.chars()).take(QUOTED_WIDTH);
        Diagnostic {
            kind,
            file: printable(file.chars()),
            line,
            column,
            function,
            source_line: printable(quoted),
            cause: printable(cause.chars()),
            caret: caret as u32,
        }
    }
}

/// Keeps a user's text from moving the cursor of the terminal that shows it.
fn printable(text: impl Iterator<Item = char>) -> Box<str> {
    text.map(|c| if c.is_control() { ' ' } else { c }).collect()
}
