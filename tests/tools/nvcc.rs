//! What NVIDIA's real nvcc builds from `examples/saxpy.cu`.

use std::path::PathBuf;
use std::process::Command;

use crate::user::*;

fn toolkit(path: &str) -> PathBuf {
    provided("CUHIP_TEST_WHEELS").join("nvidia/cu13").join(path)
}

/// A shell in which nvcc's linker finds the wheel's libraries, as it finds a whole toolkit's.
pub fn shell(user: &User, script: &str) -> Command {
    let mut shell = user.command("sh");
    shell.args(["-ec", script]).env("LIBRARY_PATH", toolkit("lib")).env("SOURCE", repository("examples/saxpy.cu"));
    shell.env("NVCC", toolkit("bin/nvcc")).env("CUHIP", &user.cuhip);
    shell
}

/// With NVIDIA's static runtime, and with a run path that leads to its shared one.
pub fn assert_both_links_run(user: &User) {
    let script = r#""$NVCC" -c "$SOURCE" -o saxpy.o; "$NVCC" saxpy.o -o static
        "$NVCC" saxpy.o -cudart none -l:libcudart.so.13 -Xlinker -rpath="$LIBRARY_PATH" -o shared"#;
    shell(user, script).succeeds();
    for program in ["./static", "./shared"] {
        user.start(&["run"], program).says_ok();
    }
}

#[test]
fn a_default_build_runs_and_a_stripped_one_says_what_it_needs() {
    let user = User::new();
    shell(&user, r#""$NVCC" "$SOURCE" -o whole; strip whole -o stripped; strip -x whole -o partly"#).succeeds();
    assert_eq!(user.start(&["run"], "./whole").says_ok().err, "");
    assert_has(&user.cuhip(&["check", "whole"]).succeeds().out, &["Nothing stands in the way"]);

    for name in ["./stripped", "./partly"] {
        // This machine may have the same release of the toolkit in a usual place.
        if user.cuhip(&["check", name]).output().unwrap().status.success() {
            user.start(&["run"], name).says_ok();
            continue;
        }
        assert_has(
            &user.cuhip(&["check", name]).exits_with(1).out,
            &["stripped", "libcudart_static.a", "will not run"],
        );
        let said = user.start(&["run"], name).exits_with(1).err;
        assert!(said.lines().count() == 1 && said.contains("libcudart_static.a"), "{said}");
        user.cuhip(&["check", name]).env("CUDA_HOME", toolkit("")).succeeds();
        user.start(&["run"], name).env("CUDA_HOME", toolkit("")).says_ok();
    }
}

#[test]
fn one_setting_makes_nvcc_and_cmake_link_our_runtime() {
    let user = User::new();
    user.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.18)\nproject(example CUDA)\nadd_executable(saxpy $ENV{SOURCE})",
    );
    let script = r#"eval "$("$CUHIP" env --link)"; "$NVCC" "$SOURCE" -o direct
        "$CMAKE" -B build -DCMAKE_CUDA_COMPILER="$NVCC" -DCMAKE_CUDA_ARCHITECTURES=86; "$CMAKE" --build build
        strip direct build/saxpy"#;
    shell(&user, script).env("CMAKE", provided("CUHIP_TEST_WHEELS").join("cmake/data/bin/cmake")).succeeds();
    for program in ["./direct", "build/saxpy"] {
        let needs = user.command("readelf").args(["--dynamic", program]).succeeds().out;
        assert_has(&needs, &["libcudart.so.13"]);
        user.start(&["run"], program).says_ok();
    }
}
