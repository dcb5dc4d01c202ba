//! Batch normalisation. MIOpen's has no `double`, no strides and no blending, so these kernels are our own.

use crate::descriptor::Descriptor;
use crate::handle;
use crate::kernel::{Kernel, Real};
use crate::pointwise::{self, Blend};
use crate::prelude::*;

type Layout = cudnnTensorDescriptor_t;

/// The sizes of the statistics.
fn kept_sizes(mode: cudnnBatchNormMode_t, x: &Tensor) -> Result<Vec<i64>> {
    require(mode <= CUDNN_BATCHNORM_SPATIAL_PERSISTENT, "there is no such mode")?;
    require((4..=5).contains(&x.sizes.len()), "batch normalisation needs four or five dimensions")?;
    let is_kept = |axis| axis == 1 || axis > 1 && mode == CUDNN_BATCHNORM_PER_ACTIVATION;
    Ok(x.sizes.iter().enumerate().map(|(axis, &size)| if is_kept(axis) { size } else { 1 }).collect())
}

pub fn derive(_: &Call, out: Layout, x: Layout, mode: cudnnBatchNormMode_t) -> Result {
    let x = x.get()?;
    out.set(Tensor::packed(x.element.widened(), &kept_sizes(mode, &x)?))
}

fn check_unfused(operations: cudnnBatchNormOps_t) -> Result {
    support(operations == CUDNN_BATCHNORM_OPS_BN, "batch normalisation cannot be fused with a sum or an activation")
}

/// No workspace or reserve space is needed.
pub fn no_space(_: &Call, handle: cudnnHandle_t, mode: u32, operations: u32, x: Layout, out: Out<usize>) -> Result {
    handle::get(handle).and_then(|_| kept_sizes(mode, &x.get()?)).and(check_unfused(operations))?;
    out.write(0)
}

/// What every call has.
pub struct Batch {
    x: View,
    scale: View,
    epsilon: f64,
}

#[rustfmt::skip]
pub fn batch(
    _: &Call, mode: cudnnBatchNormMode_t, x_layout: Layout, x: *const c_void, layout: Layout, scale: *const c_void, epsilon: f64,
) -> Result<Batch> {
    let (x, scale) = (x_layout.get()?.given(x)?, layout.get()?.given(scale)?);
    require(scale.sizes == kept_sizes(mode, &x)?, "the scale's sizes do not fit the input and the mode")?;
    require(scale.element == x.element.widened(), "the scale's type does not fit the input's")?;
    require(epsilon >= 0.0, "epsilon is negative").map(|()| Batch { x, scale, epsilon })
}

impl Batch {
    /// The number of values behind each statistic.
    fn members(&self) -> f64 {
        (self.x.count() / self.scale.count()) as f64
    }

    fn like_x(&self, layout: Layout, pointer: *const c_void) -> Result<View> {
        let view = layout.get()?.given(pointer)?;
        require(view.sizes == self.x.sizes && view.element == self.x.element, "the tensors' sizes or types differ")?;
        Ok(view)
    }

    /// Two statistics that the program may leave out together.
    fn pair(&self, pointers: [*const c_void; 2]) -> Result<[View; 2]> {
        require(pointers[0].is_null() == pointers[1].is_null(), "only one of a mean and a variance is given")?;
        Ok(pointers.map(|pointer| self.scale.at(pointer as u64)))
    }

    /// Gives the mean and the inverse of the deviation, and updates `running`. The variance takes a second pass, since
    /// one from the sum of squares is lost when the mean is large.
    fn measure(&self, work: &Work, [mean_so_far, variance_so_far]: &[View; 2], momentum: f64) -> Result<[View; 2]> {
        let (Self { x, scale, epsilon }, members) = (self, self.members());
        let mean = Kernel::new(x.element).sum(work, &scale.sizes, [x], |[x]| x.load())?;
        let mut kernel = Kernel::new(x.element);
        let count = kernel.real(members);
        let spread = kernel.sum(work, &scale.sizes, [x, &mean], |[x, sum]| {
            let distance = x.load() - sum.load() / count;
            distance * distance
        })?;

        let mut kernel = Kernel::new(x.element);
        let [count, freedom, epsilon] = [members, (members - 1.0).max(1.0), *epsilon].map(|it| kernel.real(it));
        let update = Blend::new(&mut kernel, [momentum, 1.0 - momentum]);
        kernel.each(
            work,
            [&mean, &spread, mean_so_far, variance_so_far],
            |[mean, spread, old_mean, old_variance]| {
                let (average, squares) = (mean.load() / count, spread.load());
                update.store(old_mean, average);
                update.store(old_variance, squares / freedom);
                mean.store(average);
                spread.store(Real::from(1.0) / (squares / count + epsilon).sqrt());
            },
        )?;
        Ok([mean, spread])
    }

    fn normalise(&self, work: &Work, [mean, inverse]: &[View; 2], output: &Output) -> Result {
        let mut kernel = Kernel::new(self.x.element);
        let blend = Blend::new(&mut kernel, output.factors);
        kernel.each(work, [&output.y, &self.x, mean, inverse, &self.scale, &output.bias], |[y, inputs @ ..]| {
            let [x, mean, inverse, scale, bias] = inputs.map(|cell| cell.load());
            blend.store(y, (x - mean) * inverse * scale + bias);
        })
    }
}

