//! Writes that a running kernel would not see.
//!
//! A GPU caches its own coarse-grained memory until a kernel ends, and peers write past that cache. On some GPUs
//! copy engines do too.

use parking_lot::Mutex;

/// The most words that are followed for one dispatch.
const MAX_WORDS: usize = 32;

struct Word {
    poller: usize,
    address: u64,
    is_stale: bool,
}

static POLLED: Mutex<Vec<Word>> = Mutex::new(Vec::new());

/// The words that one dispatch polls. It is known by its address.
#[derive(Default)]
pub struct Poller(#[expect(dead_code, reason = "a size gives it an address of its own")] u8);

impl Poller {
    fn id(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    /// Whether the word was written from outside since the first time that this was asked.
    pub fn is_stale(&self, address: u64) -> bool {
        let (mut words, poller) = (POLLED.lock(), self.id());
        if let Some(word) = words.iter().find(|word| (word.poller, word.address) == (poller, address)) {
            return word.is_stale;
        }
        if words.iter().filter(|word| word.poller == poller).count() < MAX_WORDS {
            words.push(Word { poller, address, is_stale: false });
        }
        false
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        POLLED.lock().retain(|word| word.poller != self.id());
    }
}

/// A peer or a copy engine is about to write a range.
pub fn note_outside_write(start: u64, len: u64) {
    POLLED.lock().iter_mut().for_each(|word| word.is_stale |= word.address.wrapping_sub(start) < len);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_write_to_a_word_that_is_being_polled_is_missed() {
        let poller = Poller::default();
        note_outside_write(8, 4);
        assert!(!poller.is_stale(8));
        note_outside_write(0, 8);
        assert!(!poller.is_stale(8));
        note_outside_write(4, 8);
        assert!(poller.is_stale(8) && !Poller::default().is_stale(8));
    }
}
