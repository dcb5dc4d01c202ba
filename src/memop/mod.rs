//! Waiting for and writing values in stream order.
//!
//! HIP does plain writes, and our own kernel does the rest. HIP's waits would outlast a kernel's fault, its "at least"
//! does not wrap round, it has no batches before 6.4, and its graphs have no such nodes.

mod operation;

use crate::areas::Hook;
use crate::capture;
use crate::launch::{Launch, Shape};
use crate::module;
use crate::prelude::*;
use crate::stream::{self, Resolved};

use operation::Operation;

const KERNELS: &str = include_str!("kernels.ptx");
/// CUDA's limit, and the room in the kernel's parameter.
const LONGEST_BATCH: usize = 256;

/// Adds a batch to the capture of its stream, and says whether there is one.
pub static CAPTURE: Hook<fn(&Batch, &Resolved) -> Result<bool>> = Hook::new();

/// Operations that one kernel performs in order.
#[derive(Clone)]
pub struct Batch(Vec<Operation>);

impl Batch {
    pub fn from_cuda(operations: List<CUstreamBatchMemOpParams>, flags: u32) -> Result<Self> {
        require(flags == 0, "the flags must be 0")?;
        require(operations.length() <= LONGEST_BATCH, "a batch has more than 256 operations")?;
        crate::unions::memory_operations(&operations)?.map(Operation::from_cuda).collect::<Result<_>>().map(Self)
    }

    /// Lends the launch that performs the batch.
    pub fn with_launch<R>(&self, context: &Arc<Context>, body: impl FnOnce(&Launch) -> Result<R>) -> Result<R> {
        if self.0.iter().any(|operation| operation.is_wait()) {
            prepare_to_wait(context);
        }
        let name = if self.0.len() == 1 { "cuhip_memory_operation" } else { "cuhip_memory_operations" };
        let kernel = module::builtin(context, KERNELS, name)?;
        let mut words = vec![self.0.len() as u64];
        words.extend(self.0.iter().flat_map(|operation| operation.words()));
        words.resize(kernel.parameter_bytes as usize / size_of::<u64>(), 0);
        Launch::with_buffer(kernel, Shape::ONE_THREAD, bytemuck::cast_slice(&words), body)
    }

    fn enqueue(&self, stream: &Resolved) -> Result {
        if capture::is_any_active() && CAPTURE(self, stream)? {
            return Ok(());
        }
        self.with_launch(stream.context(), |launch| launch.enqueue(stream.live()))
    }

    pub fn to_cuda(&self) -> Box<[CUstreamBatchMemOpParams]> {
        self.0.iter().map(|operation| operation.to_cuda()).collect()
    }
}

fn prepare_to_wait(context: &Context) {
    stream::warn_if_queues_are_shared(context.device);
    crate::background::expect_hold_ups();
}

pub fn wait<V: Into<u64>>(call: &Call, stream: CUstream, address: CUdeviceptr, value: V, flags: u32) -> Result {
    let stream = stream::resolve(call, stream)?;
    Batch(vec![Operation::wait(address, value.into(), flags, size_of::<V>() as u64)?]).enqueue(&stream)
}

/// CUDA dropped the flag that skips the barrier, so `largest_flag` depends on the symbol's version.
pub fn write<V: Into<u64>>(
    call: &Call,
    stream: CUstream,
    address: CUdeviceptr,
    value: V,
    flags: u32,
    largest_flag: u32,
) -> Result {
    let (stream, value) = (stream::resolve(call, stream)?, value.into());
    require(flags <= largest_flag, "a write has no such flag")?;
    let write = Operation::write(address, value, flags, size_of::<V>() as u64)?;
    if stream.is_capturing() || module::may_fault(stream.context()) {
        return Batch(vec![write]).enqueue(&stream);
    }
    stream.live().write_word(address, value, size_of::<V>())
}

pub fn batch(call: &Call, stream: CUstream, operations: List<CUstreamBatchMemOpParams>, flags: u32) -> Result {
    let stream = stream::resolve(call, stream)?;
    Batch::from_cuda(operations, flags)?.enqueue(&stream)
}
