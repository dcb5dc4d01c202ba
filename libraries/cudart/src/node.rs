//! The parameters of graph nodes that hold a stub or a kind of copy.

use crate::alike::StartOf;
use crate::prelude::*;
use crate::rectangle::{self, KINDS};
use crate::{array, context, function};

pub fn kernel(call: &Call, given: In<cudaKernelNodeParams>) -> Result<ByPointer<CUDA_KERNEL_NODE_PARAMS>> {
    let given = given.read()?;
    let (kern, ctx) = (function::kernel(call, given.func)?, context::current(call)?);
    Ok(ByPointer(CUDA_KERNEL_NODE_PARAMS { func: CUfunction::NULL, kern, ctx, ..given.extended() }))
}

pub fn kernel_back(
    _: &Call,
    out: Out<cudaKernelNodeParams>,
) -> Result<impl Argument<Backend = *mut CUDA_KERNEL_NODE_PARAMS>> {
    out.check()?;
    Ok(Output::new(Default::default(), move |call, found: CUDA_KERNEL_NODE_PARAMS| {
        let context = if found.ctx == CUcontext::NULL { context::current(call)? } else { found.ctx };
        let handle = (found.kern != CUkernel::NULL).then_some(found.kern.0 as _);
        let unknown = Error::new(cudaErrorInvalidDeviceFunction, "the node's function was not loaded by the runtime");
        let func = function::stub_of(found.func, context)?.or(handle).ok_or(unknown)?;
        out.write(cudaKernelNodeParams { func, ..StartOf::cut_from(found) })
    }))
}

/// One end of a copy as the runtime describes it, and the size of its elements if it is an array.
fn end(
    kind: CUmemorytype,
    [on_host, on_device]: [u64; 2],
    array: CUarray,
    [x, y, z]: [usize; 3],
    [pitch, ysize]: [usize; 2],
) -> Result<(cudaArray_t, cudaPos, cudaPitchedPtr, Option<usize>)> {
    if kind == CU_MEMORYTYPE_ARRAY {
        let element = array::element_bytes(cudaArray_t(array.0))?;
        return Ok((cudaArray_t(array.0), cudaPos { x: x / element, y, z }, Default::default(), Some(element)));
    }
    let ptr = if kind == CU_MEMORYTYPE_HOST { on_host } else { on_device } as _;
    Ok((cudaArray_t::NULL, cudaPos { x, y, z }, cudaPitchedPtr { ptr, pitch, xsize: 0, ysize }, None))
}

fn copy_from_driver(it: CUDA_MEMCPY3D) -> Result<cudaMemcpy3DParms> {
    let (dstArray, dstPos, dstPtr, to_element) = end(
        it.dstMemoryType,
        [it.dstHost as _, it.dstDevice],
        it.dstArray,
        [it.dstXInBytes, it.dstY, it.dstZ],
        [it.dstPitch, it.dstHeight],
    )?;
    let (srcArray, srcPos, srcPtr, from_element) = end(
        it.srcMemoryType,
        [it.srcHost as _, it.srcDevice],
        it.srcArray,
        [it.srcXInBytes, it.srcY, it.srcZ],
        [it.srcPitch, it.srcHeight],
    )?;
    let ends = [it.dstMemoryType, it.srcMemoryType]
        .map(|it| if it == CU_MEMORYTYPE_ARRAY { CU_MEMORYTYPE_DEVICE } else { it });
    let kind = KINDS.iter().find(|(_, known)| *known == ends).map_or(cudaMemcpyDefault, |(kind, _)| *kind);
    let extent = cudaExtent {
        width: it.WidthInBytes / to_element.or(from_element).unwrap_or(1),
        height: it.Height,
        depth: it.Depth,
    };
    Ok(cudaMemcpy3DParms { srcArray, srcPos, srcPtr, dstArray, dstPos, dstPtr, extent, kind })
}

pub fn copy_back(_: &Call, out: Out<cudaMemcpy3DParms>) -> Result<impl Argument<Backend = *mut CUDA_MEMCPY3D>> {
    out.check().map(|()| Output::new(Default::default(), move |_, found| out.write(copy_from_driver(found)?)))
}

/// Where releases after 13.0 have put a node's execution context, in words of what was reserved and had to be zero.
const KERNEL_CONTEXT: usize = 7;
const COPY_CONTEXT: usize = 1;
const FILL_CONTEXT: usize = 5;
const HOST_WORDS: usize = size_of::<cudaHostNodeParamsV2>() / size_of::<u64>();

/// Nodes of the other types have the driver's layout.
pub fn any(call: &Call, place: Out<cudaGraphNodeParams>) -> Result<impl Argument<Backend = *mut CUgraphNodeParams>> {
    let given = place.read()?;
    let mut made: CUgraphNodeParams = given.extended();
    // SAFETY: every member of the union is plain numbers, and the type says which one was written.
    let (words, kernel, copy) = unsafe { (given.anonymous.reserved1, given.anonymous.kernel, given.anonymous.memcpy) };
    let context =
        |word: usize| if words[word] == 0 { context::current(call) } else { Ok(CUcontext(words[word] as u64)) };
    match given.r#type {
        cudaGraphNodeTypeKernel => {
            let (kern, ctx) = (function::kernel(call, kernel.func)?, context(KERNEL_CONTEXT)?);
            made.anonymous.kernel =
                CUDA_KERNEL_NODE_PARAMS_v3 { func: CUfunction::NULL, kern, ctx, ..kernel.extended() };
        }
        cudaGraphNodeTypeMemcpy => {
            let (ByPointer(copyParams), copyCtx) = (rectangle::of(&copy.copyParams)?, context(COPY_CONTEXT)?);
            made.anonymous.memcpy =
                CUDA_MEMCPY_NODE_PARAMS { flags: copy.flags, reserved: copy.reserved[0], copyCtx, copyParams };
        }
        cudaGraphNodeTypeMemset => made.anonymous.memset.ctx = context(FILL_CONTEXT)?,
        // Later releases add a context and a hint to these, which change nothing here.
        cudaGraphNodeTypeHost | cudaGraphNodeTypeEventRecord => {
            let kept = if given.r#type == cudaGraphNodeTypeHost { HOST_WORDS } else { 1 };
            made.anonymous.reserved1 = std::array::from_fn(|word| if word < kept { words[word] } else { 0 });
        }
        _ => {}
    }
    Ok(Output::new(made, move |_, made: CUgraphNodeParams| {
        // The driver gives an allocation's address back in the parameters.
        if given.r#type == cudaGraphNodeTypeMemAlloc { place.write(StartOf::cut_from(made)) } else { Ok(()) }
    }))
}
