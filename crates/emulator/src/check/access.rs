//! Checks each memory access before it happens: its bounds and alignment, whether what it reads was written, and races.

use std::ops::Range;
use std::ptr::NonNull;

use super::marks::Marks;
use super::objects::Objects;
use super::races::Touch;
use super::{Checker, Deed};
use crate::lines::Role;
use crate::memory::{Action, Batch, Bus};
use crate::simd::{LANES, accelerated};
use crate::wave::Wave;
use crate::{Access, Device, FaultKind, Space};

/// A lane's address lies in no memory at all.
pub fn check_miss(checker: &mut Checker, device: &dyn Device, kind: FaultKind, thread: usize, may_be_meant: bool) {
    if let FaultKind::StrayAccess { address, space, .. } = kind
        && (!may_be_meant || checker.role != Role::Unknown)
    {
        checker.find(kind, checker.deed(thread), None, checker.objects.nearest(device, space, thread, address));
    }
}

/// Returns the lanes that may go ahead.
#[inline(never)]
pub fn check_batch(wave: &Wave, bus: &mut Bus, action: &Action, batch: &Batch) -> u32 {
    let region = (batch.space == Space::Global).then(|| bus.known_region(batch.window.start)).flatten();
    let (allocation, written) = region.map(|region| (region.allocation.clone(), region.written)).unwrap_or_default();
    let (Some(checker), device) = (&mut bus.checker, bus.device) else { return batch.lanes };
    accelerated(
        #[inline(always)]
        || {
            let is_known = match checker.role {
                Role::Access => true,
                // Code that takes turns may keep an atomic's operands on the stack.
                Role::Atomic | Role::Copy => batch.space != Space::Scratch,
                _ => false,
            };
            let (first_thread, size) = (wave.first_thread(batch.half), action.size());
            let mut check = Check { checker, device, action, batch, first_thread, size, lanes: batch.lanes };
            match batch.space {
                Space::Global if is_known => {
                    check.bounds(|objects, _, address| (objects.in_allocation(device, &allocation, address), u32::MAX))
                }
                Space::Global if action.access() == Access::Write => {
                    check.bounds(|_, _, _| (allocation.clone(), u32::MAX))
                }
                Space::Lds if is_known => check.bounds(|objects, _, address| (objects.in_lds(address), u32::MAX)),
                Space::Scratch if is_known => {
                    check.bounds(|objects, thread, address| objects.on_stack(thread, address))
                }
                _ => {}
            }
            if is_known {
                check.alignment();
                if batch.space != Space::Scratch {
                    check.checker.meetings.note_access(first_thread / LANES, batch.lanes);
                }
            }
            match batch.space {
                _ if check.lanes == 0 => {}
                Space::Global => check.initialised(written, is_known),
                Space::Lds => check.races(wave, is_known),
                Space::Scratch => {}
            }
            check.lanes
        },
    )
}

struct Check<'a> {
    checker: &'a mut Checker,
    device: &'a dyn Device,
    action: &'a Action,
    batch: &'a Batch<'a>,
    first_thread: usize,
    size: u32,
    /// Those that are within bounds so far.
    lanes: u32,
}

