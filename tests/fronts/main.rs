//! Our NVRTC and nvJitLink, mostly without NVIDIA's. The `clients` suite runs programs on them in front of NVIDIA's.

mod language;
mod link;
#[rustfmt::skip]
mod nvjitlink_generated;
mod nvrtc;
#[rustfmt::skip]
mod nvrtc_generated;
mod program;
mod triton;
