//! A convolution or one of its gradients, however it was described.
//!
//! MIOpen gets packed tensors of one type, with the channels first. Others go through temporary copies.

mod direct;
pub mod legacy;
pub mod miopen;

use crate::handle::{self, Handle};
use crate::pointwise::{self, Step};
use crate::prelude::*;
use crate::tensor::checked_count;
use miopen::Miopen;

/// Its number is the place of the result among x, w and y.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    BackwardData,
    BackwardFilter,
    Forward,
}

/// How the filter moves, in each spatial dimension.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Window {
    pub padding_before: Vec<i64>,
    pub padding_after: Vec<i64>,
    pub strides: Vec<i64>,
    pub dilations: Vec<i64>,
    pub mode: cudnnConvolutionMode_t,
    pub compute: cudnnDataType_t,
}

impl Window {
    pub fn checked(self) -> Result<Self> {
        let rank = self.strides.len();
        let is_usable = |list: &[i64], least| list.len() == rank && list.iter().all(|it| (least..1 << 31).contains(it));
        require(is_usable(&self.padding_before, 0) && is_usable(&self.padding_after, 0), "a padding is not valid")?;
        require(is_usable(&self.strides, 1) && is_usable(&self.dilations, 1), "a stride or a dilation is not valid")?;
        require(self.mode <= CUDNN_CROSS_CORRELATION, "there is no such mode")?;
        support((1..=3).contains(&rank), "a convolution must have one to three dimensions")?;
        Element::from_cudnn(self.compute).map(|_| self)
    }

    pub fn output_sizes(&self, x: &Tensor, w: &Tensor) -> Result<Vec<i64>> {
        let rank = self.strides.len();
        require(x.sizes.len() == rank + 2 && w.sizes.len() == rank + 2, "the numbers of dimensions differ")?;
        let groups = x.sizes[1] / w.sizes[1];
        require(x.sizes[1] % w.sizes[1] == 0 && w.sizes[0] % groups == 0, "the channels do not form groups")?;
        let mut sizes = vec![x.sizes[0], w.sizes[0]];
        for axis in 0..rank {
            let padded = x.sizes[axis + 2] + self.padding_before[axis] + self.padding_after[axis];
            let reach = (w.sizes[axis + 2] - 1).saturating_mul(self.dilations[axis]);
            require(reach < padded, "the filter is larger than the padded input")?;
            sizes.push((padded - 1 - reach) / self.strides[axis] + 1);
        }
        checked_count(&sizes).map(|_| sizes)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Convolution {
    pub direction: Direction,
    /// x, w and y, or their gradients.
    pub tensors: [Tensor; 3],
    window: Window,
    pub is_deterministic: bool,
}

impl Convolution {
    pub fn new(direction: Direction, tensors: [Tensor; 3], window: Window) -> Result<Self> {
        let [x, w, y] = &tensors;
        require(window.output_sizes(x, w)? == y.sizes, "the output's sizes do not follow from the input's")?;
        Ok(Self { direction, tensors, window, is_deterministic: true })
    }

    fn groups(&self) -> i64 {
        self.tensors[0].sizes[1] / self.tensors[1].sizes[1]
    }

    /// The same on packed tensors, with the type in which its result is exact enough. `is_final` says that nothing
    /// follows, so that it may be rounded at once.
    fn staged(&self, is_final: bool) -> Self {
        let elements = self.tensors.each_ref().map(|tensor| tensor.element);
        let element = match elements {
            _ if elements.contains(&F64) || self.window.compute == CUDNN_DATA_DOUBLE => F64,
            [x, w, y] if x == w && w == y && is_final => x,
            _ => F32,
        };
        Self { tensors: self.tensors.each_ref().map(|tensor| Tensor::packed(element, &tensor.sizes)), ..self.clone() }
    }

    /// What is really computed, and MIOpen if it can do that.
    fn choose<'a>(
        &self,
        handle: &Handle,
        miopen: &'a mut Option<Miopen>,
        is_final: bool,
    ) -> Result<(Self, Option<&'a mut Miopen>)> {
        let mut staged = self.staged(is_final);
        if !miopen::can_describe(&staged) {
            return Ok((staged, None));
        }
        let miopen = match miopen {
            Some(miopen) => miopen,
            None => miopen.insert(Miopen::new(&handle.place)?),
        };
        handle.place.prepare(&mut || {
            if miopen.prepare(&staged)?.rounds_partial_sums {
                staged = self.staged(false);
                miopen.prepare(&staged)?;
            }
            Ok(())
        })?;
        Ok((staged, Some(miopen)))
    }

    /// With less, the call borrows memory from the driver.
    pub fn workspace_bytes(&self, handle: &Handle, is_final: bool) -> Result<usize> {
        match self.choose(handle, &mut handle.miopen.lock(), is_final)? {
            (staged, Some(miopen)) => Ok(miopen.prepare(&staged)?.workspace_bytes()),
            (_, None) => Ok(0),
        }
    }

    /// Queues it, and then `steps`. `addresses` are those of x, w and y.
    pub fn run(
        &self,
        handle: cudnnHandle_t,
        addresses: [u64; 3],
        steps: &[Step<View>],
        workspace: (u64, usize),
    ) -> Result {
        require(!addresses.contains(&0), "a tensor's pointer is null")?;
        let mut views: [View; 3] = std::array::from_fn(|index| self.tensors[index].at(addresses[index]));
        let mirrored = views[1].sizes.len() * usize::from(self.window.mode == CUDNN_CONVOLUTION);
        let mirror = |view: &View| (2..mirrored).fold(view.clone(), |view, axis| view.reversed(axis));
        let (place, out) = (self.direction as usize, views[self.direction as usize].clone());
        views[1] = mirror(&views[1]);

        let (handle, is_final) = (handle::get(handle)?, !steps.iter().any(Step::changes_anything));
        let mut miopen = handle.miopen.lock();
        let (staged, mut miopen) = self.choose(&handle, &mut miopen, is_final)?;
        let element = staged.tensors[0].element;
        let is_direct = is_final && views[place].element == element && views[place].is_packed();
        handle.place.run(&mut |queue| {
            let (work, mut packed) = (&Work::new(queue), views.clone());
            for (index, view) in packed.iter_mut().enumerate() {
                *view = if index == place && !is_direct {
                    work.temporary(element, &view.sizes)?
                } else {
                    pointwise::packed_as(work, view, element)?
                };
            }
            if !miopen.as_mut().map_or(Ok(false), |miopen| miopen.run(work, &staged, &packed, workspace))? {
                direct::run(work, &staged, &packed)?;
            }
            match self.direction {
                _ if is_direct => Ok(()),
                Direction::BackwardFilter => pointwise::apply(work, &mirror(&packed[place]), steps, &out),
                _ => pointwise::apply(work, &packed[place], steps, &out),
            }
        })
    }
}
