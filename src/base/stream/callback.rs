//! Host functions in a stream. A callback must get CUDA's stream handle and result code rather than HIP's.

use crate::background;
use crate::fence::Fence;
use crate::prelude::*;
use crate::stream::{self, Resolved};

struct Pending {
    function: unsafe extern "C" fn(CUstream, CUresult, *mut c_void),
    stream: CUstream,
    context: Arc<Context>,
    data: *mut c_void,
}

unsafe extern "C" fn run(_: hipStream_t, _: hipError_t, pending: *mut c_void) {
    // SAFETY: HIP passes back the box that `add` made, once.
    let Pending { function, stream, context, data } = *unsafe { Box::from_raw(pending.cast::<Pending>()) };
    let settled = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| context.after_wait()));
    let status = match settled.map(|result| result.map_err(|error| error.code)) {
        // A context that is being destroyed still finishes its work.
        Ok(Ok(()) | Err(CUDA_ERROR_CONTEXT_IS_DESTROYED)) => CUDA_SUCCESS,
        Ok(Err(fault)) => fault,
        Err(_) => CUDA_ERROR_UNKNOWN,
    };
    // SAFETY: the program registered this function for this data.
    unsafe { function(stream, status, data) }
}

pub fn add(call: &Call, handle: CUstream, function: CUstreamCallback, data: *mut c_void, flags: u32) -> Result {
    let stream = stream::resolve(call, handle)?;
    let function = function.ok_or(Error::invalid_value("the callback is null"))?;
    require(flags == 0, "the flags must be 0")?;
    let pending =
        Box::into_raw(Box::new(Pending { function, stream: handle, context: stream.context().clone(), data }));
    // SAFETY: the stream is live. HIP owns the box once it has succeeded, and never sees it again otherwise.
    unsafe {
        hipStreamAddCallback(stream.hip(), Some(run), pending.cast(), 0)
            .inspect_err(|_| drop(Box::from_raw(pending)))?;
    }
    after_host_function(&stream)
}

pub fn launch(call: &Call, stream: CUstream, function: CUhostFn, data: *mut c_void) -> Result {
    let stream = stream::resolve(call, stream)?;
    // SAFETY: the stream is live, and the program vouches for the function.
    unsafe { hipLaunchHostFunc(stream.hip(), function, data)? };
    if stream.is_capturing() { Ok(()) } else { after_host_function(&stream) }
}

/// HIP 6 never frees a host function's commands if the next thing in the stream is another, or a wait by the host.
fn after_host_function(stream: &Resolved) -> Result {
    background::expect_hold_ups();
    Fence::after(stream).map(drop)
}
