//! `cuStreamAddCallback`, whose function must get CUDA's stream handle and result code rather than HIP's.

use crate::prelude::*;
use crate::stream;

struct Pending {
    function: unsafe extern "C" fn(CUstream, CUresult, *mut c_void),
    stream: CUstream,
    context: Arc<Context>,
    data: *mut c_void,
}

unsafe extern "C" fn run(_: hipStream_t, _: hipError_t, pending: *mut c_void) {
    // SAFETY: HIP passes back the box that `pending` made, once.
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

pub struct Relay;

impl Argument for Relay {
    type Backend = hipStreamCallback_t;

    fn pass(&mut self) -> Self::Backend {
        Some(run)
    }
}

pub fn relay(_: &Call) -> Result<Relay> {
    Ok(Relay)
}

/// HIP owns the box once it has succeeded, and never sees it again otherwise.
pub struct Boxed(*mut Pending);

impl Argument for Boxed {
    type Backend = *mut c_void;

    fn pass(&mut self) -> *mut c_void {
        self.0.cast()
    }

    fn finish(self, _: &Call) -> Result {
        std::mem::forget(self);
        Ok(())
    }
}

impl Drop for Boxed {
    fn drop(&mut self) {
        // SAFETY: HIP has not taken the box.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

pub fn pending(call: &Call, stream: CUstream, function: CUstreamCallback, data: *mut c_void) -> Result<Boxed> {
    let context = stream::resolve(call, stream)?.context().clone();
    let function = function.ok_or(Error::invalid_value("the callback is null"))?;
    Ok(Boxed(Box::into_raw(Box::new(Pending { function, stream, context, data }))))
}
