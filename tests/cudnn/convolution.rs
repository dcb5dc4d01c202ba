//! Convolutions through the older API.

use crate::support::*;

/// In the order of their results among x, w and y.
pub const DIRECTIONS: [&str; 3] = ["BackwardData", "BackwardFilter", "Forward"];
pub const FORWARD: usize = 2;

#[derive(Clone, Copy)]
pub struct Shape {
    pub x: &'static [usize],
    pub w: &'static [usize],
    pub padding: [&'static [usize]; 2],
    pub strides: &'static [usize],
    pub dilations: &'static [usize],
    pub mode: cudnnConvolutionMode_t,
}

/// With two groups, and a last column that the filter does not reach.
pub const PLANE: Shape = Shape {
    x: &[2, 4, 5, 5],
    w: &[6, 2, 3, 2],
    padding: [&[1, 0]; 2],
    strides: &[1, 2],
    dilations: &[2, 1],
    mode: CUDNN_CROSS_CORRELATION,
};
/// MIOpen compiles nothing for it.
pub const POINT: Shape =
    Shape { w: &[3, 4, 1, 1], padding: [&[0, 0]; 2], strides: &[1, 1], dilations: &[1, 1], ..PLANE };
pub const LINE: Shape =
    Shape { x: &[2, 2, 7], w: &[3, 2, 3], padding: [&[2]; 2], strides: &[2], dilations: &[1], ..PLANE };
const SOLID: Shape = Shape {
    x: &[1, 2, 3, 4, 3],
    w: &[2, 2, 2, 3, 1],
    padding: [&[0, 1, 0]; 2],
    strides: &[1, 2, 1],
    dilations: &[1; 3],
    ..PLANE
};

pub struct Problem {
    pub shape: Shape,
    pub tensors: [Tensor; 3],
    pub filter: u64,
    pub window: u64,
}

impl Problem {
    pub fn new(kind: Kind, shape: Shape, format: cudnnTensorFormat_t) -> Self {
        let Shape { x, w, padding: [before, after], strides, dilations, mode } = shape;
        let size = |a: usize| (x[a + 2] + before[a] + after[a] - (w[a + 2] - 1) * dilations[a] - 1) / strides[a] + 1;
        let y: Vec<_> = [x[0], w[0]].into_iter().chain((0..strides.len()).map(size)).collect();
        let (filter, window) = (written!("CreateFilterDescriptor"), written!("CreateConvolutionDescriptor"));
        run!("SetFilterNdDescriptor", filter, data_type(kind), format, w.len(), ints(w));
        // Without TF32.
        run!("SetConvolutionMathType", window, CUDNN_FMA_MATH);
        run!("SetConvolutionGroupCount", window, x[1] / w[1]);
        run!(
            "SetConvolutionNdDescriptor",
            window,
            strides.len(),
            ints(before),
            ints(strides),
            ints(dilations),
            mode,
            data_type(widened(kind))
        );
        Self { shape, tensors: [x, w, &y].map(|sizes| Tensor::new(kind, sizes, format, 1.0)), filter, window }
    }

    /// Each direction is a sum over the same triples of elements.
    pub fn expected(&self, direction: usize) -> Vec<f64> {
        let (Shape { padding: [before, _], strides, dilations, mode, .. }, [x, w, y]) = (self.shape, &self.tensors);
        let mut results = vec![0.0; self.tensors[direction].values.len()];
        for out in indices(&y.sizes) {
            for tap in indices(&w.sizes).into_iter().filter(|tap| tap[0] == out[1]) {
                let group = out[1] / (w.sizes[0] / (x.sizes[1] / w.sizes[1]));
                let along =
                    |a: usize| if mode == CUDNN_CONVOLUTION { w.sizes[a + 2] - 1 - tap[a + 2] } else { tap[a + 2] };
                let place = (0..strides.len())
                    .map(|a| (out[a + 2] * strides[a] + along(a) * dilations[a]).wrapping_sub(before[a]));
                let input: Vec<_> = [out[0], group * w.sizes[1] + tap[1]].into_iter().chain(place).collect();
                if input.iter().zip(&x.sizes).all(|(index, size)| index < size) {
                    let at = [position(&input, &x.sizes), position(&tap, &w.sizes), position(&out, &y.sizes)];
                    let others = (0..3).filter(|&other| other != direction);
                    results[at[direction]] +=
                        others.map(|other| self.tensors[other].values[at[other]]).product::<f64>();
                }
            }
        }
        results
    }

