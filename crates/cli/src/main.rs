//! The `cuhip` command.

mod cache;
mod check;
mod compile;
mod destination;
mod doctor;
mod elf;
mod environment;
mod inputs;
mod output;
mod parallel;
mod probe;
mod run;
mod sanitize;
mod setup;
mod signals;
mod trace;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// The command did its job, and found something wrong.
const PROBLEMS_FOUND: u8 = 1;
/// The command could not do its job. Clap uses 2 for a mistake in the arguments.
const FAILED: u8 = 3;
/// The same for commands that pass on a program's status, as in `env` and `timeout`.
const FAILED_BEFORE_PROGRAM: u8 = 125;

const AFTER_HELP: &str = "\
Examples:
  cuhip doctor                      See whether this machine is ready
  cuhip run -- python train.py      Run a program on the AMD GPU
  cuhip run --mock -- ./my_tests    Run it with no GPU at all

Exit status: 0 success, 1 problems found, 2 bad arguments, 3 the command could not do its job.
`run` and `trace` pass on the program's status, or give 125 to 127 if it cannot start.";

/// Run CUDA driver API programs on AMD GPUs
#[derive(Parser)]
#[command(name = "cuhip", version, after_help = AFTER_HELP)]
enum Command {
    /// Run a program on cuhip
    Run(sanitize::Checked),
    /// Print the environment that `run` sets, as shell commands
    Env(run::Env),
    /// Fetch a pinned ROCm into the user's cache folder, and print where it is
    Setup(setup::Setup),
    /// Check each link from the kernel driver to a running kernel, and say how to mend the first broken one
    Doctor(doctor::Doctor),
    /// Say what in some files would not run. This needs no GPU
    Check(check::Check),
    /// Compile kernels into the cache ahead of time, or write their code to a file
    Compile(compile::Compile),
    /// Show or empty the cache of compiled kernels
    #[command(subcommand)]
    Cache(cache::Cache),
    /// Run a program and record each driver call
    Trace(trace::Trace),
    /// Print a script that completes cuhip's arguments in a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    // This ends us quietly when a reader such as `head` has had enough.
    signals::set_ignored(libc::SIGPIPE, false);
    if let Some(status) = probe::answer_if_asked() {
        return status;
    }
    let command = Command::parse();
    let failure = if matches!(command, Command::Run(_) | Command::Trace(_)) { FAILED_BEFORE_PROGRAM } else { FAILED };
    output::start_logging();
    let outcome = match command {
        Command::Run(options) => options.run(),
        Command::Env(options) => options.run(),
        Command::Setup(options) => options.run(),
        Command::Doctor(options) => options.run(),
        Command::Check(options) => options.run(),
        Command::Compile(options) => options.run(),
        Command::Cache(options) => options.run(),
        Command::Trace(options) => options.run(),
        Command::Completions { shell } => print_completions(shell),
    };
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "cuhip: {error:#}");
        ExitCode::from(failure)
    })
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "cuhip", &mut script);
    output::write_out(&script).map(|()| ExitCode::SUCCESS)
}

fn exit_status(all_is_well: bool) -> ExitCode {
    if all_is_well { ExitCode::SUCCESS } else { ExitCode::from(PROBLEMS_FOUND) }
}
