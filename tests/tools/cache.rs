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
