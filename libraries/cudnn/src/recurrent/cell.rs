//! One step of each kind of cell, and its gradient. Every tensor is 1 × batch × the cell's size, or has that for each gate.

use crate::kernel::{Cell, Kernel, Real};
use crate::prelude::*;

/// What a step reads and leaves for its gradient. What a kind of cell lacks is absent.
pub struct Step {
    pub mode: cudnnRNNMode_t,
    /// 0 for a sequence that has no such step. Its state is carried through.
    pub marks: View,
    /// The input's products at first, and then the gates' values.
    pub gates: View,
    /// A GRU's output or an LSTM's memory, from the step before.
    pub before: View,
    /// An LSTM's memory, or what a GRU's reset gate multiplies.
    pub kept: View,
    /// Before any projection.
    pub output: View,
}

impl Step {
    /// `body` gets the output, the marks, `before`, `kept` and `more`; and for each gate, its own part and that of `gated`.
    fn launch(
        &self,
        work: &Work,
        mut kernel: Kernel,
        more: &[&View],
        gated: &[&View],
        body: impl FnOnce(&[Cell], Vec<&[Cell]>),
    ) -> Result {
        let size = self.output.sizes[2];
        let gate = |gate| {
            [&self.gates].into_iter().chain(gated.iter().copied()).map(move |view| view.part(2, gate * size, size))
        };
        let parts: Vec<_> = (0..self.gates.sizes[2] / size).flat_map(gate).collect();
        let whole = [&[&self.output, &self.marks, &self.before, &self.kept], more].concat();
        kernel.choice(self.mode);
        kernel.each_of(work, &whole.iter().copied().chain(&parts).collect::<Vec<_>>(), |cells| {
            let (whole, parts) = cells.split_at(whole.len());
            body(whole, parts.chunks(1 + gated.len()).collect());
        })
    }

    /// `products` are those of the state.
    pub fn forward(&self, work: &Work, products: &View, [input_bias, state_bias]: &[View; 2]) -> Result {
        self.launch(work, Kernel::new(products.element), &[], &[input_bias, products, state_bias], |whole, gates| {
            let (output, is_padding, before, kept) = (whole[0], whole[1].load().equals(0.0), whole[2].load(), whole[3]);
            let halves: Vec<_> =
                gates.iter().map(|it| [it[0].load() + it[1].load(), it[2].load() + it[3].load()]).collect();
            let sum = |gate: usize| halves[gate][0] + halves[gate][1];
            let (values, result) = match self.mode {
                CUDNN_LSTM => {
                    let [input, forget, new, out] =
                        [sum(0).sigmoid(), sum(1).sigmoid(), sum(2).tanh(), sum(3).sigmoid()];
                    let memory = forget * before + input * new;
                    kept.store(before.or_unless(is_padding, memory));
                    (vec![input, forget, new, out], out * memory.tanh())
                }
                CUDNN_GRU => {
                    let (reset, update, [of_input, of_state]) = (sum(0).sigmoid(), sum(1).sigmoid(), halves[2]);
                    let new = (of_input + reset * of_state).tanh();
                    kept.store(of_state);
                    (vec![reset, update, new], update.complement() * new + update * before)
                }
                CUDNN_RNN_TANH => (Vec::new(), sum(0).tanh()),
                _ => (Vec::new(), sum(0).at_least(0.0)),
            };
            gates.iter().zip(values).for_each(|(gate, value)| gate[0].store(value));
            output.store(result);
        })
    }

    /// From the gradient of the output, writes those of the input's and the state's products. `carried` holds that of
    /// an LSTM's memory, which is updated, or of a GRU's state, which is added to.
    pub fn backward(&self, work: &Work, of_output: &View, carried: &View, products: [&View; 2]) -> Result {
        self.launch(work, Kernel::new(of_output.element), &[of_output, carried], &products, |whole, gates| {
            let [output, mark, before, kept, incoming, carried] = std::array::from_fn(|index| whole[index].load());
            let (is_padding, gate) = (mark.equals(0.0), |index: usize| gates[index][0].load());
            let sigmoid_slope = |value: Real| value * value.complement();
            let tanh_slope = |value: Real| (value * value).complement();
            let both = |gradient: Real| [gradient; 2];
            let gradients = match self.mode {
                CUDNN_LSTM => {
                    let ([input, forget, new, out], squashed) = (std::array::from_fn(gate), kept.tanh());
                    let memory = carried + incoming * out * tanh_slope(squashed);
                    whole[5].store(carried.or_unless(is_padding, memory * forget));
                    vec![
                        both(memory * new * sigmoid_slope(input)),
                        both(memory * before * sigmoid_slope(forget)),
                        both(memory * input * tanh_slope(new)),
                        both(incoming * squashed * sigmoid_slope(out)),
                    ]
                }
                CUDNN_GRU => {
                    let [reset, update, new] = std::array::from_fn(gate);
                    let of_new = incoming * update.complement() * tanh_slope(new);
                    whole[5].store(carried + incoming * update);
                    vec![
                        both(of_new * kept * sigmoid_slope(reset)),
                        both(incoming * (before - new) * sigmoid_slope(update)),
                        [of_new, of_new * reset],
                    ]
                }
                CUDNN_RNN_TANH => vec![both(incoming * tanh_slope(output))],
                _ => vec![both(Real::from(0.0).or_unless(output.equals(0.0), incoming))],
            };
            for (cells, pair) in gates.iter().zip(gradients) {
                cells[1..]
                    .iter()
                    .zip(pair)
                    .for_each(|(cell, it)| cell.store(Real::from(0.0).or_unless(is_padding, it)));
            }
        })
    }
}
