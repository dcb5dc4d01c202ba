//! Checks the addresses of 32 lanes and moves their data, for every address space.

use std::ops::Range;

use super::atomic::Atomic;
use super::bus::{Bus, Window};
use super::format::Format;
use crate::instruction::{LaneFault, Outcome};
use crate::simd::{LANES, Row, set_bits};
use crate::syntax::{Decoded, Operand, Statement, unsupported};
use crate::wave::{RegisterFile, Wave};
use crate::{Access, FaultKind, PRIVATE_APERTURE, Reach, SHARED_APERTURE, Space, check};

/// The hardware reads 0 beyond a workgroup's LDS, and AMD's matrix kernels aim there on purpose. An address that is
/// only a little too high, or negative, is a mistake.
const FAR_BEYOND_LDS: Range<u64> = 1 << 20..1 << 31;

/// What an instruction does at each lane's address. A coherent load bypasses the compute unit's cache.
#[derive(Clone, Copy)]
pub enum Action {
    Load { format: Format, destination: u16, is_coherent: bool },
    Store { format: Format, source: u16 },
    Atomic { atomic: Atomic, data: [u16; 2], destination: Option<u16> },
}

impl Action {
    /// For a vector memory instruction. `data` is the register that it stores or loads.
    pub fn decode(statement: &mut Statement, data: Operand, returned: Option<Operand>) -> Decoded<Self> {
        let words: Vec<_> = statement.name.split('_').skip(1).collect();
        let (is_coherent, data) = (statement.take_cache_policy(), data.vector()?);
        let [verb, rest @ ..] = &words[..] else { return unsupported(statement.name) };
        match (*verb, Format::parse(statement.arch, rest), Atomic::parse(rest)) {
            (_, Some(Format { size: 32.., .. }), _) => unsupported(statement.name),
            ("load", Some(format), _) => Ok(Self::Load { format, destination: data, is_coherent }),
            ("store", Some(format), _) => Ok(Self::Store { format, source: data }),
            ("atomic", _, Some(atomic)) => {
                let second = if atomic.has_second { data + atomic.size as u16 / 4 } else { data };
                Ok(Self::Atomic {
                    atomic,
                    data: [data, second],
                    destination: returned.map(Operand::vector).transpose()?,
                })
            }
            _ => unsupported(statement.name),
        }
    }

