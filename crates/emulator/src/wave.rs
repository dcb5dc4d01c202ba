//! The state of one wave.

use std::ops::BitOrAssign;

use crate::mode::Mode;
use crate::simd::{LANES, Row};
use crate::waits::InFlight;

/// What registers and memory hold before they are written: a NaN in every float format, and a wild address.
pub const POISON: u32 = 0xfff7_fff7;
pub const POISON_PAIR: u64 = (POISON as u64) << 32 | POISON as u64;

/// Indices into [`Scalars`], beyond the numbered registers.
pub mod sgpr {
    pub const FLAT_SCRATCH: u8 = 102;
    pub const VCC: u8 = 106;
    pub const TTMP: u8 = 108;
    pub const M0: u8 = 124;
    pub const EXEC: u8 = 126;
    /// A pair that is never written.
    pub const ZERO: u8 = 128;
    /// A pair that is never read.
    pub const DISCARD: u8 = 130;
    pub const SCC: u8 = 132;
    /// A pair that stands in for EXEC while an instruction runs on other lanes.
    pub const ENABLED: u8 = 134;
}

/// Indices into a [`RegisterFile`], beyond the 256 VGPRs.
pub mod vgpr {
    pub const ACCUMULATORS: u16 = 256;
    /// Two rows for each of four sources, holding those that are not plain registers.
    pub const STAGING: u16 = 512;
    /// A pair that holds a source after DPP has moved it between lanes.
    pub const PERMUTED: u16 = 520;
    /// Two pairs that hold results on their way to their destinations.
    pub const RESULTS: [u16; 2] = [522, 524];
    /// A pair that is never read.
    pub const DISCARD: u16 = 526;
    /// A pair that is never written.
    pub const ZERO: u16 = 528;
    pub const COUNT: usize = 530;
}

/// The vector registers of 32 lanes.
pub type RegisterFile = [Row; vgpr::COUNT];

/// A scalar operand: a register or a constant. It is read without a branch, since one of the two is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub register: u8,
    pub constant: u64,
}

impl Scalar {
    pub const fn register(register: u8) -> Self {
        Self { register, constant: 0 }
    }

    pub const fn constant(constant: u64) -> Self {
        Self { register: sgpr::ZERO, constant }
    }
}

/// What changes the meaning of instructions. Code is decoded once for each that it meets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Context {
    pub mode: Mode,
    /// The operands that M0 indexes: bits 0 to 2 for the sources, and bit 3 for the destination.
    pub indexed_operands: u8,
    pub is_checked: bool,
}

impl Context {
    pub const USUAL: Self = Self { mode: Mode::USUAL, indexed_operands: 0, is_checked: false };
}

/// The state that a wave's lanes share.
pub struct Scalars {
    pub registers: [u32; 257],
    pub context: Context,
    /// 32 or 64.
    pub wave_size: usize,
}

impl Scalars {
    #[inline(always)]
    pub fn get(&self, register: u8) -> u32 {
        self.registers[usize::from(register)]
    }

    #[inline(always)]
    pub fn set(&mut self, register: u8, value: u32) {
        self.registers[usize::from(register)] = value;
    }

    #[inline(always)]
    pub fn set_pair(&mut self, register: u8, value: u64) {
        self.registers[usize::from(register)] = value as u32;
        self.registers[usize::from(register) + 1] = (value >> 32) as u32;
    }

    /// The low (0) or high (1) word of an operand.
    #[inline(always)]
    pub fn word(&self, operand: Scalar, word: usize) -> u32 {
        self.registers[usize::from(operand.register) + word] ^ (operand.constant >> (32 * word)) as u32
    }

    #[inline(always)]
    pub fn pair(&self, operand: Scalar) -> u64 {
        u64::from(self.word(operand, 0)) | u64::from(self.word(operand, 1)) << 32
    }

    /// A register with one bit for each lane, which is a pair in a wave of 64.
    #[inline(always)]
    pub fn mask(&self, register: u8) -> u64 {
        self.pair(Scalar::register(register)) & u64::MAX >> (64 - self.wave_size)
    }

