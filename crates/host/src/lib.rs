//! What cuhip's libraries ask of the process that they live in: its environment, its loader and its signals.

pub mod child;
pub mod environment;
pub mod guest;
pub mod loader;
pub mod nvidia;
mod signals;

pub use signals::with_signals_blocked;
