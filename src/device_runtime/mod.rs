//! What kernels need of the host: somewhere to print, a way to report a fault, and a heap.

mod format;
mod mailbox;

use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::Zeroable;
use cuhip_jit::ptx::layouts::{Heap, RuntimeBlock};
use parking_lot::Mutex;

use crate::memory::Scratch;
use crate::prelude::*;
use mailbox::Inbox;

/// What a context keeps for its kernels.
#[derive(Default)]
pub struct State {
    /// Whether `resources` has any, so that a wait need not lock it.
    exists: AtomicBool,
    resources: Mutex<Option<Resources>>,
}

struct Resources {
    block: Scratch,
    inbox: Inbox,
    heap: Option<Scratch>,
}

impl Resources {
    fn new(context: &Context) -> Result<Self> {
        let (block, inbox) = (Scratch::new(size_of::<RuntimeBlock>())?, Inbox::new(context.settings().printf_bytes)?);
        let resources = Self { block, inbox, heap: None };
        resources.publish(context).map(|()| resources)
    }

    /// Writes the whole block. No kernel may be using it.
    fn publish(&self, context: &Context) -> Result {
        let (mailbox, ring_bytes) = (self.inbox.address(), self.inbox.ring_bytes() as u64);
        let heap = self.heap.as_ref().map_or(0, Scratch::address);
        self.block.write(context, 0, &RuntimeBlock { mailbox, ring_bytes, heap, ..Zeroable::zeroed() })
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

/// The address of the context's runtime block, which leads to a heap if the kernel `needs_heap`.
pub fn block_address(context: &Context, needs_heap: bool) -> Result<u64> {
    let mut resources = context.runtime.resources.lock();
    let resources = match &mut *resources {
        Some(resources) => resources,
        none => none.insert(Resources::new(context)?),
    };
    context.runtime.exists.store(true, Relaxed);
    if needs_heap && resources.heap.is_none() {
        resources.make_heap(context, context.settings().heap_bytes)?;
    }
    Ok(resources.block.address())
}

/// Collects what finished kernels have left: output, and faults, which it reports to `Context::fail`.
#[inline]
pub fn collect(context: &Context) {
    if context.runtime.exists.load(Relaxed) {
        read_mailbox(context);
    }
}

fn read_mailbox(context: &Context) {
    if let Some(fault) = context.runtime.resources.lock().as_mut().and_then(|resources| resources.inbox.collect()) {
        context.fail(fault);
    }
}

/// Gives each thread of a kernel with a dynamic stack room for `bytes` of PTX stack.
pub fn set_stack_size(bytes: usize) -> Result {
    // SAFETY: the call takes no pointer.
    unsafe { hipDeviceSetLimit(hipLimitStackSize, bytes) }
}

/// Replaces the printf buffer or the heap, if it exists and no kernel has used it.
pub fn resize(context: &Context, limit: CUlimit, bytes: usize) -> Result {
    if !context.runtime.exists.load(Relaxed) {
        return Ok(());
    }
    // SAFETY: the call takes no pointer.
    unsafe { hipDeviceSynchronize()? };
    context.settle()?;
    let mut resources = context.runtime.resources.lock();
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
    context.runtime.exists.store(false, Relaxed);
    context.runtime.resources.lock().take();
}
