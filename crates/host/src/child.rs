//! Starts a process that the program's `waitpid` and `SIGCHLD` handler never see.
//!
//! A child that execs always signals its parent, and `waitpid(-1)` reaps it. So the worker's parent is a keeper: a clone
//! with no exit signal that never execs. The keeper shares our memory, so that no page of the program is copied. It
//! closes every file, starts the worker, waits for it, and exits with its status.

use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::{mem, ptr};

use crate::with_signals_blocked;

/// The descriptor that a worker finds its further file on.
pub const PASSED: c_int = 3;
const STACK_BYTES: usize = 128 << 10;
/// The keeper's exit status for a worker that a signal ended is this plus the signal.
const SIGNALLED: c_int = 128;

/// A running worker and its keeper.
pub struct Child {
    worker: libc::pid_t,
    keeper: Option<libc::pid_t>,
    stack: Vec<u128>,
}

/// How a worker ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// It exited.
    Status(c_int),
    /// It was killed.
    Signal(c_int),
    /// Someone else reaped or killed the keeper.
    Unknown,
}

struct Plan {
    arguments: Vec<*mut c_char>,
    environment: Vec<*mut c_char>,
    /// What become the worker's descriptors 0 to 3.
    files: [c_int; PASSED as usize + 1],
}

impl Child {
    /// Starts the first of `arguments` with a socket for its input, `log` for its output, and `passed` as [`PASSED`].
    /// Returns our end of the socket too.
    pub fn spawn(
        arguments: &[CString],
        environment: &[CString],
        log: &File,
        passed: Option<&File>,
    ) -> io::Result<(Self, UnixStream)> {
        let (mut ours, theirs) = UnixStream::pair()?;
        let pointers = |strings: &[CString]| {
            strings.iter().map(|text| text.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
        };
        let plan = Plan {
            arguments: pointers(arguments),
            environment: pointers(environment),
            files: [theirs.as_raw_fd(), log.as_raw_fd(), log.as_raw_fd(), passed.unwrap_or(log).as_raw_fd()],
        };
        let mut child = Self { worker: 0, keeper: None, stack: vec![0; STACK_BYTES / size_of::<u128>()] };
        let mut report = [0; size_of::<c_int>()];
        with_signals_blocked(|| {
            let (stack_top, plan) = (child.stack.as_mut_ptr_range().end.cast(), (&raw const plan).cast_mut().cast());
            // SAFETY: the stack lives until the keeper is reaped. The keeper uses the plan and this thread's
            // thread-local storage only until it reports, and this thread waits for that.
            match unsafe { libc::clone(keep, stack_top, libc::CLONE_VM, plan) } {
                -1 => return Err(io::Error::last_os_error()),
                keeper => child.keeper = Some(keeper),
            }
            drop(theirs);
            ours.read_exact(&mut report)
        })?;
        match c_int::from_ne_bytes(report) {
            error @ ..=0 => Err(io::Error::from_raw_os_error(-error)),
            worker => {
                child.worker = worker;
                Ok((child, ours))
            }
        }
    }

    /// Kills the worker, unless it has ended.
    pub fn kill(&mut self) {
        if self.keeper.is_some() && self.reap(libc::WNOHANG).is_none() {
            // SAFETY: `kill` has no preconditions. The keeper is still waiting, so the id is still the worker's.
            unsafe { libc::kill(self.worker, libc::SIGKILL) };
        }
    }

    /// Waits for the worker to end.
    pub fn wait(&mut self) -> End {
        self.reap(0).unwrap_or(End::Unknown)
    }

    fn reap(&mut self, flags: c_int) -> Option<End> {
        let keeper = self.keeper?;
        let mut status = 0;
        let end = loop {
            // SAFETY: the pointer is valid.
            match unsafe { libc::waitpid(keeper, &mut status, libc::__WCLONE | flags) } {
                0 => return None,
                -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
                -1 => break End::Unknown,
                _ if !libc::WIFEXITED(status) => break End::Unknown,
                _ if libc::WEXITSTATUS(status) > SIGNALLED => break End::Signal(libc::WEXITSTATUS(status) - SIGNALLED),
                _ => break End::Status(libc::WEXITSTATUS(status)),
            }
        };
        self.keeper = None;
        Some(end)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.worker > 0 {
            self.kill();
        }
        self.wait();
    }
}

/// The keeper. All signals are blocked, and it must not allocate.
extern "C" fn keep(plan: *mut c_void) -> c_int {
    // SAFETY: the plan is valid until the report is written. After that only system calls that cannot fail are made, so
    // `errno`, which belongs to a thread that has moved on, is never written.
    unsafe {
        let plan = &*plan.cast::<Plan>();
        libc::prctl(libc::PR_SET_NAME, c"cuhip-keeper".as_ptr());
        // Out of the terminal's reach, so that a Ctrl-C which the program survives does not fail its compile.
        libc::setsid();
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        let (socket, report) = match arrange_files(plan.files) {
            Ok(()) => (libc::STDIN_FILENO, start_worker(plan)),
            Err(error) => (plan.files[0], -error.raw_os_error().unwrap_or(libc::EMFILE)),
        };
        libc::syscall(libc::SYS_write, socket, &raw const report, size_of::<c_int>());
        if report <= 0 {
            return 1;
        }
        for descriptor in 0..=PASSED {
            libc::syscall(libc::SYS_close, descriptor);
        }
        let mut status = 0;
        libc::syscall(libc::SYS_wait4, report, &raw mut status, 0, ptr::null_mut::<c_void>());
        if libc::WIFSIGNALED(status) { SIGNALLED + libc::WTERMSIG(status) } else { libc::WEXITSTATUS(status) }
    }
}

/// Makes `files` the first descriptors and closes all others.
///
/// # Safety
/// Only the keeper may call this, since it has its own table of descriptors.
unsafe fn arrange_files(mut files: [c_int; PASSED as usize + 1]) -> io::Result<()> {
    const FIRST_OTHER: c_int = PASSED + 1;
    // SAFETY: the caller's promise.
    unsafe {
        // Any of them may be among the first already.
        for file in &mut files {
            *file = libc::fcntl(*file, libc::F_DUPFD, FIRST_OTHER);
            if *file < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        for (descriptor, file) in (0..).zip(files) {
            libc::dup2(file, descriptor);
        }
        if libc::syscall(libc::SYS_close_range, FIRST_OTHER, u32::MAX, 0) != 0 {
            for descriptor in FIRST_OTHER..libc::sysconf(libc::_SC_OPEN_MAX).min(1 << 20) as c_int {
                libc::close(descriptor);
            }
        }
    }
    Ok(())
}

/// Returns the worker's id, or a negated error number.
fn start_worker(plan: &Plan) -> c_int {
    const FLAGS: c_int = libc::POSIX_SPAWN_SETSIGMASK | libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_RESETIDS;
    let mut worker = 0;
    // SAFETY: the attributes and sets are initialised before use, and both lists end in a null.
    let error = unsafe {
        let (mut attributes, mut all, mut none) = (mem::zeroed(), mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::sigemptyset(&mut none);
        libc::posix_spawnattr_init(&mut attributes);
        libc::posix_spawnattr_setsigdefault(&mut attributes, &all);
        libc::posix_spawnattr_setsigmask(&mut attributes, &none);
        libc::posix_spawnattr_setflags(&mut attributes, FLAGS as libc::c_short);
        let (arguments, environment) = (plan.arguments.as_ptr(), plan.environment.as_ptr());
        libc::posix_spawn(&mut worker, plan.arguments[0], ptr::null(), &attributes, arguments, environment)
    };
    if error == 0 { worker } else { -error }
}
