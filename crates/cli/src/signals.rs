//! Leaves `SIGPIPE` to a program as our own caller left it. Rust ignores it before `main`, and resets it in children.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

static WAS_IGNORED: AtomicBool = AtomicBool::new(false);

#[ctor::ctor]
fn before_main() {
    WAS_IGNORED.store(set_ignored(libc::SIGPIPE, true), Ordering::Relaxed);
}

/// Chooses between ignoring a signal and its default action. Returns whether it was ignored before.
pub fn set_ignored(signal: i32, is_ignored: bool) -> bool {
    // SAFETY: both actions are always valid, and the call is safe between fork and exec.
    unsafe { libc::signal(signal, if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL }) == libc::SIG_IGN }
}

/// Makes `command` start with `signal` ignored.
pub fn ignore_in(command: &mut Command, signal: i32) {
    // SAFETY: the closure makes one system call.
    unsafe {
        command.pre_exec(move || {
            set_ignored(signal, true);
            Ok(())
        })
    };
}

pub fn pass_on(command: &mut Command) {
    if WAS_IGNORED.load(Ordering::Relaxed) {
        ignore_in(command, libc::SIGPIPE);
    }
}
