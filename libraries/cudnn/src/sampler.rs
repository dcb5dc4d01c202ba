//! Bilinear sampling at a grid of points, which MIOpen lacks. -1 and 1 are the centres of the outermost pixels, and
//! beyond the image are zeros.

use crate::descriptor::{Descriptor, describes};
use crate::handle;
use crate::kernel::{Cell, Int, Kernel, Real, Shape, repeat, when};
use crate::pointwise::{self, Blend};
use crate::prelude::*;

type Layout = cudnnTensorDescriptor_t;

describes!(cudnnSpatialTransformerDescriptor_t, Sampler, Tensor);

/// # Safety
/// The list must be null or have `rank` numbers.
#[rustfmt::skip]
pub unsafe fn set(
    _: &Call, described: cudnnSpatialTransformerDescriptor_t, sampler: cudnnSamplerType_t, kind: cudnnDataType_t, rank: i32, sizes: In<i32>,
) -> Result {
    require(sampler == CUDNN_SAMPLER_BILINEAR, "there is no such sampler")?;
    support(rank == 4, "a sampler must have four dimensions")?;
    // SAFETY: the caller's promise.
    let sizes = unsafe { numbers(sizes, rank) }?;
    crate::tensor::checked_count(&sizes)?;
    described.set(Tensor::packed(Element::from_cudnn(kind)?, &sizes))
}

/// The layout of the grid, if the tensors fit together. It has a column and a row for each point.
fn grid_of(described: cudnnSpatialTransformerDescriptor_t, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let wanted = described.get()?;
    require(
        y.sizes == wanted.sizes && x.sizes.len() == 4 && x.sizes[..2] == y.sizes[..2],
        "the sizes do not fit together",
    )?;
    require(x.element == wanted.element && y.element == wanted.element, "the types differ")?;
    Ok(Tensor::packed(y.element, &[y.sizes[0], y.sizes[2], y.sizes[3], 2]))
}

/// An image in a kernel.
struct Image(Cell, Vec<Int>);

impl Image {
    fn new(kernel: &mut Kernel, view: &View) -> Self {
        Self(kernel.array(view), kernel.ints(&view.strides))
    }

    fn at(&self, indices: [Int; 4]) -> Cell {
        self.0.indexed(&indices, &self.1)
    }
}

/// The image's rows and columns, and the pixels that a unit of the grid spans in each.
struct Frame([Int; 2], [Real; 2]);

impl Frame {
    fn new(kernel: &mut Kernel, x: &Tensor) -> Self {
        let sizes = [x.sizes[2], x.sizes[3]];
        Self(sizes.map(|size| kernel.int(size)), sizes.map(|size| kernel.real((size - 1) as f64 / 2.0)))
    }

    /// Runs `body` for each pixel around a point, with its row and column, their weights, and the weights' slopes.
    fn around(&self, point: Cell, body: impl Fn([Int; 2], [Real; 2], [Real; 2])) {
        let neighbours = [0, 1].map(|axis| {
            let slope = self.1[axis];
            let position = (point.at(1 - axis as i64).load() + 1.0) * slope;
            // Far points must not overflow.
            let low = position.at_least(-2.0).at_most(self.0[axis].to_real()).floor();
            let share = position - low.to_real();
            [(low, share.complement(), slope * -1.0), (low + 1, share, slope)]
        });
        for (row, column) in neighbours[0].into_iter().flat_map(|row| neighbours[1].map(|column| (row, column))) {
            let is_inside = row.0.is_within(self.0[0]) & column.0.is_within(self.0[1]);
            when(is_inside, || body([row.0, column.0], [row.1, column.1], [row.2, column.2]));
        }
    }
}

fn four(shape: &Shape, index: Int) -> [Int; 4] {
    let indices = shape.split(index);
    std::array::from_fn(|axis| indices[axis])
}

