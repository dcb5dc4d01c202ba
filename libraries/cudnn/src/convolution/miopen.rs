//! Convolutions in MIOpen's immediate mode. It ranks its solutions from a database or a model, and runs no search.

use std::collections::HashMap;
use std::sync::Once;

use cuhip_bridge::Place;

use super::{Convolution, Direction};
use crate::prelude::*;

const MOST_SOLUTIONS: usize = 16;
/// A program whose shapes keep changing starts anew after this many.
const MOST_PREPARED: usize = 4096;

/// MIOpen has no `double` and no uneven padding, and its descriptors count in 32 bits.
pub fn can_describe(Convolution { tensors, window, .. }: &Convolution) -> bool {
    let fits = |tensor: &Tensor| tensor.element != F64 && i32::try_from(tensor.count()).is_ok();
    tensors.iter().all(fits) && window.padding_before == window.padding_after
}

/// MIOpen's descriptors of one convolution, and what may solve it, the quickest first.
#[derive(Default)]
pub struct Prepared {
    tensors: [miopenTensorDescriptor_t; 3],
    window: miopenConvolutionDescriptor_t,
    solutions: Vec<miopenConvSolution_t>,
    /// Its products of matrices add a gradient up in the result itself, which 16 bits are too few for.
    pub rounds_partial_sums: bool,
}

impl Drop for Prepared {
    fn drop(&mut self) {
        // SAFETY: each is ours, or null. Descriptors are only host memory.
        unsafe {
            self.tensors.iter().filter(|it| it.0 != 0).for_each(|&it| drop(miopenDestroyTensorDescriptor(it)));
            (self.window.0 != 0).then(|| miopenDestroyConvolutionDescriptor(self.window));
        }
    }
}

impl Prepared {
    fn new(handle: miopenHandle_t, convolution: &Convolution) -> Result<Self> {
        let (Convolution { direction, tensors, window, .. }, mut prepared) = (convolution, Self::default());
        // One dimension becomes the second of two.
        let list = |values: &[i64], at: usize, neutral: i32| {
            let mut list: Vec<_> = values.iter().map(|&value| value as i32).collect();
            list.splice(at..at, (window.strides.len() == 1).then_some(neutral));
            list
        };
        let [padding, strides, dilations] = [(&window.padding_before, 0), (&window.strides, 1), (&window.dilations, 1)]
            .map(|(it, fill)| list(it, 0, fill));
        let kind = match tensors[0].element {
            F16 => miopenHalf,
            BF16 => miopenBFloat16,
            _ => miopenFloat,
        };
        let (mut found, mut count) = ([miopenConvSolution_t::default(); MOST_SOLUTIONS], 0);
        // SAFETY: the outputs are valid to write, each list has the length that is given, and the handle is live.
        let asked = unsafe {
            for (raw, tensor) in prepared.tensors.iter_mut().zip(tensors) {
                let sizes = list(&tensor.sizes, 2, 1);
                miopenCreateTensorDescriptor(raw)?;
                miopenSetTensorDescriptor(*raw, kind, sizes.len() as i32, sizes.as_ptr(), std::ptr::null())?;
            }
            miopenCreateConvolutionDescriptor(&mut prepared.window)?;
            let ([x, w, y], raw, rank, out) =
                (prepared.tensors, prepared.window, strides.len() as i32, found.as_mut_ptr());
            miopenInitConvolutionNdDescriptor(
                raw,
                rank,
                padding.as_ptr(),
                strides.as_ptr(),
                dilations.as_ptr(),
                miopenConvolution,
            )?;
            miopenSetConvolutionGroupCount(raw, convolution.groups() as i32)?;
            miopenSetConvolutionAttribute(
                raw,
                MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC,
                convolution.is_deterministic.into(),
            )?;
            match direction {
                Direction::Forward => {
                    miopenConvolutionForwardGetSolution(handle, w, x, raw, y, MOST_SOLUTIONS, &mut count, out)
                }
                Direction::BackwardData => {
                    miopenConvolutionBackwardDataGetSolution(handle, y, w, raw, x, MOST_SOLUTIONS, &mut count, out)
                }
                Direction::BackwardFilter => {
                    miopenConvolutionBackwardWeightsGetSolution(handle, y, x, raw, w, MOST_SOLUTIONS, &mut count, out)
                }
            }
        };
        prepared.solutions = found[..asked.map_or(0, |()| count)].into();
        let is_product = |solution: &miopenConvSolution_t| solution.algorithm == miopenConvolutionAlgoGEMM;
        if kind != miopenFloat && *direction != Direction::Forward {
            prepared.rounds_partial_sums = prepared.solutions.first().is_some_and(is_product);
            prepared.solutions.retain(|solution| !is_product(solution));
        }
        Ok(prepared)
    }

