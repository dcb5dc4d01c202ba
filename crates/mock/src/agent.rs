//! Agents: one CPU, then the GPUs.

use std::sync::atomic::AtomicU32;

use cuhip_emulator::{Arch, TIMESTAMP_HZ};

use crate::abi::{AttributeOut, Result, Status, UserData, Visitor, call, unknown_attribute, visit};
use crate::config::{self, Gpu};
use crate::pool;

/// Programs size their grids by this, and every thread costs emulation.
pub const COMPUTE_UNITS: u32 = 4;

/// `hsa_agent_t`. It also serves as the `hsa_isa_t` of its instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Agent(pub u64);

impl Agent {
    pub const CPU: Self = Self(1);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..=config::get().gpus.len() as u64).map(|node| Self(Self::CPU.0 + node))
    }

    /// 0 for the CPU, and from 1 for the GPUs.
    pub fn node(self) -> Result<usize> {
        let node = self.0.wrapping_sub(Self::CPU.0) as usize;
        if node <= config::get().gpus.len() { Ok(node) } else { Err(Status::INVALID_AGENT) }
    }

    pub fn gpu(self) -> Result<Gpu> {
        let index = self.node()?.checked_sub(1).ok_or(Status::INVALID_AGENT)?;
        Ok(config::get().gpus[index])
    }

    /// This agent as a set of one.
    pub fn bit(self) -> u64 {
        self.node().map_or(0, |node| 1 << node)
    }
}

/// What differs between the models that we present.
pub struct Model {
    target: &'static str,
    pci_device: u32,
    simds_per_unit: u32,
    /// Linux lets more queues than this take turns.
    pub hardware_queues: usize,
    /// Whether it makes up for the atomics that PCIe lacks.
    pub has_all_bus_atomics: bool,
}

impl Model {
    pub fn of(arch: Arch) -> Self {
        let (target, pci_device) = match arch {
            Arch::Gfx1100 => ("gfx1100", 0x744c),
            Arch::Gfx942 => ("gfx942:sramecc+:xnack-", 0x74a1),
            Arch::Gfx1201 => ("gfx1201", 0x7550),
            Arch::Gfx1030 => ("gfx1030", 0x73bf),
            Arch::Gfx90a => ("gfx90a:sramecc+:xnack-", 0x740f),
        };
        let (simds_per_unit, hardware_queues) = if arch.is_cdna() { (4, 24) } else { (2, 8) };
        let has_all_bus_atomics = matches!(arch, Arch::Gfx942 | Arch::Gfx1201);
        Self { target, pci_device, simds_per_unit, hardware_queues, has_all_bus_atomics }
    }
}

mod info {
    pub const NAME: u32 = 0;
    pub const PROFILE: u32 = 4;
    pub const WAVEFRONT_SIZE: u32 = 6;
    pub const WORKGROUP_MAX_DIM: u32 = 7;
    pub const WORKGROUP_MAX_SIZE: u32 = 8;
    pub const QUEUE_MAX_SIZE: u32 = 14;
    pub const NODE: u32 = 16;
    pub const DEVICE: u32 = 17;
    pub const CACHE_SIZE: u32 = 18;
    pub const EXTENSIONS: u32 = 20;
    pub const VERSION_MAJOR: u32 = 21;
    pub const VERSION_MINOR: u32 = 22;
    pub const FIRST_IMAGE_LIMIT: u32 = 0x3000;
    pub const LAST_IMAGE_LIMIT: u32 = 0x300c;
    pub const CHIP_ID: u32 = 0xa000;
    pub const CACHELINE_SIZE: u32 = 0xa001;
    pub const COMPUTE_UNIT_COUNT: u32 = 0xa002;
    pub const MAX_CLOCK_FREQUENCY: u32 = 0xa003;
    pub const DRIVER_NODE_ID: u32 = 0xa004;
    pub const BDFID: u32 = 0xa006;
    pub const MEMORY_WIDTH: u32 = 0xa007;
    pub const MEMORY_MAX_FREQUENCY: u32 = 0xa008;
    pub const PRODUCT_NAME: u32 = 0xa009;
    pub const MAX_WAVES_PER_CU: u32 = 0xa00a;
    pub const NUM_SIMDS_PER_CU: u32 = 0xa00b;
    pub const HDP_FLUSH: u32 = 0xa00e;
    pub const DOMAIN: u32 = 0xa00f;
    pub const COOPERATIVE_QUEUES: u32 = 0xa010;
    pub const UUID: u32 = 0xa011;
    pub const ASIC_REVISION: u32 = 0xa012;
    pub const SVM_DIRECT_HOST_ACCESS: u32 = 0xa013;
    pub const COOPERATIVE_COMPUTE_UNIT_COUNT: u32 = 0xa014;
    pub const MEMORY_AVAIL: u32 = 0xa015;
    pub const TIMESTAMP_FREQUENCY: u32 = 0xa016;
    pub const NUM_SDMA_ENG: u32 = 0xa10a;
    pub const NUM_XCC: u32 = 0xa111;
    pub const MEMORY_PROPERTIES: u32 = 0xa114;
    pub const SCRATCH_LIMIT_MAX: u32 = 0xa116;
    pub const SCRATCH_LIMIT_CURRENT: u32 = 0xa117;
}

