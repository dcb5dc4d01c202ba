//! Memory pools and stream-ordered allocation. Neither belongs to a context.

#![expect(unsafe_code, reason = "it owns HIP's pools, and frees what it has taken out of the table of allocations")]

use std::os::fd::RawFd;

use parking_lot::Mutex;

use super::device::withdrawn;
use super::range::Pointer;
use super::table::{self, Allocation, Origin};
use super::{ipc, location};
use crate::allocation::Scratch;
use crate::device::{self, Device};
use crate::prelude::*;
use crate::stream::Resolved;
use crate::{activity, background, readiness};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Default,
    Created,
    Imported,
}

pub struct Pool {
    pub handle: CUmemoryPool,
    pub hip: hipMemPool_t,
    pub device: &'static Device,
    pub handle_types: CUmemAllocationHandleType,
    source: Source,
}

static POOLS: Table<CUmemoryPool, Pool> = Table::new(Kind::Pool);

impl Pool {
    fn adopt(hip: hipMemPool_t, device: &'static Device, handle_types: u32, source: Source) -> Result<Arc<Self>> {
        POOLS.insert(|handle| Self { handle, hip, device, handle_types, source })
    }
}

/// Destroyed pools that still have memory. HIP would free that while other threads' calls look through it.
static RETIRED: Mutex<Vec<hipMemPool_t>> = Mutex::new(Vec::new());

impl Drop for Pool {
    fn drop(&mut self) {
        let mut retired = RETIRED.lock();
        retired.push(self.hip);
        retired.retain(|&pool| destroy_if_empty(pool).is_ok_and(|is_gone| !is_gone));
    }
}

fn destroy_if_empty(pool: hipMemPool_t) -> Result<bool> {
    let (mut reserved, mut none) = (0_u64, 0_u64);
    // SAFETY: the pool is live and nobody else has it. Both attributes have 64 bits.
    unsafe {
        if !activity::is_alone() {
            hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, (&raw mut none).cast())?;
            hipMemPoolTrimTo(pool, 0)?;
            hipMemPoolGetAttribute(pool, hipMemPoolAttrReservedMemCurrent, (&raw mut reserved).cast())?;
        }
        if reserved == 0 { hipMemPoolDestroy(pool).map(|()| true) } else { Ok(false) }
    }
}

impl Argument for Pinned<Pool> {
    type Backend = hipMemPool_t;

    fn pass(&mut self) -> hipMemPool_t {
        self.hip
    }
}

pub fn resolve(_: &Call, handle: CUmemoryPool) -> Result<Pinned<Pool>> {
    POOLS.find(handle).ok_or_else(|| POOLS.invalid(handle, CUDA_ERROR_INVALID_VALUE))
}

/// Our record of one of HIP's pools, unless it was destroyed. A default pool gets its record at first sight.
pub fn find(hip: hipMemPool_t, device: &'static Device) -> Result<Option<Arc<Pool>>> {
    static ADOPTING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = ADOPTING.lock();
    if let Some(pool) = POOLS.iter().find(|pool| pool.hip == hip) {
        return Ok(Some(pool.clone()));
    }
    let mut default = hipMemPool_t::NULL;
    // SAFETY: the output is valid to write.
    unsafe { hipDeviceGetDefaultMemPool(&mut default, device.hip)? };
    (hip == default).then(|| Pool::adopt(hip, device, CU_MEM_HANDLE_TYPE_NONE, Source::Default)).transpose()
}

fn existing(out: Out<CUmemoryPool>, device: &'static Device) -> Result<impl Argument<Backend = *mut hipMemPool_t>> {
    out.check()?;
    Ok(Output::new(hipMemPool_t::NULL, move |_, hip| {
        let pool = find(hip, device)?.ok_or(Error::invalid_value("the device's pool is being destroyed"))?;
        out.write(pool.handle)
    }))
}

/// For a device's default or current pool.
pub fn of_device(
    _: &Call,
    out: Out<CUmemoryPool>,
    ordinal: CUdevice,
) -> Result<impl Argument<Backend = *mut hipMemPool_t>> {
    existing(out, device::get(ordinal)?)
}

/// For the calls on a device's current pool.
pub fn check_device(_: &Call, ordinal: CUdevice) -> Result {
    location::as_value(device::get(ordinal)).map(drop)
}

/// For a location's default or current pool.
pub fn of_location(
    _: &Call,
    out: Out<CUmemoryPool>,
    location: Out<CUmemLocation>,
) -> Result<impl Argument<Backend = *mut hipMemPool_t>> {
    existing(out, location::as_value(location::device(location.read()?))?)
}

fn device_of(location: CUmemLocation, kind: CUmemAllocationType) -> Result<&'static Device> {
    match kind {
        CU_MEM_ALLOCATION_TYPE_PINNED => location::as_value(location::device(location)),
        CU_MEM_ALLOCATION_TYPE_MANAGED => Err(Error::unsupported("HIP has no pools of managed memory")),
        _ => Err(Error::invalid_value("CUDA has no such type of allocation")),
    }
}

