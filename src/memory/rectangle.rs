//! Copies in two and three dimensions. Arrays are linear memory here, so each end is an address and two strides.

#![expect(unsafe_code, reason = "it copies between the program's addresses")]

use super::range::{self, Access, Place, Pointer, check_any_range, check_device_range};
use super::{copy, staging};
use crate::array::{self, Array};
use crate::prelude::*;
use crate::stream::{self, Resolved};
use crate::trace::timeline;

/// `CU_DEVICE_ATTRIBUTE_MAX_PITCH`. HIP's limit is one less.
const MAX_PITCH: usize = i32::MAX as usize;

/// Bytes in a row, rows and slices.
pub type Extent = [usize; 3];

/// One end of a copy, as the program describes it.
pub struct Side {
    pub memory: Memory,
    pub origin: Extent,
    pub pitch: usize,
    /// In a slice.
    pub rows: usize,
}

pub enum Memory {
    Device(u64),
    /// Host or device memory, whichever the address is.
    Any(u64),
    Array(CUarray),
}

impl Memory {
    fn choose(kind: CUmemorytype, host: impl Pointer, device: CUdeviceptr, array: CUarray) -> Result<Self> {
        match kind {
            CU_MEMORYTYPE_HOST => Ok(Self::Any(host.address())),
            CU_MEMORYTYPE_DEVICE => Ok(Self::Device(device)),
            CU_MEMORYTYPE_ARRAY => Ok(Self::Array(array)),
            CU_MEMORYTYPE_UNIFIED => Ok(Self::Any(device)),
            _ => Err(Error::invalid_value("CUDA has no such memory type")),
        }
    }
}

/// One of the API's structures for a copy.
pub trait Description: Copy {
    /// The target, the source and the extent.
    fn parts(&self) -> Result<(Side, Side, Extent)>;
}

impl Description for CUDA_MEMCPY2D {
    fn parts(&self) -> Result<(Side, Side, Extent)> {
        let target = Memory::choose(self.dstMemoryType, self.dstHost, self.dstDevice, self.dstArray)?;
        let source = Memory::choose(self.srcMemoryType, self.srcHost, self.srcDevice, self.srcArray)?;
        Ok((
            Side { memory: target, origin: [self.dstXInBytes, self.dstY, 0], pitch: self.dstPitch, rows: 0 },
            Side { memory: source, origin: [self.srcXInBytes, self.srcY, 0], pitch: self.srcPitch, rows: 0 },
            [self.WidthInBytes, self.Height, 1],
        ))
    }
}

macro_rules! three_dimensional {
    ($($ty:ty),*) => {$(
        impl Description for $ty {
            fn parts(&self) -> Result<(Side, Side, Extent)> {
                require(self.srcLOD == 0 && self.dstLOD == 0, "the levels of detail must be 0")?;
                let target = Side {
                    memory: Memory::choose(self.dstMemoryType, self.dstHost, self.dstDevice, self.dstArray)?,
                    origin: [self.dstXInBytes, self.dstY, self.dstZ],
                    pitch: self.dstPitch,
                    rows: self.dstHeight,
                };
                let source = Side {
                    memory: Memory::choose(self.srcMemoryType, self.srcHost, self.srcDevice, self.srcArray)?,
                    origin: [self.srcXInBytes, self.srcY, self.srcZ],
                    pitch: self.srcPitch,
                    rows: self.srcHeight,
                };
                Ok((target, source, [self.WidthInBytes, self.Height, self.Depth]))
            }
        }
    )*};
}

three_dimensional!(CUDA_MEMCPY3D, CUDA_MEMCPY3D_PEER);

/// One checked end of a copy.
#[derive(Clone)]
struct End {
    /// Of the first byte that is copied.
    address: u64,
    pitch: usize,
    rows: usize,
    place: Place,
    /// Keeps an array's memory allocated.
    _array: Option<Arc<Array>>,
}

impl End {
    const NOWHERE: Self = Self { address: 0, pitch: 0, rows: 0, place: Place::Pageable, _array: None };

