//! Copies between layouts and types, with what may follow a convolution on the way.

use crate::descriptor::{Descriptor, describes};
use crate::handle;
use crate::kernel::{Cell, Kernel, Real};
use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Relu {
    pub lower: f64,
    pub upper: f64,
    /// Below `lower`.
    pub slope: f64,
    pub keeps_nan: bool,
}

/// What happens to each value. `T` stands for a further tensor.
#[derive(Clone)]
pub enum Step<T> {
    Scale(f64),
    /// Adds a multiple of the tensor, which is not read if that is 0.
    Add(f64, T),
    Relu(Relu),
}

impl<T> Step<T> {
    pub fn changes_anything(&self) -> bool {
        !matches!(self, Self::Scale(1.0) | Self::Add(0.0, _))
    }
}

/// The steps to `alpha × value + beta × out`.
pub fn blend([alpha, beta]: [f64; 2], out: &View) -> Vec<Step<View>> {
    vec![Step::Scale(alpha), Step::Add(beta, out.clone())]
}

/// The same, inside another kernel.
#[derive(Clone, Copy)]
pub struct Blend(Real, Option<Real>);

impl Blend {
    pub fn new(kernel: &mut Kernel, [alpha, beta]: [f64; 2]) -> Self {
        Self(kernel.real(alpha), kernel.choice(beta != 0.0).then(|| kernel.real(beta)))
    }

    pub fn store(self, out: Cell, value: Real) {
        out.store(self.1.map_or(value * self.0, |beta| value * self.0 + out.load() * beta));
    }
}

pub fn apply(work: &Work, from: &View, steps: &[Step<View>], out: &View) -> Result {
    let mut kernel = Kernel::new(if from.element == F64 { F64 } else { out.element });
    let (mut views, mut operations) = (vec![out, from], Vec::<Box<dyn Fn(Real, &[Cell]) -> Real>>::new());
    for step in steps.iter().filter(|step| step.changes_anything()) {
        operations.push(match step {
            Step::Scale(factor) => {
                let (_, factor) = (kernel.choice(0_u32), kernel.real(*factor));
                Box::new(move |value, _| value * factor)
            }
            Step::Add(factor, other) => {
                let (_, factor, index) = (kernel.choice(1_u32), kernel.real(*factor), views.len());
                views.push(other);
                Box::new(move |value, cells| value + cells[index].load() * factor)
            }
            Step::Relu(relu) => {
                let (_, keeps_nan, leaks) =
                    (kernel.choice(2_u32), kernel.choice(relu.keeps_nan), kernel.choice(relu.slope != 0.0));
                let [lower, upper, slope] = [relu.lower, relu.upper, relu.slope].map(|number| kernel.real(number));
                Box::new(move |value, _| {
                    let value = if keeps_nan { value } else { value.or_unless(value.equals(value), lower) };
                    let low = if leaks { (value - lower) * slope + lower } else { lower };
                    low.or_unless(value.is_below(lower), value.at_most(upper))
                })
            }
        });
    }
    kernel.each_of(work, &views, |cells| {
        cells[0].store(operations.iter().fold(cells[1].load(), |value, operation| operation(value, cells)));
    })
}

pub fn copy(work: &Work, from: &View, out: &View) -> Result {
    if out.is_given() { apply(work, from, &[], out) } else { Ok(()) }
}

/// The view itself if it is absent, or packed and of that type. Otherwise a copy that is.
pub fn packed_as(work: &Work, view: &View, element: Element) -> Result<View> {
    if !view.is_given() || view.element == element && view.is_packed() {
        return Ok(Tensor::packed(element, &view.sizes).at(view.address));
    }
    work.temporary(element, &view.sizes).and_then(|packed| copy(work, view, &packed).map(|()| packed))
}

/// Blends the sums of `from` into `out`, over the dimensions in which that has the size 1.
pub fn add_up(work: &Work, from: &View, factors: [f64; 2], out: &View) -> Result {
    let sums = Kernel::new(from.element).sum(work, &out.sizes, [from], |[cell]| cell.load())?;
    apply(work, &sums, &blend(factors, out), out)
}

/// Both `cudnnAddTensor` and `cudnnTransformTensor`.
///
/// # Safety
/// The factors must be null or valid.
#[rustfmt::skip]
pub unsafe fn add(
    _: &Call, handle: cudnnHandle_t, alpha: *const c_void, x_layout: cudnnTensorDescriptor_t, x: *const c_void,
    beta: *const c_void, y_layout: cudnnTensorDescriptor_t, y: *mut c_void,
) -> Result {
    let (x, y) = (x_layout.get()?.given(x)?, y_layout.get()?.given(y)?);
    require(x.spreads_to(&y.sizes), "the tensors' sizes do not fit together")?;
    // SAFETY: the caller's promise.
    let steps = blend(unsafe { factors(y.element, [alpha, beta]) }?, &y);
    handle::run(handle, &mut |work| apply(work, &x, &steps, &y))
}

describes!(cudnnActivationDescriptor_t, Activation, (cudnnActivationMode_t, cudnnNanPropagation_t, f64));

#[rustfmt::skip]
pub fn set_activation(
    _: &Call, activation: cudnnActivationDescriptor_t, mode: cudnnActivationMode_t, nan: cudnnNanPropagation_t, limit: f64,
) -> Result {
    require(mode <= CUDNN_ACTIVATION_SWISH && nan <= CUDNN_PROPAGATE_NAN, "there is no such mode")?;
    activation.set((mode, nan, limit))
}

pub fn activation_step(activation: cudnnActivationDescriptor_t) -> Result<Step<View>> {
    let (mode, nan, _) = activation.get()?;
    let relu = Relu { lower: 0.0, upper: f64::INFINITY, slope: 0.0, keeps_nan: nan == CUDNN_PROPAGATE_NAN };
    match mode {
        CUDNN_ACTIVATION_IDENTITY => Ok(Step::Scale(1.0)),
        CUDNN_ACTIVATION_RELU => Ok(Step::Relu(relu)),
        _ => Err(Error::unsupported("only ReLU can follow a convolution")),
    }
}
