//! Entries on disk for what does not come from comgr. A name stands for the latest bytes that were kept under it.

use xxhash_rust::xxh3::xxh3_128;

use super::Entry;
use super::disk::Disk;
use crate::Output;

/// What was last kept under `name`.
pub fn recall(name: &str) -> Option<Vec<u8>> {
    Disk::open()?.read(xxh3_128(name.as_bytes())).map(|entry| entry.output.bytes)
}

/// Replaces what is kept under `name`. A failure is only logged.
pub fn keep(name: &str, bytes: &[u8]) {
    let Some(disk) = Disk::open() else { return };
    let entry = Entry { output: Output { bytes: bytes.to_vec(), log: String::new() }, ..Entry::default() };
    let claim = std::iter::repeat_with(|| disk.claim(xxh3_128(name.as_bytes()))).find_map(Result::transpose);
    if let Some(Err(error)) = claim.map(|claim| claim?.store(&entry)) {
        log::info!("cannot cache {name}: {error}");
    }
}
