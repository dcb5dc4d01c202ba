//! The compiler's processes: their failures become errors, and the program never notices them.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;

use crate::support::client::{Client, Home, Process};
use crate::support::stand_in::StandIn;
use crate::support::*;

const UNDISTURBED: &str = "0 seen, 0 changed, no child";

/// A client that has loaded kernels for each of the stand-in's faults.
fn troubled(command: &mut std::process::Command) -> Client {
    let mut client = Client::start(command);
    client.load(ptx(&[&answering("fine", 1), &answering("stand_in_crashes", 0), &answering("stand_in_hangs", 0)]));
    client
}

#[test]
fn one_worker_serves_many_compiles_and_holds_none_of_the_programs_files() {
    let home = Home::new();
    let mut client = home.client();
    let workers = client.run_answer(1).workers();
    assert_eq!((workers.len(), client.run_answer(2).run_answer(3).workers()), (1, workers.clone()));
    let programs = client.process().open_files();
    let inherited =
        |file: &&std::path::PathBuf| programs.contains(file) && !file.to_string_lossy().contains("cuhip-compiler");
    assert_eq!(workers[0].open_files().iter().find(inherited), None);
}

#[test]
fn a_crash_is_an_error_with_the_compilers_last_words() {
    let comgr = StandIn::new();
    let mut client = troubled(&mut comgr.command());
    client.expect("watch-signals", "ok").expect("run stand_in_crashes", "CUDA_ERROR_INVALID_PTX");
    mentions(&client.messages(), &["`stand_in_crashes`", "signal 6", "the stand-in's last words"]);
    client.expect("run fine", 1).expect("signals", UNDISTURBED);
}

#[test]
fn what_the_real_compiler_cannot_select_is_an_error() {
    let gpu = gpu();
    let sine = "#include <hip/hip_runtime.h>\nextern \"C\" __device__ double sine(double) __asm(\"llvm.sin.f64\");";
    let source = amd::source(sine, "sine(*out)");
    refused(source, CUDA_ERROR_INVALID_SOURCE, &["sin"]);
    assert_eq!(run_named(&gpu, load(amd::source("", "2")).unwrap(), "answer"), 2);
}

#[test]
fn a_hang_is_an_error_after_the_time_limit() {
    let comgr = StandIn::new();
    let mut client = troubled(comgr.command().env("CUHIP_COMPILE_TIMEOUT", "10"));
    client.expect("run stand_in_hangs", "CUDA_ERROR_INVALID_PTX");
    mentions(&client.messages(), &["CUHIP_COMPILE_TIMEOUT", "the stand-in is stuck"]);
    assert!(!comgr.hanging_worker().is_running());
    client.expect("run fine", 1);
}

#[test]
fn a_kernel_whose_optimiser_runs_long_gets_a_cheaper_pipeline() {
    let comgr = StandIn::new();
    let mut client = Client::start(comgr.command().env("CUHIP_COMPILE_TIMEOUT", "15"));
    client.load(ptx(&[&answering("stand_in_stalls_once", 7)])).expect("run stand_in_stalls_once", 7);
    mentions(&client.messages(), &["`stand_in_stalls_once`", "more than 3 s", "a cheaper pipeline"]);
    assert!(!comgr.hanging_worker().is_running());
}

#[test]
fn a_compiler_that_is_killed_fails_only_its_own_compile() {
    let comgr = StandIn::new();
    let mut client = troubled(&mut comgr.command());
    client.expect("watch-signals", "ok").send("run stand_in_hangs");
    comgr.hanging_worker().signal(libc::SIGKILL);
    assert_eq!(client.answer(), "CUDA_ERROR_INVALID_PTX");
    mentions(&client.messages(), &["signal 9"]);

    let idle = client.expect("run fine", 1).workers()[0];
    idle.signal(libc::SIGKILL);
    // Its socket closes when the last of its threads has gone, which may be after the first.
    eventually(|| !idle.is_running() && fs::read_dir(format!("/proc/{}/task", idle.0)).map_or(0, Iterator::count) <= 1);
    client.run_answer(2).expect("signals", UNDISTURBED);
    assert!(client.finish().success());
    assert_eq!(fs::read_dir(comgr.home.path("tmp")).unwrap().count(), 0);
}

#[test]
fn a_worker_that_loses_its_temporary_folder_is_replaced() {
    let comgr = StandIn::new();
    let mut client = Client::start(&mut comgr.command());
    client.run_answer(1);
    fs::remove_dir_all(comgr.home.path("tmp")).unwrap();
    // LLVM would make the folders again, but not beneath a file.
    write(&comgr.home.0, "tmp", "");
    assert_eq!(client.run_answer(2).compiles(), 2);
}

