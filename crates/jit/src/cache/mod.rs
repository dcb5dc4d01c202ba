//! Compiled code, kept in memory for this process and on disk for all of the user's.

mod disk;
mod entry;
mod eviction;

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use xxhash_rust::xxh3::Xxh3;

use crate::process::{lock, state};
use crate::worker::{self, Job};
use crate::{Error, Output};
use disk::{Disk, Lookup};
pub use disk::{Info, clear, folder, info};
pub use entry::Entry;

/// Our version, as exactly as it can affect the code.
pub(crate) const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_HASH"));

const MEMORY_LIMIT_BYTES: usize = 256 << 20;

/// Where some code came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// This process had it already.
    Memory,
    /// The disk cache had it.
    Disk,
    /// It was compiled just now.
    Compiler,
}

type Place = Arc<Mutex<Option<Arc<Entry>>>>;

/// The entries in memory. A thread holds an entry's own lock while it compiles, so others wait and do not repeat it.
#[derive(Default)]
pub(crate) struct Memory(Mutex<Places>);

#[derive(Default)]
struct Places {
    by_key: HashMap<u128, Place>,
    oldest_first: VecDeque<(u128, usize)>,
    bytes: usize,
}

impl Places {
    fn count(&mut self, key: u128, bytes: usize) {
        self.oldest_first.push_back((key, bytes));
        self.bytes += bytes;
        while self.bytes > MEMORY_LIMIT_BYTES
            && let Some((key, bytes)) = self.oldest_first.pop_front()
        {
            self.by_key.remove(&key);
            self.bytes -= bytes;
        }
    }
}

/// The entry for `inputs`, which must hold all that affects the code apart from our version and comgr's.
pub(crate) fn get_or_compile(
    subject: &str,
    inputs: impl Hash,
    compile: impl FnOnce() -> Result<Entry, Error>,
) -> Result<(Arc<Entry>, Origin), Error> {
    let mut hasher = Xxh3::new();
    (BUILD, worker::comgr_fingerprint()?, inputs).hash(&mut hasher);
    let key = hasher.digest128();

    let places = &state().memory.0;
    let place = Arc::clone(lock(places).by_key.entry(key).or_default());
    let mut place = lock(&place);
    if let Some(entry) = &*place {
        log::debug!("found {subject} in memory");
        return Ok((Arc::clone(entry), Origin::Memory));
    }
    let (entry, origin) = from_disk_or_compiler(subject, key, compile).inspect_err(|_| {
        lock(places).by_key.remove(&key);
    })?;
    lock(places).count(key, entry.output.bytes.len());
    Ok((Arc::clone(place.insert(Arc::new(entry))), origin))
}

fn from_disk_or_compiler(
    subject: &str,
    key: u128,
    compile: impl FnOnce() -> Result<Entry, Error>,
) -> Result<(Entry, Origin), Error> {
    let disk = Disk::open();
    let claim = match disk.as_ref().map(|disk| disk.look_up(key)) {
        Some(Lookup::Found(entry)) => {
            log::debug!("found {subject} on disk");
            return Ok((entry, Origin::Disk));
        }
        Some(Lookup::Missing(claim)) => claim,
        None => None,
    };
    let entry = announced(subject, compile)?;
    if let Some(Err(error)) = claim.map(|claim| claim.store(&entry)) {
        log::info!("cannot cache {subject}: {error}");
    }
    Ok((entry, Origin::Compiler))
}

/// Logs one line for each compile, which is how users and tests count them.
pub(crate) fn announced<T>(subject: &str, compile: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    let start = Instant::now();
    compile().inspect(|_| log::info!("compiled {subject} in {} ms", start.elapsed().as_millis()))
}

/// [`get_or_compile`] for code that has no slots and no launch needs.
pub(crate) fn output(
    subject: &str,
    inputs: impl Hash,
    compile: impl FnOnce() -> Result<Output, Error>,
) -> Result<Output, Error> {
    let (entry, _) = get_or_compile(subject, inputs, || Ok(Entry { output: compile()?, ..Entry::default() }))?;
    Ok(entry.output.clone())
}

/// Runs a job that reads no file, unless the cache has its result.
pub(crate) fn run(subject: &str, job: &Job) -> Result<Output, Error> {
    output(subject, job, || job.run(subject))
}
