//! Mipmapped arrays: one block of memory, with an array for each level.

use super::shape::{MAX_SPECIAL, Shape};
use super::{ARRAYS, Array, Block};
use crate::prelude::*;

/// Where each level starts, so that any element is aligned.
const LEVEL_ALIGNMENT: usize = 256;

pub struct Mipmap {
    pub handle: CUmipmappedArray,
    pub levels: Vec<Arc<Array>>,
}

pub(super) static MIPMAPS: Table<CUmipmappedArray, Mipmap> = Table::new(Kind::MipmappedArray);

pub fn get(handle: CUmipmappedArray) -> Result<Pinned<Mipmap>> {
    MIPMAPS.get(handle)
}

fn levels(descriptor: In<CUDA_ARRAY3D_DESCRIPTOR>, count: u32) -> Result<Vec<Shape>> {
    let shape = Shape::new(descriptor.read()?)?;
    require(shape.extent().iter().all(|&size| size <= MAX_SPECIAL), "a mipmapped array cannot be this large")?;
    Ok(shape.levels(count).collect())
}

fn stride(level: &Shape) -> usize {
    level.bytes().next_multiple_of(LEVEL_ALIGNMENT)
}

pub fn create(call: &Call, out: Out<CUmipmappedArray>, descriptor: In<CUDA_ARRAY3D_DESCRIPTOR>, count: u32) -> Result {
    out.check()?;
    let shapes = levels(descriptor, count)?;
    let (block, mut offset) = (Block::new(call, shapes.iter().map(stride).sum())?, 0);
    let levels = shapes.into_iter().map(|shape| {
        offset += stride(&shape);
        Array::insert(block.clone(), offset - stride(&shape), shape, true)
    });
    let levels = levels.collect::<Result<_>>()?;
    out.write(MIPMAPS.insert(|handle| Mipmap { handle, levels })?.handle)
}

pub fn level(_: &Call, out: Out<CUarray>, handle: CUmipmappedArray, level: u32) -> Result {
    let mipmap = get(handle)?;
    out.write(mipmap.levels.get(level as usize).ok_or(Error::invalid_value("the array has no such level"))?.handle)
}

pub fn destroy(_: &Call, handle: CUmipmappedArray) -> Result {
    let mipmap = MIPMAPS.remove(handle).ok_or_else(|| MIPMAPS.invalid(handle, CUDA_ERROR_INVALID_HANDLE))?;
    mipmap.levels.iter().for_each(|level| drop(ARRAYS.remove(level.handle)));
    Ok(())
}
