//! Turns any kernel image into code objects for one GPU.
