//! Reads a graph of operations as one convolution, and a chain of pointwise steps after it.

use std::sync::Arc;

use super::Descriptor;
use super::schema::CONVOLUTIONS;
use crate::convolution::{Convolution, Direction, Window};
use crate::handle::Handle;
use crate::pointwise::{Relu, Step};
use crate::prelude::*;

#[derive(Clone)]
pub struct Operand {
    id: i64,
    tensor: Tensor,
    is_virtual: bool,
}

pub fn operand(tensor: &Descriptor) -> Result<Operand> {
    let [sizes, strides] = [CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_ATTR_TENSOR_STRIDES].map(|name| tensor.numbers(name));
    let is_plain = tensor.number_or(CUDNN_ATTR_TENSOR_IS_BY_VALUE, 0) == 0
        && tensor.number_or(CUDNN_ATTR_TENSOR_VECTOR_COUNT, 1) == 1
        && tensor.number_or(CUDNN_ATTR_TENSOR_REORDERING_MODE, 0) == 0;
    support(is_plain, "tensors that are passed by value, vectorised or reordered are not supported")?;
    Ok(Operand {
        id: tensor.number(CUDNN_ATTR_TENSOR_UNIQUE_ID)?,
        tensor: Tensor::new(Element::from_cudnn(tensor.number(CUDNN_ATTR_TENSOR_DATA_TYPE)? as u32)?, sizes, strides)?,
        is_virtual: tensor.number_or(CUDNN_ATTR_TENSOR_IS_VIRTUAL, 0) != 0,
    })
}

fn operand_of(operation: &Descriptor, name: u32) -> Result<Operand> {
    operand(operation.child(name, CUDNN_BACKEND_TENSOR_DESCRIPTOR)?)
}

pub fn window(window: &Descriptor) -> Result<Window> {
    let strides = window.numbers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
    let rank = window.number(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS)?;
    require(rank == strides.len() as i64, "a convolution needs a stride for each dimension")?;
    Window {
        padding_before: window.numbers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
        padding_after: window.numbers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS),
        strides,
        dilations: window.numbers(CUDNN_ATTR_CONVOLUTION_DILATIONS),
        mode: window.number(CUDNN_ATTR_CONVOLUTION_CONV_MODE)? as u32,
        compute: window.number(CUDNN_ATTR_CONVOLUTION_COMP_TYPE)? as u32,
    }
    .checked()
}

/// What a pointwise operation does, its inputs with their factors, and its output.
type Parts<'a> = (&'a Descriptor, Vec<(f64, Operand)>, Operand);

pub fn pointwise_parts(operation: &Descriptor) -> Result<Parts<'_>> {
    let input = |name, factor| operand_of(operation, name).map(|input| (operation.real_or(factor, 1.0), input));
    let mut inputs = vec![input(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1)?];
    if operation.find(CUDNN_ATTR_OPERATION_POINTWISE_BDESC).is_some() {
        inputs.push(input(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2)?);
    }
    let what = operation.child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, CUDNN_BACKEND_POINTWISE_DESCRIPTOR)?;
    Ok((what, inputs, operand_of(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC)?))
}

#[derive(Clone)]
pub struct Program {
    pub convolution: Convolution,
    /// x, w and y. In the result's place is the end of the chain.
    operands: [Operand; 3],
    steps: Vec<Step<Operand>>,
}

const PATTERN: &str = "a graph must be one convolution, and then a chain of sums and ReLU";

fn matches_pattern(condition: bool) -> Result {
    support(condition, PATTERN).map_err(|error| error.with_code(CUDNN_STATUS_NOT_SUPPORTED_GRAPH_PATTERN))
}

