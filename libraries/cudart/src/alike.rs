//! Types that two APIs, or two majors, lay out alike although their declarations differ.

use crate::prelude::*;

/// # Safety
/// The bytes of `Self` must be the first bytes of a `T` with the same meaning, and any bytes must be valid for both.
pub unsafe trait StartOf<T: Default>: Copy {
    /// With zeros for the members that it lacks.
    fn extended(self) -> T {
        const { assert!(size_of::<Self>() <= size_of::<T>()) };
        let mut whole = T::default();
        // SAFETY: the promise of the implementation.
        unsafe { (&raw mut whole).cast::<Self>().write_unaligned(self) };
        whole
    }

    fn cut_from(whole: T) -> Self {
        // SAFETY: the promise of the implementation.
        unsafe { std::mem::transmute_copy(&whole) }
    }
}

macro_rules! start_of {
    ($($whole:ty: $($start:ty),+;)*) => {$($(
        // SAFETY: the vendor's headers give the same members in the same places.
        unsafe impl StartOf<$whole> for $start {}
    )+)*};
}

start_of! {
    CUarray: cudaArray_t;
    CUmipmappedArray: cudaMipmappedArray_t;
    CUstreamCallback: cudaStreamCallback_t;
    CUlogsCallback: cudaLogsCallback_t;
    CUgraphNodeType: cudaGraphNodeType;
    CUlaunchAttributeValue: cudaLaunchAttributeValue, v12::cudaLaunchAttributeValue;
    CUDA_MEMCPY3D_BATCH_OP: cudaMemcpy3DBatchOp;
    CUDA_RESOURCE_VIEW_DESC: cudaResourceViewDesc, v12::cudaResourceViewDesc;
    CUDA_KERNEL_NODE_PARAMS: cudaKernelNodeParams;
    CUDA_KERNEL_NODE_PARAMS_v3: cudaKernelNodeParamsV2;
    CUgraphNodeParams: cudaGraphNodeParams;
    CUDA_MEMCPY3D_PEER: CUDA_MEMCPY3D;
    cudaLaunchConfig_t: cudaLaunchConfig_t, v12::cudaLaunchConfig_t;
    cudaPointerAttributes: cudaPointerAttributes, v12::cudaPointerAttributes;
    cudaResourceDesc: cudaResourceDesc, v12::cudaResourceDesc;
}

pub fn value<T: Default>(_: &Call, given: impl StartOf<T>) -> Result<T> {
    Ok(given.extended())
}

pub fn pointer<S: StartOf<T>, T: Default>(_: &Call, given: Out<S>) -> Result<*mut T> {
    const { assert!(size_of::<S>() == size_of::<T>()) };
    Ok(given.as_ptr().cast())
}

pub fn constant<S: StartOf<T>, T: Default>(_: &Call, given: In<S>) -> Result<*const T> {
    const { assert!(size_of::<S>() == size_of::<T>()) };
    Ok(given.as_ptr().cast())
}
