//! Checked reads from an image whose length may not be known yet.

use crate::{Error, MAX_IMAGE_BYTES};

/// The memory that an image starts in. `cuModuleLoadData` gets no length, so the image itself must say how far to read.
pub trait Memory {
    /// The first `length` bytes and perhaps some more, or `None` if there are not that many.
    fn at_least(&self, length: usize) -> Option<&[u8]>;
}

impl Memory for &[u8] {
    fn at_least(&self, length: usize) -> Option<&[u8]> {
        (length <= self.len()).then_some(self)
    }
}

/// Whether `memory` starts with `magic`. Nothing after the first difference is asked for.
pub(crate) fn starts_with(memory: &dyn Memory, magic: &[u8]) -> bool {
    magic.iter().enumerate().all(|(at, &byte)| memory.at_least(at + 1).is_some_and(|bytes| bytes[at] == byte))
}

/// Little-endian fields of one format.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a> {
    pub memory: &'a dyn Memory,
    pub format: &'static str,
}

impl<'a> Fields<'a> {
    /// The end of a range, once the range is known to exist.
    pub fn end(self, offset: usize, length: usize) -> Result<usize, Error> {
        self.bytes(offset, length).map(|_| offset + length)
    }

    pub fn bytes(self, offset: usize, length: usize) -> Result<&'a [u8], Error> {
        let end = Error::limit(self.format, "bytes", offset.saturating_add(length), MAX_IMAGE_BYTES)?;
        let bytes = self.memory.at_least(end).ok_or_else(|| self.damaged(format!("it ends before byte {end}")))?;
        Ok(&bytes[offset..end])
    }

    /// An unsigned number of `width` bytes.
    pub fn number(self, offset: usize, width: usize) -> Result<usize, Error> {
        Ok(self.bytes(offset, width)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    pub fn damaged(self, problem: impl ToString) -> Error {
        Error::damaged(self.format, problem)
    }
}
