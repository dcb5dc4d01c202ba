//! An HSA runtime whose GPUs are emulated.
