//! A trace for people to read.

use std::io::{self, Write};
use std::time::Duration;

use super::Renderer;
use super::record::{Event, Record};

#[derive(Default)]
pub struct Text {
    first_ns: Option<u64>,
}

impl Renderer for Text {
    fn write(&mut self, out: &mut dyn Write, record: &Record) -> io::Result<()> {
        let since_first = record.start_ns.saturating_sub(*self.first_ns.get_or_insert(record.start_ns));
        let (time, duration) = (Duration::from_nanos(since_first), Duration::from_nanos(record.duration_ns));
        write!(out, "{:10.6} ", time.as_secs_f64())?;
        match &record.event {
            Event::Start { tid, started } => writeln!(out, "[{}:{tid}] {started} did not return", record.pid),
            Event::Work { gpu } => writeln!(out, "[{}:gpu] {gpu} <{duration:.1?}>", record.pid),
            Event::Call { tid, call, hip, kernel } => {
                writeln!(out, "[{}:{tid}] {call} <{duration:.1?}>", record.pid)?;
                kernel.iter().try_for_each(|kernel| writeln!(out, "{:13}kernel {kernel}", ""))?;
                hip.iter().try_for_each(|call| writeln!(out, "{:13}{call}", ""))
            }
        }
    }
}
