//! Compiled code, kept in memory for this process and on disk for all of the user's.

mod disk;
mod entry;
mod eviction;
mod lock;
mod named;
mod outline;

use std::collections::{HashMap, HashSet, VecDeque};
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
pub use named::{keep, recall};
pub(crate) use outline::load_module;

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
pub(crate) struct Memory {
    places: Mutex<Places>,
    ledger: Mutex<Option<Ledger>>,
}

/// The entries that should now be on disk, and the last reason why one could not be stored.
#[derive(Default)]
struct Ledger {
    keys: HashSet<u128>,
    failure: Option<String>,
}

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

    let places = &state().memory.places;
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
    let note = |failure: Option<String>| {
        if let Some(ledger) = &mut *lock(&state().memory.ledger) {
            ledger.keys.insert(key);
            ledger.failure = failure.or(ledger.failure.take());
        }
    };
    let disk = Disk::open();
    let claim = match disk.as_ref().map(|disk| disk.look_up(key)) {
        Some(Lookup::Found(entry)) => {
            log::debug!("found {subject} on disk");
            note(None);
            return Ok((entry, Origin::Disk));
        }
        Some(Lookup::Missing(claim)) => claim,
        None => Err(std::io::Error::other("there is no disk cache")),
    };
    let entry = match &claim {
        Ok(claim) => claim.partial.keep_during(|| announced(subject, compile)),
        Err(_) => announced(subject, compile),
    }?;
    let failure =
        claim.and_then(|claim| claim.store(&entry)).err().map(|error| format!("cannot cache {subject}: {error}"));
    failure.iter().filter(|_| disk.is_some()).for_each(|failure| log::info!("{failure}"));
    note(failure);
    Ok((entry, Origin::Compiler))
}

/// Runs `work`, and says why if some code that it needed is not on disk afterwards.
pub fn confirming<T>(work: impl FnOnce() -> T) -> (T, Option<String>) {
    let ledger = &state().memory.ledger;
    *lock(ledger) = Some(Ledger::default());
    let result = work();
    let (Ledger { keys, failure }, disk) = (lock(ledger).take().unwrap_or_default(), Disk::open());
    let lost = keys.iter().filter(|&&key| !disk.as_ref().is_some_and(|disk| disk.path(key).is_file())).count();
    let evicted = || format!("they do not all fit in the {} bytes of CUDA_CACHE_MAXSIZE", disk::limit_bytes());
    let problem = || format!("the cache lacks {lost} of {} results: {}", keys.len(), failure.unwrap_or_else(evicted));
    (result, (lost != 0).then(problem))
}

/// Logs one line for each compile, which is how users and tests count them.
fn announced(subject: &str, compile: impl FnOnce() -> Result<Entry, Error>) -> Result<Entry, Error> {
    let start = Instant::now();
    let entry = compile()?;
    if !entry.output.bytes.is_empty() {
        announce(subject, start);
    }
    Ok(entry)
}

pub(crate) fn announce(subject: &str, start: Instant) {
    log::info!("compiled {subject} in {} ms", start.elapsed().as_millis());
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
