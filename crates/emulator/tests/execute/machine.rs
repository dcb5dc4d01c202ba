//! Just enough of a GPU to compile, load and launch a kernel.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use cuhip_emulator::{CodeObject, Counts, Device, Dispatch, Fault, Reach, Region, Settings};
use cuhip_rocm::comgr::{self, Action, Comgr, Input, Kind, Language};
use object::{Object, ObjectSegment, ObjectSymbol, RelocationFlags};

const PRELUDE: &str = include_str!("kernels/prelude.h");
const R_AMDGPU_RELATIVE64: RelocationFlags = RelocationFlags::Elf { r_type: 13 };
/// Added to what a kernel declares, for recursion and calls through pointers.
const STACK_BYTES: u32 = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub processor: &'static str,
    pub wave_size: usize,
}

pub const RDNA: Target = Target { processor: "gfx1100", wave_size: 32 };
pub const RDNA_WIDE: Target = Target { processor: "gfx1100", wave_size: 64 };
pub const CDNA: Target = Target { processor: "gfx942", wave_size: 64 };
pub const RDNA2: Target = Target { processor: "gfx1030", wave_size: 32 };
pub const RDNA4: Target = Target { processor: "gfx1201", wave_size: 32 };
pub const CDNA2: Target = Target { processor: "gfx90a", wave_size: 64 };
pub const TARGETS: [Target; 3] = [RDNA, RDNA_WIDE, CDNA];

/// The GPUs beyond [`TARGETS`] that this ROCm knows.
pub fn other_targets() -> Vec<Target> {
    let is_known = |target: &Target| cuhip_rocm::disassembler::Disassembler::new(target.processor).is_ok();
    [RDNA2, CDNA2, RDNA4].into_iter().filter(is_known).collect()
}

/// One code object, and the memory that its kernels can reach.
pub struct Machine {
    code: CodeObject,
    descriptors: Vec<(String, u64)>,
    memory: Memory,
}

pub struct Memory {
    buffers: Mutex<Vec<Arc<[AtomicU8]>>>,
    started: Instant,
    pub stopping: AtomicBool,
    pub reach: Mutex<Reach>,
    pub seed: AtomicU8,
    pub has_inexact_wmma: AtomicBool,
}

// SAFETY: buffers are never freed before the memory is, and their bytes are atomics.
unsafe impl Device for Memory {
    fn settings(&self) -> Settings {
        Settings {
            compute_units: 4,
            is_checked: false,
            threads: 3,
            seed: self.seed.load(Relaxed).into(),
            counts_conflicts: false,
            has_inexact_wmma: self.has_inexact_wmma.load(Relaxed),
        }
    }

    fn region(&self, address: u64) -> Option<Region> {
        let (buffer, _) = self.find(address)?;
        let host = buffer.as_ptr().cast::<u8>().cast_mut();
        let reach = *self.reach.lock().unwrap();
        Some(Region {
            start: host as u64,
            len: buffer.len() as u64,
            host,
            writable: true,
            reach,
            allocation: 0..0,
            written: None,
            owner: None,
        })
    }

    fn timestamp(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64 / 10
    }

    fn should_stop(&self) -> bool {
        self.stopping.load(Relaxed)
    }
}

impl Memory {
    fn find(&self, address: u64) -> Option<(Arc<[AtomicU8]>, usize)> {
        self.buffers.lock().unwrap().iter().find_map(|buffer| {
            let offset = address.wrapping_sub(buffer.as_ptr() as u64) as usize;
            (offset < buffer.len()).then(|| (buffer.clone(), offset))
        })
    }

    pub fn zeros(&self, bytes: usize) -> u64 {
        let buffer: Arc<[AtomicU8]> = (0..bytes).map(|_| AtomicU8::new(0)).collect();
        let address = buffer.as_ptr() as u64;
        self.buffers.lock().unwrap().push(buffer);
        address
    }

    pub fn upload<T: bytemuck::Pod>(&self, values: &[T]) -> u64 {
        let address = self.zeros(size_of_val(values));
        self.write(address, values);
        address
    }

    pub fn write<T: bytemuck::Pod>(&self, address: u64, values: &[T]) {
        let (buffer, offset) = self.find(address).unwrap();
        buffer[offset..].iter().zip(bytemuck::cast_slice(values)).for_each(|(byte, value)| byte.store(*value, Relaxed));
    }

    pub fn read<T: bytemuck::Pod>(&self, address: u64, count: usize) -> Vec<T> {
        let (buffer, offset) = self.find(address).unwrap();
        let bytes: Vec<u8> = buffer[offset..][..count * size_of::<T>()].iter().map(|byte| byte.load(Relaxed)).collect();
        bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }
}

