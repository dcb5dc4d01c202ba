//! Recurrent networks. MIOpen's have no projection, no `double` and another order of weights, so they are not used.

mod cell;
pub mod dropout;
pub mod network;
mod pass;
pub mod sequences;

use crate::descriptor::Descriptor;
use crate::prelude::*;
use crate::session::{Choices, Rocblas};
use crate::{handle, pointwise};
use dropout::Dropout;
use network::{Carver, Network, Weights};
use pass::{Pass, Space, States};
use sequences::Sequences;

type Layout = cudnnTensorDescriptor_t;

/// A network, and sequences that fit it.
pub struct Job {
    network: Network,
    dropout: Dropout,
    x: Sequences,
}

pub fn job(_: &Call, network: cudnnRNNDescriptor_t, x: cudnnRNNDataDescriptor_t) -> Result<Job> {
    let (network, x) = (network.get()?, x.get()?);
    require(x.element == network.element && x.width == network.width(0), "the input does not fit the network")?;
    crate::tensor::checked_count(&[64, network.layers, x.steps, x.batch(), network.hidden.max(x.width)])?;
    let dropout = if network.dropout.0 == 0 { Dropout::default() } else { network.dropout.get()? };
    Ok(Job { network, dropout, x })
}

fn is_training(mode: cudnnForwardMode_t) -> Result<bool> {
    require(mode <= CUDNN_FWD_MODE_TRAINING, "there is no such mode").map(|()| mode == CUDNN_FWD_MODE_TRAINING)
}

impl Job {
    fn space(&self, is_training: bool, start: *mut c_void, bytes: usize) -> Result<Space> {
        let space = Space::new(&self.network, &self.x, is_training, self.dropout, start as u64);
        require(!start.is_null() && bytes >= space.bytes, "the workspace or the reserve space is too small")
            .map(|()| space)
    }

    fn output(&self, y: cudnnRNNDataDescriptor_t) -> Result<Sequences> {
        let (y, x) = (y.get()?, &self.x);
        let fits =
            (y.element, y.steps, y.width) == (x.element, x.steps, self.network.width(1)) && y.lengths == x.lengths;
        require(fits, "the output does not fit the input and the network").map(|()| y)
    }

    fn states(&self, layouts: [Layout; 2], pointers: [*const c_void; 2]) -> Result<States> {
        let Network { cell, element, layers, directions, hidden, output, .. } = self.network;
        let view = |index: usize, width| {
            let expected = Tensor::packed(element, &[layers * directions, self.x.batch(), width]);
            if pointers[index].is_null() || index == 1 && cell != CUDNN_LSTM {
                return Ok(expected.at(0));
            }
            let given = layouts[index].get()?;
            let fits = given.sizes.starts_with(&expected.sizes) && given.count() == expected.count();
            require(fits && given.element == element && given.is_packed(), "a state does not fit the network")?;
            expected.given(pointers[index])
        };
        Ok([view(0, output)?, view(1, hidden)?])
    }

    fn run(&self, handle: cudnnHandle_t, space: &Space, body: &dyn Fn(&Pass) -> Result) -> Result {
        let handle = handle::get(handle)?;
        let mut rocblas = handle.rocblas.lock();
        let rocblas = match &mut *rocblas {
            Some(rocblas) => rocblas,
            none => none.insert(Rocblas::new(&handle.place)?),
        };
        rocblas.enter(&handle.place, Choices::default(), &mut |session| {
            body(&Pass { work: &Work::new(session.queue), session, network: &self.network, space })
        })
    }

    fn widened(&self, work: &Work, weights: &View) -> Result<Vec<Weights>> {
        let arithmetic = self.network.arithmetic;
        pointwise::packed_as(work, weights, arithmetic).map(|all| self.network.weights(arithmetic, all.address).0)
    }

    fn padded(&self, work: &Work, y: &Sequences) -> Result<View> {
        work.temporary(self.network.arithmetic, &[y.steps, y.batch(), y.width])
    }
}

