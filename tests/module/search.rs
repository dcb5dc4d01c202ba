//! Where HIP is looked for. A decoy library stands in each place, and says so when it is loaded.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;
use std::process::Command;

use crate::support::client::{Client, Home, PROGRAM};
use crate::support::*;

const HIP: &str = "libamdhip64.so.6";
const DECOY: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
__attribute__((constructor)) static void announce(void) {
    Dl_info self;
    dladdr(announce, &self);
    fprintf(stderr, "decoy %s\n", self.dli_fname);
}
"#;

fn home_with_decoys(folders: &[&str]) -> Home {
    let home = Home::new();
    cc(DECOY, &home.path(HIP), &[&"-shared", &"-fPIC"]);
    for folder in folders {
        write(&home.0, &format!("{folder}/{HIP}"), fs::read(home.path(HIP)).unwrap());
    }
    home
}

/// A client with no variable at all.
fn bare(program: &Path, home: &Home) -> Command {
    let mut command = Command::new(program);
    command.env_clear().current_dir(home.0.path());
    command
}

/// The decoys that starting the driver loads.
fn decoys_loaded(command: &mut Command) -> Vec<String> {
    let mut client = Client::start(command);
    assert_ne!(client.ask("device 0"), "", "the client has died");
    client.messages().lines().filter_map(|line| line.strip_prefix("decoy ")).map(Into::into).collect()
}

#[test]
fn the_places_are_tried_in_order() {
    // Each variable, its value in the home folder, and where HIP then is.
    let places = [
        ("CUHIP_HIP_LIBRARY", "exact/libamdhip64.so.6", "exact"),
        ("CUHIP_ROCM_PATH", "ours", "ours/lib64"),
        ("ROCM_PATH", "rocm", "rocm/lib"),
        ("HIP_PATH", "hip", "hip/lib/x86_64-linux-gnu"),
        ("LD_LIBRARY_PATH", "loader", "loader"),
        ("CONDA_PREFIX", "conda", "conda/lib"),
        ("VIRTUAL_ENV", "venv", "venv/lib/python3.12/site-packages/_rocm_sdk_core/lib"),
        ("XDG_CACHE_HOME", "xdg", "xdg/cuhip/rocm/lib"),
    ];
    let home = home_with_decoys(&places.map(|(_, _, folder)| folder));
    let mut unaided = Client::start(&mut bare(&PROGRAM, &home));
    unaided.ask("device 0");
    // A ROCm that is installed on this machine comes before conda's.
    let reachable = if unaided.messages().contains("/opt/rocm/lib (") { places.len() } else { 5 };
    for (first, (_, _, folder)) in places.iter().enumerate().take(reachable) {
        let variables = places[first..].iter().map(|(name, value, _)| (name, home.path(value)));
        assert_eq!(
            decoys_loaded(bare(&PROGRAM, &home).envs(variables)),
            [home.path(folder).join(HIP).to_str().unwrap()]
        );
    }
}

#[test]
fn a_hip_that_is_already_loaded_wins() {
    let home = home_with_decoys(&["loaded", "ours/lib"]);
    let loaded = home.path("loaded").join(HIP);
    let mut command = bare(&PROGRAM, &home);
    command.env("LD_PRELOAD", &loaded).env("CUHIP_ROCM_PATH", home.path("ours"));
    assert_eq!(decoys_loaded(&mut command), [loaded.to_str().unwrap()]);
}

#[test]
fn the_working_directory_is_never_searched() {
    let home = home_with_decoys(&["lib", "cuhip/rocm/lib", ".cache/cuhip/rocm/lib", "_rocm_sdk_core/lib"]);
    let others =
        ["ROCM_PATH", "HIP_PATH", "CONDA_PREFIX", "PYTHONPATH", "XDG_CACHE_HOME", "HOME"].map(|name| (name, "."));
    let cases =
        [&others[..], &[("LD_LIBRARY_PATH", ":.:lib")], &[("CUHIP_ROCM_PATH", ".")], &[("CUHIP_HIP_LIBRARY", HIP)]];
    for variables in cases {
        assert_eq!(decoys_loaded(bare(&PROGRAM, &home).envs(variables.iter().copied())), [""; 0], "{variables:?}");
    }
}

#[test]
fn a_privileged_program_ignores_the_variables() {
    const SET_GROUP: u32 = 0o2755;
    let home = home_with_decoys(&["lib"]);
    let program = home.path("privileged");
    Finished::run(Command::new("cp").arg(&*PROGRAM).arg(&program));
    let command = || {
        let mut command = bare(&program, &home);
        command.env("CUHIP_HIP_LIBRARY", home.path(HIP));
        command.envs(["CUHIP_ROCM_PATH", "ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"].map(|name| (name, home.0.path())));
        command
    };
    assert_eq!(decoys_loaded(&mut command()).len(), 1);
    // Root may give the file to any group, and another user to any of their own.
    let is_privileged_as = |group| {
        chown(&program, None, Some(group)).is_ok()
            && fs::set_permissions(&program, Permissions::from_mode(SET_GROUP)).is_ok()
            && Client::start(&mut command()).ask("privileged") == "yes"
    };
    if (1..200).any(is_privileged_as) {
        assert_eq!(decoys_loaded(&mut command()), [""; 0]);
    } else {
        eprintln!("this user cannot make a setgid program here");
    }
}
