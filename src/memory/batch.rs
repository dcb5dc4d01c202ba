//! Batches of copies. HIP has them only from version 7.1, so each copy is queued by itself once all are checked.

use super::copy;
use super::rectangle::{Memory, Rectangle, Side};
use crate::array;
use crate::prelude::*;
use crate::stream::{self, Resolved};
use crate::unions::{self, Operand};

/// The stream of a batch, which must not be the legacy one.
pub(super) fn stream_of<'a>(call: &Call<'a>, stream: CUstream) -> Result<Resolved<'a>> {
    let stream = stream::resolve(call, stream)?;
    require(!matches!(stream, Resolved::Legacy(_)), "a batch cannot use the legacy stream")?;
    Ok(stream)
}

/// Gives each of `count` items its setting. Setting `n` applies from item `starts[n]` up to the next start.
pub(super) fn spread<T: Copy>(settings: List<T>, starts: List<usize>, count: usize) -> Result<Vec<T>> {
    let length = starts.length();
    require((1..=count).contains(&length), "a batch needs at least one setting, and at most one for each item")?;
    let (settings, starts) = (settings.get()?, starts.get()?);
    let is_ordered = starts[0] == 0 && starts.is_sorted_by(|a, b| a < b) && starts[length - 1] < count;
    require(is_ordered, "the indices must start at 0, rise, and lie within the batch")?;
    Ok((0..count).map(|item| settings[starts.partition_point(|&start| start <= item) - 1]).collect())
}

struct Item {
    rectangle: Rectangle,
    order: CUmemcpySrcAccessOrder,
}

impl Item {
    fn new(rectangle: Rectangle, order: CUmemcpySrcAccessOrder, flags: u32) -> Result<Self> {
        let orders = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM..=CU_MEMCPY_SRC_ACCESS_ORDER_ANY;
        require(orders.contains(&order), "CUDA has no such order of access to the source")?;
        require(flags & !CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE == 0, "CUDA has no such flag for a copy")?;
        require(!rectangle.is_empty(), "a copy in a batch must not be empty")?;
        Ok(Self { rectangle, order })
    }
}

fn run(call: &Call, stream: &Resolved, items: impl Iterator<Item = Result<Item>>, failed: Out<usize>) -> Result {
    require(call.thread.current().is_some(), "a batch of copies needs a current context")?;
    if stream.is_capturing() {
        return Err(Error::new(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a batch of copies cannot be captured"));
    }
    let checked = items.enumerate().map(|(index, item)| item.inspect_err(|_| failed.write_if_given(index)));
    let items: Vec<_> = checked.collect::<Result<_>>()?;
    let mut must_wait = false;
    for (index, Item { rectangle, order }) in items.iter().enumerate() {
        // Only a source that the stream's earlier work may write has to be read in its turn.
        let is_urgent = *order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
        let may_read_now = is_urgent || *order == CU_MEMCPY_SRC_ACCESS_ORDER_ANY && rectangle.reads_pageable_memory();
        if may_read_now && rectangle.stage(stream).inspect_err(|_| failed.write_if_given(index))? {
            continue;
        }
        rectangle.enqueue(stream.live()).inspect_err(|_| failed.write_if_given(index))?;
        must_wait |= is_urgent;
    }
    if must_wait { copy::wait_for(stream) } else { Ok(()) }
}

#[expect(clippy::too_many_arguments)]
pub fn rows(
    call: &Call,
    targets: List<CUdeviceptr>,
    sources: List<CUdeviceptr>,
    sizes: List<usize>,
    attributes: List<CUmemcpyAttributes>,
    starts: List<usize>,
    failed: Out<usize>,
    stream: CUstream,
) -> Result {
    failed.write_if_given(usize::MAX);
    let stream = stream_of(call, stream)?;
    let (targets, sources, sizes) = (targets.get()?, sources.get()?, sizes.get()?);
    let attributes = spread(attributes, starts, sizes.len())?;
    let side = |address| Side { memory: Memory::Any(address), origin: [0; 3], pitch: 0, rows: 0 };
    let items = attributes.iter().enumerate().map(|(index, attributes)| {
        let rectangle = Rectangle::between(&side(targets[index]), &side(sources[index]), [sizes[index], 1, 1])?;
        Item::new(rectangle, attributes.srcAccessOrder, attributes.flags)
    });
    run(call, &stream, items, failed)
}

/// The size of an operand's elements, if it is an array.
fn element_bytes(operand: &Operand) -> Result<Option<usize>> {
    match *operand {
        Operand::Pointer(_) => Ok(None),
        Operand::Array(array, _) => Ok(Some(array::get(array)?.shape.format.bytes())),
        Operand::Unknown => Err(unknown_operand()),
    }
}

fn unknown_operand() -> Error {
    Error::invalid_value("CUDA has no such type of operand")
}

fn side(operand: Operand, extent: CUextent3D, element: usize) -> Result<Side> {
    let or_packed = |stride, packed| if stride == 0 { packed } else { stride };
    match operand {
        Operand::Pointer(pointer) => Ok(Side {
            memory: Memory::Any(pointer.ptr),
            origin: [0; 3],
            pitch: or_packed(pointer.rowLength, extent.width).saturating_mul(element),
            rows: or_packed(pointer.layerHeight, extent.height),
        }),
        Operand::Array(array, CUoffset3D { x, y, z }) => {
            Ok(Side { memory: Memory::Array(array), origin: [x.saturating_mul(element), y, z], pitch: 0, rows: 0 })
        }
        Operand::Unknown => Err(unknown_operand()),
    }
}

/// Sizes count elements if an array takes part, and otherwise bytes.
fn rectangle_item((operation, dst, src): (&CUDA_MEMCPY3D_BATCH_OP, Operand, Operand)) -> Result<Item> {
    let CUDA_MEMCPY3D_BATCH_OP { extent, srcAccessOrder, flags, .. } = operation;
    let (target, source) = (element_bytes(&dst)?, element_bytes(&src)?);
    require(target.zip(source).is_none_or(|(target, source)| target == source), "the arrays' elements differ in size")?;
    let element = target.or(source).unwrap_or(1);
    let bytes = [extent.width.saturating_mul(element), extent.height, extent.depth];
    let rectangle = Rectangle::between(&side(dst, *extent, element)?, &side(src, *extent, element)?, bytes)?;
    Item::new(rectangle, *srcAccessOrder, *flags)
}

pub fn rectangles(
    call: &Call,
    operations: List<CUDA_MEMCPY3D_BATCH_OP>,
    failed: Out<usize>,
    flags: u64,
    stream: CUstream,
) -> Result {
    failed.write_if_given(usize::MAX);
    let stream = stream_of(call, stream)?;
    require(flags == 0 && operations.length() > 0, "the flags must be 0 and the batch must not be empty")?;
    run(call, &stream, unions::copies(&operations)?.map(rectangle_item), failed)
}
