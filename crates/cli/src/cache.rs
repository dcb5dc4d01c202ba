//! `cuhip cache`.

use std::fmt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use indicatif::HumanBytes;
use serde::Serialize;

use crate::output::{Format, printable};

#[derive(clap::Subcommand)]
pub enum Cache {
    /// Show where the cache is and how full
    Info(Format),
    /// Remove every entry
    Clear(Format),
}

#[derive(Serialize)]
pub struct Info {
    folder: Option<String>,
    pub enabled: bool,
    pub problem: Option<String>,
    entries: usize,
    bytes: u64,
    limit_bytes: u64,
}

impl Info {
    pub fn read() -> Self {
        let cuhip_jit::cache::Info { folder, enabled, problem, entries, bytes, limit_bytes } = cuhip_jit::cache::info();
        Self {
            folder: folder.map(|folder| folder.display().to_string()),
            enabled,
            problem,
            entries,
            bytes,
            limit_bytes,
        }
    }

    pub fn folder(&self) -> String {
        printable(self.folder.as_deref().unwrap_or("none"))
    }

    pub fn usage(&self) -> String {
        format!("{} of {}", HumanBytes(self.bytes), HumanBytes(self.limit_bytes))
    }
}

impl fmt::Display for Info {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "folder:  {}\nentries: {}\nsize:    {}", self.folder(), self.entries, self.usage())?;
        match &self.problem {
            _ if !self.enabled => writeln!(out, "CUDA_CACHE_DISABLE has turned the cache off."),
            Some(problem) => writeln!(out, "It cannot be used: {problem}"),
            None => Ok(()),
        }
    }
}

#[derive(Serialize)]
struct Cleared {
    removed_entries: usize,
    removed_bytes: u64,
}

impl fmt::Display for Cleared {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let noun = if self.removed_entries == 1 { "entry" } else { "entries" };
        writeln!(out, "Removed {} {noun} ({}).", self.removed_entries, HumanBytes(self.removed_bytes))
    }
}

impl Cache {
    pub fn run(self) -> Result<ExitCode> {
        let info = Info::read();
        match self {
            Self::Info(format) => format.print(&info)?,
            Self::Clear(format) => {
                cuhip_jit::cache::clear().with_context(|| format!("cannot clear {}", info.folder()))?;
                format.print(&Cleared { removed_entries: info.entries, removed_bytes: info.bytes })?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
