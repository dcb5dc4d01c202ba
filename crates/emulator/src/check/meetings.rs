//! Barriers and warp operations whose mask leaves a thread out, or that a thread does not come to.
//!
//! A thread need not come if it exits. It is missing if it goes on to another meeting, or if it overtakes the others:
//! it passes a join that they pass only afterwards. To be missing from a warp operation it must also access memory then,
//! since right programs let lanes with nothing more to do skip one.

use rustc_hash::FxHashMap;

use super::{Checker, Deed};
use crate::FaultKind;
use crate::simd::{LANES, Row, set_bits};

#[derive(Clone, Default)]
struct Warp {
    /// The lanes that the workgroup has.
    lanes: u32,
    /// For each, the last operation or barrier that it reached.
    sites: Row,
    /// The lanes that wait at a barrier.
    waiting: u32,
    /// Those that a warp operation went on without, and those that a barrier did.
    absent: [u32; 2],
    /// For each, the time of its last access outside the stack.
    accesses: Row,
}

/// How often each lane of a warp has passed a join, and when it last did.
#[derive(Clone, Default)]
struct Passes {
    counts: Row,
    times: Row,
}

/// A meeting that went on without some lanes.
struct Absence {
    deed: Deed,
    /// `None` for a barrier.
    mask: Option<u32>,
    warp: usize,
    lanes: u32,
    /// How often the thread of `deed` had passed each join.
    passes: FxHashMap<u32, u32>,
}

#[derive(Default)]
pub struct Meetings {
    warps: Vec<Warp>,
    /// The first thread at a barrier that all must reach in one place, and the number of that place.
    barrier: Option<(Deed, u32)>,
    absences: Vec<Absence>,
    /// For each join and warp. An odd join follows a barrier.
    passes: FxHashMap<u32, Vec<Passes>>,
    /// The joins that warps have passed so far.
    now: u32,
}

impl Meetings {
    pub fn start(&mut self, threads: usize) {
        let lanes = |warp: usize| !u32::MAX.unbounded_shl(threads.saturating_sub(warp * LANES) as u32);
        self.warps.resize(threads.next_multiple_of(2 * LANES) / LANES, Warp::default());
        for (index, warp) in self.warps.iter_mut().enumerate() {
            (warp.lanes, warp.waiting, warp.absent, warp.accesses) = (lanes(index), 0, [0; 2], Row::default());
        }
        (self.barrier, self.now) = (None, 0);
        self.absences.clear();
        self.passes.values_mut().for_each(|rows| rows.clear());
    }

    #[inline(always)]
    pub fn pass_join(&mut self, warp: usize, lanes: u32, join: u32) {
        let warps = self.passes.entry(join).or_default();
        warps.resize(self.warps.len(), Passes::default());
        let Passes { counts, times } = &mut warps[warp];
        self.now = self.now.saturating_add(1);
        *counts = Row::from_fn(|lane| counts[lane].wrapping_add(lanes >> lane & 1));
        times.merge(&Row::splat(self.now), lanes);
    }

    #[inline(always)]
    pub fn note_access(&mut self, warp: usize, lanes: u32) {
        if self.now != 0 {
            self.warps[warp].accesses.merge(&Row::splat(self.now), lanes);
        }
    }

    fn passes_of(warps: &[Passes], thread: usize) -> u32 {
        warps.get(thread / LANES).map_or(0, |passes| passes.counts[thread % LANES])
    }

    fn has_overtaken(&self, absence: &Absence, lane: usize) -> bool {
        let (warp, is_barrier) = (absence.warp, absence.mask.is_none());
        self.passes.iter().filter(|(join, _)| *join % 2 == u32::from(is_barrier)).any(|(join, warps)| {
            let both =
                Self::passes_of(warps, warp * LANES + lane).min(Self::passes_of(warps, absence.deed.thread.into()));
            both > absence.passes.get(join).copied().unwrap_or(0)
                && (is_barrier || self.warps[warp].accesses[lane] >= warps[warp].times[lane])
        })
    }

    #[inline(always)]
    fn note_absence(&mut self, deed: Deed, mask: Option<u32>, warp: usize, lanes: u32) {
        let absent = &mut self.warps[warp].absent[usize::from(mask.is_none())];
        let lanes = lanes & !*absent;
        if lanes != 0 {
            *absent |= lanes;
            let passes = self.passes.iter().map(|(join, rows)| (*join, Self::passes_of(rows, deed.thread.into())));
            self.absences.push(Absence { deed, mask, warp, lanes, passes: passes.collect() });
        }
    }
}

