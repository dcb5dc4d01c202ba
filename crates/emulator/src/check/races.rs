//! Races in LDS: two threads' accesses to one byte, at least one a write, that nothing orders.

use super::Deed;
use super::clocks::Clocks;
use crate::Access;
use crate::simd::{LANES, Row, set_bits};

/// The reads that are put off at most, and the copies of a warp that are in flight.
const MAX_LOGGED: usize = 1024;
/// The time of an asynchronous copy until it is waited for, which nothing is ordered after.
const IN_FLIGHT: u32 = u32::MAX;
/// When the time gets here, all is forgotten at the next barrier. At twice as much, that happens at once.
const LATE: u32 = 1 << 30;

/// One instruction's access by the lanes of a warp. It is small enough to travel in registers.
#[derive(Clone, Copy)]
pub struct Touch {
    pub lanes: u32,
    pub size: u8,
    pub warp: u8,
    pub site: u32,
    pub is_atomic: bool,
}

/// One thread's access.
#[derive(Clone, Copy, Default)]
struct Record {
    time: u32,
    site: u32,
    thread: u16,
    is_atomic: bool,
}

/// What was done to a word, or to one byte of it.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Cell {
    write: Record,
    /// Each holds two threads' accesses, if it can of different warps, so that any thread meets another's.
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
struct Cells {
    words: Vec<Cell>,
    /// They stand in for a word from the time that a part of it is accessed, until the next barrier.
    bytes: Vec<[Cell; 4]>,
    split_times: Vec<u32>,
    last_split: u32,
}

/// One warp's asynchronous copies.
#[derive(Clone, Default)]
struct Copies {
    /// Each with its offsets, and the groups that each lane had before it.
    in_flight: Vec<(Touch, Row, Row)>,
    groups: Row,
}

#[derive(Default)]
pub struct Races {
    pub clocks: Clocks,
    last_write: u32,
    cells: Cells,
    /// Most phases between barriers only read. Their reads wait here, with their times, in case a write follows.
    log: Vec<(Touch, u32)>,
    logged_offsets: Vec<Row>,
    copies: Vec<Copies>,
    has_copied: bool,
}

impl Races {
    pub fn start(&mut self, threads: usize, bytes: usize) {
        if std::mem::take(&mut self.has_copied) {
            (0..self.copies.len()).for_each(|warp| self.land(warp, |_, _| u32::MAX));
        }
        self.order_all();
        self.clocks.start(threads);
        self.copies.resize(threads.next_multiple_of(2 * LANES) / LANES, Copies::default());
        self.cells.words.resize(bytes.div_ceil(4), Cell::default());
    }

    pub fn order_all(&mut self) {
        self.clocks.order_all();
        self.log.clear();
        self.logged_offsets.clear();
        if self.clocks.now > LATE {
            self.forget();
        }
    }

    #[cold]
    fn forget(&mut self) {
        let (threads, words) = (self.copies.len() * LANES, self.cells.words.len());
        *self = Self::default();
        self.start(threads, 4 * words);
    }

    #[inline(always)]
    fn tick(&mut self) -> u32 {
        if self.clocks.now > 2 * LATE {
            self.forget();
        }
        self.clocks.now += 1;
        self.clocks.now
    }

    #[inline(always)]
    pub fn read(&mut self, touch: Touch, offsets: &Row) -> Option<Race> {
        let now = self.tick();
        if self.log.len() == MAX_LOGGED {
            self.catch_up();
        }
        self.log.push((touch, now));
        self.logged_offsets.push(*offsets);
        if self.last_write > self.clocks.barrier || self.has_copied { self.find_write(touch, offsets) } else { None }
    }

