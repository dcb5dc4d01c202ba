//! Waits for the traced program, passing on the signals that are meant for it.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitCode};

const PASSED_ON: [i32; 6] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];
const PAUSE: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// Calls `meanwhile` now and then, and returns the status that a shell would give for the child.
pub fn wait(mut child: Child, mut meanwhile: impl FnMut()) -> io::Result<ExitCode> {
    let signals = block(&PASSED_ON);
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8));
        }
        meanwhile();
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: all three pointers are valid, and zeros are a valid `siginfo_t`.
        let (signal, info) = unsafe { (libc::sigtimedwait(&signals, info.as_mut_ptr(), &PAUSE), info.assume_init()) };
        // What the terminal sends has reached the program already.
        if signal > 0 && info.si_code != libc::SI_KERNEL {
            // SAFETY: the child has not been reaped, so the number is still its own.
            unsafe { libc::kill(child.id() as libc::pid_t, signal) };
        }
    }
}

fn block(signals: &[i32]) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before anything reads it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        signals.iter().for_each(|&signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
        libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut());
        set.assume_init()
    }
}
