//! Recurrent networks.

use std::ops::Range;

use crate::support::*;

const LENGTHS: [usize; 3] = [3, 2, 1];
const STEPS: usize = 3;
const INPUT: usize = 2;
const HIDDEN: usize = 3;
/// The padding. Networks with ReLU name none.
const FILL: f64 = 7.0;

#[derive(Clone, Copy)]
struct Shape {
    kind: Kind,
    cell: cudnnRNNMode_t,
    bias: cudnnRNNBiasMode_t,
    layout: cudnnRNNDataLayout_t,
    layers: usize,
    directions: usize,
    output: usize,
}

const LSTM: Shape = Shape {
    kind: D,
    cell: CUDNN_LSTM,
    bias: CUDNN_RNN_DOUBLE_BIAS,
    layout: CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED,
    layers: 2,
    directions: 2,
    output: HIDDEN,
};

struct Network {
    shape: Shape,
    handle: u64,
    described: u64,
    /// Of x and y.
    sequences: [u64; 2],
    weight_bytes: u64,
    /// `LENGTHS` on the device, which only NVIDIA's library reads.
    lengths: Array,
    /// For each layer and direction, where the library says that each matrix and its bias lie.
    places: Vec<Vec<[Range<usize>; 2]>>,
    /// x, hx, cx and the weights.
    inputs: [Tensor; 4],
}

impl Network {
    #[rustfmt::skip]
    fn new(handle: u64, shape: Shape, dropout: u64) -> Self {
        let (Shape { kind, cell, bias, layout, layers, directions, output }, described) = (shape, written!("CreateRNNDescriptor"));
        run!(
            "SetRNNDescriptor_v8", described, CUDNN_RNN_ALGO_STANDARD, cell, bias, directions - 1, CUDNN_LINEAR_INPUT, data_type(kind),
            data_type(widened(kind)), CUDNN_FMA_MATH, INPUT, HIDDEN, output, layers, dropout, CUDNN_RNN_PADDED_IO_ENABLED
        );
        let value = Array::of(kind, &[FILL]);
        let fill = if shape.cell == CUDNN_RNN_RELU { 0 } else { value.address };
        let sequences = [INPUT, directions * output].map(|width| {
            let sequences = written!("CreateRNNDataDescriptor");
            run!("SetRNNDataDescriptor", sequences, data_type(kind), layout, STEPS, LENGTHS.len(), width, ints(&LENGTHS), fill);
            sequences
        });
        let (weight_bytes, states) = (written!("GetRNNWeightSpaceSize", handle, described), layers * directions);
        let sizes = [[STEPS, 3, INPUT], [states, 3, output], [states, 3, HIDDEN], [1, 1, weight_bytes as usize / kind.bytes()]];
        let inputs = sizes.map(|sizes| Tensor::new(kind, &sizes, CUDNN_TENSOR_NCHW, 0.23));
        let place = |layer: usize, id: usize| {
            let (layouts, mut starts) = ([(); 2].map(|()| written!("CreateTensorDescriptor")), [0_u64; 2]);
            let [matrix, bias] = starts.each_mut().map(|start| &raw mut *start as u64);
            run!("GetRNNWeightParams", handle, described, layer, weight_bytes, inputs[3].array, id, layouts[0], matrix, layouts[1], bias);
            [0, 1].map(|it| match starts[it].checked_sub(inputs[3].array.address) {
                Some(start) => start as usize / kind.bytes()..(start + written!("GetTensorSizeInBytes", layouts[it])) as usize / kind.bytes(),
                None => 0..0,
            })
        };
        let places = (0..states).map(|layer| (0..[2, 2, 9, 6][cell as usize]).map(|id| place(layer, id)).collect()).collect();
        Self { shape, handle, described, sequences, weight_bytes, lengths: Array::device(I32, &ints(&LENGTHS).values), places, inputs }
    }

    /// The row of a step of a sequence.
    fn row(&self, time: usize, sequence: usize) -> usize {
        match self.shape.layout {
            CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED => {
                LENGTHS.iter().map(|&length| length.min(time)).sum::<usize>() + sequence
            }
            CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED => time * LENGTHS.len() + sequence,
            _ => sequence * STEPS + time,
        }
    }

    fn step(&self, index: usize, weights: &[f64], x: &[f64], h: &[f64], c: &mut [f64]) -> Vec<f64> {
        let linear = |id: usize, vector: &[f64], row: usize| {
            let [matrix, bias] = self.places[index][id].clone().map(|range| &weights[range]);
            dot(&matrix[row * vector.len()..], vector) + bias.get(row).unwrap_or(&0.0)
        };
        let (gates, sigmoid) = (self.places[index].len() / 2, |x: f64| 1.0 / (1.0 + (-x).exp()));
        let sum = |gate, row| linear(gate, x, row) + linear(gates + gate, h, row);
        let one = |row: usize| match self.shape.cell {
            CUDNN_RNN_RELU => sum(0, row).max(0.0),
            CUDNN_RNN_TANH => sum(0, row).tanh(),
            CUDNN_GRU => {
                let (update, new) =
                    (sigmoid(sum(1, row)), linear(2, x, row) + sigmoid(sum(0, row)) * linear(5, h, row));
                (1.0 - update) * new.tanh() + update * h[row]
            }
            _ => {
                c[row] = sigmoid(sum(1, row)) * c[row] + sigmoid(sum(0, row)) * sum(2, row).tanh();
                sigmoid(sum(3, row)) * c[row].tanh()
            }
        };
        let output: Vec<_> = (0..HIDDEN).map(one).collect();
        if self.shape.output < HIDDEN {
            (0..self.shape.output).map(|row| linear(8, &output, row)).collect()
        } else {
            output
        }
    }

