//! The driver's floor: threads, devices, contexts, streams, events, allocations and HIP's functions.
//!
//! It knows nothing of the areas above it. They reach it through `areas` and `capture`.
//!
//! # Lock order
//!
//! A thread that holds one of these takes only later ones:
//!
//! 1. the start of the driver (`process`)
//! 2. a device's primary context, which is held while that context is made or torn down, then its first use
//! 3. an area's own locks, those of higher floors first
//! 4. the grants of peer access
//! 5. the abandoned streams, then the existing ones (`stream::queues`)
//! 6. the turns that `hip` takes at pools and virtual memory
//! 7. the leaves, under which nothing is locked: a context's states, the allocations, a table's free indices, the
//!    threads in `activity`, the history in `logs`, the spare doorbells, and the list of captured streams
//!
//! Any HIP call may take 6 and 7, and dropping a stream takes 5.

pub mod activity;
pub mod allocation;
pub mod areas;
pub mod background;
pub mod capture;
pub mod context;
pub mod device;
pub mod environment;
pub mod error_text;
pub mod event;
pub mod export_table;
pub mod fence;
pub mod hip;
pub mod hsa;
pub mod live;
pub mod logs;
pub mod profiler;
pub mod program;
pub mod readiness;
pub mod stream;
pub mod system;
pub mod thread;
pub mod unions;
