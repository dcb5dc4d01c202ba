//! Tests that need a process of their own, and other programs.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::process::{Command, Output};

use crate::library::dist;
use crate::recording::CHOSEN_HIP;

/// Names a file with the output of the test's earlier `isolated` calls, which tells a child which call is its own.
const EARLIER: &str = "CUHIP_TEST_EARLIER";
const SECONDS_UNTIL_HUNG: u32 = 600;
const STARTED: &str = "the isolated part has started\n";

/// What a process printed before it ended well.
#[derive(Clone, Debug)]
pub struct Finished {
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Finished {
    /// Runs a command, and asserts that it succeeds.
    #[track_caller]
    pub fn run(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(status.success(), "{:?} ended with {status}\n{stdout}\n{stderr}", command.get_program());
        Self { stdout, stderr }
    }
}

/// A command that inherits the driver and the devices, but not the recording HIP.
pub fn program(path: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(path);
    command.env_remove(CHOSEN_HIP).env_remove(EARLIER);
    command
}

/// The `cuhip` command under test.
pub fn cuhip() -> Command {
    program(dist().join("bin/cuhip"))
}

/// Runs `body` in a new process with these variables, and asserts that it exits normally.
///
/// The closure must be written in the test function itself, whose name it carries. The child runs that test again up
/// to this call, so make no driver call before it.
#[track_caller]
pub fn isolated<F: FnOnce()>(variables: &[(&str, &str)], body: F) -> Finished {
    thread_local!(static DONE: RefCell<Vec<(String, String)>> = const { RefCell::new(Vec::new()) });
    thread_local!(static TEST: RefCell<&'static str> = const { RefCell::new("") });

    let path = std::any::type_name::<F>().split("::{{closure}}").next().unwrap();
    let test = path.split_once("::").unwrap().1;
    if TEST.replace(test) != test {
        DONE.take();
    }
    let (stdout, stderr) = match std::env::var_os(EARLIER) {
        Some(file) => {
            let earlier: Vec<(String, String)> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
            earlier.into_iter().nth(DONE.with_borrow(Vec::len)).unwrap_or_else(|| run_as_child(body))
        }
        None => {
            let file = tempfile::NamedTempFile::new().unwrap();
            DONE.with_borrow(|done| serde_json::to_writer(&file, done)).unwrap();
            let mut child = program(std::env::current_exe().unwrap());
            child.args([test, "--exact", "--nocapture", "--include-ignored"]).env(EARLIER, file.path());
            let Finished { stdout, stderr } = Finished::run(child.envs(variables.iter().copied()));
            (stdout.split_once(STARTED).unwrap_or_else(|| panic!("{test} is not a test")).1.to_owned(), stderr)
        }
    };
    DONE.with_borrow_mut(|done| done.push((stdout.clone(), stderr.clone())));
    Finished { stdout, stderr }
}

fn run_as_child(body: impl FnOnce()) -> ! {
    // SAFETY: the call has no preconditions.
    unsafe { libc::alarm(SECONDS_UNTIL_HUNG) };
    print!("{STARTED}");
    body();
    std::process::exit(0)
}
