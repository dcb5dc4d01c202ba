//! Reads a kernel descriptor, and gives each wave the state that the hardware starts it with.

use crate::bits::extract;
use crate::memory::{Bus, SCRATCH_BUFFER};
use crate::mode::Mode;
use crate::residency::{Needs, Residency};
use crate::simd::{LANES, Row, accelerated};
use crate::waits::InFlight;
use crate::wave::{Activity, Context, POISON, POISON_PAIR, Wave, sgpr, vgpr};
use crate::{Arch, Dispatch};

const MAX_THREADS: u32 = 1024;
const MAX_LDS_BYTES: u32 = 64 << 10;
/// The hardware allocates LDS in units of this many bytes.
const LDS_GRANULE: u32 = 512;
/// The most scratch that a wave can have.
const MAX_SCRATCH_BYTES: u32 = 8 << 20;
/// Code at the entry point loads arguments on firmware that cannot preload them. Other firmware skips it.
const PRELOAD_FALLBACK_BYTES: u64 = 256;

/// The 64 bytes of a `.kd` symbol.
struct Descriptor([u8; 64]);

impl Descriptor {
    fn field(&self, byte: usize, bit: u32, width: u32) -> u64 {
        let word = self.0[byte..].iter().take(8).rfold(0, |word, byte| word << 8 | u64::from(*byte));
        extract(word, bit, width)
    }

    fn argument_bytes(&self) -> usize {
        self.field(8, 0, 32) as usize
    }

    fn entry_offset(&self) -> u64 {
        self.field(16, 0, 64)
    }

    fn rsrc1(&self, bit: u32, width: u32) -> u32 {
        self.field(48, bit, width) as u32
    }

    fn rsrc2(&self, bit: u32, width: u32) -> u32 {
        self.field(52, bit, width) as u32
    }

    fn has_property(&self, bit: u32) -> bool {
        self.field(56, bit, 1) != 0
    }

    /// The first word of the arguments to preload, and how many.
    fn preload(&self) -> (u64, usize) {
        (self.field(58, 7, 9), self.field(58, 0, 7) as usize)
    }
}

/// What the waves of one dispatch have in common.
pub struct Launch {
    pub wave_size: usize,
    /// The length of a workgroup's LDS in units of 8 bytes.
    pub lds_len: usize,
    pub groups: u64,
    pub residency: Residency,
    arch: Arch,
    entry: u64,
    context: Context,
    user_registers: Vec<u32>,
    /// Which of the workgroup's X, Y and Z follow the user registers.
    wants_group_id: [bool; 3],
    wants_group_info: bool,
    /// Older GPUs give each wave its offset in scratch.
    wants_scratch_offset: bool,
    thread_id_mask: u32,
    scratch_bytes: usize,
    group_size: [u32; 3],
    grid_size: [u32; 3],
}

/// A workgroup's place in the grid.
#[derive(Clone, Copy, Default)]
pub struct Position {
    /// The workgroups before it.
    pub index: u64,
    pub id: [u32; 3],
    /// Its threads. The last workgroup in each direction may have fewer than the others.
    size: [u32; 3],
}

impl Position {
    pub fn threads(&self) -> usize {
        self.size.iter().product::<u32>() as usize
    }

    /// The X, Y and Z of the `index`th thread.
    pub fn thread(&self, index: usize) -> [u32; 3] {
        let ([width, height, _], index) = (self.size, index as u32);
        [index % width, index / width % height, index / width / height]
    }
}

/// The X, Y and Z of each thread of a workgroup, in ten bits each. Nearly all workgroups of a grid have the same.
#[derive(Default)]
pub struct ThreadIds {
    size: [u32; 3],
    ids: Vec<u32>,
}

impl ThreadIds {
    pub fn of(&mut self, position: &Position) -> &[u32] {
        if self.size != position.size {
            let [width, height, depth] = position.size;
            let rows = (0..depth).flat_map(|z| (0..height).map(move |y| y << 10 | z << 20));
            *self = Self { size: position.size, ids: rows.flat_map(|row| row..row + width).collect() };
        }
        &self.ids
    }
}

