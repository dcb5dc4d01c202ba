//! Races in LDS: two threads' accesses to one byte, at least one a write, that nothing orders.
//!
//! Each access gets a time, and each thread knows up to when others' accesses are ordered before its own. So the order
//! in which the emulator ran them does not matter, and neither does sharing a wave.

use super::Deed;
use crate::Access;
use crate::simd::{LANES, Row, set_bits};

/// The reads that are put off at most.
const MAX_LOGGED: usize = 1024;

/// One instruction's access by the lanes of a warp.
#[derive(Clone, Copy)]
pub struct Touch {
    pub offsets: Row,
    pub lanes: u32,
    pub size: u32,
    pub warp: usize,
    pub site: u64,
    pub is_atomic: bool,
}

/// One thread's access to a word.
#[derive(Clone, Copy, Default)]
struct Record {
    time: u64,
    site: u64,
    thread: u16,
    /// One bit for each byte.
    bytes: u8,
    is_atomic: bool,
}

#[derive(Clone, Copy, Default)]
struct Word {
    write: Record,
    /// Each holds two threads' accesses, so that any thread meets another's.
    reads: [Record; 2],
    atomics: [Record; 2],
    /// What `write` left.
    value: u32,
}

pub struct Race {
    pub address: u32,
    pub lane: usize,
    pub earlier: Deed,
    pub earlier_access: Access,
}

#[derive(Default)]
struct Clocks {
    /// The last barrier, or the start.
    barrier: u64,
    /// For each thread, the last time that it may have synchronised with any other.
    with_all: Vec<u64>,
    /// For each thread, the last time that it synchronised with each lane of its warp.
    with_lanes: Vec<[u64; LANES]>,
    /// For each warp, the last time that all its lanes did.
    within_warp: Vec<u64>,
}

impl Clocks {
    /// Whether a record is ordered before what `thread` does now.
    #[inline(always)]
    fn covers(&self, record: &Record, thread: usize) -> bool {
        let (other, time) = (usize::from(record.thread), record.time);
        time <= self.barrier
            || other == thread
            || time <= self.with_all[thread]
            || other / LANES == thread / LANES
                && time <= self.within_warp[thread / LANES].max(self.with_lanes[thread][other % LANES])
    }
}

#[derive(Default)]
pub struct Races {
    /// It goes on from one workgroup to the next, so nothing needs clearing.
    now: u64,
    last_write: u64,
    clocks: Clocks,
    words: Vec<Word>,
    /// Most phases between barriers only read. Their reads wait here, with their times, in case a write follows.
    log: Vec<(Touch, u64)>,
}

impl Races {
    pub fn start(&mut self, threads: usize, bytes: usize) {
        let threads = threads.next_multiple_of(2 * LANES);
        self.clocks.with_all.resize(threads, 0);
        self.clocks.with_lanes.resize(threads, [0; LANES]);
        self.clocks.within_warp.resize(threads / LANES, 0);
        self.words.resize(bytes.div_ceil(4), Word::default());
        self.order_all();
    }

    pub fn order_all(&mut self) {
        self.clocks.barrier = self.now;
        self.log.clear();
    }

    /// These threads read LDS in a way that may synchronise, as barriers built from atomics do. With whom is not known.
    pub fn acquire(&mut self, first_thread: usize, count: usize) {
        self.clocks.with_all[first_thread..][..count].fill(self.now);
    }

    /// Lanes of one warp meet, and pass on what each knows.
    pub fn order_lanes(&mut self, warp: usize, lanes: u32) {
        let Clocks { with_all, with_lanes, within_warp, .. } = &mut self.clocks;
        let threads = || set_bits(lanes.into()).map(|lane| warp * LANES + lane);
        let latest = threads().map(|thread| with_all[thread]).max().unwrap_or(0);
        threads().for_each(|thread| with_all[thread] = latest);
        if lanes == u32::MAX {
            return within_warp[warp] = self.now;
        }
        let mut known: [u64; LANES] = std::array::from_fn(|lane| if lanes >> lane & 1 != 0 { self.now } else { 0 });
        for thread in threads() {
            known.iter_mut().zip(with_lanes[thread]).for_each(|(known, time)| *known = time.max(*known));
        }
        threads().for_each(|thread| with_lanes[thread] = known);
    }

