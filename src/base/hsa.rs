//! The HSA runtime beneath HIP, and a way to stand between the two.

#![expect(unsafe_code, reason = "it finds C functions by name")]

use std::ffi::CStr;
use std::sync::OnceLock;

use libloading::os::unix::Library;

use crate::prelude::*;

pub const SUCCESS: u32 = 0;

/// `hsa_queue_t`.
#[repr(C)]
pub struct Queue {
    kind: u32,
    features: u32,
    packets: *mut c_void,
    doorbell: u64,
    pub size: u32,
}

/// A function of the runtime's, in whose place HIP calls one of ours.
pub struct Original<F>(&'static CStr, OnceLock<F>);

impl<F: Copy> Original<F> {
    pub const fn new(name: &'static CStr) -> Self {
        Self(name, OnceLock::new())
    }

    /// For one that is only called. Says whether it exists.
    ///
    /// # Safety
    /// `F` must be the function's type.
    pub unsafe fn find(&self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { function(self.0) }.map(|function| self.1.get_or_init(|| function)).is_some()
    }

    /// # Safety
    /// As above.
    pub unsafe fn replace(&self, ours: F) {
        // SAFETY: `F` is a pointer to a function of this name's signature, and this library is never unloaded.
        let replaced = unsafe {
            let keep = |original| _ = self.1.set(std::mem::transmute_copy(&original));
            cuhip_rocm::resident::intercept_in_hip(self.0, std::mem::transmute_copy(&ours), keep)
        };
        if let Err(error) = replaced {
            log::warn!("a kernel's fault may hang or abort the program, since {:?} stays HIP's: {error}", self.0);
        }
    }

    /// For the replacement, which runs only once the original is known.
    #[inline]
    pub fn get(&self) -> F {
        *self.1.wait()
    }
}

/// # Safety
/// `F` must be the function's type.
pub unsafe fn function<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: RTLD_NOLOAD runs no initialiser, and HIP keeps the library loaded. The caller vouches for the type.
    unsafe {
        let hsa = Library::open(Some("libhsa-runtime64.so.1"), libc::RTLD_NOW | libc::RTLD_NOLOAD).ok()?;
        hsa.get::<F>(name.to_bytes_with_nul()).ok().map(|function| *function)
    }
}

/// The GPU with this PCI domain, bus and device, unless several share those.
fn agent_at([domain, bus, device]: [i32; 3]) -> Option<u64> {
    type Visit = extern "C" fn(u64, &mut Vec<u64>) -> u32;
    // Values of `hsa_agent_info_t` and `hsa_amd_agent_info_t`, and then of `hsa_device_type_t`.
    const KIND: u32 = 17;
    const BUS_DEVICE_FUNCTION: u32 = 0xa006;
    const DOMAIN: u32 = 0xa00f;
    const GPU: i32 = 1;
    extern "C" fn note(agent: u64, agents: &mut Vec<u64>) -> u32 {
        agents.push(agent);
        SUCCESS
    }
    let mut agents = Vec::new();
    // SAFETY: the types are the functions' in hsa.h, and each of these attributes has 32 bits.
    let describe = unsafe {
        function::<extern "C" fn(Visit, &mut Vec<u64>) -> u32>(c"hsa_iterate_agents")?(note, &mut agents);
        function::<extern "C" fn(u64, u32, &mut i32) -> u32>(c"hsa_agent_get_info")?
    };
    agents.retain(|&agent| {
        let mut value = 0;
        let mut get = |attribute| (describe(agent, attribute, &mut value) == SUCCESS).then_some(value);
        let place = get(BUS_DEVICE_FUNCTION).map(|id| [id >> 8 & 0xff, id >> 3 & 0x1f]);
        get(KIND) == Some(GPU) && get(DOMAIN) == Some(domain) && place == Some([bus, device])
    });
    (agents.len() == 1).then(|| agents[0])
}

/// Sets one GPU's access to whole mappings, as `hipMemSetAccess` does. Says whether it could.
pub fn set_access(start: u64, size: usize, pci: [i32; 3], flags: hipMemAccessFlags) -> bool {
    /// `hsa_amd_memory_access_desc_t`. Its permissions have the values of HIP's flags.
    #[repr(C)]
    struct Access(hipMemAccessFlags, u64);
    // SAFETY: the type is the function's in hsa_ext_amd.h, and it only looks the range up.
    let set = unsafe { function::<extern "C" fn(u64, usize, &Access, usize) -> u32>(c"hsa_amd_vmem_set_access") };
    set.zip(agent_at(pci)).is_some_and(|(set, agent)| set(start, size, &Access(flags, agent), 1) == SUCCESS)
}
