//! `cuhip check`.

use serde_json::Value;

use crate::user::*;

const HOPPER: &str = "\
.version 8.0
.target sm_90a
.address_size 64
.visible .entry fine() { ret; }
.visible .entry hopper() {
    wgmma.fence.sync.aligned;
    ret;
}
";

/// The findings about one file. There is no ROCm, and so no GPU.
fn findings(user: &User, file: &str, status: i32) -> Vec<Value> {
    let mut check = user.cuhip(&["check", "--json", file]);
    let report = check.env("CUHIP_ROCM_PATH", user.path("none")).exits_with(status).json();
    report["files"][0]["findings"].as_array().unwrap().clone()
}

fn summarise(findings: &[Value]) -> Vec<String> {
    findings.iter().map(|finding| format!("{} {}", finding["kind"], finding["subject"]).replace('"', "")).collect()
}

/// A fat binary with one entry for sm_86: 1 is PTX, 2 is machine code.
fn fat_binary(kind: u8, payload: &[u8]) -> Vec<u8> {
    let mut entry = vec![0; 64];
    (entry[0], entry[2], entry[3], entry[4], entry[28]) = (kind, 1, 1, 64, 86);
    entry.extend(payload);
    entry.resize((entry.len() + 1).next_multiple_of(8), 0);
    let padded = entry.len() as u64 - 64;
    entry[8..16].copy_from_slice(&padded.to_le_bytes());
    [&0x0010_0001_ba55_ed50_u64.to_le_bytes()[..], &(entry.len() as u64).to_le_bytes(), &entry].concat()
}

/// Builds the shared library `libuser.so`, which embeds a fat binary as nvcc would.
fn library(user: &User, code: &str, fat_binary: &[u8]) {
    let bytes: String = fat_binary.iter().map(|byte| format!("{byte},")).collect();
    let image =
        format!("__attribute__((section(\".nv_fatbin\"), aligned(8))) const unsigned char image[] = {{{bytes}}};");
    let source = user.write("user.c", format!("{code}\n{image}\n"));
    user.cc().args(["-shared", "-fPIC", "-o", "libuser.so"]).arg(source).succeeds();
}

#[test]
fn sound_ptx_has_no_findings_however_it_was_saved() {
    let user = User::new();
    user.write("unix.ptx", TWO_KERNELS);
    user.write("windows.ptx", format!("\u{feff}// caf\u{e9}\r\n{}", TWO_KERNELS.trim_end().replace('\n', "\r\n")));
    let text = user.cuhip(&["check", "unix.ptx", "windows.ptx"]).succeeds().out;
    assert_eq!(text, "2 files, 4 kernels: 0 errors, 0 warnings\n");
}

#[test]
fn an_unsupported_instruction_is_given_with_its_line() {
    let user = User::new();
    user.write("hopper.ptx", HOPPER);
    assert_eq!(summarise(&findings(&user, "hopper.ptx", 1)), ["unsupported hopper"]);
    let text = user.cuhip(&["check", "hopper.ptx"]).exits_with(1).out;
    assert_has(&text, &["hopper.ptx:6:5: error: `hopper`: ", "wgmma.fence.sync.aligned;", "2 kernels: 1 error,"]);
}

#[test]
fn a_library_is_checked_for_imports_and_kernels() {
    let user = User::new();
    let calls = "int cuInit(), cuTensorMapEncodeTiled(), cudaMalloc(), cublasCreate_v2();\n\
                 int f(void) { return cuInit() + cuTensorMapEncodeTiled() + cudaMalloc() + cublasCreate_v2(); }";
    library(&user, calls, &fat_binary(1, HOPPER.as_bytes()));
    let expected = [
        "refused-function cuTensorMapEncodeTiled",
        "nvidia-library libcudart",
        "nvidia-library libcublas",
        "unsupported hopper",
    ];
    assert_eq!(summarise(&findings(&user, "libuser.so", 1)), expected);
}

#[test]
fn machine_code_without_ptx_comes_with_the_flag_that_adds_it() {
    let user = User::new();
    user.write("sass.fatbin", fat_binary(2, b"\x7fELF"));
    let findings = findings(&user, "sass.fatbin", 1);
    assert_eq!(summarise(&findings), ["no-ptx null"]);
    assert_has(findings[0]["message"].as_str().unwrap(), &["sm_86", "code=compute_"]);
}

#[test]
fn a_folder_is_searched_for_what_could_matter() {
    let user = User::new();
    user.link(&repository("examples/vector_add.c"));
    user.write("deep/below/kernels.ptx", TWO_KERNELS);
    user.write("deep/notes.txt", "nothing to do with kernels");
    std::os::unix::fs::symlink("..", user.path("deep/loop")).unwrap();
    let report = user.cuhip(&["check", "--json", "."]).succeeds().json();
    let paths: Vec<_> = report["files"].as_array().unwrap().iter().map(|file| &file["path"]).collect();
    assert_eq!(paths, ["./deep/below/kernels.ptx", "./program"]);
}

#[test]
fn bad_input_is_named() {
    let user = User::new();
    assert_has(&user.cuhip(&["check", "absent.ptx"]).exits_with(3).err, &["absent.ptx", "No such file"]);
    assert_has(&user.cuhip(&["check", "."]).exits_with(3).err, &["found no PTX"]);
    for content in [&b""[..], b"\xff\xfe garbage", &TWO_KERNELS.as_bytes()[..90], &fat_binary(1, b"")[..40]] {
        user.write("bad", content);
        assert_eq!(findings(&user, "bad", 1)[0]["kind"], "invalid");
    }
}

#[test]
fn a_files_name_and_text_stay_text() {
    let user = User::new();
    user.write(AWKWARD, HOPPER.replace("aligned;", "aligned; // \u{1b}[2J"));
    let text = user.cuhip(&["check", AWKWARD]).env("CLICOLOR_FORCE", "1").exits_with(1).out;
    assert!(text.lines().count() == 3 && !text.contains("\u{1b}[2J") && !text.contains("\u{1b}[31m\u{e9}"), "{text}");
    assert_eq!(user.cuhip(&["check", "--json", AWKWARD]).exits_with(1).json()["files"][0]["path"], AWKWARD);
}
