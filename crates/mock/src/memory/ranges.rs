//! A best-fit allocator of ranges of numbers.

use std::collections::{BTreeMap, BTreeSet};

pub struct FreeRanges {
    /// Start to length.
    by_start: BTreeMap<u64, u64>,
    /// Length and start.
    by_len: BTreeSet<(u64, u64)>,
}

impl FreeRanges {
    pub fn new(len: u64) -> Self {
        Self { by_start: [(0, len)].into(), by_len: [(len, 0)].into() }
    }

    pub fn take(&mut self, len: u64) -> Option<u64> {
        let &(found, start) = self.by_len.range((len, 0)..).next()?;
        self.remove(start, found);
        if found > len {
            self.insert(start + len, found - len);
        }
        Some(start)
    }

    pub fn give_back(&mut self, mut start: u64, mut len: u64) {
        if let Some(&after) = self.by_start.get(&(start + len)) {
            self.remove(start + len, after);
            len += after;
        }
        if let Some((&before, &before_len)) = self.by_start.range(..start).next_back()
            && before + before_len == start
        {
            self.remove(before, before_len);
            (start, len) = (before, len + before_len);
        }
        self.insert(start, len);
    }

    fn insert(&mut self, start: u64, len: u64) {
        self.by_start.insert(start, len);
        self.by_len.insert((len, start));
    }

    fn remove(&mut self, start: u64, len: u64) {
        self.by_start.remove(&start);
        self.by_len.remove(&(len, start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_never_overlap_and_merge_again() {
        const LEN: u64 = 1000;
        let mut random = fastrand::Rng::with_seed(1);
        let mut free = FreeRanges::new(LEN);
        let mut taken = Vec::<(u64, u64)>::new();
        for _ in 0..10_000 {
            let len = random.u64(1..50);
            if let Some(start) = free.take(len) {
                assert!(start + len <= LEN);
                assert!(taken.iter().all(|&(other, other_len)| start + len <= other || other + other_len <= start));
                taken.push((start, len));
            } else {
                let (start, len) = taken.swap_remove(random.usize(..taken.len()));
                free.give_back(start, len);
            }
        }
        taken.into_iter().for_each(|(start, len)| free.give_back(start, len));
        assert_eq!(free.take(LEN), Some(0));
    }
}
