//! `cuhip compile` and `cuhip cache`.

use serde_json::json;

use crate::user::*;

fn compiled_and_cached(user: &User, arguments: &[&str]) -> [serde_json::Value; 2] {
    let mut report = user.cuhip(&["compile", "--json"]).args(arguments).succeeds().json();
    [report["compiled"].take(), report["cached"].take()]
}

#[test]
fn compiling_fills_the_cache_and_clearing_empties_it() {
    let user = User::new();
    user.write(AWKWARD, TWO_KERNELS);
    let entries = || user.cuhip(&["cache", "info", "--json"]).succeeds().json()["entries"].take();
    assert_eq!(entries(), 0);
    assert_eq!(compiled_and_cached(&user, &["--arch=gfx1100", "--kernel=second", AWKWARD]), [1, 0]);
    assert_eq!(compiled_and_cached(&user, &["--arch=gfx1100,gfx942", AWKWARD]), [3, 1]);
    let filled = entries();
    assert!(filled.as_u64() >= Some(4));

    let stranger = user.write("cache/cuhip/kernels/notes.txt", "mine");
    assert_eq!(user.cuhip(&["cache", "clear", "--json"]).succeeds().json()["removed_entries"], filled);
    assert!(entries() == 0 && stranger.exists());
    assert_eq!(compiled_and_cached(&user, &["--arch=gfx942", AWKWARD]), [2, 0]);
}

#[test]
fn a_program_compiles_nothing_after_its_modules_were_compiled_for_this_gpu() {
    let user = User::new();
    let compiles = |arguments| user.squares(arguments).env("CUHIP_LOG", "info").says_ok().err.contains("compiled ");
    assert!(compiles(&["trace", "--save-modules", "modules"]));
    user.cuhip(&["cache", "clear"]).succeeds();
    assert_has(&user.cuhip(&["compile", "modules"]).args(device()).succeeds().out, &["1 kernel compiled"]);
    assert!(!compiles(&["run"]));
}

#[test]
fn code_is_written_in_the_form_that_the_name_implies() {
    let user = User::new();
    user.write("two.ptx", TWO_KERNELS);
    let forms = [("a.ll", "amdgpu_kernel"), ("a.s", "s_endpgm"), ("a.hsaco", "\u{7f}ELF")];
    for (output, mark) in forms {
        user.cuhip(&["compile", "--arch=gfx942", "two.ptx", "-o", output]).succeeds();
        assert_has(&user.read(output), &[mark, "first", "second"]);
    }
    let one = user.cuhip(&["compile", "--arch=gfx1100", "two.ptx", "--emit=asm", "--kernel=second"]).succeeds().out;
    assert!(one.contains("second:") && !one.contains("first:"), "{one}");

    assert_eq!(user.cuhip(&["check", "--json", "a.hsaco"]).succeeds().json()["files"][0]["kernels"], 2);
    let elsewhere = user.cuhip(&["check", "--json", "--arch=gfx1100", "a.hsaco"]).exits_with(1).json();
    assert_eq!(elsewhere["files"][0]["findings"][0]["kind"], json!("wrong-gpu"));
}

#[test]
fn a_failure_loses_nothing() {
    let user = User::new();
    user.write("good.ptx", TWO_KERNELS);
    user.write("bad.ptx", TWO_KERNELS.replace("st.u32", "store.u32"));
    user.write("kept.s", "earlier");
    let compile =
        |arguments: &[&str], status| user.cuhip(&["compile", "--arch=gfx1100"]).args(arguments).exits_with(status);
    assert_has(&compile(&["bad.ptx", "-o", "kept.s"], 1).err, &["bad.ptx:7:5"]);
    assert_has(&compile(&["good.ptx", "-o", "./good.ptx"], 3).err, &["would replace the input"]);
    assert_eq!([user.read("kept.s"), user.read("good.ptx")], ["earlier", TWO_KERNELS]);
    assert_has(&compile(&["bad.ptx", "good.ptx"], 1).out, &["2 kernels compiled", "1 error"]);
    assert_has(&compile(&["good.ptx", "--kernel=third"], 1).err, &["third"]);
}

