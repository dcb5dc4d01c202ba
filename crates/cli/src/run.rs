//! `cuhip run` and `cuhip env`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::Result;

use crate::environment::{Device, Environment};

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    device: Device,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Run {
    /// The program takes this process's place, and so its streams, signals and exit status.
    pub fn run(self) -> Result<ExitCode> {
        let error = self.command()?.exec();
        Ok(self.cannot_start(&error))
    }

    pub fn command(&self) -> Result<Command> {
        let mut command = Environment::new(&self.device)?.command(&self.command[0]);
        command.args(&self.command[1..]);
        crate::signals::pass_on(&mut command);
        Ok(command)
    }

    /// Reports the failure with the status that a shell would give.
    pub fn cannot_start(&self, error: &io::Error) -> ExitCode {
        eprintln!("cuhip: cannot run {:?}: {error}", self.command[0]);
        ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
    }
}

#[derive(clap::Args)]
pub struct Env {
    #[command(flatten)]
    device: Device,
    /// Print the setting that makes nvcc and CMake link cuhip's runtime instead, for this major of CUDA
    #[arg(long, value_name = "MAJOR", num_args = 0..=1, require_equals = true, conflicts_with = "mock")]
    #[arg(default_missing_value = "13", value_parser = ["12", "13"])]
    link: Option<String>,
}

impl Env {
    pub fn run(self) -> Result<ExitCode> {
        let mut out = io::stdout().lock();
        let environment =
            self.link.map_or_else(|| Environment::new(&self.device), |major| Environment::for_linking(&major))?;
        for (name, value) in environment.variables() {
            write!(out, "export {name}=")?;
            out.write_all(&shell_quoted(value.as_bytes()))?;
            writeln!(out)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn shell_quoted(text: &[u8]) -> Vec<u8> {
    let pieces: Vec<&[u8]> = text.split(|&byte| byte == b'\'').collect();
    [b"'", &pieces.join(&b"'\\''"[..])[..], b"'"].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_back_any_value() {
        let value = b"it's \"$HOME\" `id` \\ \n\xff\xc3\xa9'";
        let script = [b"printf %s ", &shell_quoted(value)[..]].concat();
        let output = Command::new("sh").arg("-c").arg(std::ffi::OsStr::from_bytes(&script)).output().unwrap();
        assert_eq!(output.stdout, value);
    }
}
