//! Copies in two and three dimensions, as the driver describes them.

use crate::alike::StartOf;
use crate::prelude::*;
use crate::{array, context, copy};

pub type Rectangle = ByPointer<CUDA_MEMCPY3D>;

/// Bytes in a row, rows and slices.
type Extent = [usize; 3];

/// One end of a copy.
#[derive(Clone, Copy, Default)]
pub struct Side {
    /// `None` for linear memory.
    array: Option<cudaArray_t>,
    address: u64,
    origin: Extent,
    pitch: usize,
    rows: usize,
}

impl Side {
    pub fn linear(start: *const c_void, pitch: usize) -> Self {
        Self { address: start as u64, pitch, ..Self::default() }
    }

    pub fn array(array: cudaArray_t, x_bytes: usize, y: usize) -> Self {
        Self { array: Some(array), origin: [x_bytes, y, 0], ..Self::default() }
    }

    /// With the size of its elements, if it is an array. Positions in an array count those.
    fn either(
        array: cudaArray_t,
        cudaPos { x, y, z }: cudaPos,
        memory: cudaPitchedPtr,
    ) -> Result<(Self, Option<usize>)> {
        require((array == cudaArray_t::NULL) != memory.ptr.is_null(), "each end needs either an array or a pointer")?;
        if array == cudaArray_t::NULL {
            return Ok((
                Self { origin: [x, y, z], rows: memory.ysize, ..Self::linear(memory.ptr, memory.pitch) },
                None,
            ));
        }
        let element = array::element_bytes(array)?;
        Ok((Self { origin: [x.saturating_mul(element), y, z], ..Self::array(array, 0, 0) }, Some(element)))
    }

    /// `claimed` is what the copy's kind says of this end.
    fn memory_type(&self, claimed: CUmemorytype, [width, height, depth]: Extent) -> Result<CUmemorytype> {
        match self.array {
            Some(_) if claimed == CU_MEMORYTYPE_HOST => Err(copy::bad_direction()),
            Some(_) => Ok(CU_MEMORYTYPE_ARRAY),
            None if width > self.pitch && (height > 1 || depth > 1) => {
                Err(Error::new(cudaErrorInvalidPitchValue, "the copy is wider than the pitch"))
            }
            None => Ok(claimed),
        }
    }
}

/// Each kind of copy, with the types of its target and its source.
pub const KINDS: [(cudaMemcpyKind, [CUmemorytype; 2]); 5] = [
    (cudaMemcpyHostToHost, [CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_HOST]),
    (cudaMemcpyHostToDevice, [CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST]),
    (cudaMemcpyDeviceToHost, [CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE]),
    (cudaMemcpyDeviceToDevice, [CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE]),
    (cudaMemcpyDefault, [CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED]),
];

pub fn between(target: Side, source: Side, extent: Extent, kind: cudaMemcpyKind) -> Result<Rectangle> {
    let [to, from] = if extent.contains(&0) {
        [CU_MEMORYTYPE_UNIFIED; 2]
    } else {
        let (_, [to, from]) = KINDS.into_iter().find(|&(known, _)| known == kind).ok_or_else(copy::bad_direction)?;
        [target.memory_type(to, extent)?, source.memory_type(from, extent)?]
    };
    let on_host = |side: Side, kind| if kind == CU_MEMORYTYPE_HOST { side.address } else { 0 };
    Ok(ByPointer(CUDA_MEMCPY3D {
        srcXInBytes: source.origin[0],
        srcY: source.origin[1],
        srcZ: source.origin[2],
        srcMemoryType: from,
        srcHost: on_host(source, from) as _,
        srcDevice: source.address - on_host(source, from),
        srcArray: CUarray(source.array.unwrap_or_default().0),
        srcPitch: source.pitch,
        srcHeight: source.rows,
        dstXInBytes: target.origin[0],
        dstY: target.origin[1],
        dstZ: target.origin[2],
        dstMemoryType: to,
        dstHost: on_host(target, to) as _,
        dstDevice: target.address - on_host(target, to),
        dstArray: CUarray(target.array.unwrap_or_default().0),
        dstPitch: target.pitch,
        dstHeight: target.rows,
        WidthInBytes: extent[0],
        Height: extent[1],
        Depth: extent[2],
        ..Default::default()
    }))
}

