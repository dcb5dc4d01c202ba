//! Texture and surface objects. A handle is the device address of an [`Image`], which kernels read in software.

use std::collections::BTreeMap;

use bytemuck::Zeroable;
use cuhip_jit::ptx::layouts::{Image, ImageLevel};
use parking_lot::Mutex;

use super::format::{Format, Number};
use super::shape::CUBE_FACES;
use super::{Array, limits, mipmap};
use crate::allocation::{Access, Scratch, check_device_range};
use crate::prelude::*;
use crate::unions::Texels;

/// OpenCL's numbers, which `txq` and `suq` give: `CL_R`, `CL_RG` and `CL_RGBA`, and the first of each run of types.
const CHANNEL_ORDERS: [u32; 3] = [0x10b0, 0x10b2, 0x10b5];
const SIGNED_FRACTION: u32 = 0x10d0;
const UNSIGNED_FRACTION: u32 = 0x10d2;
const SIGNED: u32 = 0x10d7;
const UNSIGNED: u32 = 0x10da;
const HALF: u32 = 0x10dd;

struct Object {
    context: CUcontext,
    resource: CUDA_RESOURCE_DESC,
    /// `None` for a surface.
    sampling: Option<CUDA_TEXTURE_DESC>,
    view: Option<CUDA_RESOURCE_VIEW_DESC>,
    _image: Scratch,
    _arrays: Vec<Arc<Array>>,
}

static OBJECTS: Mutex<BTreeMap<u64, Object>> = Mutex::new(BTreeMap::new());

/// What an object reads.
pub(super) struct Resource {
    pub format: Format,
    levels: Vec<ImageLevel>,
    layers: u32,
    arrays: Vec<Arc<Array>>,
}

impl Resource {
    fn new(texels: Texels) -> Result<Self> {
        match texels {
            Texels::Array(CUarray::NULL) => Err(Error::invalid_value("the array is null")),
            Texels::Array(array) => Ok(Self::of_arrays(vec![super::get(array)?.clone()])),
            Texels::Mipmap(mipmap) => Ok(Self::of_arrays(mipmap::get(mipmap)?.levels.clone())),
            Texels::Line(line) => {
                let format = Format::new(line.format, line.numChannels)?;
                let width = line.sizeInBytes / format.bytes();
                require(width <= limits::MAX_LINEAR_WIDTH, "the texture is too long")?;
                Self::of_memory(format, line.devPtr, [width, 1], 0)
            }
            Texels::Rows(rows) => {
                let format = Format::new(rows.format, rows.numChannels)?;
                Self::of_pitched(format, rows.devPtr, [rows.width, rows.height], rows.pitchInBytes)
            }
            Texels::Unknown => Err(Error::invalid_value("CUDA has no such type of resource")),
        }
    }

    pub fn of_pitched(format: Format, data: u64, [width, height]: [usize; 2], pitch: usize) -> Result<Self> {
        let [most_width, most_height, most_pitch] = limits::MAX_PITCHED;
        require(width <= most_width && height <= most_height && pitch <= most_pitch, "the texture is too large")?;
        let is_pitch_good = pitch.is_multiple_of(limits::PITCH_ALIGNMENT) && pitch >= width * format.bytes();
        require(is_pitch_good, "the pitch is misaligned or less than a row")?;
        Self::of_memory(format, data, [width, height], pitch)
    }

    pub fn of_arrays(arrays: Vec<Arc<Array>>) -> Self {
        let level = |array: &Arc<Array>| ImageLevel {
            data: array.address,
            size: array.shape.extent().map(|size| size as u32),
            pitch: array.shape.extent_in_bytes()[0] as u32,
        };
        let shape = arrays[0].shape;
        let faces = if shape.has(CUDA_ARRAY3D_CUBEMAP) { CUBE_FACES } else { 1 };
        let layers = if shape.has(CUDA_ARRAY3D_LAYERED) { shape.descriptor.Depth / faces } else { 0 };
        Self { format: shape.format, levels: arrays.iter().map(level).collect(), layers: layers as u32, arrays }
    }