/// # Safety
/// The factors must be null or valid.
#[rustfmt::skip]
pub unsafe fn forward(
    _: &Call, handle: cudnnHandle_t, described: cudnnSpatialTransformerDescriptor_t, alpha: *const c_void,
    x_layout: Layout, x: *const c_void, grid: *const c_void, beta: *const c_void, y_layout: Layout, y: *mut c_void,
) -> Result {
    let (x, y) = (x_layout.get()?.given(x)?, y_layout.get()?.given(y)?);
    // SAFETY: the caller's promise.
    let (grid, factors) = (grid_of(described, &x, &y)?.given(grid)?, unsafe { factors(y.element, [alpha, beta]) }?);
    handle::run(handle, &mut |work| {
        let kernel = &mut Kernel::new(y.element);
        let (count, shape, frame, blend) = (y.count(), kernel.shape(&y.sizes), Frame::new(kernel, &x), Blend::new(kernel, factors));
        let [x, y, grid] = [&x, &y, &grid].map(|view| Image::new(kernel, view));
        kernel.run(work, count, |index| {
            let ([image, channel, row, column], sum) = (four(&shape, index), Real::from(0.0));
            frame.around(grid.at([image, row, column, 0.into()]), |[row, column], weights, _| {
                sum.set(sum + x.at([image, channel, row, column]).load() * weights[0] * weights[1]);
            });
            blend.store(y.at([image, channel, row, column]), sum);
        })
    })
}

/// # Safety
/// The factors must be null or valid.
#[rustfmt::skip]
pub unsafe fn backward(
    _: &Call, handle: cudnnHandle_t, described: cudnnSpatialTransformerDescriptor_t,
    alpha: *const c_void, x_layout: Layout, x: *const c_void, beta: *const c_void, dx_layout: Layout, dx: *mut c_void,
    grid_alpha: *const c_void, dy_layout: Layout, dy: *const c_void, grid: *const c_void, grid_beta: *const c_void, d_grid: *mut c_void,
) -> Result {
    let (x, dx, dy) = (x_layout.get()?.given(x)?, dx_layout.get()?.given(dx)?, dy_layout.get()?.given(dy)?);
    require(dx.sizes == x.sizes && dx.element == x.element, "the input and its gradient differ in size or type")?;
    let grid = grid_of(described, &x, &dy)?.given(grid)?;
    // SAFETY: the caller's promise.
    let (d_grid, [alpha, beta, grid_factors @ ..]) = (grid.given(d_grid)?, unsafe { factors(x.element, [alpha, beta, grid_alpha, grid_beta]) }?);
    handle::run(handle, &mut |work| {
        let (sums, kernel) = (work.temporary(x.element.widened(), &x.sizes)?, &mut Kernel::new(x.element));
        pointwise::copy(work, &sums.at(0), &sums)?;
        let (count, shape, channels) = (grid.count() / 2, kernel.shape(&grid.part(3, 0, 1).sizes), kernel.int(x.sizes[1]));
        let (frame, blend) = (Frame::new(kernel, &x), Blend::new(kernel, grid_factors));
        let [x, spread, dy, grid, d_grid] = [&x, &sums, &dy, &grid, &d_grid].map(|view| Image::new(kernel, view));
        kernel.run(work, count, |index| {
            let (point @ [image, y_row, y_column, _], [down, across]) = (four(&shape, index), [0.0; 2].map(Real::from));
            frame.around(grid.at(point), |[row, column], weights, slopes| repeat(channels, |channel| {
                let (pixel, incoming) = ([image, channel, row, column], dy.at([image, channel, y_row, y_column]).load());
                spread.at(pixel).add_atomically(incoming * weights[0] * weights[1]);
                let product = x.at(pixel).load() * incoming;
                down.set(down + product * slopes[0] * weights[1]);
                across.set(across + product * weights[0] * slopes[1]);
            }));
            blend.store(d_grid.at(point), across);
            blend.store(d_grid.at(point).at(1), down);
        })?;
        pointwise::apply(work, &sums, &pointwise::blend([alpha, beta], &dx), &dx)
    })
}