impl std::ops::Deref for Machine {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        &self.memory
    }
}

impl Machine {
    /// Compiles at `-O3`.
    pub fn new(target: Target, source: &str) -> Self {
        Self::with_options(target, source, &["-O3"])
    }

    /// Fails if any instruction is unknown, even on a path that is never taken.
    pub fn with_options(target: Target, source: &str, options: &[&str]) -> Self {
        let machine = Self::load(&compile(target, source, options));
        assert_eq!(machine.code.unknown_instructions(), [""; 0], "{target:?} {options:?}");
        machine
    }

    pub fn load(elf: &[u8]) -> Self {
        let reach = Mutex::new(Reach::Coherent);
        let memory = Memory {
            reach,
            seed: 0.into(),
            has_inexact_wmma: false.into(),
            buffers: Mutex::default(),
            started: Instant::now(),
            stopping: false.into(),
        };
        let file = object::read::elf::ElfFile64::<object::Endianness>::parse(elf).unwrap();
        let size = file.segments().map(|segment| segment.address() + segment.size()).max().unwrap();
        let base = memory.zeros(size as usize + 256).next_multiple_of(256);
        for segment in file.segments() {
            memory.write(base + segment.address(), segment.data().unwrap());
        }
        for (address, relocation) in file.dynamic_relocations().into_iter().flatten() {
            assert_eq!(relocation.flags(), R_AMDGPU_RELATIVE64);
            memory.write(base + address, &[base.wrapping_add_signed(relocation.addend())]);
        }
        let descriptors = file.dynamic_symbols().map(|symbol| (symbol.name().unwrap().into(), base + symbol.address()));
        Self { code: CodeObject::new(elf, base).unwrap(), descriptors: descriptors.collect(), memory }
    }

    pub fn code(&self) -> &CodeObject {
        &self.code
    }

    /// A packet for a kernel whose parameters are all 64 bits wide.
    pub fn dispatch(&self, kernel: &str, blocks: usize, threads: usize, arguments: &[u64]) -> Dispatch {
        let symbol = format!("{kernel}.kd");
        let kernel_object = self.descriptors.iter().find(|(name, _)| *name == symbol).expect(kernel).1;
        let sizes = self.read::<u32>(kernel_object, 2);
        Dispatch {
            kernel_object,
            kernarg_address: self.upload(&[arguments, &[0; 32]].concat()),
            // Of the dispatch packet, kernels read only the sizes of the block.
            packet_address: self.upload(&[0, 0, threads as u16, 1, 1, 0, 0, 0]),
            workgroup_size: [threads as u16, 1, 1],
            grid_size: [(blocks * threads) as u32, 1, 1],
            group_segment_size: sizes[0],
            private_segment_size: sizes[1] + STACK_BYTES,
            ..Dispatch::default()
        }
    }

    pub fn run(&self, dispatch: &Dispatch) -> Result<Counts, Box<Fault>> {
        self.code.run(dispatch, &self.memory)
    }

    #[track_caller]
    pub fn launch(&self, kernel: &str, blocks: usize, threads: usize, arguments: &[u64]) -> Counts {
        self.run(&self.dispatch(kernel, blocks, threads, arguments)).unwrap_or_else(|fault| panic!("{fault}"))
    }
}

/// The source as both compilers see it.
pub fn with_prelude(source: &str) -> String {
    format!("{PRELUDE}#line 1\n{source}")
}

pub fn compile(target: Target, source: &str, options: &[&str]) -> Vec<u8> {
    let comgr = Comgr::get().unwrap_or_else(|error| panic!("{error}"));
    let wave_size = format!("-DWAVE_SIZE={}", target.wave_size);
    let common =
        [options, &["-mcode-object-version=5", "-mwavefrontsize64"][..1 + usize::from(target == RDNA_WIDE)]].concat();
    let front_end = [&common[..], &["-nogpuinc", "-ffp-contract=off", "-w", &wave_size]].concat();
    let steps = [
        (Action::SourceWithLibrariesToBitcode, Kind::Source, "test.hip", Some(Language::Hip), &front_end[..]),
        (Action::BitcodeToRelocatable, Kind::Bitcode, "test.bc", None, &common),
        (Action::LinkExecutable, Kind::Relocatable, "test.o", None, &[]),
    ];
    steps.into_iter().fold(with_prelude(source).into_bytes(), |bytes, (action, kind, name, language, options)| {
        let settings = comgr::Settings { target: target.processor, language, options, link_device_libraries: false };
        let output = comgr.run(action, &settings, &[Input { kind, name, bytes: &bytes }]);
        output.unwrap_or_else(|error| panic!("{target:?}: {error}")).bytes
    })
}
