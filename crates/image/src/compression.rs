//! Decompression that never produces more than the image declared.

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::bytes::Fields;
use crate::{Error, FREE_UNPACKED_BYTES, MAX_EXPANSION, MAX_IMAGE_BYTES};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    /// One raw block, with no frame.
    Lz4,
    Zlib,
    Zstd,
}

/// What the entries of one image may still unpack to, together.
pub(crate) struct Allowance(usize);

impl Allowance {
    pub fn for_image(length: usize) -> Self {
        Self(length.saturating_mul(MAX_EXPANSION).clamp(FREE_UNPACKED_BYTES, MAX_IMAGE_BYTES))
    }

    /// Unpacks `packed`, which must give exactly `size` bytes.
    pub fn unpack(
        &mut self,
        format: &'static str,
        method: Method,
        packed: &[u8],
        size: usize,
    ) -> Result<Vec<u8>, Error> {
        self.0 -= Error::limit(format, "bytes when unpacked", size, self.0)?;
        let (name, unpacked) = match method {
            Method::Lz4 => ("LZ4", lz4_flex::block::decompress(packed, size).map_err(|error| error.to_string())),
            Method::Zlib => {
                let unpacked = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed, size);
                ("zlib", unpacked.map_err(|error| error.to_string()))
            }
            Method::Zstd => ("zstd", unpack_zstd(packed, size)),
        };
        let problem = match unpacked {
            Ok(bytes) if bytes.len() == size => return Ok(bytes),
            Ok(_) => format!("it does not give the {size} bytes that the header declares"),
            Err(problem) => problem,
        };
        Err(Error::damaged(format, format!("its {name} data cannot be unpacked ({problem})")))
    }
}

fn unpack_zstd(mut packed: &[u8], size: usize) -> Result<Vec<u8>, String> {
    let mut decoder = FrameDecoder::new();
    let finished = decoder
        .init(&mut packed)
        .and_then(|()| decoder.decode_blocks(&mut packed, BlockDecodingStrategy::UptoBytes(size + 1)))
        .map_err(|error| error.to_string())?;
    decoder.collect().filter(|_| finished).ok_or_else(|| format!("it gives more than the {size} bytes declared"))
}

/// Where the zstd frame at `start` ends, from its block headers.
pub(crate) fn zstd_end(fields: Fields<'_>, start: usize) -> Result<usize, Error> {
    if fields.number(start, 4)? != 0xFD2F_B528 {
        return Err(fields.damaged("its zstd frame has a wrong magic number"));
    }
    let descriptor = fields.number(start + 4, 1)?;
    let single_segment = descriptor >> 5 & 1;
    let dictionary_id = [0, 1, 2, 4][descriptor & 3];
    let content_size = [single_segment, 2, 4, 8][descriptor >> 6];
    let checksum = descriptor & 4;
    let mut at = start + 5 + (1 - single_segment) + dictionary_id + content_size;
    loop {
        let header = fields.number(at, 3)?;
        let is_one_repeated_byte = header >> 1 & 3 == 1;
        at += 3 + if is_one_repeated_byte { 1 } else { header >> 3 };
        if header & 1 == 1 {
            return fields.end(at, checksum);
        }
    }
}

/// Where the zlib stream at `start` ends. Only decoding it can tell.
pub(crate) fn zlib_end(fields: Fields<'_>, start: usize, size: usize) -> Result<usize, Error> {
    let mut state = InflateState::new_boxed(DataFormat::Zlib);
    let mut discarded = vec![0; 1 << 16];
    let (mut at, mut produced) = (start, 0);
    loop {
        let input = fields.memory.at_least(at + 1).map_or(&[][..], |bytes| &bytes[at..]);
        let step = inflate(&mut state, input, &mut discarded, MZFlush::None);
        at += step.bytes_consumed;
        produced += step.bytes_written;
        Error::limit(fields.format, "bytes when unpacked", produced, Allowance::for_image(at).0)?;
        match step.status {
            Ok(MZStatus::StreamEnd) => return Ok(at),
            Ok(MZStatus::Ok) if produced <= size && step.bytes_consumed + step.bytes_written > 0 => {}
            _ => return Err(fields.damaged("its zlib data cannot be unpacked")),
        }
    }
}
