//! Batch normalisation.

use std::ptr::null_mut;

use crate::support::*;

const EPSILON: f64 = 1e-3;
/// Enough values for a channel's sum to be split among threads.
const SIZES: [usize; 4] = [4, 2, 3, 6];
const NONE: cudnnTensorDescriptor_t = cudnnTensorDescriptor_t::NULL;
const PLAIN: u32 = CUDNN_BATCHNORM_OPS_BN;

/// The statistic that a value belongs to.
fn owner(index: usize, statistics: usize) -> usize {
    index % 36 * statistics / 36
}

/// The means and the variances.
fn moments(x: &[f64], count: usize) -> [Vec<f64>; 2] {
    let average = |term: &dyn Fn(usize) -> f64, of| {
        (0..x.len()).filter(|&at| owner(at, count) == of).map(term).sum::<f64>() / (x.len() / count) as f64
    };
    let means: Vec<_> = (0..count).map(|of| average(&|at| x[at], of)).collect();
    [means.clone(), (0..count).map(|of| average(&|at| (x[at] - means[of]).powi(2), of)).collect()]
}

fn normalised(x: &[f64], [means, variances]: &[Vec<f64>; 2], scale: &[f64], bias: &[f64]) -> Vec<f64> {
    let one = |(at, x): (usize, &f64)| {
        let of = owner(at, scale.len());
        (x - means[of]) / (variances[of] + EPSILON).sqrt() * scale[of] + bias[of]
    };
    x.iter().enumerate().map(one).collect()
}

#[rustfmt::skip]
fn check(kind: Kind, mode: cudnnBatchNormMode_t, format: cudnnTensorFormat_t, is_extended: bool) {
    let ((_gpu, raw), kept) = (start(), if mode == CUDNN_BATCHNORM_PER_ACTIVATION { [1, 2, 3, 6] } else { [1, 2, 1, 1] });
    let [x, y, dy, dx] = [(); 4].map(|()| Tensor::new(kind, &SIZES, format, 1.0));
    let [scale, bias, mean, variance, saved_mean, saved_inverse, d_scale, d_bias] = [(); 8].map(|()| Tensor::some(widened(kind), &kept));
    let (handle, (layout, small), count) = (cudnnHandle_t(raw), (x.described(), get!(cudnnCreateTensorDescriptor(_))), scale.values.len());
    ok!(cudnnDeriveBNTensorDescriptor(small, layout, mode));
    let factors = [1.0, 0.0, 2.0].map(|value| factor(kind, value));
    let [one, zero, two] = factors.each_ref().map(|factor| factor.address as *const c_void);
    let no_activation = cudnnActivationDescriptor_t::NULL;

    if is_extended {
        let sizes: [usize; 3] = [
            get!(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(handle, mode, PLAIN, layout, NONE, layout, small, no_activation, _)),
            get!(cudnnGetBatchNormalizationBackwardExWorkspaceSize(handle, mode, PLAIN, layout, NONE, layout, NONE, layout, small, no_activation, _)),
            get!(cudnnGetBatchNormalizationTrainingExReserveSpaceSize(handle, mode, PLAIN, no_activation, layout, _)),
        ];
        assert!(sizes == [0; 3] || !is_cuhip());
        let [forward, backward, reserve] = sizes.map(|bytes| if bytes == 0 { null_mut() } else { space(bytes as u64) as _ });
        ok!(cudnnBatchNormalizationForwardTrainingEx(
            handle, mode, PLAIN, one, zero, layout, x.pointer(), NONE, null_mut(), layout, y.pointer(), small, scale.pointer(), bias.pointer(),
            0.25, mean.pointer(), variance.pointer(), EPSILON, saved_mean.pointer(), saved_inverse.pointer(), no_activation, forward, sizes[0], reserve, sizes[2]
        ));
        ok!(cudnnBatchNormalizationBackwardEx(
            handle, mode, PLAIN, one, zero, one, zero, layout, x.pointer(), NONE, null_mut(), layout, dy.pointer(), NONE, null_mut(),
            layout, dx.pointer(), small, scale.pointer(), null_mut(), d_scale.pointer(), d_bias.pointer(), EPSILON,
            saved_mean.pointer(), saved_inverse.pointer(), no_activation, backward, sizes[1], reserve, sizes[2]
        ));
    } else {
        ok!(cudnnBatchNormalizationForwardTraining(
            handle, mode, one, zero, layout, x.pointer(), layout, y.pointer(), small, scale.pointer(), bias.pointer(),
            0.25, mean.pointer(), variance.pointer(), EPSILON, saved_mean.pointer(), saved_inverse.pointer()
        ));
        ok!(cudnnBatchNormalizationBackward(
            handle, mode, one, zero, one, zero, layout, x.pointer(), layout, dy.pointer(), layout, dx.pointer(), small, scale.pointer(),
            d_scale.pointer(), d_bias.pointer(), EPSILON, null_mut(), null_mut()
        ));
    }
    let (measured, members) = (moments(&x.values, count), (x.values.len() / count) as f64);
    y.expect(normalised(&x.values, &measured, &scale.values, &bias.values));
    saved_mean.expect(measured[0].clone());
    saved_inverse.expect(measured[1].iter().map(|variance| (variance + EPSILON).powf(-0.5)));
    mean.expect_blend(&measured[0], [0.25, 0.75]);
    variance.expect_blend(&measured[1], [0.25 * members / (members - 1.0), 0.75]);
    let loss = |x: &[f64], scale: &[f64], bias: &[f64]| dot(&normalised(x, &moments(x, count), scale, bias), &dy.values);
    expect_gradient(&dx.read(), &x.values, kind.tolerance(), |x| loss(x, &scale.values, &bias.values));
    expect_gradient(&d_scale.read(), &scale.values, kind.tolerance(), |scale| loss(&x.values, scale, &bias.values));
    expect_gradient(&d_bias.read(), &bias.values, kind.tolerance(), |bias| loss(&x.values, &scale.values, bias));

    // Any positive numbers serve as variances.
    ok!(cudnnBatchNormalizationForwardInference(
        handle, mode, two, one, layout, x.pointer(), layout, dy.pointer(), small, scale.pointer(), bias.pointer(),
        mean.pointer(), saved_inverse.pointer(), EPSILON
    ));
    dy.expect_blend(&normalised(&x.values, &[mean.read(), saved_inverse.read()], &scale.values, &bias.values), [2.0, 1.0]);
}

