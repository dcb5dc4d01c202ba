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
    assert!(text.starts_with("2 files, 4 kernels: 0 errors, 0 warnings\nNothing stands in the way."), "{text}");
}

#[test]
fn an_unsupported_instruction_is_given_with_its_line() {
    let user = User::new();
    user.write("hopper.ptx", HOPPER);
    assert_eq!(summarise(&findings(&user, "hopper.ptx", 1)), ["unsupported hopper"]);
    let text = user.cuhip(&["check", "hopper.ptx"]).exits_with(1).out;
    assert_has(&text, &["Some of this will not run", "1 kernel cannot be launched"]);
    assert_has(&text, &["hopper.ptx:6:5: error: `hopper`: ", "wgmma.fence.sync.aligned;", "2 kernels: 1 error,"]);
}

#[test]
fn a_library_is_checked_for_imports_and_kernels() {
    let user = User::new();
    let calls = "int cuInit(), cuTensorMapEncodeTiled(), cudaMalloc(), cutensorCreate();\n\
                 int f(void) { return cuInit() + cuTensorMapEncodeTiled() + cudaMalloc() + cutensorCreate(); }";
    library(&user, calls, &fat_binary(1, HOPPER.as_bytes()));
    let expected = ["refused-function cuTensorMapEncodeTiled", "nvidia-library libcutensor", "unsupported hopper"];
    assert_eq!(summarise(&findings(&user, "libuser.so", 1)), expected);
}

/// Builds `libuser.so`, which needs these libraries and calls these functions.
fn importer(user: &User, sonames: &[&str], functions: &[&str]) {
    let empty = user.write("empty.c", "int nothing;");
    for soname in sonames {
        user.cc().args(["-shared", "-o", soname, &format!("-Wl,-soname,{soname}")]).arg(&empty).succeeds();
    }
    let calls: String = functions.iter().map(|name| format!("int {name}(); {name}();")).collect();
    let source = user.write("user.c", format!("void f(void) {{ {calls} }}"));
    user.cc().args(["-shared", "-fPIC", "-o", "libuser.so", "-Wl,--no-as-needed"]).arg(source).args(sonames).succeeds();
}

#[test]
fn each_library_of_the_catalog_is_known_with_its_refusals() {
    let (user, libraries) = (User::new(), cuhip_catalog::LIBRARIES.iter());
    let one_of_each = |is_refused| {
        let symbols = libraries.clone().map(|library| library.symbols);
        symbols.filter_map(move |all| all.iter().rfind(|it| it.refusal.is_some() == is_refused).map(|it| it.name))
    };
    let sonames: Vec<_> = libraries.clone().map(|library| library.majors[0].soname).collect();
    importer(&user, &sonames, &one_of_each(false).chain(one_of_each(true)).collect::<Vec<_>>());
    let mut found = summarise(&findings(&user, "libuser.so", 0));
    let mut expected: Vec<_> = one_of_each(true).map(|name| format!("refused-function {name}")).collect();
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}

#[test]
fn a_library_of_ours_does_not_vouch_for_its_relatives_or_for_newer_functions() {
    let user = User::new();
    let sonames = ["libcublas-0a1b2c3d.so.12", "libcublasmp.so.0", "libnvidia-ml.so.1"];
    importer(&user, &sonames, &["cublasMpCreate", "nvmlOfTheFuture"]);
    let expected = ["nvidia-library libcublasmp.so.0", "refused-function nvmlOfTheFuture"];
    assert_eq!(summarise(&findings(&user, "libuser.so", 0)), expected);
}

#[test]
fn machine_code_without_ptx_comes_with_the_flag_that_adds_it() {
    let user = User::new();
    user.write("sass.fatbin", fat_binary(2, b"\x7fELF"));
    let findings = findings(&user, "sass.fatbin", 1);
    assert_eq!(summarise(&findings), ["no-ptx null"]);
    assert_has(findings[0]["message"].as_str().unwrap(), &["sm_86"]);
    assert_has(&user.cuhip(&["check", "sass.fatbin"]).exits_with(1).out, &["code=compute_"]);
}

