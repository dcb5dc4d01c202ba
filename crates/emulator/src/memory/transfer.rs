//! Moves data between registers and memory, for every address space.

use super::atomic::Atomic;
use super::bus::{Bus, Pointers, Request};
use crate::instruction::{LaneFault, Outcome};
use crate::simd::{LANES, Row, set_bits};
use crate::wave::{RegisterFile, Scalars, Wave, half_of};
use crate::{Access, FaultKind, Space};

/// The part of a register that a byte or a short occupies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Whole,
    LowHalf,
    HighHalf,
}

/// The width of a load or a store, and how it extends.
#[derive(Clone, Copy)]
pub struct Format {
    pub size: u32,
    signed: bool,
    part: Part,
}

impl Format {
    /// Reads the words after `load` or `store`, in any order and in either GPU's spelling.
    pub fn parse(words: &[&str]) -> Option<Self> {
        let mut format = Self { size: 0, signed: false, part: Part::Whole };
        for word in words {
            match *word {
                "d16" => format.part = Part::LowHalf,
                "hi" => format.part = Part::HighHalf,
                "u8" | "b8" | "ubyte" | "byte" => format.size = 1,
                "i8" | "sbyte" => (format.size, format.signed) = (1, true),
                "u16" | "b16" | "ushort" | "short" => format.size = 2,
                "i16" | "sshort" => (format.size, format.signed) = (2, true),
                "b32" | "dword" => format.size = 4,
                "b64" | "dwordx2" => format.size = 8,
                "b96" | "dwordx3" => format.size = 12,
                "b128" | "dwordx4" => format.size = 16,
                "b256" | "dwordx8" => format.size = 32,
                "b512" | "dwordx16" => format.size = 64,
                _ => return None,
            }
        }
        (format.size != 0).then_some(format)
    }
}

/// What an instruction does at each lane's address.
#[derive(Clone, Copy)]
pub enum Action {
    Load { format: Format, destination: u16 },
    Store { format: Format, source: u16 },
    Atomic { atomic: Atomic, data: [u16; 2], destination: Option<u16> },
}

/// Performs each action at the addresses that `address(registers, scalars, n)` computes for the `n`th of them.
#[inline(always)]
pub fn perform<const N: usize>(
    wave: &mut Wave,
    bus: &mut Bus,
    space: Option<Space>,
    actions: &[Action; N],
    address: impl Fn(&RegisterFile, &Scalars, usize) -> [u64; LANES],
) -> Outcome {
    let Wave { scalars, files, scratch, activity, .. } = wave;
    let scratch_per_half = scratch.len() / files.len();
    for (half, file) in files.iter_mut().enumerate() {
        let active = half_of(scalars.exec(), half);
        if active == 0 {
            continue;
        }
        let scratch = &mut scratch[half * scratch_per_half..][..scratch_per_half];
        // A load may overwrite the register that holds the address.
        let mut addresses = [[0; LANES]; N];
        for (n, addresses) in addresses.iter_mut().enumerate() {
            *addresses = address(file, scalars, n);
        }
        for (action, addresses) in actions.iter().zip(&addresses) {
            let (size, access) = match action {
                Action::Load { format, .. } => (format.size, Access::Read),
                Action::Store { format, .. } => (format.size, Access::Write),
                Action::Atomic { atomic, .. } => (atomic.size, Access::Write),
            };
            let pointers = bus.locate(addresses, &Request { space, access, size, half, active }, scratch)?;
            match *action {
                Action::Load { format, destination } => {
                    pointers.load(format, &mut file[usize::from(destination)..], active);
                }
                Action::Store { format, source } => {
                    pointers.store(format, &file[usize::from(source)..]);
                    activity.wrote |= matches!(space, None | Some(Space::Global));
                }
                Action::Atomic { atomic, data, destination } => {
                    activity.polled = true;
                    for lane in set_bits(active.into()) {
                        let address = addresses[lane];
                        if address & u64::from(size - 1) != 0 {
                            let kind = FaultKind::MisalignedAtomic { address };
                            return Err(LaneFault::new(kind, Some(half * LANES + lane)));
                        }
                        let data = data.map(|register| read_lane(&file[usize::from(register)..], lane, size));
                        // SAFETY: `locate` checked the pointer for a write of this size, and it is aligned.
                        let (old, new) = unsafe { atomic.apply(pointers.0[lane], data, space, scalars.mode) };
                        activity.wrote |= old != new;
                        if let Some(register) = destination {
                            write_lane(&mut file[usize::from(register)..], lane, size, old);
                        }
                    }
                }
            }
        }
    }
    Ok(())
}