impl Check<'_> {
    /// Reports the first of `lanes`, if there is one.
    #[inline(always)]
    fn blame(&mut self, lanes: u32, kind: impl FnOnce(u64) -> FaultKind) {
        if lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            self.report(lane, self.batch.address(lane), kind(self.batch.address(lane)), None);
        }
    }

    #[cold]
    fn report(&mut self, lane: usize, address: u64, kind: FaultKind, other: Option<Deed>) {
        let thread = self.first_thread + lane;
        let object = self.checker.objects.nearest(self.device, self.batch.space, thread, address);
        self.checker.find(kind, self.checker.deed(thread), other, object);
    }

    /// `object` gives what a thread's address lies in, and the lanes that may use it.
    #[inline(always)]
    fn bounds(&mut self, mut object: impl FnMut(&mut Objects, usize, u64) -> (Range<u64>, u32)) {
        let (Batch { space, origin, offsets, .. }, size) = (*self.batch, self.size);
        let (mut left, mut outside) = (self.lanes, 0);
        while left != 0 {
            let first = left.trailing_zeros() as usize % LANES;
            let (allowed, owners) =
                object(&mut self.checker.objects, self.first_thread + first, self.batch.address(first));
            let relative = |address: u64| address.wrapping_sub(origin) as i64;
            let (lowest, highest) =
                (relative(allowed.start).max(0), (relative(allowed.end) - i64::from(size)).min(u32::MAX.into()));
            let inside = match lowest <= highest && !allowed.is_empty() {
                true => offsets.lanes_where(|offset| offset.wrapping_sub(lowest as u32) <= (highest - lowest) as u32),
                false => 0,
            };
            outside |= 1 << first & !(inside & owners);
            left &= !(inside & owners | 1 << first);
        }
        let access = self.action.access();
        self.blame(outside, |address| FaultKind::StrayAccess { address, size, access, space });
        self.lanes &= !outside;
    }

    #[inline(always)]
    fn alignment(&mut self) {
        let (Batch { space, origin, offsets, .. }, size, access) = (*self.batch, self.size, self.action.access());
        let low_bits = (1 << size.trailing_zeros()) - 1;
        let misaligned = self.lanes & offsets.lanes_where(|offset| offset.wrapping_add(origin as u32) & low_bits != 0);
        self.blame(misaligned, |address| FaultKind::Misaligned { address, size, access, space });
        if let Action::Atomic { .. } = self.action {
            self.lanes &= !misaligned;
        }
    }

    #[inline(always)]
    fn initialised(&mut self, written: Option<NonNull<u8>>, is_known: bool) {
        let (batch, size) = (self.batch, self.size);
        // SAFETY: `Device` promises as many marks as the window has bytes.
        let marks = written.map(|written| unsafe { Marks::of(written.as_ptr(), batch, self.lanes, size) });
        if let Some(carried) = &mut self.checker.carried {
            if let Some((lane, address)) = carried.follow(self.first_thread / LANES, self.action, batch, marks) {
                self.report(lane, address, FaultKind::UnwrittenCopy { address }, None);
            }
        } else if let Some(marks) = marks {
            if is_known && !matches!(self.action, Action::Store { .. }) {
                self.blame(marks.unwritten(), |address| FaultKind::Unwritten { address, size });
            }
            if self.action.access() == Access::Write {
                marks.set();
            }
        }
    }

    #[inline(always)]
    fn races(&mut self, wave: &Wave, is_known: bool) {
        let (Checker { races, site, role, .. }, access) = (&mut *self.checker, self.action.access());
        let (offsets, lanes, warp) = (self.batch.offsets, self.lanes, self.first_thread / LANES);
        let touch = Touch {
            lanes,
            size: self.size as u8,
            warp: warp as u8,
            site: *site as u32,
            is_atomic: *role == Role::Atomic,
        };
        let race = match *self.action {
            _ if !is_known => None,
            Action::Load { .. } => races.read(touch, offsets),
            Action::Store { .. } if *role == Role::Copy => races.start_copy(touch, offsets),
            Action::Store { format, source } => {
                races.write(touch, offsets, &wave.files[self.batch.half][source.into()..], format.shift)
            }
            Action::Atomic { .. } => races.write(touch, offsets, &[], 0),
        };
        // Barriers are built from atomics that are not the program's, and release with no note of a fence.
        if !matches!(role, Role::Access | Role::Copy) {
            let releases = match self.action {
                Action::Load { .. } => false,
                Action::Atomic { .. } if !is_known => true,
                _ => is_known && races.clocks.has_fenced(warp),
            };
            if releases {
                races.clocks.release(warp, lanes, offsets);
            }
            if matches!(self.action, Action::Load { .. } | Action::Atomic { destination: Some(_), .. }) {
                races.clocks.acquire(warp, lanes, offsets);
            }
        }
        if let Some(race) = race {
            let address = race.address.into();
            let kind = FaultKind::Race { address, access, earlier_access: race.earlier_access };
            self.report(race.lane, address, kind, Some(race.earlier));
        }
    }
}