impl Launch {
    /// An error says why the GPU could not run the dispatch.
    pub fn new(arch: Arch, dispatch: &Dispatch, bus: &mut Bus) -> Result<Self, String> {
        let mut descriptor = Descriptor([0; 64]);
        if bus.read(dispatch.kernel_object, &mut descriptor.0) != size_of::<Descriptor>() {
            return Err("the kernel descriptor is not readable".into());
        }
        if descriptor.rsrc1(26, 1) != 0 {
            return Err("FP16_OVFL is not emulated".into());
        }
        bus.prefetch_arguments(dispatch.kernarg_address, descriptor.argument_bytes());
        let wave_size = if !arch.is_cdna() && descriptor.has_property(10) { 32 } else { 64 };
        let threads = check_limits(dispatch, wave_size)?;
        let needs = Needs {
            waves: threads.div_ceil(wave_size),
            wave_size,
            vector_registers: (descriptor.rsrc1(0, 6) + 1) * if !arch.is_cdna() && wave_size == 64 { 4 } else { 8 },
            scalar_registers: (descriptor.rsrc1(6, 4) + 1) * 8,
            lds_bytes: dispatch.group_segment_size,
            spans_pair: !arch.is_cdna() && descriptor.rsrc1(29, 1) != 0,
        };
        let residency = Residency::new(arch, bus.settings.compute_units, &needs);
        if residency.seats() == 0 {
            return Err(format!(
                "{threads} threads of {} registers do not fit on a compute unit",
                needs.vector_registers
            ));
        }
        let (grid_size, group_size) = (dispatch.grid_size, dispatch.workgroup_size.map(u32::from));
        let groups =
            (0..3).map(|axis| u64::from(grid_size[axis].div_ceil(group_size[axis]))).fold(1, u64::saturating_mul);
        // RDNA4 always clamps NaN to zero, and has no IEEE mode.
        let switches = if arch == Arch::Gfx1201 { 1 } else { descriptor.rsrc1(21, 1) | descriptor.rsrc1(23, 1) << 1 };
        let skipped = if descriptor.preload().1 == 0 { 0 } else { PRELOAD_FALLBACK_BYTES };
        Ok(Self {
            wave_size: wave_size as usize,
            groups,
            residency,
            lds_len: dispatch.group_segment_size.next_multiple_of(LDS_GRANULE) as usize / 8,
            arch,
            entry: dispatch.kernel_object.wrapping_add(descriptor.entry_offset()).wrapping_add(skipped),
            context: Context {
                mode: Mode(descriptor.rsrc1(12, 8) | switches << 8),
                indexed_operands: 0,
                is_checked: bus.settings.is_checked,
            },
            user_registers: user_registers(&descriptor, dispatch, bus)?,
            wants_group_id: [7, 8, 9].map(|bit| descriptor.rsrc2(bit, 1) != 0),
            wants_group_info: descriptor.rsrc2(10, 1) != 0,
            wants_scratch_offset: descriptor.rsrc2(0, 1) != 0 && matches!(arch, Arch::Gfx1030 | Arch::Gfx90a),
            thread_id_mask: !u32::MAX.unbounded_shl(10 * (descriptor.rsrc2(11, 2) + 1)),
            scratch_bytes: dispatch.private_segment_size.next_multiple_of(16) as usize,
            group_size,
            grid_size,
        })
    }

    /// The `index`th workgroup, with X changing fastest.
    pub fn position(&self, index: u64) -> Position {
        let (mut position, mut rest) = (Position { index, ..Position::default() }, index);
        for (axis, (grid, group)) in self.grid_size.into_iter().zip(self.group_size).enumerate() {
            let count = u64::from(grid.div_ceil(group));
            (position.id[axis], rest) = ((rest % count) as u32, rest / count);
            position.size[axis] = group.min(grid - position.id[axis] * group);
        }
        position
    }

