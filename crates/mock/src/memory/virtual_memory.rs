//! Virtual memory: reserved addresses, physical allocations, and mappings of one onto the other.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::sync::Arc;

use parking_lot::Mutex;

use super::mapping::{Mapping, memory_file, page_size};
use super::marks::Marks;
use super::{Backing, Permission, Region, space};
use crate::abi::{Array, Out, Result, Status, call};
use crate::agent::Agent;
use crate::pool::{Charge, Pool};

/// The alignment of a reservation that asks for none, as in AMD's runtime for large ranges.
const DEFAULT_ALIGNMENT: u64 = 2 << 20;
/// The flag of a reservation that the kernel driver is not told of.
const NO_REGISTER: u64 = 1;

/// A memory file. Its descriptor is the shareable handle.
pub struct Physical {
    file: File,
    bytes: Mapping,
    pool: Pool,
    marks: Option<Arc<Marks>>,
    _charge: Option<Charge>,
}

struct Reservation {
    len: u64,
    _addresses: Mapping,
}

struct Tables {
    reservations: BTreeMap<u64, Reservation>,
    /// Each handle's allocation, and how many times it must be released.
    handles: BTreeMap<u64, (Arc<Physical>, u32)>,
}

static TABLES: Mutex<Tables> = Mutex::new(Tables { reservations: BTreeMap::new(), handles: BTreeMap::new() });

/// HIP files an allocation under its handle as if that were its address, so the range that follows a handle must
/// overlap no other, and no memory.
fn retain(physical: Arc<Physical>) -> u64 {
    const NOT_AN_ADDRESS: u64 = 1 << 62;
    let handle = physical.bytes.start() | NOT_AN_ADDRESS;
    TABLES.lock().handles.entry(handle).or_insert((physical, 0)).1 += 1;
    handle
}

fn physical(handle: u64) -> Result<Arc<Physical>> {
    TABLES.lock().handles.get(&handle).map(|(physical, _)| physical.clone()).ok_or(Status::INVALID_ALLOCATION)
}

/// The end of a range of one or more whole pages.
fn end_of_pages(start: u64, len: u64) -> Result<u64> {
    let whole = len != 0 && (start | len).is_multiple_of(page_size());
    start.checked_add(len).filter(|_| whole).ok_or(Status::INVALID_ARGUMENT)
}

/// The mappings that cover a range exactly, with no gap.
fn mappings(start: u64, len: u64) -> Result<Vec<Arc<Region>>> {
    let end = end_of_pages(start, len)?;
    let regions = space::overlapping(start, end);
    let follow = |at, region: &Arc<Region>| {
        (region.start == at && matches!(region.backing, Backing::Mapped(_))).then(|| region.end())
    };
    if regions.iter().try_fold(start, follow) == Some(end) { Ok(regions) } else { Err(Status::INVALID_ALLOCATION) }
}

