//! Tells PTX and kernel source from other text.

use memchr::{memchr, memmem};

use crate::{Error, Format, MAX_IMAGE_BYTES, Memory, identify};

pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr(0, bytes).unwrap_or(bytes.len())]
}

/// Refuses a text file that goes on after a NUL, since [`select`](crate::select) stops there as NVIDIA's driver does.
pub fn require_whole_text(file: &[u8]) -> Result<(), Error> {
    let Ok(Format::Ptx | Format::Source) = identify(file) else { return Ok(()) };
    let (text, rest) = file.split_at(until_nul(file).len());
    if rest.iter().all(|byte| *byte == 0 || byte.is_ascii_whitespace()) {
        return Ok(());
    }
    Err(Error::damaged("text", format!("a NUL byte at offset {} hides what follows it", text.len())))
}

pub(crate) fn extent(memory: &dyn Memory) -> Result<usize, Error> {
    let mut seen = 0;
    while let Some(bytes) = memory.at_least(seen + 1) {
        if let Some(more) = memchr(0, &bytes[seen..]) {
            return Ok(seen + more);
        }
        seen = Error::limit("text", "bytes", bytes.len(), MAX_IMAGE_BYTES)?;
    }
    Ok(seen)
}

pub(crate) fn why_unknown(bytes: &[u8]) -> Error {
    match bytes {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [0, 0, 0xFE, 0xFF, ..] => Error::WideText,
        [b'\t'..=b'~', 0, b'\t'..=b'~', 0, ..] | [0, b'\t'..=b'~', 0, b'\t'..=b'~', ..] => Error::WideText,
        _ => Error::Unrecognised,
    }
}

/// Whether the lines end in CR alone.
pub(crate) fn has_cr_lines(text: &[u8]) -> bool {
    memchr(b'\n', text.trim_ascii_end()).is_none() && memchr(b'\r', text).is_some()
}

pub(crate) fn classify(text: &[u8]) -> Option<Format> {
    // Only `.version` is legal first, but the PTX parser can say so better than "unknown format" does.
    const PTX_STARTS: [&str; 5] = [".version", ".target", ".address_size", ".visible", ".entry"];
    const KERNEL_MARKS: [&str; 3] = ["__global__", "__attribute__((global", "__attribute__((amdgpu_kernel"];
    if text.starts_with(b"// cuhip CUDA C,") {
        return Some(Format::Source);
    }
    let code = skip_comments(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text));
    if PTX_STARTS.iter().any(|start| code.starts_with(start.as_bytes())) {
        return Some(Format::Ptx);
    }
    // Prose may mention a mark. A definition goes on to a parameter list and a body.
    let defines_kernel = |mark: &&str| {
        let after = |text, part: &str| memmem::find(text, part.as_bytes()).map(|at| &text[at..]);
        [*mark, "(", ")", "{", "}"].into_iter().try_fold(code, after).is_some()
    };
    KERNEL_MARKS.iter().any(defines_kernel).then_some(Format::Source)
}

fn skip_comments(mut text: &[u8]) -> &[u8] {
    let line_end = if has_cr_lines(text) { b"\r" } else { b"\n" };
    loop {
        text = text.trim_ascii_start();
        let close: &[u8] = match text {
            [b'/', b'/', ..] => line_end,
            [b'/', b'*', ..] => b"*/",
            _ => return text,
        };
        text = memmem::find(&text[2..], close).map_or(&[], |at| &text[2 + at + close.len()..]);
    }
}
