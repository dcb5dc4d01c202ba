//! Texture and surface objects, whose descriptors differ from the driver's.

use crate::alike::StartOf;
use crate::array;
use crate::channel::Element;
use crate::prelude::*;

fn to_driver(given: cudaResourceDesc) -> Result<CUDA_RESOURCE_DESC> {
    let mut made = CUDA_RESOURCE_DESC { resType: given.resType, flags: given.flags, ..Default::default() };
    // SAFETY: every member of the union is plain numbers, and the type says which one was written.
    let (array, line, rows) = unsafe { (given.res.array.array, given.res.linear, given.res.pitch2D) };
    match given.resType {
        cudaResourceTypeLinear => {
            let (Element { format, channels }, sizeInBytes) = (Element::new(line.desc)?, line.sizeInBytes);
            made.res.linear = CUDA_RESOURCE_DESC_v1_res_linear {
                devPtr: line.devPtr as _,
                format,
                numChannels: channels,
                sizeInBytes,
            };
        }
        cudaResourceTypePitch2D => {
            let (Element { format, channels }, cudaResourceDesc_res_pitch2D { width, height, pitchInBytes, .. }) =
                (Element::new(rows.desc)?, rows);
            made.res.pitch2D = CUDA_RESOURCE_DESC_v1_res_pitch2D {
                devPtr: rows.devPtr as _,
                format,
                numChannels: channels,
                width,
                height,
                pitchInBytes,
            };
        }
        // A mipmap's handle lies in the same place.
        _ => made.res.array.hArray = CUarray(array.0),
    }
    Ok(made)
}

fn from_driver(given: CUDA_RESOURCE_DESC) -> Result<cudaResourceDesc> {
    let mut made = cudaResourceDesc { resType: given.resType, flags: given.flags, ..Default::default() };
    // SAFETY: as in `to_driver`.
    let (array, line, rows) = unsafe { (given.res.array.hArray, given.res.linear, given.res.pitch2D) };
    match given.resType {
        CU_RESOURCE_TYPE_LINEAR => {
            made.res.linear = cudaResourceDesc_res_linear {
                devPtr: line.devPtr as _,
                desc: channels(&given)?,
                sizeInBytes: line.sizeInBytes,
            };
        }
        CU_RESOURCE_TYPE_PITCH2D => {
            let CUDA_RESOURCE_DESC_v1_res_pitch2D { devPtr, width, height, pitchInBytes, .. } = rows;
            made.res.pitch2D = cudaResourceDesc_res_pitch2D {
                devPtr: devPtr as _,
                desc: channels(&given)?,
                width,
                height,
                pitchInBytes,
            };
        }
        _ => made.res.array.array = cudaArray_t(array.0),
    }
    Ok(made)
}

fn channels(resource: &CUDA_RESOURCE_DESC) -> Result<cudaChannelFormatDesc> {
    // SAFETY: as in `to_driver`. Both kinds of linear memory start alike, and the output is valid to write.
    unsafe {
        let array = match resource.resType {
            CU_RESOURCE_TYPE_ARRAY => resource.res.array.hArray,
            CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => {
                ask(|level| cuMipmappedArrayGetLevel(level, resource.res.mipmap.hMipmappedArray, 0))?
            }
            CU_RESOURCE_TYPE_LINEAR | CU_RESOURCE_TYPE_PITCH2D => {
                return Element { format: resource.res.linear.format, channels: resource.res.linear.numChannels }
                    .described();
            }
            _ => return Err(Error::invalid_value("CUDA has no such type of resource")),
        };
        array::channels_of(cudaArray_t(array.0))
    }
}

/// What decides how a texture's channels may be read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    /// Of 8 or 16 bits, which may also be read as a fraction.
    Short,
    Long,
    Float,
    Fraction,
}

fn number(resource: &CUDA_RESOURCE_DESC, view: Option<&CUDA_RESOURCE_VIEW_DESC>) -> Result<Number> {
    Ok(match view.map_or(CU_RES_VIEW_FORMAT_NONE, |view| view.format) {
        CU_RES_VIEW_FORMAT_NONE => match channels(resource)? {
            cudaChannelFormatDesc { f: cudaChannelFormatKindFloat, .. } => Number::Float,
            cudaChannelFormatDesc { x: 32, .. } => Number::Long,
            cudaChannelFormatDesc { f: cudaChannelFormatKindSigned | cudaChannelFormatKindUnsigned, .. } => {
                Number::Short
            }
            _ => Number::Fraction,
        },
        CU_RES_VIEW_FORMAT_UINT_1X8..=CU_RES_VIEW_FORMAT_SINT_4X16 => Number::Short,
        CU_RES_VIEW_FORMAT_UINT_1X32..=CU_RES_VIEW_FORMAT_SINT_4X32 => Number::Long,
        CU_RES_VIEW_FORMAT_FLOAT_1X16..=CU_RES_VIEW_FORMAT_FLOAT_4X32 => Number::Float,
        _ => Number::Fraction,
    })
}

