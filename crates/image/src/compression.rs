//! Decompression that never produces more than the image declared.

use std::io::Read;

use miniz_oxide::inflate::decompress_slice_iter_to_slice;
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::bytes::Fields;
use crate::{Error, FREE_UNPACKED_BYTES, LARGE_UNPACKED_BYTES, MAX_EXPANSION, MAX_IMAGE_BYTES, MAX_LARGE_EXPANSION};

/// The decoder keeps this much of what it has unpacked. zstd's own decoder has the same limit.
const MAX_ZSTD_WINDOW: usize = 128 << 20;
const ZSTD_STEP: usize = 1 << 20;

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
        let small = length.saturating_mul(MAX_EXPANSION).clamp(FREE_UNPACKED_BYTES, LARGE_UNPACKED_BYTES);
        Self(length.saturating_mul(MAX_LARGE_EXPANSION).clamp(small, MAX_IMAGE_BYTES))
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
        // These pages take no memory until they are written.
        let mut bytes = bytemuck::try_zeroed_vec(size).map_err(|()| Error::NoMemory { format, size })?;
        let (name, written) = match method {
            Method::Lz4 => ("LZ4", lz4_flex::block::decompress_into(packed, &mut bytes).map_err(|it| it.to_string())),
            Method::Zlib => {
                let written = decompress_slice_iter_to_slice(&mut bytes, [packed].into_iter(), true, false);
                ("zlib", written.map_err(|status| format!("{status:?}")))
            }
            Method::Zstd => {
                let window = zstd_window(Fields { memory: &packed, format }).map_or(size, |window| window.min(size));
                Error::limit(format, "bytes of zstd window", window, MAX_ZSTD_WINDOW)?;
                ("zstd", unpack_zstd(packed, &mut bytes))
            }
        };
        let problem = match written {
            Ok(written) if written == size => return Ok(bytes),
            Ok(_) => format!("it does not give the {size} bytes that the header declares"),
            Err(problem) => problem,
        };
        Err(Error::damaged(format, format!("its {name} data cannot be unpacked ({problem})")))
    }
}

fn unpack_zstd(mut packed: &[u8], bytes: &mut [u8]) -> Result<usize, String> {
    let (mut decoder, mut written) = (FrameDecoder::new(), 0);
    decoder.init(&mut packed).map_err(|error| error.to_string())?;
    // Each step but the last gives at least its share, though the decoder may hold that back.
    for _ in 0..=bytes.len() / ZSTD_STEP {
        let step = decoder.decode_blocks(&mut packed, BlockDecodingStrategy::UptoBytes(ZSTD_STEP));
        let is_finished = step.map_err(|error| error.to_string())?;
        written += decoder.read(&mut bytes[written..]).map_err(|error| error.to_string())?;
        if is_finished && decoder.can_collect() == 0 {
            return Ok(written);
        } else if is_finished {
            break;
        }
    }
    Err(format!("it gives more than the {} bytes declared", bytes.len()))
}

/// How far back a frame may refer, if it says so.
fn zstd_window(frame: Fields<'_>) -> Option<usize> {
    let (is_single_segment, window) = (frame.number(4, 1).ok()? >> 5 & 1 == 1, frame.number(5, 1).ok()?);
    (!is_single_segment).then_some((8 + (window & 7)) << (7 + (window >> 3)))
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
