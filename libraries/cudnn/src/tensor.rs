//! The layout of a tensor, and a tensor in device memory.

use crate::prelude::*;

/// So that no count of bytes overflows.
const MOST_ELEMENTS: i64 = 1 << 48;

const TYPES: [(cudnnDataType_t, Element); 4] =
    [(CUDNN_DATA_FLOAT, F32), (CUDNN_DATA_DOUBLE, F64), (CUDNN_DATA_HALF, F16), (CUDNN_DATA_BFLOAT16, BF16)];

impl Element {
    pub fn from_cudnn(kind: cudnnDataType_t) -> Result<Self> {
        require(cudnnDataType_t_NAMES.iter().any(|&(_, known)| known == kind.into()), "there is no such data type")?;
        let found = TYPES.iter().find(|(known, _)| *known == kind);
        found.map(|&(_, element)| element).ok_or(Error::unsupported("only floats of 16, 32 and 64 bits are supported"))
    }

    pub fn to_cudnn(self) -> cudnnDataType_t {
        TYPES.iter().find(|(_, known)| *known == self).map_or(CUDNN_DATA_INT32, |&(kind, _)| kind)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Tensor {
    pub element: Element,
    pub sizes: Vec<i64>,
    /// In elements.
    pub strides: Vec<i64>,
}

/// The number of elements of a tensor with these sizes, which are checked.
pub fn checked_count(sizes: &[i64]) -> Result<i64> {
    require(!sizes.is_empty() && sizes.iter().all(|&size| size > 0), "a tensor needs sizes, all of them positive")?;
    let count = sizes.iter().try_fold(1_i64, |count, &size| count.checked_mul(size));
    count.filter(|&count| count <= MOST_ELEMENTS).ok_or(Error::unsupported("a tensor is larger than any memory"))
}

impl Tensor {
    /// Checks what the program has given.
    pub fn new(element: Element, sizes: Vec<i64>, strides: Vec<i64>) -> Result<Self> {
        checked_count(&sizes)?;
        require(strides.len() == sizes.len(), "a tensor needs a stride for each size")?;
        let is_usable = |(&size, &stride): (&i64, &i64)| size == 1 || (1..=MOST_ELEMENTS / size).contains(&stride);
        require(sizes.iter().zip(&strides).all(is_usable), "a stride is not positive, or is too large")?;
        Ok(Self { element, sizes, strides })
    }

    /// The last dimension is the quickest.
    pub fn packed(element: Element, sizes: &[i64]) -> Self {
        let strides = (1..=sizes.len()).map(|after| sizes[after..].iter().product()).collect();
        Self { element, sizes: sizes.into(), strides }
    }

    pub fn count(&self) -> i64 {
        self.sizes.iter().product()
    }

    /// From the first element to the end of the last.
    pub fn bytes(&self) -> usize {
        let last: i64 = self.sizes.iter().zip(&self.strides).map(|(size, stride)| (size - 1) * stride).sum();
        (last as usize + 1) * self.element.bytes()
    }

    pub fn is_packed(&self) -> bool {
        let packed = Self::packed(self.element, &self.sizes);
        (0..self.sizes.len()).all(|axis| self.sizes[axis] == 1 || self.strides[axis] == packed.strides[axis])
    }

    /// Whether repeating it along its dimensions of size 1 gives these sizes.
    pub fn spreads_to(&self, sizes: &[i64]) -> bool {
        self.sizes.len() == sizes.len() && self.sizes.iter().zip(sizes).all(|(own, size)| *own == 1 || own == size)
    }

    pub fn at(&self, address: u64) -> View {
        View { tensor: self.clone(), address }
    }

    /// At a pointer that the program must give.
    pub fn given(&self, pointer: *const c_void) -> Result<View> {
        require(!pointer.is_null(), "a tensor's pointer is null").map(|()| self.at(pointer as u64))
    }
}

/// A view at the address 0 is absent: kernels read zeros from it, and write nothing to it.
#[derive(Clone)]
pub struct View {
    pub tensor: Tensor,
    pub address: u64,
}

impl std::ops::Deref for View {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.tensor
    }
}

impl View {
    pub fn is_given(&self) -> bool {
        self.address != 0
    }

    /// `size` indices of one dimension, from `start` on.
    pub fn part(&self, axis: usize, start: i64, size: i64) -> Self {
        let mut part = self.clone();
        part.tensor.sizes[axis] = size;
        if self.is_given() {
            part.address = self.address.wrapping_add_signed(start * self.strides[axis] * self.element.bytes() as i64);
        }
        part
    }

    /// With one dimension in the opposite order.
    pub fn reversed(&self, axis: usize) -> Self {
        let mut reversed = self.part(axis, self.sizes[axis] - 1, self.sizes[axis]);
        reversed.tensor.strides[axis] *= -1;
        reversed
    }
}
