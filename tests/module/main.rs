//! Images, modules, libraries, functions and links, with the compiler and the cache behind them.
//!
//! Where CUDA's documentation is silent, the expected results were recorded from NVIDIA's driver 580 on an H200.

mod cache;
mod functions;
mod images;
mod libraries;
mod links;
mod modules;
mod occupancy;
mod options;
mod search;
mod support;
mod variables;
mod workers;
