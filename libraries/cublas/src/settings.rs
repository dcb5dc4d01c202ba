//! What a program can set in a handle and read back.

use crate::common::session::Workspace;
use crate::handle::HANDLES;
use crate::prelude::*;

/// Each setting's type, first value and valid values. It gets a module with `set` and `get`.
macro_rules! settings {
    ($($name:ident: $ty:ty = $first:expr, $is_valid:expr;)*) => {
        #[derive(Clone, Copy)]
        pub struct Settings {
            pub workspace: Option<Workspace>,
            $(pub $name: $ty,)*
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { workspace: None, $($name: $first,)* }
            }
        }

        $(pub mod $name {
            use super::*;

            pub fn set(_: &Call, handle: cublasHandle_t, value: $ty) -> Result {
                let (handle, is_valid): (_, fn($ty) -> bool) = (HANDLES.get(handle)?, $is_valid);
                require(is_valid(value), "the setting has no such value").map(|()| handle.settings.lock().$name = value)
            }

            pub fn get(_: &Call, handle: cublasHandle_t, out: Out<$ty>) -> Result {
                out.write(HANDLES.get(handle)?.settings.lock().$name)
            }
        })*
    };
}

settings! {
    pointer_mode: u32 = CUBLAS_POINTER_MODE_HOST, |mode| mode <= CUBLAS_POINTER_MODE_DEVICE;
    atomics_mode: u32 = CUBLAS_ATOMICS_NOT_ALLOWED, |mode| mode <= CUBLAS_ATOMICS_ALLOWED;
    // The rest allow shortcuts, of which none is taken.
    math_mode: u32 = CUBLAS_DEFAULT_MATH, is_math_mode;
    multiprocessors: i32 = 0, |count| count >= 0;
    emulation_strategy: u32 = CUBLAS_EMULATION_STRATEGY_DEFAULT, |strategy| strategy <= CUBLAS_EMULATION_STRATEGY_EAGER;
    special_values: u32 = CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_DEFAULT, |mask| mask <= CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_DEFAULT;
    mantissa_control: u32 = CUDA_EMULATION_MANTISSA_CONTROL_DYNAMIC, |control| control <= CUDA_EMULATION_MANTISSA_CONTROL_FIXED;
    mantissa_bits: i32 = 0, |bits| bits >= 0;
    mantissa_offset: i32 = 0, |_| true;
}

fn is_math_mode(mode: cublasMath_t) -> bool {
    let flags = CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION | CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH;
    mode & !flags <= CUBLAS_FP32_EMULATED_BF16X9_MATH
}
