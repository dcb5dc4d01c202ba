//! Builds, generates, tests and measures cuhip.

mod bench;
mod demo;
mod dist;
mod generate;
mod test;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

/// Builds, generates, tests and measures cuhip.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build cuhip, fetch ROCm if there is none, and run a CUDA program
    Demo,
    /// Run the tests, on the mock device unless told otherwise
    Test(test::Options),
    /// Measure each speed target beside its baseline
    Bench(bench::Options),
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
        Task::Demo => demo::run(),
        Task::Test(options) => test::run(options),
        Task::Bench(options) => bench::run(options),
        Task::Generate(options) => generate::run(options),
        Task::Dist(options) => dist::run(options),
    }
}
