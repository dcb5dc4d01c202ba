//! A trace for people to read.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::time::Duration;

use super::Renderer;
use super::record::{Event, Record};

/// Where the lines below a call start.
const MARGIN: usize = 13;

#[derive(Default)]
pub struct Text {
    first_ns: Option<u64>,
    /// The lines of calls within a call, which end before it but go below it. By process, thread and depth.
    inner: BTreeMap<(u32, u32, usize), String>,
}

impl Text {
    /// Takes the lines that have gathered within a call.
    fn below(&mut self, record: &Record, tid: u32) -> String {
        let within = (record.pid, tid, record.depth + 1)..=(record.pid, tid, usize::MAX);
        self.inner.extract_if(within, |_, _| true).map(|(_, lines)| lines).collect()
    }
}

impl Renderer for Text {
    fn write(&mut self, out: &mut dyn Write, record: &Record) -> io::Result<()> {
        let first_ns = if record.depth == 0 { *self.first_ns.get_or_insert(record.start_ns) } else { 0 };
        let time = Duration::from_nanos(record.start_ns.saturating_sub(first_ns)).as_secs_f64();
        let (pid, duration) = (record.pid, Duration::from_nanos(record.duration_ns));
        match &record.event {
            Event::Start { tid, started } => {
                write!(out, "{time:10.6} [{pid}:{tid}] {started} did not return\n{}", self.below(record, *tid))
            }
            Event::Work { gpu } => writeln!(out, "{time:10.6} [{pid}:gpu] {gpu} <{duration:.1?}>"),
            Event::Call { tid, call, hip, kernel } => {
                let (margin, mut lines) = (MARGIN + 2 * record.depth, format!("{call} <{duration:.1?}>\n"));
                let details =
                    kernel.iter().map(|kernel| format!("kernel {kernel}")).chain(hip.iter().map(ToString::to_string));
                details.for_each(|detail| _ = writeln!(lines, "{:margin$}{detail}", ""));
                lines += &self.below(record, *tid);
                if record.depth == 0 {
                    return write!(out, "{time:10.6} [{pid}:{tid}] {lines}");
                }
                let gathered = self.inner.entry((pid, *tid, record.depth)).or_default();
                write!(gathered, "{:1$}{lines}", "", margin - 2).map_err(io::Error::other)
            }
        }
    }
}
