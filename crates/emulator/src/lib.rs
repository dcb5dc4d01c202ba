//! Runs AMD GPU machine code on the CPU.