pub fn hip_device(_: &Call, location: Out<CUmemLocation>, kind: CUmemAllocationType) -> Result<i32> {
    Ok(device_of(location.read()?, kind)?.hip)
}

pub fn properties(_: &Call, properties: In<CUmemPoolProps>) -> Result<ByPointer<hipMemPoolProps>> {
    let properties = properties.read()?;
    require(properties.win32SecurityAttributes.is_null(), "security attributes exist only on Windows")?;
    require(properties.usage == 0, "AMD GPUs have no decompression engine")?;
    if properties.maxSize != 0 && !readiness::hip_version().has_sound_pools() {
        return Err(Error::unsupported("HIP limits the size of a pool only from ROCm 6.2"));
    }
    Ok(ByPointer(hipMemPoolProps {
        allocType: hipMemAllocationTypePinned,
        handleTypes: location::handle_types(properties.handleTypes)?,
        location: location::to_hip(device_of(properties.location, properties.allocType)?),
        maxSize: properties.maxSize,
        ..Default::default()
    }))
}

fn new_pool(
    out: Out<CUmemoryPool>,
    device: &'static Device,
    handle_types: CUmemAllocationHandleType,
    source: Source,
) -> Result<impl Argument<Backend = *mut hipMemPool_t>> {
    out.check()?;
    Ok(Output::new(hipMemPool_t::NULL, move |_, hip| out.write(Pool::adopt(hip, device, handle_types, source)?.handle)))
}

pub fn created(
    _: &Call,
    out: Out<CUmemoryPool>,
    properties: In<CUmemPoolProps>,
) -> Result<impl Argument<Backend = *mut hipMemPool_t>> {
    let properties = properties.read()?;
    new_pool(out, device_of(properties.location, properties.allocType)?, properties.handleTypes, Source::Created)
}

pub fn destroy(call: &Call, handle: CUmemoryPool) -> Result {
    let (pool, mut current) = (resolve(call, handle)?, hipMemPool_t::NULL);
    require(pool.source != Source::Default, "a default pool cannot be destroyed")?;
    // SAFETY: the outputs are valid to write. HIP's pool may live on for a while, and must not stay the current one.
    unsafe {
        if hipDeviceGetMemPool(&mut current, pool.device.hip).is_ok() && current == pool.hip {
            hipDeviceGetDefaultMemPool(&mut current, pool.device.hip)?;
            hipDeviceSetMemPool(pool.device.hip, current)?;
        }
    }
    POOLS.remove(handle).map(drop).ok_or_else(|| POOLS.invalid(handle, CUDA_ERROR_INVALID_VALUE))
}

pub fn check_allocates(_: &Call, pool: &Pool) -> Result {
    if pool.source == Source::Imported {
        return Err(Error::new(CUDA_ERROR_NOT_PERMITTED, "only the process that made a pool can allocate from it"));
    }
    Ok(())
}

pub fn access_list(call: &Call, list: List<CUmemAccessDesc>) -> Result<location::AccessList> {
    if list.get()?.iter().any(|access| access.flags == CU_MEM_ACCESS_FLAGS_PROT_READ) {
        return Err(Error::new(CUDA_ERROR_NOT_SUPPORTED, "a pool's memory cannot be made read-only"));
    }
    location::access_list(call, list)
}

pub fn check_value(_: &Call, value: *mut c_void) -> Result {
    require(!value.is_null(), "the value is null")
}

fn record(
    out: Out<CUdeviceptr>,
    start: *mut c_void,
    size: usize,
    device: &'static Device,
    pool: hipMemPool_t,
) -> Result<u64> {
    if !start.is_null() {
        Allocation::new(CUcontext::NULL, device, start.address(), size, Origin::Pool { pool }).insert();
    } else if size != 0 {
        // HIP 6.1 calls this a success.
        return Err(Error::new(CUDA_ERROR_OUT_OF_MEMORY, "the pool cannot give that much memory"));
    }
    out.write(start.address()).map(|()| start.address())
}

/// From the current pool of the stream's device. Returns the address.
pub fn allocate(out: Out<CUdeviceptr>, size: usize, stream: &Resolved) -> Result<u64> {
    let (device, mut pool, mut start) = (stream.context().device, hipMemPool_t::NULL, std::ptr::null_mut());
    out.check()?;
    // SAFETY: the stream is live and the outputs are valid to write.
    unsafe {
        hipDeviceGetMemPool(&mut pool, device.hip).and_then(|()| hipMallocAsync(&mut start, size, stream.hip()))?
    };
    record(out, start, size, device, pool)
}