    fn new(side: &Side, extent: Extent, access: Access) -> Result<Self> {
        let ([x, y, _], [width, height, depth]) = (side.origin, extent);
        let fits = |limits: Extent| (0..3).all(|axis| side.origin[axis].saturating_add(extent[axis]) <= limits[axis]);
        let offset = |pitch: usize, rows: usize, [x, y, z]: Extent| {
            z.saturating_mul(rows).saturating_add(y).saturating_mul(pitch).saturating_add(x)
        };
        let (base, check): (_, fn(_, _, _) -> _) = match side.memory {
            Memory::Device(base) => (base, check_device_range),
            Memory::Any(base) => (base, check_any_range),
            Memory::Array(handle) => {
                let array = array::get(handle)?.clone();
                let limits @ [pitch, rows, _] = array.shape.extent_in_bytes();
                require(fits(limits), "the copy does not lie within the array")?;
                let element = array.shape.format.bytes();
                require(x % element == 0 && width % element == 0, "the copy cuts through an element of the array")?;
                let address = array.address + offset(pitch, rows, side.origin) as u64;
                return Ok(Self {
                    address,
                    pitch,
                    rows,
                    place: Place::Within(array.allocation()),
                    _array: Some(array),
                });
            }
        };
        // A stride of 0 means that nothing lies between the rows or the slices.
        let pitch = if side.pitch == 0 { x.saturating_add(width) } else { side.pitch };
        let rows = if side.rows == 0 { y.saturating_add(height) } else { side.rows };
        require(fits([pitch, rows, usize::MAX]), "the copy is wider than the pitch or higher than a slice")?;
        require(side.pitch <= MAX_PITCH, "the pitch is too large")?;
        let address = range::span(base, offset(pitch, rows, side.origin))?.end;
        let place = check(address, offset(pitch, rows, [width, height - 1, depth - 1]), access)?;
        Ok(Self { address, pitch, rows, place, _array: None })
    }

    fn row(&self, y: usize, z: usize) -> u64 {
        self.address + ((z * self.rows + y) * self.pitch) as u64
    }

    fn is_dense(&self, [width, height, depth]: Extent) -> bool {
        (self.pitch == width || height * depth == 1) && (self.rows == height || depth == 1)
    }

    /// With a width of 0 HIP leaves out its own check of the size, which refuses some valid copies.
    fn to_hip(&self) -> hipPitchedPtr {
        hipPitchedPtr { ptr: self.address as _, pitch: self.pitch, xsize: 0, ysize: self.rows }
    }

    /// HIP's ordinal of the device whose own memory this is.
    fn device(&self) -> Option<i32> {
        match self.place {
            Place::Within(allocation) if !allocation.is_visible_to_host() => Some(allocation.device.hip),
            _ => None,
        }
    }
}

/// A checked copy.
#[derive(Clone)]
pub struct Rectangle {
    target: End,
    source: End,
    extent: Extent,
}

impl Rectangle {
    pub fn new(description: &impl Description) -> Result<Self> {
        let (target, source, extent) = description.parts()?;
        Self::between(&target, &source, extent)
    }

    pub(super) fn between(target: &Side, source: &Side, extent: Extent) -> Result<Self> {
        if extent.contains(&0) {
            return Ok(Self { target: End::NOWHERE, source: End::NOWHERE, extent: [0; 3] });
        }
        let (target, source) = (End::new(target, extent, Access::Write)?, End::new(source, extent, Access::Read)?);
        Ok(Self { target, source, extent })
    }

    pub(super) fn on_device(target: u64, source: u64, pitch: usize, width: usize, height: usize) -> Result<Self> {
        let side = |address| Side { memory: Memory::Device(address), origin: [0; 3], pitch, rows: height };
        Self::between(&side(target), &side(source), [width, height, 1])
    }

    pub fn bytes(&self) -> usize {
        self.extent.iter().product()
    }

    pub fn is_empty(&self) -> bool {
        self.extent == [0; 3]
    }

    /// The target, the source and the size, if the bytes are consecutive at both ends.
    pub fn as_row(&self) -> Option<(u64, u64, usize)> {
        let is_row = self.target.is_dense(self.extent) && self.source.is_dense(self.extent);
        is_row.then(|| (self.target.address, self.source.address, self.extent.iter().product()))
    }

    pub fn to_hip(&self) -> hipMemcpy3DParms {
        let [width, height, depth] = self.extent;
        hipMemcpy3DParms {
            srcPtr: self.source.to_hip(),
            dstPtr: self.target.to_hip(),
            extent: hipExtent { width, height, depth },
            kind: hipMemcpyDefault,
            ..Default::default()
        }
    }

    /// If an end lies in several mappings, the same copy as parts that each stay within one.
    pub fn pieces(&self) -> Option<Vec<Self>> {
        let (ends, [width, height, depth]) = ([&self.target, &self.source], self.extent);
        ends.iter().find(|end| matches!(end.place, Place::Mappings))?;
        let piece = |z, range::Tile { x, y, width, height }| {
            let [target, source] = ends.map(|end| {
                let pitch = if height == 1 { width } else { end.pitch };
                End { address: end.row(y, z) + x as u64, pitch, rows: height, ..end.clone() }
            });
            Self { target, source, extent: [width, height, 1] }
        };
        let tiles = |z| range::tiles(&ends.map(|end| (end.row(0, z), end.pitch)), width, height);
        Some((0..depth).flat_map(|z| tiles(z).into_iter().map(move |tile| piece(z, tile))).collect())
    }

