//! One cache entry and its stored form: a magic number, a checksum, and MessagePack that starts with the key.

use cuhip_ptx::{LaunchNeeds, Slot};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::Output;

pub(super) const MAGIC: &[u8] = b"cuhip\0\0\x01";

/// What one compile gave.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The code, with its slots empty.
    pub output: Output,
    /// For a PTX kernel, the meaning of each slot.
    pub slots: Vec<Slot>,
    /// For a PTX kernel, what a launch must know.
    pub needs: LaunchNeeds,
}

impl Entry {
    /// The contents of the file for `key`.
    pub fn encode(&self, key: u128) -> std::io::Result<Vec<u8>> {
        let body = rmp_serde::to_vec(&(key, self)).map_err(std::io::Error::other)?;
        Ok([MAGIC, &xxh3_128(&body).to_le_bytes(), &body].concat())
    }

    /// The entry in a file, unless the file is damaged or belongs to another key.
    pub fn decode(file: &[u8], key: u128) -> Option<Self> {
        let (checksum, body) = file.strip_prefix(MAGIC)?.split_first_chunk()?;
        if u128::from_le_bytes(*checksum) != xxh3_128(body) {
            return None;
        }
        let (stored_key, entry): (u128, Self) = rmp_serde::from_slice(body).ok()?;
        (stored_key == key).then_some(entry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_intact_file_under_its_own_key_decodes() {
        let output = Output { bytes: (0..=255).collect(), log: "warning".into() };
        let entry = Entry { output, slots: vec![Slot::Variable("x".into()), Slot::RuntimeBlock], ..Entry::default() };
        let file = entry.encode(7).unwrap();
        assert_eq!(Entry::decode(&file, 7), Some(entry));
        assert_eq!(Entry::decode(&file, 8), None);
        let mut random = fastrand::Rng::with_seed(1);
        for at in 0..file.len() {
            let mut changed = file.clone();
            changed[at] ^= random.u8(1..);
            assert_eq!(Entry::decode(&changed, 7), None, "byte {at} changed");
            assert_eq!(Entry::decode(&file[..at], 7), None, "cut at {at}");
        }
    }
}