#[test]
fn channels_are_normalised_and_differentiated() {
    check(S, CUDNN_BATCHNORM_SPATIAL, CUDNN_TENSOR_NCHW, true);
    check(H, CUDNN_BATCHNORM_SPATIAL_PERSISTENT, CUDNN_TENSOR_NHWC, true);
}

#[test]
fn activations_are_normalised_and_differentiated_with_nothing_saved() {
    check(D, CUDNN_BATCHNORM_PER_ACTIVATION, CUDNN_TENSOR_NCHW, false);
}

#[test]
#[rustfmt::skip]
fn a_large_mean_does_not_swamp_the_variance() {
    let ((_gpu, handle), y, [one, zero]) = (start(), Tensor::some(S, &SIZES), [1.0, 0.0].map(|value| factor(S, value)));
    let (x, scale) = (on_device(S, &y.values.iter().map(|value| value + 16384.0).collect::<Vec<_>>()), Tensor::some(S, &[1, 2, 1, 1]));
    let [mean, inverse] = [(); 2].map(|()| Tensor::some(S, &scale.sizes));
    ok!(cudnnBatchNormalizationForwardTraining(
        cudnnHandle_t(handle), CUDNN_BATCHNORM_SPATIAL, one.address as _, zero.address as _, y.described(), x.address as _,
        y.described(), y.pointer(), scale.described(), scale.pointer(), scale.pointer(), 1.0, null_mut(), null_mut(), EPSILON,
        mean.pointer(), inverse.pointer()
    ));
    inverse.expect(moments(&y.values, 2)[1].iter().map(|variance| (variance + EPSILON).powf(-0.5)));
}
