//! Start-up, devices, contexts, streams, events and launches.

mod bridge;
mod context;
mod device;
mod event;
mod hooks;
mod kernels;
mod launch;
mod logs;
mod lookup;
mod memop;
mod start;
mod stream;
