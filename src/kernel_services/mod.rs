//! What kernels need of the host: somewhere to print, a way to report a fault, a heap, and shared memory.

mod format;
mod mailbox;

use std::mem::offset_of;

use bytemuck::Zeroable;
use cuhip_jit::ptx::layouts::{FarShared, Heap, MOST_MULTIPROCESSORS, RuntimeBlock};
use parking_lot::Mutex;

use crate::allocation::Scratch;
use crate::prelude::*;
use mailbox::Inbox;

/// CUDA's limit for a thread's local memory.
const MOST_STACK_BYTES: usize = 512 << 10;

/// What a context keeps for its kernels.
#[derive(Default)]
struct State(Mutex<Option<Resources>>);

struct Resources {
    block: Scratch,
    inbox: Inbox,
    heap: Option<Scratch>,
    far_shared: Option<Scratch>,
}

impl Resources {
    fn new(context: &Context) -> Result<Self> {
        let (block, inbox) = (Scratch::new(size_of::<RuntimeBlock>())?, Inbox::new(context.settings().printf_bytes)?);
        let resources = Self { block, inbox, heap: None, far_shared: None };
        resources.publish(context).map(|()| resources)
    }

    /// Writes the whole block. No kernel may be using it.
    fn publish(&self, context: &Context) -> Result {
        let (mailbox, ring_bytes) = (self.inbox.address(), self.inbox.ring_bytes() as u64);
        let heap = self.heap.as_ref().map_or(0, Scratch::address);
        let multiprocessors = context.device.multiprocessors.min(MOST_MULTIPROCESSORS as u32).into();
        let doorbell = context.doorbell()?;
        let block = RuntimeBlock { mailbox, ring_bytes, doorbell, heap, multiprocessors, ..Zeroable::zeroed() };
        self.block.write(context, 0, &block)
    }

    fn make_heap(&mut self, context: &Context, capacity: usize) -> Result {
        let start = Heap::new(capacity.min(isize::MAX as usize) as u64);
        let heap = Scratch::new(start.bytes as usize)?;
        heap.write(context, 0, &start)?;
        self.block.write(context, offset_of!(RuntimeBlock, heap), &heap.address())?;
        self.heap = Some(heap);
        Ok(())
    }
}

fn with_resources<T>(context: &Context, work: impl FnOnce(&mut Resources) -> Result<T>) -> Result<T> {
    let state = context.state::<State>();
    let mut resources = state.0.lock();
    let resources = match &mut *resources {
        Some(resources) => resources,
        none => none.insert(Resources::new(context)?),
    };
    work(resources)
}

/// The address of the context's runtime block, which leads to a heap if the kernel `needs_heap`.
pub fn block_address(context: &Context, needs_heap: bool) -> Result<u64> {
    with_resources(context, |resources| {
        if needs_heap && resources.heap.is_none() {
            resources.make_heap(context, context.settings().heap_bytes)?;
        }
        Ok(resources.block.address())
    })
}

/// Where blocks keep the shared memory that the hardware lacks. Each fills a compute unit, of which RDNA has two in a
/// multiprocessor.
pub fn far_shared_address(context: &Context) -> Result<u64> {
    with_resources(context, |resources| {
        if let Some(pages) = &resources.far_shared {
            return Ok(pages.address());
        }
        let start = FarShared::new(2 * u64::from(context.device.multiprocessors));
        let pages = Scratch::new(start.bytes())?;
        pages.write(context, 0, &start)?;
        Ok(resources.far_shared.insert(pages).address())
    })
}

/// Collects what finished kernels have left: output, and faults, which it reports to `Context::fail`.
pub fn collect(context: &Context) {
    if let Some(fault) = context.state::<State>().0.lock().as_mut().and_then(|resources| resources.inbox.collect()) {
        context.fail(fault);
    }
}

pub fn set_limit(call: &Call, limit: CUlimit, value: usize) -> Result {
    let context = call.context()?;
    match limit {
        // A request is clamped to what the device has, which is nothing.
        CU_LIMIT_PERSISTING_L2_CACHE_SIZE => return Ok(()),
        CU_LIMIT_STACK_SIZE => {
            require(value <= MOST_STACK_BYTES, "a thread's stack is at most 512 KiB")?;
            set_stack_size(value)?;
        }
        CU_LIMIT_PRINTF_FIFO_SIZE | CU_LIMIT_MALLOC_HEAP_SIZE => resize(&context, limit, value)?,
        CU_LIMIT_MAX_L2_FETCH_GRANULARITY => require(value <= 128, "the fetch granularity is at most 128 bytes")?,
        _ => {}
    }
    context.keep_limit(limit, value)
}

/// Gives each thread of a kernel with a dynamic stack room for `bytes` of PTX stack.
fn set_stack_size(bytes: usize) -> Result {
    safe::set_limit(hipLimitStackSize, bytes)
}

/// Replaces the printf buffer or the heap, if it exists and no kernel has used it.
fn resize(context: &Context, limit: CUlimit, bytes: usize) -> Result {
    let state = context.state::<State>();
    if state.0.lock().is_none() {
        return Ok(());
    }
    safe::synchronize_device()?;
    context.after_wait()?;
    let mut resources = state.0.lock();
    let Some(resources) = resources.as_mut() else { return Ok(()) };
    if limit == CU_LIMIT_PRINTF_FIFO_SIZE {
        require(!resources.inbox.is_used(), "a kernel has printed already")?;
        let old = std::mem::replace(&mut resources.inbox, Inbox::new(bytes)?);
        return resources.publish(context).inspect_err(|_| resources.inbox = old);
    }
    let Some(heap) = &resources.heap else { return Ok(()) };
    require(heap.read::<Heap>(context)?.rover == 0, "a kernel has used the heap already")?;
    resources.make_heap(context, bytes)
}

/// Frees what a context owns here. Its device is selected and idle.
pub fn release(_: &Call, context: &Context) {
    context.state::<State>().0.lock().take();
}
