//! Runs comgr in reusable child processes, because it holds a global lock and aborts on bad input.

mod command;
mod connection;
mod dependencies;
mod progress;
mod protocol;
mod serve;
mod shared;

use std::fs::File;
use std::io::Read as _;
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, PoisonError};

use cuhip_rocm::comgr::{Action, Kind, Language};
use cuhip_rocm::{Component, locate};
use once_cell::sync::OnceCell;

use crate::process::{cores, lock, state};
use crate::{Error, ErrorKind, Target};
pub(crate) use connection::time_limit;
use connection::{Lost, Worker};
pub(crate) use dependencies::Read;
pub(crate) use progress::Silence;
pub use protocol::Output;
use protocol::Reply;
pub(crate) use protocol::{Input, Job, Step};
pub use shared::{send_jobs_through, serve_job};

/// What a job gives.
type Done = (Output, Read);

/// LLVM does not free everything, so a worker is replaced after this many jobs.
const JOBS_PER_WORKER: u32 = 2000;

/// This process's workers: at most one for each core.
#[derive(Default)]
pub(crate) struct Pool {
    workers: Mutex<Workers>,
    freed: Condvar,
    size: OnceCell<usize>,
    comgr: OnceCell<ComgrFile>,
    llvm_version: OnceCell<u32>,
}

#[derive(Default)]
struct Workers {
    idle: Vec<Worker>,
    busy: usize,
}

struct ComgrFile {
    path: PathBuf,
    fingerprint: u128,
}

/// The right to use one worker. Dropping it puts the worker back.
struct Lease<'a> {
    pool: &'a Pool,
    worker: Option<Worker>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut workers = lock(&self.pool.workers);
        workers.busy -= 1;
        workers.idle.extend(self.worker.take());
        self.pool.freed.notify_one();
    }
}

impl Pool {
    fn lease(&self) -> Lease<'_> {
        let size = *self.size.get_or_init(cores);
        let workers = self.freed.wait_while(lock(&self.workers), |workers| workers.busy >= size);
        let mut workers = workers.unwrap_or_else(PoisonError::into_inner);
        workers.busy += 1;
        workers.idle.retain(|worker| worker.jobs_done < JOBS_PER_WORKER && worker.is_alive());
        Lease { pool: self, worker: workers.idle.pop() }
    }

    /// Ends the idle workers. A busy one ends by itself when the program's end closes its socket.
    pub fn stop_idle(&self) {
        if let Ok(mut workers) = self.workers.try_lock() {
            workers.idle.clear();
        }
    }

    fn comgr(&self) -> Result<&ComgrFile, Error> {
        self.comgr.get_or_try_init(|| {
            let path = locate(Component::Comgr).map_err(|error| Error::new(ErrorKind::NoCompiler, error))?.path;
            let fingerprint =
                fingerprint(&path).map_err(|error| Error::new(ErrorKind::NoCompiler, error).within(path.display()))?;
            Ok(ComgrFile { path, fingerprint })
        })
    }
}

/// Tells builds of comgr apart without loading one. The first page holds the build id and the sizes of all segments.
fn fingerprint(library: &std::path::Path) -> std::io::Result<u128> {
    let file = File::open(library)?;
    let mut start = Vec::with_capacity(4096 + 8);
    start.extend(file.metadata()?.len().to_le_bytes());
    file.take(4096).read_to_end(&mut start)?;
    Ok(xxhash_rust::xxh3::xxh3_128(&start))
}

/// Stands for comgr's version in cache keys. Starts no worker.
pub(crate) fn comgr_fingerprint() -> Result<u128, Error> {
    Ok(state().workers.comgr()?.fingerprint)
}

/// The major version of the LLVM in comgr. It does not follow from comgr's own, since distributions pair them freely.
pub fn llvm_version() -> Result<u32, Error> {
    state().workers.llvm_version.get_or_try_init(|| ask_version("gfx900")).copied()
}

