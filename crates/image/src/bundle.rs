//! Clang's offload bundles, plain and compressed.

use std::ops::Range;

use md5::{Digest, Md5};

use crate::bytes::Fields;
use crate::compression::{self, Allowance, Method};
use crate::{Error, Format, MAX_ENTRIES, Target};

pub(crate) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// The start of the ids in a bundle that [`of_parts`] wrote. Its entries all load; others are alternatives.
const PART: &str = "cuhip1-part-";

const MAX_ID_BYTES: usize = 1024;

pub(crate) struct Entry {
    pub id: String,
    pub range: Range<usize>,
}

/// Makes one image of several that load side by side, such as PTX and an AMD code object.
pub fn of_parts(parts: &[&[u8]]) -> Vec<u8> {
    let ids: Vec<_> = (0..parts.len()).map(|index| format!("{PART}{index}")).collect();
    write(&ids.iter().map(String::as_str).zip(parts.iter().copied()).collect::<Vec<_>>())
}

pub(crate) fn are_parts(entries: &[Entry]) -> bool {
    entries.first().is_some_and(|entry| entry.id.starts_with(PART))
}

/// Makes one image of alternatives. Each is a code object, or comes from [`of_parts`].
pub fn of_targets(images: &[(&Target, Vec<u8>)]) -> Vec<u8> {
    let ids: Vec<_> = images.iter().map(|(target, _)| format!("hipv4-amdgcn-amd-amdhsa--{target}")).collect();
    let entries = ids.iter().zip(images).map(|(id, (_, image))| (id.as_str(), image.as_slice()));
    // Clang's tools expect an entry for the host.
    write(&[("host-x86_64-unknown-linux-gnu-", &[][..])].into_iter().chain(entries).collect::<Vec<_>>())
}

/// Writes a plain bundle from ids and payloads.
pub fn write(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let header_length = MAGIC.len() + 8 + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    let mut header = [MAGIC, &(entries.len() as u64).to_le_bytes()].concat();
    let mut bundle = vec![0; header_length];
    for (id, payload) in entries {
        bundle.resize(bundle.len().next_multiple_of(8), 0);
        header.extend([bundle.len(), payload.len(), id.len()].iter().flat_map(|&field| (field as u64).to_le_bytes()));
        header.extend(id.as_bytes());
        bundle.extend(*payload);
    }
    bundle[..header_length].copy_from_slice(&header);
    bundle
}

/// The entries, each checked to lie in memory, and the end of their table.
fn table(fields: Fields<'_>) -> Result<(Vec<Entry>, usize), Error> {
    let count = Error::limit(fields.format, "entries", fields.number(MAGIC.len(), 8)?, MAX_ENTRIES)?;
    let mut at = MAGIC.len() + 8;
    let mut entries = Vec::new();
    for _ in 0..count {
        let (offset, size) = (fields.number(at, 8)?, fields.number(at + 8, 8)?);
        let id_length = Error::limit(fields.format, "bytes in an id", fields.number(at + 16, 8)?, MAX_ID_BYTES)?;
        let id = String::from_utf8_lossy(fields.bytes(at + 24, id_length)?).into_owned();
        at += 24 + id_length;
        if size > 0 {
            entries.push(Entry { id, range: offset..fields.end(offset, size)? });
        }
    }
    Ok((entries, at))
}

/// The entries that are not empty.
pub(crate) fn entries(bundle: &[u8]) -> Result<Vec<Entry>, Error> {
    Ok(table(Fields { memory: &bundle, format: Format::Bundle.name() })?.0)
}

pub(crate) fn extent(fields: Fields<'_>) -> Result<usize, Error> {
    let (entries, table_end) = table(fields)?;
    Ok(entries.iter().map(|entry| entry.range.end).fold(table_end, usize::max))
}

struct Compressed {
    method: Method,
    data: Range<usize>,
    size: usize,
}

fn compressed_header(fields: Fields<'_>) -> Result<Compressed, Error> {
    let method = match fields.number(6, 2)? {
        0 => Method::Zlib,
        1 => Method::Zstd,
        other => return Err(fields.damaged(format!("its compression method {other} is unknown"))),
    };
    let (start, size, end) = match fields.number(4, 2)? {
        1 => {
            let (start, size) = (20, fields.number(8, 4)?);
            let end = match method {
                Method::Zlib => compression::zlib_end(fields, start, size)?,
                _ => compression::zstd_end(fields, start)?,
            };
            (start, size, end)
        }
        2 => (24, fields.number(12, 4)?, fields.number(8, 4)?),
        3 => (32, fields.number(16, 8)?, fields.number(8, 8)?),
        other => return Err(fields.damaged(format!("its version is {other}, and we know 1 to 3"))),
    };
    if end < start {
        return Err(fields.damaged("it is shorter than its header"));
    }
    Ok(Compressed { method, data: start..fields.end(0, end)?, size })
}

pub(crate) fn compressed_extent(fields: Fields<'_>) -> Result<usize, Error> {
    Ok(compressed_header(fields)?.data.end)
}

/// The plain bundle inside a compressed one.
pub(crate) fn decompress(image: &[u8], allowance: &mut Allowance) -> Result<Vec<u8>, Error> {
    let fields = Fields { memory: &image, format: Format::CompressedBundle.name() };
    let Compressed { method, data, size } = compressed_header(fields)?;
    let hash = &image[data.start - 8..data.start];
    let bundle = allowance.unpack(fields.format, method, &image[data], size)?;
    if !Md5::digest(&bundle).starts_with(hash) {
        return Err(fields.damaged("its contents do not match its hash"));
    }
    if !bundle.starts_with(MAGIC) {
        return Err(fields.damaged("it does not hold a bundle"));
    }
    Ok(bundle)
}