#[inline(always)]
fn read_lane(rows: &[Row], lane: usize, size: u32) -> u64 {
    u64::from(rows[0][lane]) | if size == 8 { u64::from(rows[1][lane]) << 32 } else { 0 }
}

#[inline(always)]
fn write_lane(rows: &mut [Row], lane: usize, size: u32, value: u64) {
    rows[0][lane] = value as u32;
    if size == 8 {
        rows[1][lane] = (value >> 32) as u32;
    }
}

// Pairs of words move together, since compilers use plain loads and stores for 64-bit atomic ones.
impl Pointers {
    #[inline(always)]
    fn load(&self, format: Format, rows: &mut [Row], active: u32) {
        let words = format.size as usize / 4;
        for word in (0..words & !1).step_by(2) {
            let mut pairs = [0u64; LANES];
            for (lane, pair) in pairs.iter_mut().enumerate() {
                *pair = self.read(lane, word);
            }
            rows[word].merge(&Row::from_fn(|lane| pairs[lane] as u32), active);
            rows[word + 1].merge(&Row::from_fn(|lane| (pairs[lane] >> 32) as u32), active);
        }
        if words % 2 == 1 {
            rows[words - 1].merge(&Row::from_fn(|lane| self.read(lane, words - 1)), active);
        } else if words == 0 {
            let mut row = match format.size {
                1 => Row::from_fn(|lane| self.read::<u8>(lane, 0).into()),
                _ => Row::from_fn(|lane| self.read::<u16>(lane, 0).into()),
            };
            if format.signed {
                let unused = 32 - 8 * format.size;
                row.update(|value| ((value << unused) as i32 >> unused) as u32);
            }
            if format.part != Part::Whole {
                let shift = if format.part == Part::HighHalf { 16 } else { 0 };
                row = Row::from_fn(|lane| rows[0][lane] & !(0xffff << shift) | (row[lane] & 0xffff) << shift);
            }
            rows[0].merge(&row, active);
        }
    }

    #[inline(always)]
    fn store(&self, format: Format, rows: &[Row]) {
        let words = format.size as usize / 4;
        let shift = if format.part == Part::HighHalf { 16 } else { 0 };
        for word in (0..words & !1).step_by(2) {
            self.write(word, |lane| read_lane(&rows[word..word + 2], lane, 8));
        }
        match format.size {
            1 => self.write(0, |lane| (rows[0][lane] >> shift) as u8),
            2 => self.write(0, |lane| (rows[0][lane] >> shift) as u16),
            4 | 12 => self.write(words - 1, |lane| rows[words - 1][lane]),
            _ => {}
        }
    }

    #[inline(always)]
    fn read<T>(&self, lane: usize, word: usize) -> T {
        // SAFETY: `locate` checked the size of the format, within which `load` stays.
        unsafe { self.0[lane].add(4 * word).cast::<T>().read_unaligned() }
    }

    #[inline(always)]
    fn write<T>(&self, word: usize, value: impl Fn(usize) -> T) {
        for (lane, pointer) in self.0.iter().enumerate() {
            // SAFETY: `locate` checked a write of the size of the format, within which `store` stays.
            unsafe { pointer.add(4 * word).cast::<T>().write_unaligned(value(lane)) }
        }
    }
}
