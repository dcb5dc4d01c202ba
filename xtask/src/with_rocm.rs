//! `cargo xtask with-rocm`: a command on a fetched ROCm.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use cuhip_catalog::LIBRARIES;

use crate::dist::{self, Layout};
use crate::test::rocm::{self, Rocm};
use crate::workspace;

#[derive(clap::Args)]
pub struct Options {
    /// The ROCm to fetch and use. 7 comes with AMD's maths libraries
    #[arg(value_parser = PossibleValuesParser::new(rocm::VERSIONS))]
    version: String,
    /// What to run where `cuhip` finds that ROCm
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(Options { version, command }: Options) -> Result<()> {
    let fetcher = || {
        let layout = Layout { out: Some(workspace::target().join("test/dist")), only: Vec::new() };
        dist::build(&dist::Options { dev: true, layout, packages: None })
    };
    let rocm = if version == rocm::DEBIAN { Rocm::debian() } else { Rocm::set_up(&fetcher()?, Some(&version)) }?;
    rocm.add_backends(LIBRARIES.iter().copied())?;
    Err(rocm.command(command[0].as_ref()).args(&command[1..]).exec())
        .with_context(|| format!("cannot run {:?}", command[0]))
}
