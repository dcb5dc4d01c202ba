//! The ways to make a communicator.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use crate::communicator::{self, Communicator, Home};
use crate::prelude::*;
use crate::rccl;

/// RCCL must not be the first to start HIP.
pub fn start_driver(_: &Call) -> Result {
    // SAFETY: it takes a number.
    unsafe { backend::cuInit(0) }
}

/// `start` gets the place for RCCL's handle.
fn make(home: Arc<Home>, out: Out<ncclComm_t>, start: impl Fn(*mut backend::ncclComm_t) -> Result) -> Result {
    out.check()?;
    let new = Communicator::new(home)?;
    // Another thread may want to abort it while this one waits for the other ranks.
    out.write(new.handle)?;
    let result = new.home.prepare(&mut || start(new.slot()));
    if !rccl::is_accepted(&result) && !new.is_made() {
        new.withdraw();
        out.write(ncclComm_t::NULL)?;
    }
    result
}

pub fn rank(_: &Call, out: Out<ncclComm_t>, count: i32, id: ncclUniqueId, rank: i32) -> Result {
    let id = backend::ncclUniqueId { internal: id.internal };
    // SAFETY: the slot lives as long as the communicator.
    make(Home::current()?, out, |slot| unsafe { backend::ncclCommInitRank(slot, count, id, rank) })
}

/// A configuration starts with its size, and RCCL reads as much of it as it knows. What follows is for tuning.
fn passed(config: Out<ncclConfig_t>) -> *mut backend::ncclConfig_t {
    config.as_ptr().cast()
}

pub fn configured_rank(
    _: &Call,
    out: Out<ncclComm_t>,
    count: i32,
    id: ncclUniqueId,
    rank: i32,
    config: Out<ncclConfig_t>,
) -> Result {
    let id = backend::ncclUniqueId { internal: id.internal };
    // SAFETY: the slot lives as long as the communicator, and the configuration is null or valid.
    make(Home::current()?, out, |slot| unsafe {
        backend::ncclCommInitRankConfig(slot, count, id, rank, passed(config))
    })
}

/// # Safety
/// `ids` must lead to `id_count` values.
pub unsafe fn scalable_rank(
    _: &Call,
    out: Out<ncclComm_t>,
    count: i32,
    rank: i32,
    id_count: i32,
    ids: Out<ncclUniqueId>,
    config: Out<ncclConfig_t>,
) -> Result {
    ids.check()?;
    // SAFETY: as for `configured_rank`, and the caller's promise.
    make(Home::current()?, out, |slot| unsafe {
        backend::ncclCommInitRankScalable(slot, count, rank, id_count, ids.as_ptr().cast(), passed(config))
    })
}

/// The context stays retained, as the runtime's does.
fn primary_home(device: CUdevice) -> Result<Arc<Home>> {
    let mut context = CUcontext::NULL;
    // SAFETY: the output is valid to write.
    unsafe { backend::cuDevicePrimaryCtxRetain(&mut context, device) }?;
    communicator::inside(context, Home::current)
}

/// # Safety
/// `out` must have room for `count` handles, and `devices` be null or lead to as many ordinals.
pub unsafe fn all(call: &Call, out: Out<ncclComm_t>, count: i32, devices: In<i32>) -> Result {
    out.check()?;
    require(count >= 0, "the number of devices is negative")?;
    start_driver(call)?;
    let mut present = 0;
    // SAFETY: the output is valid to write, and the caller vouches for the list.
    let devices: Vec<_> = unsafe {
        backend::cuDeviceGetCount(&mut present)?;
        if devices.is_null() { (0..count.min(present + 1)).collect() } else { devices.slice(count as usize)?.into() }
    };
    require(devices.iter().all(|device| (0..present).contains(device)), "there is no such device")?;
    let homes = devices.into_iter().map(primary_home).collect::<Result<Vec<_>>>()?;
    let Some(first) = homes.first().cloned() else { return Ok(()) };
    let in_hip: Vec<_> = homes.iter().map(|home| home.place.device()).collect();
    let mut raws = vec![backend::ncclComm_t::NULL; homes.len()];
    // SAFETY: both lists have `count` entries. RCCL writes the handles before it returns, in a group too.
    first.prepare(&mut || unsafe { backend::ncclCommInitAll(raws.as_mut_ptr(), count, in_hip.as_ptr()) })?;
    let adopt = |(home, raw)| {
        // SAFETY: no other thread knows of the new slot.
        Communicator::new(home).inspect(|new| unsafe { new.slot().write(raw) }).map(|new| new.handle)
    };
    let handles = homes.into_iter().zip(raws).map(adopt).collect::<Result<Vec<_>>>()?;
    // SAFETY: the caller's promise.
    unsafe { out.write_all(handles) }
}

pub fn split(
    _: &Call,
    parent: ncclComm_t,
    color: i32,
    key: i32,
    out: Out<ncclComm_t>,
    config: Out<ncclConfig_t>,
) -> Result {
    let parent = Communicator::of(parent)?;
    let raw = parent.raw()?;
    // SAFETY: the parent is live, the slot outlives RCCL's use of it, and the configuration is null or valid.
    let start = |slot| unsafe { backend::ncclCommSplit(raw, color, key, slot, passed(config)) };
    if color != NCCL_SPLIT_NOCOLOR {
        return make(parent.home.clone(), out, start);
    }
    /// RCCL writes null here, at any time, for a rank that stays out.
    static NOWHERE: AtomicU64 = AtomicU64::new(0);
    out.write(ncclComm_t::NULL)?;
    parent.home.prepare(&mut || start(NOWHERE.as_ptr().cast()))
}

/// # Safety
/// `excluded` must be null or lead to `count` ranks.
pub unsafe fn shrink(
    _: &Call,
    parent: ncclComm_t,
    excluded: Out<i32>,
    count: i32,
    out: Out<ncclComm_t>,
    config: Out<ncclConfig_t>,
    flags: i32,
) -> Result {
    let parent = Communicator::of(parent)?;
    let raw = parent.raw()?;
    // SAFETY: as for `split`, and the caller's promise.
    make(parent.home.clone(), out, |slot| unsafe {
        backend::ncclCommShrink(raw, excluded.as_ptr(), count, slot, passed(config), flags)
    })
}
