//! The questions that a stream answers about itself, and the hints that it keeps.

use parking_lot::Mutex;

use super::{Resolved, new_id, resolve};
use crate::prelude::*;

/// Tuning for hardware that AMD GPUs lack. Results do not depend on it, so it is only kept.
#[derive(Clone, Copy)]
pub struct Hints {
    window: CUaccessPolicyWindow,
    synchronization: CUsynchronizationPolicy,
    domain: CUlaunchMemSyncDomain,
    domain_map: CUlaunchMemSyncDomainMap,
}

// SAFETY: the window's pointer is only stored.
unsafe impl Send for Hints {}

impl Default for Hints {
    fn default() -> Self {
        let (window, domain_map) = Default::default();
        Self { window, synchronization: CU_SYNC_POLICY_AUTO, domain: CU_LAUNCH_MEM_SYNC_DOMAIN_DEFAULT, domain_map }
    }
}

/// What a context keeps for its legacy stream.
struct Legacy {
    id: u64,
    hints: Mutex<Hints>,
}

impl Default for Legacy {
    fn default() -> Self {
        Self { id: new_id(), hints: Mutex::default() }
    }
}

fn with_hints<R>(stream: &Resolved, body: impl FnOnce(&mut Hints) -> R) -> R {
    match stream {
        Resolved::Legacy(context) => body(&mut context.state::<Legacy>().hints.lock()),
        Resolved::Created(stream) => body(&mut stream.hints.lock()),
    }
}

/// The legacy stream has no flags and the default priority. HIP refuses to say so.
pub fn get_flags(call: &Call, handle: CUstream, out: Out<u32>) -> Result {
    let (stream, mut flags) = (resolve(call, handle)?, hipStreamDefault);
    if let Resolved::Created(_) = stream {
        // SAFETY: the stream is live and the output is valid to write.
        unsafe { hipStreamGetFlags(stream.hip(), &mut flags)? };
    }
    out.write(if flags & hipStreamNonBlocking == 0 { CU_STREAM_DEFAULT } else { CU_STREAM_NON_BLOCKING })
}

pub fn get_priority(call: &Call, handle: CUstream, out: Out<i32>) -> Result {
    out.write(priority(&resolve(call, handle)?)?)
}

pub fn id(call: &Call, handle: CUstream, out: Out<u64>) -> Result {
    out.write(match resolve(call, handle)? {
        Resolved::Legacy(context) => context.state::<Legacy>().id,
        Resolved::Created(stream) => stream.id,
    })
}

/// No stream belongs to a green context.
pub fn context(call: &Call, handle: CUstream, out: Out<CUcontext>, green: Out<CUgreenCtx>) -> Result {
    let stream = resolve(call, handle)?;
    require(!out.is_null() || !green.is_null(), "the output is null")?;
    out.write_if_given(stream.context().handle);
    green.write_if_given(CUgreenCtx::NULL);
    Ok(())
}

pub fn device(call: &Call, handle: CUstream, out: Out<CUdevice>) -> Result {
    out.write(resolve(call, handle)?.context().device.ordinal)
}

fn priority(stream: &Resolved) -> Result<i32> {
    let mut priority = 0;
    if let Resolved::Created(_) = stream {
        // SAFETY: the stream is live and the output is valid to write.
        unsafe { hipStreamGetPriority(stream.hip(), &mut priority)? };
    }
    Ok(priority)
}

const NO_SUCH_ATTRIBUTE: &str = "streams have no such attribute";

pub fn get(call: &Call, handle: CUstream, attribute: CUstreamAttrID, out: Out<CUstreamAttrValue>) -> Result {
    let stream = resolve(call, handle)?;
    let (hints, mut value) = (with_hints(&stream, |hints| *hints), CUstreamAttrValue::default());
    match attribute {
        CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW => value.accessPolicyWindow = hints.window,
        CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY => value.syncPolicy = hints.synchronization,
        CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN => value.memSyncDomain = hints.domain,
        CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP => value.memSyncDomainMap = hints.domain_map,
        CU_STREAM_ATTRIBUTE_PRIORITY => value.priority = priority(&stream)?,
        _ => return Err(Error::invalid_value(NO_SUCH_ATTRIBUTE)),
    }
    out.write(value)
}

pub fn set(call: &Call, handle: CUstream, attribute: CUstreamAttrID, value: In<CUstreamAttrValue>) -> Result {
    let (stream, value) = (resolve(call, handle)?, value.read()?);
    // SAFETY: the attribute says which member the caller set, and any bytes are valid for each.
    with_hints(&stream, |hints| unsafe {
        match attribute {
            CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW => hints.window = value.accessPolicyWindow,
            CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY => {
                let known = CU_SYNC_POLICY_AUTO..=CU_SYNC_POLICY_BLOCKING_SYNC;
                require(known.contains(&{ value.syncPolicy }), "CUDA has no such synchronisation policy")?;
                hints.synchronization = value.syncPolicy;
            }
            CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN => hints.domain = value.memSyncDomain,
            CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP => hints.domain_map = value.memSyncDomainMap,
            CU_STREAM_ATTRIBUTE_PRIORITY if super::clamped_priority(call, value.priority)? == priority(&stream)? => {}
            CU_STREAM_ATTRIBUTE_PRIORITY => return Err(Error::unsupported("HIP cannot change a stream's priority")),
            _ => return Err(Error::invalid_value(NO_SUCH_ATTRIBUTE)),
        }
        Ok(())
    })
}

pub fn copy(call: &Call, target: CUstream, source: CUstream) -> Result {
    let (target, source) = (resolve(call, target)?, resolve(call, source)?);
    require(target.context() == source.context(), "the streams belong to different contexts")?;
    let copied = with_hints(&source, |hints| *hints);
    with_hints(&target, |hints| *hints = copied);
    Ok(())
}
