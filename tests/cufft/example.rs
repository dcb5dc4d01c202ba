//! What NVIDIA's real nvcc builds from `examples/spectrum.cu`, and links against NVIDIA's libraries.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

#[test]
fn the_example_runs_with_only_cuhip_run_in_front() {
    only_if!(is_cuhip(), "cuhip");
    let wheels = std::env::var_os("CUHIP_TEST_WHEELS").expect("run `cargo xtask test`");
    let (toolkit, folder) = (PathBuf::from(wheels).join("nvidia/cu13"), tempfile::tempdir().unwrap());
    let (libraries, built) = (toolkit.join("lib"), folder.path().join("spectrum"));
    let as_a_user = |command: &mut Command| {
        let set_by_runner = ["LD_AUDIT", "LD_PRELOAD", "LD_LIBRARY_PATH", "NVCC_APPEND_FLAGS", "CUHIP_HIP_LIBRARY"];
        let output = set_by_runner.into_iter().fold(command, Command::env_remove).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout
    };

    // The wheels have no links for a plain `-l`. The run path leads to NVIDIA's libraries, as an installed toolkit does.
    let mut nvcc = Command::new(toolkit.join("bin/nvcc"));
    nvcc.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/spectrum.cu")).arg("-o").arg(&built);
    nvcc.args(["-l:libcublas.so.13", "-l:libcufft.so.12", "-Xlinker", "-rpath", "-Xlinker"]).arg(&libraries);
    as_a_user(nvcc.env("LIBRARY_PATH", &libraries));

    let mock = std::env::var("CUHIP_MOCK_DEVICES").ok().map(|devices| format!("--mock={devices}"));
    assert_eq!(as_a_user(Command::new(dist().join("bin/cuhip")).arg("run").args(mock).arg("--").arg(built)), b"ok\n");
}
