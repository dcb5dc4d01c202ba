//! Memory: allocation from pools, locking, and questions about pointers.

pub mod freed;
pub mod heap;
mod ipc;
mod mapping;
pub mod marks;
pub mod objects;
mod ranges;
mod region;
pub mod space;
mod svm;
mod virtual_memory;

use std::marker::PhantomData;
use std::ops::Deref;

pub use mapping::page_size;
use region::Permission;
pub use region::{Backing, Region};

use crate::abi::{Array, Out, Result, Status, call};
use crate::agent::Agent;
use crate::pool::{self, Charge, Pool};

/// An array of the runtime's own, which HIP and kernels can reach too.
pub struct Shared<T> {
    start: u64,
    count: usize,
    element: PhantomData<T>,
}

impl<T> Shared<T> {
    /// # Safety
    /// `T` must be valid when all zero, and must keep in atomics whatever others may write.
    pub unsafe fn zeroed(count: usize) -> Result<Self> {
        let len = (count * size_of::<T>()) as u64;
        let block = heap::HOST.allocate(len)?;
        let start = block.address();
        space::insert(Region::new(start, start, len, Pool::main(Agent::CPU), Backing::Runtime { _block: block }));
        Ok(Self { start, count, element: PhantomData })
    }
}

impl<T> Deref for Shared<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the block is page-aligned, holds valid elements, and stays in the address space until `self` drops.
        unsafe { std::slice::from_raw_parts(self.start as *const T, self.count) }
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        space::remove(self.start, |_| true);
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_allocate(pool: Pool, len: u64, _flags: u32, address: Out<u64>) -> Status {
    call(|| {
        if len == 0 {
            return Err(Status::INVALID_ARGUMENT);
        }
        let charge = Charge::new(pool.owner(), len)?;
        let block = if pool.owner() == Agent::CPU { &heap::HOST } else { &heap::DEVICE }.allocate(len)?;
        let (start, host) = (block.address(), block.host());
        let mut region = Region::new(start, host, len, pool, Backing::Allocation { block, _charge: charge });
        // What the host writes with its own stores cannot be followed.
        if !region.is_on_host() {
            region.marks = marks::Marks::new(len)?.map(|marks| (marks, 0));
        }
        address.put(start)?;
        space::insert(region);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_free(address: u64) -> Status {
    call(|| {
        let removed = space::remove(address, |backing| matches!(backing, Backing::Allocation { .. }));
        if removed.map(freed::remember).is_some() || address == 0 { Ok(()) } else { Err(Status::INVALID_ALLOCATION) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agents_allow_access(count: u32, agents: Array<Agent>, _flags: usize, address: u64) -> Status {
    call(|| {
        let region = space::find(address).ok_or(Status::INVALID_ALLOCATION)?;
        // Host memory is open to all already, and virtual memory has its own call.
        if region.pool.owner() != Agent::CPU && !matches!(region.backing, Backing::Mapped(_)) {
            agents.first(count as usize).iter().for_each(|&agent| region.set_permission(agent, Permission::READ_WRITE));
        }
        Ok(())
    })
}

/// Touches the pages as pinning would, and says whether they are writable. Unreadable memory is refused.
fn pin(start: u64, len: u64) -> Result<bool> {
    let skipped = start % page_size();
    let len = len.checked_add(skipped).ok_or(Status::INVALID_ARGUMENT)?;
    // A sparse mapping can be larger than the machine, and touching it all would bring the out-of-memory killer.
    if len > pool::available(Agent::CPU)? {
        return Err(Status::OUT_OF_RESOURCES);
    }
    // SAFETY: populating pages changes no byte, and a bad range only gives an error.
    let populate = |len: u64, advice| unsafe { libc::madvise((start - skipped) as _, len as usize, advice) } == 0;
    let kernel_can_tell = populate(0, libc::MADV_POPULATE_READ);
    if !kernel_can_tell || populate(len, libc::MADV_POPULATE_WRITE) {
        Ok(true)
    } else if populate(len, libc::MADV_POPULATE_READ) {
        Ok(false)
    } else {
        Err(Status::OUT_OF_RESOURCES)
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_lock_to_pool(
    start: u64,
    len: u64,
    _agents: usize,
    _agent_count: i32,
    pool: Pool,
    _flags: u32,
    device_address: Out<u64>,
) -> Status {
    call(|| {
        if start == 0 || len == 0 || pool.owner() != Agent::CPU {
            return Err(Status::INVALID_ARGUMENT);
        }
        let writable = pin(start, len)?;
        device_address.put(start)?;
        space::insert(Region::new(start, start, len, pool, Backing::Locked { writable }));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_unlock(start: u64) -> Status {
    call(|| space::unlock(start).map(drop).ok_or(Status::INVALID_ARGUMENT))
}

/// The part of `hsa_amd_pointer_info_t` that every supported version has.
#[repr(C)]
struct PointerInfo {
    size: u32,
    kind: u32,
    device_start: u64,
    host_start: u64,
    len: u64,
    user_data: u64,
    owner: Agent,
    pool_flags: u32,
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_pointer_info(address: u64, info: Out<PointerInfo>, _: usize, _: usize, _: usize) -> Status {
    const UNKNOWN: u32 = 0;
    const ALLOCATED: u32 = 1;
    const LOCKED: u32 = 2;
    const IPC: u32 = 4;
    call(|| {
        let found = space::find(address);
        let region = found.as_deref();
        info.put(PointerInfo {
            size: size_of::<PointerInfo>() as u32,
            kind: match region.map(|region| &region.backing) {
                None | Some(Backing::Managed(_)) => UNKNOWN,
                Some(Backing::Locked { .. }) => LOCKED,
                Some(Backing::Attached { .. }) => IPC,
                Some(_) => ALLOCATED,
            },
            device_start: region.map_or(0, |region| region.start),
            host_start: region.filter(|region| region.is_on_host()).map_or(0, |region| region.start),
            len: region.map_or(0, |region| region.len),
            user_data: 0,
            owner: region.map_or(Agent(0), |region| region.pool.owner()),
            pool_flags: region.map_or(0, |region| region.pool.flags()),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    pub const GPU: Agent = Agent(Agent::CPU.0 + 1);

    pub fn allocate(len: u64) -> Result<u64> {
        Out::of(|out| hsa_amd_memory_pool_allocate(Pool::main(GPU), len, 0, out))
    }

    fn lock(start: u64, len: u64) -> Result<u64> {
        Out::of(|out| hsa_amd_memory_lock_to_pool(start, len, 0, 0, Pool::main(Agent::CPU), 0, out))
    }

    #[test]
    fn many_allocations_need_few_mappings() {
        let mappings = || std::fs::read_to_string("/proc/self/maps").unwrap().lines().count();
        let before = mappings();
        let blocks: Vec<u64> = (0..100_000).map(|_| allocate(16).unwrap()).collect();
        assert!(mappings() < before + 100);
        assert!(blocks.into_iter().all(|block| hsa_amd_memory_pool_free(block) == Status::SUCCESS));
    }

    #[test]
    fn the_host_cannot_read_device_memory() {
        let block = allocate(8).unwrap();
        let (_reader, writer) = std::io::pipe().unwrap();
        // SAFETY: the kernel checks the address, and reports a bad one as an error.
        let written = unsafe { libc::write(std::os::fd::AsRawFd::as_raw_fd(&writer), block as _, 8) };
        assert_eq!((written, std::io::Error::last_os_error().raw_os_error()), (-1, Some(libc::EFAULT)));
    }

    #[test]
    fn an_overrun_lands_in_a_gap_and_names_its_allocation() {
        let block = allocate(100).unwrap();
        assert!(space::find(block + page_size() - 1).is_some());
        assert!(space::find(block + page_size()).is_none());
        let expected = format!("100 bytes of device memory at {block:#x}; the address is 28 bytes past its end");
        assert!(space::describe_surroundings(block + 128).ends_with(&expected));
    }

    #[test]
    fn impossible_sizes_are_refused() {
        assert_eq!(allocate(0), Err(Status::INVALID_ARGUMENT));
        assert_eq!(allocate(1 << 40), Err(Status::OUT_OF_RESOURCES));
        assert_eq!(allocate(u64::MAX), Err(Status::OUT_OF_RESOURCES));
    }

    #[test]
    fn a_range_larger_than_the_machine_is_not_locked() {
        let sparse = mapping::Mapping::private(2 * pool::available(Agent::CPU).unwrap()).unwrap();
        assert_eq!(lock(sparse.start(), sparse.len()), Err(Status::OUT_OF_RESOURCES));
    }

    #[test]
    fn a_range_locked_twice_stays_until_both_are_undone() {
        let memory = mapping::Mapping::private(4 * page_size()).unwrap();
        let (start, last) = (memory.start(), memory.start() + memory.len() - 1);
        assert_eq!([lock(start, memory.len()), lock(start, 1)], [Ok(start); 2]);
        assert_eq!(hsa_amd_memory_unlock(start), Status::SUCCESS);
        assert!(space::find(last).is_some());
        assert_eq!(hsa_amd_memory_unlock(start), Status::SUCCESS);
        assert!(space::find(start).is_none());
    }
}