#[unsafe(no_mangle)]
extern "C" fn hsa_iterate_agents(visitor: Visitor<Agent>, data: UserData) -> Status {
    call(|| visit(Agent::all(), visitor, data))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_iterate_isas(agent: Agent, visitor: Visitor<Agent>, data: UserData) -> Status {
    call(|| visit(agent.gpu().map(|_| agent), visitor, data))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_isa_get_info_alt(isa: Agent, attribute: u32, value: AttributeOut) -> Status {
    const NAME_LENGTH: u32 = 0;
    const NAME: u32 = 1;
    call(|| {
        let name = format!("amdgcn-amd-amdhsa--{}", Model::of(isa.gpu()?.arch).target);
        match attribute {
            NAME_LENGTH => value.put(name.len() as u32 + 1),
            NAME => value.put_text(&name),
            _ => unknown_attribute("ISA", attribute),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_get_info(agent: Agent, attribute: u32, value: AttributeOut) -> Status {
    call(|| match attribute {
        info::DEVICE => value.put(u32::from(agent.node()? != 0)),
        info::NODE | info::DRIVER_NODE_ID => value.put(agent.node()? as u32),
        _ => gpu_info(agent, attribute, value),
    })
}

fn gpu_info(agent: Agent, attribute: u32, value: AttributeOut) -> Result {
    const BASE_PROFILE: u32 = 0;
    const IMAGE_EXTENSION: u8 = 1 << 1;
    const IS_APU: u64 = 1 << 1;
    /// HIP writes to these as if they were registers.
    static FLUSH_REGISTERS: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];

    let Gpu { arch, integrated } = agent.gpu()?;
    let (node, model) = (agent.node()? as u32, Model::of(arch));
    match attribute {
        info::NAME => value.put_text(arch.name()),
        info::PRODUCT_NAME => value.put_text(&format!("cuhip mock {}", arch.name())),
        info::UUID => value.put_text(&format!("GPU-{:016x}", u64::from(node) << 56 | u64::from(model.pci_device))),
        info::CHIP_ID => value.put(model.pci_device),
        info::BDFID => value.put((node + 2) << 8),
        info::DOMAIN | info::ASIC_REVISION => value.put(0u32),
        info::VERSION_MAJOR | info::VERSION_MINOR => value.put(1u16),
        info::PROFILE => value.put(BASE_PROFILE),

        info::COMPUTE_UNIT_COUNT | info::COOPERATIVE_COMPUTE_UNIT_COUNT => value.put(COMPUTE_UNITS),
        info::NUM_XCC => value.put(1u32),
        info::NUM_SIMDS_PER_CU => value.put(model.simds_per_unit),
        info::MAX_WAVES_PER_CU => value.put(32u32),
        info::WAVEFRONT_SIZE => value.put(arch.wave_size()),
        info::WORKGROUP_MAX_SIZE => value.put(1024u32),
        info::WORKGROUP_MAX_DIM => value.put([1024u16; 3]),
        info::QUEUE_MAX_SIZE => value.put(1u32 << 17),
        info::COOPERATIVE_QUEUES => value.put(true),
        info::MAX_CLOCK_FREQUENCY => value.put(2300u32),
        info::TIMESTAMP_FREQUENCY => value.put(TIMESTAMP_HZ),

        info::CACHE_SIZE => value.put::<[u32; 4]>([32 << 10, 6 << 20, 96 << 20, 0]),
        info::CACHELINE_SIZE => value.put(64u32),
        info::MEMORY_WIDTH => value.put(384u32),
        info::MEMORY_MAX_FREQUENCY => value.put(1249u32),
        info::MEMORY_AVAIL => value.put(pool::available(agent)?),
        info::MEMORY_PROPERTIES => value.put(if integrated { IS_APU } else { 0 }),
        info::SVM_DIRECT_HOST_ACCESS => value.put(false),
        info::NUM_SDMA_ENG => value.put(2u32),
        info::HDP_FLUSH => value.put(FLUSH_REGISTERS.each_ref().map(AtomicU32::as_ptr)),
        info::SCRATCH_LIMIT_MAX | info::SCRATCH_LIMIT_CURRENT => value.put(1u64 << 30),

        // There are no images, but without their extension bit HIP refuses pitched allocations too.
        info::EXTENSIONS => value.put::<[u8; 128]>(std::array::from_fn(|at| if at == 0 { IMAGE_EXTENSION } else { 0 })),
        info::FIRST_IMAGE_LIMIT..=info::LAST_IMAGE_LIMIT => value.put(0u32),
        _ => unknown_attribute("agent", attribute),
    }
}