    #[inline(always)]
    pub fn read(&mut self, touch: &Touch) -> Option<Race> {
        self.now += 1;
        if self.log.len() == MAX_LOGGED {
            self.catch_up();
        }
        self.log.push((*touch, self.now));
        let mut race = None;
        if self.last_write > self.clocks.barrier {
            touch.each_word(self.now, |index, lane, _, read| {
                let Word { write, atomics: [first, second], .. } = &self.words[index];
                let clashes =
                    |earlier: &&Record| !self.clocks.covers(earlier, read.thread.into()) && earlier.clashes_with(&read);
                if let Some(write) = [write, first, second].into_iter().find(clashes) {
                    race = Some(write.race(index, lane, Access::Write));
                }
            });
        }
        race
    }

    /// `data` holds what a store writes. Storing the value that is already there is harmless among writers.
    #[inline(always)]
    pub fn write(&mut self, touch: &Touch, data: &[Row], shift: u32) -> Option<Race> {
        self.catch_up();
        self.now += 1;
        self.last_write = self.now;
        let mut race = None;
        touch.each_word(self.now, |index, lane, part, write| {
            let word = &mut self.words[index];
            let clashes =
                |earlier: &Record| !self.clocks.covers(earlier, write.thread.into()) && earlier.clashes_with(&write);
            let value = data.get(part).map_or(0, |row| row[lane] >> shift & u32::MAX >> (32 - 8 * touch.size.min(4)));
            let is_repeat = || !write.is_atomic && (word.write.bytes, word.value) == (write.bytes, value);
            if clashes(&word.write) && !is_repeat() {
                race = Some(word.write.race(index, lane, Access::Write));
            } else if let Some(atomic) = word.atomics.iter().find(|atomic| clashes(atomic)) {
                race = Some(atomic.race(index, lane, Access::Write));
            } else if let Some(read) = word.reads.iter().find(|read| clashes(read)) {
                race = Some(read.race(index, lane, Access::Read));
            }
            if write.is_atomic { write.add_to(&mut word.atomics) } else { (word.write, word.value) = (write, value) }
        });
        race
    }

    #[inline(never)]
    fn catch_up(&mut self) {
        for (touch, time) in self.log.drain(..) {
            touch.each_word(time, |index, _, _, read| read.add_to(&mut self.words[index].reads));
        }
    }
}

impl Touch {
    /// Calls `visit(word's index, lane, word within the access, record)`.
    #[inline(always)]
    fn each_word(&self, time: u64, mut visit: impl FnMut(usize, usize, usize, Record)) {
        for lane in set_bits(self.lanes.into()) {
            let (offset, thread) = (self.offsets[lane % LANES], (self.warp * LANES + lane) as u16);
            let bytes = (((1 << self.size.min(4)) - 1) << (offset % 4) & 0xf) as u8;
            for part in 0..self.size.div_ceil(4) as usize {
                visit(
                    offset as usize / 4 + part,
                    lane,
                    part,
                    Record { time, site: self.site, thread, bytes, is_atomic: self.is_atomic },
                );
            }
        }
    }
}

impl Record {
    #[inline(always)]
    fn add_to(self, pair: &mut [Self; 2]) {
        if pair[0].thread != self.thread {
            pair[1] = pair[0];
        }
        pair[0] = self;
    }

    #[inline(always)]
    fn clashes_with(&self, other: &Self) -> bool {
        self.bytes & other.bytes != 0 && !(self.is_atomic && other.is_atomic)
    }

    #[cold]
    fn race(&self, index: usize, lane: usize, earlier_access: Access) -> Race {
        let address = 4 * index as u32 + self.bytes.trailing_zeros();
        Race { address, lane, earlier: Deed { thread: self.thread, site: self.site }, earlier_access }
    }
}
