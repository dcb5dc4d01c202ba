//! Warp operations whose mask leaves a thread out, or names one that never comes.

use super::{Checker, Deed};
use crate::FaultKind;
use crate::simd::{LANES, Row, set_bits};

#[derive(Default)]
pub struct Warps {
    /// For each thread, the last operation that it reached.
    arrivals: Vec<u64>,
    /// For each thread, an operation that went on without it, and its mask. That is right only if it has exited.
    missed: Vec<Option<(Deed, u32)>>,
}

impl Warps {
    pub fn start(&mut self, threads: usize) {
        self.arrivals.resize(threads.next_multiple_of(LANES), 0);
        self.missed.clear();
        self.missed.resize(self.arrivals.len(), None);
    }
}

impl Checker {
    /// Lanes reach a warp operation, or without masks a barrier.
    pub(super) fn arrive(&mut self, warp: usize, active: u32, masks: Option<&Row>) {
        // Code that turns all lanes on may name threads that the workgroup lacks.
        let threads = self.position.threads();
        for (lane, thread) in
            set_bits(active.into()).map(|lane| (lane, warp * LANES + lane)).filter(|(_, thread)| *thread < threads)
        {
            if let Some((deed, mask)) = self.warps.missed[thread].take() {
                self.find(FaultKind::MissingThread { mask }, deed, Some(self.deed(thread)));
            }
            if let Some(mask) = masks.map(|masks| masks[lane]).filter(|mask| mask >> lane & 1 == 0) {
                self.find(FaultKind::NotInMask { mask }, self.deed(thread), None);
            }
            self.warps.arrivals[thread] = self.site;
        }
    }

    pub(super) fn meet(&mut self, warp: usize, active: u32, masks: &Row) {
        let mut left = active;
        while left != 0 {
            let first = left.trailing_zeros() as usize;
            let (mask, thread) = (masks[first], warp * LANES + first);
            let present = left & masks.lanes_where(|other| other == mask);
            self.races.order_lanes(warp, present);
            let deed = Deed { thread: thread as u16, site: self.warps.arrivals[thread] };
            set_bits((mask & !active).into())
                .for_each(|lane| self.warps.missed[warp * LANES + lane] = Some((deed, mask)));
            left &= !present;
        }
    }
}
