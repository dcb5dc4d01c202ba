//! Plans, which programs know by a number of 32 bits.

use std::collections::BTreeMap;
use std::sync::Arc;

use cuhip_bridge::Place;
use parking_lot::Mutex;

use crate::gpus;
use crate::prelude::*;
use crate::settings::Settings;
use crate::shape::Shape;
use crate::transform::Transform;

#[derive(Default)]
pub struct Plan {
    pub settings: Settings,
    /// Empty, unless the program has spread the plan over several.
    pub gpus: Vec<CUdevice>,
    /// One for each GPU, once the plan is made.
    pub parts: Vec<Transform>,
}

/// A plan is `None` to a thread that finds it while another destroys it.
struct Plans {
    live: BTreeMap<cufftHandle, Arc<Mutex<Option<Plan>>>>,
    /// No number is used twice, so a stale one is recognised.
    last: cufftHandle,
}

static PLANS: Mutex<Plans> = Mutex::new(Plans { live: BTreeMap::new(), last: 0 });

fn stale(handle: cufftHandle) -> Error {
    Error::new(CUFFT_INVALID_PLAN, format!("{handle} is not a live plan"))
}

/// Runs `body` while no other thread uses the plan.
pub fn with<T>(handle: cufftHandle, body: impl FnOnce(&mut Plan) -> Result<T>) -> Result<T> {
    let plan = PLANS.lock().live.get(&handle).cloned().ok_or_else(|| stale(handle))?;
    body(plan.lock().as_mut().ok_or_else(|| stale(handle))?)
}

impl Plan {
    pub fn made(&mut self) -> Result<&mut [Transform]> {
        if self.parts.is_empty() {
            return Err(Error::new(CUFFT_INVALID_PLAN, "the plan has not been made yet"));
        }
        Ok(&mut self.parts)
    }

    pub fn require_unmade(&self) -> Result {
        if self.parts.is_empty() { Ok(()) } else { Err(Error::new(CUFFT_INVALID_PLAN, "the plan is made already")) }
    }
}

fn parts(gpus: &[CUdevice], shape: &Shape) -> Result<Vec<Transform>> {
    let made = || match gpus {
        [] => Ok(vec![Transform::new(Place::current()?, shape.clone())?]),
        _ => gpus::spread(gpus, shape),
    };
    // No function that plans has NVIDIA's status for a failed transform.
    made().map_err(|error| if error.code == CUFFT_EXEC_FAILED { error.with_code(CUFFT_INTERNAL_ERROR) } else { error })
}

fn add(plan: Plan) -> Result<cufftHandle> {
    let mut plans = PLANS.lock();
    let handle = plans.last.checked_add(1).ok_or(Error::new(CUFFT_ALLOC_FAILED, "there are no numbers left"))?;
    plans.last = handle;
    plans.live.insert(handle, Arc::new(Mutex::new(Some(plan))));
    Ok(handle)
}

pub fn create(_: &Call, out: Out<cufftHandle>) -> Result {
    out.check()?;
    out.write(add(Plan::default())?)
}

pub fn create_and_make(out: Out<cufftHandle>, shape: &Shape) -> Result {
    out.check()?;
    out.write(add(Plan { parts: parts(&[], shape)?, ..Plan::default() })?)
}

/// A bad handle counts before a bad shape.
///
/// # Safety
/// `sizes` must be null or have room for each of the plan's GPUs.
pub unsafe fn make(handle: cufftHandle, shape: Result<Shape>, sizes: Out<usize>) -> Result {
    with(handle, |plan| {
        plan.require_unmade()?;
        plan.parts = parts(&plan.gpus, &shape?)?;
        // SAFETY: the caller's promise.
        if sizes.is_null() { Ok(()) } else { unsafe { write_sizes(&plan.parts, sizes) } }
    })
}

/// # Safety
/// As for `make`.
pub unsafe fn measure(handle: Option<cufftHandle>, shape: Result<Shape>, sizes: Out<usize>) -> Result {
    let gpus = handle.map_or(Ok(Vec::new()), |handle| with(handle, |plan| Ok(plan.gpus.clone())))?;
    sizes.check()?;
    // SAFETY: the caller's promise.
    unsafe { write_sizes(&parts(&gpus, &shape?)?, sizes) }
}

/// # Safety
/// `sizes` must be null or have room for each part.
pub unsafe fn write_sizes(parts: &[Transform], sizes: Out<usize>) -> Result {
    // SAFETY: the caller's promise.
    unsafe { sizes.write_all(parts.iter().map(|part| part.work_bytes)) }
}

pub fn destroy(_: &Call, handle: cufftHandle) -> Result {
    let plan = PLANS.lock().live.remove(&handle).ok_or_else(|| stale(handle))?;
    plan.lock().take();
    Ok(())
}