pub fn space_bytes(
    _: &Call,
    handle: cudnnHandle_t,
    job: Result<Job>,
    mode: u32,
    workspace: Out<usize>,
    reserve: Out<usize>,
) -> Result {
    let (job, is_training) = (handle::get(handle).and(job)?, is_training(mode)?);
    let bytes = job.space(is_training, Carver::NOWHERE as _, usize::MAX)?.bytes;
    workspace.write_if_given(if is_training { 0 } else { bytes });
    reserve.write_if_given(if is_training { bytes } else { 0 });
    Ok(())
}

#[rustfmt::skip]
pub fn forward(
    _: &Call, handle: cudnnHandle_t, job: Result<Job>, mode: cudnnForwardMode_t,
    x: *const c_void, y_layout: cudnnRNNDataDescriptor_t, y: *mut c_void,
    h_layout: Layout, hx: *const c_void, hy: *mut c_void, c_layout: Layout, cx: *const c_void, cy: *mut c_void,
    weight_bytes: usize, weights: *const c_void, work_bytes: usize, workspace: *mut c_void, reserve_bytes: usize, reserve: *mut c_void,
) -> Result {
    let (job, layouts) = (job?, [h_layout, c_layout]);
    let space = if is_training(mode)? { job.space(true, reserve, reserve_bytes) } else { job.space(false, workspace, work_bytes) }?;
    let (output, weights) = (job.output(y_layout)?, job.network.weight_space(weights, weight_bytes)?);
    let (first, last) = (job.states(layouts, [hx, cx])?, job.states(layouts, [hy, cy])?);
    require(!x.is_null() && !y.is_null(), "the input or the output is null")?;
    job.run(handle, &space, &|pass @ Pass { work, .. }| {
        job.x.mark(work, &space.marks)?;
        job.x.transfer(work, x as u64, &space.marks, space.input(), false)?;
        let padded = job.padded(work, &output)?;
        pass.forward(&job.widened(work, &weights)?, job.dropout, [&first, &last], &padded)?;
        output.transfer(work, y as u64, &space.marks, &padded, true)
    })
}

#[rustfmt::skip]
pub fn backward(
    _: &Call, handle: cudnnHandle_t, job: Result<Job>, y_layout: cudnnRNNDataDescriptor_t, dy: *const c_void, dx: *mut c_void,
    h_layout: Layout, dhy: *const c_void, dhx: *mut c_void, c_layout: Layout, dcy: *const c_void, dcx: *mut c_void,
    weight_bytes: usize, weights: *const c_void, reserve_bytes: usize, reserve: *mut c_void,
) -> Result {
    let (job, layouts) = (job?, [h_layout, c_layout]);
    let (space, output) = (job.space(true, reserve, reserve_bytes)?, job.output(y_layout)?);
    let weights = job.network.weight_space(weights, weight_bytes)?;
    let (first, last) = (job.states(layouts, [dhx, dcx])?, job.states(layouts, [dhy, dcy])?);
    require(!dx.is_null() && !dy.is_null(), "the gradient of the input or of the output is null")?;
    job.run(handle, &space, &|pass @ Pass { work, .. }| {
        let padded = job.padded(work, &output)?;
        output.transfer(work, dy as u64, &space.marks, &padded, false)?;
        let of_input = pass.backward(&job.widened(work, &weights)?, [&first, &last], padded)?;
        job.x.transfer(work, dx as u64, &space.marks, &of_input, true)
    })
}

#[rustfmt::skip]
pub fn weight_gradients(
    _: &Call, handle: cudnnHandle_t, job: Result<Job>, mode: cudnnWgradMode_t,
    weight_bytes: usize, gradients: *mut c_void, reserve_bytes: usize, reserve: *mut c_void,
) -> Result {
    require(mode <= CUDNN_WGRAD_MODE_SET, "there is no such mode")?;
    let job @ Job { network, .. } = &job?;
    let (space, out) = (job.space(true, reserve, reserve_bytes)?, network.weight_space(gradients, weight_bytes)?);
    let steps = pointwise::blend([1.0, f64::from(mode == CUDNN_WGRAD_MODE_ADD)], &out);
    job.run(handle, &space, &|pass| {
        let all = pass.work.temporary(network.arithmetic, &out.sizes)?;
        pass.weight_gradients(&network.weights(all.element, all.address).0)?;
        pointwise::apply(pass.work, &all, &steps, &out)
    })
}
