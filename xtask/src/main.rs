//! Builds, generates, tests and measures cuhip.

mod bench;
mod demo;
mod dist;
mod test;
mod with_rocm;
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
    /// Run a command on a ROCm that is fetched for it
    WithRocm(with_rocm::Options),
    /// Measure each speed target beside its baseline
    Bench(bench::Options),
    /// Regenerate the code and docs that come from mapping/
    Generate {
        /// Write nothing, and fail if a checked-in file differs from what the tables give
        #[arg(long)]
        check: bool,
        /// Folders of mapping/ [default: all, with the lists of libraries]
        #[arg(conflicts_with = "check")]
        libraries: Vec<String>,
    },
    /// Write the inventories in mapping/ anew, from the vendors' packages
    Inventory {
        /// Folders of mapping/ [default: all]
        libraries: Vec<String>,
    },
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
        Task::WithRocm(options) => with_rocm::run(options),
        Task::Bench(options) => bench::run(options),
        Task::Generate { check: true, .. } => cuhip_generator::check(&workspace::root()),
        Task::Generate { libraries, .. } => cuhip_generator::generate(&workspace::root(), &libraries)
            .map(|files| files.iter().for_each(|file| println!("wrote {file}"))),
        Task::Inventory { libraries } => test::python::extract_inventories(&libraries),
        Task::Dist(options) => dist::run(options),
    }
}
