//! Calls by name, tensors, and gradients on the CPU.

pub use cuhip_testkit::maths::*;
pub use cuhip_testkit::*;

pub use crate::generated::*;

/// The status of a function that takes no float, whose name after `cudnn` is a format string.
macro_rules! attempt {
    ($name:literal $(, $argument:expr)*) => {
        call("cudnn", &format!("cudnn{}", format!($name)), &[$(&$argument),*])
    };
}

/// The same, for a call that must succeed.
macro_rules! run {
    ($name:literal $($rest:tt)*) => { assert_eq!(attempt!($name $($rest)*), CUDNN_STATUS_SUCCESS, $name) };
}

/// Gives what a function writes through its last argument.
macro_rules! written {
    ($name:literal $(, $before:expr)*) => {{
        let mut out = 0_u64;
        run!($name $(, $before)*, &raw mut out as u64);
        out
    }};
}

/// A fresh context and a handle, with the library loaded before the driver starts, as in a program that links it.
pub fn start() -> (Gpu, u64) {
    library_symbol("cudnn", 13, "cudnnCreate");
    (gpu(), written!("Create"))
}

pub fn data_type(kind: Kind) -> cudnnDataType_t {
    match kind {
        D => CUDNN_DATA_DOUBLE,
        H => CUDNN_DATA_HALF,
        T => CUDNN_DATA_BFLOAT16,
        _ => CUDNN_DATA_FLOAT,
    }
}

/// The type of factors and statistics that goes with a tensor's.
pub fn widened(kind: Kind) -> Kind {
    if kind == D { D } else { S }
}

pub fn factor(kind: Kind, value: f64) -> Array {
    Array::of(widened(kind), &[value])
}

pub fn ints(values: &[usize]) -> Array {
    Array::of(I32, &values.iter().map(|&value| value as f64).collect::<Vec<_>>())
}

pub fn reals(values: &[Number]) -> Vec<f64> {
    values.iter().map(|value| value.re).collect()
}

pub fn on_device(kind: Kind, values: &[f64]) -> Array {
    Array::device(kind, &values.iter().map(Number::from).collect::<Vec<_>>())
}

/// Memory for a size that the library has asked for.
pub fn space(bytes: u64) -> u64 {
    get!(cuMemAlloc_v2(_, bytes.max(1) as usize))
}

/// Every combination of indices, the last the quickest.
pub fn indices(sizes: &[usize]) -> Vec<Vec<usize>> {
    sizes.iter().fold(vec![Vec::new()], |all, &size| {
        all.iter().flat_map(|start| (0..size).map(move |index| [&start[..], &[index]].concat())).collect()
    })
}

pub fn position(indices: &[usize], sizes: &[usize]) -> usize {
    indices.iter().zip(sizes).fold(0, |position, (index, size)| position * size + index)
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Asserts that `got` is the gradient of `loss`, by central differences.
#[track_caller]
pub fn expect_gradient(got: &[f64], at: &[f64], tolerance: f64, loss: impl Fn(&[f64]) -> f64) {
    const STEP: f64 = 1e-6;
    assert_eq!(got.len(), at.len());
    for (index, got) in got.iter().enumerate() {
        let [above, below] = [STEP, -STEP].map(|step| {
            let mut moved = at.to_vec();
            moved[index] += step;
            loss(&moved)
        });
        let expected = (above - below) / (2.0 * STEP);
        assert!(
            (got - expected).abs() <= tolerance.max(1e-6) * expected.abs().max(1.0),
            "{index}: {got}, not {expected}"
        );
    }
}

pub struct Tensor {
    pub array: Array,
    pub sizes: Vec<usize>,
    pub strides: Vec<usize>,
    pub layout: u64,
    /// What it held at first, with the last dimension the quickest.
    pub values: Vec<f64>,
}

impl Tensor {
    /// With small whole numbers times `scale`.
    pub fn new(kind: Kind, sizes: &[usize], format: cudnnTensorFormat_t, scale: f64) -> Self {
        let array =
            Array::device(kind, &kind.samples(sizes.iter().product()).iter().map(|it| it * scale).collect::<Vec<_>>());
        let mut order: Vec<_> = (0..sizes.len()).collect();
        order[1..].rotate_left(format as usize);
        let stride =
            |axis| order.iter().skip_while(|&&other| other != axis).skip(1).map(|&other| sizes[other]).product();
        let (strides, layout): (Vec<_>, _) =
            ((0..sizes.len()).map(stride).collect(), written!("CreateTensorDescriptor"));
        run!("SetTensorNdDescriptor", layout, data_type(kind), sizes.len(), ints(sizes), ints(&strides));
        let tensor = Self { array, sizes: sizes.into(), strides, layout, values: Vec::new() };
        Self { values: tensor.in_order(&tensor.array.values), ..tensor }
    }

    pub fn some(kind: Kind, sizes: &[usize]) -> Self {
        Self::new(kind, sizes, CUDNN_TENSOR_NCHW, 1.0)
    }

    fn in_order(&self, stored: &[Number]) -> Vec<f64> {
        let offset =
            |at: &Vec<usize>| at.iter().zip(&self.strides).map(|(index, stride)| index * stride).sum::<usize>();
        indices(&self.sizes).iter().map(|at| stored[offset(at)].re).collect()
    }

    pub fn read(&self) -> Vec<f64> {
        self.in_order(&self.array.read())
    }

    #[track_caller]
    pub fn expect(&self, expected: impl IntoIterator<Item = f64>) {
        let [got, expected] =
            [self.read(), expected.into_iter().collect()].map(|it| it.iter().map(Number::from).collect::<Vec<_>>());
        self.array.kind.assert_close(&got, &expected);
    }

    /// Asserts that it holds `alpha × results + beta × what it held`.
    #[track_caller]
    pub fn expect_blend(&self, results: &[f64], [alpha, beta]: [f64; 2]) {
        self.expect(results.iter().zip(&self.values).map(|(result, old)| alpha * result + beta * old));
    }

    pub fn described(&self) -> cudnnTensorDescriptor_t {
        cudnnTensorDescriptor_t(self.layout)
    }

    pub fn pointer(&self) -> *mut c_void {
        self.array.address as _
    }
}
