//! Puts `stand_in.c` in comgr's place for a client's workers. HIP keeps the real one.

use std::process::Command;

use cuhip_rocm::{Component, locate};

use super::client::{Home, Process};
use super::*;

pub struct StandIn {
    pub home: Home,
}

impl StandIn {
    pub fn new() -> Self {
        let home = Home::new();
        let real = locate(Component::Comgr).unwrap().path;
        let [folder, path] =
            [("FOLDER", home.0.path()), ("REAL", &real)].map(|(name, path)| format!("-D{name}={path:?}"));
        let run_path = format!("-Wl,-rpath,{}", real.parent().unwrap().display());
        // Functions that the stand-in lacks are found in the library that it needs.
        let options: [&dyn AsRef<OsStr>; _] =
            [&"-shared", &"-fPIC", &folder, &path, &"-Wl,--no-as-needed", &real, &run_path];
        cc(include_str!("stand_in.c"), &write(&home.0, "rocm/lib/libamd_comgr.so.3", ""), &options);
        std::fs::create_dir(home.path("tmp")).unwrap();
        Self { home }
    }

    pub fn command(&self) -> Command {
        let mut command = self.home.command();
        command.env("CUHIP_ROCM_PATH", self.home.path("rocm")).env("CUHIP_HIP_LIBRARY", real_hip());
        command.env("TMPDIR", self.home.path("tmp"));
        command
    }

    /// The worker behind each occurrence of an event.
    pub fn events(&self, name: &str) -> Vec<Process> {
        let events = std::fs::read_to_string(self.home.path("events")).unwrap_or_default();
        events.lines().filter_map(|line| line.strip_prefix(name)?.trim().parse().ok().map(Process)).collect()
    }

    /// Waits until a worker is stuck in a compile.
    pub fn hanging_worker(&self) -> Process {
        eventually(|| !self.events("hanging").is_empty());
        self.events("hanging")[0]
    }
}

/// AMD's HIP. Loading the driver puts the recording HIP in its place, for this process only.
fn real_hip() -> PathBuf {
    symbol("cuInit");
    std::env::var_os("CUHIP_TEST_REAL_HIP").unwrap().into()
}
