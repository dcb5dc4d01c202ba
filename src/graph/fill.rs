//! Fills of several rows with elements wider than a byte. HIP's nodes overrun each row, so executables use a kernel.

use super::kernel::Kernel;
use crate::launch::{Launch, Shape};
use crate::module;
use crate::prelude::*;

const THREADS: u32 = 256;
const MOST_BLOCKS: [usize; 2] = [64, 1024];

pub fn needs_kernel(fill: &CUDA_MEMSET_NODE_PARAMS) -> bool {
    fill.height > 1 && fill.elementSize > 1
}

pub fn kernel(fill: &CUDA_MEMSET_NODE_PARAMS, context: &Arc<Context>) -> Result<Kernel> {
    let function = module::builtin(context, include_str!("fill.ptx"), "cuhip_fill_rows")?;
    let row_bytes = fill.width * fill.elementSize as usize;
    let pattern = if fill.elementSize == 2 { (fill.value & 0xffff) * 0x1_0001 } else { fill.value };
    let words = [fill.dst, fill.pitch as u64, row_bytes as u64, fill.height as u64, pattern.into()];
    let grid = [
        row_bytes.div_ceil(2 * THREADS as usize).min(MOST_BLOCKS[0]) as u32,
        fill.height.min(MOST_BLOCKS[1]) as u32,
        1,
    ];
    let shape = Shape { grid, block: [THREADS, 1, 1], shared_bytes: 0 };
    Launch::with_buffer(function, shape, bytemuck::cast_slice(&words), |launch| Kernel::new(launch, context))
}
