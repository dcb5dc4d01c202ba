//! Starts the traced program and waits for it, passing on the signals that are meant for it.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode};
use std::{io, mem, ptr};

use crate::signals;

const PASSED_ON: [i32; 6] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];
const PAUSE: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 20_000_000 };

pub struct Supervisor {
    child: Child,
    blocked: libc::sigset_t,
}

impl Supervisor {
    /// The program gets the signal settings that we were started with.
    pub fn start(mut command: Command) -> io::Result<Self> {
        // We must outlive our reader, and learn how the program ends.
        signals::set_ignored(libc::SIGPIPE, true);
        if signals::set_ignored(libc::SIGCHLD, false) {
            signals::ignore_in(&mut command, libc::SIGCHLD);
        }
        // SAFETY: a signal set is plain data, both are filled before they are read, and the closure makes one system call.
        let blocked = unsafe {
            let (mut blocked, mut before) = mem::zeroed();
            libc::sigemptyset(&mut blocked);
            PASSED_ON.iter().for_each(|&signal| _ = libc::sigaddset(&mut blocked, signal));
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
            command.pre_exec(move || {
                libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
                Ok(())
            });
            blocked
        };
        Ok(Self { child: command.spawn()?, blocked })
    }

    /// Calls `meanwhile` now and then, and returns the status that a shell would give for the child.
    pub fn wait(mut self, mut meanwhile: impl FnMut()) -> io::Result<ExitCode> {
        loop {
            if let Some(status) = self.child.try_wait()? {
                let code = status.code().or(status.signal().map(|signal| 128 + signal));
                return Ok(ExitCode::from(code.unwrap_or(1) as u8));
            }
            meanwhile();
            // SAFETY: all pointers are valid, and zeros are a valid `siginfo_t`. The child has not been reaped, so its
            // number is still its own.
            unsafe {
                let mut info: libc::siginfo_t = mem::zeroed();
                let signal = libc::sigtimedwait(&self.blocked, &mut info, &PAUSE);
                // What the terminal sends has reached the program already.
                if signal > 0 && info.si_code != libc::SI_KERNEL {
                    libc::kill(self.child.id() as libc::pid_t, signal);
                }
            }
        }
    }
}
