//! Fills of rows and rectangles with a value of 8, 16 or 32 bits.

use super::copy;
use super::range::{self, Access, Place, check_device_range};
use super::rectangle::Rectangle;
use super::table;
use crate::prelude::*;
use crate::stream;
use crate::trace::timeline;

#[derive(Clone, Copy)]
pub struct Fill {
    pub address: u64,
    pub pitch: usize,
    pub value: u32,
    pub element_bytes: usize,
    /// In elements.
    pub width: usize,
    pub height: usize,
}

impl Fill {
    fn new<T: Into<u32>>(address: u64, pitch: usize, value: T, width: usize, height: usize) -> Self {
        Self { address, pitch, value: value.into(), element_bytes: size_of::<T>(), width, height }
    }

    pub fn is_empty(&self) -> bool {
        self.width == 0 || self.height == 0
    }

    fn row_bytes(&self) -> usize {
        self.width.saturating_mul(self.element_bytes)
    }

    /// Gives what the fill lies in, or nothing if it is empty.
    pub fn check(&self) -> Result<Option<Place>> {
        require(matches!(self.element_bytes, 1 | 2 | 4), "the element size must be 1, 2 or 4")?;
        if self.is_empty() {
            return Ok(None);
        }
        require(self.address.is_multiple_of(self.element_bytes as u64), "the pointer is misaligned")?;
        let is_pitch_good = self.pitch >= self.row_bytes() && self.pitch.is_multiple_of(self.element_bytes);
        require(self.height == 1 || is_pitch_good, "the pitch is misaligned or less than a row")?;
        let size = self.pitch.saturating_mul(self.height - 1).saturating_add(self.row_bytes());
        check_device_range(self.address, size, Access::Write).map(Some)
    }

    /// Checks the fill and queues it, in as many of HIP's calls as it takes.
    pub fn enqueue(&self, stream: LiveStream) -> Result {
        let Some(place) = self.check()? else { return Ok(()) };
        let (row_bytes, bytes) = (self.row_bytes(), self.value.to_le_bytes());
        if self.height == 1 || self.pitch == row_bytes {
            return self.enqueue_run(self.address, row_bytes * self.height, stream);
        }
        if matches!(place, Place::Within(_)) && bytes[..self.element_bytes].iter().all(|&byte| byte == bytes[0]) {
            return stream.fill_rows(self.address, self.pitch, bytes[0], row_bytes, self.height);
        }
        // Before version 7 HIP fills rectangles only with bytes. Each copy here doubles the rows that are done.
        self.enqueue_run(self.address, row_bytes, stream)?;
        let mut done = 1;
        while done < self.height {
            let (target, rows) = (self.address + (done * self.pitch) as u64, done.min(self.height - done));
            Rectangle::on_device(target, self.address, self.pitch, row_bytes, rows)?.enqueue(stream)?;
            done += rows;
        }
        Ok(())
    }

    fn enqueue_run(&self, start: u64, size: usize, stream: LiveStream) -> Result {
        range::pieces(start..start + size as u64).try_for_each(|piece| {
            let count = (piece.end - piece.start) as usize / self.element_bytes;
            stream.fill(piece.start, self.value, self.element_bytes, count)
        })
    }
}

pub fn row_async<T: Into<u32>>(call: &Call, address: CUdeviceptr, value: T, count: usize, stream: CUstream) -> Result {
    rectangle_async(call, address, 0, value, count, 1, stream)
}

pub fn row<T: Into<u32>>(call: &Call, address: CUdeviceptr, value: T, count: usize) -> Result {
    rectangle(call, address, 0, value, count, 1)
}

pub fn rectangle_async<T: Into<u32>>(
    call: &Call,
    address: CUdeviceptr,
    pitch: usize,
    value: T,
    width: usize,
    height: usize,
    stream: CUstream,
) -> Result {
    let stream = stream::resolve(call, stream)?;
    let describe = || timeline::transfer("fill", width.saturating_mul(height).saturating_mul(size_of::<T>()));
    timeline::around(&stream, describe, || Fill::new(address, pitch, value, width, height).enqueue(stream.live()))
}

pub fn rectangle<T: Into<u32>>(
    call: &Call,
    address: CUdeviceptr,
    pitch: usize,
    value: T,
    width: usize,
    height: usize,
) -> Result {
    rectangle_async(call, address, pitch, value, width, height, CUstream::NULL)?;
    finish(call, address)
}

/// Ends a synchronous fill, which waits only if the host could see that it had not.
fn finish(call: &Call, address: CUdeviceptr) -> Result {
    let needs_waiting = table::find(address).is_some_and(|allocation| Place::Within(allocation).needs_waiting());
    if needs_waiting { copy::wait(call) } else { Ok(()) }
}
