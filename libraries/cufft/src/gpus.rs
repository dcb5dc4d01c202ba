//! Spreads a batch over several GPUs, each of which does whole transforms in its primary context.

use cuhip_bridge::Place;

use crate::plan;
use crate::prelude::*;
use crate::shape::Shape;
use crate::transform::Transform;

/// As many as NVIDIA's library takes.
const MOST: usize = 16;

/// Runs `body` in a GPU's primary context. That stays retained, as the runtime's does, since memory outlives plans.
pub fn on<T>(gpu: CUdevice, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut context = CUcontext::NULL;
    // SAFETY: the outputs are valid to write.
    unsafe {
        cuDevicePrimaryCtxRetain(&mut context, gpu)?;
        cuCtxPushCurrent_v2(context)?;
        let result = body();
        cuCtxPopCurrent_v2(&mut context).and(result)
    }
}

/// # Safety
/// `gpus` must be null or have `count` numbers.
pub unsafe fn choose(_: &Call, handle: cufftHandle, count: i32, gpus: Out<i32>) -> Result {
    plan::with(handle, |plan| {
        plan.require_unmade()?;
        require((2..=MOST).contains(&(count as usize)), "it takes from 2 to 16 GPUs")?;
        let mut present = 0;
        // SAFETY: the caller's promise, and the output is valid to write.
        let gpus = unsafe {
            cuInit(0)?;
            cuDeviceGetCount(&mut present)?;
            gpus.input().slice(count as usize)?
        };
        if !gpus.iter().all(|gpu| (0..present).contains(gpu)) {
            return Err(Error::new(CUFFT_INVALID_DEVICE, "there is no such GPU"));
        }
        plan.gpus = gpus.to_vec();
        Ok(())
    })
}

/// The first GPUs take one transform more, if the batch does not divide.
pub fn spread(gpus: &[CUdevice], shape: &Shape) -> Result<Vec<Transform>> {
    if shape.batch < gpus.len() || !shape.is_basic() {
        return Err(Error::unsupported("several GPUs need at least one transform each, in the basic layout"));
    }
    let part = |(index, &gpu)| {
        let mut share = shape.clone();
        share.batch = shape.batch / gpus.len() + usize::from(index < shape.batch % gpus.len());
        Transform::new(on(gpu, || Ok(Place::current()?))?, share)
    };
    gpus.iter().enumerate().map(part).collect()
}
