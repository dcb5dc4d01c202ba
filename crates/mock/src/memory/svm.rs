//! Shared virtual memory: ordinary pages of the process, which HIP opens to GPUs as managed memory. Nothing migrates.

use parking_lot::Mutex;

use super::{Backing, Region, page_size, space};
use crate::abi::{Array, Out, Result, Status, call};
use crate::agent::Agent;
use crate::config;
use crate::copy::submit;
use crate::pool::Pool;
use crate::signal::Handle;

const PREFETCH_LOCATION: u64 = 5;
const ACCESSIBLE: u64 = 0x200;
const ACCESSIBLE_IN_PLACE: u64 = 0x201;
const ACCESS_QUERY: u64 = 0x203;

/// `hsa_amd_svm_attribute_pair_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Pair {
    attribute: u64,
    value: u64,
}

impl Pair {
    /// What it sets, and to what. Access is a property of each agent, whose value is the attribute's number.
    fn as_setting(self) -> ([u64; 2], u64) {
        match self.attribute {
            ACCESSIBLE.. => ([ACCESS_QUERY, self.value], self.attribute),
            _ => ([self.attribute, 0], self.value),
        }
    }
}

struct Setting {
    start: u64,
    end: u64,
    key: [u64; 2],
    value: u64,
}

/// What was set on parts of one range, oldest first.
#[derive(Default)]
pub struct Attributes(Mutex<Vec<Setting>>);

impl Attributes {
    fn set(&self, start: u64, end: u64, pair: Pair) {
        let ((key, value), mut settings) = (pair.as_setting(), self.0.lock());
        settings.retain(|old| old.key != key || old.start < start || old.end > end);
        settings.push(Setting { start, end, key, value });
    }

    /// The value, if it is the same on every page.
    fn get(&self, start: u64, end: u64, key: [u64; 2]) -> Option<u64> {
        let settings = self.0.lock();
        let relevant = || settings.iter().filter(|setting| setting.key == key);
        let at = |address| relevant().rfind(|setting| (setting.start..setting.end).contains(&address)).map(|s| s.value);
        let mut edges = relevant().flat_map(|setting| [setting.start, setting.end]);
        at(start).filter(|first| edges.all(|edge| !(start..end).contains(&edge) || at(edge) == Some(*first)))
    }
}

/// HIP frees such memory with `munmap`, and tells nobody.
pub fn is_mapped(region: &Region) -> bool {
    // SAFETY: with `MS_ASYNC` this only checks that the range is mapped.
    unsafe { libc::msync(region.begin() as _, (region.end() - region.begin()) as usize, libc::MS_ASYNC) == 0 }
}

/// Calls `body` with the attributes and the whole pages of a range.
fn with_range(start: u64, len: u64, body: impl FnOnce(&Attributes, u64, u64) -> Result) -> Result {
    let region = space::find(start).filter(|_| config::get().machine.has_svm).ok_or(Status::INVALID_ARGUMENT)?;
    let end = start.checked_add(len).filter(|end| *end <= region.end()).ok_or(Status::INVALID_ARGUMENT)?;
    let (start, end) = (start - start % page_size(), end.next_multiple_of(page_size()));
    match &region.backing {
        Backing::Managed(attributes) => body(attributes, start, end),
        _ => body(&Attributes::default(), start, end),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_svm_attributes_set(start: u64, len: u64, pairs: Array<Pair>, count: usize) -> Status {
    call(|| {
        let pairs = pairs.first(count);
        // HIP opens a new allocation to every GPU at once. It uses the same attribute to withdraw advice about one.
        let opens = pairs.iter().filter(|pair| pair.attribute == ACCESSIBLE).count();
        let known = space::find(start);
        let is_advice = opens == 1 && known.is_some_and(|region| start.saturating_add(len) <= region.end());
        if opens != 0 && !is_advice && config::get().machine.has_svm {
            start.checked_add(len).ok_or(Status::INVALID_ARGUMENT)?;
            space::insert(Region::new(
                start,
                start,
                len,
                Pool::main(Agent::CPU),
                Backing::Managed(Attributes::default()),
            ));
        }
        with_range(start, len, |attributes, start, end| {
            pairs.iter().for_each(|pair| attributes.set(start, end, *pair));
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_svm_attributes_get(start: u64, len: u64, pairs: Array<Pair>, count: usize) -> Status {
    call(|| {
        with_range(start, len, |attributes, start, end| {
            (0..count).try_for_each(|index| {
                let asked = pairs.first(count)[index];
                let found = attributes.get(start, end, asked.as_setting().0);
                Out::element(&pairs, index).put(match asked.attribute {
                    ACCESS_QUERY => Pair {
                        attribute: found.filter(|kind| *kind == ACCESSIBLE_IN_PLACE).unwrap_or(ACCESSIBLE),
                        ..asked
                    },
                    _ => Pair { value: found.unwrap_or(0), ..asked },
                })
            })
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_svm_prefetch_async(
    start: u64,
    len: u64,
    agent: Agent,
    dependency_count: u32,
    dependencies: Array<Handle>,
    done: Handle,
) -> Status {
    call(|| {
        with_range(start, len, |attributes, start, end| {
            attributes.set(start, end, Pair { attribute: PREFETCH_LOCATION, value: agent.0 });
            submit(agent, dependencies.first(dependency_count as usize), done, || Ok(())).into_result()
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attribute_is_reported_only_where_all_pages_agree() {
        let (attributes, pair) = (Attributes::default(), |value| Pair { attribute: PREFETCH_LOCATION, value });
        attributes.set(0, 30, pair(1));
        attributes.set(10, 20, pair(2));
        let get = |(start, end)| attributes.get(start, end, [PREFETCH_LOCATION, 0]);
        assert_eq!([(0, 10), (10, 20), (0, 30), (20, 40)].map(get), [Some(1), Some(2), None, None]);
    }
}
