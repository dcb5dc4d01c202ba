//! The questions that a stream answers about itself, and the hints that it keeps.

use parking_lot::Mutex;

use super::{Resolved, find, new_id};
use crate::capture;
use crate::prelude::*;
use crate::unions::StreamAttribute;

/// Tuning for hardware that AMD GPUs lack. Results do not depend on it, so it is only kept.
#[derive(Clone, Copy)]
pub struct Hints {
    window: CUaccessPolicyWindow,
    synchronization: CUsynchronizationPolicy,
    domain: CUlaunchMemSyncDomain,
    domain_map: CUlaunchMemSyncDomainMap,
}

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

/// For the questions that NVIDIA's driver does not answer during a capture.
fn uncaptured<'a>(call: &Call<'a>, handle: CUstream) -> Result<Resolved<'a>> {
    let stream = find(call, handle)?;
    if matches!(stream, Resolved::Created(_)) && stream.owner().is_none() {
        return Ok(stream);
    }
    capture::refuse(&stream, "a stream that is being captured does not answer this").map(|()| stream)
}

pub fn get_flags(call: &Call, handle: CUstream, out: Out<u32>) -> Result {
    out.write(if uncaptured(call, handle)?.is_blocking() { CU_STREAM_DEFAULT } else { CU_STREAM_NON_BLOCKING })
}

pub fn get_priority(call: &Call, handle: CUstream, out: Out<i32>) -> Result {
    out.write(find(call, handle)?.priority())
}

pub fn id(call: &Call, handle: CUstream, out: Out<u64>) -> Result {
    out.write(match uncaptured(call, handle)? {
        Resolved::Legacy(context) => context.state::<Legacy>().id,
        Resolved::Created(stream) => stream.id,
    })
}

/// No stream belongs to a green context.
pub fn context(call: &Call, handle: CUstream, out: Out<CUcontext>, green: Out<CUgreenCtx>) -> Result {
    let stream = find(call, handle)?;
    require(!out.is_null() || !green.is_null(), "the output is null")?;
    out.write_if_given(stream.context().handle);
    green.write_if_given(CUgreenCtx::NULL);
    Ok(())
}

pub fn device(call: &Call, handle: CUstream, out: Out<CUdevice>) -> Result {
    out.write(uncaptured(call, handle)?.context().device.ordinal)
}

const NO_SUCH_ATTRIBUTE: &str = "streams have no such attribute";

pub fn get(call: &Call, handle: CUstream, attribute: CUstreamAttrID, out: Out<CUstreamAttrValue>) -> Result {
    let stream = find(call, handle)?;
    let (hints, mut value) = (with_hints(&stream, |hints| *hints), CUstreamAttrValue::default());
    match attribute {
        CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW => value.accessPolicyWindow = hints.window,
        CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY => value.syncPolicy = hints.synchronization,
        CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN => value.memSyncDomain = hints.domain,
        CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP => value.memSyncDomainMap = hints.domain_map,
        CU_STREAM_ATTRIBUTE_PRIORITY => value.priority = stream.priority(),
        _ => return Err(Error::invalid_value(NO_SUCH_ATTRIBUTE)),
    }
    out.write(value)
}

pub fn set(call: &Call, handle: CUstream, attribute: Result<StreamAttribute>) -> Result {
    let (stream, attribute) = (find(call, handle)?, attribute?);
    with_hints(&stream, |hints| {
        match attribute {
            StreamAttribute::Window(window) => hints.window = window,
            StreamAttribute::Synchronization(policy) => {
                let known = CU_SYNC_POLICY_AUTO..=CU_SYNC_POLICY_BLOCKING_SYNC;
                require(known.contains(&policy), "CUDA has no such synchronisation policy")?;
                hints.synchronization = policy;
            }
            StreamAttribute::Domain(domain) => hints.domain = domain,
            StreamAttribute::DomainMap(map) => hints.domain_map = map,
            StreamAttribute::Priority(new) if super::clamped_priority(call, new)? == stream.priority() => {}
            StreamAttribute::Priority(_) => return Err(Error::unsupported("HIP cannot change a stream's priority")),
            StreamAttribute::Unknown => return Err(Error::invalid_value(NO_SUCH_ATTRIBUTE)),
        }
        Ok(())
    })
}

pub fn copy(call: &Call, target: CUstream, source: CUstream) -> Result {
    let (target, source) = (find(call, target)?, find(call, source)?);
    require(target.context() == source.context(), "the streams belong to different contexts")?;
    let copied = with_hints(&source, |hints| *hints);
    with_hints(&target, |hints| *hints = copied);
    Ok(())
}
