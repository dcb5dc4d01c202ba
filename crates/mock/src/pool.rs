//! Memory pools, and how much of each agent's memory is in use.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::abi::{AttributeOut, Result, Status, UserData, Visitor, call, unknown_attribute, visit};
use crate::agent::Agent;
use crate::config;
use crate::memory::page_size;

/// Each GPU's memory. The host pays only for the pages that are touched.
const DEVICE_BYTES: u64 = 8 << 30;
const LDS_BYTES: u64 = 64 << 10;

// `hsa_amd_memory_pool_global_flag_t`. A pool with no flag is the group segment.
const KERNARG: u32 = 1;
const FINE: u32 = 2;
const COARSE: u32 = 4;
/// HIP's uncached memory, in which RCCL's kernels wait for their peers.
const EXTENDED_FINE: u32 = 8;
const GROUP: u32 = 0;

/// `hsa_amd_memory_pool_t`: the owner's handle above the pool's flags.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Pool(u64);

impl Pool {
    fn new(owner: Agent, flags: u32) -> Self {
        Self(owner.0 << 8 | u64::from(flags))
    }

    /// Where an agent's ordinary allocations go.
    pub fn main(owner: Agent) -> Self {
        Self::new(owner, if owner == Agent::CPU { FINE } else { COARSE })
    }

    pub fn owner(self) -> Agent {
        Agent(self.0 >> 8)
    }

    /// Whether all agents see its writes while kernels run.
    pub fn is_fine_grained(self) -> bool {
        self.flags() & (FINE | EXTENDED_FINE) != 0
    }

    pub fn flags(self) -> u32 {
        (self.0 & 0xff) as u32
    }
}

static USED: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

fn capacity(agent: Agent) -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let host_pages = || unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as u64;
    if agent == Agent::CPU { host_pages() * page_size() } else { DEVICE_BYTES }
}

pub fn available(agent: Agent) -> Result<u64> {
    Ok(capacity(agent).saturating_sub(USED[agent.node()?].load(Ordering::Relaxed)))
}

/// Bytes that count against an agent's memory until this is dropped.
pub struct Charge {
    used: &'static AtomicU64,
    bytes: u64,
}

impl Charge {
    pub fn new(agent: Agent, bytes: u64) -> Result<Self> {
        let (used, capacity) = (&USED[agent.node()?], capacity(agent));
        let bytes = bytes.checked_next_multiple_of(page_size()).ok_or(Status::OUT_OF_RESOURCES)?;
        let add = |used: u64| used.checked_add(bytes).filter(|&total| total <= capacity);
        used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).map_err(|_| Status::OUT_OF_RESOURCES)?;
        Ok(Self { used, bytes })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agent_iterate_memory_pools(agent: Agent, visitor: Visitor<Pool>, data: UserData) -> Status {
    call(|| {
        let kinds: &[u32] =
            if agent.node()? == 0 { &[FINE, FINE | KERNARG, COARSE] } else { &[COARSE, EXTENDED_FINE, FINE, GROUP] };
        visit(kinds.iter().map(|&flags| Pool::new(agent, flags)), visitor, data)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_get_info(pool: Pool, attribute: u32, value: AttributeOut) -> Status {
    const SEGMENT: u32 = 0;
    const GLOBAL_FLAGS: u32 = 1;
    const SIZE: u32 = 2;
    const GRANULE: u32 = 6;
    const RECOMMENDED_GRANULE: u32 = 18;
    const GLOBAL_SEGMENT: u32 = 0;
    const GROUP_SEGMENT: u32 = 3;
    let is_group = pool.flags() == GROUP;
    call(|| match attribute {
        SEGMENT => value.put(if is_group { GROUP_SEGMENT } else { GLOBAL_SEGMENT }),
        GLOBAL_FLAGS => value.put(pool.flags()),
        SIZE => value.put(if is_group { LDS_BYTES } else { capacity(pool.owner()) }),
        GRANULE | RECOMMENDED_GRANULE => value.put(page_size()),
        _ => unknown_attribute("pool", attribute),
    })
}

/// `hsa_amd_memory_pool_link_info_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Link {
    latencies_and_bandwidths: [u32; 4],
    atomics: [bool; 2],
    coherent: bool,
    kind: u32,
    numa_distance: u32,
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agent_memory_pool_get_info(
    agent: Agent,
    pool: Pool,
    attribute: u32,
    value: AttributeOut,
) -> Status {
    const ACCESS: u32 = 0;
    const LINK_HOPS: u32 = 1;
    const LINK_INFO: u32 = 2;
    const NEVER_ALLOWED: u32 = 0;
    const ALLOWED: u32 = 1;
    const ALLOWED_ON_REQUEST: u32 = 2;
    const PCIE: u32 = 2;
    let (own, machine) = (pool.owner() == agent, config::get().machine);
    let atomics = [machine.has_atomics; 2];
    let link = Link { latencies_and_bandwidths: [0; 4], atomics, coherent: false, kind: PCIE, numa_distance: 20 };
    call(|| match attribute {
        ACCESS if own => value.put(ALLOWED),
        // HIP then never touches device memory itself.
        ACCESS if agent == Agent::CPU && !machine.has_large_bar => value.put(NEVER_ALLOWED),
        ACCESS => value.put(ALLOWED_ON_REQUEST),
        LINK_HOPS => value.put(u32::from(!own)),
        LINK_INFO => value.put(link),
        _ => unknown_attribute("pool access", attribute),
    })
}
