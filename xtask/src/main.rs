//! Builds, generates, tests and measures cuhip.

fn main() {}
