//! The `cuhip` command.

mod elf;
mod environment;
mod run;
mod setup;

use std::process::ExitCode;

use clap::Parser;

/// Run CUDA driver API programs on AMD GPUs
#[derive(Parser)]
#[command(name = "cuhip", version)]
enum Command {
    /// Run a program on cuhip
    Run(run::Run),
    /// Print the environment that `run` sets, as shell commands
    Env(run::Env),
    /// Fetch a pinned ROCm into the user's cache folder, and print where it is
    Setup(setup::Setup),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(options) => options.run(),
        Command::Env(options) => options.run(),
        Command::Setup(options) => options.run(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("cuhip: {error:#}");
        ExitCode::from(125)
    })
}
