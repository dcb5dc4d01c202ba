//! What a program can set in a plan, before or after it is made.

use crate::plan::{self, with};
use crate::prelude::*;

#[derive(Default)]
pub struct Settings {
    pub stream: cudaStream_t,
    /// The address for each GPU, which may be 0 or missing.
    pub work_areas: Vec<u64>,
    patience: i64,
    host_threads: i64,
}

impl Settings {
    fn property(&mut self, name: cufftProperty) -> Result<&mut i64> {
        match name {
            NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT => Ok(&mut self.patience),
            NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS => Ok(&mut self.host_threads),
            _ => Err(Error::invalid_value("a plan has no such property")),
        }
    }
}

pub fn set_property(_: &Call, handle: cufftHandle, name: cufftProperty, value: i64) -> Result {
    with(handle, |plan| {
        let property = plan.settings.property(name)?;
        if !plan.parts.is_empty() {
            return Err(Error::new(CUFFT_NOT_SUPPORTED, "the plan is made already"));
        }
        require(value >= 0, "the value is negative").map(|()| *property = value)
    })
}

pub fn property(_: &Call, handle: cufftHandle, name: cufftProperty, out: Out<i64>) -> Result {
    with(handle, |plan| out.write(*plan.settings.property(name)?))
}

pub fn reset_property(call: &Call, handle: cufftHandle, name: cufftProperty) -> Result {
    set_property(call, handle, name, 0)
}

pub fn set_stream(_: &Call, handle: cufftHandle, stream: cudaStream_t) -> Result {
    with(handle, |plan| Ok(&mut plan.settings.stream).map(|own| *own = stream))
}

pub fn set_auto_allocation(_: &Call, handle: cufftHandle) -> Result {
    with(handle, |_| Ok(()))
}

pub fn set_work_area(_: &Call, handle: cufftHandle, start: *mut c_void) -> Result {
    with(handle, |plan| {
        require(plan.gpus.is_empty(), "a plan for several GPUs needs cufftXtSetWorkArea")?;
        plan.settings.work_areas = vec![start as u64];
        Ok(())
    })
}

/// # Safety
/// `starts` must be null or have an address for each GPU.
pub unsafe fn set_work_areas(_: &Call, handle: cufftHandle, starts: Out<*mut c_void>) -> Result {
    with(handle, |plan| {
        // SAFETY: the caller's promise.
        let starts = unsafe { starts.input().slice(plan.gpus.len().max(1)) }?;
        plan.settings.work_areas = starts.iter().map(|&start| start as u64).collect();
        Ok(())
    })
}

/// # Safety
/// `sizes` must be null or have room for each GPU.
pub unsafe fn work_size(_: &Call, handle: cufftHandle, sizes: Out<usize>) -> Result {
    // SAFETY: the caller's promise.
    with(handle, |plan| unsafe { plan::write_sizes(plan.made()?, sizes) })
}

pub fn set_work_area_policy(_: &Call, handle: cufftHandle, policy: cufftXtWorkAreaPolicy, size: Out<usize>) -> Result {
    with(handle, |plan| {
        let limit = match policy {
            CUFFT_WORKAREA_MINIMAL => 0,
            CUFFT_WORKAREA_USER => size.read()?,
            CUFFT_WORKAREA_PERFORMANCE => usize::MAX,
            _ => return Err(Error::invalid_value("there is no such policy")),
        };
        match plan.made()?.iter().map(|part| part.work_bytes).max() {
            Some(needed) if needed > limit => Err(Error::unsupported(format!("the plan needs {needed} bytes"))),
            _ => Ok(()),
        }
    })
}