pub fn allocate_from(out: Out<CUdeviceptr>, size: usize, pool: &Pool, stream: &Resolved) -> Result<u64> {
    let mut start = std::ptr::null_mut();
    out.check()?;
    // SAFETY: the pool and the stream are live, and the output is valid to write.
    unsafe { hipMallocFromPoolAsync(&mut start, size, pool.hip, stream.hip())? };
    record(out, start, size, pool.device, pool.hip)
}

pub(super) fn is_stream_ordered(origin: Origin) -> bool {
    matches!(origin, Origin::Pool { .. })
}

pub fn free(call: &Call, start: CUdeviceptr, stream: &Resolved) -> Result {
    // Freeing any other way waits for the whole device, as HIP does for memory of no pool.
    let (avoids_hip, must_not_wait) = (!readiness::hip_version().has_sound_pools(), background::expects_hold_ups());
    let is_ours =
        |origin| origin == Origin::Device && (must_not_wait || avoids_hip) || is_stream_ordered(origin) && avoids_hip;
    if (avoids_hip || must_not_wait)
        && let Some(change) = table::withdraw(start, |allocation| is_ours(allocation.origin))
    {
        let Allocation { start, size, .. } = change.commit();
        // SAFETY: the memory has left the table, so nothing else frees it.
        let memory = unsafe { Scratch::adopt(start, size) };
        if must_not_wait {
            background::run(move || drop(memory))
        } else {
            drop(memory)
        }
        return Ok(());
    }
    let mut start = withdrawn(start, |origin| origin == Origin::Device || is_stream_ordered(origin))?;
    // SAFETY: the memory has left the table, so nothing else frees it, and the stream is live.
    unsafe { hipFreeAsync(start.pass(), stream.hip())? };
    start.finish(call)
}

/// The descriptor that HIP gives is its own, and the same each time. The program closes the one that it gets.
///
/// # Safety
/// `out` must be null or have room for an `int`.
pub unsafe fn descriptor(_: &Call, out: *mut c_void) -> Result<impl Argument<Backend = *mut c_void>> {
    struct Duplicated(RawFd, Out<RawFd>);

    impl Argument for Duplicated {
        type Backend = *mut c_void;

        fn pass(&mut self) -> *mut c_void {
            (&raw mut self.0).cast()
        }

        fn finish(self, _: &Call) -> Result {
            // SAFETY: the call takes no pointer.
            match unsafe { libc::fcntl(self.0, libc::F_DUPFD_CLOEXEC, libc::STDERR_FILENO + 1) } {
                -1 => Err(Error::new(CUDA_ERROR_OPERATING_SYSTEM, std::io::Error::last_os_error().to_string())),
                copy => self.1.write(copy),
            }
        }
    }

    // SAFETY: the caller vouches for the room.
    let out = unsafe { Out::new(out.cast()) };
    out.check().map(|()| Duplicated(-1, out))
}

/// The size of the memory behind a file descriptor that is passed as a pointer.
pub(super) fn shared_size(file: *mut c_void) -> Result<usize> {
    // SAFETY: the call takes no pointer. Seeking to the end is how a dma-buf tells its size.
    let size = RawFd::try_from(file.address()).map_or(-1, |file| unsafe { libc::lseek(file, 0, libc::SEEK_END) });
    require(size > 0, "the handle is not a descriptor of shared memory").map(|()| size as usize)
}

/// HIP maps the file and reads it unchecked, and puts the pool on its first device.
pub fn imported(
    _: &Call,
    out: Out<CUmemoryPool>,
    file: *mut c_void,
) -> Result<impl Argument<Backend = *mut hipMemPool_t>> {
    shared_size(file)?;
    new_pool(out, device::from_hip(0)?, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, Source::Imported)
}

pub fn check_exportable(_: &Call, start: CUdeviceptr) -> Result {
    let allocation = table::get(start)?;
    let pool = match allocation.origin {
        Origin::Pool { pool } if allocation.start == start => find(pool, allocation.device)?,
        _ => None,
    };
    let is_shared = pool.is_some_and(|pool| pool.source == Source::Created && pool.handle_types != 0);
    require(is_shared, "the pointer is not the start of an allocation from a shareable pool")
}

pub fn imported_pointer(
    call: &Call,
    out: Out<CUdeviceptr>,
    pool: CUmemoryPool,
) -> Result<impl Argument<Backend = *mut *mut c_void>> {
    let pool = resolve(call, pool)?;
    require(pool.source == Source::Imported, "the pool was not imported")?;
    out.check()?;
    Ok(Output::new(std::ptr::null_mut(), move |_, start: *mut c_void| {
        let origin = Origin::Pool { pool: pool.hip };
        let describe = |size| Allocation::new(CUcontext::NULL, pool.device, start.address(), size, origin);
        // SAFETY: the memory has just been imported.
        ipc::record(start, describe).inspect_err(|_| drop(unsafe { hipFree(start) }))?;
        out.write(start.address())
    }))
}