    /// Makes `wave` the `index`th of a workgroup. `ids` are those of its threads.
    pub fn start(&self, wave: &mut Wave, position: &Position, seat: u32, index: usize, ids: &[u32]) {
        (wave.pc, wave.index, wave.hardware_id) =
            (self.entry, index as u32, self.residency.hardware_id(seat, index as u32));
        (wave.activity, wave.in_flight, wave.scratch_bytes) =
            (Activity::default(), InFlight::default(), self.scratch_bytes);
        wave.scratch.resize(self.scratch_bytes * self.wave_size / 8, POISON_PAIR);
        if wave.files.len() != self.wave_size / LANES {
            fit_files(wave, self.wave_size / LANES);
        }
        accelerated(
            #[inline(always)]
            || {
                self.start_scalars(wave, position, index);
                wave.scalars.set_pair(sgpr::EXEC, u64::MAX >> (64 - ids.len()));
                // The first three may get the thread's ids.
                let used = std::mem::replace(&mut wave.used_registers, 3);
                for file in &mut wave.files {
                    file[..used.into()].fill(Row::splat(POISON));
                }
                for (file, ids) in wave.files.iter_mut().zip(ids.chunks(LANES)) {
                    match ids.first_chunk::<LANES>() {
                        Some(ids) => file[0] = Row::from_fn(|lane| ids[lane] & self.thread_id_mask),
                        None => file[0].iter_mut().zip(ids).for_each(|(lane, id)| *lane = id & self.thread_id_mask),
                    }
                    if self.arch == Arch::Gfx1030 {
                        for axis in (0..3).rev().filter(|axis| self.thread_id_mask >> (10 * axis) != 0) {
                            file[axis] = Row::from_fn(|lane| file[0][lane] >> (10 * axis) & 0x3ff);
                        }
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn start_scalars(&self, Wave { scalars, .. }: &mut Wave, position: &Position, index: usize) {
        (scalars.context, scalars.wave_size) = (self.context, self.wave_size);
        scalars.registers[..usize::from(sgpr::ZERO)].fill(POISON);
        scalars.registers[..self.user_registers.len()].copy_from_slice(&self.user_registers);
        scalars.set(sgpr::SCC, 0);
        let [x, y, z] = position.id;
        if self.arch == Arch::Gfx1201 {
            let registers = &mut scalars.registers[usize::from(sgpr::TTMP)..];
            return registers[7..10].copy_from_slice(&[y & 0xffff | z << 16, (index as u32) << 25, x]);
        }
        let group_info = if self.wants_group_info { self.group_info(position, index) } else { 0 };
        let [wants_x, wants_y, wants_z] = self.wants_group_id;
        let mut register = self.user_registers.len();
        for (is_wanted, value) in [
            (wants_x, x),
            (wants_y, y),
            (wants_z, z),
            (self.wants_group_info, group_info),
            (self.wants_scratch_offset, 0),
        ] {
            if is_wanted {
                scalars.registers[register] = value;
                register += 1;
            }
        }
    }

    fn group_info(&self, position: &Position, index: usize) -> u32 {
        let wave_id = if self.arch.is_cdna() { index << 6 } else { index << 20 };
        (usize::from(index == 0) << 31 | wave_id | position.threads().div_ceil(self.wave_size)) as u32
    }
}

/// It is a function of its own, since a new file takes many pages of the stack.
#[cold]
#[inline(never)]
fn fit_files(wave: &mut Wave, count: usize) {
    wave.files
        .resize_with(count, || std::array::from_fn(|row| Row::splat(if row < vgpr::ZERO.into() { POISON } else { 0 })));
}

/// Returns the threads of a workgroup.
fn check_limits(dispatch: &Dispatch, wave_size: u32) -> Result<u32, String> {
    let threads: u64 = dispatch.workgroup_size.into_iter().map(u64::from).product();
    let limits = [
        (threads, MAX_THREADS, "threads in a workgroup"),
        (dispatch.group_segment_size.into(), MAX_LDS_BYTES, "bytes of LDS"),
        (dispatch.private_segment_size.into(), MAX_SCRATCH_BYTES / wave_size, "bytes of scratch for each lane"),
    ];
    match limits.into_iter().find(|(asked, limit, _)| *asked > u64::from(*limit)) {
        Some((asked, limit, what)) => Err(format!("{asked} {what}, where the limit is {limit}")),
        None if threads == 0 => Err("a workgroup has no threads".into()),
        None => Ok(threads as u32),
    }
}

fn user_registers(descriptor: &Descriptor, dispatch: &Dispatch, bus: &mut Bus) -> Result<Vec<u32>, String> {
    // In the order of their property bits. Scratch needs no base here.
    let offered: [(u64, usize); 7] = [
        (SCRATCH_BUFFER, 4),
        (dispatch.packet_address, 2),
        (dispatch.queue_address, 2),
        (dispatch.kernarg_address, 2),
        (dispatch.dispatch_id, 2),
        (0, 2),
        (dispatch.private_segment_size.into(), 1),
    ];
    let mut registers = Vec::new();
    for (bit, (value, words)) in (0..).zip(offered) {
        if descriptor.has_property(bit) {
            registers.extend((0..words as u32).map(|word| value.unbounded_shr(32 * word) as u32));
        }
    }
    let (first, count) = descriptor.preload();
    let mut arguments = vec![POISON.to_le_bytes(); count];
    if count != 0 && bus.read(dispatch.kernarg_address.wrapping_add(4 * first), arguments.as_flattened_mut()) == 0 {
        return Err("the kernel's arguments are not readable".into());
    }
    registers.extend(arguments.into_iter().map(u32::from_le_bytes));
    registers.resize(descriptor.rsrc2(1, 5) as usize, POISON);
    Ok(registers)
}
