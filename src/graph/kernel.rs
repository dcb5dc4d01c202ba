//! The work of a kernel node.

use crate::launch::{Launch, Shape};
use crate::module::{self, Function, Runnable};
use crate::prelude::*;

/// A launch with its own copy of the arguments.
pub struct Kernel {
    pub function: Arc<Function>,
    pub context: CUcontext,
    /// The handle by which the program named the function, if that was a `CUkernel`.
    pub(super) library_kernel: CUkernel,
    runnable: Runnable,
    shape: Shape,
    /// Of each argument, within `arguments`.
    addresses: Box<[usize]>,
    arguments: Box<[u128]>,
}

impl Kernel {
    pub fn new(launch: &Launch, context: &Context) -> Result<Self> {
        let function = &launch.function;
        let mut arguments =
            vec![0_u128; (function.parameter_bytes as usize).div_ceil(size_of::<u128>())].into_boxed_slice();
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut arguments);
        let copy = |(parameter, value): (&cuhip_jit::ptx::Parameter, &[u8])| {
            let target = &mut bytes[parameter.offset as usize..][..value.len()];
            target.copy_from_slice(value);
            target.as_mut_ptr() as usize
        };
        Ok(Self {
            function: function.function().clone(),
            context: context.handle,
            library_kernel: CUkernel::NULL,
            runnable: launch.runnable,
            shape: launch.shape,
            addresses: function.parameters.iter().zip(launch.argument_values()).map(copy).collect(),
            arguments,
        })
    }

    pub fn describe(&self) -> CUDA_KERNEL_NODE_PARAMS {
        let ([x, y, z], [width, height, depth]) = (self.shape.grid, self.shape.block);
        CUDA_KERNEL_NODE_PARAMS {
            func: self.function.handle,
            gridDimX: x,
            gridDimY: y,
            gridDimZ: z,
            blockDimX: width,
            blockDimY: height,
            blockDimZ: depth,
            sharedMemBytes: self.shape.shared_bytes,
            kernelParams: if self.addresses.is_empty() {
                std::ptr::null_mut()
            } else {
                self.addresses.as_ptr().cast_mut().cast()
            },
            extra: std::ptr::null_mut(),
            kern: self.library_kernel,
            ctx: self.context,
        }
    }

    /// Checks that all blocks can run at once.
    pub fn check_cooperative(&self) -> Result {
        let context = self.function.context();
        self.shape.check_cooperative(&module::resolve(self.function.handle, context)?, context)
    }

    pub fn parameter_bytes(&self) -> usize {
        size_of_val(&*self.arguments)
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.function, &other.function) && self.shape == other.shape && self.arguments == other.arguments
    }

    pub fn to_hip(&self) -> hipKernelNodeParams {
        let dimensions = |[x, y, z]: [u32; 3]| dim3 { x, y, z };
        hipKernelNodeParams {
            blockDim: dimensions(self.shape.block),
            extra: std::ptr::null_mut(),
            func: self.runnable.hip.0 as _,
            gridDim: dimensions(self.shape.grid),
            kernelParams: self.describe().kernelParams,
            sharedMemBytes: self.runnable.shared_bytes,
        }
    }
}
