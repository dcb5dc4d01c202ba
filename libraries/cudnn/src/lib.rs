//! A `libcudnn`: convolutions over MIOpen, recurrent layers over rocBLAS, and kernels of our own for the rest.

// Constants keep their C names, and functions their long lists of parameters.
#![allow(non_upper_case_globals, clippy::too_many_arguments)]

mod about;
mod batch_norm;
mod convolution;
mod ctc;
mod descriptor;
#[path = "../../common/element.rs"]
#[allow(dead_code, reason = "cuBLAS uses the rest")]
mod element;
#[rustfmt::skip]
mod generated;
mod graph;
mod handle;
mod kernel;
mod pointwise;
mod prelude;
mod recurrent;
mod sampler;
#[path = "../../common/session.rs"]
#[allow(dead_code, reason = "cuBLAS uses the rest")]
mod session;
mod tensor;
mod tensor_descriptor;
mod work;