/// A fat binary that has the kernel `name` as machine code for one NVIDIA GPU.
fn machine_code(user: &User, name: &str, sm: u8) -> Vec<u8> {
    const CUDA_MACHINE: u8 = 190;
    const GLOBAL_FUNCTION_IN_TEXT: [u8; 4] = [0x12, 0, 1, 0];
    const IS_KERNEL: u8 = 0x10;
    user.cc().arg("-c").arg(user.write("kernel.c", format!("void {name}(void) {{}}"))).succeeds();
    let mut cubin = std::fs::read(user.path("kernel.o")).unwrap();
    let symbol = cubin.windows(4).position(|bytes| bytes == GLOBAL_FUNCTION_IN_TEXT).unwrap();
    (cubin[18], cubin[symbol + 1]) = (CUDA_MACHINE, IS_KERNEL);
    let mut image = fat_binary(2, &cubin);
    image[16 + 28] = sm;
    image
}

#[test]
fn a_library_with_no_ptx_at_all_gets_one_message() {
    let user = User::new();
    let images = [machine_code(&user, "add", 80), machine_code(&user, "sort", 90)].concat();
    library(&user, "", &images);
    let text = user.cuhip(&["check", "libuser.so"]).exits_with(1).out;
    assert_has(&text, &["none of its kernels", "(sm_80, sm_90) and no PTX"]);
    assert_eq!(text.matches("conda-forge's `pytorch=").count(), 1, "{text}");
    assert_has(&text, &["2 kernels: 1 error,", "This will not run"]);

    library(&user, "", &[images, fat_binary(1, TWO_KERNELS.as_bytes())].concat());
    assert_eq!(summarise(&findings(&user, "libuser.so", 1)), ["no-ptx add", "no-ptx sort"]);
    assert_has(&user.cuhip(&["check", "libuser.so"]).exits_with(1).out, &["Some of this will not run"]);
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
fn a_nul_may_end_a_text_but_hides_no_kernel() {
    let user = User::new();
    user.write("padded.ptx", format!("{TWO_KERNELS}\0\0\n"));
    assert_has(&user.cuhip(&["check", "padded.ptx"]).succeeds().out, &["2 kernels: 0 errors"]);
    let second = TWO_KERNELS.rfind(".visible").unwrap();
    user.write("cut.ptx", [&TWO_KERNELS[..second], &TWO_KERNELS[second..]].join("\0"));
    let cause = format!("a NUL byte at offset {second}");
    assert_has(&user.cuhip(&["check", "cut.ptx"]).exits_with(1).out, &[&cause]);
    assert_has(&user.cuhip(&["compile", "--arch=gfx1100", "cut.ptx", "--emit=asm"]).exits_with(3).err, &[&cause]);
}

#[test]
fn a_files_name_and_text_stay_text() {
    let user = User::new();
    user.write(AWKWARD, HOPPER.replace("aligned;", "aligned; // \u{1b}[2J"));
    let text = user.cuhip(&["check", AWKWARD]).env("CLICOLOR_FORCE", "1").exits_with(1).out;
    assert!(text.lines().count() == 5 && !text.contains("\u{1b}[2J") && !text.contains("\u{1b}[31m\u{e9}"), "{text}");
    assert_eq!(user.cuhip(&["check", "--json", AWKWARD]).exits_with(1).json()["files"][0]["path"], AWKWARD);
}

#[test]
fn an_import_that_may_never_be_called_is_a_warning() {
    let user = User::new();
    let calls =
        |names: [&str; 2]| format!("int {0}(), {1}(); int f(void) {{ return {0}() + {1}(); }}", names[0], names[1]);
    let ptx = fat_binary(1, TWO_KERNELS.as_bytes());
    library(&user, &calls(["cuTensorMapEncodeTiled", "cutensorCreate"]), &ptx);
    assert_has(
        &user.cuhip(&["check", "libuser.so"]).succeeds().out,
        &["0 errors, 2 warnings", "should run on cuhip, unless"],
    );
    library(&user, &calls(["cuInit", "cuOfTheFuture"]), &ptx);
    assert_has(&user.cuhip(&["check", "libuser.so"]).exits_with(1).out, &["will not run on cuhip as it is"]);
}

#[test]
fn findings_are_grouped_by_cause_and_listed_on_request() {
    let user = User::new();
    let module = |index| HOPPER.replace("hopper", &format!("_ZN2ns1kILi{index}EEEvv"));
    library(&user, "", &(0..40).flat_map(|index| fat_binary(1, module(index).as_bytes())).collect::<Vec<_>>());
    let text = user.cuhip(&["check", "libuser.so"]).exits_with(1).out;
    assert_has(
        &text,
        &["`ns::k<0>`", "`ns::k<2>`", "and 37 more", "41 kernels: 40 errors", "40 kernels cannot be launched"],
    );
    assert_eq!(text.matches("error:").count(), 3);
    assert_eq!(user.cuhip(&["check", "--all", "libuser.so"]).exits_with(1).out.matches("error:").count(), 40);
    let in_order: Vec<_> = (0..40).map(|index| format!("unsupported _ZN2ns1kILi{index}EEEvv")).collect();
    assert_eq!(summarise(&findings(&user, "libuser.so", 1)), in_order);
}

#[test]
fn modules_that_need_each_other_are_linked() {
    let user = User::new();
    let module =
        |text: &str| fat_binary(1, format!(".version 8.0\n.target sm_90a\n.address_size 64\n{text}").as_bytes());
    let caller = module(".extern .func f();\n.visible .entry k() { call f; }");
    let middle = module(".extern .func g();\n.visible .func f() { call g; }");
    library(&user, "", &[&caller[..], &module(".visible .func g() { wgmma.fence.sync.aligned; }"), &middle].concat());
    assert_eq!(summarise(&findings(&user, "libuser.so", 1)), ["unsupported k"]);
    library(&user, "", &caller);
    assert_has(findings(&user, "libuser.so", 1)[0]["message"].as_str().unwrap(), &["`f` is not defined"]);
}

#[test]
fn an_unreadable_file_or_folder_costs_no_other_findings() {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::process::CommandExt;
    const OVERRIDES_PERMISSIONS: [libc::c_ulong; 2] = [1, 2];
    let user = User::new();
    for name in ["tree/a/hidden.ptx", "tree/b.ptx", "tree/c.ptx"] {
        user.write(name, HOPPER);
    }
    let set_mode = |mode| {
        ["tree/a", "tree/b.ptx"]
            .map(|name| std::fs::set_permissions(user.path(name), PermissionsExt::from_mode(mode)).unwrap())
    };
    set_mode(0);
    let mut check = user.cuhip(&["check", "tree"]);
    // SAFETY: the closure makes only system calls. They fail only for a user who has no such power anyway.
    unsafe {
        check.pre_exec(|| {
            OVERRIDES_PERMISSIONS.iter().for_each(|&power| _ = libc::prctl(libc::PR_CAPBSET_DROP, power));
            Ok(())
        })
    };
    let text = check.exits_with(3).out;
    set_mode(0o700);
    assert_has(
        &text,
        &["tree/a: error: it cannot be read", "tree/b.ptx: error", "tree/c.ptx:6:5", "2 files could not be read"],
    );
}

#[test]
fn a_claim_that_the_memory_cannot_hold_is_refused() {
    let user = User::new();
    for flags in [0x20, 0x80] {
        let mut image = fat_binary(1, &vec![0; 15 << 20]);
        image[32..36].copy_from_slice(&(15_u32 << 20).to_le_bytes());
        image[57] = flags;
        image[72..80].copy_from_slice(&(900_u64 << 20).to_le_bytes());
        let mut limited = user.command("sh");
        limited
            .args(["-c", "ulimit -d 800000; exec \"$0\" check \"$1\""])
            .arg(&user.cuhip)
            .arg(user.write("bomb", image));
        assert_has(&limited.exits_with(1).out, &["not that much memory"]);
    }
}
