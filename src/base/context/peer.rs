//! Peer access. CUDA grants it between contexts and HIP between devices, so grants are counted.

use parking_lot::Mutex;

use crate::context;
use crate::prelude::*;

struct Grant {
    contexts: [CUcontext; 2],
    /// HIP's ordinals: the device that accesses, and the one that owns the memory.
    devices: [i32; 2],
}

static GRANTS: Mutex<Vec<Grant>> = Mutex::new(Vec::new());

pub fn enable(call: &Call, peer: CUcontext, flags: u32) -> Result {
    require(flags == 0, "the flags must be 0")?;
    let context = call.context()?;
    let grant =
        Grant { contexts: [context.handle, peer], devices: [context.device.hip, context::hip_device(call, peer)?] };
    let mut grants = GRANTS.lock();
    if grants.iter().any(|other| other.contexts == grant.contexts) {
        return Err(Error::new(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "the context has this access already"));
    }
    let [from, to] = grant.devices;
    if safe::can_access_peer(from, to)? == 0 {
        return Err(Error::new(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "the two contexts' devices cannot be peers"));
    }
    if grants.iter().all(|other| other.devices != grant.devices) {
        safe::enable_peer_access(to, 0)?;
    }
    grants.push(grant);
    Ok(())
}

/// Withdraws the grants that `chosen` picks, and returns how many there were.
fn withdraw(call: &Call, chosen: impl Fn(&Grant) -> bool) -> Result<usize> {
    let (mut grants, mut count) = (GRANTS.lock(), 0);
    while let Some(index) = grants.iter().position(&chosen) {
        let Grant { devices, .. } = grants.swap_remove(index);
        count += 1;
        if grants.iter().all(|other| other.devices != devices) {
            call.thread.select(crate::device::from_hip(devices[0])?)?;
            safe::disable_peer_access(devices[1])?;
        }
    }
    Ok(count)
}

pub fn disable(call: &Call, peer: CUcontext) -> Result {
    let contexts = [call.context()?.handle, context::get(peer)?.handle];
    match withdraw(call, |grant| grant.contexts == contexts)? {
        0 => Err(Error::new(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "the context does not have this access")),
        _ => Ok(()),
    }
}

pub fn release(call: &Call, context: &Context) {
    if let Err(error) = withdraw(call, |grant| grant.contexts.contains(&context.handle)) {
        log::debug!("peer access outlives its context: {error}");
    }
}
