//! `cuhip trace`. The driver appends records to a file, and this follows the file while the program runs.

mod chrome;
mod record;
mod summary;
mod supervise;
mod text;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::output::counted;
use crate::run::Run;
use record::Record;
use summary::Summary;

#[derive(clap::Args)]
pub struct Trace {
    /// Write the trace here, and not to standard error
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write Chrome trace JSON, which Perfetto opens. An output that ends in .json implies this
    #[arg(long, requires = "output")]
    json: bool,
    /// Keep a copy of every module that the program loads in this folder
    #[arg(long, value_name = "DIR")]
    save_modules: Option<PathBuf>,
    #[command(flatten)]
    program: Run,
}

/// One way to write a trace.
trait Renderer {
    fn write(&mut self, out: &mut dyn Write, record: &Record) -> io::Result<()>;

    fn finish(&mut self, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}

impl Trace {
    pub fn run(self) -> Result<ExitCode> {
        let records = tempfile::NamedTempFile::with_prefix("cuhip-trace-").context("cannot create a temporary file")?;
        let mut command = self.program.command()?;
        // Both paths must still hold after the program has changed its working directory.
        command.env("CUHIP_TRACE", std::path::absolute(records.path())?);
        if let Some(folder) = &self.save_modules {
            fs::create_dir_all(folder).with_context(|| format!("cannot create {folder:?}"))?;
            command.env("CUHIP_SAVE_MODULES", std::path::absolute(folder)?);
        }
        let mut follower = self.follower(records.reopen()?)?;
        let child = match command.spawn() {
            Ok(child) => child,
            Err(error) => return Ok(self.program.cannot_start(&error)),
        };
        // A trace that cannot be written is no reason to disturb the program.
        let mut written = Ok(());
        let status = supervise::wait(child, || {
            if written.is_ok() {
                written = follower.catch_up();
            }
        })?;
        written.and_then(|()| follower.finish()).context("cannot write the trace")?;
        Ok(status)
    }

    fn follower(&self, records: File) -> Result<Follower> {
        let out: Box<dyn Write> = match &self.output {
            Some(path) => Box::new(File::create(path).with_context(|| format!("cannot create {path:?}"))?),
            None => Box::new(io::stderr()),
        };
        let is_json = self.json || self.output.as_ref().is_some_and(|path| path.extension() == Some("json".as_ref()));
        Ok(Follower {
            records: BufReader::new(records),
            line: Vec::new(),
            renderer: if is_json { Box::new(chrome::Chrome::default()) } else { Box::new(text::Text::default()) },
            out: BufWriter::new(out),
            summary: Summary::default(),
            damaged: 0,
        })
    }
}

struct Follower {
    records: BufReader<File>,
    /// Holds the start of a line until the rest has been written.
    line: Vec<u8>,
    renderer: Box<dyn Renderer>,
    out: BufWriter<Box<dyn Write>>,
    summary: Summary,
    damaged: usize,
}

impl Follower {
    /// Renders what is there now, and no more, so that a busy program cannot keep us from passing on signals.
    fn catch_up(&mut self) -> io::Result<()> {
        let end = self.records.get_ref().metadata()?.len();
        let mut position = io::Seek::stream_position(&mut self.records)?;
        while position < end {
            position += self.records.read_until(b'\n', &mut self.line)?.max(1) as u64;
            if !self.line.ends_with(b"\n") {
                break;
            }
            match serde_json::from_slice(&self.line) {
                Ok(record) => {
                    self.summary.add(&record);
                    self.renderer.write(&mut self.out, &record)?;
                }
                Err(_) => self.damaged += 1,
            }
            self.line.clear();
        }
        self.out.flush()
    }

    fn finish(&mut self) -> io::Result<()> {
        self.catch_up()?;
        self.renderer.finish(&mut self.out)?;
        self.out.flush()?;
        if self.damaged != 0 {
            eprintln!("cuhip: {} of the trace could not be read", counted(self.damaged, "record"));
        }
        write!(io::stderr(), "{}", self.summary)
    }
}
