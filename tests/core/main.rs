//! Start-up, devices, contexts, streams, events and launches.

mod bridge;
mod context;
mod device;
mod event;
mod held_up;
mod hooks;
mod kernels;
mod launch;
mod logs;
mod lookup;
mod memop;
mod old_calls;
mod start;
mod stream;
