//! Our NVML and `nvidia-smi`. Identities are compared with the driver's, and readings with files that the tests write.

mod clients;
mod gauges;
#[rustfmt::skip]
mod generated;
mod identity;
mod life;
mod processes;
mod smi;
mod support;
mod topology;