struct Output {
    y: View,
    bias: View,
    factors: [f64; 2],
}

impl Output {
    /// # Safety
    /// The factors must be null or valid.
    unsafe fn new(
        batch: &Batch,
        blend: [*const c_void; 2],
        layout: Layout,
        y: *mut c_void,
        bias: *const c_void,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let factors = unsafe { factors(batch.x.element, blend) }?;
        Ok(Self { y: batch.like_x(layout, y)?, bias: batch.scale.given(bias)?, factors })
    }
}

/// # Safety
/// The factors must be null or valid.
#[rustfmt::skip]
pub unsafe fn infer(
    _: &Call, handle: cudnnHandle_t, batch: Result<Batch>, alpha: *const c_void, beta: *const c_void,
    y_layout: Layout, y: *mut c_void, bias: *const c_void, mean: *const c_void, variance: *const c_void,
) -> Result {
    let batch = batch?;
    // SAFETY: the caller's promise.
    let output = unsafe { Output::new(&batch, [alpha, beta], y_layout, y, bias) }?;
    let (mean, variance) = (batch.scale.given(mean)?, batch.scale.given(variance)?);
    handle::run(handle, &mut |work| {
        let (inverse, mut kernel) = (work.temporary(mean.element, &mean.sizes)?, Kernel::new(mean.element));
        let epsilon = kernel.real(batch.epsilon);
        kernel.each(work, [&inverse, &variance], |[inverse, variance]| {
            inverse.store(Real::from(1.0) / (variance.load() + epsilon).sqrt());
        })?;
        batch.normalise(work, &[mean.clone(), inverse], &output)
    })
}

/// # Safety
/// The factors must be null or valid.
#[rustfmt::skip]
pub unsafe fn train(
    _: &Call, handle: cudnnHandle_t, batch: Result<Batch>, alpha: *const c_void, beta: *const c_void,
    y_layout: Layout, y: *mut c_void, bias: *const c_void, momentum: f64, running_mean: *mut c_void, running_variance: *mut c_void,
    saved_mean: *mut c_void, saved_inverse: *mut c_void, operations: cudnnBatchNormOps_t,
) -> Result {
    let batch = batch?;
    check_unfused(operations)?;
    // SAFETY: the caller's promise.
    let output = unsafe { Output::new(&batch, [alpha, beta], y_layout, y, bias) }?;
    let (running, saved) = (batch.pair([running_mean, running_variance])?, batch.pair([saved_mean, saved_inverse])?);
    handle::run(handle, &mut |work| {
        let statistics = batch.measure(work, &running, momentum)?;
        statistics.iter().zip(&saved).try_for_each(|(from, to)| pointwise::copy(work, from, to))?;
        batch.normalise(work, &statistics, &output)
    })
}

/// # Safety
/// The factors must be null or valid.
#[rustfmt::skip]
pub unsafe fn backward(
    _: &Call, handle: cudnnHandle_t, batch: Result<Batch>,
    alpha: *const c_void, beta: *const c_void, parameter_alpha: *const c_void, parameter_beta: *const c_void,
    dy_layout: Layout, dy: *const c_void, dx_layout: Layout, dx: *mut c_void, d_scale: *mut c_void, d_bias: *mut c_void,
    saved_mean: *const c_void, saved_inverse: *const c_void, operations: cudnnBatchNormOps_t,
) -> Result {
    let batch = batch?;
    check_unfused(operations)?;
    let Batch { x, scale, .. } = &batch;
    // SAFETY: the caller's promise.
    let [alpha, beta, parameter_factors @ ..] = unsafe { factors(x.element, [alpha, beta, parameter_alpha, parameter_beta]) }?;
    let (dy, dx, saved) = (batch.like_x(dy_layout, dy)?, batch.like_x(dx_layout, dx)?, batch.pair([saved_mean, saved_inverse])?);
    let (d_scale, d_bias) = (scale.given(d_scale)?, scale.given(d_bias)?);
    handle::run(handle, &mut |work| {
        let [mean, inverse] = &if saved[0].is_given() { saved.clone() } else { batch.measure(work, &saved, 0.0)? };
        let sum = Kernel::new(x.element).sum(work, &scale.sizes, [&dy], |[dy]| dy.load())?;
        let weighted = Kernel::new(x.element).sum(work, &scale.sizes, [&dy, x, mean, inverse], |cells| {
            let [dy, x, mean, inverse] = cells.map(|cell| cell.load());
            (x - mean) * inverse * dy
        })?;

        let mut kernel = Kernel::new(x.element);
        let (share, blend) = (kernel.real(1.0 / batch.members()), Blend::new(&mut kernel, [alpha, beta]));
        kernel.each(work, [&dx, &dy, x, mean, inverse, scale, &sum, &weighted], |[dx, inputs @ ..]| {
            let [dy, x, mean, inverse, scale, sum, weighted] = inputs.map(|cell| cell.load());
            blend.store(dx, (dy - ((x - mean) * inverse * weighted + sum) * share) * inverse * scale);
        })?;
        [(&weighted, &d_scale), (&sum, &d_bias)]
            .into_iter()
            .try_for_each(|(from, to)| pointwise::apply(work, from, &pointwise::blend(parameter_factors, to), to))
    })
}
