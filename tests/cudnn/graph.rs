//! Convolutions through the backend API, in the order of calls of NVIDIA's C++ front end.

use crate::convolution::*;
use crate::support::*;

const CHILD: u32 = CUDNN_TYPE_BACKEND_DESCRIPTOR;
const INT: u32 = CUDNN_TYPE_INT64;

/// A name, a type and elements. Those narrower than 64 bits come one at a time.
type Attribute = (u32, u32, Vec<u64>);

fn wide(values: &[usize]) -> Vec<u64> {
    values.iter().map(|&value| value as u64).collect()
}

/// Destroys the descriptors that it takes in, since cuhip's new one must not need them.
fn try_build(kind: u32, attributes: &[Attribute]) -> Result<u64, u32> {
    let descriptor = written!("BackendCreateDescriptor", kind);
    for (name, ty, elements) in attributes {
        run!("BackendSetAttribute", descriptor, *name, *ty, elements.len(), elements.as_ptr() as u64);
        elements
            .iter()
            .filter(|_| *ty == CHILD && is_cuhip())
            .for_each(|&child| run!("BackendDestroyDescriptor", child));
    }
    match attempt!("BackendFinalize", descriptor) {
        CUDNN_STATUS_SUCCESS => Ok(descriptor),
        status => Err(status),
    }
}

fn build(kind: u32, attributes: &[Attribute]) -> Vec<u64> {
    vec![try_build(kind, attributes).unwrap()]
}

/// Reads an attribute into `elements`, and gives their number.
fn read(descriptor: u64, name: u32, ty: u32, elements: &mut [u64]) -> usize {
    let mut count = 0_usize;
    run!(
        "BackendGetAttribute",
        descriptor,
        name,
        ty,
        elements.len(),
        &raw mut count as u64,
        elements.as_mut_ptr() as u64
    );
    count
}

/// Its address is its id, unless it is given that of a virtual one.
fn tensor(tensor: &Tensor, virtual_id: Option<u64>) -> Vec<u64> {
    build(
        CUDNN_BACKEND_TENSOR_DESCRIPTOR,
        &[
            (CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, vec![data_type(tensor.array.kind).into()]),
            (CUDNN_ATTR_TENSOR_DIMENSIONS, INT, wide(&tensor.sizes)),
            (CUDNN_ATTR_TENSOR_STRIDES, INT, wide(&tensor.strides)),
            (CUDNN_ATTR_TENSOR_UNIQUE_ID, INT, vec![virtual_id.unwrap_or(tensor.array.address)]),
            (CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, INT, vec![16]),
            (CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, vec![virtual_id.is_some().into()]),
        ],
    )
}

#[rustfmt::skip]
const OPERATIONS: [[u32; 7]; 3] = [
    [
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
    ],
    [
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
    ],
    [
        CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
    ],
];

fn convolution(problem: &Problem, direction: usize, factors: [f64; 2], virtual_y: Option<u64>) -> Vec<u64> {
    let (shape, [kind, alpha, beta, window, x, w, y]) = (problem.shape, OPERATIONS[direction]);
    let described = build(
        CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
        &[
            (CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, vec![CUDNN_DATA_FLOAT.into()]),
            (CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, vec![shape.mode.into()]),
            (CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, INT, wide(&[shape.strides.len()])),
            (CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, INT, wide(shape.padding[0])),
            (CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, INT, wide(shape.padding[1])),
            (CUDNN_ATTR_CONVOLUTION_DILATIONS, INT, wide(shape.dilations)),
            (CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, INT, wide(shape.strides)),
        ],
    );
    build(
        kind,
        &[
            (x, CHILD, tensor(&problem.tensors[0], None)),
            (w, CHILD, tensor(&problem.tensors[1], None)),
            (y, CHILD, tensor(&problem.tensors[2], virtual_y)),
            (window, CHILD, described),
            (alpha, CUDNN_TYPE_FLOAT, vec![(factors[0] as f32).to_bits().into()]),
            (beta, CUDNN_TYPE_DOUBLE, vec![factors[1].to_bits()]),
        ],
    )
}

fn pointwise(mode: u32, settings: &[Attribute], x: Vec<u64>, y: Vec<u64>, more: &[Attribute]) -> Vec<u64> {
    let mode = [(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, vec![mode.into()])];
    let common = [
        (
            CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
            CHILD,
            build(CUDNN_BACKEND_POINTWISE_DESCRIPTOR, &[&mode, settings].concat()),
        ),
        (CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CHILD, x),
        (CUDNN_ATTR_OPERATION_POINTWISE_YDESC, CHILD, y),
    ];
    build(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, &[&common, more].concat())
}

fn graph(handle: u64, operations: Vec<u64>) -> Result<u64, u32> {
    let attributes = [
        (CUDNN_ATTR_OPERATIONGRAPH_OPS, CHILD, operations),
        (CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, vec![handle]),
    ];
    try_build(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, &attributes)
}