    #[inline(never)]
    fn find_write(&mut self, touch: Touch, offsets: &Row) -> Option<Race> {
        let (clocks, mut race) = (&self.clocks, None);
        self.cells.each(touch, offsets, clocks, |cell, lane, address| {
            let (read, Cell { write, atomics: [first, second], .. }) = (touch.record(lane, clocks.now), &*cell);
            if let Some(write) = [write, first, second].into_iter().find(|earlier| earlier.clashes_with(&read, clocks))
            {
                race = Some(write.race(address, lane, Access::Write));
            }
        });
        race
    }

    /// `data` holds what a store writes. Storing the value that is already there is harmless among writers.
    pub fn write(&mut self, touch: Touch, offsets: &Row, data: &[Row], shift: u32) -> Option<Race> {
        self.write_at(None, touch, offsets, data, shift)
    }

    #[inline(never)]
    fn write_at(&mut self, time: Option<u32>, touch: Touch, offsets: &Row, data: &[Row], shift: u32) -> Option<Race> {
        self.catch_up();
        self.last_write = self.tick();
        let (clocks, mut race) = (&self.clocks, None);
        let time = time.unwrap_or(clocks.now);
        self.cells.each(touch, offsets, clocks, |cell, lane, (address, size)| {
            let (write, byte) = (touch.record(lane, time), address - offsets[lane]);
            let value = data
                .get(byte as usize / 4)
                .map(|row| row[lane] >> (shift + byte % 4 * 8) & u32::MAX >> (32 - 8 * size));
            let newest = cell.write.time.max(cell.reads[0].time).max(cell.atomics[0].time);
            if newest > clocks.barrier {
                let clashes = |earlier: &&Record| earlier.clashes_with(&write, clocks);
                let is_repeat = match time {
                    IN_FLIGHT => cell.write.thread == write.thread,
                    _ => !write.is_atomic && cell.write.time != IN_FLIGHT && value == Some(cell.value),
                };
                let writes = (!is_repeat).then_some(&cell.write).into_iter().chain(&cell.atomics);
                if let Some(earlier) = writes.into_iter().find(clashes) {
                    race = Some(earlier.race((address, size), lane, Access::Write));
                } else if let Some(read) = cell.reads.iter().find(clashes) {
                    race = Some(read.race((address, size), lane, Access::Read));
                }
            }
            match write.is_atomic {
                true => write.add_to(&mut cell.atomics, clocks),
                false => (cell.write, cell.value) = (write, value.unwrap_or_default()),
            }
        });
        race
    }

    #[inline(always)]
    fn catch_up(&mut self) {
        for ((touch, time), offsets) in self.log.iter().zip(&self.logged_offsets) {
            let clocks = &self.clocks;
            self.cells.each(*touch, offsets, clocks, |cell, lane, _| {
                touch.record(lane, *time).add_to(&mut cell.reads, clocks)
            });
        }
        self.log.clear();
        self.logged_offsets.clear();
    }

    /// An asynchronous copy may write at any time until its thread waits for it.
    pub fn start_copy(&mut self, touch: Touch, offsets: &Row) -> Option<Race> {
        if self.copies[usize::from(touch.warp)].in_flight.len() == MAX_LOGGED {
            self.land(usize::from(touch.warp), |_, _| u32::MAX);
        }
        let race = self.write_at(Some(IN_FLIGHT), touch, offsets, &[], 0);
        let copies = &mut self.copies[usize::from(touch.warp)];
        copies.in_flight.push((touch, *offsets, copies.groups));
        self.has_copied = true;
        race
    }

    pub fn commit(&mut self, warp: usize, lanes: u32) {
        let groups = &mut self.copies[warp].groups;
        *groups = Row::from_fn(|lane| groups[lane].wrapping_add(lanes >> lane & 1));
    }

    /// Lanes wait for all but their last `left` groups.
    pub fn wait(&mut self, warp: usize, lanes: u32, left: u32) {
        self.land(warp, |now, then| {
            lanes & Row::from_fn(|lane| now[lane].wrapping_sub(then[lane])).lanes_where(|age| age > left)
        });
    }