    pub fn workspace_bytes(&self) -> usize {
        self.solutions.first().map_or(0, |solution| solution.workspace_size)
    }
}

pub struct Miopen {
    raw: miopenHandle_t,
    /// What it was last told.
    stream: u64,
    prepared: HashMap<Convolution, Prepared>,
}

impl Miopen {
    pub fn new(place: &Place) -> Result<Self> {
        let mut raw = miopenHandle_t::NULL;
        // SAFETY: the output is valid to write.
        place.prepare(&mut || unsafe { miopenCreateWithStream(&mut raw, hipStream_t::NULL) })?;
        Ok(Self { raw, stream: 0, prepared: HashMap::new() })
    }

    pub fn destroy(self, place: &Place) -> Result {
        // SAFETY: the handle is live, and this was its owner.
        place.dispose(&mut || unsafe { miopenDestroy(self.raw) })
    }

    /// The GPU must be selected, unless this has been done before.
    pub fn prepare(&mut self, convolution: &Convolution) -> Result<&mut Prepared> {
        if !self.prepared.contains_key(convolution) {
            if self.prepared.len() == MOST_PREPARED {
                self.prepared.clear();
            }
            self.prepared.insert(convolution.clone(), Prepared::new(self.raw, convolution)?);
        }
        Ok(self.prepared.get_mut(convolution).expect("it was just put there"))
    }

    /// Says whether a solution worked. One that fails is not tried again: a build of MIOpen can lack its kernels.
    pub fn run(
        &mut self,
        work: &Work,
        convolution: &Convolution,
        views: &[View; 3],
        workspace: (u64, usize),
    ) -> Result<bool> {
        let handle = self.raw;
        if self.stream != work.queue.hip_stream() {
            // SAFETY: the handle is live, and the driver keeps the stream alive.
            unsafe { miopenSetStream(handle, hipStream_t(work.queue.hip_stream())) }?;
            self.stream = work.queue.hip_stream();
        }
        let Prepared { tensors: [x_layout, w_layout, y_layout], window, ref mut solutions, .. } =
            *self.prepare(convolution)?;
        let ([x, w, y], mut index) = (views.each_ref().map(|view| view.address as *mut c_void), 0);
        while let Some(&miopenConvSolution_t { workspace_size: bytes, solution_id: id, .. }) = solutions.get(index) {
            let space = match workspace {
                _ if bytes == 0 => Ok(0),
                (start @ 1.., size) if size >= bytes && start.is_multiple_of(16) => Ok(start),
                _ => work.take(bytes),
            };
            let Ok(space) = space.map(|start| start as *mut c_void) else {
                index += 1;
                continue;
            };
            // SAFETY: the descriptors are live, and describe the views.
            let outcome = unsafe {
                match convolution.direction {
                    Direction::Forward => miopenConvolutionForwardImmediate(
                        handle, w_layout, w, x_layout, x, window, y_layout, y, space, bytes, id,
                    ),
                    Direction::BackwardData => miopenConvolutionBackwardDataImmediate(
                        handle, y_layout, y, w_layout, w, window, x_layout, x, space, bytes, id,
                    ),
                    Direction::BackwardFilter => miopenConvolutionBackwardWeightsImmediate(
                        handle, y_layout, y, x_layout, x, window, w_layout, w, space, bytes, id,
                    ),
                }
            };
            match outcome {
                Ok(()) => return Ok(true),
                Err(error) => {
                    log::info!("MIOpen's solution {} is given up: {error}", solutions.remove(index).solution_id)
                }
            }
        }
        static WARNED: Once = Once::new();
        WARNED.call_once(|| {
            log::warn!(
                "MIOpen could not run a convolution, so a far slower kernel does. \
                 On Debian, MIOpen needs the package libamdhip64-dev to compile its kernels."
            );
        });
        Ok(false)
    }
}
