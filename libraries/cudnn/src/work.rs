//! One call's queue, and the temporary tensors that it takes.

use std::cell::Cell;
use std::ops::Range;

use cuhip_bridge::Queue;

use crate::kernel::Kernel;
use crate::prelude::*;

pub const ALIGNMENT: usize = 256;

pub struct Work<'a> {
    pub queue: &'a Queue,
    unused: Cell<Range<u64>>,
}

impl<'a> Work<'a> {
    pub fn new(queue: &'a Queue) -> Self {
        Self { queue, unused: Cell::default() }
    }

    /// The address of memory that lasts for this call's work.
    pub fn take(&self, bytes: usize) -> Result<u64> {
        let (bytes, mut unused) = (bytes.next_multiple_of(ALIGNMENT), self.unused.take());
        if unused.end - unused.start < bytes as u64 {
            let size = bytes.max(Queue::LOAN_BYTES);
            let start = self.queue.scratch(size)?;
            unused = start..start + size as u64;
        }
        self.unused.set(unused.start + bytes as u64..unused.end);
        Ok(unused.start)
    }

    /// A packed tensor, with no values yet.
    pub fn temporary(&self, element: Element, sizes: &[i64]) -> Result<View> {
        let tensor = Tensor::packed(element, sizes);
        Ok(tensor.at(self.take(tensor.bytes())?))
    }

    /// Puts 32-bit numbers on the device. They travel as parameters, which neither waits nor disturbs a capture.
    pub fn upload(&self, numbers: &[i64]) -> Result<View> {
        const AT_ONCE: usize = 128;
        let list = self.temporary(I32, &[(numbers.len() + 1).next_multiple_of(AT_ONCE) as i64])?;
        for (index, numbers) in numbers.chunks(AT_ONCE).enumerate() {
            let mut kernel = Kernel::new(F32);
            let out = kernel.array(&list.part(0, (index * AT_ONCE) as i64, AT_ONCE as i64));
            let values: [_; AT_ONCE] = std::array::from_fn(|at| kernel.int(numbers.get(at).copied().unwrap_or(0)));
            kernel.run(self, 1, |_| (0..).zip(values).for_each(|(at, value)| out.at(at).store_int(value)))?;
        }
        Ok(list)
    }
}
