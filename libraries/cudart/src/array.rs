//! Arrays and mipmaps.

use crate::channel::Element;
use crate::prelude::*;

pub fn shape(
    _: &Call,
    channels: In<cudaChannelFormatDesc>,
    extent: cudaExtent,
    Flags: u32,
) -> Result<ByPointer<CUDA_ARRAY3D_DESCRIPTOR>> {
    let Element { format: Format, channels: NumChannels } = Element::new(channels.read()?)?;
    let cudaExtent { width: Width, height: Height, depth: Depth } = extent;
    Ok(ByPointer(CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Format, NumChannels, Flags }))
}

pub fn plane(
    call: &Call,
    channels: In<cudaChannelFormatDesc>,
    width: usize,
    height: usize,
    flags: u32,
) -> Result<ByPointer<CUDA_ARRAY3D_DESCRIPTOR>> {
    shape(call, channels, cudaExtent { width, height, depth: 0 }, flags)
}

pub fn free(_: &Call, array: cudaArray_t) -> Result {
    // SAFETY: the driver checks the handle.
    if array.0 == 0 { Ok(()) } else { unsafe { cuArrayDestroy(CUarray(array.0)) } }
}

pub fn free_mipmap(_: &Call, mipmap: cudaMipmappedArray_t) -> Result {
    // SAFETY: the driver checks the handle.
    if mipmap.0 == 0 { Ok(()) } else { unsafe { cuMipmappedArrayDestroy(CUmipmappedArray(mipmap.0)) } }
}

pub fn descriptor(array: cudaArray_t) -> Result<CUDA_ARRAY3D_DESCRIPTOR> {
    // SAFETY: the output is valid to write.
    ask(|descriptor| unsafe { cuArray3DGetDescriptor_v2(descriptor, CUarray(array.0)) })
}

pub fn channels_of(array: cudaArray_t) -> Result<cudaChannelFormatDesc> {
    descriptor(array).and_then(|it| Element { format: it.Format, channels: it.NumChannels }.described())
}

pub fn element_bytes(array: cudaArray_t) -> Result<usize> {
    channels_of(array).map(|cudaChannelFormatDesc { x, y, z, w, .. }| (x + y + z + w) as usize / 8)
}

pub fn channels(_: &Call, out: Out<cudaChannelFormatDesc>, array: cudaArray_t) -> Result {
    out.check()?;
    out.write(channels_of(array)?)
}

pub fn info(
    _: &Call,
    channels: Out<cudaChannelFormatDesc>,
    extent: Out<cudaExtent>,
    flags: Out<u32>,
    array: cudaArray_t,
) -> Result {
    let found = descriptor(array)?;
    channels.write_if_given(channels_of(array)?);
    extent.write_if_given(cudaExtent { width: found.Width, height: found.Height, depth: found.Depth });
    flags.write_if_given(found.Flags);
    Ok(())
}
