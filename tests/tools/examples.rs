//! The programs in `examples/`, built and run as its README says.

use crate::user::*;

#[test]
fn a_c_program_links_against_cuhip() {
    let user = User::new();
    let program = user.link(&repository("examples/vector_add.c"));
    assert_eq!(user.start(&["run"], program).says_ok().err, "");
}

#[test]
fn a_program_built_against_another_libcuda_runs_under_preload() {
    let user = User::new();
    let (other, program) = (user.path("libcuda.so.1"), user.path("program"));
    let shared = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o"];
    user.cc().args(shared).arg(&other).arg(repository("examples/other_libcuda.c")).succeeds();
    let run_path = format!("-Wl,--disable-new-dtags,-rpath,{}", user.path("").display());
    user.cc().arg(repository("examples/vector_add.c")).arg(&other).args([&run_path, "-o", "program"]).succeeds();
    assert_has(&user.command(&program).exits_with(1).err, &["cuInit(0) failed"]);

    let mock = device().map(|_| dist("lib/cuhip/mock/libhsa-runtime64.so.1"));
    let preloaded = std::env::join_paths([dist("lib/libcuda.so.1")].into_iter().chain(mock)).unwrap();
    user.command(&program).env("LD_PRELOAD", preloaded).says_ok();
    user.start(&["run"], &program).says_ok();
}

#[test]
fn python_needs_only_ctypes() {
    User::new().squares(&["run"]).says_ok();
}
