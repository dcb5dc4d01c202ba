//! What a texture or surface reference is bound to, and how it is read.

use bytemuck::Zeroable;
use cuhip_jit::ptx::layouts::Image;

use super::format::Format;
use super::texture::Resource;
use super::{Array, limits, mipmap};
use crate::prelude::*;

#[derive(Clone, Default)]
pub enum Target {
    #[default]
    Nothing,
    /// The address and the number of bytes.
    Line(CUdeviceptr, usize),
    /// The address, the width and height, and the pitch.
    Rows(CUdeviceptr, [usize; 2], usize),
    Array(Arc<Array>),
    Mipmap(CUmipmappedArray, Vec<Arc<Array>>),
}

/// Unlike an object's, these are set one by one and in any order.
#[derive(Clone)]
pub struct Binding {
    pub target: Target,
    /// With the number of channels.
    pub format: (CUarray_format, u32),
    pub sampling: CUDA_TEXTURE_DESC,
}

impl Default for Binding {
    fn default() -> Self {
        Self { target: Target::Nothing, format: (CU_AD_FORMAT_FLOAT, 1), sampling: CUDA_TEXTURE_DESC::default() }
    }
}

impl Binding {
    /// Binds from the aligned address at or below `start`, and returns how far below that is.
    pub fn bind_line(&mut self, start: CUdeviceptr, bytes: usize) -> usize {
        let offset = start as usize % limits::ALIGNMENT;
        let line = Target::Line(start - offset as u64, bytes.saturating_add(offset));
        self.target = if start == 0 { Target::Nothing } else { line };
        offset
    }

    pub fn bind_rows(&mut self, shape: CUDA_ARRAY_DESCRIPTOR, start: CUdeviceptr, pitch: usize) -> Result {
        Resource::of_pitched(Format::new(shape.Format, shape.NumChannels)?, start, [shape.Width, shape.Height], pitch)?;
        self.target = Target::Rows(start, [shape.Width, shape.Height], pitch);
        self.format = (shape.Format, shape.NumChannels);
        Ok(())
    }

    pub fn bind_array(&mut self, handle: CUarray) -> Result {
        let array = Arc::clone(&*super::get(handle)?);
        self.take_format(&array);
        self.target = Target::Array(array);
        Ok(())
    }

    pub fn bind_mipmap(&mut self, handle: CUmipmappedArray) -> Result {
        let levels = mipmap::get(handle)?.levels.clone();
        self.take_format(&levels[0]);
        self.target = Target::Mipmap(handle, levels);
        Ok(())
    }

    fn take_format(&mut self, array: &Array) {
        self.format = (array.shape.descriptor.Format, array.shape.descriptor.NumChannels);
    }

    /// What kernels read. An image with no levels gives zeros. It fails if a setting is not valid.
    pub fn image(&self) -> Result<Image> {
        let format = Format::new(self.format.0, self.format.1)?;
        let mut resource = match self.target.clone() {
            Target::Nothing => Resource::of_rows(format, 0, [0, 0], 0),
            // Programs give the greatest size to mean all of an allocation.
            Target::Line(start, bytes) => {
                Resource::of_rows(format, start, [(bytes / format.bytes()).min(limits::MAX_LINEAR_WIDTH), 1], 0)
            }
            Target::Rows(start, [width, height], pitch) => {
                Resource::of_rows(format, start, [width.min(pitch / format.bytes()), height], pitch)
            }
            Target::Array(array) => Resource::of_arrays(vec![array]),
            Target::Mipmap(_, levels) => Resource::of_arrays(levels),
        };
        if resource.format.bytes() == format.bytes() {
            resource.format = format;
        }
        let image = resource.sampled_image(&self.sampling)?;
        Ok(if let Target::Nothing = self.target { Image::zeroed() } else { image })
    }
}
