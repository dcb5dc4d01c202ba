//! Convolutions by their definition, with a thread for each result. They serve where MIOpen has nothing, as for `double`.

use super::{Convolution, Direction};
use crate::kernel::{Int, Kernel, Real, repeat, when};
use crate::prelude::*;

/// Runs `body` for every combination of indices below `sizes`.
fn nest(sizes: &[Int], indices: Vec<Int>, body: &dyn Fn(&[Int])) {
    match sizes {
        [] => body(&indices),
        [size, rest @ ..] => repeat(*size, |index| nest(rest, [indices, vec![index]].concat(), body)),
    }
}

/// The views are those of x, w and y.
pub fn run(work: &Work, convolution: &Convolution, views: &[View; 3]) -> Result {
    let Convolution { direction, window, .. } = convolution;
    let (out, mut kernel) = (&views[*direction as usize], Kernel::new(views[0].element));
    kernel.choice(*direction as u32);
    let shape = kernel.shape(&out.sizes);
    let [x, w, y] = views.each_ref().map(|view| {
        let (first, strides) = (kernel.array(view), kernel.ints(&view.strides));
        move |outer: [Int; 2], inner: &[Int]| first.indexed(&[&outer, inner].concat(), &strides)
    });
    let [x_sizes, w_sizes, y_sizes] = views.each_ref().map(|view| kernel.ints(&view.sizes[2..]));
    let [padding, strides, dilations] =
        [&window.padding_before, &window.strides, &window.dilations].map(|list| kernel.ints(list));
    // The channels are those of one group.
    let [images, inputs, outputs] =
        [views[0].sizes[0], views[1].sizes[1], views[1].sizes[0] / convolution.groups()].map(|it| kernel.int(it));

    kernel.run(work, out.count(), |thread| {
        let (indices, sum, axes) = (shape.split(thread), Real::from(0.0), 0..strides.len());
        let (own, place) = ([indices[0], indices[1]], &indices[2..]);
        // Adds x times `factor`, where a tap of the filter meets it for this place in y.
        let add_input = |outer, place: &[Int], tap: &[Int], factor: &dyn Fn() -> Real| {
            let at: Vec<_> = axes.clone().map(|a| place[a] * strides[a] + tap[a] * dilations[a] - padding[a]).collect();
            let is_inside = axes.clone().fold(thread.equals(thread), |all, a| all & at[a].is_within(x_sizes[a]));
            when(is_inside, || sum.set(sum + x(outer, &at).load() * factor()));
        };
        match direction {
            Direction::Forward => {
                let ([image, output], first) = (own, own[1] / outputs * inputs);
                repeat(inputs, |input| {
                    nest(&w_sizes, Vec::new(), &|tap| {
                        add_input([image, first + input], place, tap, &|| w([output, input], tap).load());
                    });
                });
                y(own, place).store(sum);
            }
            Direction::BackwardFilter => {
                let (output, input) = (own[0], own[0] / outputs * inputs + own[1]);
                repeat(images, |image| {
                    // A sum for each image keeps the rounding errors of long sums down.
                    let before = sum + 0.0;
                    sum.set(0.0.into());
                    nest(&y_sizes, Vec::new(), &|at| {
                        add_input([image, input], at, place, &|| y([image, output], at).load());
                    });
                    sum.set(sum + before);
                });
                w(own, place).store(sum);
            }
            Direction::BackwardData => {
                let group = own[1] / inputs;
                nest(&w_sizes, Vec::new(), &|tap| {
                    let (mut at, mut is_met) = (Vec::new(), thread.equals(thread));
                    for a in axes.clone() {
                        let moved = place[a] + padding[a] - tap[a] * dilations[a];
                        at.push(moved / strides[a]);
                        is_met = is_met & (at[a] * strides[a]).equals(moved) & at[a].is_within(y_sizes[a]);
                    }
                    when(is_met, || {
                        repeat(outputs, |output| {
                            let (output, input) = (group * outputs + output, own[1] - group * inputs);
                            sum.set(sum + y([own[0], output], &at).load() * w([output, input], tap).load());
                        });
                    });
                });
                x(own, place).store(sum);
            }
        }
    })
}
