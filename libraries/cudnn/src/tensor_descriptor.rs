//! The descriptors of tensors and of filters.

use crate::descriptor::{Descriptor, describes};
use crate::prelude::*;
use crate::tensor::checked_count;

describes!(cudnnTensorDescriptor_t, Tensor, Tensor);
describes!(cudnnFilterDescriptor_t, Filter, (Tensor, cudnnTensorFormat_t));

fn formatted(format: cudnnTensorFormat_t, kind: cudnnDataType_t, mut sizes: Vec<i64>) -> Result<Tensor> {
    support(format != CUDNN_TENSOR_NCHW_VECT_C, "vectors of channels are not supported")?;
    require(format <= CUDNN_TENSOR_NHWC, "there is no such format")?;
    support(checked_count(&sizes)? / sizes[0] <= i32::MAX.into(), "a stride would not fit an int")?;
    let turns = usize::from(format == CUDNN_TENSOR_NHWC && sizes.len() > 1);
    sizes[1..].rotate_left(turns);
    let mut tensor = Tensor::packed(Element::from_cudnn(kind)?, &sizes);
    tensor.sizes[1..].rotate_right(turns);
    tensor.strides[1..].rotate_right(turns);
    Ok(tensor)
}

/// # Safety
/// The list must be null or have `rank` numbers.
unsafe fn dimensions(list: In<i32>, rank: i32) -> Result<Vec<i64>> {
    support(rank <= CUDNN_DIM_MAX as i32, "a tensor has too many dimensions")?;
    // SAFETY: the caller's promise.
    unsafe { numbers(list, rank) }
}

pub fn give_four(outs: [Out<i32>; 4], numbers: &[i64]) -> Result {
    require(numbers.len() == 4, "the tensor does not have four dimensions")?;
    outs.into_iter().zip(numbers).try_for_each(|(out, &number)| out.write(number as i32))
}

#[rustfmt::skip]
pub fn set_four(
    _: &Call, tensor: cudnnTensorDescriptor_t, format: cudnnTensorFormat_t, kind: cudnnDataType_t,
    n: i32, c: i32, h: i32, w: i32,
) -> Result {
    tensor.set(formatted(format, kind, [n, c, h, w].map(i64::from).into())?)
}

#[rustfmt::skip]
pub fn set_four_strided(
    _: &Call, tensor: cudnnTensorDescriptor_t, kind: cudnnDataType_t,
    n: i32, c: i32, h: i32, w: i32, n_stride: i32, c_stride: i32, h_stride: i32, w_stride: i32,
) -> Result {
    let [sizes, strides] = [[n, c, h, w], [n_stride, c_stride, h_stride, w_stride]].map(|it| it.map(i64::from).into());
    tensor.set(Tensor::new(Element::from_cudnn(kind)?, sizes, strides)?)
}

#[rustfmt::skip]
pub fn get_four(
    _: &Call, tensor: cudnnTensorDescriptor_t, kind: Out<cudnnDataType_t>,
    n: Out<i32>, c: Out<i32>, h: Out<i32>, w: Out<i32>,
    n_stride: Out<i32>, c_stride: Out<i32>, h_stride: Out<i32>, w_stride: Out<i32>,
) -> Result {
    let mut tensor = tensor.get()?;
    for numbers in [&mut tensor.sizes, &mut tensor.strides] {
        numbers.resize(numbers.len().max(4), 0);
    }
    give_four([n, c, h, w], &tensor.sizes)?;
    give_four([n_stride, c_stride, h_stride, w_stride], &tensor.strides)?;
    kind.write(tensor.element.to_cudnn())
}

/// # Safety
/// Each list must be null or have `rank` numbers.
#[rustfmt::skip]
pub unsafe fn set_strided(
    _: &Call, tensor: cudnnTensorDescriptor_t, kind: cudnnDataType_t, rank: i32, sizes: In<i32>, strides: In<i32>,
) -> Result {
    // SAFETY: the caller's promise.
    let (sizes, strides) = unsafe { (dimensions(sizes, rank)?, dimensions(strides, rank)?) };
    tensor.set(Tensor::new(Element::from_cudnn(kind)?, sizes, strides)?)
}

/// # Safety
/// The list must be null or have `rank` numbers.
#[rustfmt::skip]
pub unsafe fn set(
    _: &Call, tensor: cudnnTensorDescriptor_t, format: cudnnTensorFormat_t, kind: cudnnDataType_t, rank: i32, sizes: In<i32>,
) -> Result {
    // SAFETY: the caller's promise.
    tensor.set(formatted(format, kind, unsafe { dimensions(sizes, rank) }?)?)
}

/// # Safety
/// Each list must be null or have that room.
#[rustfmt::skip]
pub unsafe fn get(
    _: &Call, tensor: cudnnTensorDescriptor_t, room: i32, kind: Out<cudnnDataType_t>, rank: Out<i32>,
    sizes: Out<i32>, strides: Out<i32>,
) -> Result {
    let tensor = tensor.find()?.unwrap_or(Tensor::packed(F32, &[]));
    kind.write(tensor.element.to_cudnn())?;
    rank.write(tensor.sizes.len() as i32)?;
    // SAFETY: the caller's promise.
    unsafe { give_numbers(sizes, room, &tensor.sizes).and(give_numbers(strides, room, &tensor.strides)) }
}

pub fn bytes(_: &Call, tensor: cudnnTensorDescriptor_t, out: Out<usize>) -> Result {
    out.write(tensor.get()?.bytes())
}

#[rustfmt::skip]
pub fn set_filter_four(
    _: &Call, filter: cudnnFilterDescriptor_t, kind: cudnnDataType_t, format: cudnnTensorFormat_t,
    k: i32, c: i32, h: i32, w: i32,
) -> Result {
    filter.set((formatted(format, kind, [k, c, h, w].map(i64::from).into())?, format))
}

#[rustfmt::skip]
pub fn get_filter_four(
    _: &Call, filter: cudnnFilterDescriptor_t, kind: Out<cudnnDataType_t>, format: Out<cudnnTensorFormat_t>,
    k: Out<i32>, c: Out<i32>, h: Out<i32>, w: Out<i32>,
) -> Result {
    let (tensor, given) = filter.get()?;
    give_four([k, c, h, w], &tensor.sizes).and(kind.write(tensor.element.to_cudnn())).and(format.write(given))
}

/// # Safety
/// The list must be null or have `rank` numbers.
#[rustfmt::skip]
pub unsafe fn set_filter(
    _: &Call, filter: cudnnFilterDescriptor_t, kind: cudnnDataType_t, format: cudnnTensorFormat_t, rank: i32, sizes: In<i32>,
) -> Result {
    // SAFETY: the caller's promise.
    filter.set((formatted(format, kind, unsafe { dimensions(sizes, rank) }?)?, format))
}

/// # Safety
/// The list must be null or have that room.
#[rustfmt::skip]
pub unsafe fn get_filter(
    _: &Call, filter: cudnnFilterDescriptor_t, room: i32, kind: Out<cudnnDataType_t>, format: Out<cudnnTensorFormat_t>,
    rank: Out<i32>, sizes: Out<i32>,
) -> Result {
    let (tensor, given) = filter.get()?;
    kind.write(tensor.element.to_cudnn()).and(format.write(given)).and(rank.write(tensor.sizes.len() as i32))?;
    // SAFETY: the caller's promise.
    unsafe { give_numbers(sizes, room, &tensor.sizes) }
}

pub fn filter_bytes(_: &Call, filter: cudnnFilterDescriptor_t, out: Out<usize>) -> Result {
    out.write(filter.get()?.0.bytes())
}
