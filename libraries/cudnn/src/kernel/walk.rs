//! Kernels that visit each element of several tensors, or add such elements up. A dimension of size 1 is repeated.

use super::{Cell, Int, Kernel, Real, Shape, repeat, repeat_from};
use crate::prelude::*;

/// A sum is split among threads that each add about this many terms,
const TERMS_PER_LANE: i64 = 32;
/// but among no more than these, whose results one thread then adds.
const MOST_LANES: i64 = 1024;

/// Some of the dimensions of several tensors, in the order in which the first lies in memory.
struct Walk {
    shape: Shape,
    /// Of each tensor.
    strides: Vec<Vec<Int>>,
}

impl Walk {
    fn new(kernel: &mut Kernel, sizes: &[i64], views: &[&View]) -> Self {
        let stride = |view: &View, axis: usize| if view.sizes[axis] == 1 { 0 } else { view.strides[axis] };
        let mut order: Vec<_> = (0..sizes.len()).filter(|&axis| sizes[axis] > 1).collect();
        order.sort_by_key(|&axis| -stride(views[0], axis).abs());
        let mut axes: Vec<(i64, Vec<i64>)> = Vec::new();
        for axis in order {
            let (size, strides) = (sizes[axis], views.iter().map(|view| stride(view, axis)).collect::<Vec<_>>());
            let joined =
                axes.pop_if(|(_, outer)| outer.iter().zip(&strides).all(|(outer, inner)| *outer == inner * size));
            axes.push((size * joined.map_or(1, |(outer, _)| outer), strides));
        }
        // Fewer ranks mean fewer variants to compile.
        while axes.len() < 2 {
            axes.insert(0, (1, vec![0; views.len()]));
        }
        let shape = kernel.shape(&axes.iter().map(|(size, _)| *size).collect::<Vec<_>>());
        let strides = (0..views.len()).map(|view| axes.iter().map(|(_, all)| kernel.int(all[view])).collect());
        Self { shape, strides: strides.collect() }
    }

    fn cells(&self, firsts: &[Cell], index: Int) -> Vec<Cell> {
        let indices = self.shape.split(index);
        firsts.iter().zip(&self.strides).map(|(first, strides)| first.indexed(&indices, strides)).collect()
    }
}

impl Cell {
    /// The element at these indices, if this is a tensor's first.
    pub fn indexed(self, indices: &[Int], strides: &[Int]) -> Self {
        self.at(indices.iter().zip(strides).fold(Int::from(0), |offset, (&index, &stride)| offset + index * stride))
    }
}

impl Kernel {
    /// Queues `body` for each element of the first view, with the matching one of each other.
    pub fn each_of(mut self, work: &Work, views: &[&View], body: impl FnOnce(&[Cell])) -> Result {
        let walk = Walk::new(&mut self, &views[0].sizes, views);
        let firsts: Vec<_> = views.iter().map(|view| self.array(view)).collect();
        self.run(work, views[0].count(), |index| body(&walk.cells(&firsts, index)))
    }

    /// The same, for a number of views that is fixed.
    pub fn each<const N: usize>(self, work: &Work, views: [&View; N], body: impl FnOnce([Cell; N])) -> Result {
        self.each_of(work, &views, |cells| body(std::array::from_fn(|index| cells[index])))
    }

    /// Adds `term` up over the dimensions of the first view in which `kept` is 1, always in the same order.
    pub fn sum<const N: usize>(
        mut self,
        work: &Work,
        kept: &[i64],
        views: [&View; N],
        term: impl FnOnce([Cell; N]) -> Real,
    ) -> Result<View> {
        let (first, arithmetic) = (views[0], self.arithmetic());
        let summed: Vec<_> = first.sizes.iter().zip(kept).map(|(size, kept)| size / kept).collect();
        let [sums, terms] = [kept, &summed].map(|sizes| sizes.iter().product::<i64>());
        let lanes = (terms / TERMS_PER_LANE).clamp(1, MOST_LANES);
        let partial = Tensor::packed(arithmetic, kept).at(work.take((lanes * sums) as usize * arithmetic.bytes())?);

        let all = [&views[..], &[&partial]].concat();
        let (outer, inner) = (Walk::new(&mut self, kept, &all), Walk::new(&mut self, &summed, &views));
        let firsts: Vec<_> = all.iter().map(|view| self.array(view)).collect();
        // Neighbouring threads read neighbouring elements.
        let are_sums_close =
            self.choice(kept.iter().zip(&first.strides).any(|(&size, &stride)| size > 1 && stride == 1));
        let threads = self.shape(&if are_sums_close { [lanes, sums] } else { [sums, lanes] });
        let [step, end, layer] = [lanes, terms, sums].map(|number| self.int(number));
        self.run(work, lanes * sums, |thread| {
            let indices = threads.split(thread);
            let (lane, sum) = (indices[usize::from(!are_sums_close)], indices[usize::from(are_sums_close)]);
            let (starts, total) = (outer.cells(&firsts, sum), Real::from(0.0));
            repeat_from(lane, step, end, |index| {
                let cells = inner.cells(&starts, index);
                total.set(total + term(std::array::from_fn(|view| cells[view])));
            });
            starts[N].at(lane * layer).store(total);
        })?;

        if lanes > 1 {
            let mut kernel = Kernel::new(arithmetic);
            let (start, lanes, layer) = (kernel.array(&partial), kernel.int(lanes), kernel.int(sums));
            kernel.run(work, sums, |sum| {
                let total = Real::from(0.0);
                repeat(lanes, |lane| total.set(total + start.at(lane * layer + sum).load()));
                start.at(sum).store(total);
            })?;
        }
        Ok(partial)
    }
}
