//! The context that a generator or a table was made in, and memory there.

use cuhip_bridge::{Place, Queue};

use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Context(CUcontext);

impl Context {
    /// Runs calls of the driver there. They neither disturb a capture nor go into it.
    fn enter<T>(self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let (mut mode, mut popped) = (CU_STREAM_CAPTURE_MODE_RELAXED, CUcontext::NULL);
        // SAFETY: the outputs are valid to write.
        unsafe {
            cuCtxPushCurrent_v2(self.0)?;
            let result = cuThreadExchangeStreamCaptureMode(&mut mode).and_then(|()| {
                let result = body();
                cuThreadExchangeStreamCaptureMode(&mut mode).and(result)
            });
            cuCtxPopCurrent_v2(&mut popped).and(result)
        }
    }

    /// False for a stream that cannot be used, which the work itself then reports.
    pub fn is_capturing(self, stream: cudaStream_t) -> bool {
        let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the output is valid to write.
        self.enter(|| unsafe { cuStreamIsCapturing(stream, &mut status) }).is_ok()
            && status != CU_STREAM_CAPTURE_STATUS_NONE
    }

    pub fn wait_for(self, stream: cudaStream_t) -> Result {
        // SAFETY: the driver checks the handle.
        self.enter(|| unsafe { cuStreamSynchronize(stream) })
    }

    /// Has `work` queue itself in a new stream, and waits for that alone.
    pub fn aside(self, work: impl FnOnce(cudaStream_t) -> Result) -> Result {
        let mut stream = cudaStream_t::NULL;
        // SAFETY: the output is valid to write, and then holds a stream.
        self.enter(|| unsafe {
            cuStreamCreate(&mut stream, CU_STREAM_NON_BLOCKING)?;
            let result = work(stream).and_then(|()| cuStreamSynchronize(stream));
            result.and(cuStreamDestroy_v2(stream))
        })
    }
}

pub struct Gpu {
    pub place: Place,
    pub context: Context,
}

impl Gpu {
    pub fn current() -> Result<Self> {
        let not_started = |failure| Error::from(failure).with_code(CURAND_STATUS_INITIALIZATION_FAILED);
        let (place, mut context) = (Place::current().map_err(not_started)?, CUcontext::NULL);
        // SAFETY: the output is valid to write.
        unsafe { cuCtxGetCurrent(&mut context) }.map(|()| Self { place, context: Context(context) })
    }

    pub fn run(&self, stream: cudaStream_t, job: &mut dyn FnMut(&Queue) -> Result) -> Result {
        self.place.set_stream(stream);
        self.place.run(job)
    }
}

/// Device memory, which is freed when this is dropped.
pub struct Memory {
    pub address: u64,
    context: Context,
    /// Once the context has ended or been reset, the address may be somebody else's.
    identity: u64,
}

fn identity(address: u64) -> Result<u64> {
    let mut identity = 0_u64;
    // SAFETY: the attribute has 64 bits.
    unsafe { cuPointerGetAttribute((&raw mut identity).cast(), CU_POINTER_ATTRIBUTE_BUFFER_ID, address) }?;
    Ok(identity)
}

impl Memory {
    pub fn new(context: Context, bytes: usize) -> Result<Self> {
        let mut address = 0;
        context.enter(|| {
            // SAFETY: the output is valid to write.
            unsafe { cuMemAlloc_v2(&mut address, bytes) }?;
            Ok(Self { address, context, identity: identity(address)? })
        })
    }

    /// Puts `value` at `offset`, and waits for that.
    pub fn write<T: ?Sized>(&self, offset: usize, value: &T) -> Result {
        let (to, from) = (self.address + offset as u64, std::ptr::from_ref(value).cast());
        // SAFETY: the value has that size and outlives the wait. The driver checks the range on the device.
        self.context.aside(|stream| unsafe { cuMemcpyHtoDAsync_v2(to, from, size_of_val(value), stream) })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let is_still_ours = || identity(self.address).is_ok_and(|identity| identity == self.identity);
        // SAFETY: nothing else has the address.
        let freed = self.context.enter(|| if is_still_ours() { unsafe { cuMemFree_v2(self.address) } } else { Ok(()) });
        if let Err(error) = freed {
            log::debug!("{:#x} is left to its context: {error}", self.address);
        }
    }
}
