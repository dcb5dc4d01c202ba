//! Runs a plan, on plain memory or on memory that is spread over its GPUs.

use crate::plan::{self, Plan};
use crate::prelude::*;
use crate::shape::{Domain, Kind, Side};

/// The input or output of a transform.
pub trait Data: Copy {
    /// Its address on each of the plan's GPUs, and the most bytes that it can have there.
    fn shares(self, plan: &Plan) -> Result<Vec<(u64, usize)>>;
}

impl Data for *mut c_void {
    fn shares(self, plan: &Plan) -> Result<Vec<(u64, usize)>> {
        if !plan.gpus.is_empty() {
            return Err(Error::new(CUFFT_INVALID_PLAN, "a plan for several GPUs runs on descriptors"));
        }
        Ok(vec![(self as u64, usize::MAX)])
    }
}

macro_rules! on_the_device {
    ($($element:ty),*) => {$(
        impl Data for Out<$element> {
            fn shares(self, plan: &Plan) -> Result<Vec<(u64, usize)>> {
                self.as_ptr().cast::<c_void>().shares(plan)
            }
        }
    )*};
}

on_the_device!(cufftReal, cufftDoubleReal, cufftComplex, cufftDoubleComplex);

/// # Safety
/// The data must be as large as the plan needs.
unsafe fn run(
    handle: cufftHandle,
    kind: Option<cufftType>,
    input: impl Data,
    output: impl Data,
    direction: i32,
) -> Result {
    plan::with(handle, |plan| {
        let planned = plan.made()?[0].shape.kind;
        // NVIDIA's library goes by the plan, whatever the function's name, unless that has the other real direction.
        let named = kind.map(Kind::named).transpose()?.unwrap_or(planned).0;
        let is_reversed = named != planned.0 && ![named, planned.0].contains(&Domain::Complex);
        require(!is_reversed, "the plan is for the other direction")?;
        let is_inverse = direction == CUFFT_INVERSE.cast_signed();
        let is_known = is_inverse || direction == CUFFT_FORWARD;
        require(is_known || planned.0 != Domain::Complex, "the direction is neither forward nor inverse")?;
        let (inputs, outputs, stream) = (input.shares(plan)?, output.shares(plan)?, plan.settings.stream);
        if !plan.gpus.is_empty() && stream != cudaStream_t::NULL {
            return Err(Error::unsupported("a plan for several GPUs runs only in their default streams"));
        }
        plan.parts.iter_mut().enumerate().try_for_each(|(gpu, part)| {
            let (data, room) = ([inputs[gpu].0, outputs[gpu].0], [inputs[gpu].1, outputs[gpu].1]);
            let fits = |side: Side| room[side as usize] >= part.shape.bytes(side, data[0] == data[1]);
            require(plan.gpus.is_empty() || fits(Side::Input) && fits(Side::Output), "a descriptor is too small")?;
            let work_area = plan.settings.work_areas.get(gpu).copied().unwrap_or(0);
            // SAFETY: the caller's promise, and the program's for the work area.
            unsafe { part.run(stream, work_area, data, is_inverse) }
        })
    })
}

/// What a function without that parameter stands for.
fn direction_of(kind: Option<cufftType>) -> i32 {
    if matches!(kind, Some(CUFFT_C2R | CUFFT_Z2D)) { CUFFT_INVERSE.cast_signed() } else { CUFFT_FORWARD }
}

macro_rules! transforms {
    ($($name:ident($($direction:ident)?) = $kind:expr;)*) => {$(
        pub unsafe fn $name(_: &Call, handle: cufftHandle, input: impl Data, output: impl Data $(, $direction: i32)?) -> Result {
            // SAFETY: the program's promise.
            unsafe { run(handle, $kind, input, output, [$($direction,)? direction_of($kind)][0]) }
        }
    )*};
}

transforms! {
    any(direction) = None;
    c2c(direction) = Some(CUFFT_C2C);
    z2z(direction) = Some(CUFFT_Z2Z);
    r2c() = Some(CUFFT_R2C);
    c2r() = Some(CUFFT_C2R);
    d2z() = Some(CUFFT_D2Z);
    z2d() = Some(CUFFT_Z2D);
}