/// HIP 7 makes managed memory of these. Their length need not be whole pages.
fn ordinary_pages(address: Out<u64>, len: u64, alignment: u64) -> Result {
    let alignment = alignment.max(page_size());
    let addresses = Mapping::private(len.saturating_add(alignment - page_size()))?;
    let start = addresses.start().next_multiple_of(alignment);
    address.put(start)?;
    TABLES.lock().reservations.insert(start, Reservation { len, _addresses: addresses });
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_address_reserve(address: Out<u64>, len: u64, hint: u64, flags: u64) -> Status {
    hsa_amd_vmem_address_reserve_align(address, len, hint, 0, flags)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_address_reserve_align(
    address: Out<u64>,
    len: u64,
    hint: u64,
    alignment: u64,
    flags: u64,
) -> Status {
    call(|| {
        if flags & NO_REGISTER != 0 {
            return ordinary_pages(address, len, alignment);
        }
        end_of_pages(0, len)?;
        let at_hint = (hint != 0).then(|| Mapping::reserve(len, hint).ok()).flatten();
        let (start, addresses) = match at_hint.filter(|addresses| addresses.start() == hint) {
            Some(addresses) => (hint, addresses),
            None => {
                let alignment = alignment.max(DEFAULT_ALIGNMENT);
                let addresses = Mapping::reserve(len.saturating_add(alignment), 0)?;
                (addresses.start().next_multiple_of(alignment), addresses)
            }
        };
        address.put(start)?;
        TABLES.lock().reservations.insert(start, Reservation { len, _addresses: addresses });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_address_free(start: u64, len: u64) -> Status {
    call(|| {
        let reservations = &mut TABLES.lock().reservations;
        let reserved = reservations.get(&start).is_some_and(|reservation| reservation.len == len);
        if !reserved || !space::overlapping(start, start + len).is_empty() {
            return Err(Status::INVALID_ALLOCATION);
        }
        space::forget_managed(start);
        reservations.remove(&start);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_handle_create(pool: Pool, len: u64, _kind: u32, _flags: u64, handle: Out<u64>) -> Status {
    call(|| {
        end_of_pages(0, len)?;
        let charge = Charge::new(pool.owner(), len)?;
        let file = memory_file(len).ok_or(Status::OUT_OF_RESOURCES)?;
        let bytes = Mapping::of_file(&file, 0, len)?;
        handle.put(retain(Arc::new(Physical { file, bytes, pool, marks: Marks::new(len)?, _charge: Some(charge) })))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_retain_alloc_handle(handle: Out<u64>, address: u64) -> Status {
    call(|| match space::find(address).as_deref() {
        Some(Region { backing: Backing::Mapped(physical), .. }) => handle.put(retain(physical.clone())),
        _ => Err(Status::INVALID_ALLOCATION),
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_handle_release(handle: u64) -> Status {
    call(|| {
        let handles = &mut TABLES.lock().handles;
        let (_, references) = handles.get_mut(&handle).ok_or(Status::INVALID_ALLOCATION)?;
        *references -= 1;
        if *references == 0 {
            handles.remove(&handle);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_map(start: u64, len: u64, offset: u64, handle: u64, _flags: u64) -> Status {
    call(|| {
        let (physical, end) = (physical(handle)?, end_of_pages(start, len)?);
        let tables = TABLES.lock();
        let reservation = tables.reservations.range(..=start).next_back();
        let reserved = reservation.is_some_and(|(first, reservation)| end <= first + reservation.len);
        if !reserved || end_of_pages(offset, len)? > physical.bytes.len() || !space::overlapping(start, end).is_empty()
        {
            return Err(Status::INVALID_ARGUMENT);
        }
        let (host, pool, marks) = (physical.bytes.start() + offset, physical.pool, physical.marks.clone());
        let mut region = Region::new(start, host, len, pool, Backing::Mapped(physical));
        region.marks = marks.map(|marks| (marks, offset));
        space::insert(region);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_unmap(start: u64, len: u64) -> Status {
    call(|| {
        for region in mappings(start, len)? {
            space::remove(region.start, |_| true);
        }
        Ok(())
    })
}

/// `hsa_amd_memory_access_desc_t`.
#[repr(C)]
struct Grant {
    permission: Permission,
    agent: Agent,
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_set_access(start: u64, len: u64, grants: Array<Grant>, count: usize) -> Status {
    call(|| {
        let regions = mappings(start, len)?;
        for grant in grants.first(count) {
            grant.agent.gpu()?;
            regions.iter().for_each(|region| region.set_permission(grant.agent, grant.permission));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_get_access(address: u64, permission: Out<Permission>, agent: Agent) -> Status {
    call(|| {
        let region = space::find(address).filter(|region| matches!(region.backing, Backing::Mapped(_)));
        permission.put(region.ok_or(Status::INVALID_ALLOCATION)?.permission(agent))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_export_shareable_handle(descriptor: Out<i32>, handle: u64, _flags: u64) -> Status {
    call(|| {
        let physical = physical(handle)?;
        physical.marks.iter().for_each(|marks| marks.abandon());
        descriptor.put(physical.file.try_clone().map_err(|_| Status::OUT_OF_RESOURCES)?.into_raw_fd())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_import_shareable_handle(descriptor: i32, handle: Out<u64>) -> Status {
    call(|| {
        // SAFETY: both requests only give an error for a bad descriptor, and nothing else owns the duplicate.
        let file = unsafe {
            let is_memory_file = libc::fcntl(descriptor, libc::F_GET_SEALS) >= 0;
            let duplicate = if is_memory_file { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 0) } else { -1 };
            (duplicate >= 0).then(|| File::from_raw_fd(duplicate)).ok_or(Status::INVALID_ARGUMENT)?
        };
        let len = file.metadata().map_err(|_| Status::INVALID_ARGUMENT)?.len();
        let bytes = Mapping::of_file(&file, 0, len)?;
        let pool = Pool::main(Agent::all().nth(1).ok_or(Status::INVALID_AGENT)?);
        handle.put(retain(Arc::new(Physical { file, bytes, pool, marks: None, _charge: None })))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::tests::GPU;

    const LEN: u64 = 1 << 21;

    #[test]
    fn a_mapping_needs_a_grant_and_outlives_its_handle() {
        let start = Out::of(|out| hsa_amd_vmem_address_reserve(out, 2 * LEN, 0, 0)).unwrap();
        let handle = Out::of(|out| hsa_amd_vmem_handle_create(Pool::main(GPU), LEN, 0, 0, out)).unwrap();
        assert_eq!(hsa_amd_vmem_map(start, 2 * LEN, 0, handle, 0), Status::INVALID_ARGUMENT);
        assert_eq!(hsa_amd_vmem_map(start, LEN, 0, handle, 0), Status::SUCCESS);
        assert_eq!(hsa_amd_vmem_map(start, LEN, 0, handle, 0), Status::INVALID_ARGUMENT);
        assert_eq!(hsa_amd_vmem_handle_release(handle), Status::SUCCESS);

        let access = || Out::of(|out| hsa_amd_vmem_get_access(start + 1, out, GPU)).unwrap();
        let grants = [Grant { permission: Permission::READ_WRITE, agent: GPU }];
        assert!(!access().can_read());
        assert_eq!(hsa_amd_vmem_set_access(start, 2 * LEN, grants[..].into(), 1), Status::INVALID_ALLOCATION);
        assert_eq!(hsa_amd_vmem_set_access(start, LEN, grants[..].into(), 1), Status::SUCCESS);
        assert_eq!(access(), Permission::READ_WRITE);

        assert_eq!(hsa_amd_vmem_address_free(start, 2 * LEN), Status::INVALID_ALLOCATION);
        assert_eq!(hsa_amd_vmem_unmap(start, LEN), Status::SUCCESS);
        assert_eq!(hsa_amd_vmem_address_free(start, 2 * LEN), Status::SUCCESS);
    }
}