    fn of_memory(format: Format, data: u64, [width, height]: [usize; 2], pitch: usize) -> Result<Self> {
        require(width != 0 && height != 0, "the texture is empty")?;
        require(
            data.is_multiple_of(limits::ALIGNMENT as u64),
            "the address is not a multiple of the texture alignment",
        )?;
        check_device_range(data, pitch * (height - 1) + width * format.bytes(), Access::Read)?;
        Ok(Self::of_rows(format, data, [width, height], pitch))
    }

    pub fn of_rows(format: Format, data: u64, [width, height]: [usize; 2], pitch: usize) -> Self {
        let level = ImageLevel { data, size: [width as u32, height as u32, 1], pitch: pitch as u32 };
        Self { format, levels: vec![level], layers: 0, arrays: Vec::new() }
    }

    /// Narrows it to some levels and layers, and reads its elements in another format of the same size.
    fn apply(&mut self, view: &CUDA_RESOURCE_VIEW_DESC) -> Result {
        require(!self.arrays.is_empty(), "only an array can have a view")?;
        let format = if view.format == CU_RES_VIEW_FORMAT_NONE { self.format } else { Format::of_view(view.format)? };
        require(format.bytes() == self.format.bytes(), "the view's elements have another size")?;
        let levels = self
            .levels
            .get(view.firstMipmapLevel as usize..=view.lastMipmapLevel as usize)
            .filter(|levels| !levels.is_empty());
        (self.format, self.levels) =
            (format, levels.ok_or(Error::invalid_value("the array lacks the view's levels"))?.into());
        require(
            view.firstLayer <= view.lastLayer && view.lastLayer < self.layers.max(1),
            "the array lacks the view's layers",
        )?;
        if let Some(faces) = self.levels[0].size[2].checked_div(self.layers) {
            let layers = view.lastLayer - view.firstLayer + 1;
            for level in &mut self.levels {
                level.data += u64::from(view.firstLayer * faces) * u64::from(level.size[1]) * u64::from(level.pitch);
                level.size[2] = layers * faces;
            }
            self.layers = layers;
        }
        Ok(())
    }

    pub fn image(&self) -> Image {
        let Format { number, channel_bytes, channels } = self.format;
        let (flags, first_type) = match number {
            Number::Unsigned => (0, UNSIGNED),
            Number::Signed => (Image::SIGNED, SIGNED),
            Number::UnsignedFraction => (0, UNSIGNED_FRACTION),
            Number::SignedFraction => (Image::SIGNED, SIGNED_FRACTION),
            Number::Float => (Image::FLOAT, HALF - 1),
        };
        let mut image = Image {
            level_count: self.levels.len() as u32,
            channels: channels as u32,
            channel_bytes: channel_bytes as u32,
            flags,
            layers: self.layers,
            queried_format: [first_type + channel_bytes.ilog2(), CHANNEL_ORDERS[channels.ilog2() as usize]],
            ..Zeroable::zeroed()
        };
        image.levels[..self.levels.len()].copy_from_slice(&self.levels);
        image
    }

    pub fn sampled_image(&self, how: &CUDA_TEXTURE_DESC) -> Result<Image> {
        if how.flags & (CU_TRSF_SRGB | CU_TRSF_SEAMLESS_CUBEMAP) != 0 {
            return Err(Error::unsupported(
                "textures are read in software, which has no sRGB conversion and no seamless cubemaps",
            ));
        }
        let known = CU_TRSF_READ_AS_INTEGER | CU_TRSF_NORMALIZED_COORDINATES | CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION;
        let are_modes_known = how.addressMode.iter().all(|&mode| mode <= CU_TR_ADDRESS_MODE_BORDER)
            && how.filterMode.max(how.mipmapFilterMode) <= CU_TR_FILTER_MODE_LINEAR;
        require(how.flags & !known == 0 && are_modes_known, "CUDA has no such flag or mode")?;
        let (mut image, Format { number, channel_bytes, .. }) = (self.image(), self.format);
        let is_promoted = how.flags & CU_TRSF_READ_AS_INTEGER == 0 && channel_bytes < 4;
        let bits = match number {
            Number::UnsignedFraction => 8 * channel_bytes,
            Number::SignedFraction => 8 * channel_bytes - 1,
            Number::Unsigned if is_promoted => 8 * channel_bytes,
            Number::Signed if is_promoted => 8 * channel_bytes - 1,
            _ => 0,
        };
        image.full_scale = ((1_u32 << bits) - 1) as f32;
        let gives_floats = bits != 0 || number == Number::Float;
        let is_normalized = how.flags & CU_TRSF_NORMALIZED_COORDINATES != 0 || self.levels.len() > 1;
        let is_linear = |mode| mode == CU_TR_FILTER_MODE_LINEAR && gives_floats;
        let settings = [
            (is_normalized, Image::NORMALIZED),
            (is_linear(how.filterMode), Image::LINEAR),
            (is_linear(how.mipmapFilterMode), Image::LINEAR_LEVELS),
        ];
        image.flags |= settings.iter().filter(|setting| setting.0).map(|setting| setting.1).sum::<u32>();
        // Wrapping and mirroring need normalised coordinates.
        image.address_modes = how.addressMode.map(|mode| {
            if is_normalized || mode == CU_TR_ADDRESS_MODE_BORDER { mode } else { CU_TR_ADDRESS_MODE_CLAMP }
        });
        image.border[..self.format.channels]
            .copy_from_slice(&how.borderColor.map(f32::to_bits)[..self.format.channels]);
        (image.level_bias, image.level_range) =
            (how.mipmapLevelBias, [how.minMipmapLevelClamp, how.maxMipmapLevelClamp]);
        Ok(image)
    }
}

