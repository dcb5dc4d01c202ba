//! Reads the driver's records as they arrive, and renders them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use super::Renderer;
use super::record::{Event, Record};
use super::summary::Summary;
use super::waiting::OpenCalls;
use crate::output::counted;

pub struct Follower {
    records: BufReader<File>,
    /// Holds the start of a line until the rest has been written.
    line: Vec<u8>,
    renderer: Box<dyn Renderer>,
    out: BufWriter<Box<dyn Write>>,
    open_calls: OpenCalls,
    summary: Summary,
    damaged: usize,
}

impl Follower {
    /// With no `output`, the trace goes to standard error.
    pub fn new(records: File, renderer: Box<dyn Renderer>, output: Option<File>) -> Self {
        let out = output.map_or_else(|| Box::new(io::stderr()) as Box<dyn Write>, |file| Box::new(file));
        let (line, open_calls, summary, damaged) = Default::default();
        Self {
            records: BufReader::new(records),
            line,
            renderer,
            out: BufWriter::new(out),
            open_calls,
            summary,
            damaged,
        }
    }

    /// Renders what is there now, and no more, so that a busy program cannot keep us from passing on signals.
    pub fn catch_up(&mut self) -> io::Result<()> {
        let now = OpenCalls::now();
        let end = self.records.get_ref().metadata()?.len();
        let mut position = self.records.stream_position()?;
        while position < end {
            position += self.records.read_until(b'\n', &mut self.line)?.max(1) as u64;
            if !self.line.ends_with(b"\n") {
                break;
            }
            match serde_json::from_slice(&self.line) {
                Ok(record) => self.render(record)?,
                Err(_) => self.damaged += 1,
            }
            self.line.clear();
        }
        self.out.flush()?;
        self.open_calls.report_slow(now, &mut io::stderr())
    }

    fn render(&mut self, mut record: Record) -> io::Result<()> {
        if matches!(record.event, Event::Start { .. }) {
            self.open_calls.begin(record);
            return Ok(());
        }
        self.open_calls.end(&mut record);
        self.summary.add(&record);
        self.renderer.write(&mut self.out, &record)
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.catch_up()?;
        for record in self.open_calls.take_unfinished() {
            self.summary.add(&record);
            self.renderer.write(&mut self.out, &record)?;
        }
        self.renderer.finish(&mut self.out)?;
        self.out.flush()?;
        if self.damaged != 0 {
            writeln!(io::stderr(), "cuhip: {} of the trace could not be read", counted(self.damaged, "record"))?;
        }
        write!(io::stderr(), "{}", self.summary)
    }
}
