//! The attributes that each kind of descriptor has here. Any other is refused, so that none is ignored.

use crate::prelude::*;

#[derive(Clone, Copy)]
pub enum Rule {
    One,
    Many,
    ReadOnly,
}

use Rule::*;

impl Rule {
    pub fn takes(self, count: i64) -> bool {
        matches!((self, count), (One, 1) | (Many, 0..))
    }
}

const CHILD: u32 = CUDNN_TYPE_BACKEND_DESCRIPTOR;
const INT: u32 = CUDNN_TYPE_INT64;
/// It stands for `CUDNN_TYPE_FLOAT` too.
const REAL: u32 = CUDNN_TYPE_DOUBLE;

/// A kind of operation, and its attributes for x, w and y, the window, alpha and beta. They are in `Direction`'s order.
#[rustfmt::skip]
pub const CONVOLUTIONS: [(u32, [u32; 6]); 3] = [
    (CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, [
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
    ]),
    (CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, [
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
    ]),
    (CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, [
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
    ]),
];

/// The name, the type and the rule of each attribute.
fn attributes(kind: cudnnBackendDescriptorType_t) -> Option<Vec<(u32, u32, Rule)>> {
    Some(match kind {
        CUDNN_BACKEND_TENSOR_DESCRIPTOR => vec![
            (CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, One),
            (CUDNN_ATTR_TENSOR_DIMENSIONS, INT, Many),
            (CUDNN_ATTR_TENSOR_STRIDES, INT, Many),
            (CUDNN_ATTR_TENSOR_UNIQUE_ID, INT, One),
            (CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, INT, One),
            (CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, One),
            (CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, One),
            (CUDNN_ATTR_TENSOR_VECTOR_COUNT, INT, One),
            (CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION, INT, One),
            (CUDNN_ATTR_TENSOR_REORDERING_MODE, CUDNN_TYPE_TENSOR_REORDERING_MODE, One),
        ],
        CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR => vec![
            (CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, One),
            (CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, One),
            (CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, INT, One),
            (CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, INT, Many),
            (CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, INT, Many),
            (CUDNN_ATTR_CONVOLUTION_DILATIONS, INT, Many),
            (CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, INT, Many),
        ],
        CUDNN_BACKEND_POINTWISE_DESCRIPTOR => vec![
            (CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, One),
            (CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, One),
            (CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, One),
            (CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, REAL, One),
            (CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, REAL, One),
            (CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, REAL, One),
        ],
        CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR => vec![
            (CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, CHILD, One),
            (CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CHILD, One),
            (CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CHILD, One),
            (CUDNN_ATTR_OPERATION_POINTWISE_YDESC, CHILD, One),
            (CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, REAL, One),
            (CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, REAL, One),
        ],
        CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR => vec![
            (CUDNN_ATTR_OPERATIONGRAPH_OPS, CHILD, Many),
            (CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, One),
            (CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, INT, ReadOnly),
        ],
        CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR => vec![
            (CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CHILD, One),
            (CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, One),
            (CUDNN_ATTR_ENGINEHEUR_RESULTS, CHILD, ReadOnly),
        ],
        CUDNN_BACKEND_ENGINE_DESCRIPTOR => vec![
            (CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CHILD, One),
            (CUDNN_ATTR_ENGINE_GLOBAL_INDEX, INT, One),
            (CUDNN_ATTR_ENGINE_KNOB_INFO, CHILD, ReadOnly),
            (CUDNN_ATTR_ENGINE_LAYOUT_INFO, CHILD, ReadOnly),
            (CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, ReadOnly),
            (CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, ReadOnly),
        ],
        CUDNN_BACKEND_ENGINECFG_DESCRIPTOR => {
            vec![(CUDNN_ATTR_ENGINECFG_ENGINE, CHILD, One), (CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CHILD, Many)]
        }
        CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR => vec![
            (CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CHILD, One),
            (CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, One),
            (CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, INT, ReadOnly),
        ],
        CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR => vec![
            (CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, INT, Many),
            (CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, Many),
            (CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, One),
        ],
        // Programs make these to ask for an engine's knobs, of which there are none.
        CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR | CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR => Vec::new(),
        _ => {
            let (_, names) = CONVOLUTIONS.iter().find(|(known, _)| *known == kind)?;
            names.iter().zip([CHILD, CHILD, CHILD, CHILD, REAL, REAL]).map(|(&name, ty)| (name, ty, One)).collect()
        }
    })
}

pub fn check_kind(kind: cudnnBackendDescriptorType_t) -> Result {
    attributes(kind).map(drop).ok_or_else(|| {
        let name = cuhip_boundary::trace::constant_name::<Api>("cudnnBackendDescriptorType_t", kind.into());
        Error::unsupported(format!("{name} is not supported: a graph must be a convolution, and then sums and ReLU"))
    })
}

pub fn rule(kind: cudnnBackendDescriptorType_t, name: u32, ty: cudnnBackendAttributeType_t) -> Result<Rule> {
    let found = attributes(kind).into_iter().flatten().find(|&(known, ..)| known == name);
    let refused =
        || Error::unsupported(format!("{} is not supported for this descriptor", super::attribute_name(name)));
    let (_, expected, rule) = found.ok_or_else(refused)?;
    let mistyped = Error::new(CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE, "the attribute has another type");
    (ty == expected || (ty, expected) == (CUDNN_TYPE_FLOAT, REAL)).then_some(rule).ok_or(mistyped)
}

pub fn element_bytes(ty: cudnnBackendAttributeType_t) -> usize {
    match ty {
        CUDNN_TYPE_BOOLEAN => 1,
        CHILD | INT | REAL | CUDNN_TYPE_HANDLE | CUDNN_TYPE_VOID_PTR => 8,
        _ => 4,
    }
}
