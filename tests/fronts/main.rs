//! Our NVRTC and nvJitLink, without NVIDIA's. The `clients` suite runs them in front of NVIDIA's.

mod link;
mod nvrtc;
mod program;
mod triton;
