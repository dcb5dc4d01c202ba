//! Graphs, their executables, and stream capture.

mod capture;
mod executables;
mod memory;
mod nodes;
mod structure;
mod support;
mod user_objects;
