//! Locks on files, which a process that has been suspended cannot hold against the others.
//!
//! A holder shows that it is running by changing the file's time. If that stands still, a waiter removes the file, and
//! locks a new one of the same name.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use cuhip_host::with_signals_blocked;

use crate::process::NotInherited;
use crate::worker;

const RETRY: Duration = Duration::from_millis(10);
const HEARTBEAT: Duration = Duration::from_millis(250);
const STALLED: Duration = Duration::from_secs(3);

pub struct Locked {
    pub path: PathBuf,
    pub file: NotInherited<File>,
}

impl Locked {
    /// Waits for the lock. Gives `None` if the file has lost its name meanwhile.
    ///
    /// Some network file systems have no locks, and the checksums make do without.
    pub fn take(path: PathBuf) -> io::Result<Option<Self>> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        let locked = Self { file: NotInherited::new(options.open(&path)?), path };
        // A kernel that runs long is compiled a second time.
        let (start, limit) = (Instant::now(), worker::time_limit().saturating_mul(2));
        let (mut last_beat, mut noticed) = (None, start);
        while matches!(locked.file.try_lock(), Err(TryLockError::WouldBlock)) && locked.has_its_name() {
            let beat = Some(locked.file.metadata()?.modified()?);
            if beat != last_beat {
                (last_beat, noticed) = (beat, Instant::now());
            } else if noticed.elapsed() > STALLED || start.elapsed() > limit {
                log::info!("no longer waiting for the process that holds {}", locked.path.display());
                locked.remove()?;
            }
            thread::sleep(RETRY);
        }
        Ok(locked.has_its_name().then_some(locked))
    }

    pub fn has_its_name(&self) -> bool {
        matches!((self.file.metadata(), self.path.metadata()), (Ok(open), Ok(named)) if open.ino() == named.ino())
    }

    pub fn remove(&self) -> io::Result<()> {
        match self.has_its_name().then(|| fs::remove_file(&self.path)) {
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// Keeps the others waiting for as long as `work` takes, provided that this process runs.
    pub fn keep_during<T>(&self, work: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            let (_working, finished) = mpsc::channel::<()>();
            let beat = move || {
                while finished.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                    let _ = self.file.set_modified(SystemTime::now());
                }
            };
            // Without the thread, the others only repeat the work.
            let _ = with_signals_blocked(|| thread::Builder::new().spawn_scoped(scope, beat));
            work()
        })
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // A child that is between fork and exec shares the lock, so closing would not release it.
        let _ = self.file.unlock();
    }
}
