//! `cuhip trace`. The driver appends records to a file, and this follows the file while the program runs.

mod chrome;
mod follower;
mod record;
mod summary;
pub mod supervise;
mod text;
mod waiting;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::run::Run;
use follower::Follower;
use record::Record;
use supervise::Supervisor;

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
        let mut command = self.program.command()?;
        let records = tempfile::NamedTempFile::with_prefix("cuhip-trace-").context("cannot create a temporary file")?;
        // Both paths must still hold after the program has changed its working directory.
        command.env("CUHIP_TRACE", std::path::absolute(records.path())?).env("CUHIP_TRACE_STARTS", "1");
        if let Some(folder) = &self.save_modules {
            fs::create_dir_all(folder).with_context(|| format!("cannot create {folder:?}"))?;
            command.env("CUHIP_SAVE_MODULES", std::path::absolute(folder)?);
        }
        // An earlier trace is lost only once the program has started.
        let new_output = self.output.as_ref().filter(|path| path.symlink_metadata().is_err());
        let open = |path| {
            File::options().append(true).create(true).open(path).with_context(|| format!("cannot create {path:?}"))
        };
        let (output, reader) = (self.output.as_ref().map(open).transpose()?, records.reopen()?);
        let supervisor = match Supervisor::start(command) {
            Ok(supervisor) => supervisor,
            Err(error) => {
                new_output.map(fs::remove_file);
                return Ok(self.program.cannot_start(&error));
            }
        };
        // A trace that cannot be written is no reason to disturb the program.
        let old_output = output.iter().filter(|file| file.metadata().is_ok_and(|it| it.is_file() && it.len() != 0));
        let mut written = old_output.into_iter().try_for_each(|file| file.set_len(0));
        let mut follower = Follower::new(reader, self.renderer(), output);
        let status = supervisor.wait(|| match written {
            Ok(()) => written = follower.catch_up(),
            Err(_) => drop(records.as_file().set_len(0)),
        })?;
        match written.and_then(|()| follower.finish()) {
            // A reader such as `head` has had enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(status),
            finished => finished.map(|()| status).context("cannot write the trace"),
        }
    }

    fn renderer(&self) -> Box<dyn Renderer> {
        let is_json = self.json || self.output.as_ref().is_some_and(|path| path.extension() == Some("json".as_ref()));
        if is_json { Box::new(chrome::Chrome::default()) } else { Box::new(text::Text::default()) }
    }
}