/// Fails unless comgr can compile for `target`.
pub fn check_target(target: &Target) -> Result<(), Error> {
    let version = ask_version(target.processor())?;
    state().workers.llvm_version.get_or_init(|| version);
    Ok(())
}

fn ask_version(target: &str) -> Result<u32, Error> {
    let text = String::from_utf8_lossy(&version_job(target).run("the first kernel")?.bytes).into_owned();
    let version = text.split_whitespace().rev().find_map(|word| word.parse().ok());
    version.ok_or_else(|| Error::new(ErrorKind::NoCompiler, format!("comgr gives {text:?} as LLVM's version")))
}

fn version_job(target: &str) -> Job {
    let input = Input { kind: Kind::Source, name: "version.hip".into(), bytes: b"__clang_major__".into() };
    let step = Step::new(Action::SourceToBitcode, &["-nogpuinc", "-nogpulib", "-E", "-P"]).in_language(Language::Hip);
    Job { target: target.into(), inputs: vec![input], steps: vec![step], directory: None, limit: None }
}

impl Job {
    pub(crate) fn new(target: &Target, inputs: Vec<Input>, steps: Vec<Step>) -> Self {
        Self { target: target.to_string(), inputs, steps, directory: None, limit: None }
    }

    /// Runs the job in a worker, past the cache. `subject` names it if it takes long.
    pub(crate) fn run(&self, subject: &str) -> Result<Output, Error> {
        Ok(self.run_reading(subject)?.0)
    }

    /// Also says which files it has read.
    pub(crate) fn run_reading(&self, subject: &str) -> Result<Done, Error> {
        shared::run_elsewhere(self, subject).unwrap_or_else(|| self.run_here(subject))
    }

    fn run_here(&self, subject: &str) -> Result<Done, Error> {
        let pool = &state().workers;
        let mut lease = pool.lease();
        loop {
            let mut worker = lease.worker.take().map_or_else(|| Worker::start(&pool.comgr()?.path), Ok)?;
            let reply = match worker.ask(self, subject, self.limit.unwrap_or_else(time_limit)) {
                Ok(reply) => reply,
                Err(Lost::Retired) if worker.jobs_done > 0 => continue,
                Err(Lost::Retired) => {
                    let why = "AMD's compiler has no room for temporary files. Free some, or set TMPDIR";
                    return Err(Error::new(ErrorKind::CompilerFailed, why));
                }
                Err(Lost::Stopped(why)) => {
                    return Err(Error { is_timeout: true, ..Error::new(ErrorKind::CompilerFailed, why) });
                }
                Err(Lost::Failed(why)) => return Err(Error::new(ErrorKind::CompilerFailed, why)),
            };
            let printed = worker.take_printed();
            let tidy = |log: &str| without_scratch_paths(log, &worker.scratch.to_string_lossy());
            let result = match reply {
                Reply::Done(Output { bytes, log }, read) => Ok((Output { bytes, log: tidy(&log) }, read)),
                Reply::Rejected(log) => Err(Error::new(ErrorKind::Rejected, tidy(&(log + &printed)).trim_end())),
                Reply::Unable(why) => Err(Error::new(ErrorKind::NoCodeForGpu, why)),
            };
            worker.jobs_done += 1;
            lease.worker = Some(worker);
            return result;
        }
    }
}

/// Shortens `SCRATCH/comgr-1a2b3c/include/name.h` to `name.h`.
fn without_scratch_paths(log: &str, scratch: &str) -> String {
    let mut pieces = log.split(scratch);
    let first = pieces.next().unwrap_or_default();
    pieces.fold(first.into(), |tidy: String, piece| {
        tidy + {
            let path_end = piece.find(char::is_whitespace).unwrap_or(piece.len());
            let name_start = piece[..path_end].match_indices('/').take(3).last().map_or(0, |(slash, _)| slash + 1);
            &piece[name_start..]
        }
    })
}