/// Runs the first engine that is deterministic, or the first that is not.
fn execute(handle: u64, operations: Vec<u64>, tensors: &[&Tensor], is_deterministic: bool) -> u32 {
    let heuristics = build(
        CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
        &[
            (CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CHILD, vec![graph(handle, operations).unwrap()]),
            (CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, vec![CUDNN_HEUR_MODE_INSTANT.into()]),
        ],
    )[0];
    let count = read(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, CHILD, &mut []);
    let mut results: Vec<_> =
        (0..count).map(|_| written!("BackendCreateDescriptor", CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)).collect();
    assert_eq!(read(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, CHILD, &mut results), count);
    results.retain(|&configuration| {
        let (mut engine, mut note) = ([written!("BackendCreateDescriptor", CUDNN_BACKEND_ENGINE_DESCRIPTOR)], [0]);
        read(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CHILD, &mut engine);
        read(engine[0], CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, &mut note);
        (note[0] as u32 != CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) == is_deterministic || !is_cuhip()
    });
    let plan = build(
        CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
        &[(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CHILD, vec![results[0]])],
    )[0];
    let (mut bytes, addresses) = ([0], tensors.iter().map(|tensor| tensor.array.address).collect::<Vec<_>>());
    read(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, INT, &mut bytes);
    let pack = build(
        CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
        &[
            (CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses.clone()),
            (CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, INT, addresses),
            (CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, vec![space(bytes[0])]),
        ],
    );
    attempt!("BackendExecute", handle, plan, pack[0])
}

#[test]
fn each_direction_runs_with_each_engine_and_with_uneven_padding() {
    let (_gpu, handle) = start();
    let uneven = Shape { padding: [&[0], &[3]], ..LINE };
    for (shape, factors, is_deterministic) in
        [(POINT, [1.0, 0.0], false), (POINT, [2.0, 3.0], true), (uneven, [1.0, 0.0], false)]
    {
        for direction in 0..3 {
            let problem = Problem::new(S, shape, CUDNN_TENSOR_NCHW);
            ok!(execute(
                handle,
                convolution(&problem, direction, factors, None),
                &problem.tensors.each_ref(),
                is_deterministic
            ));
            problem.tensors[direction].expect_blend(&problem.expected(direction), factors);
        }
    }
}

#[test]
fn a_sum_and_a_clipped_relu_follow_in_any_order() {
    let ((_gpu, handle), problem) = (start(), Problem::new(S, POINT, CUDNN_TENSOR_NCHW));
    let ([x, w, y], bias) = (&problem.tensors, Tensor::some(S, &[1, 3, 1, 1]));
    let real = |name, value: f64| (name, CUDNN_TYPE_DOUBLE, vec![value.to_bits()]);
    let clips =
        [real(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, 6.0), real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0.25)];
    let relu = pointwise(CUDNN_POINTWISE_RELU_FWD, &clips, tensor(y, Some(2)), tensor(y, None), &[]);
    let second = [
        (CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CHILD, tensor(y, Some(1))),
        real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 0.5),
    ];
    let sum = pointwise(CUDNN_POINTWISE_ADD, &[], tensor(&bias, None), tensor(y, Some(2)), &second);
    ok!(execute(
        handle,
        [relu, convolution(&problem, FORWARD, [1.0, 0.0], Some(1)), sum].concat(),
        &[x, w, y, &bias],
        true
    ));
    let sums = problem.expected(FORWARD).into_iter().enumerate().map(|(at, sum)| sum / 2.0 + bias.values[at / 25 % 3]);
    y.expect(sums.map(|sum| if sum < 0.0 { sum / 4.0 } else { sum.min(6.0) }));
}

#[test]
fn other_graphs_and_bad_descriptors_are_refused() {
    only_if!(is_cuhip(), "cuhip");
    let ((_gpu, handle), problem) = (start(), Problem::new(D, POINT, CUDNN_TENSOR_NCHW));
    let ([x, w, y], first) = (&problem.tensors, |id| convolution(&problem, FORWARD, [1.0, 0.0], id));
    let tanh = pointwise(CUDNN_POINTWISE_TANH_FWD, &[], tensor(y, Some(1)), tensor(y, None), &[]);
    for operations in [[first(Some(1)), tanh].concat(), first(Some(1)), [first(None), first(None)].concat()] {
        assert_eq!(graph(handle, operations), Err(CUDNN_STATUS_NOT_SUPPORTED_GRAPH_PATTERN));
    }
    assert_eq!(execute(handle, first(None), &[x, w], true), CUDNN_STATUS_BAD_PARAM);
    assert_eq!(try_build(CUDNN_BACKEND_TENSOR_DESCRIPTOR, &[]), Err(CUDNN_STATUS_BAD_PARAM));

    let (open, done, word) = (
        written!("BackendCreateDescriptor", CUDNN_BACKEND_TENSOR_DESCRIPTOR),
        tensor(x, None)[0],
        Array::of(I64, &[1.0]),
    );
    let statuses = [
        (attempt!("BackendCreateDescriptor", CUDNN_BACKEND_MATMUL_DESCRIPTOR, word), CUDNN_STATUS_NOT_SUPPORTED),
        (
            attempt!("BackendSetAttribute", open, CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC, CHILD, 1, word),
            CUDNN_STATUS_NOT_SUPPORTED,
        ),
        (
            attempt!("BackendSetAttribute", open, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_FLOAT, 1, word),
            CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE,
        ),
        (attempt!("BackendSetAttribute", open, CUDNN_ATTR_TENSOR_STRIDES, INT, -1_i64, word), CUDNN_STATUS_BAD_PARAM),
        (attempt!("BackendSetAttribute", done, CUDNN_ATTR_TENSOR_UNIQUE_ID, INT, 1, word), CUDNN_STATUS_BAD_PARAM),
        (
            attempt!("BackendGetAttribute", open, CUDNN_ATTR_TENSOR_UNIQUE_ID, INT, 1, 0, word),
            CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED,
        ),
        (attempt!("BackendExecute", handle, done, done), CUDNN_STATUS_BAD_PARAM),
    ];
    assert_eq!(statuses.map(|(got, _)| got), statuses.map(|(_, expected)| expected));
    y.expect(y.values.clone());
}
