//! Arrays, textures and surfaces.
//!
//! An array is our own record over linear memory, never one of HIP's, since CDNA3 has no image hardware.

mod binding;
mod format;
mod limits;
pub mod mipmap;
mod shape;
pub mod texture;

use crate::allocation::{Allocation, Origin, Scratch};
use crate::prelude::*;

pub use binding::{Binding, Target};
pub use limits::{device_attribute, max_linear_width};
use shape::{Descriptor, Shape};

/// Device memory that is freed with its last user.
struct Block {
    memory: Scratch,
    context: Arc<Context>,
}

impl Block {
    fn new(call: &Call, bytes: usize) -> Result<Arc<Self>> {
        let context = call.context()?.clone();
        Ok(Arc::new(Self { memory: Scratch::new(bytes)?, context }))
    }
}

pub struct Array {
    pub handle: CUarray,
    pub address: u64,
    pub shape: Shape,
    block: Arc<Block>,
    /// Whether a mipmapped array owns it.
    is_level: bool,
}

static ARRAYS: Table<CUarray, Array> = Table::new(Kind::Array);

impl Array {
    fn insert(block: Arc<Block>, offset: usize, shape: Shape, is_level: bool) -> Result<Arc<Self>> {
        ARRAYS.insert(|handle| Self { handle, address: block.memory.address() + offset as u64, shape, block, is_level })
    }

    /// Describes its memory. That is not in the table of allocations, since the program never sees its address.
    pub fn allocation(&self) -> Allocation {
        let context = &self.block.context;
        Allocation::new(context.handle, context.device, self.address, self.shape.bytes(), Origin::Device)
    }
}

pub fn get(handle: CUarray) -> Result<Pinned<Array>> {
    ARRAYS.get(handle)
}

/// The array whose memory holds an address, and the byte, row and slice of that.
pub fn locate(address: u64) -> Option<(CUarray, [usize; 3])> {
    ARRAYS.iter().find_map(|array| {
        let offset =
            Some(address.checked_sub(array.address)? as usize).filter(|&offset| offset < array.shape.bytes())?;
        let [pitch, rows, _] = array.shape.extent_in_bytes();
        Some((array.handle, [offset % pitch, offset / pitch % rows, offset / pitch / rows]))
    })
}

pub fn create(call: &Call, out: Out<CUarray>, descriptor: In<impl Descriptor>) -> Result {
    out.check()?;
    let shape = Shape::new(descriptor.read()?)?;
    out.write(Array::insert(Block::new(call, shape.bytes())?, 0, shape, false)?.handle)
}

pub fn destroy(_: &Call, handle: CUarray) -> Result {
    if get(handle)?.is_level {
        // The level lives as long as its mipmapped array.
        return Ok(());
    }
    ARRAYS.remove(handle).map(drop).ok_or_else(|| ARRAYS.invalid(handle, CUDA_ERROR_INVALID_HANDLE))
}

pub fn descriptor_3d(_: &Call, out: Out<CUDA_ARRAY3D_DESCRIPTOR>, handle: CUarray) -> Result {
    out.write(get(handle)?.shape.descriptor)
}

pub fn descriptor(_: &Call, out: Out<CUDA_ARRAY_DESCRIPTOR>, handle: CUarray) -> Result {
    let CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Format, NumChannels, .. } = get(handle)?.shape.descriptor;
    require(Depth == 0, "the array has three dimensions")?;
    out.write(CUDA_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels })
}

/// Consecutive bytes of an array, which stays allocated for the call.
pub struct Bytes {
    pub array: Pinned<Array>,
    pub offset: usize,
}

pub fn bytes(handle: CUarray, offset: usize, count: usize) -> Result<Bytes> {
    require(handle != CUarray::NULL, "the array is null")?;
    let array = get(handle)?;
    require(offset.saturating_add(count) <= array.shape.bytes(), "the copy does not lie within the array")?;
    Ok(Bytes { array, offset })
}

/// Frees what a context owns here. Its device is selected and idle.
pub fn release(_: &Call, context: &Context) {
    texture::release(context);
    mipmap::MIPMAPS.remove_where(|mipmap| *mipmap.levels[0].block.context == *context);
    ARRAYS.remove_where(|array| *array.block.context == *context);
}