    /// y, hy and cy. `padding` has what y holds where no sequence is.
    fn expected(&self, [x, hx, cx, weights]: [&[f64]; 4], padding: &[f64]) -> [Vec<f64>; 3] {
        let (Shape { layers, directions, output, .. }, [mut y, mut hy, mut cy]) =
            (self.shape, [padding, hx, cx].map(Vec::from));
        for (sequence, &length) in LENGTHS.iter().enumerate() {
            let mut rows: Vec<_> =
                (0..length).map(|time| x[self.row(time, sequence) * INPUT..][..INPUT].to_vec()).collect();
            for layer in 0..layers {
                let mut next = vec![Vec::new(); length];
                for index in layer * directions..(layer + 1) * directions {
                    let state = index * LENGTHS.len() + sequence;
                    let (h, c) = (&mut hy[state * output..][..output], &mut cy[state * HIDDEN..][..HIDDEN]);
                    for time in (0..length).map(|time| if index % directions == 0 { time } else { length - 1 - time }) {
                        h.copy_from_slice(&self.step(index, weights, &rows[time], h, c));
                        next[time].extend_from_slice(h);
                    }
                }
                rows = next;
            }
            for (time, row) in rows.iter().enumerate() {
                y[self.row(time, sequence) * row.len()..][..row.len()].copy_from_slice(row);
            }
        }
        [y, hy, cy]
    }

    fn outputs(&self) -> [Tensor; 3] {
        let y = [STEPS, LENGTHS.len(), self.shape.directions * self.shape.output];
        [&y[..], &self.inputs[1].sizes, &self.inputs[2].sizes].map(|sizes| Tensor::some(self.shape.kind, sizes))
    }

    /// Gives the outputs, and the reserve space with its size.
    #[rustfmt::skip]
    fn forward(&self, mode: cudnnForwardMode_t) -> ([Tensor; 3], (u64, u64)) {
        let (&Self { handle, described, sequences, weight_bytes, .. }, [x, hx, cx, weights]) = (self, &self.inputs);
        let ([y, hy, cy], mut work) = (self.outputs(), 0_u64);
        let bytes = written!("GetRNNTempSpaceSizes", handle, described, mode, sequences[0], &raw mut work as u64);
        let reserve = space(bytes);
        run!(
            "RNNForward", handle, described, mode, self.lengths, sequences[0], x.array, sequences[1], y.array, hx.layout, hx.array, hy.array,
            cx.layout, cx.array, cy.array, weight_bytes, weights.array, work, space(work), bytes, reserve
        );
        ([y, hy, cy], (reserve, bytes))
    }

    /// Gives the gradients of the inputs.
    #[rustfmt::skip]
    fn backward(&self, y: &Tensor, [dy, dhy, dcy]: &[Tensor; 3], (reserve, bytes): (u64, u64)) -> [Vec<f64>; 4] {
        let (&Self { handle, described, sequences, weight_bytes, .. }, [x, hx, cx, weights]) = (self, &self.inputs);
        let [dx, dhx, dcx, dw] = self.inputs.each_ref().map(|input| on_device(self.shape.kind, &vec![0.0; input.values.len()]));
        let mut work_bytes = 0_u64;
        written!("GetRNNTempSpaceSizes", handle, described, CUDNN_FWD_MODE_TRAINING, sequences[0], &raw mut work_bytes as u64);
        let work = space(work_bytes);
        run!(
            "RNNBackwardData_v8", handle, described, self.lengths, sequences[1], y.array, dy.array, sequences[0], dx, hx.layout, hx.array, dhy.array, dhx,
            cx.layout, cx.array, dcy.array, dcx, weight_bytes, weights.array, work_bytes, work, bytes, reserve
        );
        // NVIDIA's library only adds.
        for mode in [CUDNN_WGRAD_MODE_ADD, CUDNN_WGRAD_MODE_SET, CUDNN_WGRAD_MODE_ADD].into_iter().filter(|&it| it == CUDNN_WGRAD_MODE_ADD || is_cuhip()) {
            run!(
                "RNNBackwardWeights_v8", handle, described, mode, self.lengths, sequences[0], x.array, hx.layout, hx.array, sequences[1], y.array,
                weight_bytes, dw, work_bytes, work, bytes, reserve
            );
        }
        let [dx, dhx, dcx, twice] = [dx, dhx, dcx, dw].map(|array| reals(&array.read()));
        [dx.iter().map(|&it| if it == FILL { 0.0 } else { it }).collect(), dhx, dcx, twice.iter().map(|it| it / 2.0).collect()]
    }
}

