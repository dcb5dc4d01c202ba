//! The dimensions of an array, and their limits.

use super::format::Format;
use crate::prelude::*;

pub const CUBE_FACES: usize = 6;

// The limits of compute capability 8.6.
pub const MAX_1D: usize = 131072;
pub const MAX_2D: [usize; 2] = [131072, 65536];
pub const MAX_3D: usize = 16384;
pub const MAX_3D_ALTERNATE: [usize; 3] = [8192, 8192, 32768];
/// Of layered arrays, cubemaps, mipmapped arrays and arrays for gathering.
pub const MAX_SPECIAL: usize = 32768;
pub const MAX_LAYERS: usize = 2048;

#[derive(Clone, Copy)]
pub struct Shape {
    /// A height or a depth of 0 means that the array lacks that dimension. Layers and faces count as depth.
    pub descriptor: CUDA_ARRAY3D_DESCRIPTOR,
    pub format: Format,
}

/// The descriptor of `cuArrayCreate` or of `cuArray3DCreate`.
pub trait Descriptor: Copy {
    fn in_three_dimensions(self) -> CUDA_ARRAY3D_DESCRIPTOR;
}

impl Descriptor for CUDA_ARRAY3D_DESCRIPTOR {
    fn in_three_dimensions(self) -> Self {
        self
    }
}

impl Descriptor for CUDA_ARRAY_DESCRIPTOR {
    fn in_three_dimensions(self) -> CUDA_ARRAY3D_DESCRIPTOR {
        let Self { Width, Height, Format, NumChannels } = self;
        CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth: 0, Format, NumChannels, Flags: 0 }
    }
}

impl Shape {
    pub fn new(descriptor: impl Descriptor) -> Result<Self> {
        let descriptor = descriptor.in_three_dimensions();
        let shape = Self { descriptor, format: Format::new(descriptor.Format, descriptor.NumChannels)? };
        if shape.has(CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING) {
            return Err(Error::unsupported("arrays are plain memory, so they cannot be sparse or mapped later"));
        }
        let known =
            CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_TEXTURE_GATHER;
        require(!shape.has(!known), "an array that the program creates cannot have these flags")?;
        require(shape.is_within_limits(), "CUDA allows no array of these dimensions and flags")?;
        Ok(shape)
    }

    pub fn has(&self, flags: u32) -> bool {
        self.descriptor.Flags & flags != 0
    }

    /// Whether the depth counts separate images.
    pub fn is_stack(&self) -> bool {
        self.has(CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)
    }

    fn is_within_limits(&self) -> bool {
        let CUDA_ARRAY3D_DESCRIPTOR { Width: width, Height: height, Depth: depth, .. } = self.descriptor;
        let within = |[x, y, z]: [usize; 3]| width > 0 && width <= x && height <= y && depth <= z;
        if self.has(CUDA_ARRAY3D_TEXTURE_GATHER) {
            !self.is_stack() && height > 0 && within([MAX_SPECIAL, MAX_SPECIAL, 0])
        } else if self.has(CUDA_ARRAY3D_CUBEMAP) {
            let faces = if self.has(CUDA_ARRAY3D_LAYERED) { MAX_LAYERS } else { CUBE_FACES };
            width == height && depth > 0 && depth % CUBE_FACES == 0 && within([MAX_SPECIAL, MAX_SPECIAL, faces])
        } else if self.has(CUDA_ARRAY3D_LAYERED) {
            depth > 0 && within([MAX_SPECIAL, MAX_SPECIAL, MAX_LAYERS])
        } else if depth > 0 {
            height > 0 && (within([MAX_3D; 3]) || within(MAX_3D_ALTERNATE))
        } else {
            within([MAX_2D[0], MAX_2D[1], 0])
        }
    }

    /// In elements, with 1 for a dimension that the array lacks.
    pub fn extent(&self) -> [usize; 3] {
        [self.descriptor.Width, self.descriptor.Height.max(1), self.descriptor.Depth.max(1)]
    }

    /// Rows and slices have no padding.
    pub fn extent_in_bytes(&self) -> [usize; 3] {
        let [width, height, depth] = self.extent();
        [width * self.format.bytes(), height, depth]
    }

    pub fn bytes(&self) -> usize {
        self.extent_in_bytes().iter().product()
    }

    /// The first `count` levels of a mipmap, at least one and at most all.
    pub fn levels(self, count: u32) -> impl Iterator<Item = Self> {
        let [width, height, depth] = self.extent();
        let most = width.max(height).max(if self.is_stack() { 1 } else { depth }).ilog2() + 1;
        (0..count.clamp(1, most)).map(move |level| {
            let (mut shape, halve) = (self, |size: usize| (size >> level).max(size.min(1)));
            shape.descriptor.Width = halve(self.descriptor.Width);
            shape.descriptor.Height = halve(self.descriptor.Height);
            if !self.is_stack() {
                shape.descriptor.Depth = halve(self.descriptor.Depth);
            }
            shape
        })
    }
}