    #[inline(always)]
    pub fn set_mask(&mut self, register: u8, mask: u64) {
        if self.wave_size == LANES { self.set(register, mask as u32) } else { self.set_pair(register, mask) }
    }

    #[inline(always)]
    pub fn exec(&self) -> u64 {
        self.mask(sgpr::EXEC)
    }

    /// Each half of the wave that has active lanes, and those lanes.
    #[inline(always)]
    pub fn active_halves(&self) -> impl Iterator<Item = (usize, u32)> + use<> {
        let mut left = self.exec();
        std::iter::from_fn(move || {
            let half = usize::from(left as u32 == 0);
            let lanes = half_of(left, half);
            left &= u64::MAX << LANES << (half * LANES);
            (lanes != 0).then_some((half, lanes))
        })
    }
}

/// What a wave has done lately. The scheduler tells waiting from working by it.
#[derive(Clone, Copy, Default)]
pub struct Activity {
    /// It slept, read a clock, or read memory in a way that sees other threads' writes.
    pub polled: bool,
    /// It stored to global memory, or changed a value with an atomic.
    pub wrote: bool,
}

impl Activity {
    pub fn is_waiting(self) -> bool {
        self.polled && !self.wrote
    }
}

impl BitOrAssign for Activity {
    fn bitor_assign(&mut self, other: Self) {
        self.polled |= other.polled;
        self.wrote |= other.wrote;
    }
}

/// One wave of 32 or 64 threads.
pub struct Wave {
    pub scalars: Scalars,
    /// The registers of lanes 0 to 31, then those of lanes 32 to 63.
    pub files: Vec<RegisterFile>,
    /// The VGPRs from this one on still hold [`POISON`].
    pub used_registers: u16,
    /// Each lane's private memory, one after the other.
    pub scratch: Vec<u64>,
    /// The length of one lane's.
    pub scratch_bytes: usize,
    /// The device address of the next block.
    pub pc: u64,
    /// The wave's position in its workgroup.
    pub index: u32,
    pub hardware_id: u32,
    pub in_flight: InFlight,
    pub activity: Activity,
}

impl Default for Wave {
    fn default() -> Self {
        Self {
            scalars: Scalars { registers: [0; 257], context: Context::USUAL, wave_size: LANES },
            files: Vec::new(),
            used_registers: 0,
            scratch: Vec::new(),
            scratch_bytes: 0,
            pc: 0,
            index: 0,
            hardware_id: 0,
            in_flight: InFlight::default(),
            activity: Activity::default(),
        }
    }
}

impl Wave {
    /// The index in the workgroup of the thread in lane 0 or 32.
    #[inline(always)]
    pub fn first_thread(&self, half: usize) -> usize {
        self.index as usize * self.scalars.wave_size + half * LANES
    }

    #[inline(always)]
    pub fn lane(&self, register: u16, lane: usize) -> u32 {
        self.files[lane / LANES][usize::from(register)][lane % LANES]
    }

    #[inline(always)]
    pub fn set_lane(&mut self, register: u16, lane: usize, value: u32) {
        self.files[lane / LANES][usize::from(register)][lane % LANES] = value;
    }

    /// All lanes of a register. Those that the wave lacks are zero.
    #[inline(always)]
    pub fn lanes(&self, register: u16) -> [u32; 64] {
        let mut lanes = [0; 64];
        for (half, file) in lanes.as_chunks_mut().0.iter_mut().zip(&self.files) {
            *half = *file[usize::from(register)];
        }
        lanes
    }

    /// Writes `value(lane)` to each lane in `active`.
    #[inline(always)]
    pub fn set_lanes(&mut self, register: u16, active: u64, value: impl Fn(usize) -> u32) {
        for (half, file) in self.files.iter_mut().enumerate() {
            let row = Row::from_fn(|lane| value(half * LANES + lane));
            file[usize::from(register)].merge(&row, half_of(active, half));
        }
    }
}

/// The bits of a lane mask for lanes 0 to 31, or 32 to 63.
#[inline(always)]
pub fn half_of(mask: u64, half: usize) -> u32 {
    (mask >> (half * LANES)) as u32
}
