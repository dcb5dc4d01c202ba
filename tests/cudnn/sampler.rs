//! Sampling at a grid.

use crate::support::*;

const X: [usize; 4] = [2, 2, 3, 4];
const Y: [usize; 4] = [2, 2, 2, 3];

fn sampled(x: &[f64], grid: &[f64]) -> Vec<f64> {
    let one = |out: Vec<usize>| {
        let point = &grid[position(&[out[0], out[2], out[3]], &Y[1..]) * 2..];
        let weight = |at: f64, pixel: usize, size: usize| {
            (1.0 - ((at + 1.0) / 2.0 * (size - 1) as f64 - pixel as f64).abs()).max(0.0)
        };
        let term = |it: Vec<usize>| {
            x[position(&[out[0], out[1], it[0], it[1]], &X)]
                * weight(point[1], it[0], X[2])
                * weight(point[0], it[1], X[3])
        };
        indices(&X[2..]).into_iter().map(term).sum()
    };
    indices(&Y).into_iter().map(one).collect()
}

#[test]
fn points_inside_and_outside_are_sampled_and_differentiated() {
    let ((_gpu, handle), sampler) = (start(), written!("CreateSpatialTransformerDescriptor"));
    let [x, dx, y, dy] = [X, X, Y, Y].map(|sizes| Tensor::new(S, &sizes, CUDNN_TENSOR_NHWC, 1.0));
    let [grid, d_grid] = [(); 2].map(|()| Tensor::new(S, &[2, 2, 3, 2], CUDNN_TENSOR_NCHW, 0.43));
    let [one, zero, two] = [1.0, 0.0, 2.0].map(|value| factor(S, value));
    run!("SetSpatialTransformerNdDescriptor", sampler, CUDNN_SAMPLER_BILINEAR, CUDNN_DATA_FLOAT, 4, ints(&Y));
    run!("SpatialTfSamplerForward", handle, sampler, two, x.layout, x.array, grid.array, one, y.layout, y.array);
    y.expect_blend(&sampled(&x.values, &grid.values), [2.0, 1.0]);
    #[rustfmt::skip]
    run!(
        "SpatialTfSamplerBackward", handle, sampler, one, x.layout, x.array, zero, dx.layout, dx.array,
        one, dy.layout, dy.array, grid.array, zero, d_grid.array
    );
    expect_gradient(&dx.read(), &x.values, 1e-4, |x| dot(&sampled(x, &grid.values), &dy.values));
    expect_gradient(&d_grid.read(), &grid.values, 1e-4, |grid| dot(&sampled(&x.values, grid), &dy.values));
    run!("DestroySpatialTransformerDescriptor", sampler);
}
