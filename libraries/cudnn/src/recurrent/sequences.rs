//! A batch of sequences as the program has it. Inside, each is a packed tensor of time × batch × width, padded with zeros.

use crate::descriptor::{Descriptor, describes};
use crate::kernel::{Kernel, Real, when};
use crate::prelude::*;
use crate::tensor::checked_count;

#[derive(Clone)]
pub struct Sequences {
    pub element: Element,
    layout: cudnnRNNDataLayout_t,
    pub steps: i64,
    pub width: i64,
    pub lengths: Vec<i64>,
    /// What the padding of an output gets, if there is any.
    fill: Option<f64>,
}

describes!(cudnnRNNDataDescriptor_t, Sequences, Sequences);

/// # Safety
/// `lengths` must be null or have `batch` numbers, and `fill` must be null or lead to one element.
#[rustfmt::skip]
pub unsafe fn set(
    _: &Call, described: cudnnRNNDataDescriptor_t, kind: cudnnDataType_t, layout: cudnnRNNDataLayout_t,
    steps: i32, batch: i32, width: i32, lengths: In<i32>, fill: *mut c_void,
) -> Result {
    let (element, sizes @ [steps, _, width]) = (Element::from_cudnn(kind)?, [steps, batch, width].map(i64::from));
    checked_count(&sizes).and(require(layout <= CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED, "there is no such layout"))?;
    // SAFETY: the caller's promise. The widened value is on our own stack.
    let (lengths, fill) = unsafe {
        let fill = element.read(fill).and_then(|widened| factors(element, [widened.as_ptr().cast()]));
        (numbers(lengths, batch)?, fill.map_or(0.0, |[fill]| fill))
    };
    require(lengths.iter().all(|length| (0..=steps).contains(length)), "a sequence is too long, or its length is negative")?;
    let is_packed = layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED;
    require(!is_packed || lengths.iter().rev().is_sorted(), "packed sequences must have the longest first")?;
    support(steps * i64::from(batch) <= i32::MAX.into(), "the sequences have too many steps")?;
    described.set(Sequences { element, layout, steps, width, lengths, fill: (!is_packed).then_some(fill) })
}

impl Sequences {
    pub fn batch(&self) -> i64 {
        self.lengths.len() as i64
    }

    /// Writes 1 for each step that a sequence has, and 0 after its end.
    pub fn mark(&self, work: &Work, out: &View) -> Result {
        let mut kernel = Kernel::new(out.element);
        let (shape, lengths) = (kernel.shape(&out.sizes[..2]), kernel.array(&work.upload(&self.lengths)?));
        let first = kernel.array(out);
        kernel.run(work, out.count(), |index| {
            let at = shape.split(index);
            first.at(index).store(Real::from(1.0).or_unless(at[0].is_below(lengths.at(at[1]).load_int()), 0.0));
        })
    }

    /// Copies between the program's sequences at `address` and `padded`, in the steps that `mark` has marked.
    pub fn transfer(&self, work: &Work, address: u64, marks: &View, padded: &View, is_outward: bool) -> Result {
        let (mut starts, mut row) = (Vec::new(), 0);
        for step in 0..self.steps {
            starts.push(row);
            row += match self.layout {
                CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED => self.lengths.partition_point(|&length| length > step) as i64,
                CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED => self.batch(),
                _ => 1,
            };
        }
        let mut kernel = Kernel::new(padded.element);
        let apart = kernel.int(if self.layout == CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED { self.steps } else { 1 });
        let (shape, is_outward) = (kernel.shape(&padded.sizes), kernel.choice(is_outward));
        let fill = kernel.choice(self.fill.is_some()).then(|| kernel.real(self.fill.unwrap_or_default()));
        let [theirs, ours, marks, starts] =
            [&Tensor::packed(self.element, &[1]).at(address), padded, marks, &work.upload(&starts)?]
                .map(|it| kernel.array(it));
        kernel.run(work, padded.count(), |index| {
            let (at, ours) = (shape.split(index), ours.at(index));
            let theirs = theirs.at((starts.at(at[0]).load_int() + at[1] * apart) * shape.sizes[2] + at[2]);
            let is_padding = marks.at(at[0] * shape.sizes[1] + at[1]).load().equals(0.0);
            when(!is_padding, || if is_outward { theirs.store(ours.load()) } else { ours.store(theirs.load()) });
            when(is_padding, || match (is_outward, fill) {
                (false, _) => ours.store(0.0),
                (true, Some(fill)) => theirs.store(fill),
                (true, None) => {}
            });
        })
    }
}