fn create(
    call: &Call,
    out: Out<u64>,
    (given, texels): (CUDA_RESOURCE_DESC, Texels),
    sampling: Option<CUDA_TEXTURE_DESC>,
    view: Option<CUDA_RESOURCE_VIEW_DESC>,
) -> Result {
    out.check()?;
    require(given.flags == 0, "the resource's flags must be 0")?;
    let mut resource = Resource::new(texels)?;
    view.iter().try_for_each(|view| resource.apply(view))?;
    let image = sampling.map_or_else(|| Ok(resource.image()), |how| resource.sampled_image(&how))?;
    let (context, memory) = (call.context()?, Scratch::new(size_of::<Image>())?);
    if resource.arrays.iter().any(|array| array.block.context != *context) {
        return Err(Error::new(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "the array belongs to another context"));
    }
    memory.write(&context, 0, &image)?;
    let (handle, context, _arrays) = (memory.address(), context.handle, resource.arrays);
    OBJECTS.lock().insert(handle, Object { context, resource: given, sampling, view, _image: memory, _arrays });
    out.write(handle)
}

pub fn texture(
    call: &Call,
    out: Out<CUtexObject>,
    resource: In<CUDA_RESOURCE_DESC>,
    sampling: In<CUDA_TEXTURE_DESC>,
    view: In<CUDA_RESOURCE_VIEW_DESC>,
) -> Result {
    create(call, out, Texels::read(resource)?, Some(sampling.read()?), view.read().ok())
}

pub fn surface(call: &Call, out: Out<CUsurfObject>, resource: In<CUDA_RESOURCE_DESC>) -> Result {
    let resource = Texels::read(resource)?;
    require(matches!(resource.1, Texels::Array(_)), "a surface needs an array")?;
    create(call, out, resource, None, None)
}

fn unknown() -> Error {
    Error::invalid_value("there is no such object")
}

pub fn destroy(_: &Call, handle: u64) -> Result {
    let object = OBJECTS.lock().remove(&handle);
    if object.is_some() || handle == 0 { Ok(()) } else { Err(unknown()) }
}

pub fn resource(_: &Call, out: Out<CUDA_RESOURCE_DESC>, handle: u64) -> Result {
    out.write(OBJECTS.lock().get(&handle).ok_or_else(unknown)?.resource)
}

pub fn sampling(_: &Call, out: Out<CUDA_TEXTURE_DESC>, handle: u64) -> Result {
    out.write(OBJECTS.lock().get(&handle).and_then(|object| object.sampling).ok_or_else(unknown)?)
}

pub fn view(_: &Call, out: Out<CUDA_RESOURCE_VIEW_DESC>, handle: u64) -> Result {
    out.write(OBJECTS.lock().get(&handle).ok_or_else(unknown)?.view.unwrap_or_default())
}

pub(super) fn release(context: &Context) {
    let objects: Vec<_> = OBJECTS.lock().extract_if(.., |_, object| object.context == context.handle).collect();
    drop(objects);
}
