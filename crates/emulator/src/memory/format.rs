//! The widths of loads and stores, and how each moves between rows of lanes and host memory.

use std::arch::x86_64 as x86;

use crate::Arch;
use crate::simd::{LANES, Row, set_bits};

/// The width of a load or a store, and where a byte or a short lies in its register.
#[derive(Clone, Copy)]
pub struct Format {
    pub size: u32,
    signed: bool,
    /// Whether it occupies half of the register.
    is_half: bool,
    /// 16 for the high half.
    pub shift: u32,
    keeps_other_half: bool,
}

impl Format {
    pub const WORD: Self = Self { size: 4, signed: false, is_half: false, shift: 0, keeps_other_half: false };

    pub fn signed(size: u32) -> Self {
        Self { size, signed: true, ..Self::WORD }
    }

    /// Reads the words after `load` or `store`, in any order and in any GPU's spelling.
    pub fn parse(arch: Arch, words: &[&str]) -> Option<Self> {
        let mut format = Self { size: 0, ..Self::WORD };
        for word in words {
            match *word {
                // Registers with error correction can only be written whole.
                "d16" => (format.is_half, format.keeps_other_half) = (true, !arch.is_cdna()),
                "hi" => format.shift = 16,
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

    /// A byte or a short as a word.
    #[inline(always)]
    pub fn extend(self, value: u32) -> u32 {
        let unused = 32 - 8 * self.size;
        if self.signed { ((value << unused) as i32 >> unused) as u32 } else { value << unused >> unused }
    }

    /// Gives each of `lanes` the same bytes.
    #[inline(always)]
    pub fn broadcast(self, words: [u32; 4], rows: &mut [Row], lanes: u32) {
        if self.size < 4 {
            return self.place(Row::splat(words[0]), &mut rows[0], lanes);
        }
        rows[..self.size as usize / 4]
            .iter_mut()
            .zip(words)
            .for_each(|(row, word)| row.merge(&Row::splat(word), lanes));
    }

    #[inline(always)]
    fn place(self, mut values: Row, row: &mut Row, lanes: u32) {
        values.update(|value| self.extend(value));
        if self.is_half {
            let kept = if self.keeps_other_half { !(0xffff << self.shift) } else { 0 };
            values = Row::from_fn(|lane| row[lane] & kept | (values[lane] & 0xffff) << self.shift);
        }
        row.merge(&values, lanes);
    }

    /// Pairs of words move together, here and in stores, since compilers use plain accesses for 64-bit atomic ones.
    ///
    /// # Safety
    ///
    /// `self.size` bytes must be readable at `host` plus each offset, even that of a lane that is not in `lanes`.
    #[target_feature(enable = "avx2")]
    #[inline(never)]
    pub unsafe fn load(self, host: *const u8, offsets: &Row, rows: &mut [Row], lanes: u32) {
        let at = |lane: usize| host.wrapping_add(offsets[lane] as usize);
        // SAFETY: the caller's promise.
        unsafe {
            match self.size {
                4 if are_consecutive(offsets) => {
                    rows[0].merge(&Row(at(0).cast::<[u32; LANES]>().read_unaligned()), lanes)
                }
                1 => self.place(gather(|lane| at(lane).read().into()), &mut rows[0], lanes),
                2 => self.place(gather(|lane| at(lane).cast::<u16>().read_unaligned().into()), &mut rows[0], lanes),
                4 => rows[0].merge(&gather(|lane| at(lane).cast::<u32>().read_unaligned()), lanes),
                8 => merge_rows(rows, gather_pairs(at), lanes),
                12 => {
                    merge_rows(rows, gather_pairs(at), lanes);
                    rows[2].merge(&gather(|lane| at(lane).add(8).cast::<u32>().read_unaligned()), lanes);
                }
                _ => merge_rows(rows, gather_quads(at), lanes),
            }
        }
    }

    /// # Safety
    ///
    /// `self.size` bytes must be writable at `host` plus the offset of each of `lanes`.
    #[target_feature(enable = "avx2,bmi1")]
    #[inline(never)]
    pub unsafe fn store(self, host: *mut u8, offsets: &Row, rows: &[Row], lanes: u32) {
        let pair = |rows: &[Row], lane: usize| u64::from(rows[0][lane]) | u64::from(rows[1][lane]) << 32;
        let rows = &rows[..4];
        // SAFETY: the caller's promise.
        unsafe {
            match self.size {
                1 => scatter(host, offsets, lanes, |lane| (rows[0][lane] >> self.shift) as u8),
                2 => scatter(host, offsets, lanes, |lane| (rows[0][lane] >> self.shift) as u16),
                4 if lanes == u32::MAX && are_consecutive(offsets) => {
                    host.wrapping_add(offsets[0] as usize).cast::<[u32; LANES]>().write_unaligned(rows[0].0)
                }
                4 => scatter(host, offsets, lanes, |lane| rows[0][lane]),
                8 => scatter(host, offsets, lanes, |lane| pair(rows, lane)),
                12 => {
                    scatter(host, offsets, lanes, |lane| pair(rows, lane));
                    scatter(host.wrapping_add(8), offsets, lanes, |lane| rows[2][lane]);
                }
                _ => scatter(host, offsets, lanes, |lane| [pair(rows, lane), pair(&rows[2..], lane)]),
            }
        }
    }
}

/// Whether each lane has the word after that of the lane before.
#[inline(always)]
fn are_consecutive(offsets: &Row) -> bool {
    let first = offsets[0];
    u64::from(first) + 4 * (LANES as u64 - 1) == offsets[LANES - 1].into()
        && (0..LANES).fold(0, |differences, lane| differences | offsets[lane] ^ (first + 4 * lane as u32)) == 0
}

#[inline(always)]
unsafe fn scatter<T>(host: *mut u8, offsets: &Row, lanes: u32, value: impl Fn(usize) -> T) {
    // SAFETY: the promise of `Format::store`.
    let write =
        |lane: usize| unsafe { host.wrapping_add(offsets[lane] as usize).cast::<T>().write_unaligned(value(lane)) };
    if lanes == u32::MAX {
        (0..LANES).for_each(write)
    } else {
        set_bits(lanes.into()).for_each(|lane| write(lane % LANES))
    }
}

#[inline(always)]
fn merge_rows<const N: usize>(rows: &mut [Row], new: [Row; N], lanes: u32) {
    rows[..N].iter_mut().zip(&new).for_each(|(row, new)| row.merge(new, lanes));
}

/// Rows from what `eight(first_lane)` gives for each eight lanes. They are built in vector registers, because a vector
/// load of words that were just stored one by one stalls.
#[inline(always)]
fn by_eights<const N: usize>(eight: impl Fn(usize) -> [x86::__m256i; N]) -> [Row; N] {
    let mut rows = [Row::default(); N];
    for part in 0..LANES / 8 {
        for (row, vector) in rows.iter_mut().zip(eight(8 * part)) {
            // SAFETY: both are 32 bytes of plain integers.
            row.as_chunks_mut::<8>().0[part] = unsafe { std::mem::transmute::<x86::__m256i, [u32; 8]>(vector) };
        }
    }
    rows
}

#[target_feature(enable = "avx2")]
#[inline]
fn gather(word: impl Fn(usize) -> u32) -> Row {
    let [row] = by_eights(|first| {
        let at = |lane: usize| word(first + lane) as i32;
        [x86::_mm256_setr_epi32(at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7))]
    });
    row
}

#[target_feature(enable = "avx2")]
#[inline]
unsafe fn gather_pairs(at: impl Fn(usize) -> *const u8) -> [Row; 2] {
    by_eights(|first| {
        // SAFETY: the promise of `Format::load`.
        let pair = |lane: usize| unsafe { at(first + lane).cast::<i64>().read_unaligned() };
        let four =
            |n| x86::_mm256_castsi256_ps(x86::_mm256_setr_epi64x(pair(n), pair(n + 1), pair(n + 4), pair(n + 5)));
        let (a, b) = (four(0), four(2));
        let (low, high) = (x86::_mm256_shuffle_ps::<0x88>(a, b), x86::_mm256_shuffle_ps::<0xdd>(a, b));
        [x86::_mm256_castps_si256(low), x86::_mm256_castps_si256(high)]
    })
}

#[target_feature(enable = "avx2")]
#[inline]
unsafe fn gather_quads(at: impl Fn(usize) -> *const u8) -> [Row; 4] {
    by_eights(|first| {
        // SAFETY: the promise of `Format::load`.
        let two =
            |lane: usize| unsafe { x86::_mm256_loadu2_m128i(at(first + lane + 4).cast(), at(first + lane).cast()) };
        let (a, b, c, d) = (two(0), two(1), two(2), two(3));
        let (ab_low, cd_low) = (x86::_mm256_unpacklo_epi32(a, b), x86::_mm256_unpacklo_epi32(c, d));
        let (ab_high, cd_high) = (x86::_mm256_unpackhi_epi32(a, b), x86::_mm256_unpackhi_epi32(c, d));
        [
            x86::_mm256_unpacklo_epi64(ab_low, cd_low),
            x86::_mm256_unpackhi_epi64(ab_low, cd_low),
            x86::_mm256_unpacklo_epi64(ab_high, cd_high),
            x86::_mm256_unpackhi_epi64(ab_high, cd_high),
        ]
    })
}