    /// Gives 0 to lanes whose access does not take place.
    #[inline(always)]
    pub fn skip(&self, file: &mut RegisterFile, lanes: u32) {
        match *self {
            _ if lanes == 0 => {}
            Self::Load { format, destination, .. } => format.broadcast([0; 4], &mut file[destination.into()..], lanes),
            Self::Atomic { atomic, destination: Some(register), .. } => {
                Format::signed(atomic.size).broadcast([0; 4], &mut file[register.into()..], lanes);
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub fn size(&self) -> u32 {
        match self {
            Self::Load { format, .. } | Self::Store { format, .. } => format.size,
            Self::Atomic { atomic, .. } => atomic.size,
        }
    }

    #[inline(always)]
    pub fn access(&self) -> Access {
        if matches!(self, Self::Load { .. }) { Access::Read } else { Access::Write }
    }
}

/// Where the lanes of half a wave go: `base`, plus each lane's two words.
#[derive(Clone, Copy)]
pub struct Addresses<'rows> {
    /// `None` for flat addresses, whose high word chooses the space before `base` is added.
    pub space: Option<Space>,
    pub base: u64,
    pub low: &'rows Row,
    pub high: Option<&'rows Row>,
    /// Lanes 0 to 31, or 32 to 63.
    pub half: usize,
    pub active: u32,
    /// Accesses with the same hint often go to the same region.
    pub hint: usize,
}

/// Lanes whose accesses all lie in one window. Each one's address is `origin` plus its offset.
#[derive(Clone, Copy)]
pub struct Batch<'rows> {
    pub space: Space,
    pub window: Window,
    pub origin: u64,
    pub offsets: &'rows Row,
    pub half: usize,
    /// Not zero.
    pub lanes: u32,
}

/// Performs `action` for the active lanes: those that share a window with the first, and so on.
#[target_feature(enable = "avx2,bmi1,bmi2")]
#[inline(never)]
fn serve_all(wave: &mut Wave, bus: &mut Bus, action: &Action, addresses: &Addresses) -> Outcome {
    let mut active = addresses.active;
    while active != 0 {
        serve_first(wave, bus, action, *addresses, &mut active)?;
    }
    Ok(())
}

/// For any access, of any number of lanes.
#[inline(always)]
pub fn transfer(wave: &mut Wave, bus: &mut Bus, action: &Action, addresses: &Addresses) -> Outcome {
    // SAFETY: `host_is_supported` was checked.
    unsafe { serve_all(wave, bus, action, addresses) }
}

/// The same for at least one lane, in a step that knows the space and the kind of action. It gets a copy of the first
/// round, which nearly always serves all. Rare paths get copies of values, so that those can stay in registers.
#[inline(always)]
pub fn transfer_inline(wave: &mut Wave, bus: &mut Bus, action: Action, addresses: Addresses) -> Outcome {
    let mut active = addresses.active;
    serve_first(wave, bus, &action, addresses, &mut active)?;
    if active == 0 { Ok(()) } else { transfer(wave, bus, &{ action }, &Addresses { active, ..addresses }) }
}

/// Takes the lanes that it serves out of `active`.
#[inline(always)]
fn serve_first(wave: &mut Wave, bus: &mut Bus, action: &Action, addresses: Addresses, active: &mut u32) -> Outcome {
    let Addresses { space, base, low, high, half, hint, .. } = addresses;
    let first = active.trailing_zeros() as usize % LANES;
    let (upper, mut lanes) = match high {
        Some(high) => (u64::from(high[first]) << 32, *active & high.lanes_where(|word| word == high[first])),
        None => (0, *active),
    };
    let space = space.unwrap_or(match upper {
        SHARED_APERTURE => Space::Lds,
        PRIVATE_APERTURE => Space::Scratch,
        _ => Space::Global,
    });
    // Addresses in LDS and scratch wrap at 32 bits.
    let (origin, added) = if space == Space::Global { (upper.wrapping_add(base), 0) } else { (0, base as u32) };
    let offsets = Row::from_fn(|lane| low[lane].wrapping_add(added));
    let first_offset = u64::from(low[first].wrapping_add(added));
    let address = origin.wrapping_add(first_offset);
    let window = match space {
        Space::Global => {
            bus.likely_window(address, hint).filter(|window| window.writable || action.access() == Access::Read)
        }
        Space::Lds => Some((size_of_val(&bus.lds[..]), &mut bus.lds)).map(|(len, lds)| Window::onto(lds, len)),
        Space::Scratch => Some(Window::onto(&mut wave.scratch, wave.scratch_bytes)),
    };
    let room = |window: Window| {
        let before = address.wrapping_sub(window.start);
        Some((window, before, window.len.checked_sub(action.size().into())?.checked_sub(before)?))
    };
    let Some((window, before, after)) = window.and_then(room) else {
        *active &= *active - 1;
        return miss(wave, bus, &{ *action }, space, address, half * LANES + first);
    };
    let lowest = first_offset.saturating_sub(before) as u32;
    let span = (first_offset + after).min(u32::MAX.into()) as u32 - lowest;
    lanes &= offsets.lanes_where(|offset| offset.wrapping_sub(lowest) <= span);
    *active &= !lanes;
    let batch = |lanes| Batch { space, window, origin, offsets: &offsets, half, lanes };
    if bus.checker.is_some() {
        let allowed = check::check_batch(wave, bus, &{ *action }, &batch(lanes));
        if allowed != lanes {
            skip(wave, *action, half, std::mem::replace(&mut lanes, allowed) & !allowed);
        }
    }
    if lanes == 0 { Ok(()) } else { batch(lanes).perform(wave, bus, action) }
}

#[cold]
fn skip(wave: &mut Wave, action: Action, half: usize, lanes: u32) {
    action.skip(&mut wave.files[half], lanes);
}

/// One lane's address lies in no window.
#[cold]
fn miss(wave: &mut Wave, bus: &mut Bus, action: &Action, space: Space, address: u64, lane: usize) -> Outcome {
    let kind = FaultKind::StrayAccess { address, size: action.size(), access: action.access(), space };
    let may_be_meant = (space, action.access()) == (Space::Lds, Access::Read) && FAR_BEYOND_LDS.contains(&address);
    match &mut bus.checker {
        Some(checker) => check::check_miss(checker, bus.device, kind, wave.first_thread(0) + lane, may_be_meant),
        None if may_be_meant => {}
        None => return Err(LaneFault::new(kind, Some(lane))),
    }
    action.skip(&mut wave.files[lane / LANES], 1 << (lane % LANES));
    Ok(())
}

impl Batch<'_> {
    #[inline(always)]
    fn first(&self) -> usize {
        self.lanes.trailing_zeros() as usize % LANES
    }

    #[inline(always)]
    pub fn address(&self, lane: usize) -> u64 {
        self.origin.wrapping_add(self.offsets[lane].into())
    }

    /// The address of every lane, if they share one.
    #[inline(always)]
    fn only_address(&self) -> Option<u64> {
        let first = self.offsets[self.first()];
        (self.offsets.lanes_where(|offset| offset != first) & self.lanes == 0).then(|| self.address(self.first()))
    }

