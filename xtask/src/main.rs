//! Builds, generates, tests and measures cuhip.

mod dist;
mod generate;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

/// Builds, generates, tests and measures cuhip.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Regenerate the code and docs that come from mapping/
    Generate(generate::Options),
    /// Build the relocatable tree target/dist, a tarball and a wheel
    Dist(dist::Options),
}

fn main() -> ExitCode {
    let Err(error) = run(Task::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(task: Task) -> anyhow::Result<()> {
    match task {
        Task::Generate(options) => generate::run(options),
        Task::Dist(options) => dist::run(options),
    }
}
