//! Checks each memory access before it happens: its bounds and alignment, whether what it reads was written, and races.

use std::ops::Range;

use super::races::Touch;
use super::{Checker, Deed};
use crate::lines::Role;
use crate::memory::{Action, Batch, Bus, Format};
use crate::simd::{LANES, Row, accelerated};
use crate::wave::Wave;
use crate::{Access, FaultKind, Space};

/// A lane's address lies in no memory at all.
pub fn check_miss(checker: &mut Checker, kind: FaultKind, thread: usize, may_be_meant: bool) {
    if !may_be_meant || checker.role != Role::Unknown {
        checker.find(kind, checker.deed(thread), None);
    }
}

/// Returns the lanes that may go ahead.
#[inline(never)]
pub fn check_batch(wave: &Wave, bus: &mut Bus, action: &Action, batch: Batch) -> u32 {
    let batch = &batch;
    let region = (batch.space == Space::Global).then(|| bus.known_region(batch.window.start)).flatten();
    let (allocation, written) = region.map(|region| (region.allocation.clone(), region.written)).unwrap_or_default();
    let Some(checker) = &mut bus.checker else { return batch.lanes };
    accelerated(
        #[inline(always)]
        || {
            let mut check =
                Check { checker, action, batch, first_thread: wave.first_thread(batch.half), lanes: batch.lanes };
            let is_known = matches!(check.checker.role, Role::Access | Role::Atomic);
            match batch.space {
                Space::Global if is_known || action.access() == Access::Write => check.bounds(allocation),
                Space::Lds if is_known => check.bounds(0..check.checker.lds_bytes),
                Space::Scratch if is_known => check.bounds(0..check.checker.scratch_bytes),
                _ => {}
            }
            // Spills take the role of their neighbours, and are not aligned.
            if is_known && batch.space != Space::Scratch {
                check.alignment();
            }
            if let Some(written) = written.filter(|_| check.lanes != 0) {
                check.initialised(written.as_ptr(), is_known);
            }
            if batch.space == Space::Lds {
                check.races(wave, is_known);
            }
            check.lanes
        },
    )
}

struct Check<'a> {
    checker: &'a mut Checker,
    action: &'a Action,
    batch: &'a Batch<'a>,
    first_thread: usize,
    /// Those that are within bounds so far.
    lanes: u32,
}

impl Check<'_> {
    /// Reports the first of `lanes`, if there is one.
    #[inline(always)]
    fn blame(&mut self, lanes: u32, kind: impl FnOnce(u64) -> FaultKind, other: Option<Deed>) {
        if lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            self.checker.find(kind(self.batch.address(lane)), self.checker.deed(self.first_thread + lane), other);
        }
    }

    #[inline(always)]
    fn bounds(&mut self, allowed: Range<u64>) {
        let (Batch { space, origin, offsets, .. }, size, access) =
            (*self.batch, self.action.size(), self.action.access());
        let relative = |address: u64| address.wrapping_sub(origin) as i64;
        let (lowest, highest) =
            (relative(allowed.start).max(0), (relative(allowed.end) - i64::from(size)).min(u32::MAX.into()));
        let inside = match lowest <= highest {
            true => offsets.lanes_where(|offset| offset.wrapping_sub(lowest as u32) <= (highest - lowest) as u32),
            false => 0,
        };
        self.blame(self.lanes & !inside, |address| FaultKind::StrayAccess { address, size, access, space }, None);
        self.lanes &= inside;
    }

    #[inline(always)]
    fn alignment(&mut self) {
        let (Batch { space, origin, offsets, .. }, size, access) =
            (*self.batch, self.action.size(), self.action.access());
        let low_bits = (1 << size.trailing_zeros()) - 1;
        let misaligned = self.lanes & offsets.lanes_where(|offset| offset.wrapping_add(origin as u32) & low_bits != 0);
        self.blame(misaligned, |address| FaultKind::Misaligned { address, size, access, space }, None);
        if let Action::Atomic { .. } = self.action {
            self.lanes &= !misaligned;
        }
    }

    /// `written` has a byte for each byte of the window, and the access is repeated there.
    #[inline(always)]
    fn initialised(&mut self, written: *mut u8, is_known: bool) {
        let (batch, size) = (self.batch, self.action.size());
        let marks = written.wrapping_add(batch.origin.wrapping_sub(batch.window.start) as usize);
        let mut offsets = Row::splat(batch.offsets[self.lanes.trailing_zeros() as usize % LANES]);
        offsets.merge(batch.offsets, self.lanes);
        let (format, mut rows) = (Format::signed(size), [Row::splat(u32::MAX); 4]);
        if is_known && !matches!(self.action, Action::Store { .. }) {
            // SAFETY: the offsets were checked against the window, and `Device` promises as many marks.
            unsafe { format.load(marks, &offsets, &mut rows, u32::MAX) };
            let all = Row::from_fn(|lane| rows[0][lane] & rows[1][lane] & rows[2][lane] & rows[3][lane]);
            self.blame(
                self.lanes & all.lanes_where(|marks| marks != u32::MAX),
                |address| FaultKind::Unwritten { address, size },
                None,
            );
        }
        if self.action.access() == Access::Write {
            // SAFETY: as above.
            unsafe { format.store(marks, &offsets, &[Row::splat(u32::MAX); 4], self.lanes) };
        }
    }

    #[inline(always)]
    fn races(&mut self, wave: &Wave, is_known: bool) {
        let (races, access) = (&mut self.checker.races, self.action.access());
        let (site, is_atomic) = (self.checker.site, self.checker.role == Role::Atomic);
        let touch = Touch {
            offsets: *self.batch.offsets,
            lanes: self.lanes,
            size: self.action.size(),
            warp: self.first_thread / LANES,
            site,
            is_atomic,
        };
        let race = match *self.action {
            _ if !is_known => None,
            Action::Load { .. } => races.read(&touch),
            Action::Store { format, source } => {
                races.write(&touch, &wave.files[self.batch.half][source.into()..], format.shift)
            }
            Action::Atomic { .. } => races.write(&touch, &[], 0),
        };
        let returns_value = matches!(self.action, Action::Load { .. } | Action::Atomic { destination: Some(_), .. });
        if returns_value && self.checker.role != Role::Access {
            // A compiler may let one lane do it for the wave.
            races.acquire(wave.first_thread(0), wave.scalars.wave_size);
        }
        if let Some(race) = race {
            let kind = FaultKind::Race { address: race.address.into(), access, earlier_access: race.earlier_access };
            self.blame(1 << race.lane, |_| kind, Some(race.earlier));
        }
    }
}
