//! What a recurrent network is, and where its weights lie.

use crate::descriptor::{Descriptor, describes};
use crate::handle;
use crate::prelude::*;
use crate::tensor::checked_count;

#[derive(Clone)]
pub struct Network {
    pub cell: cudnnRNNMode_t,
    bias: cudnnRNNBiasMode_t,
    pub element: Element,
    pub arithmetic: Element,
    pub layers: i64,
    pub directions: i64,
    input: i64,
    pub hidden: i64,
    /// Below `hidden` if there is a projection.
    pub output: i64,
    pub dropout: cudnnDropoutDescriptor_t,
}

describes!(cudnnRNNDescriptor_t, Recurrent, Network);

/// Lays packed tensors one after another.
pub struct Carver {
    element: Element,
    alignment: usize,
    start: u64,
    pub bytes: usize,
}

impl Carver {
    /// A start for measuring, at which tensors are not absent.
    pub const NOWHERE: u64 = 1 << 12;

    pub fn new(element: Element, alignment: usize, start: u64) -> Self {
        Self { element, alignment, start, bytes: 0 }
    }

    pub fn take(&mut self, is_needed: bool, sizes: [i64; 3]) -> View {
        let view = Tensor::packed(self.element, &sizes).at(if is_needed { self.start + self.bytes as u64 } else { 0 });
        self.bytes += usize::from(is_needed) * view.bytes().next_multiple_of(self.alignment);
        view
    }
}

/// Those of one direction of one layer. Each matrix has the rows of one gate after another.
pub struct Weights {
    pub input: View,
    pub recurrent: View,
    pub projection: View,
    /// For the input and for the state.
    pub biases: [View; 2],
}

impl Network {
    pub fn gates(&self) -> i64 {
        match self.cell {
            CUDNN_LSTM => 4,
            CUDNN_GRU => 3,
            _ => 1,
        }
    }

    /// The width of what goes into a layer, or comes out of the last.
    pub fn width(&self, layer: i64) -> i64 {
        if layer == 0 { self.input } else { self.directions * self.output }
    }

    /// All the matrices come first, and then all the biases. It also gives them as one vector.
    pub fn weights(&self, element: Element, start: u64) -> (Vec<Weights>, View) {
        let (mut space, rows) = (Carver::new(element, 1, start), self.gates() * self.hidden);
        let matrices = |index| {
            let input = space.take(true, [1, rows, self.width(index / self.directions)]);
            let recurrent = space.take(true, [1, rows, self.output]);
            (input, recurrent, space.take(self.output < self.hidden, [1, self.output, self.hidden]))
        };
        let matrices: Vec<_> = (0..self.layers * self.directions).map(matrices).collect();
        let has_bias = [CUDNN_RNN_SINGLE_INP_BIAS, CUDNN_RNN_SINGLE_REC_BIAS]
            .map(|it| [it, CUDNN_RNN_DOUBLE_BIAS].contains(&self.bias));
        let with_biases = |(input, recurrent, projection)| Weights {
            input,
            recurrent,
            projection,
            biases: has_bias.map(|has| space.take(has, [1, 1, rows])),
        };
        let weights = matrices.into_iter().map(with_biases).collect();
        (weights, Tensor::packed(element, &[(space.bytes / element.bytes()) as i64]).at(start))
    }

    /// The program's weights or their gradients, as one vector.
    pub fn weight_space(&self, pointer: *const c_void, bytes: usize) -> Result<View> {
        let (_, all) = self.weights(self.element, Carver::NOWHERE);
        require(bytes >= all.bytes(), "the weight space is too small").and_then(|()| all.given(pointer))
    }
}

#[rustfmt::skip]
pub fn set(
    _: &Call, described: cudnnRNNDescriptor_t, algorithm: cudnnRNNAlgo_t, cell: cudnnRNNMode_t, bias: cudnnRNNBiasMode_t,
    direction: cudnnDirectionMode_t, input_mode: cudnnRNNInputMode_t, kind: cudnnDataType_t, precision: cudnnDataType_t,
    math: cudnnMathType_t, input: i32, hidden: i32, output: i32, layers: i32, dropout: cudnnDropoutDescriptor_t, flags: u32,
) -> Result {
    let are_known = algorithm < CUDNN_RNN_ALGO_COUNT && cell <= CUDNN_GRU && bias <= CUDNN_RNN_SINGLE_REC_BIAS
        && direction <= CUDNN_BIDIRECTIONAL && input_mode <= CUDNN_SKIP_INPUT && math <= CUDNN_FMA_MATH
        && flags <= CUDNN_RNN_PADDED_IO_ENABLED;
    require(are_known, "there is no such mode")?;
    support(input_mode == CUDNN_LINEAR_INPUT, "the first layer's matrix cannot be skipped")?;
    let [input, hidden, output, layers] = [input, hidden, output, layers].map(i64::from);
    require(input > 0 && (1..=hidden).contains(&output), "a size is not valid")?;
    checked_count(&[8, layers, hidden, input.max(2 * hidden)])?;
    support(output == hidden || cell == CUDNN_LSTM, "only an LSTM can have a projection")?;
    let element = Element::from_cudnn(kind)?;
    let arithmetic = if Element::from_cudnn(precision)? == F64 { F64 } else { element.widened() };
    let directions = 1 + i64::from(direction);
    described.set(Network { cell, bias, element, arithmetic, layers, directions, input, hidden, output, dropout })
}

pub fn weight_bytes(_: &Call, handle: cudnnHandle_t, network: cudnnRNNDescriptor_t, out: Out<usize>) -> Result {
    let network = handle::get(handle).and_then(|_| network.get())?;
    out.write(network.weights(network.element, Carver::NOWHERE).1.bytes())
}

#[rustfmt::skip]
pub fn locate(
    _: &Call, handle: cudnnHandle_t, network: cudnnRNNDescriptor_t, layer: i32, bytes: usize, space: *const c_void, id: i32,
    matrix_layout: cudnnTensorDescriptor_t, matrix_out: Out<*mut c_void>,
    bias_layout: cudnnTensorDescriptor_t, bias_out: Out<*mut c_void>,
) -> Result {
    let network = handle::get(handle).and_then(|_| network.get())?;
    let ((weights, all), id, gates, rows) = (network.weights(network.element, Carver::NOWHERE), i64::from(id), network.gates(), network.hidden);
    require(bytes >= all.bytes(), "the weight space is too small")?;
    let weights = weights.get(layer as usize).ok_or(Error::invalid_value("there is no such layer"))?;
    require((0..2 * gates + i64::from(network.cell == CUDNN_LSTM)).contains(&id), "there is no such matrix")?;
    let (matrix, bias) = match [&weights.input, &weights.recurrent].get((id / gates) as usize) {
        Some(matrices) => {
            let (start, biases) = (id % gates * rows, &weights.biases[(id / gates) as usize]);
            (matrices.part(1, start, rows), biases.part(2, start, rows).address)
        }
        None => (weights.projection.clone(), 0),
    };
    let bias = Tensor::packed(network.element, &[1, rows, 1]).at(bias);
    for (view, layout, out) in [(matrix, matrix_layout, matrix_out), (bias, bias_layout, bias_out)] {
        let offset = view.address.checked_sub(Carver::NOWHERE);
        out.write_if_given(offset.map_or(0, |offset| space as u64 + offset) as _);
        if layout.0 != 0 {
            layout.set(Tensor::packed(network.element, if view.is_given() { &view.sizes } else { &[] }))?;
        }
    }
    Ok(())
}
