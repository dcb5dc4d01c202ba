//! What rocBLAS leaves undone, element by element: `out = activation(alpha × x + beta × y + bias)`.

use cuhip_bridge::Queue;

use super::element::{Element, Value};
use super::kernel::{self, Source, Variant};
use crate::prelude::*;

const THREADS: u64 = 256;
/// Each thread loops over what a larger grid would have done.
const MOST_BLOCKS: [u64; 3] = [4096, 4096, 1024];

/// A batch of matrices in device memory. A step of 0 makes it a vector or a scalar.
#[derive(Clone, Copy, PartialEq)]
pub struct Matrices {
    pub element: Element,
    pub address: u64,
    /// In elements: to the next row, column and matrix.
    pub steps: [i64; 3],
    /// Whether the address is that of a list, which has the address of each matrix.
    pub is_listed: bool,
}

impl Matrices {
    /// Column by column.
    pub fn strided(element: Element, address: u64, leading: i64, stride: i64) -> Self {
        Self { element, address, steps: [1, leading, stride], is_listed: false }
    }
}

#[derive(Clone, Copy)]
pub enum Factor {
    /// In the type of the arithmetic.
    Known(Value),
    OnDevice(Matrices),
}

impl Factor {
    /// Whether it is known to be 0, as a value of this type.
    pub fn is_zero(self, element: Element) -> bool {
        matches!(self, Self::Known(value) if element.is_zero(value))
    }

    /// # Safety
    /// Unless it is on the device, the pointer must be null or lead to such a scalar.
    pub unsafe fn new(element: Element, pointer: *const c_void, is_on_device: bool) -> Result<Self> {
        if is_on_device {
            require(!pointer.is_null(), "a scalar's pointer is null")?;
            return Ok(Self::OnDevice(Matrices { element, address: pointer as u64, steps: [0; 3], is_listed: false }));
        }
        // SAFETY: the caller's promise.
        unsafe { element.read(pointer) }.map(Self::Known)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[allow(dead_code, reason = "only cuBLASLt has any")]
pub enum Activation {
    #[default]
    None,
    Relu,
    Gelu,
}

/// What follows the sum.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Epilogue {
    pub bias: Option<Matrices>,
    /// Gets the values before the activation.
    pub auxiliary: Option<Matrices>,
    pub activation: Activation,
}

#[derive(Clone, Copy)]
pub struct Term {
    pub factor: Factor,
    /// They are not read where the factor is 0.
    pub matrices: Matrices,
    pub is_conjugated: bool,
}

impl Term {
    pub fn new(factor: Factor, matrices: Matrices) -> Self {
        Self { factor, matrices, is_conjugated: false }
    }
}

pub struct Combination {
    /// One that is its own widened type.
    pub arithmetic: Element,
    /// With no term, only the bias counts. A single one whose factor is 1 is copied bit for bit.
    pub terms: [Option<Term>; 2],
    pub epilogue: Epilogue,
    pub out: Matrices,
    /// Rows, columns and matrices.
    pub sizes: [i64; 3],
}

impl Combination {
    pub fn copy(from: Matrices, out: Matrices, sizes: [i64; 3]) -> Self {
        let terms = [Some(Term::new(Factor::Known(from.element.one()), from)), None];
        Self { arithmetic: from.element.widened(), terms, epilogue: Epilogue::default(), out, sizes }
    }

    pub fn conjugated_if(self, is_conjugated: bool) -> Self {
        Self { terms: self.terms.map(|term| term.map(|term| Term { is_conjugated, ..term })), ..self }
    }

    /// # Safety
    /// Every operand must have these sizes.
    pub unsafe fn run(&self, queue: &Queue) -> Result {
        if self.sizes.contains(&0) {
            return Ok(());
        }
        // Neighbouring threads write neighbouring elements.
        let [first, second] = if self.out.steps[0].abs() > self.out.steps[1].abs() { [1, 0] } else { [0, 1] };
        let sizes = [first, second, 2].map(|axis| self.sizes[axis] as u64);
        let mut parameters = Vec::from(sizes);
        let mut pass = |operand: Option<Factor>| {
            let (source, words) = match operand? {
                Factor::Known(value) if value == self.arithmetic.one() => return Some(Source::One),
                Factor::Known([low, high]) => (Source::Parameter, [low, high, 0, 0]),
                Factor::OnDevice(Matrices { element, address, steps, is_listed }) => (
                    Source::Memory { element, is_listed },
                    [address, steps[first] as u64, steps[second] as u64, steps[2] as u64],
                ),
            };
            parameters.extend(words);
            Some(source)
        };
        let terms = self.terms.map(|term| {
            let Term { factor, matrices, is_conjugated } = term?;
            Some((pass(Some(factor))?, pass(Some(Factor::OnDevice(matrices)))?, is_conjugated))
        });
        let Epilogue { bias, auxiliary, activation } = self.epilogue;
        let [bias, auxiliary, out] = [bias, auxiliary, Some(self.out)].map(|it| pass(it.map(Factor::OnDevice)));
        let ptx = kernel::text(Variant { arithmetic: self.arithmetic, terms, bias, auxiliary, activation, out });

        let width = sizes[0].next_power_of_two().min(THREADS);
        let block = [width, (THREADS / width).min(sizes[1]), 1];
        let grid = std::array::from_fn(|axis| sizes[axis].div_ceil(block[axis]).min(MOST_BLOCKS[axis]) as u32);
        // SAFETY: the kernel was written for these parameters, and the caller vouches for the sizes.
        Ok(unsafe { queue.launch((ptx, kernel::NAME), grid, block.map(|size| size as u32), &parameters) }?)
    }
}
