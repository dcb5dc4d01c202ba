//! Descriptors, bad arguments, and what the library says about itself.

use std::ffi::CStr;

use crate::convolution::*;
use crate::support::*;

#[test]
fn the_version_and_the_last_error_can_be_read() {
    only_if!(is_cuhip(), "cuhip");
    let (_gpu, mut text) = (start(), [0_u8; 200]);
    let parts = [MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL].map(|part| written!("GetProperty", part) as usize);
    assert_eq!((parts[0], status!(cudnnGetVersion())), (9, parts[0] * 10_000 + parts[1] * 100 + parts[2]));
    assert_eq!(status!(cudnnGetCudartVersion()) / 1000, 12);
    assert_eq!(status!(CStr::from_ptr(cudnnGetErrorString(CUDNN_STATUS_BAD_PARAM))), c"CUDNN_STATUS_BAD_PARAM");
    assert_eq!(attempt!("PoolingForward"), CUDNN_STATUS_NOT_SUPPORTED);
    let [first, second] = [(); 2].map(|()| {
        status!(cudnnGetLastErrorString(text.as_mut_ptr().cast(), text.len()));
        CStr::from_bytes_until_nul(&text).unwrap().to_string_lossy().into_owned()
    });
    assert!(first.contains("Only convolutions") && second.is_empty(), "{first}, then {second}");
}

#[test]
fn descriptors_read_back() {
    let (tensor, filter) = (get!(cudnnCreateTensorDescriptor(_)), get!(cudnnCreateFilterDescriptor(_)));
    let (half, last, mut lists) = (CUDNN_DATA_HALF, CUDNN_TENSOR_NHWC, [[0; 3]; 3]);
    let four = || get!(cudnnGetTensor4dDescriptor(tensor, _, _, _, _, _, _, _, _, _));
    ok!(cudnnSetTensor4dDescriptorEx(tensor, half, 2, 3, 4, 5, 200, 50, 10, 2));
    assert_eq!((four(), get!(cudnnGetTensorSizeInBytes(tensor, _))), ((half, 2, 3, 4, 5, 200, 50, 10, 2), 678));
    ok!(cudnnSetTensorNdDescriptorEx(tensor, CUDNN_TENSOR_NCHW, half, 4, [2, 3, 4, 5].as_ptr()));
    assert_eq!(four(), (half, 2, 3, 4, 5, 60, 20, 5, 1));
    ok!(cudnnSetTensor4dDescriptor(tensor, last, half, 2, 4, 6, 5));
    let [a, b, c] = lists.each_mut().map(|list| list.as_mut_ptr());
    assert_eq!(get!(cudnnGetTensorNdDescriptor(tensor, 3, _, _, a, b)), (half, 4));
    ok!(cudnnSetFilter4dDescriptor(filter, half, last, 8, 2, 3, 1));
    assert_eq!(get!(cudnnGetFilterNdDescriptor(filter, 2, _, _, _, c)), (half, last, 4));
    assert_eq!(lists, [[2, 4, 6], [120, 1, 20], [8, 2, 0]]);
    assert_eq!(get!(cudnnGetFilter4dDescriptor(filter, _, _, _, _, _, _)), (half, last, 8, 2, 3, 1));
    assert_eq!(get!(cudnnGetFilterSizeInBytes(filter, _)), 96);

    let (window, mut sizes) = (get!(cudnnCreateConvolutionDescriptor(_)), [0; 4]);
    ok!(cudnnSetConvolutionMathType(window, CUDNN_FMA_MATH));
    ok!(cudnnSetConvolution2dDescriptor(window, 1, 0, 1, 2, 2, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    ok!(cudnnSetConvolutionGroupCount(window, 2));
    assert_eq!(
        (get!(cudnnGetConvolutionGroupCount(window, _)), get!(cudnnGetConvolutionMathType(window, _))),
        (2, CUDNN_FMA_MATH)
    );
    let [a, b, c] = lists.each_mut().map(|list| list.as_mut_ptr());
    assert_eq!(
        get!(cudnnGetConvolutionNdDescriptor(window, 3, _, a, b, c, _, _)),
        (2, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT)
    );
    assert_eq!(lists.map(|list| [list[0], list[1]]), [[1, 0], [1, 2], [2, 1]]);
    ok!(cudnnGetConvolutionNdForwardOutputDim(window, tensor, filter, 4, sizes.as_mut_ptr()));
    assert_eq!(
        (sizes, get!(cudnnGetConvolution2dForwardOutputDim(window, tensor, filter, _, _, _, _))),
        ([2, 8, 4, 3], (2, 8, 4, 3))
    );

    for (name, descriptor) in [("Tensor", tensor.0), ("Filter", filter.0), ("Convolution", window.0)] {
        [descriptor, 0].into_iter().for_each(|it| run!("Destroy{name}Descriptor", it));
        if is_cuhip() {
            assert_eq!(attempt!("Destroy{name}Descriptor", descriptor), CUDNN_STATUS_BAD_PARAM);
        }
    }
}

#[test]
fn bad_arguments_are_refused_and_change_nothing() {
    let ((_gpu, handle), problem, one) = (start(), Problem::new(S, POINT, CUDNN_TENSOR_NCHW), factor(S, 1.0));
    let ([x, w, y], unset, Problem { filter, window, .. }) =
        (&problem.tensors, written!("CreateTensorDescriptor"), &problem);
    let valid = [
        handle,
        one.address,
        x.layout,
        x.array.address,
        *filter,
        w.array.address,
        *window,
        0,
        y.layout,
        y.array.address,
    ];
    for (index, bad) in
        [(0, 0), (1, 0), (2, unset), (2, y.layout), (3, 0), (4, x.layout), (6, 0), (7, 99), (8, x.layout), (9, 0)]
    {
        let it: [u64; 10] = std::array::from_fn(|at| if at == index { bad } else { valid[at] });
        let status = attempt!(
            "ConvolutionForward",
            it[0],
            it[1],
            it[2],
            it[3],
            it[4],
            it[5],
            it[6],
            it[7],
            0,
            0,
            one,
            it[8],
            it[9]
        );
        assert_eq!(
            status,
            if index == 7 { CUDNN_STATUS_NOT_SUPPORTED } else { CUDNN_STATUS_BAD_PARAM },
            "argument {index}"
        );
    }
    y.expect(y.values.clone());
    let set = |kind: u32, sizes: &[usize]| {
        attempt!("SetTensorNdDescriptorEx", unset, CUDNN_TENSOR_NCHW, kind, sizes.len(), ints(sizes))
    };
    assert_eq!([set(CUDNN_DATA_FLOAT, &[1, 0, 1]), set(99, &[1; 3])], [CUDNN_STATUS_BAD_PARAM; 2]);
    if !is_cuhip() {
        return;
    }
    let beyond = [set(CUDNN_DATA_INT8, &[1; 3]), set(CUDNN_DATA_FLOAT, &[1; 9]), set(CUDNN_DATA_FLOAT, &[1 << 30; 4])];
    assert_eq!(beyond, [CUDNN_STATUS_NOT_SUPPORTED; 3]);
    let fused = CUDNN_BATCHNORM_OPS_BN_ACTIVATION;
    let status =
        attempt!("GetBatchNormalizationTrainingExReserveSpaceSize", handle, 1, fused, 0, x.layout, Array::scalar(I64));
    assert_eq!(status, CUDNN_STATUS_NOT_SUPPORTED);
}
