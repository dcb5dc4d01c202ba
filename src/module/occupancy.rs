//! `cuOccupancy*`. HIP counts the blocks that fit; it knows neither a kernel's limits nor our warps, so we add those.

use super::function::{Launchable, in_any_context};
use crate::prelude::*;

const WARP: i32 = 32;

/// As on NVIDIA's driver, the function may belong to any context, but one must be current.
fn find(call: &Call, function: CUfunction) -> Result<Launchable> {
    Launchable::load(in_any_context(function, &*call.context()?)?)
}

impl Launchable {
    /// How many blocks one multiprocessor can hold at once.
    pub fn active_blocks(&self, threads: i32, dynamic_shared_bytes: usize) -> Result<i32> {
        require(threads > 0, "the block is empty")?;
        if dynamic_shared_bytes > self.max_dynamic_shared_bytes() as usize {
            return Ok(0);
        }
        // HIP counts two thirds of RDNA3's registers, and so finds no room for some blocks that run.
        let fits = threads as u32 <= self.max_threads;
        Ok(self.blocks_in_hip(threads, self.allocated_shared_bytes(dynamic_shared_bytes))?.max(fits.into()))
    }

    /// The dynamic shared memory that makes the total what the hardware hands out. HIP divides by the size as given.
    fn allocated_shared_bytes(&self, dynamic_bytes: usize) -> usize {
        let (device, own_bytes) = (self.device(), self.metadata.shared_bytes as usize);
        let step = match &device.architecture {
            name if name.starts_with("gfx95") => 1280,
            name if name.starts_with("gfx9") || name.starts_with("gfx101") => 512,
            _ => 1024,
        };
        (own_bytes + dynamic_bytes)
            .next_multiple_of(step)
            .min(device.shared_bytes_per_block as usize)
            .saturating_sub(own_bytes)
    }
}

fn check_flags(flags: u32) -> Result {
    require(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE, "the flags are unknown")
}

pub fn active_blocks(
    call: &Call,
    out: Out<i32>,
    function: CUfunction,
    threads: i32,
    shared_bytes: usize,
    flags: u32,
) -> Result {
    out.check().and(check_flags(flags))?;
    out.write(find(call, function)?.active_blocks(threads, shared_bytes)?)
}

/// The largest of the block sizes that keep the most threads resident.
pub fn best_block_size(
    call: &Call,
    min_grid: Out<i32>,
    block: Out<i32>,
    function: CUfunction,
    shared_bytes_for: impl Fn(i32) -> usize,
    limit: i32,
    flags: u32,
) -> Result {
    min_grid.check().and(block.check())?;
    require(limit >= 0, "the block size limit is negative")?;
    check_flags(flags)?;
    let function = find(call, function)?;
    let limit = (function.max_threads as i32).min(if limit == 0 { i32::MAX } else { limit });
    let (mut best_threads, mut best_blocks) = (0, 0);
    for threads in (1..=(limit + WARP - 1) / WARP).rev().map(|warps| limit.min(warps * WARP)) {
        let blocks = function.active_blocks(threads, shared_bytes_for(threads))?;
        if blocks * threads > best_blocks * best_threads {
            (best_threads, best_blocks) = (threads, blocks);
        }
    }
    min_grid.write(best_blocks * function.device().multiprocessors as i32)?;
    block.write(best_threads)
}

/// The most dynamic shared memory with which `blocks` still fit.
pub fn available_shared_bytes(call: &Call, out: Out<usize>, function: CUfunction, blocks: i32, threads: i32) -> Result {
    out.check()?;
    let function = find(call, function)?;
    require(blocks > 0 && function.active_blocks(threads, 0)? >= blocks, "that many blocks never fit")?;
    let (mut fits, mut too_much) = (0, function.max_dynamic_shared_bytes() as usize + 1);
    while too_much - fits > 1 {
        let middle = fits.midpoint(too_much);
        *(if function.active_blocks(threads, middle)? >= blocks { &mut fits } else { &mut too_much }) = middle;
    }
    out.write(fits)
}