    /// Whether `hipMemcpy3DAsync` can do it. That reaches neither across mappings nor into a GPU that is no peer.
    fn is_one_call(&self, own: Option<i32>) -> bool {
        let ends = [&self.target, &self.source];
        let is_plain = |end: &End| !matches!(end.place, Place::Mappings) && end.pitch < MAX_PITCH;
        let own = own.or(self.target.device());
        let is_near =
            |end: &End| end.device().zip(own).is_none_or(|(other, own)| other == own || are_peers(own, other));
        !self.is_empty() && ends.into_iter().all(|end| is_plain(end) && is_near(end))
    }

    /// Queues the copy, in as many of HIP's calls as it takes.
    pub fn enqueue(&self, stream: LiveStream) -> Result {
        if self.as_row().is_none() && self.is_one_call(None) {
            // SAFETY: the stream is live, and both ends were checked.
            return unsafe { hipMemcpy3DAsync(&self.to_hip(), stream.raw()) };
        }
        self.enqueue_rows(stream)
    }

    fn enqueue_rows(&self, stream: LiveStream) -> Result {
        // SAFETY: the stream is live, and both ends were checked.
        let copy = |(target, source, size): (u64, u64, usize)| unsafe {
            hipMemcpyAsync(target as _, source as _, size, hipMemcpyDefault, stream.raw())
        };
        let [width, height, depth] = self.extent;
        match self.as_row() {
            Some((_, _, 0)) => Ok(()),
            Some(row) => copy(row),
            None => (0..depth)
                .flat_map(|z| (0..height).map(move |y| (self.target.row(y, z), self.source.row(y, z), width)))
                .try_for_each(copy),
        }
    }

    /// The program may change pageable memory as soon as the call returns, but HIP may read a rectangle of it later.
    pub(super) fn reads_pageable_memory(&self) -> bool {
        !self.is_empty() && matches!(self.source.place, Place::Pageable)
    }

    /// Reads a source in host memory now, and queues the copy from a buffer. Says whether it could.
    pub(super) fn stage(&self, stream: &Resolved) -> Result<bool> {
        let [width, height, depth] = self.extent;
        let is_upload = self.source.place.is_visible_to_host() && !self.target.place.is_visible_to_host();
        let Some(buffer) = is_upload.then(|| staging::borrow(stream, width * height * depth)).flatten() else {
            return Ok(false);
        };
        for row in 0..height * depth {
            let source = self.source.row(row % height, row / height);
            // SAFETY: the source was checked, and the buffer has room for all rows.
            unsafe { buffer.start().add(row * width).copy_from_nonoverlapping(source as _, width) };
        }
        let packed =
            |address| Self { source: End { address, pitch: width, rows: height, ..End::NOWHERE }, ..self.clone() };
        let enqueue = |address| packed(address).enqueue(stream.live());
        buffer.send(stream, |address| timeline::around_copy(stream, self.bytes(), || enqueue(address))).map(|()| true)
    }

    fn needs_waiting(&self) -> bool {
        let crosses_devices = self.target.device() != self.source.device();
        !self.is_empty() && (self.target.place.needs_waiting() || self.source.place.needs_waiting() || crosses_devices)
    }
}

fn are_peers(own: i32, other: i32) -> bool {
    safe::can_access_peer(own, other).is_ok_and(|answer| answer != 0)
}

fn copy(stream: &Resolved, rectangle: &Rectangle, waits: bool) -> Result {
    // SAFETY: the stream is pinned, and both ends were checked.
    timeline::around_copy(stream, rectangle.bytes(), || unsafe {
        if rectangle.is_one_call(Some(stream.context().device.hip)) {
            hipMemcpy3DAsync(&rectangle.to_hip(), stream.hip())
        } else {
            rectangle.enqueue_rows(stream.live())
        }
    })?;
    if waits { copy::wait_for(stream) } else { Ok(()) }
}

pub fn now(call: &Call, description: In<impl Description>) -> Result {
    let (stream, rectangle) = (stream::default(call)?, Rectangle::new(&description.read()?)?);
    copy(&stream, &rectangle, rectangle.needs_waiting())
}

pub fn queued(call: &Call, description: In<impl Description>, stream: CUstream) -> Result {
    let (stream, rectangle) = (stream::resolve(call, stream)?, Rectangle::new(&description.read()?)?);
    let is_pageable = rectangle.reads_pageable_memory();
    if is_pageable && rectangle.stage(&stream)? { Ok(()) } else { copy(&stream, &rectangle, is_pageable) }
}

/// In the default stream, after the work of both contexts.
pub fn peers(call: &Call, description: In<CUDA_MEMCPY3D_PEER>) -> Result {
    let CUDA_MEMCPY3D_PEER { dstContext, srcContext, .. } = description.read()?;
    copy::wait_for_peers(call, dstContext, srcContext).and_then(|()| now(call, description))
}

pub fn peers_queued(call: &Call, description: In<CUDA_MEMCPY3D_PEER>, stream: CUstream) -> Result {
    let CUDA_MEMCPY3D_PEER { dstContext, srcContext, .. } = description.read()?;
    copy::check_queued_peers(call, dstContext, srcContext, stream).and_then(|()| queued(call, description, stream))
}
