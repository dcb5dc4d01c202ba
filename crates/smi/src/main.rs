//! The `nvidia-smi` that `cuhip run` provides, since scripts find GPUs with it.

mod fields;
mod nvml;
mod query;
mod summary;
#[path = "../../../libraries/nvml/src/generated/types.rs"]
#[rustfmt::skip]
#[allow(unused)]
mod types;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use nvml::{Gpu, Nvml};
use query::{Format, Query};

/// NVIDIA's exit statuses. One for a failure of NVML is its own number.
const BAD_ARGUMENT: u8 = 2;
const NOT_FOUND: u8 = 6;
const NO_LIBRARY: u8 = 12;
const OTHER_FAILURE: u8 = 255;

/// The exit status, and what to say.
struct Failure(u8, String);

/// cuhip's nvidia-smi. It shows the AMD GPUs that CUDA programs get, and changes no setting.
#[derive(Parser)]
#[command(name = "nvidia-smi", args_override_self = true)]
struct Options {
    /// List each GPU with its UUID
    #[arg(short = 'L', long, group = "view")]
    list_gpus: bool,
    /// Print these fields of each GPU. --help-query-gpu lists them
    #[arg(long, value_name = "FIELDS", group = "view", requires = "format")]
    query_gpu: Option<String>,
    /// Print these fields of each process that computes. --help-query-compute-apps lists them
    #[arg(long, value_name = "FIELDS", group = "view", requires = "format")]
    query_compute_apps: Option<String>,
    #[arg(help = "For a query: csv[,noheader][,nounits]")]
    #[arg(long, requires = "view", conflicts_with = "list_gpus", value_parser = Format::parse)]
    format: Option<Format>,
    /// Show only these GPUs: indices, UUIDs or PCI addresses, with commas between
    #[arg(short, long, value_delimiter = ',')]
    id: Vec<String>,
    /// Repeat until interrupted, with this pause
    #[arg(short = 'l', long = "loop", value_name = "SECONDS", num_args = 0..=1, default_missing_value = "5")]
    #[arg(group = "pause", value_parser = clap::value_parser!(u64).range(1..))]
    seconds: Option<u64>,
    /// The same, also written -lms
    #[arg(long = "loop-ms", group = "pause", value_parser = clap::value_parser!(u64).range(1..))]
    milliseconds: Option<u64>,
    /// List the fields of a GPU
    #[arg(long, exclusive = true)]
    help_query_gpu: bool,
    /// List the fields of a process
    #[arg(long, exclusive = true)]
    help_query_compute_apps: bool,
    /// Print the versions
    #[arg(long, exclusive = true)]
    version: bool,
}

fn print(text: &str) -> Result<(), Failure> {
    io::stdout().write_all(text.as_bytes()).map_err(|error| Failure(OTHER_FAILURE, format!("cannot print: {error}")))
}

impl Options {
    fn run(&self) -> Result<(), Failure> {
        if self.help_query_gpu || self.help_query_compute_apps {
            return print(&if self.help_query_gpu { query::help(fields::GPU) } else { query::help(fields::PROCESS) });
        }
        let format = self.format.unwrap_or_default();
        let of_gpus = self.query_gpu.as_deref().map(|names| Query::new(fields::GPU, names, format)).transpose()?;
        let of_processes = self.query_compute_apps.as_deref();
        let of_processes = of_processes.map(|names| Query::new(fields::PROCESS, names, format)).transpose()?;
        let nvml = Nvml::start()?;
        if self.version {
            return print(&summary::versions(nvml));
        }
        let gpus = nvml.choose(&self.id)?;
        print(&of_gpus.as_ref().map(Query::header).or(of_processes.as_ref().map(Query::header)).unwrap_or_default())?;
        loop {
            print(&match (&of_gpus, &of_processes) {
                (Some(query), _) => query.rows(&gpus),
                (_, Some(query)) => query.rows(&gpus.iter().flat_map(Gpu::computing).collect::<Vec<_>>()),
                _ if self.list_gpus => summary::list(&gpus),
                _ => summary::table(nvml, &gpus),
            })?;
            match self.seconds.map(Duration::from_secs).or(self.milliseconds.map(Duration::from_millis)) {
                Some(pause) => std::thread::sleep(pause),
                None => return Ok(()),
            }
        }
    }
}

fn main() -> ExitCode {
    // SAFETY: no other thread runs yet. This ends us quietly when a reader such as `head` has had enough.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let respelled = |word: OsString| match word.to_str().and_then(|word| word.strip_prefix("-lms")) {
        Some(rest) => format!("--loop-ms{rest}").into(),
        None => word,
    };
    match Options::parse_from(std::env::args_os().map(respelled)).run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure(status, message)) => {
            let _ = writeln!(io::stderr(), "cuhip's nvidia-smi: {message}");
            ExitCode::from(status)
        }
    }
}
