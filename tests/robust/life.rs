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
    let preloaded = std::env::var("LD_PRELOAD").unwrap_or_default();
    let others: Vec<_> = preloaded.split([':', ' ']).filter(|path| !path.contains("libcuda")).collect();
    let mut command = program(&*PROGRAM);
    command.arg(scene).arg(dist().join("lib/libcuda.so.1")).arg(stream).env("LD_PRELOAD", others.join(":"));
    let Finished { stdout, stderr } = Finished::run(&mut command);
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
