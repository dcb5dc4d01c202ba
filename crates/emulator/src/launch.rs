//! Reads a kernel descriptor, and gives each wave the state that the hardware starts it with.

use crate::bits::extract;
use crate::memory::Bus;
use crate::mode::Mode;
use crate::simd::{LANES, Row};
use crate::wave::{Activity, POISON, POISON_PAIR, Wave, sgpr, vgpr};
use crate::{Arch, Dispatch};

const MAX_THREADS: u32 = 1024;
const MAX_LDS_BYTES: u32 = 64 << 10;
/// The hardware allocates LDS in units of this many bytes.
const LDS_GRANULE: u32 = 512;
/// The most scratch that gfx1100 can give a lane.
const MAX_SCRATCH_BYTES: u32 = 256 << 10;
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
    arch: Arch,
    entry: u64,
    mode: Mode,
    user_registers: Vec<u32>,
    /// Which of the workgroup's X, Y and Z follow the user registers.
    wants_group_id: [bool; 3],
    wants_group_info: bool,
    thread_id_mask: u32,
    vector_registers: usize,
    scratch_bytes: usize,
    group_size: [u32; 3],
    grid_size: [u32; 3],
}

/// A workgroup's place in the grid.
#[derive(Clone, Copy)]
pub struct Position {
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

impl Launch {
    /// An error says why the GPU could not run the dispatch.
    pub fn new(arch: Arch, dispatch: &Dispatch, bus: &mut Bus) -> Result<Self, String> {
        check_limits(dispatch)?;
        let mut descriptor = Descriptor([0; 64]);
        if bus.read(dispatch.kernel_object, &mut descriptor.0) != size_of::<Descriptor>() {
            return Err("the kernel descriptor is not readable".into());
        }
        if descriptor.rsrc1(26, 1) != 0 {
            return Err("FP16_OVFL is not emulated".into());
        }
        bus.prefetch_arguments(dispatch.kernarg_address, descriptor.argument_bytes());
        let wave_size = if arch == Arch::Gfx1100 && descriptor.has_property(10) { 32 } else { 64 };
        let register_granule = if (arch, wave_size) == (Arch::Gfx1100, 64) { 4 } else { 8 };
        let skipped = if descriptor.preload().1 == 0 { 0 } else { PRELOAD_FALLBACK_BYTES };
        Ok(Self {
            wave_size,
            lds_len: dispatch.group_segment_size.next_multiple_of(LDS_GRANULE) as usize / 8,
            arch,
            entry: dispatch.kernel_object.wrapping_add(descriptor.entry_offset()).wrapping_add(skipped),
            mode: Mode(descriptor.rsrc1(12, 8) | descriptor.rsrc1(21, 1) << 8 | descriptor.rsrc1(23, 1) << 9),
            user_registers: user_registers(&descriptor, dispatch, bus)?,
            wants_group_id: [7, 8, 9].map(|bit| descriptor.rsrc2(bit, 1) != 0),
            wants_group_info: descriptor.rsrc2(10, 1) != 0,
            thread_id_mask: !u32::MAX.unbounded_shl(10 * (descriptor.rsrc2(11, 2) + 1)),
            vector_registers: ((descriptor.rsrc1(0, 6) as usize + 1) * register_granule).min(256),
            scratch_bytes: dispatch.private_segment_size.next_multiple_of(16) as usize,
            group_size: dispatch.workgroup_size.map(u32::from),
            grid_size: dispatch.grid_size,
        })
    }

    /// Every workgroup, with X changing fastest.
    pub fn positions(&self) -> impl Iterator<Item = Position> + use<> {
        let (grid_size, group_size) = (self.grid_size, self.group_size);
        let along = move |axis: usize| {
            let (grid, group) = (grid_size[axis], group_size[axis]);
            (0..grid.div_ceil(group)).map(move |id| (id, group.min(grid - id * group)))
        };
        along(2).flat_map(move |z| {
            along(1).flat_map(move |y| along(0).map(move |x| Position { id: [x.0, y.0, z.0], size: [x.1, y.1, z.1] }))
        })
    }

    /// Makes `wave` the `index`th of a workgroup.
    pub fn start(&self, wave: &mut Wave, position: &Position, index: usize) {
        let first_thread = index * self.wave_size;
        let threads = (position.threads() - first_thread).min(self.wave_size);
        (wave.pc, wave.index, wave.activity) = (self.entry, index as u32, Activity::default());
        wave.scratch_bytes = self.scratch_bytes;
        wave.scratch.resize(self.scratch_bytes * self.wave_size / 8, POISON_PAIR);

        let scalars = &mut wave.scalars;
        (scalars.mode, scalars.indexed_operands, scalars.wave_size) = (self.mode, 0, self.wave_size);
        let group_id = position.id.into_iter().zip(self.wants_group_id).filter_map(|(id, wanted)| wanted.then_some(id));
        let group_info = self.wants_group_info.then(|| self.group_info(position, index));
        scalars.registers[..usize::from(sgpr::ZERO)].fill(POISON);
        let initial = self.user_registers.iter().copied().chain(group_id).chain(group_info);
        initial.enumerate().for_each(|(register, value)| scalars.registers[register] = value);
        scalars.set_pair(sgpr::EXEC, u64::MAX >> (64 - threads));
        scalars.set(sgpr::SCC, 0);

        wave.files.resize_with(self.wave_size / LANES, || [Row::splat(POISON); vgpr::COUNT]);
        let [mut x, mut y, mut z] = position.thread(first_thread);
        for file in &mut wave.files {
            file[1..self.vector_registers].fill(Row::splat(POISON));
            for id in file[0].iter_mut() {
                *id = (x | y << 10 | z << 20) & self.thread_id_mask;
                x += 1;
                if x == position.size[0] {
                    (x, y, z) = if y + 1 == position.size[1] { (0, 0, z + 1) } else { (0, y + 1, z) };
                }
            }
        }
    }

    fn group_info(&self, position: &Position, index: usize) -> u32 {
        let wave_id = if self.arch == Arch::Gfx1100 { index << 20 } else { index << 6 };
        (usize::from(index == 0) << 31 | wave_id | position.threads().div_ceil(self.wave_size)) as u32
    }
}

fn check_limits(dispatch: &Dispatch) -> Result<(), String> {
    let threads: u64 = dispatch.workgroup_size.into_iter().map(u64::from).product();
    let limits = [
        (threads, MAX_THREADS, "threads in a workgroup"),
        (dispatch.group_segment_size.into(), MAX_LDS_BYTES, "bytes of LDS"),
        (dispatch.private_segment_size.into(), MAX_SCRATCH_BYTES, "bytes of scratch for each lane"),
    ];
    match limits.into_iter().find(|(asked, limit, _)| *asked > u64::from(*limit)) {
        Some((asked, limit, what)) => Err(format!("{asked} {what}, where the limit is {limit}")),
        None if threads == 0 => Err("a workgroup has no threads".into()),
        None => Ok(()),
    }
}

fn user_registers(descriptor: &Descriptor, dispatch: &Dispatch, bus: &mut Bus) -> Result<Vec<u32>, String> {
    // In the order of their property bits. Scratch needs no descriptor or base on these GPUs.
    let offered: [(u64, usize); 7] = [
        (0, 4),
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