    #[inline(always)]
    fn perform(&self, wave: &mut Wave, bus: &mut Bus, action: &Action) -> Outcome {
        let Self { space, window, half, lanes, .. } = *self;
        let mut shared_address = None;
        if space == Space::Global {
            shared_address = self.only_address();
            let size = action.size();
            match (*action, shared_address) {
                (Action::Load { format, destination, is_coherent: false }, Some(address)) => {
                    let words = bus.vector_cache.load(&window, address, size);
                    format.broadcast(words, &mut wave.files[half][destination.into()..], lanes);
                    return Ok(());
                }
                (Action::Load { is_coherent: false, .. }, _) => shared_address = None,
                (_, Some(address)) => bus.vector_cache.evict(address..address + u64::from(size)),
                (_, None) => bus.vector_cache.evict(window.start..window.start + window.len),
            }
            if window.reach == Reach::Peer && action.access() == Access::Write {
                self.note_peer_writes(bus, size);
            }
        }

        // Inactive lanes go where the first does, so that a load needs no test for each lane.
        let stride = if space == Space::Scratch { wave.scratch_bytes as u32 } else { 0 };
        let mut offsets = self.offsets;
        let mut adjusted;
        if lanes != u32::MAX || stride != 0 {
            adjusted = Row::splat(self.offsets[self.first()]);
            adjusted.merge(self.offsets, lanes);
            adjusted = Row::from_fn(|lane| adjusted[lane] + (half * LANES + lane) as u32 * stride);
            offsets = &adjusted;
        }
        let host = window.host.wrapping_add(self.origin.wrapping_sub(window.start) as usize);
        match *action {
            Action::Load { format, destination, is_coherent } => {
                // SAFETY: every offset was checked against the window.
                unsafe { format.load(host, offsets, &mut wave.files[half][destination.into()..], lanes) };
                wave.activity.polled |= is_coherent && space != Space::Scratch;
            }
            Action::Store { format, source } => {
                // SAFETY: every offset was checked against the window, which is writable.
                unsafe { format.store(host, offsets, &wave.files[half][source.into()..], lanes) };
                wave.activity.wrote |= space == Space::Global;
                return Ok(());
            }
            Action::Atomic { atomic, data, destination } => {
                self.update(wave, atomic, data, destination, host, offsets)?
            }
        }
        shared_address.map_or(Ok(()), |address| self.note_poll(bus, address))
    }

    #[cold]
    fn note_peer_writes(self, bus: &Bus, size: u32) {
        set_bits(self.lanes.into()).for_each(|lane| bus.device.writes_to_peer(self.address(lane), size));
    }

    /// The wave looked at one word in a way that should show other threads' writes.
    #[inline(never)]
    fn note_poll(self, bus: &mut Bus, address: u64) -> Outcome {
        // What a flag guards often lies beside it.
        bus.scalar_line(address);
        if self.window.reach == Reach::Cached && bus.device.is_stale(address) {
            return Err(LaneFault::new(FaultKind::Incoherent { address }, Some(self.half * LANES + self.first())));
        }
        Ok(())
    }

    #[inline(never)]
    fn update(
        self,
        wave: &mut Wave,
        atomic: Atomic,
        data: [u16; 2],
        destination: Option<u16>,
        host: *mut u8,
        offsets: &Row,
    ) -> Outcome {
        let is_wide = atomic.size == 8;
        let is_carried = match self.window.reach {
            Reach::Bus => atomic.crosses_bus,
            Reach::BusWithoutAtomics => false,
            _ => true,
        };
        wave.activity.polled = true;
        for (index, lane) in set_bits(self.lanes.into()).map(|index| (index, self.half * LANES + index)) {
            let address = self.address(index);
            if address & u64::from(atomic.size - 1) != 0 {
                return Err(LaneFault::new(FaultKind::MisalignedAtomic { address }, Some(lane)));
            } else if !is_carried {
                return Err(LaneFault::new(FaultKind::DroppedAtomic { address }, Some(lane)));
            }
            let high = |register: u16| if is_wide { u64::from(wave.lane(register + 1, lane)) << 32 } else { 0 };
            let data = data.map(|register| u64::from(wave.lane(register, lane)) | high(register));
            let pointer = host.wrapping_add(offsets[index] as usize);
            // SAFETY: the offset was checked against the window, which is writable, and the address is aligned.
            let (old, new) = unsafe { atomic.apply(pointer, data, self.space, wave.scalars.context.mode) };
            wave.activity.wrote |= old != new;
            if let Some(register) = destination {
                wave.set_lane(register, lane, old as u32);
                if is_wide {
                    wave.set_lane(register + 1, lane, (old >> 32) as u32);
                }
            }
        }
        Ok(())
    }
}