impl Program {
    pub fn of_convolution(operation: &Descriptor) -> Result<Self> {
        let place = CONVOLUTIONS.iter().position(|(kind, _)| *kind == operation.kind);
        let place = place.ok_or(Error::invalid_value("a graph holds something other than an operation"))?;
        let [x, w, y, described, alpha, beta] = CONVOLUTIONS[place].1;
        let operands = [operand_of(operation, x)?, operand_of(operation, w)?, operand_of(operation, y)?];
        let convolution = Convolution::new(
            [Direction::BackwardData, Direction::BackwardFilter, Direction::Forward][place],
            operands.each_ref().map(|operand| operand.tensor.clone()),
            window(operation.child(described, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)?)?,
        )?;
        let (alpha, beta) = (operation.real_or(alpha, 1.0), operation.real_or(beta, 0.0));
        let mut steps = vec![Step::Scale(alpha), Step::Add(beta, operands[place].clone())];
        steps.retain(Step::changes_anything);
        Ok(Self { convolution, operands, steps })
    }

    /// The operations may come in any order.
    pub fn new(operations: &[Arc<Descriptor>]) -> Result<Self> {
        require(!operations.is_empty(), "a graph needs an operation")?;
        let (pointwise, others): (Vec<_>, Vec<_>) =
            operations.iter().partition(|operation| operation.kind == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
        matches_pattern(others.len() == 1)?;
        let mut program = Self::of_convolution(others[0])?;
        let mut rest = pointwise.into_iter().map(|operation| pointwise_parts(operation)).collect::<Result<Vec<_>>>()?;
        let place = program.convolution.direction as usize;
        while program.operands[place].is_virtual {
            let id = program.operands[place].id;
            let next = rest.iter().position(|(_, inputs, _)| inputs.iter().any(|(_, input)| input.id == id));
            matches_pattern(next.is_some())?;
            program.append(place, rest.remove(next.unwrap_or_default()))?;
        }
        let added =
            program.steps.iter().filter_map(|step| if let Step::Add(_, other) = step { Some(other) } else { None });
        matches_pattern(rest.is_empty() && !program.operands.iter().chain(added).any(|operand| operand.is_virtual))?;
        program.convolution.tensors[place] = program.operands[place].tensor.clone();
        Ok(program)
    }

    fn append(&mut self, place: usize, (what, mut inputs, output): Parts) -> Result {
        let current = &self.operands[place];
        inputs.sort_by_key(|(_, input)| input.id != current.id);
        matches_pattern(output.tensor.sizes == current.tensor.sizes)?;
        self.steps.push(Step::Scale(inputs[0].0));
        let nan = what.number_or(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_PROPAGATE_NAN.into());
        match (what.number(CUDNN_ATTR_POINTWISE_MODE)? as u32, &inputs[1..]) {
            (CUDNN_POINTWISE_IDENTITY, []) => {}
            (CUDNN_POINTWISE_ADD, [(factor, other)]) => {
                require(other.tensor.spreads_to(&output.tensor.sizes), "the sizes of a sum do not fit together")?;
                self.steps.push(Step::Add(*factor, other.clone()));
            }
            (CUDNN_POINTWISE_RELU_FWD, []) => self.steps.push(Step::Relu(Relu {
                lower: what.real_or(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, 0.0),
                upper: what.real_or(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, f64::INFINITY),
                slope: what.real_or(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0.0),
                keeps_nan: nan == CUDNN_PROPAGATE_NAN.into(),
            })),
            _ => matches_pattern(false)?,
        }
        self.operands[place] = output;
        Ok(())
    }

    pub fn workspace_bytes(&self, handle: &Handle) -> Result<usize> {
        self.convolution.workspace_bytes(handle, !self.steps.iter().any(Step::changes_anything))
    }

    /// `address` gives that of the tensor with an id.
    pub fn run(&self, handle: cudnnHandle_t, address: &dyn Fn(i64) -> Result<u64>, workspace: (u64, usize)) -> Result {
        let placed = |step: &Step<Operand>| {
            Ok(match step {
                Step::Scale(factor) => Step::Scale(*factor),
                Step::Add(factor, other) => Step::Add(*factor, other.tensor.at(address(other.id)?)),
                Step::Relu(relu) => Step::Relu(*relu),
            })
        };
        let (steps, [x, w, y]) = (self.steps.iter().map(placed).collect::<Result<Vec<_>>>()?, &self.operands);
        self.convolution.run(handle, [address(x.id)?, address(w.id)?, address(y.id)?], &steps, workspace)
    }
}
