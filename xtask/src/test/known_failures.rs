//! The cases that are known to fail, each with its reason.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::workspace;

const FILE: &str = "tests/known-failures.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownFailures {
    #[serde(default, rename = "failure")]
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    suite: String,
    cases: Vec<String>,
    /// Only on this mock device.
    arch: Option<String>,
    /// Only with this `--rocm`.
    rocm: Option<String>,
    reason: String,
}

impl KnownFailures {
    pub fn read() -> Result<Self> {
        Self::parse(&std::fs::read_to_string(workspace::root().join(FILE))?).context(FILE)
    }

    fn parse(text: &str) -> Result<Self> {
        let list: Self = toml::from_str(text)?;
        ensure!(list.entries.iter().all(|entry| !entry.reason.trim().is_empty()), "every failure needs a reason");
        Ok(list)
    }

    /// The cases that must fail in one run of one suite.
    pub fn of(&self, suite: &str, arch: Option<&str>, rocm: Option<&str>) -> BTreeSet<String> {
        let allows = |wanted: &Option<String>, actual| wanted.is_none() || wanted.as_deref() == actual;
        let applies = |entry: &&Entry| entry.suite == suite && allows(&entry.arch, arch) && allows(&entry.rocm, rocm);
        self.entries.iter().filter(applies).flat_map(|entry| entry.cases.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_applies_only_where_it_says() {
        let list = "[[failure]]\nsuite = 'ptx'\narch = 'gfx942'\ncases = ['a']\nreason = 'why'";
        let known = KnownFailures::parse(list).unwrap();
        assert_eq!(known.of("ptx", Some("gfx942"), Some("6.1.0")), ["a".to_owned()].into());
        assert!(known.of("ptx", Some("gfx1100"), None).is_empty() && known.of("api", Some("gfx942"), None).is_empty());
        assert!(KnownFailures::parse(&list.replace("why", " ")).is_err());
    }
}
