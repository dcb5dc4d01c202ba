//! rocFFT's plans for one shape on one GPU.
//!
//! rocFFT fixes the direction and the placement in a plan, and cuFFT does not. All are made at once, since making one
//! compiles kernels and waits for the GPU.

use cuhip_bridge::{Place, Queue};

use crate::kernels;
use crate::prelude::*;
use crate::shape::{Domain, Precision, Shape, Side};

#[derive(Clone, Copy, PartialEq)]
struct Variant {
    operation: rocfft_transform_type,
    is_in_place: bool,
}

pub struct Transform {
    pub shape: Shape,
    pub work_bytes: usize,
    place: Place,
    plans: Vec<(Variant, rocfft_plan)>,
    /// It carries the stream and the work area to rocFFT.
    execution: rocfft_execution_info,
}

/// Forward first.
fn operations(domain: Domain) -> &'static [rocfft_transform_type] {
    match domain {
        Domain::Complex => &[rocfft_transform_type_complex_forward, rocfft_transform_type_complex_inverse],
        Domain::FromReal => &[rocfft_transform_type_real_forward],
        Domain::ToReal => &[rocfft_transform_type_real_inverse],
    }
}

fn plan(shape: &Shape, Variant { operation, is_in_place }: Variant) -> Result<rocfft_plan> {
    let (input_type, output_type) = match shape.kind.0 {
        Domain::Complex => (rocfft_array_type_complex_interleaved, rocfft_array_type_complex_interleaved),
        Domain::FromReal => (rocfft_array_type_real, rocfft_array_type_hermitian_interleaved),
        Domain::ToReal => (rocfft_array_type_hermitian_interleaved, rocfft_array_type_real),
    };
    let precision = match shape.kind.1 {
        Precision::Half => rocfft_precision_half,
        Precision::Single => rocfft_precision_single,
        Precision::Double => rocfft_precision_double,
    };
    let placement = if is_in_place { rocfft_placement_inplace } else { rocfft_placement_notinplace };
    let [input, output] = [Side::Input, Side::Output].map(|side| shape.layout(side, is_in_place));
    let (rank, lengths, no_offsets) = (shape.lengths.len(), shape.lengths.as_ptr(), std::ptr::null());
    let (mut description, mut plan) = Default::default();
    // SAFETY: the outputs are valid to write, each list has `rank` numbers, and the plan copies the description.
    unsafe {
        rocfft_plan_description_create(&mut description)?;
        let made = rocfft_plan_description_set_data_layout(
            description,
            input_type,
            output_type,
            no_offsets,
            no_offsets,
            rank,
            input.strides.as_ptr(),
            input.distance,
            rank,
            output.strides.as_ptr(),
            output.distance,
        )
        .and_then(|()| {
            rocfft_plan_create(&mut plan, placement, operation, precision, rank, lengths, shape.batch, description)
        });
        rocfft_plan_description_destroy(description)?;
        // It hands out a plan even when it fails.
        made.map(|()| plan).inspect_err(|_| drop(rocfft_plan_destroy(plan)))
    }
}

/// The address of a copy of the input, in borrowed memory.
///
/// # Safety
/// The input must be as large as the shape needs.
unsafe fn copied(queue: &Queue, shape: &Shape, input: u64) -> Result<u64> {
    const THREADS: u32 = 256;
    const MOST_BLOCKS: usize = 4096;
    let (bytes, unit) = (shape.input_span(), shape.kind.bytes(Side::Input).min(4));
    let (copy, blocks) = (queue.scratch(bytes)?, bytes.div_ceil(unit * THREADS as usize).min(MOST_BLOCKS));
    let (kernel, parameters) = ((include_str!("copy.ptx"), "cuhip_copy"), [copy, input, bytes as u64, unit as u64]);
    // SAFETY: the caller's promise, and the copy is as large.
    unsafe { queue.launch(kernel, [blocks as u32, 1, 1], [THREADS, 1, 1], &parameters) }?;
    Ok(copy)
}

impl Transform {
    pub fn new(place: Place, shape: Shape) -> Result<Self> {
        let placements = [false, true].into_iter().filter(|&is_in_place| !is_in_place || shape.can_be_in_place());
        let each =
            |is_in_place| operations(shape.kind.0).iter().map(move |&operation| Variant { operation, is_in_place });
        let variants: Vec<_> = placements.flat_map(each).collect();
        let mut own = Self { shape, work_bytes: 0, place, plans: Vec::new(), execution: rocfft_execution_info::NULL };
        own.place.prepare(&mut || {
            kernels::cached(&mut || {
                // SAFETY: the output is valid to write.
                unsafe { rocfft_execution_info_create(&mut own.execution) }?;
                variants.iter().try_for_each(|&variant| {
                    let (plan, mut bytes) = (plan(&own.shape, variant)?, 0);
                    own.plans.push((variant, plan));
                    // SAFETY: the plan is live, and the output is valid to write.
                    unsafe { rocfft_plan_get_work_buffer_size(plan, &mut bytes) }?;
                    own.work_bytes = own.work_bytes.max(bytes);
                    Ok(())
                })
            })
        })?;
        Ok(own)
    }

    /// Queues it. A real transform has one direction, whatever is asked for. With no work area it borrows one.
    ///
    /// # Safety
    /// The data and the work area must be as large as the plan needs.
    pub unsafe fn run(&mut self, stream: cudaStream_t, work_area: u64, data: [u64; 2], is_inverse: bool) -> Result {
        let is_aligned =
            |side, address: u64| address != 0 && address.is_multiple_of(self.shape.kind.bytes(side) as u64);
        require(
            is_aligned(Side::Input, data[0]) && is_aligned(Side::Output, data[1]),
            "the data is null or misaligned",
        )?;
        let operations = operations(self.shape.kind.0);
        let operation = operations[if is_inverse { operations.len() - 1 } else { 0 }];
        let is_shared = data[0] == data[1];
        // Those out of place come first, and each operation has one.
        let fits = |variant: Variant| variant.operation == operation && (is_shared || !variant.is_in_place);
        let &(variant, plan) = self.plans.iter().rfind(|it| fits(it.0)).expect("a plan out of place");
        self.place.set_stream(stream);
        self.place.run(&mut |queue| {
            let [mut input, mut output] = data.map(|address| address as *mut c_void);
            // SAFETY: the caller's promise. The plan is live, and the driver keeps the stream alive.
            unsafe {
                if is_shared && !variant.is_in_place {
                    input = copied(queue, &self.shape, data[0])? as _;
                }
                rocfft_execution_info_set_stream(self.execution, queue.hip_stream() as _)?;
                if self.work_bytes != 0 {
                    let start = if work_area == 0 { queue.scratch(self.work_bytes)? } else { work_area };
                    rocfft_execution_info_set_work_buffer(self.execution, start as _, self.work_bytes)?;
                }
                rocfft_execute(plan, &mut input, &mut output, self.execution)
                    .map_err(|it| it.with_code(CUFFT_EXEC_FAILED))
            }
        })
    }
}

impl Drop for Transform {
    fn drop(&mut self) {
        if self.execution == rocfft_execution_info::NULL {
            return;
        }
        // SAFETY: all are live, and this was their owner.
        let outcome = self.place.dispose(&mut || unsafe {
            self.plans.iter().try_for_each(|&(_, plan)| rocfft_plan_destroy(plan))?;
            rocfft_execution_info_destroy(self.execution)
        });
        if let Err(error) = outcome {
            log::info!("a plan could not be freed: {error}");
        }
    }
}
