//! Tells a user at a terminal what is being compiled, so that a first run does not look hung.

use std::io::{self, IsTerminal};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::process::{lock, state};

/// So much compiling earns a line, whether it is one kernel or many.
const PAUSE: Duration = Duration::from_secs(2);
/// How often one long compile is named again.
const REMINDER: Duration = Duration::from_secs(30);
/// The name of a C++ kernel can fill a screen.
const NAME_CHARACTERS: usize = 80;

/// How long this process has compiled since its last line.
#[derive(Default)]
pub(crate) struct Silence(Mutex<Duration>);

/// One wait for the compiler.
pub struct Progress<'a> {
    subject: &'a str,
    silent_since: Instant,
    /// `None` if there is no terminal.
    next_line: Option<Instant>,
}

impl<'a> Progress<'a> {
    pub fn new(subject: &'a str) -> Self {
        let now = Instant::now();
        let next_line = io::stderr().is_terminal().then(|| now + PAUSE.saturating_sub(*lock(&state().silence.0)));
        Self { subject, silent_since: now, next_line }
    }

    /// Prints a line if one is due, and says how long it is until the next.
    pub fn show(&mut self) -> Option<Duration> {
        let now = Instant::now();
        if self.next_line? <= now {
            log::warn!("compiling {}; later runs take it from the cache", shortened(self.subject));
            *lock(&state().silence.0) = Duration::ZERO;
            (self.silent_since, self.next_line) = (now, Some(now + REMINDER));
        }
        Some(self.next_line? - now)
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        *lock(&state().silence.0) += self.silent_since.elapsed();
    }
}

/// Cuts each long name between backquotes.
fn shortened(subject: &str) -> String {
    let cut = |piece: &str| match piece.char_indices().nth(NAME_CHARACTERS) {
        Some((end, _)) => format!("{}...", &piece[..end]),
        None => piece.to_owned(),
    };
    subject.split('`').map(cut).collect::<Vec<_>>().join("`")
}