    /// `lanes` says whose copy ends, from the groups that there are and that there were before it.
    fn land(&mut self, warp: usize, lanes: impl Fn(&Row, &Row) -> u32) {
        self.last_write = self.tick();
        let (Copies { in_flight, groups }, Cells { words, bytes, .. }) = (&mut self.copies[warp], &mut self.cells);
        in_flight.retain_mut(|(touch, offsets, before)| {
            let landed = touch.lanes & lanes(groups, before);
            for offset in set_bits(landed.into()).map(|lane| offsets[lane] as usize) {
                let indices = offset / 4..(offset + usize::from(touch.size)).div_ceil(4);
                for (index, word) in indices.clone().zip(&mut words[indices]) {
                    let cells = bytes.get_mut(index).into_iter().flatten().chain([word]);
                    cells
                        .filter(|cell| cell.write.time == IN_FLIGHT)
                        .for_each(|cell| cell.write.time = self.last_write);
                }
            }
            touch.lanes &= !landed;
            touch.lanes != 0
        });
    }
}

impl Cells {
    /// Calls `visit(cell, lane, (address, size))` for each cell that a lane touches.
    #[inline(always)]
    fn each(
        &mut self,
        touch: Touch,
        offsets: &Row,
        clocks: &Clocks,
        mut visit: impl FnMut(&mut Cell, usize, (u32, u32)),
    ) {
        let has_splits = self.last_split > clocks.barrier;
        for lane in set_bits(touch.lanes.into()).map(|lane| lane % LANES) {
            let (mut address, end) = (offsets[lane], offsets[lane] + u32::from(touch.size));
            while address < end {
                let index = address as usize / 4;
                let is_whole = (offsets[lane] | u32::from(touch.size)).is_multiple_of(4)
                    && !(has_splits && self.split_times[index] > clocks.barrier);
                let (cell, size) = match is_whole {
                    true => (&mut self.words[index], 4),
                    false => (&mut self.split(index, clocks)[address as usize % 4], 1),
                };
                visit(cell, lane, (address, size));
                address += size;
            }
        }
    }

    #[inline(always)]
    fn split(&mut self, index: usize, clocks: &Clocks) -> &mut [Cell; 4] {
        if self.bytes.len() < self.words.len() {
            self.bytes.resize(self.words.len(), Default::default());
            self.split_times.resize(self.words.len(), 0);
        }
        if self.split_times[index] <= clocks.barrier {
            let word = self.words[index];
            self.bytes[index] = word.value.to_le_bytes().map(|byte| Cell { value: byte.into(), ..word });
            (self.split_times[index], self.last_split) = (clocks.now, clocks.now);
        }
        &mut self.bytes[index]
    }
}

impl Touch {
    #[inline(always)]
    fn record(&self, lane: usize, time: u32) -> Record {
        Record {
            time,
            site: self.site,
            thread: (usize::from(self.warp) * LANES + lane) as u16,
            is_atomic: self.is_atomic,
        }
    }
}

impl Record {
    #[inline(always)]
    fn add_to(self, pair: &mut [Self; 2], clocks: &Clocks) {
        let is_stranger = |other: Self| other.time > clocks.barrier && (other.thread ^ self.thread) >= LANES as u16;
        if pair[0].thread != self.thread && (is_stranger(pair[0]) || !is_stranger(pair[1])) {
            pair[1] = pair[0];
        }
        pair[0] = self;
    }

    #[inline(always)]
    fn clashes_with(&self, later: &Self, clocks: &Clocks) -> bool {
        !(clocks.covers(self.time, self.thread.into(), later.thread.into()) || self.is_atomic && later.is_atomic)
    }

    #[cold]
    fn race(&self, (address, _): (u32, u32), lane: usize, earlier_access: Access) -> Race {
        Race { address, lane, earlier: Deed { thread: self.thread, site: self.site }, earlier_access }
    }
}