fn check(shape: Shape) {
    let (_gpu, handle) = start();
    let (network, has_memory) = (Network::new(handle, shape, 0), shape.cell == CUDNN_LSTM);
    let (inputs, used) = (network.inputs.each_ref().map(|input| &input.values[..]), 2 + usize::from(has_memory));
    let [_, (outputs, reserve)] = [CUDNN_FWD_MODE_INFERENCE, CUDNN_FWD_MODE_TRAINING].map(|mode| {
        let (outputs, reserve) = network.forward(mode);
        let fill = if shape.cell == CUDNN_RNN_RELU { 0.0 } else { FILL };
        let padding: Vec<_> =
            outputs[0].values.iter().map(|&old| if shape.layout == LSTM.layout { old } else { fill }).collect();
        outputs
            .iter()
            .zip(network.expected(inputs, &padding))
            .take(used)
            .for_each(|(got, expected)| got.expect(expected));
        (outputs, reserve)
    });
    let incoming = network.outputs();
    for (index, got) in network.backward(&outputs[0], &incoming, reserve).iter().enumerate() {
        expect_gradient(got, inputs[index], shape.kind.tolerance(), |moved| {
            let outputs = network
                .expected(std::array::from_fn(|it| if it == index { moved } else { inputs[it] }), &incoming[0].values);
            outputs.iter().zip(&incoming).take(used).map(|(output, incoming)| dot(output, &incoming.values)).sum()
        });
    }
    run!("DestroyRNNDescriptor", network.described);
    run!("DestroyRNNDataDescriptor", network.sequences[0]);
    run!("Destroy", handle);
}

#[test]
fn an_lstm_runs_both_ways_on_packed_sequences_with_and_without_a_projection() {
    [LSTM, Shape { output: 2, ..LSTM }].into_iter().for_each(check);
}

#[test]
fn a_gru_runs_on_padded_sequences() {
    check(Shape { kind: S, cell: CUDNN_GRU, layout: CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED, ..LSTM });
}

const PLAIN: Shape =
    Shape { kind: S, cell: CUDNN_RNN_TANH, layout: CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED, directions: 1, ..LSTM };

#[test]
fn plain_cells_run_with_one_bias_or_none() {
    check(Shape { kind: H, bias: CUDNN_RNN_NO_BIAS, ..PLAIN });
    check(Shape { cell: CUDNN_RNN_RELU, bias: CUDNN_RNN_SINGLE_REC_BIAS, ..PLAIN });
}

#[test]
fn dropout_follows_its_seed_moves_on_and_is_differentiated() {
    let ((_gpu, raw), dropout) = (start(), get!(cudnnCreateDropoutDescriptor(_)));
    let (handle, bytes) = (cudnnHandle_t(raw), written!("DropoutGetStatesSize", raw));
    let (state, network) = (space(bytes) as *mut c_void, Network::new(raw, PLAIN, dropout.0));
    let seed = |seed| ok!(cudnnSetDropoutDescriptor(dropout, handle, 0.5, state, bytes as usize, seed));
    let y = |mode| network.forward(mode).0[0].read();
    seed(1);
    let first = y(CUDNN_FWD_MODE_TRAINING);
    ok!(cudnnRestoreDropoutDescriptor(dropout, handle, 0.5, state, bytes as usize, 1));
    assert_ne!(y(CUDNN_FWD_MODE_TRAINING), first);
    seed(2);
    assert_ne!(y(CUDNN_FWD_MODE_TRAINING), first);
    let inputs = network.inputs.each_ref().map(|input| &input.values[..]);
    let [whole, ..] = network.expected(inputs, &vec![FILL; first.len()]);
    network.forward(CUDNN_FWD_MODE_INFERENCE).0[0].expect(whole);

    // The same seed drops the same values, so the library's own forward pass can be differentiated.
    seed(1);
    let ((outputs, reserve), incoming, x) =
        (network.forward(CUDNN_FWD_MODE_TRAINING), network.outputs(), &network.inputs[0]);
    assert_eq!(outputs[0].read(), first);
    let [dx, ..] = network.backward(&outputs[0], &incoming, reserve);
    let [above, below] = [0.01, -0.01].map(|step| {
        let moved = on_device(S, &x.values.iter().map(|value| value + step).collect::<Vec<_>>());
        ok!(cuMemcpyDtoD_v2(x.array.address, moved.address, x.values.len() * S.bytes()));
        seed(1);
        let (outputs, _) = network.forward(CUDNN_FWD_MODE_TRAINING);
        (0..2).map(|index| dot(&outputs[index].read(), &incoming[index].values)).sum::<f64>()
    });
    let (got, expected) = (dx.iter().sum::<f64>(), (above - below) / 0.02);
    assert!((got - expected).abs() < 0.01 && expected.abs() > 0.05, "{got}, not {expected}");
    ok!(cudnnDestroyDropoutDescriptor(dropout));
}
