//! Loading, forking, unloading and exiting. `life.c` is the program, since a test harness has threads of its own.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use cuhip_testkit::*;

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("life");
    let mut cc = Command::new("cc");
    cc.args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/robust/life.c"),
        "-Wall",
        "-Werror",
        "-ldl",
        "-pthread",
        "-o",
    ]);
    Finished::run(cc.arg(&path).arg("-I").arg(dist().join("include")));
    path
});

const STREAMS: [&str; 3] = ["legacy", "per-thread", "created"];

/// The program checks each step, prints `done` from its last exit handler, and must end well. Gives its error stream.
fn play(scene: &str, stream: &str) -> String {
    play_with(scene, stream, &[])
}

fn play_with(scene: &str, stream: &str, variables: &[(&str, &str)]) -> String {
    let preloaded = std::env::var("LD_PRELOAD").unwrap_or_default();
    let others: Vec<_> = preloaded.split([':', ' ']).filter(|path| !path.contains("libcuda")).collect();
    let mut command = program(&*PROGRAM);
    command.arg(scene).arg(dist().join("lib/libcuda.so.1")).arg(stream).env("LD_PRELOAD", others.join(":"));
    let Finished { stdout, stderr } = Finished::run(command.envs(variables.iter().copied()));
    assert_eq!(stdout, "done\n", "{scene} with a {stream} stream");
    stderr
}

fn run(scene: &str) {
    assert_eq!(play(scene, "created"), "");
}

fn run_with_each_stream(scene: &str) {
    assert_eq!(STREAMS.map(|stream| play(scene, stream)), [""; 3]);
}

#[test]
fn loading_starts_no_thread_and_opens_no_file() {
    run("load");
}

#[test]
fn children_forked_before_init_use_the_gpu() {
    run("fork-before");
}

#[test]
fn a_child_forked_after_init_gets_errors_and_spares_its_parent() {
    run("fork-after");
}

#[test]
fn the_library_can_be_closed_and_opened_with_work_in_flight() {
    run("dlclose");
}

#[test]
fn exit_handlers_work_or_are_told_that_it_is_too_late() {
    run("atexit");
}

#[test]
fn thread_destructors_can_call() {
    run("thread-destructor");
}

#[test]
fn exit_does_not_wait_for_work_that_never_ends() {
    run_with_each_stream("exit-stalled");
}

#[test]
fn exit_does_not_wait_for_a_thread_that_waits() {
    run_with_each_stream("exit-awaited");
}

#[test]
fn a_signal_handler_can_exit_during_a_wait() {
    run_with_each_stream("exit-interrupted");
}

#[test]
fn a_thread_does_not_wait_for_its_work_when_it_ends() {
    run_with_each_stream("thread-stalled");
}

#[test]
fn work_can_end_during_exit() {
    run_with_each_stream("exit-launched");
    run_with_each_stream("exit-before-work-ends");
    run("exit-calling-back");
}

#[test]
fn exit_is_clean_while_a_destroyed_graph_is_being_freed() {
    assert_eq!(play("exit-freeing", "legacy"), "");
}

#[test]
fn work_can_end_during_exit_after_a_fault() {
    for stream in STREAMS {
        assert!(play("exit-faulted", stream).contains("a kernel accessed address 0x1000"));
        assert!(play("exit-faulted-unhandled", stream).contains("a kernel accessed address 0x1000"));
    }
}

#[test]
fn exit_is_clean_while_other_threads_launch() {
    (0..if is_full() { 50 } else { 5 }).for_each(|_| run("exit-busy"));
}

#[test]
fn exit_is_clean_when_the_thread_that_started_the_driver_has_ended() {
    run("started-elsewhere");
}

#[test]
fn exit_is_clean_while_another_thread_starts_the_driver() {
    for milliseconds in ["0", "2", "5", "10", "20", "40", "80", "160"] {
        assert_eq!(play_with("exit-starting", "legacy", &[("LIFE_MILLISECONDS", milliseconds)]), "");
    }
}

#[test]
fn any_thread_can_exit() {
    run("exit-elsewhere");
}

#[test]
fn a_child_forked_during_init_gets_an_answer_and_the_programs_environment() {
    assert_eq!(play_with("fork-starting", "legacy", &[("CUDA_VISIBLE_DEVICES", "0")]), "");
}

#[test]
fn a_program_that_loaded_hip_exits_with_unfinished_work_and_can_use_hip_to_the_end() {
    let hip = play("print-hip", "legacy");
    assert_eq!(play_with("hip-first", "created", &[("LIFE_LIBRARY", hip.trim_end())]), "");
}

#[test]
fn only_amds_libraries_lose_their_exit_handlers() {
    const SOURCE: &str = r#"
        #include <stdio.h>
        #include <stdlib.h>
        static void handler(void) { fputs("handler ", stderr); }
        __attribute__((constructor)) static void start(void) { for (int i = 0; i < 40; i++) atexit(handler); }
        __attribute__((destructor)) static void end(void) { fputs("destructor", stderr); }"#;
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("library.c");
    std::fs::write(&source, SOURCE).unwrap();
    for (name, printed) in [("librocblas.so.5", String::new()), ("libother.so", "handler ".repeat(40) + "destructor")] {
        let library = folder.path().join(name);
        Finished::run(Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]));
        for scene in ["library-before", "library-after"] {
            assert_eq!(play_with(scene, "legacy", &[("LIFE_LIBRARY", library.to_str().unwrap())]), printed, "{scene}");
        }
    }
}