pub fn row(_: &Call, to: *mut c_void, from: *const c_void, count: usize, kind: cudaMemcpyKind) -> Result<Rectangle> {
    between(Side::linear(to, 0), Side::linear(from, 0), [count, 1, 1], kind)
}

/// The calls for two dimensions check even a single row's pitch, if it has one.
fn plane(target: Side, source: Side, width: usize, height: usize, kind: cudaMemcpyKind) -> Result<Rectangle> {
    let rectangle = between(target, source, [width, height, 1], kind)?;
    let is_wide_enough = |side: Side| side.array.is_some() || height == 0 || side.pitch == 0 || width <= side.pitch;
    require(is_wide_enough(target) && is_wide_enough(source), "the row is wider than the pitch").map(|()| rectangle)
}

#[expect(clippy::too_many_arguments, reason = "they are CUDA's")]
pub fn rows(
    _: &Call,
    to: *mut c_void,
    to_pitch: usize,
    from: *const c_void,
    from_pitch: usize,
    width: usize,
    height: usize,
    kind: cudaMemcpyKind,
) -> Result<Rectangle> {
    plane(Side::linear(to, to_pitch), Side::linear(from, from_pitch), width, height, kind)
}

#[expect(clippy::too_many_arguments, reason = "they are CUDA's")]
pub fn rows_to_array(
    _: &Call,
    to: cudaArray_t,
    x: usize,
    y: usize,
    from: *const c_void,
    pitch: usize,
    width: usize,
    height: usize,
    kind: cudaMemcpyKind,
) -> Result<Rectangle> {
    plane(Side::array(to, x, y), Side::linear(from, pitch), width, height, kind)
}

#[expect(clippy::too_many_arguments, reason = "they are CUDA's")]
pub fn rows_from_array(
    _: &Call,
    to: *mut c_void,
    pitch: usize,
    from: cudaArray_t,
    x: usize,
    y: usize,
    width: usize,
    height: usize,
    kind: cudaMemcpyKind,
) -> Result<Rectangle> {
    plane(Side::linear(to, pitch), Side::array(from, x, y), width, height, kind)
}

#[expect(clippy::too_many_arguments, reason = "they are CUDA's")]
pub fn rows_between_arrays(
    _: &Call,
    to: cudaArray_t,
    to_x: usize,
    to_y: usize,
    from: cudaArray_t,
    from_x: usize,
    from_y: usize,
    width: usize,
    height: usize,
    kind: cudaMemcpyKind,
) -> Result<Rectangle> {
    plane(Side::array(to, to_x, to_y), Side::array(from, from_x, from_y), width, height, kind)
}

/// The width counts elements if either end is an array.
pub fn of(given: &cudaMemcpy3DParms) -> Result<Rectangle> {
    let (target, to_element) = Side::either(given.dstArray, given.dstPos, given.dstPtr)?;
    let (source, from_element) = Side::either(given.srcArray, given.srcPos, given.srcPtr)?;
    require(to_element.zip(from_element).is_none_or(|(to, from)| to == from), "the arrays' elements differ in size")?;
    let cudaExtent { width, height, depth } = given.extent;
    between(target, source, [width.saturating_mul(to_element.or(from_element).unwrap_or(1)), height, depth], given.kind)
}

pub fn described(_: &Call, given: In<cudaMemcpy3DParms>) -> Result<Rectangle> {
    of(&given.read()?)
}

pub fn between_peers(call: &Call, given: In<cudaMemcpy3DPeerParms>) -> Result<ByPointer<CUDA_MEMCPY3D_PEER>> {
    let cudaMemcpy3DPeerParms { srcArray, srcPos, srcPtr, srcDevice, dstArray, dstPos, dstPtr, dstDevice, extent } =
        given.read()?;
    let (srcContext, dstContext) = (context::primary(call, srcDevice)?, context::primary(call, dstDevice)?);
    let kind = cudaMemcpyDeviceToDevice;
    let ByPointer(copy) = of(&cudaMemcpy3DParms { srcArray, srcPos, srcPtr, dstArray, dstPos, dstPtr, extent, kind })?;
    Ok(ByPointer(CUDA_MEMCPY3D_PEER { srcContext, dstContext, ..copy.extended() }))
}
