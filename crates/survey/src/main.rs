//! The child's side. It lies beside NVML, two folders below the driver.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;

use cuhip_survey::{Driver, Question, Result};

fn answer() -> Result<()> {
    let question = serde_json::from_str(&std::env::args().nth(1).unwrap_or_default());
    let question = question.map_err(|_| "This program is a part of cuhip's NVML. Try `cuhip run -- nvidia-smi`.")?;
    let program = std::env::current_exe().map_err(|error| error.to_string())?;
    let driver = Driver::open(&program.ancestors().nth(3).unwrap_or(&program).join("libcuda.so.1"))?;
    driver.start()?;
    let json = match question {
        Question::Gpus => serde_json::to_string(&driver.gpus()?),
        Question::FreeBytes(device) => serde_json::to_string(&driver.free_bytes(device)?),
    };
    let send = || writeln!(File::from(io::stdin().as_fd().try_clone_to_owned()?), "{}", json?);
    send().map_err(|error: io::Error| error.to_string())
}

fn main() -> ExitCode {
    answer().inspect_err(|reason| eprintln!("{reason}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
