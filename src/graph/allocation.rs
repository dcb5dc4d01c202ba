//! The calls that allocate and free, where a capture or a graph's memory may be meant.

use super::memory::{self, GraphMemory};
use super::{Work, capture, notes};
use crate::allocation::{Allocation, Origin, table};
use crate::memory::{device, pool};
use crate::prelude::*;
use crate::stream::{self, Resolved};

fn capture_allocation(call: &Call, member: &capture::Member, out: Out<CUdeviceptr>, size: usize) -> Result {
    out.write(0)?;
    if size == 0 {
        return Ok(());
    }
    let memory = GraphMemory::new(call, member.context.device, size)?;
    member.add(Work::Allocate(memory.clone())).and_then(|()| out.write(memory.address()))
}

fn hand_out(start: u64, size: usize, stream: &Resolved) -> Result {
    notes::enqueue(stream.context(), stream.live(), start, size)
}

/// Whether a debugger must be told when this is freed.
fn is_noted(start: CUdeviceptr) -> bool {
    let is_live = |found: Allocation| match found.origin {
        Origin::Pool { .. } => found.start == start,
        Origin::Graph => memory::is_live(start),
        _ => false,
    };
    cuhip_jit::debugs_kernels() && table::find(start).is_some_and(is_live)
}

pub fn allocate(call: &Call, out: Out<CUdeviceptr>, size: usize, stream: CUstream) -> Result {
    let stream = stream::resolve(call, stream)?;
    match capture::member(stream.hip()) {
        Some(member) => capture_allocation(call, &member, out, size),
        None => hand_out(pool::allocate(out, size, &stream)?, size, &stream),
    }
}

pub fn allocate_from(call: &Call, out: Out<CUdeviceptr>, size: usize, pool: CUmemoryPool, stream: CUstream) -> Result {
    let (stream, pool) = (stream::resolve(call, stream)?, pool::resolve(call, pool)?);
    pool::check_allocates(call, &pool)?;
    match capture::member(stream.hip()) {
        Some(member) => capture_allocation(call, &member, out, size),
        None => hand_out(pool::allocate_from(out, size, &pool, &stream)?, size, &stream),
    }
}

/// Says whether a graph's launch had allocated the memory, which is then free.
fn free_if_from_graph(start: CUdeviceptr) -> bool {
    table::find(start).is_some_and(|found| found.origin == Origin::Graph) && memory::free(start)
}

pub fn free(call: &Call, start: CUdeviceptr) -> Result {
    if is_noted(start)
        && let Some(context) = call.thread.current()
    {
        // The note must not overtake the work that HIP waits for, nor be overtaken by that of the next allocation.
        let stream = stream::private(&context)?;
        safe::synchronize_device()?;
        notes::enqueue(&context, stream.live(), start, 0)?;
        stream.live().synchronize()?;
    }
    if free_if_from_graph(start) { Ok(()) } else { device::free(call, start) }
}

pub fn free_in_order(call: &Call, start: CUdeviceptr, stream: CUstream) -> Result {
    let stream = stream::resolve(call, stream)?;
    let member = capture::member(stream.hip());
    if member.is_none() && is_noted(start) {
        notes::enqueue(stream.context(), stream.live(), start, 0)?;
    }
    match member {
        _ if start == 0 => Ok(()),
        Some(member) => member.add(memory::freeing(start)?),
        None if free_if_from_graph(start) => Ok(()),
        None => pool::free(call, start, &stream),
    }
}