impl Absence {
    fn kind(&self) -> FaultKind {
        self.mask.map_or(FaultKind::SkippedBarrier, |mask| FaultKind::MissingThread { mask })
    }
}

impl Checker {
    /// Lanes that a meeting went on without turn up at `sites`, which is a barrier or a warp operation.
    #[inline(always)]
    fn turn_up(&mut self, warp: usize, lanes: u32, is_barrier: bool) {
        let Warp { absent: [from_operation, from_barrier], .. } = self.meetings.warps[warp];
        if lanes & (from_operation | if is_barrier { from_barrier } else { 0 }) != 0 {
            self.report_absences(warp, lanes, is_barrier);
        }
    }

    #[cold]
    fn report_absences(&mut self, warp: usize, lanes: u32, is_barrier: bool) {
        let is_over = |it: &mut Absence| it.warp == warp && it.lanes & lanes != 0 && (is_barrier || it.mask.is_some());
        for absence in self.meetings.absences.extract_if(.., is_over).collect::<Vec<_>>() {
            let (lane, state) = ((absence.lanes & lanes).trailing_zeros() as usize, &mut self.meetings.warps[warp]);
            state.absent[usize::from(absence.mask.is_none())] &= !absence.lanes;
            let other = Deed { thread: (warp * LANES + lane) as u16, site: state.sites[lane] };
            self.find(absence.kind(), absence.deed, Some(other), None);
        }
    }

    #[inline(always)]
    pub(super) fn arrive(&mut self, warp: usize, active: u32, masks: &Row) {
        self.meetings.warps[warp].sites.merge(&Row::splat(self.site as u32), active);
        self.turn_up(warp, active, false);
        let outside = active & Row::from_fn(|lane| masks[lane] & Row::LANE_BITS[lane]).lanes_where(|own| own == 0);
        if let Some(lane) = set_bits(outside.into()).next() {
            self.find(FaultKind::NotInMask { mask: masks[lane] }, self.deed(warp * LANES + lane), None, None);
        }
    }

    #[inline(always)]
    pub(super) fn meet(&mut self, warp: usize, active: u32, masks: &Row, orders: bool) {
        self.turn_up(warp, active, false);
        let mut left = active;
        while left != 0 {
            let (first, state) = (left.trailing_zeros() as usize % LANES, &self.meetings.warps[warp]);
            let (mask, waiting) = (masks[first], state.waiting);
            let present = left & masks.lanes_where(|other| other == mask);
            if orders {
                self.races.clocks.order_lanes(warp, present, present == state.lanes);
            }
            let (deed, missing) = (
                Deed { thread: (warp * LANES + first) as u16, site: state.sites[first] },
                mask & state.lanes & !present,
            );
            self.meetings.note_absence(deed, Some(mask), warp, missing);
            self.turn_up(warp, missing & (waiting | active), false);
            left &= !present;
        }
    }

    /// `place` is 0 for a barrier that threads may reach in several places.
    #[inline(always)]
    pub(super) fn reach_barrier(&mut self, warp: usize, active: u32, place: u32) {
        let (deed, state) =
            (self.deed(warp * LANES + active.trailing_zeros() as usize), &mut self.meetings.warps[warp]);
        state.sites.merge(&Row::splat(deed.site), active);
        state.waiting |= active;
        self.turn_up(warp, active, true);
        if place != 0 {
            let (first, first_place) = *self.meetings.barrier.get_or_insert((deed, place));
            if place != first_place {
                self.find(FaultKind::SkippedBarrier, first, Some(deed), None);
            }
        }
    }

    /// Runs as the hardware's barrier opens, which need not be one of the program's.
    pub(super) fn count_barrier(&mut self) {
        let meetings = &mut self.meetings;
        let Some((index, first)) = meetings.warps.iter().enumerate().find(|(_, warp)| warp.waiting != 0) else {
            return;
        };
        let lane = first.waiting.trailing_zeros() as usize;
        let deed = Deed { thread: (index * LANES + lane) as u16, site: first.sites[lane] };
        for warp in 0..meetings.warps.len() {
            let missing = meetings.warps[warp].lanes & !std::mem::take(&mut meetings.warps[warp].waiting);
            meetings.note_absence(deed, None, warp, missing);
        }
        meetings.barrier = None;
    }

    /// Runs when the workgroup has ended.
    pub(super) fn judge_absences(&mut self) {
        for absence in std::mem::take(&mut self.meetings.absences) {
            if set_bits(absence.lanes.into()).any(|lane| self.meetings.has_overtaken(&absence, lane)) {
                self.find(absence.kind(), absence.deed, None, None);
            }
        }
    }
}
