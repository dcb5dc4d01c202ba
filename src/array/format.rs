//! The formats of elements in arrays and textures.

use crate::prelude::*;

/// How the bits of a channel are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Number {
    Unsigned,
    Signed,
    Float,
    /// Unsigned, and always read as a fraction.
    UnsignedFraction,
    SignedFraction,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub number: Number,
    pub channel_bytes: usize,
    pub channels: usize,
}

const CHANNEL_COUNTS: [usize; 3] = [1, 2, 4];

impl Format {
    pub fn new(format: CUarray_format, channels: u32) -> Result<Self> {
        let channels = channels as usize;
        require(CHANNEL_COUNTS.contains(&channels), "an element has 1, 2 or 4 channels")?;
        let (number, channel_bytes) = match format {
            CU_AD_FORMAT_UNSIGNED_INT8 => (Number::Unsigned, 1),
            CU_AD_FORMAT_UNSIGNED_INT16 => (Number::Unsigned, 2),
            CU_AD_FORMAT_UNSIGNED_INT32 => (Number::Unsigned, 4),
            CU_AD_FORMAT_SIGNED_INT8 => (Number::Signed, 1),
            CU_AD_FORMAT_SIGNED_INT16 => (Number::Signed, 2),
            CU_AD_FORMAT_SIGNED_INT32 => (Number::Signed, 4),
            CU_AD_FORMAT_HALF => (Number::Float, 2),
            CU_AD_FORMAT_FLOAT => (Number::Float, 4),
            CU_AD_FORMAT_UNORM_INT8X1..=CU_AD_FORMAT_SNORM_INT16X4 => {
                let kinds = [Number::UnsignedFraction, Number::SignedFraction].map(|number| [(number, 1), (number, 2)]);
                let index = (format - CU_AD_FORMAT_UNORM_INT8X1) as usize;
                require(channels == CHANNEL_COUNTS[index % 3], "the format has another number of channels")?;
                kinds.as_flattened()[index / 3]
            }
            CU_AD_FORMAT_UNORM_INT_101010_2
            | CU_AD_FORMAT_BC1_UNORM..=CU_AD_FORMAT_Y410
            | CU_AD_FORMAT_NV12..=CU_AD_FORMAT_YUV444_16bit_SemiPlanar => return Err(Self::undecoded()),
            _ => return Err(Error::invalid_value("CUDA has no such format")),
        };
        Ok(Self { number, channel_bytes, channels })
    }

    pub fn of_view(format: CUresourceViewFormat) -> Result<Self> {
        if !(CU_RES_VIEW_FORMAT_UINT_1X8..=CU_RES_VIEW_FORMAT_FLOAT_4X32).contains(&format) {
            return Err(Self::undecoded());
        }
        let integers = [1, 2, 4].map(|bytes| [(Number::Unsigned, bytes), (Number::Signed, bytes)]);
        let kinds = [integers.as_flattened(), &[(Number::Float, 2), (Number::Float, 4)]].concat();
        let index = (format - CU_RES_VIEW_FORMAT_UINT_1X8) as usize;
        let (number, channel_bytes) = kinds[index / 3];
        Ok(Self { number, channel_bytes, channels: CHANNEL_COUNTS[index % 3] })
    }

    fn undecoded() -> Error {
        Error::unsupported("textures are read in software, which decodes no compressed, packed or video format")
    }

    pub fn bytes(self) -> usize {
        self.channel_bytes * self.channels
    }
}
