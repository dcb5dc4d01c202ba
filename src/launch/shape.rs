//! The grid, block and shared memory of a launch, held to CUDA's limits. HIP's are others, and some it does not check.

use crate::device_attributes::{MAX_BLOCK, MAX_GRID};
use crate::module::Launchable;
use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

#[inline]
pub(super) fn is_within(sizes: [u32; 3], limits: [u32; 3]) -> bool {
    (0..3).all(|axis| (1..=limits[axis]).contains(&sizes[axis]))
}

impl Shape {
    pub const ONE_THREAD: Self = Self { grid: [1; 3], block: [1; 3], shared_bytes: 0 };

    #[inline]
    pub(super) fn threads_per_block(self) -> u32 {
        self.block.iter().product()
    }

    fn blocks(self) -> u64 {
        self.grid.map(u64::from).iter().product()
    }

    #[inline(always)]
    pub(super) fn check(self, function: &Launchable) -> Result {
        require(is_within(self.grid, MAX_GRID), "a size of the grid is 0 or too large")?;
        require(is_within(self.block, MAX_BLOCK), "a size of the block is 0 or too large")?;
        if self.threads_per_block() > function.max_threads {
            return Err(self.too_many_threads(function));
        }
        let is_required_size = function.required_block.is_none_or(|block| block == self.block);
        require(is_required_size, "the kernel was compiled for a block of another size")?;
        let has_room = self.shared_bytes <= function.max_dynamic_shared_bytes();
        require(has_room, "the dynamic shared memory is above the function's MAX_DYNAMIC_SHARED_SIZE_BYTES")?;
        // The other two axes cannot get that far.
        if self.grid[0].checked_mul(self.block[0]).is_none() {
            return Err(Error::unsupported("AMD GPUs cannot run a grid that has 2^32 threads or more along x"));
        }
        Ok(())
    }

    /// Checks that all blocks can run at once.
    pub fn check_cooperative(self, function: &Launchable, context: &Context) -> Result {
        if !context.device.has_cooperative_launch {
            return Err(Error::unsupported("this GPU has no cooperative launch"));
        }
        let each = function.active_blocks(self.threads_per_block() as i32, self.shared_bytes as usize)?;
        let room = each as u64 * u64::from(context.device.multiprocessors);
        if self.blocks() > room {
            let reason = format!("the GPU can hold {room} of the {} blocks at once", self.blocks());
            return Err(Error::new(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, reason));
        }
        Ok(())
    }

    #[cold]
    fn too_many_threads(self, function: &Launchable) -> Error {
        let (threads, name, most) = (self.threads_per_block(), &function.name, function.max_threads);
        Error::invalid_value(format!("a block has {threads} threads, but {name:?} allows {most}"))
    }
}
