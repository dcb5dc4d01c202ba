//! Device memory shared between processes. The importer opens the exporter's memory file through `/proc`.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use super::mapping::Mapping;
use super::{Backing, Permission, Region, space};
use crate::abi::{Array, Out, Result, Status, call};
use crate::agent::Agent;
use crate::pool::Pool;

/// `hsa_amd_ipc_memory_t`, which is 32 opaque bytes with 4-byte alignment.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Handle {
    process: u32,
    descriptor: i32,
    /// Tells the file from a later one with the same descriptor.
    inode: u64,
    offset: u64,
    len: u64,
}

impl Handle {
    /// The exporter's file, unless the handle is stale or made up.
    fn open(self) -> Option<File> {
        let Self { process, descriptor, inode, offset, len } = self;
        let path = format!("/proc/{process}/fd/{descriptor}");
        let metadata = std::fs::metadata(&path).ok()?;
        let matches = metadata.is_file() && metadata.ino() == inode && offset.checked_add(len)? <= metadata.len();
        matches.then(|| File::options().read(true).write(true).open(path).ok())?
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_ipc_memory_create(start: u64, _len: u64, handle: Out<Handle>) -> Status {
    call(|| {
        let region = space::find(start).filter(|region| region.start == start).ok_or(Status::INVALID_ARGUMENT)?;
        let Backing::Allocation { block, .. } = &region.backing else { return Err(Status::INVALID_ARGUMENT) };
        let (file, offset) = block.file().ok_or(Status::INVALID_ARGUMENT)?;
        region.marks.iter().for_each(|(marks, _)| marks.abandon());
        let inode = file.metadata().map_err(|_| Status::ERROR)?.ino();
        handle.put(Handle { process: std::process::id(), descriptor: file.as_raw_fd(), inode, offset, len: region.len })
    })
}

fn attach(handle: Handle, agents: &[Agent]) -> Result<Region> {
    let file = handle.open().ok_or(Status::INVALID_ARGUMENT)?;
    let (addresses, bytes) = (Mapping::reserve(handle.len, 0)?, Mapping::of_file(&file, handle.offset, handle.len)?);
    let gpus: Vec<Agent> = if agents.is_empty() { Agent::all().skip(1).collect() } else { agents.to_vec() };
    let pool = Pool::main(*gpus.first().ok_or(Status::INVALID_AGENT)?);
    let (start, host) = (addresses.start(), bytes.start());
    let region = Region::new(start, host, handle.len, pool, Backing::Attached { _addresses: addresses, _bytes: bytes });
    gpus.into_iter().for_each(|gpu| region.set_permission(gpu, Permission::READ_WRITE));
    Ok(region)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_ipc_memory_attach(
    handle: &Handle,
    _len: u64,
    agent_count: u32,
    agents: Array<Agent>,
    address: Out<u64>,
) -> Status {
    call(|| {
        let region = attach(*handle, agents.first(agent_count as usize))?;
        address.put(region.start)?;
        space::insert(region);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_ipc_memory_detach(start: u64) -> Status {
    let is_attached = |backing: &Backing| matches!(backing, Backing::Attached { .. });
    call(|| space::remove(start, is_attached).map(drop).ok_or(Status::INVALID_ARGUMENT))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::tests::allocate;

    #[test]
    fn a_handle_leads_to_the_same_bytes_and_an_altered_one_to_none() {
        let start = allocate(100).unwrap();
        let handle = Out::of(|out| hsa_amd_ipc_memory_create(start, 100, out)).unwrap();
        let attached = attach(handle, &[]).unwrap();
        // SAFETY: both addresses lie within live regions.
        let seen = unsafe {
            space::find(start).unwrap().host_address(start + 99).write_volatile(7);
            attached.host_address(attached.start + 99).read_volatile()
        };
        assert_eq!(seen, 7);
        assert!(attach(Handle { inode: handle.inode + 1, ..handle }, &[]).is_err());
        assert!(attach(Handle { len: u64::MAX, ..handle }, &[]).is_err());
    }
}
