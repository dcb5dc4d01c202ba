//! `cuhip doctor`.

use serde_json::Value;

use crate::user::*;

fn link<'report>(report: &'report Value, name: &str) -> &'report Value {
    report["checks"].as_array().unwrap().iter().find(|link| link["name"] == name).unwrap()
}

#[test]
fn a_sound_chain_ends_in_a_kernel() {
    let user = User::new();
    let text = user.cuhip(&["doctor"]).args(device()).succeeds().out;
    assert_has(
        &text,
        &["libamdhip64", "comgr", "gfx", "cuBLAS: ", "librocblas.so", "gave the right result", "cuhip is ready."],
    );
    assert!(!text.contains('\u{1b}'), "there is colour in a pipe");
}

#[test]
fn each_gpu_is_listed_and_tried() {
    let report = User::new().cuhip(&["doctor", "--json", "--mock=gfx1100,gfx942"]).succeeds().json();
    let gpus = report["checks"].as_array().unwrap().iter().filter(|link| link["name"] == "gpu");
    assert_has(&gpus.map(|gpu| gpu["detail"].to_string()).collect::<String>(), &["gfx1100", "gfx942"]);
    assert_has(link(&report, "kernel")["detail"].as_str().unwrap(), &["2 GPUs"]);
}

#[test]
fn amds_maths_libraries_are_listed_or_their_packages_named() {
    let user = User::new();
    user.write("rocm/lib/libamdhip64.so.7", "");
    let maths = || {
        let mut doctor = user.cuhip(&["doctor", "--mock", "--json"]);
        link(&doctor.env("CUHIP_ROCM_PATH", user.path("rocm")).exits_with(1).json(), "maths").clone()
    };
    let libraries = cuhip_catalog::LIBRARIES.iter();
    let backends: Vec<_> = libraries.flat_map(|it| it.backends.iter().map(|backend| (it.title, backend))).collect();
    let without = maths();
    for (_, backend) in &backends {
        assert_has(without["detail"].as_str().unwrap(), backend.packages);
        user.write(&format!("rocm/lib/{}", backend.sonames[0]), "");
    }
    let (with, found) = (maths(), backends.iter().map(|(title, backend)| format!("{title}: {}", backend.sonames[0])));
    assert_eq!([&without["status"], &with["status"]], ["skipped", "ok"]);
    assert_eq!(with["detail"], found.collect::<Vec<_>>().join("\n"));
}

#[test]
fn the_first_broken_link_comes_with_its_cure() {
    let user = User::new();
    let doctor = |flags: &[&str]| user.cuhip(flags).env("CUHIP_ROCM_PATH", user.path(AWKWARD)).exits_with(1);
    let text = doctor(&["doctor", "--mock"]).out;
    assert_has(&text, &["Mend `rocm` first.", "cuhip setup"]);
    let report = doctor(&["doctor", "--mock", "--json"]).json();
    assert_eq!([&link(&report, "rocm")["status"], &link(&report, "kernel")["status"]], ["failed", "skipped"]);
    assert_has(link(&report, "rocm")["detail"].as_str().unwrap(), &[AWKWARD]);
}

#[test]
fn a_rival_libcuda_and_a_useless_cache_are_warnings() {
    let user = User::new();
    let rival = user.write("nvidia/libcuda.so.1", "");
    let mut doctor = user.cuhip(&["doctor", "--json"]);
    doctor
        .args(device())
        .env("LD_LIBRARY_PATH", user.path("nvidia"))
        .env("CUHIP_CACHE_DIR", rival.join("below a file"));
    let report = doctor.succeeds().json();
    assert_eq!([&link(&report, "libcuda")["status"], &link(&report, "cache")["status"]], ["warning"; 2]);
    assert_has(link(&report, "libcuda")["detail"].as_str().unwrap(), &[rival.to_str().unwrap()]);
}
