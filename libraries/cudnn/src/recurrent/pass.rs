//! The passes through a network: products of matrices by rocBLAS, and the cells between them.

use super::cell::Step;
use super::dropout::Dropout;
use super::network::{Carver, Network, Weights};
use super::sequences::Sequences;
use crate::kernel::{Kernel, Real};
use crate::pointwise::{self, copy};
use crate::prelude::*;
use crate::session::Session;
use crate::work::ALIGNMENT;

/// What one direction of one layer leaves for the later passes. Each tensor is time × batch × width.
struct Trace {
    is_reversed: bool,
    /// These two have a further step, with the first state: at the start, or at the end if it is reversed.
    states: View,
    memories: View,
    gates: View,
    /// What a GRU's reset gate multiplies.
    resettable: View,
    outputs: View,
    /// The gradients of the input's and the state's products, which differ only for a GRU, and of the states.
    of_products: [View; 2],
    of_states: View,
}

struct Layer {
    input: View,
    /// The factors of the input's dropout.
    dropped: View,
    traces: Vec<Trace>,
}

/// The reserve space, or the workspace of inference.
pub struct Space {
    pub marks: View,
    layers: Vec<Layer>,
    pub bytes: usize,
}

impl Space {
    pub fn new(network: &Network, x: &Sequences, is_training: bool, dropout: Dropout, start: u64) -> Self {
        let &Network { cell, hidden, output, .. } = network;
        let (mut space, gates) = (Carver::new(network.arithmetic, ALIGNMENT, start), network.gates() * hidden);
        let mut take = |is_needed, more, width| space.take(is_needed, [x.steps + more, x.batch(), width]);
        let marks = take(true, 0, 1);
        let layer = |layer| {
            let input = take(true, 0, network.width(layer));
            let dropped = take(is_training && layer > 0 && dropout.probability > 0.0, 0, network.width(layer));
            let trace = |direction| {
                let of_input = take(is_training, 0, gates);
                Trace {
                    is_reversed: direction == 1,
                    states: take(true, 1, output),
                    memories: take(cell == CUDNN_LSTM, 1, hidden),
                    gates: take(true, 0, gates),
                    resettable: take(is_training && cell == CUDNN_GRU, 0, hidden),
                    outputs: take(true, 0, hidden),
                    of_products: [
                        of_input.clone(),
                        if cell == CUDNN_GRU { take(is_training, 0, gates) } else { of_input },
                    ],
                    of_states: take(is_training, 0, output),
                }
            };
            Layer { input, dropped, traces: (0..network.directions).map(trace).collect() }
        };
        let layers = (0..network.layers).map(layer).collect();
        Self { marks, layers, bytes: space.bytes }
    }

    pub fn input(&self) -> &View {
        &self.layers[0].input
    }
}

fn at(view: &View, step: i64) -> View {
    view.part(0, step, 1)
}

impl Trace {
    /// Each step in the order of the forward pass, with the places of the states before and after it.
    fn times(&self) -> impl DoubleEndedIterator<Item = [i64; 3]> {
        let steps = self.gates.sizes[0];
        (0..steps).map(
            move |it| if self.is_reversed { [steps - it - 1, steps - it, steps - it - 1] } else { [it, it, it + 1] },
        )
    }

    /// The places of the first state and of the last.
    fn ends(&self) -> [i64; 2] {
        if self.is_reversed { [self.gates.sizes[0], 0] } else { [0, self.gates.sizes[0]] }
    }

    fn step(&self, mode: cudnnRNNMode_t, marks: &View, [time, before, after]: [i64; 3]) -> Step {
        let (before, kept) = match mode {
            CUDNN_GRU => (at(&self.states, before), at(&self.resettable, time)),
            _ => (at(&self.memories, before), at(&self.memories, after)),
        };
        Step {
            mode,
            marks: at(marks, time),
            gates: at(&self.gates, time),
            before,
            kept,
            output: at(&self.outputs, time),
        }
    }
}

/// The outputs and the memories of every direction of every layer, or their gradients. Each may be absent.
pub type States = [View; 2];

