//! Our cuSPARSE, over AMD's real hipSPARSE. Results are compared with the CPU's.

#[macro_use]
mod support;

mod arguments;
mod banded;
mod conversions;
mod descriptors;
mod factors;
#[rustfmt::skip]
mod generated;
mod generic;
mod products;
mod solves;
mod sorting;
mod stored;
mod streams;