    /// Each descriptor with its memory, as the functions of a direction take them: the result is last.
    fn ordered(&self, direction: usize) -> [(u64, u64); 3] {
        let layout = |index: usize| if index == 1 { self.filter } else { self.tensors[index].layout };
        [[1, 2, 0], [0, 2, 1], [0, 1, 2]][direction].map(|index| (layout(index), self.tensors[index].array.address))
    }

    pub fn start(
        &self,
        handle: u64,
        direction: usize,
        algorithm: u32,
        factors: [f64; 2],
        (space, bytes): (u64, usize),
    ) -> u32 {
        let (name, [a, b, out]) = (DIRECTIONS[direction], self.ordered(direction));
        let [alpha, beta] = factors.map(|value| factor(self.tensors[0].array.kind, value));
        attempt!(
            "Convolution{name}",
            handle,
            alpha,
            a.0,
            a.1,
            b.0,
            b.1,
            self.window,
            algorithm,
            space,
            bytes,
            beta,
            out.0,
            out.1
        )
    }

    pub fn start_forward(&self, handle: u64) -> u32 {
        self.start(handle, FORWARD, 1, [1.0, 0.0], optional_workspace())
    }

    #[track_caller]
    pub fn expect_forward(&self) {
        self.tensors[FORWARD].expect(self.expected(FORWARD));
    }
}

fn check(kind: Kind, shape: Shape, format: cudnnTensorFormat_t, factors: [f64; 2]) {
    let (_gpu, handle) = start();
    for (direction, name) in DIRECTIONS.iter().enumerate() {
        let problem = Problem::new(kind, shape, format);
        let [a, b, out] = problem.ordered(direction);
        let bytes = written!("GetConvolution{name}WorkspaceSize", handle, a.0, b.0, problem.window, out.0, 0);
        ok!(problem.start(handle, direction, 0, factors, (space(bytes), bytes as usize)));
        problem.tensors[direction].expect_blend(&problem.expected(direction), factors);
    }
    run!("Destroy", handle);
}

#[test]
fn miopen_runs_each_direction_with_groups_strides_and_dilations() {
    let run = isolated(&[("CUHIP_LOG", "info")], || {
        check(S, PLANE, CUDNN_TENSOR_NCHW, [1.0, 0.0]);
        check(S, Shape { mode: CUDNN_CONVOLUTION, ..PLANE }, CUDNN_TENSOR_NHWC, [2.0, -0.5]);
    });
    assert!(!run.stderr.contains("MIOpen"), "{}", run.stderr);
}

#[test]
fn doubles_work_in_one_to_three_dimensions() {
    // NVIDIA's older API needs two.
    let shapes = [LINE, PLANE, SOLID].into_iter().skip(usize::from(!is_cuhip()));
    shapes.for_each(|shape| check(D, shape, CUDNN_TENSOR_NCHW, [1.0, 0.0]));
}

#[test]
fn narrow_floats_work() {
    [H, T].into_iter().for_each(|kind| check(kind, POINT, CUDNN_TENSOR_NCHW, [1.0, 0.0]));
}

#[test]
#[ignore = "slow"]
fn miopen_runs_other_ranks_and_types() {
    for (kind, shape) in [(S, LINE), (S, SOLID), (H, PLANE), (T, PLANE)] {
        check(kind, shape, CUDNN_TENSOR_NCHW, [1.0, 0.0]);
    }
}

#[test]
fn a_narrow_gradient_is_rounded_once_however_large_the_batch() {
    // Adding 1 to 256 changes nothing in this type.
    let (_gpu, handle) = start();
    let problem = Problem::new(T, Shape { x: &[4, 1, 1, 1], w: &[1; 4], ..POINT }, CUDNN_TENSOR_NCHW);
    let ([x, w, y], values) = (&problem.tensors, on_device(T, &[16.0, 1.0, 1.0, 0.0]));
    [x, y].iter().for_each(|tensor| ok!(cuMemcpyDtoD_v2(tensor.array.address, values.address, 4 * T.bytes())));
    ok!(problem.start(handle, 1, 1, [1.0, 0.0], optional_workspace()));
    assert_eq!(w.read(), [258.0]);
}

#[test]
fn each_way_to_choose_offers_a_deterministic_algorithm_that_works() {
    let (_gpu, handle) = start();
    for (direction, name) in DIRECTIONS.iter().enumerate() {
        let problem = Problem::new(S, POINT, CUDNN_TENSOR_NCHW);
        let ([a, b, out], window) = (problem.ordered(direction), problem.window);
        let room = written!("GetConvolution{name}AlgorithmMaxCount", handle) as usize;
        let (mut lists, mut counts) =
            ([(); 3].map(|()| vec![cudnnConvolutionFwdAlgoPerf_t::default(); room]), [0_i32; 3]);
        let (list, count) =
            (lists.each_mut().map(|it| it.as_mut_ptr() as u64), counts.each_mut().map(|it| &raw mut *it as u64));
        run!("GetConvolution{name}Algorithm_v7", handle, a.0, b.0, window, out.0, room, count[0], list[0]);
        run!("FindConvolution{name}Algorithm", handle, a.0, b.0, window, out.0, room, count[1], list[1]);
        run!(
            "FindConvolution{name}AlgorithmEx",
            handle,
            a.0,
            a.1,
            b.0,
            b.1,
            window,
            out.0,
            out.1,
            room,
            count[2],
            list[2],
            0,
            0
        );
        for (list, count) in lists.iter().zip(counts) {
            let found = list[..count as usize].iter().find(|it| it.determinism == CUDNN_DETERMINISTIC).unwrap();
            ok!(problem.start(handle, direction, found.algo, [1.0, 0.0], (space(found.memory as u64), found.memory)));
            problem.tensors[direction].expect(problem.expected(direction));
        }
    }
}

#[test]
fn a_bias_is_added_fused_and_differentiated() {
    let ((_gpu, handle), problem) = (start(), Problem::new(S, POINT, CUDNN_TENSOR_NCHW));
    let ([x, w, y], [one, two, zero]) = (&problem.tensors, [1.0, 2.0, 0.0].map(|value| factor(S, value)));
    let (z, bias, (work, bytes)) = (Tensor::some(S, &y.sizes), Tensor::some(S, &[1, 3, 1, 1]), optional_workspace());
    let (spread, relu) = (|index: usize| bias.values[index / 25 % 3], get!(cudnnCreateActivationDescriptor(_)));
    ok!(cudnnSetActivationDescriptor(relu, CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0.0));
    #[rustfmt::skip]
    run!(
        "ConvolutionBiasActivationForward", handle, one, x.layout, x.array, problem.filter, w.array, problem.window, 1, work, bytes,
        two, z.layout, z.array, bias.layout, bias.array, relu.0, y.layout, y.array
    );
    y.expect(
        problem.expected(FORWARD).iter().enumerate().map(|(at, sum)| (sum + 2.0 * z.values[at] + spread(at)).max(0.0)),
    );
    ok!(cudnnDestroyActivationDescriptor(relu));

    let z = Tensor::new(S, &y.sizes, CUDNN_TENSOR_NHWC, 1.0);
    run!("TransformTensor", handle, one, z.layout, z.array, zero, y.layout, y.array);
    run!("AddTensor", handle, two, bias.layout, bias.array, one, y.layout, y.array);
    y.expect(z.values.iter().enumerate().map(|(at, z)| z + 2.0 * spread(at)));
    run!("ConvolutionBackwardBias", handle, two, z.layout, z.array, one, bias.layout, bias.array);
    let sum = |channel| z.values.chunks(25).skip(channel).step_by(3).flatten().sum();
    bias.expect_blend(&[0, 1, 2].map(sum), [2.0, 1.0]);
}