pub struct Pass<'a> {
    pub work: &'a Work<'a>,
    pub session: &'a Session<'a>,
    pub network: &'a Network,
    pub space: &'a Space,
}

const AS_IS: rocblas_operation = rocblas_operation_none;
const TURNED: rocblas_operation = rocblas_operation_transpose;

impl Pass<'_> {
    /// `out = a × b`, or adds that. Each is packed, and its last dimension counts the columns.
    fn multiply(&self, out: &View, (a, first): (&View, u32), (b, second): (&View, u32), adds: bool) -> Result {
        let [columns, a_columns, b_columns, rows, a_rows] =
            [out.sizes[2], a.sizes[2], b.sizes[2], out.count() / out.sizes[2], a.count() / a.sizes[2]]
                .map(narrowed::<i32>);
        let (columns, a_columns, b_columns, rows) = (columns?, a_columns?, b_columns?, rows?);
        let (inner, kind) = (if first == AS_IS { a_columns } else { a_rows? }, out.element.to_rocblas());
        let (alpha, beta) = (out.element.one(), if adds { out.element.one() } else { [0; 2] });
        // SAFETY: the views have these sizes, and the scalars their type. rocBLAS goes by columns, so it gets b first.
        #[rustfmt::skip]
        return self.session.call(false, &mut |handle| unsafe {
            rocblas_gemm_strided_batched_ex(
                handle, second, first, columns, rows, inner, alpha.as_ptr().cast(),
                b.address as _, kind, b_columns, 0, a.address as _, kind, a_columns, 0, beta.as_ptr().cast(),
                out.address as _, kind, columns, 0, out.address as _, kind, columns, 0,
                1, kind, rocblas_gemm_algo_standard, 0, 0,
            )
        });
    }

    fn like(&self, view: &View) -> Result<View> {
        self.work.temporary(self.network.arithmetic, &view.sizes)
    }

    fn scale_by(&self, values: &View, factors: &View) -> Result {
        Kernel::new(values.element)
            .each(self.work, [values, factors], |[value, factor]| value.store(value.load() * factor.load()))
    }

    /// Each direction of a layer, with its place among those of all layers, and its part of the layer's output.
    fn directions<'a>(&'a self, layer: usize, output: &'a View) -> impl Iterator<Item = (i64, &'a Trace, View)> {
        let Network { directions, output: width, .. } = *self.network;
        let traces = (0..).zip(&self.space.layers[layer].traces);
        traces
            .map(move |(index, trace)| (layer as i64 * directions + index, trace, output.part(2, index * width, width)))
    }

    /// From the input in the space, to `y`.
    pub fn forward(&self, weights: &[Weights], dropout: Dropout, [first, last]: [&States; 2], y: &View) -> Result {
        let (Self { work, space, .. }, any) = (self, &self.space.layers[0].traces[0]);
        let (products, projected) = (self.like(&at(&any.gates, 0))?, self.like(&at(&any.states, 0))?);
        for (number, layer) in space.layers.iter().enumerate() {
            if layer.dropped.is_given() {
                dropout.draw(work, &layer.dropped)?;
                self.scale_by(&layer.input, &layer.dropped)?;
            }
            for (index, trace, y) in self.directions(number, space.layers.get(number + 1).map_or(y, |next| &next.input))
            {
                let (weights, [start, end], kept) =
                    (&weights[index as usize], trace.ends(), [&trace.states, &trace.memories]);
                kept.iter().zip(first).try_for_each(|(kept, first)| copy(work, &at(first, index), &at(kept, start)))?;
                self.multiply(&trace.gates, (&layer.input, AS_IS), (&weights.input, TURNED), false)?;
                for times @ [time, before, after] in trace.times() {
                    let (step, before) =
                        (trace.step(self.network.cell, &space.marks, times), at(&trace.states, before));
                    self.multiply(&products, (&before, AS_IS), (&weights.recurrent, TURNED), false)?;
                    step.forward(work, &products, &weights.biases)?;
                    let mut output = &step.output;
                    if weights.projection.is_given() {
                        self.multiply(&projected, (output, AS_IS), (&weights.projection, TURNED), false)?;
                        output = &projected;
                    }
                    let views = [&at(&trace.states, after), &at(&y, time), output, &before, &step.marks];
                    Kernel::new(y.element).each(work, views, |[after, y, output, before, mark]| {
                        let (output, is_padding) = (output.load(), mark.load().equals(0.0));
                        after.store(before.load().or_unless(is_padding, output));
                        y.store(Real::from(0.0).or_unless(is_padding, output));
                    })?;
                }
                kept.iter().zip(last).try_for_each(|(kept, last)| copy(work, &at(kept, end), &at(last, index)))?;
            }
        }
        Ok(())
    }

    /// Gives the gradient of the input, from those of `y` and of the last states.
    pub fn backward(&self, weights: &[Weights], [first, last]: [&States; 2], mut dy: View) -> Result<View> {
        let (Self { work, space, network, .. }, any) = (self, &self.space.layers[0].traces[0]);
        let (carried, unprojected) =
            ([self.like(&at(&any.states, 0))?, self.like(&at(&any.outputs, 0))?], self.like(&at(&any.outputs, 0))?);
        let of_state = &carried[0];
        for (number, layer) in space.layers.iter().enumerate().rev() {
            let dx = self.like(&layer.input)?;
            for (index, trace, dy) in self.directions(number, &dy) {
                let weights = &weights[index as usize];
                carried.iter().zip(last).try_for_each(|(carried, last)| copy(work, &at(last, index), carried))?;
                for times @ [time, ..] in trace.times().rev() {
                    let (step, total) = (trace.step(network.cell, &space.marks, times), at(&trace.of_states, time));
                    Kernel::new(dy.element).each(
                        work,
                        [&total, of_state, &at(&dy, time), &step.marks],
                        |[total, state, dy, mark]| {
                            let (carried, is_padding) = (state.load(), mark.load().equals(0.0));
                            total.store(Real::from(0.0).or_unless(is_padding, carried + dy.load()));
                            state.store(carried.or_unless(is_padding, 0.0));
                        },
                    )?;
                    let mut of_output = &total;
                    if weights.projection.is_given() {
                        self.multiply(&unprojected, (&total, AS_IS), (&weights.projection, AS_IS), false)?;
                        of_output = &unprojected;
                    }
                    let products = trace.of_products.each_ref().map(|view| at(view, time));
                    step.backward(
                        work,
                        of_output,
                        &carried[usize::from(network.cell != CUDNN_GRU)],
                        products.each_ref(),
                    )?;
                    self.multiply(of_state, (&products[1], AS_IS), (&weights.recurrent, AS_IS), true)?;
                }
                carried.iter().zip(first).try_for_each(|(carried, first)| copy(work, carried, &at(first, index)))?;
                self.multiply(&dx, (&trace.of_products[0], AS_IS), (&weights.input, AS_IS), trace.is_reversed)?;
            }
            if layer.dropped.is_given() {
                self.scale_by(&dx, &layer.dropped)?;
            }
            dy = dx;
        }
        Ok(dy)
    }

    /// Writes the gradients of the weights, from what the other two passes have left.
    pub fn weight_gradients(&self, gradients: &[Weights]) -> Result {
        let traces = self.space.layers.iter().flat_map(|layer| layer.traces.iter().map(move |trace| (layer, trace)));
        for ((layer, trace), out) in traces.zip(gradients) {
            let states = trace.states.part(0, trace.is_reversed.into(), trace.gates.sizes[0]);
            self.multiply(&out.input, (&trace.of_products[0], TURNED), (&layer.input, AS_IS), false)?;
            self.multiply(&out.recurrent, (&trace.of_products[1], TURNED), (&states, AS_IS), false)?;
            if out.projection.is_given() {
                self.multiply(&out.projection, (&trace.of_states, TURNED), (&trace.outputs, AS_IS), false)?;
            }
            for (products, bias) in trace.of_products.iter().zip(&out.biases).filter(|(_, bias)| bias.is_given()) {
                pointwise::add_up(self.work, products, [1.0, 0.0], bias)?;
            }
        }
        Ok(())
    }
}
