//! The cuhip command.

fn main() {}