#[test]
fn a_signal_to_the_programs_group_disturbs_no_compile() {
    let comgr = StandIn::new();
    let mut client = Client::start(comgr.command().process_group(0));
    client.expect("watch-signals", "ok").load(ptx(&[&answering("stand_in_dawdles", 1)])).send("run stand_in_dawdles");
    eventually(|| !client.workers().is_empty());
    // SAFETY: `killpg` has no preconditions, and the group holds only the client.
    assert_eq!(unsafe { libc::killpg(client.process().0 as i32, libc::SIGINT) }, 0);
    assert_eq!(client.answer(), "1");
    client.expect("signals", "1 seen, 0 changed, no child");
}

#[test]
fn no_worker_outlives_its_program() {
    let ends: [fn(&mut Client); 2] =
        [|client| assert!(client.finish().success()), |client| client.process().signal(libc::SIGKILL)];
    for end in ends {
        let comgr = StandIn::new();
        let mut client = troubled(&mut comgr.command());
        client.expect("run fine", 1).expect("look-up-aside stand_in_hangs", "ok");
        comgr.hanging_worker();
        let processes = [client.process().children(), client.workers()].concat();
        // A forked child has copies of the program's files, and must not keep the worker waiting.
        let child = Process(client.ask("fork").parse().unwrap());
        end(&mut client);
        eventually(|| !processes.iter().any(|process| process.is_running()));
        child.signal(libc::SIGKILL);
        assert_eq!(fs::read_dir(comgr.home.path("tmp")).unwrap().count(), 0);
    }
}

#[test]
fn a_fork_leaves_the_parents_worker_alone() {
    let home = Home::new();
    let mut client = home.client();
    let workers = client.run_answer(1).workers();
    Process(client.ask("fork").parse().unwrap()).signal(libc::SIGKILL);
    assert_eq!(client.run_answer(2).workers(), workers);
}

#[test]
fn the_library_works_alone_in_any_folder() {
    let (home, original) = (Home::new(), dist().join("lib/libcuda.so.1"));
    let copy = write(&home.0, "a 'folder' \u{e9}/libcuda.so.1", fs::read(&original).unwrap());
    let mut command = home.command();
    command.env_remove("LD_AUDIT").env("LD_LIBRARY_PATH", copy.parent().unwrap()).env("PATH", "");
    let mut client = Client::start(&mut command);
    let mapped = client.run_answer(1).workers()[0].read("maps");
    assert!(mapped.contains(copy.to_str().unwrap()) && !mapped.contains(dist().to_str().unwrap()), "{mapped}");
}

/// A client whose messages go to a terminal, and a function that takes what has appeared there.
fn at_a_terminal(command: &mut std::process::Command) -> (Client, impl FnMut() -> String + use<>) {
    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: the outputs are valid to write, and the descriptors in them are then ours alone.
    let (mut screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut terminal, null_mut(), null(), null()), 0);
        libc::fcntl(terminal, libc::F_SETFD, libc::FD_CLOEXEC);
        libc::fcntl(screen, libc::F_SETFL, libc::O_NONBLOCK);
        (File::from_raw_fd(screen), File::from_raw_fd(terminal))
    };
    let look = move || {
        let mut shown = Vec::new();
        screen.read_to_end(&mut shown).expect_err("the terminal is still open");
        String::from_utf8(shown).unwrap()
    };
    (Client::on_terminal(command.env_remove("CUHIP_LOG"), terminal), look)
}

#[test]
fn a_terminal_shows_each_slow_compile_and_nothing_in_a_second_run() {
    let comgr = StandIn::new();
    let dawdle = |client: &mut Client, name: &str| {
        client.load(ptx(&[&answering(name, 1)])).expect(&format!("run {name}"), 1);
    };
    let long = format!("stand_in_dawdles_{}", "x".repeat(100));
    let run = || {
        let (mut client, mut look) = at_a_terminal(&mut comgr.command());
        ["stand_in_dawdles", &long].iter().for_each(|name| dawdle(&mut client, name));
        look()
    };
    mentions(&run(), &["compiling kernel `stand_in_dawdles` for gfx", &format!("`{}...` for gfx", &long[..80])]);
    assert_eq!(run(), "");

    let mut client = Client::start(comgr.command().env_remove("CUHIP_LOG"));
    dawdle(&mut client, "stand_in_dawdles_unseen");
    assert_eq!(client.messages(), "");
}

#[test]
fn a_terminal_shows_that_many_quick_compiles_are_going_on() {
    let home = Home::new();
    let (mut client, mut look) = at_a_terminal(&mut home.command());
    let is_shown = |value| {
        client.run_answer(value);
        look().contains("compiling kernel `answer`")
    };
    assert!((0..2000).any(is_shown));
}

#[test]
fn a_comgr_that_cannot_start_is_named() {
    let comgr = StandIn::new();
    let library = write(&comgr.home.0, "rocm/lib/libamd_comgr.so.3", "not a library");
    let mut client = troubled(&mut comgr.command());
    client.expect("run fine", "CUDA_ERROR_JIT_COMPILER_NOT_FOUND");
    mentions(&client.messages(), &[library.to_str().unwrap(), "CUHIP_ROCM_PATH"]);
}
