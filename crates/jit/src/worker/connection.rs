//! The program's side of one worker.

use std::ffi::{CStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, Instant};

use cuhip_host::child::{Child, End};
use cuhip_host::{environment, loader};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::command::Command;
use super::progress::Progress;
use super::protocol::{self, Start, Started};
use crate::process::NotInherited;
use crate::{Error, ErrorKind};

const MAX_PRINTED_BYTES: u64 = 64 << 10;

pub struct Worker {
    socket: NotInherited<UnixStream>,
    /// What the worker prints. LLVM's last words go there and not to comgr's log.
    printed: File,
    child: Child,
    pub scratch: PathBuf,
    pub jobs_done: u32,
}

/// Why a worker gave no answer.
pub enum Lost {
    /// It left by itself, because it had been idle for too long or could no longer write temporary files.
    Retired,
    /// It ran out of time.
    Stopped(String),
    Failed(String),
}

/// How long one compile may take.
pub fn time_limit() -> Duration {
    const DEFAULT: Duration = Duration::from_secs(300);
    static WARNED: Once = Once::new();
    let Some(text) = environment::variable("CUHIP_COMPILE_TIMEOUT") else { return DEFAULT };
    let limit = text.to_str().and_then(|text| Duration::try_from_secs_f64(text.trim().parse().ok()?).ok());
    limit.filter(|limit| !limit.is_zero()).unwrap_or_else(|| {
        WARNED.call_once(|| {
            log::warn!("CUHIP_COMPILE_TIMEOUT is {text:?}, which is not a number of seconds. Using {DEFAULT:?}");
        });
        DEFAULT
    })
}

impl Worker {
    pub fn start(comgr: &Path) -> Result<Self, Error> {
        let cannot = |why: String| Error::new(ErrorKind::NoCompiler, format!("cannot start the compiler: {why}"));
        let mut worker = Self::spawn().map_err(|error| cannot(error.to_string()))?;
        let parents = environment::absolute_path("TMPDIR").map(OsString::from).into_iter();
        let scratch_parents = parents.chain(["/tmp", "/dev/shm", "/var/tmp"].map(OsString::from)).collect();
        let start = Start { build: crate::cache::BUILD.into(), comgr: comgr.into(), scratch_parents };
        worker.scratch = match worker.ask::<Started>(&start, "the first kernel", time_limit()) {
            Ok(started) => started.map_err(cannot)?.into(),
            Err(Lost::Retired) => return Err(cannot(format!("it left at once\n{}", worker.take_printed()))),
            Err(Lost::Stopped(why) | Lost::Failed(why)) => return Err(cannot(why)),
        };
        log::debug!("started a compiler process with {}", comgr.display());
        Ok(worker)
    }

    fn spawn() -> io::Result<Self> {
        // SAFETY: the name is a C string, and a descriptor that the call returns is ours alone.
        let printed = unsafe {
            match libc::memfd_create(c"cuhip-compiler".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        let Command { arguments, environment, ourselves } = Command::new()?;
        let (child, socket) = Child::spawn(&arguments, &environment, &printed, Some(&ourselves))?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket: NotInherited::new(socket), printed, child, scratch: PathBuf::new(), jobs_done: 0 })
    }

    /// Whether an idle worker is still there.
    pub fn is_alive(&self) -> bool {
        (&*self.socket).read(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// Sends a request and waits for its answer. After an error the worker is gone.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
        subject: &str,
        limit: Duration,
    ) -> Result<T, Lost> {
        let mut exchange =
            Exchange { socket: &self.socket, progress: Progress::new(subject), start: Instant::now(), limit };
        let error = match protocol::send(&mut exchange, request).and_then(|()| protocol::receive(&mut exchange)) {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let is_late = error.kind() == io::ErrorKind::TimedOut;
        drop(exchange);
        let what = if is_late {
            self.child.kill();
            format!("was stopped after {} s; set CUHIP_COMPILE_TIMEOUT to allow it longer", limit.as_secs_f64())
        } else {
            let _ = self.socket.shutdown(std::net::Shutdown::Both);
            match self.child.wait() {
                End::Status(0) => return Err(Lost::Retired),
                End::Status(status) => format!("exited with status {status}"),
                End::Signal(signal) => format!("died of signal {signal} ({})", signal_name(signal)),
                End::Unknown => format!("was lost ({error})"),
            }
        };
        let why = format!("AMD's compiler {what}\n{}", self.take_printed()).trim_end().into();
        Err(if is_late { Lost::Stopped(why) } else { Lost::Failed(why) })
    }

    /// What the worker has printed since the last call.
    pub fn take_printed(&mut self) -> String {
        let mut bytes = Vec::new();
        let mut file = &self.printed;
        // The worker writes at the same file position, so rewinding moves it too.
        let _ = file.rewind().and_then(|()| file.take(MAX_PRINTED_BYTES).read_to_end(&mut bytes));
        let _ = file.set_len(0).and_then(|()| file.rewind());
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.child.kill();
        self.child.wait();
        // A worker runs without the program's privileges, so a path that it named must not be removed with them.
        if !loader::is_privileged() {
            let _ = fs::remove_dir_all(&self.scratch);
        }
    }
}

fn signal_name(signal: i32) -> String {
    // SAFETY: `strsignal` returns a C string for any number, and it is copied at once.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned()
}

/// The socket during one request: reads and writes share a deadline, and a long wait is announced.
struct Exchange<'a> {
    socket: &'a UnixStream,
    progress: Progress<'a>,
    start: Instant,
    limit: Duration,
}

impl Exchange<'_> {
    fn when_ready(&mut self, events: i16, mut attempt: impl FnMut() -> io::Result<usize>) -> io::Result<usize> {
        loop {
            match attempt() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                done => return done,
            }
            let elapsed = self.start.elapsed();
            if elapsed >= self.limit {
                return Err(io::ErrorKind::TimedOut.into());
            }
            let wait = self.progress.show().unwrap_or(Duration::MAX).min(self.limit - elapsed);
            let milliseconds = wait.as_millis().saturating_add(1).try_into().unwrap_or(i32::MAX);
            // SAFETY: the pointer is to one valid record.
            unsafe {
                libc::poll(&mut libc::pollfd { fd: self.socket.as_raw_fd(), events, revents: 0 }, 1, milliseconds)
            };
        }
    }
}

impl Read for Exchange<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut socket = self.socket;
        self.when_ready(libc::POLLIN, || socket.read(buffer))
    }
}

impl Write for Exchange<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // The standard library sends with `MSG_NOSIGNAL`, so a dead worker raises no `SIGPIPE`.
        let mut socket = self.socket;
        self.when_ready(libc::POLLOUT, || socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
