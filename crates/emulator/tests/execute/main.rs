//! Checks the emulator apart from cuhip's compiler: AMD's compiler makes the code, and the host makes the answers.

mod faults;
mod lanes;
mod machine;
mod matrix;
mod memory;
mod scheduling;
mod twice;
mod waits;
