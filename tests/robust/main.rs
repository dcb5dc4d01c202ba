//! The driver as a guest in another program: threads, process life, failing HIP calls and leaks.

mod faults;
mod floors;
mod hardware;
mod leaks;
mod life;
mod machines;
mod objects;
mod surroundings;
mod sweep;
mod threads;
