//! A `libnccl` over RCCL, which has the same functions but takes HIP's streams and devices.
//!
//! The driver lends a stream for the length of one call, and RCCL launches a group's work only at its end. So `group`
//! keeps that work until then.

// Constants keep their C names, and functions their long lists of parameters.
#![allow(non_upper_case_globals, clippy::too_many_arguments)]

mod about;
mod collective;
mod communicator;
mod create;
#[rustfmt::skip]
mod generated;
mod group;
mod memory;
mod prelude;
mod rccl;
