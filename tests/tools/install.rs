//! Each way to install cuhip.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::user::*;

/// `cuInit` goes through one name of the library and the work through the other, which fails if they are two copies.
const BOTH_NAMES: &str = "
import ctypes
short, long, count = ctypes.CDLL('libcuda.so'), ctypes.CDLL('libcuda.so.1'), ctypes.c_int()
assert short.cuInit(0) == 0 and long.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0
print('ok')
";

fn package(extension: &str) -> PathBuf {
    let mut files = provided("CUHIP_TEST_PACKAGES").read_dir().unwrap().map(|file| file.unwrap().path());
    files.find(|path| path.extension() == Some(extension.as_ref())).unwrap()
}

fn assert_works(user: &User) {
    user.squares(&["run"]).says_ok();
    user.start(&["run"], "python3").args(["-c", BOTH_NAMES]).says_ok();
    crate::nvcc::assert_both_links_run(user);
    assert_has(&user.start(&["run"], "nvidia-smi").arg("-L").succeeds().out, &["GPU 0: "]);
    let variables = user.cuhip(&["env", "--mock"]).env("PATH", "/usr/bin").succeeds().out;
    assert!(!variables.contains(repository("").to_str().unwrap()), "it depends on the checkout: {variables}");
}

fn pip_install(user: &mut User, what: impl AsRef<OsStr>) {
    user.command("python3").args(["-m", "venv", "my env"]).succeeds();
    let install = ["-m", "pip", "install", "--no-index", "--disable-pip-version-check"];
    user.command(user.path("my env/bin/python")).args(install).arg(what).env_remove("CARGO_TARGET_DIR").succeeds();
    user.cuhip = user.path("my env/bin/cuhip");
}

#[test]
fn the_tarball_works_wherever_it_is_unpacked() {
    let mut user = User::new();
    user.command("tar").args(["--strip-components=1", "-xf"]).arg(package("gz")).succeeds();
    user.cuhip = user.path("bin/cuhip");
    assert_works(&user);
    assert_has(&user.read("share/doc/cuhip/THIRD-PARTY-NOTICES"), &["libloading v", "Permission is hereby granted"]);

    let mut build = user.command("sh");
    build
        .args(["-c", "cc \"$0\" $(pkg-config --cflags --libs cuhip) -o program"])
        .arg(repository("examples/vector_add.c"));
    build.env("PKG_CONFIG_PATH", user.path("lib/pkgconfig")).succeeds();
    user.start(&["run"], "./program").says_ok();
}

#[test]
fn pip_installs_the_wheel_and_removes_all_of_it() {
    let mut user = User::new();
    pip_install(&mut user, package("whl"));
    assert_works(&user);
    let files = |name| user.command("find").args(["my env", "-type", "f", "-name", name]).succeeds().out;
    assert_eq!(files("libcuda.so*").lines().count(), 1);
    user.command(user.path("my env/bin/python")).args(["-m", "pip", "uninstall", "--yes", "cuhip"]).succeeds();
    assert_eq!(files("libcuda*") + &files("cuhip*"), "");
}

#[test]
#[ignore = "builds everything again: cargo xtask test --full"]
fn pip_installs_from_a_git_url_and_the_checkout_can_go() {
    let mut user = User::new();
    user.command("git").args(["clone", "--quiet"]).arg(repository("")).arg("checkout").succeeds();
    let url = format!("git+file://{}", user.path("checkout").display());
    pip_install(&mut user, url);
    std::fs::remove_dir_all(user.path("checkout")).unwrap();
    assert_works(&user);

    // Only a release tree is sure to have the downloader.
    let rocm = user.cuhip(&["setup"]).succeeds().out;
    assert_eq!(PathBuf::from(rocm.trim_end()), user.path("cache/cuhip/rocm"));
    user.cuhip(&["doctor", "--mock"]).env_remove("CUHIP_ROCM_PATH").succeeds();
}
