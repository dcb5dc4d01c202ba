//! `--jitter`, which shakes the timing of the test programs' threads.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::workspace;

/// Makes the C library overwrite what is freed, so that a use after it shows.
const FREED_BYTE: &str = "165";

pub struct Jitter(PathBuf);

impl Jitter {
    pub fn build(folder: &Path) -> Result<Self> {
        let library = folder.join("libjitter.so");
        let mut cc = Command::new("cc");
        cc.args(["-O2", "-Wall", "-shared", "-fPIC"]).arg(format!("-DTARGET={:?}", workspace::target()));
        workspace::run(cc.arg(workspace::root().join("xtask/src/test/jitter.c")).arg("-ldl").arg("-o").arg(&library))?;
        Ok(Self(library))
    }

    pub fn apply(&self, command: &mut Command) {
        command.env("LD_PRELOAD", &self.0).env("MALLOC_PERTURB_", FREED_BYTE);
    }
}