#[test]
fn the_output_never_replaces_the_input_and_keeps_its_own_links() {
    let user = User::new();
    let input = user.write("good.ptx", TWO_KERNELS);
    std::fs::hard_link(&input, user.path("hard.s")).unwrap();
    std::os::unix::fs::symlink(&input, user.path("soft.s")).unwrap();
    std::os::unix::fs::symlink(user.write("real.s", "earlier"), user.path("link.s")).unwrap();
    for (output, status) in [("hard.s", 3), ("soft.s", 3), ("link.s", 0), ("/dev/full", 3)] {
        user.cuhip(&["compile", "--arch=gfx1100", "good.ptx", "-o", output]).exits_with(status);
    }
    assert!(user.read("good.ptx") == TWO_KERNELS && user.read("real.s").contains("s_endpgm"));
}

#[test]
fn compiling_fails_unless_all_is_kept() {
    let user = User::new();
    user.write("two.ptx", TWO_KERNELS);
    user.write("none.ptx", TWO_KERNELS.split(".visible").next().unwrap());
    let compile = |file| user.cuhip(&["compile", "--arch=gfx1100", file]);
    assert_has(&compile("none.ptx").exits_with(1).err, &["no kernels"]);
    compile("two.ptx").succeeds();
    let both = user.cuhip(&["cache", "clear", "--json"]).succeeds().json()["removed_bytes"].as_u64().unwrap();
    for (limit, lacking) in [(100, "lacks 2 of 2"), (both * 3 / 4, "lacks 1 of 2")] {
        let printed = compile("two.ptx").env("CUDA_CACHE_MAXSIZE", limit.to_string()).exits_with(1);
        assert_has(&printed.err, &[lacking, "CUDA_CACHE_MAXSIZE"]);
    }
}

#[test]
fn the_users_files_outlast_eviction_and_clearing() {
    let user = User::new();
    user.write("two.ptx", TWO_KERNELS);
    let hash = "0123456789abcdef0123456789abcdef";
    let names = ["README", "total", "weights.bin", hash, &format!("{hash}.part")].map(|name| format!("data/v1/{name}"));
    for name in &names {
        std::fs::File::open(user.write(name, [b'x'; 20_000])).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    let cuhip = |arguments| {
        user.cuhip(arguments).env("CUHIP_CACHE_DIR", "data").env("CUDA_CACHE_MAXSIZE", "30K").succeeds().json()
    };
    cuhip(&["compile", "--json", "--arch=gfx1100", "two.ptx"]);
    assert_eq!(cuhip(&["cache", "clear", "--json"])["removed_entries"], 2);
    assert!(names.iter().all(|name| user.read(name) == "x".repeat(20_000)));
}

#[test]
fn a_size_has_any_unit_and_a_bad_setting_is_named() {
    let user = User::new();
    let info = |size| user.cuhip(&["cache", "info", "--json"]).env("CUDA_CACHE_MAXSIZE", size).succeeds();
    for (size, bytes) in [("4G", 4_u64 << 30), ("512 MiB", 512 << 20), ("1.5gb", 3 << 29), ("1000", 1000)] {
        assert_eq!(info(size).json()["limit_bytes"], bytes);
    }
    assert_has(&info("lots").err, &["CUDA_CACHE_MAXSIZE", "lots"]);
    user.write("two.ptx", TWO_KERNELS);
    let printed = user.cuhip(&["compile", "--arch=gfx1100", "two.ptx"]).env("CUHIP_COMPILE_TIMEOUT", "5m").succeeds();
    assert_eq!(printed.err.matches("CUHIP_COMPILE_TIMEOUT").count(), 1);
}

#[test]
fn an_unknown_gpu_is_refused_and_an_untested_one_gets_one_line() {
    let user = User::new();
    user.write("two.ptx", TWO_KERNELS);
    for (command, status) in [("compile", 3), ("check", 2)] {
        let run = |arch, status| user.cuhip(&[command, arch, "two.ptx", "./two.ptx"]).exits_with(status).err;
        assert_has(&run("--arch=gfx9999", status), &["gfx9999"]);
        assert_eq!(run("--arch=gfx942", 0), "");
        let warning = run("--arch=gfx906,gfx1100", 0);
        assert!(warning.lines().count() == 1 && warning.contains("no test has executed code for gfx906"), "{warning}");
    }
}
