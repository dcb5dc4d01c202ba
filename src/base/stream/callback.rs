//! Host functions in a stream. A callback must get CUDA's stream handle and result code rather than HIP's.

use crate::background;
use crate::fence::Fence;
use crate::prelude::*;
use crate::program::{HostFunction, StreamCallback};
use crate::stream::{self, Resolved};

/// How the context's work has gone so far.
fn status(context: &Context) -> CUresult {
    let waited = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| context.after_wait()));
    match waited.map(|result| result.map_err(|error| error.code)) {
        // A context that is being destroyed still finishes its work.
        Ok(Ok(()) | Err(CUDA_ERROR_CONTEXT_IS_DESTROYED)) => CUDA_SUCCESS,
        Ok(Err(fault)) => fault,
        Err(_) => CUDA_ERROR_UNKNOWN,
    }
}

pub fn add(call: &Call, handle: CUstream, callback: Option<StreamCallback>, flags: u32) -> Result {
    let stream = stream::resolve(call, handle)?;
    let callback = callback.ok_or(Error::invalid_value("the callback is null"))?;
    require(flags == 0, "the flags must be 0")?;
    let context = stream.context().clone();
    stream.live().call_back(move || callback.run(handle, status(&context)))?;
    after_host_function(&stream)
}

/// A host function that does nothing once a kernel has faulted, since a fault does not stop HIP's queues.
pub struct Guarded {
    pub function: HostFunction,
    pub context: Arc<Context>,
}

impl Guarded {
    pub fn run(&self) {
        if status(&self.context) == CUDA_SUCCESS {
            self.function.run();
        }
    }
}

pub fn launch(call: &Call, stream: CUstream, function: HostFunction) -> Result {
    let stream = stream::resolve(call, stream)?;
    require(!function.is_null(), "the function is null")?;
    if stream.is_capturing() {
        return stream.live().launch_on_host(function);
    }
    let guarded = Guarded { function, context: stream.context().clone() };
    stream.live().call_back(move || guarded.run())?;
    after_host_function(&stream)
}

/// HIP 6 never frees a host function's commands if the next thing in the stream is another, or a wait by the host.
fn after_host_function(stream: &Resolved) -> Result {
    background::expect_hold_ups();
    Fence::after(stream).map(drop)
}
