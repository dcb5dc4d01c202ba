//! What all of `cuhip`'s subcommands share.

use crate::user::*;

const SUBCOMMANDS: [&str; 9] = ["run", "env", "setup", "doctor", "check", "compile", "cache", "trace", "completions"];

#[test]
fn help_and_completions_cover_every_subcommand() {
    let user = User::new();
    assert_has(&user.cuhip(&["--help"]).succeeds().out, &SUBCOMMANDS);
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&user.cuhip(&["completions", shell]).succeeds().out, &SUBCOMMANDS);
    }
    let script = user.write("complete", user.cuhip(&["completions", "bash"]).succeeds().out);
    let complete = r#". "$0"; COMP_WORDS=(cuhip doc); COMP_CWORD=1; _cuhip cuhip doc cuhip; echo "$COMPREPLY""#;
    assert_eq!(user.command("bash").args(["-c", complete]).arg(script).succeeds().out, "doctor\n");
}

#[test]
fn a_mistake_in_the_arguments_gives_2_and_the_choices() {
    let user = User::new();
    assert_has(&user.cuhip(&["run", "--mock=sm_86", "--", "true"]).exits_with(2).err, &["gfx1100 or gfx942"]);
    assert_has(&user.cuhip(&["setup", "--rocm", "5"]).exits_with(2).err, &["6.3.3"]);
    user.cuhip(&["compile", "--arch", "sm_86", "x.ptx"]).exits_with(2);
}

#[test]
fn setup_fetches_nothing_if_asked_to_use_an_installed_rocm() {
    let user = User::new();
    let prefix = user.cuhip(&["setup", "--if-missing"]).succeeds().out;
    assert_eq!(std::path::Path::new(prefix.trim_end()), provided("CUHIP_ROCM_PATH"));
    assert!(!user.path("cache/cuhip/rocm").exists());
}

#[test]
fn a_command_that_was_moved_away_from_its_libraries_says_so() {
    let mut user = User::new();
    user.cuhip = user.path("cuhip");
    user.command("cp").arg(dist("bin/cuhip")).arg(".").succeeds();
    assert_has(&user.cuhip(&["run", "true"]).exits_with(125).err, &["libcuda.so.1 is missing"]);
}

#[test]
fn a_full_disk_under_the_output_is_an_error() {
    let user = User::new();
    for arguments in [&["completions", "bash"][..], &["env"], &["cache", "info"], &["setup", "--if-missing"]] {
        let full = std::fs::File::create("/dev/full").unwrap();
        assert_has(&user.cuhip(arguments).stdout(full).exits_with(3).err, &["No space left"]);
    }
}
