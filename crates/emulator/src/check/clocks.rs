//! Which of a workgroup's accesses to LDS are ordered before which.
//!
//! Each access gets a time, and each thread knows up to when others' accesses are ordered before its own. So the order
//! in which the emulator ran them does not matter, and neither does sharing a wave.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::simd::{LANES, Row, set_bits};

/// For each thread, a time up to which its accesses are known. Threads that learn the same share it.
type Knowledge = Rc<[u32]>;

#[derive(Clone, Default)]
struct Warp {
    /// The last time that all its lanes met.
    together: u32,
    /// For each lane, the last time that it met each other one.
    pairs: [Row; LANES],
    last_fence: u32,
    /// What each lane has learnt through memory since the last barrier, and the time of the last release that it saw.
    learnt: [(Option<Knowledge>, u32); LANES],
}

#[derive(Default)]
pub struct Clocks {
    /// It goes on from one workgroup to the next, so nothing needs clearing.
    pub now: u32,
    /// The last barrier, or the start.
    pub barrier: u32,
    warps: Vec<Warp>,
    /// What was released at each address since then, and when that last changed.
    released: FxHashMap<u32, (Knowledge, u32)>,
}

fn learn(times: &mut [u32], more: &[u32]) {
    times.iter_mut().zip(more).for_each(|(time, more)| *time = (*time).max(*more));
}

/// Each address among the lanes', with the lanes that have it.
#[inline(always)]
fn by_address(mut left: u32, offsets: &Row) -> impl Iterator<Item = (u32, u32)> {
    std::iter::from_fn(move || {
        let address = *offsets.get(left.trailing_zeros() as usize)?;
        let lanes = left & offsets.lanes_where(|other| other == address);
        left &= !lanes;
        Some((address, lanes))
    })
}

impl Clocks {
    pub fn start(&mut self, threads: usize) {
        self.warps.resize(threads.next_multiple_of(2 * LANES) / LANES, Warp::default());
    }

    /// Whether what `other` did at `time` is ordered before what `thread` does now.
    #[inline(always)]
    pub fn covers(&self, time: u32, other: usize, thread: usize) -> bool {
        time <= self.barrier || other == thread && time <= self.now || self.knows(time, other, thread)
    }

    fn knows(&self, time: u32, other: usize, thread: usize) -> bool {
        let (warp, lane) = (&self.warps[thread / LANES], thread % LANES);
        other / LANES == thread / LANES && time <= warp.together.max(warp.pairs[lane][other % LANES])
            || warp.learnt[lane].0.as_ref().is_some_and(|times| time <= times[other])
    }

    pub fn order_all(&mut self) {
        self.barrier = self.now;
        if !self.released.is_empty() {
            self.released.clear();
            self.warps.iter_mut().for_each(|warp| warp.learnt = Default::default());
        }
    }

    /// Lanes of one warp meet, and pass on what each knows. `is_whole` says that they are all that it has.
    pub fn order_lanes(&mut self, index: usize, lanes: u32, is_whole: bool) {
        let each = || set_bits(lanes.into());
        if !self.released.is_empty() {
            let (learnt, mut times) = (&self.warps[index].learnt, vec![0; self.warps.len() * LANES]);
            let first = learnt[lanes.trailing_zeros() as usize % LANES].0.as_ref().map(Rc::as_ptr);
            if each().any(|lane| learnt[lane].0.as_ref().map(Rc::as_ptr) != first) {
                self.gather(index, lanes, &mut times);
                let times = Knowledge::from(times);
                each().for_each(|lane| self.warps[index].learnt[lane].0 = Some(times.clone()));
            }
        }
        let (warp, now) = (&mut self.warps[index], self.now);
        if is_whole {
            return warp.together = now;
        }
        let mut known = Row::from_fn(|lane| if lanes >> lane & 1 != 0 { now } else { 0 });
        each().for_each(|lane| learn(&mut *known, &*warp.pairs[lane]));
        each().for_each(|lane| warp.pairs[lane] = known);
    }

    /// Adds what these lanes have learnt through memory to `times`.
    fn gather(&self, warp: usize, lanes: u32, times: &mut [u32]) {
        let mut last = None;
        for known in set_bits(lanes.into()).filter_map(|lane| self.warps[warp].learnt[lane].0.as_ref()) {
            if last.replace(Rc::as_ptr(known)) != Some(Rc::as_ptr(known)) {
                learn(times, known);
            }
        }
    }

    pub fn fence(&mut self, warp: usize) {
        self.now += 1;
        self.warps[warp].last_fence = self.now;
    }

    /// Whether the warp's atomics release.
    #[inline(always)]
    pub fn has_fenced(&self, warp: usize) -> bool {
        self.warps[warp].last_fence > self.barrier
    }

    /// Lanes leave all that they know at their addresses.
    pub fn release(&mut self, index: usize, lanes: u32, offsets: &Row) {
        if self.now == self.barrier {
            return;
        }
        self.now += 1;
        for (address, lanes) in by_address(lanes, offsets) {
            let earlier = self.released.get(&address).map(|(times, _)| times.to_vec());
            let mut times = earlier.unwrap_or_else(|| vec![0; self.warps.len() * LANES]);
            self.gather(index, lanes, &mut times);
            let (warp, own) = (&self.warps[index], &mut times[index * LANES..][..LANES]);
            learn(own, &[warp.together; LANES]);
            for lane in set_bits(lanes.into()) {
                learn(own, &*warp.pairs[lane]);
                own[lane] = self.now;
            }
            self.released.insert(address, (times.into(), self.now));
        }
    }

    /// Lanes learn what was left at their addresses.
    #[inline(always)]
    pub fn acquire(&mut self, warp: usize, lanes: u32, offsets: &Row) {
        if !self.released.is_empty() {
            by_address(lanes, offsets).for_each(|(address, lanes)| self.acquire_at(warp, lanes, address));
        }
    }

    fn acquire_at(&mut self, warp: usize, lanes: u32, address: u32) {
        let Some((released, when)) = self.released.get(&address) else { return };
        // What the last lane knew before, and knows now.
        let mut last = (None::<Knowledge>, released.clone());
        for lane in set_bits(lanes.into()) {
            let (known, seen) = &mut self.warps[warp].learnt[lane];
            if std::mem::replace(seen, *when) == *when {
                continue;
            }
            if known.as_ref().map(Rc::as_ptr) != last.0.as_ref().map(Rc::as_ptr) {
                let mut times = released.to_vec();
                known.iter().for_each(|known| learn(&mut times, known));
                last = (known.take(), times.into());
            }
            *known = Some(last.1.clone());
        }
    }
}