fn sampling_for_driver(how: cudaTextureDesc, number: Number) -> Result<CUDA_TEXTURE_DESC> {
    let gives_integers = how.readMode == cudaReadModeElementType && matches!(number, Number::Short | Number::Long);
    if gives_integers && how.filterMode == cudaFilterModeLinear {
        return Err(Error::new(cudaErrorInvalidFilterSetting, "a texture that gives integers cannot be filtered"));
    }
    if how.readMode == cudaReadModeNormalizedFloat && matches!(number, Number::Long | Number::Float) {
        return Err(Error::new(cudaErrorInvalidNormSetting, "only integers of 8 or 16 bits can be read as fractions"));
    }
    let flags = [
        (gives_integers, CU_TRSF_READ_AS_INTEGER),
        (how.normalizedCoords != 0, CU_TRSF_NORMALIZED_COORDINATES),
        (how.sRGB != 0, CU_TRSF_SRGB),
        (how.disableTrilinearOptimization != 0, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
        (how.seamlessCubemap != 0, CU_TRSF_SEAMLESS_CUBEMAP),
    ];
    Ok(CUDA_TEXTURE_DESC {
        addressMode: how.addressMode,
        filterMode: how.filterMode,
        flags: flags.iter().filter(|flag| flag.0).map(|flag| flag.1).sum(),
        maxAnisotropy: how.maxAnisotropy,
        mipmapFilterMode: how.mipmapFilterMode,
        mipmapLevelBias: how.mipmapLevelBias,
        minMipmapLevelClamp: how.minMipmapLevelClamp,
        maxMipmapLevelClamp: how.maxMipmapLevelClamp,
        borderColor: how.borderColor,
        ..Default::default()
    })
}

pub fn create(
    _: &Call,
    out: Out<u64>,
    resource: In<impl StartOf<cudaResourceDesc>>,
    how: In<cudaTextureDesc>,
    view: In<impl StartOf<CUDA_RESOURCE_VIEW_DESC>>,
) -> Result {
    let (resource, view) = (to_driver(resource.read()?.extended())?, view.read().ok().map(StartOf::extended));
    let how = sampling_for_driver(how.read()?, number(&resource, view.as_ref())?)?;
    // SAFETY: each pointer is null or valid.
    unsafe { cuTexObjectCreate(out.as_ptr(), &resource, &how, view.as_ref().map_or(null(), |view| view)) }
}

pub fn create_surface(_: &Call, out: Out<u64>, resource: In<impl StartOf<cudaResourceDesc>>) -> Result {
    // SAFETY: each pointer is null or valid.
    unsafe { cuSurfObjectCreate(out.as_ptr(), &to_driver(resource.read()?.extended())?) }
}

pub fn destroy(_: &Call, texture: u64) -> Result {
    // SAFETY: the driver checks the handle.
    if texture == 0 { Ok(()) } else { unsafe { cuTexObjectDestroy(texture) } }
}

pub fn destroy_surface(_: &Call, surface: u64) -> Result {
    // SAFETY: the driver checks the handle.
    if surface == 0 { Ok(()) } else { unsafe { cuSurfObjectDestroy(surface) } }
}

fn resource_of(texture: u64) -> Result<CUDA_RESOURCE_DESC> {
    // SAFETY: the output is valid to write.
    ask(|resource| unsafe { cuTexObjectGetResourceDesc(resource, texture) })
}

fn view_of(texture: u64) -> Result<CUDA_RESOURCE_VIEW_DESC> {
    // SAFETY: the output is valid to write.
    ask(|view| unsafe { cuTexObjectGetResourceViewDesc(view, texture) })
}

pub fn resource<T: StartOf<cudaResourceDesc>>(_: &Call, out: Out<T>, texture: u64) -> Result {
    out.write(T::cut_from(from_driver(resource_of(texture)?)?))
}

pub fn surface_resource<T: StartOf<cudaResourceDesc>>(_: &Call, out: Out<T>, surface: u64) -> Result {
    // SAFETY: the output is valid to write.
    out.write(T::cut_from(from_driver(ask(|resource| unsafe { cuSurfObjectGetResourceDesc(resource, surface) })?)?))
}

pub fn view<T: StartOf<CUDA_RESOURCE_VIEW_DESC>>(_: &Call, out: Out<T>, texture: u64) -> Result {
    out.write(T::cut_from(view_of(texture)?))
}

pub fn sampling(_: &Call, out: Out<cudaTextureDesc>, texture: u64) -> Result {
    // SAFETY: the output is valid to write.
    let how = ask(|how| unsafe { cuTexObjectGetTextureDesc(how, texture) })?;
    let has = |flag: u32| i32::from(how.flags & flag != 0);
    let number = number(&resource_of(texture)?, view_of(texture).ok().as_ref())?;
    let gives_fractions = has(CU_TRSF_READ_AS_INTEGER) == 0 && matches!(number, Number::Short | Number::Fraction);
    out.write(cudaTextureDesc {
        addressMode: how.addressMode,
        filterMode: how.filterMode,
        readMode: if gives_fractions { cudaReadModeNormalizedFloat } else { cudaReadModeElementType },
        sRGB: has(CU_TRSF_SRGB),
        borderColor: how.borderColor,
        normalizedCoords: has(CU_TRSF_NORMALIZED_COORDINATES),
        maxAnisotropy: how.maxAnisotropy,
        mipmapFilterMode: how.mipmapFilterMode,
        mipmapLevelBias: how.mipmapLevelBias,
        minMipmapLevelClamp: how.minMipmapLevelClamp,
        maxMipmapLevelClamp: how.maxMipmapLevelClamp,
        disableTrilinearOptimization: has(CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
        seamlessCubemap: has(CU_TRSF_SEAMLESS_CUBEMAP),
    })
}

pub fn longest(_: &Call, out: Out<usize>, channels: In<cudaChannelFormatDesc>, device: i32) -> Result {
    let Element { format, channels } = Element::new(channels.read()?)?;
    // SAFETY: the output is null or valid to write.
    unsafe { cuDeviceGetTexture1DLinearMaxWidth(out.as_ptr(), format, channels, device) }
}
