//! The runtime describes an element by the bits of its channels, and the driver by a format and a count.

use crate::prelude::*;

/// An element, as the driver describes it.
#[derive(Clone, Copy)]
pub struct Element {
    pub format: CUarray_format,
    pub channels: u32,
}

/// Each format that may have any number of channels, with its kind and bits.
const PLAIN: [(CUarray_format, cudaChannelFormatKind, i32); 8] = [
    (CU_AD_FORMAT_UNSIGNED_INT8, cudaChannelFormatKindUnsigned, 8),
    (CU_AD_FORMAT_UNSIGNED_INT16, cudaChannelFormatKindUnsigned, 16),
    (CU_AD_FORMAT_UNSIGNED_INT32, cudaChannelFormatKindUnsigned, 32),
    (CU_AD_FORMAT_SIGNED_INT8, cudaChannelFormatKindSigned, 8),
    (CU_AD_FORMAT_SIGNED_INT16, cudaChannelFormatKindSigned, 16),
    (CU_AD_FORMAT_SIGNED_INT32, cudaChannelFormatKindSigned, 32),
    (CU_AD_FORMAT_HALF, cudaChannelFormatKindFloat, 16),
    (CU_AD_FORMAT_FLOAT, cudaChannelFormatKindFloat, 32),
];
const CHANNEL_COUNTS: [u32; 3] = [1, 2, 4];

/// Every element that an array can have, in both forms.
fn all() -> impl Iterator<Item = (Element, cudaChannelFormatDesc)> {
    let plain = PLAIN.into_iter().flat_map(|row| CHANNEL_COUNTS.map(|channels| (row, channels)));
    // Both APIs list the fractions by sign, then by bits, then by channels.
    let fractions = (CU_AD_FORMAT_UNORM_INT8X1..=CU_AD_FORMAT_SNORM_INT16X4).zip(0..).map(|(format, index)| {
        let (kind, bits) = (cudaChannelFormatKindUnsignedNormalized8X1 + index, 8 << (index / 3 % 2));
        ((format, kind, bits), CHANNEL_COUNTS[index as usize % 3])
    });
    plain.chain(fractions).map(|((format, f, bits), channels)| {
        let [x, y, z, w] = [0, 1, 2, 3].map(|channel| if channel < channels { bits } else { 0 });
        (Element { format, channels }, cudaChannelFormatDesc { x, y, z, w, f })
    })
}

impl Element {
    pub fn new(given: cudaChannelFormatDesc) -> Result<Self> {
        let members = |cudaChannelFormatDesc { x, y, z, w, f }| (x, y, z, w, f);
        match (all().find(|&(_, known)| members(known) == members(given)), given.f) {
            (Some((element, _)), _) => Ok(element),
            (
                _,
                cudaChannelFormatKindNV12
                | cudaChannelFormatKindUnsignedBlockCompressed1..=cudaChannelFormatKindUnsignedNormalized1010102,
            ) => Err(Error::unsupported(
                "textures are read in software, which decodes no compressed, packed or video format",
            )),
            _ => Err(Error::new(
                cudaErrorInvalidChannelDescriptor,
                "an element has 1, 2 or 4 equal channels of a size that suits its kind",
            )),
        }
    }

    pub fn described(self) -> Result<cudaChannelFormatDesc> {
        let found = all().find(|(known, _)| (known.format, known.channels) == (self.format, self.channels));
        found.map(|(_, it)| it).ok_or(Error::new(cudaErrorInvalidChannelDescriptor, "the format has no channels"))
    }
}

pub fn create(_: &Call, x: i32, y: i32, z: i32, w: i32, f: cudaChannelFormatKind) -> Result<cudaChannelFormatDesc> {
    Ok(cudaChannelFormatDesc { x, y, z, w, f })
}
